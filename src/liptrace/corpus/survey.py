"""All that tracking and matching found in one recording. Clips are cut from this alone."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np

from liptrace.core.archive import Archive
from liptrace.core.arrays import Array, Floats, runs_of
from liptrace.core.offsets import OffsetCurve, Segment
from liptrace.core.scheme import IBUG_68
from liptrace.core.track import Track, tracks_from_archive, tracks_to_archive
from liptrace.corpus.crosstalk import is_crosstalk
from liptrace.corpus.settings import LONGEST_GAP_S
from liptrace.sync.result import SyncResult

# Containers round their times to a millisecond.
TIME_ROUNDING_S = 0.0015
SHORTEST_OVERLAP_S = 0.5
# A face that is found again has moved by less than this share of its size.
MOST_REJOINED_MOVE = 0.4
_BY_FRAME = ("times", "has_face", "cuts", "voice", "two_voices", "loudness", "is_mismatched")
_BY_FACE = ("speaking", "scores")


@dataclass(frozen=True)
class MeasuredSync:
    """What a corpus keeps of a `SyncResult`. `remark` says why there is no single offset."""

    curve: OffsetCurve | None = None
    offset_ms: float | None = None
    half_interval_ms: float = 0.0
    confidence: float = 0.0
    reason: str | None = None
    remark: str | None = None
    is_out_of_range: bool = False

    @classmethod
    def of(cls, sync: SyncResult) -> "MeasuredSync":
        low_ms, high_ms = sync.interval_ms or (0, 0)
        remark = sync.verdict() if sync.curve and sync.kind != "constant" else sync.reason
        half_ms = float(high_ms - low_ms) / 2
        measured = sync.curve, sync.offset_ms, half_ms, float(sync.confidence)
        return cls(*measured, sync.reason, remark, sync.reason_code == "out_of_range")

    @property
    def is_off(self) -> bool:
        """Whether the offset is measurably not zero, anywhere."""
        return bool(self.curve and max(map(abs, self.curve.extremes_ms())) > self.half_interval_ms)


@dataclass(frozen=True, eq=False)
class SpeakerTrack:
    """A track, with NaN where it was briefly lost.

    `speaking` is (n,), the probability that it speaks, and `scores` its lip-sync score, which is
    NaN outside the speech.
    """

    track: Track
    speaking: Floats
    scores: Floats

    @property
    def first(self) -> int:
        return self.track.first_frame

    @property
    def stop(self) -> int:
        return self.first + len(self.track)

    @cached_property
    def seen(self) -> Array:
        """The recording's frames in which every point is known."""
        return self.first + np.flatnonzero(np.isfinite(self.track.landmarks).all(axis=(1, 2)))


@dataclass(frozen=True, eq=False)
class Survey:
    """The arrays have a value for each frame, with the offset taken out of the sound's.

    `voice` is the probability of speech, and `two_voices` that of crosstalk. `has_face` includes
    faces whose mouth is hidden. `cuts` are the frames that begin a new shot. A frame
    `is_mismatched` if someone is seen to talk in it, and the sound is another's or is missing.
    """

    times: Floats
    period_s: float
    faces: list[SpeakerTrack]
    has_face: Array
    cuts: Array
    voice: Floats
    two_voices: Floats
    loudness: Floats
    is_mismatched: Array
    sync: MeasuredSync
    sound_span_s: tuple[float, float]
    damage: str | None

    @property
    def span_s(self) -> tuple[float, float]:
        return float(self.times[0]), float(self.times[-1]) + self.period_s

    @cached_property
    def _face_bounds(self) -> Array:
        return np.reshape([(face.first, face.stop) for face in self.faces], (-1, 2))

    @cached_property
    def _speaker_counts(self) -> Array:
        counts = np.zeros(len(self.times), int)
        for face in self.faces:
            counts[face.first : face.stop] += face.speaking > 0.5
        return counts

    def is_anothers_turn(self, face: SpeakerTrack) -> Array:
        """For each of a face's frames, whether another face speaks and this one does not."""
        return (self._speaker_counts[face.first : face.stop] > 0) & (face.speaking <= 0.5)

    @cached_property
    def is_overlap(self) -> Array:
        """For each frame, whether two faces are seen to speak, or two voices are heard."""
        counts, scores = self._speaker_counts, np.full(len(self.times), np.nan)
        for face in self.faces:
            own = scores[face.first : face.stop]
            np.fmax(own, face.scores, out=own, where=face.speaking > 0.5)
        is_heard = is_crosstalk(self.times, self.voice, self.two_voices, counts > 0, scores)
        return (counts > 1) | is_heard

    @cached_property
    def breaks_s(self) -> Floats:
        """Where the sync steps, and where crosstalk or a mismatched sound begins or ends."""
        overlaps_s = self.times[np.reshape(runs_of(self.is_overlap), (-1, 2)).astype(int) - (0, 1)]
        overlaps_s[:, 1] += self.period_s / 2
        long_s = overlaps_s[np.diff(overlaps_s)[:, 0] >= SHORTEST_OVERLAP_S].ravel()
        segments = self.sync.curve.segments[1:] if self.sync.curve else ()
        mismatches_s = self.times[1:][np.diff(self.is_mismatched)]
        return np.sort([*long_s, *mismatches_s, *(segment.start_s for segment in segments)])

    def faces_during(self, first: int, stop: int) -> list[SpeakerTrack]:
        firsts, stops = self._face_bounds.T
        return [self.faces[index] for index in np.flatnonzero((firsts < stop) & (stops > first))]

    def frame_at(self, time_s: float) -> int:
        """The first frame that is not over half a period before that time."""
        return int(np.searchsorted(self.times, time_s - self.period_s / 2))

    def to_archive(self, key: str) -> Archive:
        tracks = tracks_to_archive([face.track for face in self.faces], {})
        meta = {
            "key": key,
            "plain": [self.period_s, self.sound_span_s, self.damage],
            "sync": astuple(self.sync),
        }
        arrays = {name: getattr(self, name) for name in _BY_FRAME}
        arrays |= {f"{n}_{f.track.id}": getattr(f, n) for f in self.faces for n in _BY_FACE}
        return Archive(tracks.kind, {**tracks.meta, **meta}, {**tracks.arrays, **arrays})

    @classmethod
    def from_archive(cls, archive: Archive) -> "Survey":
        arrays, (saved, *sync) = archive.arrays, archive.meta["sync"]
        curve = saved and OffsetCurve(tuple(Segment(*each) for each in saved[0]), *saved[1:])
        period_s, (sound_start_s, sound_end_s), damage = archive.meta["plain"]
        tracks = tracks_from_archive(archive)
        return cls(
            **{name: arrays[name] for name in _BY_FRAME},
            period_s=period_s,
            faces=[SpeakerTrack(t, *(arrays[f"{n}_{t.id}"] for n in _BY_FACE)) for t in tracks],
            sync=MeasuredSync(curve, *sync),
            sound_span_s=(sound_start_s, sound_end_s),
            damage=damage,
        )


