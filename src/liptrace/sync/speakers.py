"""Which face speaks when, given the offset."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from liptrace.core.arrays import Array, Floats, runs_of
from liptrace.core.offsets import OffsetCurve
from liptrace.core.track import Track
from liptrace.sync.evidence import Evidence
from liptrace.sync.signals import STEP_RATE_HZ, Steps

POOLED_STEPS = 5
# Per pooled step: the chance that a face starts or stops being the one that is heard.
TURN_CHANCE = 0.002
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


def listen_to(
    track: Track, lips: Steps, evidence: Evidence, speech: Steps, curve: OffsetCurve, trust: float
) -> Speaker:
    """`speech` is the probability of speech in the sound; `trust` that the curve is right."""
    steps = np.arange(lips.first, lips.stop)
    times = steps / STEP_RATE_HZ
    heard_steps = curve.sound_times_s(times) * STEP_RATE_HZ
    speech_steps = np.arange(speech.first, speech.stop)
    voiced = np.interp(heard_steps, speech_steps, speech.values[:, 0], left=0, right=0)
    voiced *= lips.values[:, -1]  # hidden lips prove nothing
    scores = evidence.step_scores(lips, steps, steps - heard_steps)
    pooled = np.add.reduceat(scores, np.arange(0, len(steps), POOLED_STEPS))
    is_heard = trust * np.repeat(_smoothed_chances(pooled), POOLED_STEPS)[: len(steps)]
    is_voiced = voiced > 0.5
    for start, stop in runs_of(~is_voiced):
        if start > 0 and stop < len(steps) and stop - start <= LONGEST_PAUSE_S * STEP_RATE_HZ:
            is_voiced[start:stop] = True
    probability = is_heard * np.where(is_voiced, 1, voiced)
    spans = [
        (round(float(times[start]), 2), round(float(times[stop - 1]), 2))
        for start, stop in runs_of(probability > 0.5)
        if stop - start >= SHORTEST_SPAN_S * STEP_RATE_HZ
    ]
    score = float(is_heard @ voiced / max(voiced.sum(), 1e-6))
    return Speaker(track, score, spans, np.interp(track.times, times, probability))


def _smoothed_chances(log_odds: Floats) -> Floats:
    """Forward and backward over two states: the face is the one heard, or it is not."""
    odds = np.exp(log_odds.clip(-3, 3)).astype(float)

    def prior_odds(sequence: Floats) -> Floats:
        priors, prior = [], 1.0
        for factor in sequence.tolist():
            priors.append(prior)
            chance = prior * factor / (1 + prior * factor) * (1 - 2 * TURN_CHANCE) + TURN_CHANCE
            prior = chance / (1 - chance)
        return np.array(priors)

    both = prior_odds(odds) * odds * prior_odds(odds[::-1])[::-1]
    return both / (1 + both)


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
