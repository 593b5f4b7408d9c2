"""All that tracking and matching found in one recording. Clips are cut from this alone."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property

import numpy as np

from liptrace.core.archive import Archive
from liptrace.core.arrays import Array, Floats, runs_of
from liptrace.core.offsets import OffsetCurve, Segment
from liptrace.core.track import Track, tracks_from_archive, tracks_to_archive
from liptrace.corpus.settings import LONGEST_GAP_S
from liptrace.faces.crops import pose_of
from liptrace.faces.detector import same_face
from liptrace.sync.result import SyncResult

# Containers round their times to a millisecond.
TIME_ROUNDING_S = 0.0015
SHORTEST_OVERLAP_S = 0.5


@dataclass(frozen=True, eq=False)
class Face:
    """A track, with NaN where it was briefly lost, and (n,) the probability that it speaks."""

    track: Track
    speaking: Floats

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
    """`times`, `voice` and `loudness` have a value for each frame, with the offset taken out.

    `voice` is the probability of speech. `cuts` are the frames that begin a new shot.
    """

    times: Floats
    period_s: float
    faces: list[Face]
    cuts: Array
    voice: Floats
    loudness: Floats
    sync: SyncResult
    sound_span_s: tuple[float, float]
    damage: str | None

    @property
    def span_s(self) -> tuple[float, float]:
        return float(self.times[0]), float(self.times[-1]) + self.period_s

    @cached_property
    def _face_bounds(self) -> Array:
        return np.reshape([(face.first, face.stop) for face in self.faces], (-1, 2))

    @cached_property
    def is_overlap(self) -> Array:
        """For each frame, whether more than one face speaks."""
        speakers = np.zeros(len(self.times), int)
        for face in self.faces:
            speakers[face.first : face.stop] += face.speaking > 0.5
        return speakers > 1

    @cached_property
    def breaks_s(self) -> Floats:
        """Where the sync steps, and where faces begin or cease to speak over each other."""
        overlaps_s = self.times[np.reshape(runs_of(self.is_overlap), (-1, 2)).astype(int) - (0, 1)]
        overlaps_s[:, 1] += self.period_s / 2
        long_s = overlaps_s[np.diff(overlaps_s)[:, 0] >= SHORTEST_OVERLAP_S].ravel()
        return np.sort([*long_s, *(segment.start_s for segment in self.sync.segments[1:])])

    def faces_during(self, first: int, stop: int) -> list[Face]:
        firsts, stops = self._face_bounds.T
        return [self.faces[index] for index in np.flatnonzero((firsts < stop) & (stops > first))]

    def frame_at(self, time_s: float) -> int:
        """The first frame that is not over half a period before that time."""
        return int(np.searchsorted(self.times, time_s - self.period_s / 2))

    def to_archive(self, key: str) -> Archive:
        sync, curve = self.sync, self.sync.curve
        tracks = tracks_to_archive([face.track for face in self.faces], {})
        meta = {
            "key": key,
            "plain": [self.period_s, self.sound_span_s, self.damage],
            "curve": curve and astuple(curve),
            "sync": [sync.reason, float(sync.half_interval_ms), float(sync.confidence)],
        }
        arrays = {name: getattr(self, name) for name in ("times", "cuts", "voice", "loudness")}
        arrays |= {f"speaking_{face.track.id}": face.speaking for face in self.faces}
        return Archive(tracks.kind, {**tracks.meta, **meta}, {**tracks.arrays, **arrays})

    @classmethod
    def from_archive(cls, archive: Archive) -> "Survey":
        meta, arrays = archive.meta, archive.arrays
        saved = meta["curve"]
        curve = saved and OffsetCurve(tuple(Segment(*each) for each in saved[0]), saved[1])
        reason, half_interval_ms, confidence = meta["sync"]
        period_s, (sound_start_s, sound_end_s), damage = meta["plain"]
        return cls(
            arrays["times"],
            period_s,
            [Face(track, arrays[f"speaking_{track.id}"]) for track in tracks_from_archive(archive)],
            arrays["cuts"],
            arrays["voice"],
            arrays["loudness"],
            SyncResult(reason, curve, half_interval_ms, confidence),
            (sound_start_s, sound_end_s),
            damage,
        )


def rejoined(faces: Sequence[Face], times: Floats, period_s: float, cuts: Array) -> list[Face]:
    """In order of time, each face joined to itself where it was lost briefly within one shot."""

    def lost_s(before: Face, after: Face) -> float:
        return float(times[after.first] - times[before.stop - 1]) - period_s

    def continues(before: Face, after: Face) -> bool:
        # With no frame between them, the tracker saw the face suddenly become another.
        if after.first <= before.stop:
            return False
        shots = np.searchsorted(cuts, [before.stop - 1, after.first], side="right")
        ends = before.track.landmarks[before.seen[-1] - before.first], _first_points(after)
        return shots[0] == shots[1] and same_face(*map(pose_of, ends))

    chains: list[list[Face]] = []
    recent: list[list[Face]] = []
    for face in sorted(faces, key=lambda face: face.first):
        recent = [c for c in recent if lost_s(c[-1], face) <= LONGEST_GAP_S + TIME_ROUNDING_S]
        if (chain := next((c for c in recent if continues(c[-1], face)), None)) is None:
            chains.append(chain := [])
            recent.append(chain)
        chain.append(face)
    return [merged(chain, times, chain[0].first, chain[-1].stop) for chain in chains]


def _first_points(face: Face) -> Floats:
    return face.track.landmarks[face.seen[0] - face.first]


def merged(faces: Sequence[Face], times: Floats, first: int, stop: int) -> Face:
    """Faces that are never seen together as one face, from frame `first` up to `stop`."""
    landmarks = np.full((stop - first, 68, 2), np.nan, np.float32)
    confidence, speaking = np.zeros((2, stop - first), np.float32)
    for face in faces:
        low, high = max(first, face.first), min(stop, face.stop)
        into, own = slice(low - first, high - first), slice(low - face.first, high - face.first)
        landmarks[into] = face.track.landmarks[own]
        confidence[into] = face.track.confidence[own]
        speaking[into] = face.speaking[own]
    track = Track(0, times[first:stop], landmarks, confidence, first_frame=first)
    if faces:
        track = replace(track, id=faces[0].track.id)
    if len(seen := Face(track, speaking).seen - first):
        speaking = np.interp(track.times, track.times[seen], speaking[seen]).astype(np.float32)
    return Face(track, speaking)
