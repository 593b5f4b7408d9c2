"""Reading stacks of small float32 images between their pixels, and at several scales.

A stack is (n, height, width). On images this small a call costs more than its arithmetic, so each
operation takes a whole stack, and linear filters are matrix products.
"""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats

# For a length of n pixels, the (m, n) matrix that filters along one axis.
Filter = Callable[[int], Floats]


@cache
def pixel_grid(height: int, width: int) -> Floats:
    """(2, height, width) float32: each pixel's own x and y. Shared, so read-only."""
    grid = np.stack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    grid.flags.writeable = False
    return grid


def sample(images: Floats, positions: Floats, *, cubic: bool = False) -> Array:
    """(n, ...): each image at its own (2, n, ...) x and y. Edge pixels repeat outside it."""
    count, height, width = images.shape
    x, y = positions.reshape(2, count, -1)
    # The stack is read as one tall image, so no position may reach into a neighbour.
    y = y.clip(int(cubic), height - 1 - cubic)
    y += np.arange(0, count * height, height, dtype=np.float32)[:, None]
    method = cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR
    values = cv2.remap(images.reshape(-1, width), x, y, method, borderMode=cv2.BORDER_REPLICATE)
    return values.reshape(positions.shape[1:])


def filtered(images: Floats, along_axis: Filter) -> Floats:
    """(..., height, width) images with one filter applied along both axes."""
    *leading, height, width = images.shape
    rows = images.reshape(-1, width) @ along_axis(width).T
    return along_axis(height) @ rows.reshape(*leading, height, -1)


@cache
def halving(length: int) -> Floats:
    """The `Filter` of a Gaussian pyramid: pixel x of the result lies at 2x."""
    return np.hstack([cv2.pyrDown(unit[:, None]) for unit in np.eye(length, dtype=np.float32)])


def pyramid(images: Array, level_count: int) -> list[Floats]:
    """(..., height, width) images and their halvings, finest first."""
    levels = [np.asarray(images, np.float32)]
    while len(levels) < level_count:
        levels.append(filtered(levels[-1], halving))
    return levels


def gradients(images: Floats) -> Floats:
    """(2, ..., height, width): the change per pixel along x and along y."""
    height, width = images.shape[-2:]
    slopes = np.empty((2, *images.shape), np.float32)
    np.matmul(images.reshape(-1, width), _slope(width).T, out=slopes[0].reshape(-1, width))
    np.matmul(_slope(height), images, out=slopes[1])
    return slopes


@cache
def _slope(length: int) -> Floats:
    units = np.pad(np.eye(length, dtype=np.float32), ((1, 1), (0, 0)), "edge")
    return (units[2:] - units[:-2]) / 2
