"""One typical mouth's contour: iBUG's points 48 to 67, in eye distances from the lips' centre."""

from functools import cache

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.weights import calibration

POINT_COUNT = 20
OUTER, INNER = slice(0, 12), slice(12, 20)
LEFT_CORNER, RIGHT_CORNER, INNER_TOP, INNER_BOTTOM = 0, 6, 14, 18
# What `DescriptorExtractor` multiplies eye distances by.
_DESCRIBED_PER_EYE_DISTANCE = 40
# For each point: the descriptor point that it mirrors, and the side that it is on.
_SOURCES = [0, 1, 2, 3, 2, 1, 0, 5, 6, 7, 6, 5, 8, 9, 10, 9, 8, 12, 13, 12]
_SIDES = np.array([-1, -1, -1, 0, 1, 1, 1, 1, 1, 0, -1, -1, -1, -1, 0, 1, 1, 1, 0, -1], np.float32)
# How far down each point goes as the lips part by 1.
_PARTING = np.array(
    [0, -3, -4, -4, -4, -3, 0, 4, 5.5, 6, 5.5, 4, 0, -3.7, -4, -3.7, 0, 5.5, 6, 5.5], np.float32
) / np.float32(10)
_INNER_UPPER, _INNER_LOWER = [13, 14, 15], [19, 18, 17]

# Each of Rhubarb's shapes as an opening in eye distances, and a width over the typical one.
POSES = {
    "A": (0.0, 0.97),
    "B": (0.06, 1.03),
    "C": (0.13, 1.02),
    "D": (0.21, 1.0),
    "E": (0.11, 0.86),
    "F": (0.05, 0.72),
    "G": (0.03, 1.0),
    "H": (0.13, 0.97),
    "X": (0.0, 1.0),
}


def contours_of(described: Floats) -> Floats:
    """(n, 20, 2) from the (n, SHAPE_WIDTH) half-widths and heights of `DescriptorExtractor`."""
    contours = described.reshape(len(described), -1, 2)[:, _SOURCES] / _DESCRIBED_PER_EYE_DISTANCE
    contours[..., 0] *= _SIDES
    return contours


@cache
def typical_contour() -> Floats:
    """(1, 20, 2): the mean of the training speakers while they speak."""
    return contours_of(np.array([calibration("cues")["mean_shape"]], np.float32))


def openings_of(contours: Floats) -> Floats:
    return contours[:, INNER_BOTTOM, 1] - contours[:, INNER_TOP, 1]


def widths_of(contours: Floats) -> Floats:
    return contours[:, RIGHT_CORNER, 0] - contours[:, LEFT_CORNER, 0]


def typical_width() -> float:
    return float(widths_of(typical_contour())[0])


def with_openings(contours: Floats, openings: Floats) -> Floats:
    """A copy whose lips are (n,) this far apart in the middle, and nowhere cross."""
    moved = contours.copy()
    heights = moved[..., 1]
    heights += (openings - openings_of(contours))[:, None] * _PARTING
    gaps = heights[:, _INNER_LOWER] - heights[:, _INNER_UPPER]
    heights[:, _INNER_LOWER] += gaps.clip(0, openings[:, None]) - gaps
    return moved


def posed(poses: Floats) -> Floats:
    """(n, 20, 2): the typical mouth in (n, 2) poses, which are as in `POSES`."""
    contours = typical_contour().repeat(len(poses), axis=0)
    contours[..., 0] *= poses[:, 1:]
    return with_openings(contours, poses[:, 0])
