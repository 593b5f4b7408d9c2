"""Proposes faces: one small convolutional net, run over a pyramid of the picture."""

import math

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame, stretch
from liptrace.core.geometry import transform
from liptrace.core.weights import network
from liptrace.faces.crops import Pose

STRIDE_PX = 8
# The net knows eye distances from 10 to 22 px, so that halving the picture leaves no gap.
MIDDLE_EYE_DISTANCE_PX = 15.0
LEAST_EYE_DISTANCE_PX = 10.5
# The smallest face looked for, by its eye distance: in pixels, and as a share of the shorter side.
SMALLEST_FACE_PX = 15.0
SMALLEST_FACE_SHARE = 1 / 50
LEAST_LOGIT = -1.0
MOST_CANDIDATES = 100


def detect(frame: Frame, *, skipped_levels: int = 0) -> list[Pose]:
    """Likely faces, best first. Each skipped level doubles the smallest size, at 1/4 the cost."""
    smallest_px = max(SMALLEST_FACE_PX, SMALLEST_FACE_SHARE * min(frame.size))
    smallest_px = min(smallest_px * 2**skipped_levels, max(min(frame.size) / 8, smallest_px))
    scale = LEAST_EYE_DISTANCE_PX / smallest_px
    width, height = (max(round(side * scale), 1) for side in frame.size)
    level: Array = frame.resized((width, height))
    found: list[tuple[float, Pose]] = []
    while min(level.shape) >= LEAST_EYE_DISTANCE_PX:
        found += _candidates_in(level, frame.size)
        level = cv2.resize(level, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    kept: list[Pose] = []
    for _, pose in sorted(found, key=lambda scored: -scored[0])[:MOST_CANDIDATES]:
        # Of two very different sizes either may be the false one, so both go on to be checked.
        rivals = (other for other in kept if 0.5 < abs(other.across / pose.across) < 2)
        if not any(same_face(pose, other) for other in rivals):
            kept.append(pose)
    return kept


def same_face(first: Pose, second: Pose) -> bool:
    """Two faces never lie so close, and one never lies within another."""
    return abs(first.centre - second.centre) < 0.6 * max(abs(first.across), abs(second.across))


def _candidates_in(level: Floats, picture_size: tuple[int, int]) -> list[tuple[float, Pose]]:
    logits, *pose_maps = network("detector")(level[None, None])[0][0]
    is_peak = (logits > LEAST_LOGIT) & (logits >= cv2.dilate(logits, np.ones((3, 3), np.uint8)))
    to_picture = stretch((level.shape[1], level.shape[0]), picture_size)
    candidates = []
    for row, column in np.argwhere(is_peak):
        x, y, log_size, angle = (float(values[row, column]) for values in pose_maps)
        centre = transform(to_picture, STRIDE_PX * np.array([column + x, row + y]))
        size = MIDDLE_EYE_DISTANCE_PX * math.exp(log_size) * to_picture[0, 0]
        pose = Pose(complex(*centre), size * complex(math.cos(angle), math.sin(angle)))
        candidates.append((float(logits[row, column]), pose))
    return candidates
