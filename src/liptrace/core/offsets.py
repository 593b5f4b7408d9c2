"""How far the sound is from the picture, over time. Positive: the sound is early."""

from dataclasses import dataclass

import numpy as np

from liptrace.core.arrays import Floats


@dataclass(frozen=True)
class Segment:
    """A span of the picture's time with no step in it. `offset_ms` is the one at its middle."""

    start_s: float
    end_s: float
    offset_ms: float

    @property
    def middle_s(self) -> float:
        return (self.start_s + self.end_s) / 2


@dataclass(frozen=True)
class OffsetCurve:
    """The picture at time t belongs with the sound at t - offset(t).

    Segments are in order and touch. They share one slope; the first and last extend without end.
    """

    segments: tuple[Segment, ...]
    drift_ms_per_s: float = 0.0

    @classmethod
    def constant(cls, offset_ms: float) -> "OffsetCurve":
        return cls((Segment(0.0, 0.0, offset_ms),))

    @property
    def longest(self) -> Segment:
        return max(self.segments, key=lambda segment: segment.end_s - segment.start_s)

    def offset_ms_at(self, times_s: Floats) -> Floats:
        starts, ends, offsets = np.array(
            [(s.start_s, s.end_s, s.offset_ms) for s in self.segments]
        ).T
        index = np.searchsorted(starts[1:], times_s, side="right")
        return offsets[index] + self.drift_ms_per_s * (times_s - (starts + ends)[index] / 2)

    def sound_times_s(self, picture_times_s: Floats) -> Floats:
        return picture_times_s - self.offset_ms_at(picture_times_s) / 1000

    def extremes_ms(self) -> tuple[float, float]:
        """The lowest and the highest offset within the segments."""
        ends = [
            s.offset_ms + side * self.drift_ms_per_s * (s.end_s - s.start_s) / 2
            for s in self.segments
            for side in (-1, 1)
        ]
        return min(ends), max(ends)
