"""Proposes faces: one small convolutional net, run over a pyramid of the picture."""

import cmath

import cv2
import numpy as np

from liptrace.core.arrays import Array
from liptrace.core.frame import Frame
from liptrace.core.weights import network
from liptrace.faces.crops import Pose

STRIDE_PX = 8
PIXELS_PER_GROUP, MARGIN_PX, MID_GREY = 8, 2, 128
# The net knows eye distances from 10 to 22 px, so that halving the picture leaves no gap.
MIDDLE_EYE_DISTANCE_PX = 15.0
LEAST_EYE_DISTANCE_PX = 10.5
# The smallest face looked for, by its eye distance: in stored pixels, and as a share of the
# shorter side.
SMALLEST_FACE_PX = 15.0
SMALLEST_FACE_SHARE = 1 / 50
LEAST_LOGIT, LEAST_STILL_LOGIT = -2.0, -3.5
# A photo is a portrait if it has a clear face whose eye distance is this share of its shorter side.
CLEAR_LOGIT, PORTRAIT_SHARE = 2.0, 0.22
MOST_CANDIDATES = 100
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def detect(frame: Frame, *, skipped_levels: int = 0, is_still: bool = False) -> list[Pose]:
    """Likely faces, best first. Each skipped level doubles the smallest size, at 1/4 the cost.

    A still picture is seen only once: unless it is a portrait, it is also searched between
    levels, and for fainter faces.
    """
    smallest_px = max(SMALLEST_FACE_PX / frame.detail, SMALLEST_FACE_SHARE * min(frame.size))
    smallest_px = min(smallest_px * 2**skipped_levels, max(min(frame.size) / 8, smallest_px))
    least_logit = LEAST_STILL_LOGIT if is_still else LEAST_LOGIT
    scale = LEAST_EYE_DISTANCE_PX / smallest_px
    width, height = (max(round(side * scale), 1) for side in frame.size)
    levels = _halvings(frame.resized((width, height), cv2.CV_8U))
    found: list[tuple[float, Pose]] = []
    for level in levels:
        # A face in so few pixels would fill the picture, and so cover the one that is found.
        if is_still and min(level.shape) < 2 * LEAST_EYE_DISTANCE_PX and _is_portrait(frame, found):
            break
        found += _candidates_in(level, frame.size, least_logit)
    if is_still and _is_portrait(frame, found):
        found = [(logit, pose) for logit, pose in found if logit > LEAST_LOGIT]
    elif is_still and len(levels) > 1:
        for level in _halvings(cv2.resize(levels[1], None, fx=0.5**0.5, fy=0.5**0.5)):
            found += _candidates_in(level, frame.size, least_logit)
    kept: list[Pose] = []
    for _, pose in sorted(found, key=lambda scored: -scored[0])[:MOST_CANDIDATES]:
        # Of two very different sizes either may be the false one, so both go on to be checked.
        rivals = (other for other in kept if 0.5 < abs(other.across / pose.across) < 2)
        if not any(same_face(pose, other) for other in rivals):
            kept.append(pose)
    return kept


def _is_portrait(frame: Frame, found: list[tuple[float, Pose]]) -> bool:
    least_px = PORTRAIT_SHARE * min(frame.size)
    return any(logit > CLEAR_LOGIT and abs(pose.across) > least_px for logit, pose in found)


def _halvings(level: Array) -> list[Array]:
    """The picture, and each half of it that could still hold a face."""
    levels = []
    while min(level.shape) >= LEAST_EYE_DISTANCE_PX:
        levels.append(level)
        level = cv2.resize(level, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return levels


def same_face(first: Pose, second: Pose) -> bool:
    """Two faces never lie so close, and one never lies within another."""
    return abs(first.centre - second.centre) < 0.6 * max(abs(first.across), abs(second.across))


def grouped(level: Array) -> Array:
    """The net's input: (1, rows, groups, pixels) of bytes, with a grey margin at the sides."""
    right = PIXELS_PER_GROUP - MARGIN_PX + -level.shape[1] % PIXELS_PER_GROUP
    level = cv2.copyMakeBorder(
        level, 0, 0, MARGIN_PX, right, cv2.BORDER_CONSTANT, value=(MID_GREY,)
    )
    return level.reshape(1, len(level), -1, PIXELS_PER_GROUP)


def _candidates_in(
    level: Array, picture_size: tuple[int, int], least_logit: float
) -> list[tuple[float, Pose]]:
    height, width = level.shape
    maps = network("detector")(grouped(level))[0][0]
    if cv2.minMaxLoc(logits := maps[0])[1] <= least_logit:
        return []
    is_peak = logits >= np.maximum(cv2.dilate(logits, _NEIGHBOURS), least_logit)
    x_scale, y_scale = picture_size[0] / width, picture_size[1] / height
    origin, candidates = complex(x_scale - 1, y_scale - 1) / 2, []
    for row, column in zip(*(indices.tolist() for indices in is_peak.nonzero()), strict=True):
        logit, x, y, log_size, angle = maps[:, row, column].tolist()
        centre = complex((column + x) * x_scale, (row + y) * y_scale) * STRIDE_PX + origin
        across = MIDDLE_EYE_DISTANCE_PX * x_scale * cmath.exp(complex(log_size, angle))
        candidates.append((logit, Pose(centre, across)))
    return candidates
