"""Notices when a small picture suddenly becomes another."""

import math

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame

# A change counts as sudden when it is this many times the usual one.
SUDDEN = 4.0
UNRELATED = 0.45
MEMORY = 0.8
# Grey levels. Keeps a blank picture's noise from counting as a pattern.
LEAST_CONTRAST = 3.0
# The picture is compared in cells. One is unchanged if it differs by this share of its contrast.
CELLS, CELL_PX, UNCHANGED = 8, 6, 0.3
LEAST_UNCHANGED_SHARE = 0.4


def pattern_of(thumbnail: Floats) -> Array:
    """Without its brightness and contrast."""
    mean, deviation = cv2.meanStdDev(thumbnail)
    gain = 1 / math.hypot(deviation.item(), LEAST_CONTRAST)
    return cv2.addWeighted(thumbnail, gain, thumbnail, 0, -mean.item() * gain)


class ChangeWatch:
    """Compares each thumbnail's pattern with the last: 0 is the same, and 1 unrelated."""

    def __init__(self, least_change: float) -> None:
        self._least_change = least_change
        self._last: Floats | None = None
        self._usual = least_change / SUDDEN
        self.change = 0.0

    def skip_to(self, thumbnail: Floats) -> None:
        """After frames that needed no watching."""
        self._last = pattern_of(thumbnail)

    def is_sudden(self, thumbnail: Floats) -> bool:
        pattern = pattern_of(thumbnail)
        last, self._last = self._last, pattern
        if last is None:
            return False
        self.change = cv2.norm(pattern, last, cv2.NORM_L2SQR) / (2 * pattern.size)
        # However wild the motion, an unrelated picture is a cut.
        limit = min(max(self._least_change, SUDDEN * self._usual), UNRELATED)
        is_sudden = (
            self.change > limit and _change_but_for_motion(pattern, last) > self._least_change
        )
        if not is_sudden:
            self._usual += (1 - MEMORY) * (self.change - self._usual)
        return is_sudden


def is_mostly_unchanged(last: Frame, frame: Frame) -> bool:
    """Whether much of the picture's detail is just where it was. Blank parts tell nothing."""
    before, after = (
        one.thumbnail((CELLS * CELL_PX,) * 2).reshape(CELLS, CELL_PX, CELLS, CELL_PX)
        for one in (last, frame)
    )
    contrast = np.maximum(before.std((1, 3)), after.std((1, 3)))
    is_unchanged = np.abs(before - after).mean((1, 3)) < UNCHANGED * contrast
    has_detail = contrast > LEAST_CONTRAST
    return bool((is_unchanged & has_detail).sum() > LEAST_UNCHANGED_SHARE * has_detail.sum())


def _change_but_for_motion(pattern: Floats, last: Floats) -> float:
    """The change that is left after the best small shift: a jolt of head or camera is no cut."""
    finer, finer_last = (cv2.resize(one, None, fx=2, fy=2) for one in (pattern, last))
    margin = len(finer) // 8
    middle = finer[margin:-margin, margin:-margin]
    return float(cv2.matchTemplate(finer_last, middle, cv2.TM_SQDIFF).min()) / (2 * middle.size)
