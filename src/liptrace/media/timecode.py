"""SMPTE timecode: the labels that editors give to frames."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction

TIMECODE = re.compile(r"(\d{1,2}):(\d\d):(\d\d)([:;.,])(\d{1,3})")
# Containers round a frame's time to as much as a millisecond.
ROUNDING_S = 0.001


@dataclass(frozen=True)
class Timecode:
    """Labels the frames of a video, the first of which is `first_frame` and shown at `start_s`.

    `first_frame` counts from 00:00:00:00. `str` gives its label.
    """

    frame_rate: Fraction
    first_frame: int = 0
    is_drop_frame: bool = False
    start_s: float = 0.0

    @classmethod
    def parse(cls, text: str, frame_rate: Fraction, start_s: float = 0.0) -> "Timecode | None":
        """Read a label such as 01:00:00;00. Any separator but a colon means drop-frame."""
        if not (match := TIMECODE.fullmatch(text)):
            return None
        hours, minutes, seconds, frames = map(int, match.group(1, 2, 3, 5))
        base = _frames_per_second(frame_rate)
        is_drop_frame = match[4] != ":" and base % 30 == 0
        minutes += 60 * hours
        skipped = base // 15 * (minutes - minutes // 10) if is_drop_frame else 0
        first_frame = (60 * minutes + seconds) * base + frames - skipped
        return cls(frame_rate, first_frame, is_drop_frame, start_s)

    def at(self, time_s: float) -> str:
        """The label of the frame on screen at a time on the file's clock."""
        elapsed = math.floor((time_s - self.start_s + ROUNDING_S) * self.frame_rate)
        return self.label(self.first_frame + max(elapsed, 0))

    def label(self, frame: int) -> str:
        """The label of a frame counted from 00:00:00:00. It wraps after 24 hours."""
        base = _frames_per_second(self.frame_rate)
        if self.is_drop_frame:
            # Nine minutes in ten skip their first labels.
            skip = base // 15
            tens, rest = divmod(frame, 600 * base - 9 * skip)
            frame += skip * (9 * tens + max(rest - skip, 0) // (60 * base - skip))
        seconds, frames = divmod(frame, base)
        clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{clock}{';' if self.is_drop_frame else ':'}{frames:02}"

    def __str__(self) -> str:
        return self.label(self.first_frame)


def _frames_per_second(frame_rate: Fraction) -> int:
    return max(round(frame_rate), 1)
