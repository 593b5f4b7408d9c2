"""Follows the eyes and nose from one frame to the next, far more cheaply than a net places them."""

from functools import cached_property

import cv2
import numpy as np

from liptrace.core.arrays import Array
from liptrace.core.frame import Frame
from liptrace.faces.crops import Pose, thumbnail_of
from liptrace.faces.cuts import pattern_of

SIDE_PX = 20
SIDE_EYE_DISTANCES = 1.25
# From the face's centre to the patch's, which keeps the mouth out of it.
PATCH_CENTRE = -0.35j
MOST_STEPS = 3
SETTLED_PX = 0.5
# The share of the pattern's variance that may be left unexplained.
MOST_MISMATCH = 0.12

_Y, _X = (np.indices((SIDE_PX, SIDE_PX), np.float32) - (SIDE_PX - 1) / 2).reshape(2, -1)
# How each pixel moves, in x and in y, with a shift in x, a shift in y, a zoom and a turn.
_MOTIONS = np.array([[_X * 0 + 1, _X * 0, _X, -_Y], [_X * 0, _X * 0 + 1, _Y, _X]])


class Head:
    """The upper face in one frame, as a template for Lucas and Kanade's alignment."""

    def __init__(self, frame: Frame, pose: Pose) -> None:
        self._image = _pattern(frame, pose)

    @cached_property
    def _template(self) -> tuple[Array, Array, Array]:
        """The pattern, its change with each motion, and the motions that best explain a change."""
        image = self._image
        dx, dy = (
            cv2.Sobel(image, -1, *axis, ksize=1, scale=0.5).ravel() for axis in ((1, 0), (0, 1))
        )
        changes = _MOTIONS[0] * dx + _MOTIONS[1] * dy
        inverse = cv2.invert(changes @ changes.T, flags=cv2.DECOMP_CHOLESKY)[1]
        return image.ravel(), changes, inverse @ changes

    def pose_in(self, frame: Frame, pose: Pose) -> Pose | None:
        """From a pose near it. None where the head has moved too far, or looks different."""
        pattern, changes, solver = self._template
        for _ in range(MOST_STEPS):
            misses = pattern - _pattern(frame, pose).ravel()
            step = solver.dot(misses)
            x, y, zoom, turn = step.tolist()
            shift = complex(x, y) * SIDE_EYE_DISTANCES / SIDE_PX
            centre = pose.centre + pose.across * (PATCH_CENTRE + shift)
            across = pose.across * complex(1 + zoom, turn)
            pose = Pose(centre - across * PATCH_CENTRE, across)
            if abs(complex(x, y)) + abs(complex(zoom, turn)) * SIDE_PX / 3 < SETTLED_PX:
                misses -= step.dot(changes)
                return pose if misses.dot(misses) < MOST_MISMATCH * len(misses) else None
        return None


def _pattern(frame: Frame, pose: Pose) -> Array:
    patch = Pose(pose.centre + pose.across * PATCH_CENTRE, pose.across)
    return pattern_of(thumbnail_of(frame, patch, SIDE_EYE_DISTANCES, SIDE_PX))
