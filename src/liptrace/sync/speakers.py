"""Which face speaks when, given the offset."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from liptrace.core.arrays import Array, Floats, runs_of
from liptrace.core.offsets import OffsetCurve
from liptrace.core.track import Track
from liptrace.sync.evidence import Evidence
from liptrace.sync.signals import HOP_RATE_HZ, HopSeries, lip_speed

POOLED_STEPS = 5
# Per pooled step: the chance that a face starts or stops being the one that is heard.
TURN_CHANCE = 0.005
# Per step: halfway between how much better than typical speech a face fits its own and another's.
BREAK_EVEN = 0.08
FIT_WEIGHT = 1.5
# Under 1% of speech has lips slower than the first speed, against half of the pauses.
STILL_SPEEDS = (0.04, 0.08)
STILL_LOG_ODDS = -0.17
# People seldom speak at once.
RIVAL_LOG_ODDS = -0.04
LONGEST_PAUSE_S = 0.4
SHORTEST_SPAN_S = 0.2


@dataclass(frozen=True, eq=False)
class Speaker:
    """One face. `score` is its probable share of the speech while it is on screen.

    `speaking` holds (start_s, end_s) on the picture's time. `probability` is (n,): that the face is
    speaking in each frame of its track.
    """

    track: Track
    score: float
    speaking: list[tuple[float, float]]
    probability: Floats = field(repr=False)

    @classmethod
    def silent(cls, track: Track) -> "Speaker":
        return cls(track, 0.0, [], np.zeros(len(track), np.float32))

    @property
    def id(self) -> int:
        return self.track.id

    @property
    def box(self) -> list[int]:
        """The median x0, y0, x1, y1."""
        return np.nanmedian(self.track.boxes, axis=0).round().astype(int).tolist()

    @property
    def speaking_s(self) -> float:
        return sum(end_s - start_s for start_s, end_s in self.speaking)

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "box": self.box,
            "start_s": round(float(self.track.times[0]), 3),
            "end_s": round(float(self.track.times[-1]), 3),
            "score": float(f"{self.score:.4g}"),
            "speaking": [list(span) for span in self.speaking],
        }


@dataclass(frozen=True, eq=False)
class Speakers:
    """Every face, in the order of the tracks. With a `reason`, who speaks could not be told."""

    faces: list[Speaker]
    reason: str | None = None
    path: str = ""
    notes: tuple[str, ...] = ()

    @property
    def status(self) -> Literal["measured", "undetermined"]:
        return "undetermined" if self.reason else "measured"

    def to_json(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "status": self.status,
            "reason": self.reason,
            "faces": [face.to_json() for face in self.faces],
            "notes": list(self.notes),
        }


def judge_faces(
    faces: Sequence[tuple[Track, Floats]],
    evidence: Evidence,
    speech: HopSeries,
    curve: OffsetCurve,
    trust: float,
) -> list[Speaker]:
    """`faces` are the evidence's, as tracks with descriptors lips. `trust` is that in the curve."""
    speech_steps, is_speech = np.arange(speech.first, speech.stop), speech.values[:, 0]
    typical_sound = is_speech @ evidence.sound.values / is_speech.sum()
    first = min(lips.first for lips in evidence.faces)
    claims = np.zeros(max(lips.stop for lips in evidence.faces) - first)
    alone = []
    for (track, descriptors), lips in zip(faces, evidence.faces, strict=True):
        steps = np.arange(lips.first, lips.stop)
        heard_steps = curve.sound_times_s(steps / HOP_RATE_HZ) * HOP_RATE_HZ
        voiced = np.interp(heard_steps, speech_steps, is_speech, left=0, right=0)
        voiced *= lips.values[:, -1]  # hidden lips prove nothing
        # Resting lips fit any speech fairly well, so only a better fit than that counts.
        fit = evidence.step_scores(lips, steps, steps - heard_steps) - lips.values @ typical_sound
        speed = lip_speed(track.times, descriptors, range(lips.first, lips.stop))
        stillness = np.interp(speed, STILL_SPEEDS, (STILL_LOG_ODDS, 0))
        log_odds = voiced * (FIT_WEIGHT * (fit - BREAK_EVEN) + stillness)
        claim = _smoothed_chances(log_odds)
        claims[steps - first] += claim
        alone.append((track, steps, voiced, log_odds, claim))
    speakers = []
    for track, steps, voiced, log_odds, claim in alone:
        rivalry = RIVAL_LOG_ODDS * voiced * (claims[steps - first] - claim).clip(0, 1)
        is_heard = trust * _smoothed_chances(log_odds + rivalry)
        speakers.append(_speaker(track, steps / HOP_RATE_HZ, is_heard, voiced))
    return speakers


def _speaker(track: Track, times: Floats, is_heard: Floats, voiced: Floats) -> Speaker:
    is_voiced = voiced > 0.5
    for start, stop in runs_of(~is_voiced):
        if start > 0 and stop < len(times) and stop - start <= LONGEST_PAUSE_S * HOP_RATE_HZ:
            is_voiced[start:stop] = True
    probability = is_heard * np.where(is_voiced, 1, voiced)
    spans = [
        (round(float(times[start]), 2), round(float(times[stop - 1]), 2))
        for start, stop in runs_of(probability > 0.5)
        if stop - start >= SHORTEST_SPAN_S * HOP_RATE_HZ
    ]
    score = float(is_heard @ voiced / max(voiced.sum(), 1e-6))
    return Speaker(track, score, spans, np.interp(track.times, times, probability))


def _smoothed_chances(log_odds: Floats) -> Floats:
    """Forward and backward over two states: the face is the one heard, or it is not."""
    pooled = np.add.reduceat(log_odds, np.arange(0, len(log_odds), POOLED_STEPS))
    odds = np.exp(pooled.clip(-3, 3)).astype(float)

    def prior_odds(sequence: Floats) -> Floats:
        priors, prior = [], 1.0
        for factor in sequence.tolist():
            priors.append(prior)
            chance = prior * factor / (1 + prior * factor) * (1 - 2 * TURN_CHANCE) + TURN_CHANCE
            prior = chance / (1 - chance)
        return np.array(priors)

    both = prior_odds(odds) * odds * prior_odds(odds[::-1])[::-1]
    return np.repeat(both / (1 + both), POOLED_STEPS)[: len(log_odds)]


def face_to_show(speakers: Sequence[Speaker], frame_count: int) -> Array:
    """(frames,) ids, -1 for none: who speaks or spoke last; else who speaks most, or is largest."""
    shown = np.full(frame_count, -1)
    for speaker in sorted(speakers, key=lambda s: (s.speaking_s, s.box[2] - s.box[0])):
        shown[speaker.track.first_frame :][: len(speaker.track)] = speaker.id
    turns = sorted(
        (speaker.track.first_frame + int(np.searchsorted(speaker.track.times, start_s)), index)
        for index, speaker in enumerate(speakers)
        for start_s, _ in speaker.speaking
    )
    for first_frame, index in turns:
        track = speakers[index].track
        shown[first_frame : track.first_frame + len(track)] = track.id
    return shown
