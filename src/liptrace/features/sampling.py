"""Reading small float32 images between their pixels, and at several scales."""

from functools import cache

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats


@cache
def pixel_grid(height: int, width: int) -> Floats:
    """(height, width, 2) float32: each pixel's own (x, y). Shared, so read-only."""
    grid = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1).astype(np.float32)
    grid.flags.writeable = False
    return grid


def sample(image: Floats, positions: Floats, *, cubic: bool = False) -> Array:
    """The image at (h, w, 2) float32 positions. Edge pixels repeat outside it."""
    method = cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR
    return cv2.remap(image, positions, None, method, borderMode=cv2.BORDER_REPLICATE)


def pyramid(image: Array, level_count: int) -> list[Array]:
    """Finest first. Pixel (x, y) of one level lies at (2x, 2y) in the level before."""
    levels: list[Array] = [np.asarray(image, np.float32)]
    while len(levels) < level_count:
        levels.append(cv2.pyrDown(levels[-1]))
    return levels


def gradients(image: Floats) -> tuple[Array, Array]:
    """The change per pixel along x and along y."""
    return (
        cv2.Sobel(image, -1, 1, 0, ksize=1, scale=0.5, borderType=cv2.BORDER_REPLICATE),
        cv2.Sobel(image, -1, 0, 1, ksize=1, scale=0.5, borderType=cv2.BORDER_REPLICATE),
    )
