"""Keeps the mouths of a recording's first seconds, so that a report's clip needs no decoding."""

from collections.abc import Sequence

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.frame import Frame
from liptrace.core.geometry import crop_matrix
from liptrace.core.scheme import PointScheme
from liptrace.faces.model import Fit
from liptrace.media.colour import ColourPicture

MOST_KEPT_S, MOST_KEPT_BYTES = 6.0, 48 << 20
# Beside a longer recording, decoding a clip costs nothing, and the memory is of more use.
LONGEST_RECORDING_S = 120
# A clip's crop is smaller, but follows the head only slowly.
SIDE_EYE_DISTANCES = 2.0


class KeptMouths:
    """`end_s` is the time of the last frame whose mouths are kept."""

    def __init__(self, scheme: PointScheme) -> None:
        self._corners = np.array(scheme.role("outer_upper_lip"))[[0, -1]]
        self._parts: dict[float, list[ColourPicture]] = {}
        self._spare_bytes, self._first_s = MOST_KEPT_BYTES, np.inf
        self.end_s = -np.inf

    def push(self, frame: Frame, fits: Sequence[Fit]) -> None:
        if frame.time_s > LONGEST_RECORDING_S:
            self._parts, self._spare_bytes, self.end_s = {}, -1, -np.inf
        if not fits or self._spare_bytes < 0 or frame.time_s > self._first_s + MOST_KEPT_S:
            return
        if picture := ColourPicture.viewing(frame):
            self._first_s, self.end_s = min(self._first_s, frame.time_s), frame.time_s
            parts = self._parts[frame.time_s] = []
            for fit in fits:
                left, right = (complex(*xy) for xy in fit.points[self._corners].tolist())
                centre = (left + right) / 2 if np.isfinite(left + right) else fit.pose.centre
                side_px = SIDE_EYE_DISTANCES * abs(fit.pose.across)
                parts.append(picture.part(crop_matrix(centre, side_px, (1, 1)), 1))
                self._spare_bytes -= parts[-1].size_bytes

    def find(self, time_s: float, matrix: Floats, side_px: int) -> ColourPicture | None:
        """A part of that frame which holds all that the crop reads."""
        return next((p for p in self._parts.get(time_s, ()) if p.holds(matrix, side_px)), None)