def is_near(times: Floats, moments_s: Floats, reach_s: float) -> Array:
    """Which of the times lie within reach of one of the ascending moments."""
    reach_s += TIME_ROUNDING_S
    return np.not_equal(*np.searchsorted(moments_s, [times - reach_s, times + reach_s]))


def rejoined(
    faces: Sequence[SpeakerTrack], times: Floats, period_s: float, cuts: Array
) -> list[SpeakerTrack]:
    """In order of time, each face joined to itself where it was lost briefly within one shot."""

    def lost_s(before: SpeakerTrack, after: SpeakerTrack) -> float:
        return float(times[after.first] - times[before.stop - 1]) - period_s

    def continues(before: SpeakerTrack, after: SpeakerTrack) -> bool:
        # With no frame between them, the tracker saw the face suddenly become another.
        if after.first <= before.stop:
            return False
        shots = np.searchsorted(cuts, [before.stop - 1, after.first], side="right")
        last, first = (
            before.track.landmarks[before.seen[-1] - before.first],
            after.track.landmarks[after.seen[0] - after.first],
        )
        move_px = np.linalg.norm((first - last).mean(axis=0))
        return bool(
            shots[0] == shots[1] and move_px < MOST_REJOINED_MOVE * np.ptp(last, axis=0).max()
        )

    chains: list[list[SpeakerTrack]] = []
    recent: list[list[SpeakerTrack]] = []
    for face in sorted(faces, key=lambda face: face.first):
        recent = [c for c in recent if lost_s(c[-1], face) <= LONGEST_GAP_S + TIME_ROUNDING_S]
        if (chain := next((c for c in recent if continues(c[-1], face)), None)) is None:
            chains.append(chain := [])
            recent.append(chain)
        chain.append(face)
    return [merged(chain, times, chain[0].first, chain[-1].stop) for chain in chains]


def merged(faces: Sequence[SpeakerTrack], times: Floats, first: int, stop: int) -> SpeakerTrack:
    """Faces that are never seen together as one face, from frame `first` up to `stop`."""
    longest = max(faces, key=lambda face: len(face.seen), default=None)
    scheme = longest.track.scheme if longest else IBUG_68
    landmarks = np.full((stop - first, scheme.point_count, 2), np.nan, np.float32)
    confidence, speaking = np.zeros((2, stop - first), np.float32)
    scores = np.full(stop - first, np.nan, np.float32)
    track = Track(0, times[first:stop], landmarks, confidence, scheme, first)
    for face in faces:
        low, high = max(first, face.first), min(stop, face.stop)
        into, own = slice(low - first, high - first), slice(low - face.first, high - face.first)
        for name in ("landmarks", "confidence", "visible", "yaw_deg"):
            getattr(track, name)[into] = getattr(face.track, name)[own]
        speaking[into], scores[into] = face.speaking[own], face.scores[own]
    if longest:
        main = longest.track
        track = replace(track, id=main.id, person=main.person, rotation_deg=main.rotation_deg)
    if len(seen := SpeakerTrack(track, speaking, scores).seen - first):
        speaking = np.interp(track.times, track.times[seen], speaking[seen]).astype(np.float32)
    return SpeakerTrack(track, speaking, scores)
