"""Turns the head in a picture to the side, by draping the picture over the face's depth.

A turn about the vertical moves pixels only along their rows, so it needs no renderer. The side of
the head is the frontal picture stretched: the lips and the outline are the realistic parts.
"""

import math
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy.interpolate import LinearNDInterpolator, RBFInterpolator

from liptrace.core.arrays import Array, Floats
from liptrace.faces.crops import face_sizes_px
from liptrace.faces.mean_face import MEAN_FACE

# Further points of the left half, in the mean face's hundredths: the skin between the 68 points,
# and then the skull, the neck and the far surroundings.
# fmt: off
_SKIN = (
    (0, -102, 10), (-39, -98, 0), (-67, -80, -26), (0, -85, 15), (-35, -85, 8), (0, -66, 19),
    (-70, -37, -24), (-59, -24, -7), (-37, -22, 3), (-27, -19, 9), (-69, -7, -18), (-54, -6, 1),
    (-33, -5, 10), (-44, 3, 8), (-23, -2, 12), (-15, -16, 23), (-12, -7, 39), (0, 0, 43),
    (-59, 11, -5), (-50, 16, 3), (-40, 21, 7), (-35, 12, 10), (0, 13, 25), (-51, 37, -5),
    (-37, 44, 3), (-22, 57, 11), (0, 52, 16), (0, 70, 17), (-34, 58, 2), (-54, 50, -18),
)
_BEYOND = (
    (0, -135, -8), (-45, -128, -22), (-78, -95, -60), (0, -165, -60), (-60, -145, -80),
    (-97, -30, -110), (-90, 20, -105), (-70, 65, -95), (-38, 90, -52), (0, 97, -38),
    (0, 135, -50), (-55, 135, -80), (0, 300, -30), (-150, 300, -200), (-150, 100, -220),
    (-150, -30, -220), (-130, -170, -220), (0, -220, -220),
)
# fmt: on
BACKGROUND_DEPTH = -2.2
# The inside of an open mouth lies this share of the opening behind the lips.
MOUTH_DEPTH = 0.7


class Turned(NamedTuple):
    """`points` is (68, 3). `mask` falls from 1 to 0 where the turn has uncovered the unknown."""

    picture: Array
    points: Floats
    mask: Floats


@cache
def _to_surface() -> Floats:
    """The matrix that places the further points, given the 68."""

    def both_halves(half: tuple[tuple[int, int, int], ...]) -> Floats:
        return np.unique(np.vstack([half, np.multiply(half, (-1, 1, 1))]), axis=0) / 100

    skin = RBFInterpolator(MEAN_FACE, np.eye(68), kernel="linear", degree=1, smoothing=0.05)
    beyond = both_halves(_BEYOND)
    affine = np.c_[beyond, np.ones(len(beyond))] @ np.linalg.pinv(np.c_[MEAN_FACE, np.ones(68)])
    return np.vstack([np.eye(68), skin(both_halves(_SKIN)), affine])


def with_depth(points: Floats) -> Floats:
    """(68, 3) from (68, 2): the depths are the mean face's, posed as these points are."""
    right, down = np.linalg.lstsq(np.c_[MEAN_FACE, np.ones(68)], points)[0][:3].T
    forward = np.cross(right, down)
    size = face_sizes_px(points)
    return np.c_[points, MEAN_FACE @ forward * size / np.linalg.norm(forward)]


def depth_map(points: Floats, shape: tuple[int, ...]) -> Floats:
    """Each pixel's depth, from (68, 3) points whose depths have a mean of zero."""
    upper, lower = points[61:64], points[67:64:-1]
    inside = (upper + lower) / 2
    inside[:, 2] -= MOUTH_DEPTH * np.linalg.norm(upper - lower, axis=1)
    surface = np.vstack([_to_surface() @ points, inside])
    behind = BACKGROUND_DEPTH * float(face_sizes_px(points[:, :2]))
    y, x = np.mgrid[0.5 : shape[0] : 2, 0.5 : shape[1] : 2]
    coarse = LinearNDInterpolator(surface[:, :2], surface[:, 2], behind)(x, y)
    return cv2.resize(coarse.astype(np.float32), None, fx=2, fy=2)[: shape[0], : shape[1]]


def turn_head(
    picture: Array, points: Floats, degrees: float, background: Array | float = 110
) -> Turned:
    """The picture with its head turned further to the right, or for negative degrees the left.

    `points` are the face's (68, 2), or (68, 3) with depth. `background` is a colour, or a picture.
    """
    points = with_depth(points) if points.shape[1] == 2 else points.astype(float)
    height, width = picture.shape[:2]
    axis = np.array([points[:, 0].mean(), 0, points[:, 2].mean()])
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    columns, rows = np.arange(width, dtype=float), np.arange(height)[:, None]
    depths = depth_map(points - (0, 0, axis[2]), picture.shape)
    landing = (columns - axis[0]) * cos + depths * sin + axis[0]
    # From the near side on, a pixel shows only if it lands beyond all that came before it.
    side = 1 if degrees >= 0 else -1
    reached = np.maximum.accumulate(side * landing[:, ::side], axis=1)
    apart = rows * (np.ptp(reached) + 4 * width)
    wanted = np.clip(side * columns, reached[:, :1], reached[:, -1:])
    source = np.interp(wanted + apart, (reached + apart).ravel(), np.tile(columns[::side], height))
    maps = source.astype(np.float32), np.broadcast_to(rows, source.shape).astype(np.float32)
    turned = cv2.remap(picture, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    mask = np.clip(reached[:, -1:] - side * columns + 1, 0, 1).astype(np.float32)
    behind = np.empty_like(picture)
    behind[:] = background
    moved = (points - axis) @ np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]]) + axis
    return Turned(cv2.blendLinear(turned, behind, mask, 1 - mask), moved, mask)
