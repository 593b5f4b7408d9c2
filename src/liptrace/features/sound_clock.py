"""Between the times of a TextGrid, which belongs to the sound, and those of the picture."""

from dataclasses import dataclass

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.offsets import OffsetCurve

# Each round shrinks the error by the drift, which is a few percent at most.
_INVERSION_ROUNDS = 5


@dataclass(frozen=True)
class SoundClock:
    """`origin_s` is the TextGrid's 0 on the recording's clock. `offset` is None if not aligned."""

    origin_s: float = 0.0
    offset: OffsetCurve | None = None

    @classmethod
    def for_textgrid(
        cls, end_s: float, sound_span_s: tuple[float, float], offset: OffsetCurve | None
    ) -> "SoundClock":
        """A TextGrid counts from the first sample, or as a player does. Its `end_s` tells which."""
        first_s, last_s = sound_span_s
        is_players = abs(end_s - last_s) < abs(first_s) / 2
        return cls(0.0 if is_players else first_s, offset)

    def to_picture(self, times_s: Floats) -> Floats:
        """The times of the picture that belong to these times of the TextGrid."""
        picture_s = sound_s = times_s + self.origin_s
        if self.offset:
            for _ in range(_INVERSION_ROUNDS):
                picture_s = sound_s + self.offset.offset_ms_at(picture_s) / 1000
        return picture_s

    def from_picture(self, times_s: Floats) -> Floats:
        return (self.offset.sound_times_s(times_s) if self.offset else times_s) - self.origin_s

    def offset_ms(self, times_s: Floats) -> Floats:
        """The offset that was removed at these times of the TextGrid, or NaN if none was."""
        if self.offset is None:
            return np.full(times_s.shape, np.nan)
        return self.offset.offset_ms_at(self.to_picture(times_s)).round(1)
