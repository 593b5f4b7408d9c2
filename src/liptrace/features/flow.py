"""Hierarchical Lucas-Kanade flow, and its motion-compensated interpolation (sections 2.2, 2.3).

A flow is (2, n, rows, columns): how far each pixel of n images moves in x and in y.
"""

from functools import cache

import cv2
import numpy as np

from liptrace.core.arrays import Floats
from liptrace.features.sampling import filtered, gradients, pixel_grid, pyramid, sample

WINDOW_PX = 7
# For each level, coarsest first. Little is left for the finest to correct.
ITERATIONS = (2, 2, 1)
# Where a window has less than this share of the image's texture, the coarser level's answer holds.
_DAMPING = 0.03
_LEAST_TEXTURE = 1e-3


def lucas_kanade(first: Floats, second: Floats) -> Floats:
    """(h, w, 2): how far each pixel of one (h, w) grey image moves, in x and y, to the next."""
    return np.moveaxis(filtered(block_flow(first[None], second[None]), _doubling)[:, 0], 0, -1)


def block_flow(first: Floats, second: Floats) -> Floats:
    """The flow, in pixels, of each 2x2 block of two (n, h, w) stacks. Sides are multiples of 8.

    The windows smooth the flow, so half the resolution holds all of it.
    """
    # A flicker or a change of exposure is not motion.
    second = second - (second.mean((1, 2), keepdims=True) - first.mean((1, 2), keepdims=True))
    firsts, seconds = (pyramid(images, len(ITERATIONS))[::-1] for images in (first, second))
    flow = None
    for before, after, iterations in zip(firsts, seconds, ITERATIONS, strict=True):
        coarse = None if flow is None else 2 * filtered(flow, _doubling)
        flow = _refine(before, after, coarse, iterations)
    assert flow is not None
    return flow


def flow_between_frames(flow: Floats, fraction: float) -> Floats:
    """The flow at a fraction of the way to the next frame. It is in its own grid's pixels.

    Motion is uniform, so each vector travels with its pixel (figure 2). Each pixel looks back for
    the vector that reaches it, which also gives a neighbour's to those that none reaches.
    """
    arrived = flow
    for _ in range(2):
        origins = pixel_grid(*flow.shape[2:])[:, None] - fraction * arrived
        arrived = np.stack([sample(axis, origins) for axis in flow])
    return arrived


def _refine(first: Floats, second: Floats, coarse: Floats | None, iterations: int) -> Floats:
    """Solves every block's window at once, starting from the coarser level's flow."""
    slopes = gradients(first)
    xx, yy = diagonal = filtered(slopes * slopes, _window)
    xy = filtered(slopes[0] * slopes[1], _window)
    damping = _DAMPING * (xx + yy).mean((1, 2), keepdims=True) + _LEAST_TEXTURE
    diagonal += damping
    determinant = xx * yy - xy * xy
    inverse_diagonal, inverse_xy = diagonal[::-1] / determinant, xy / determinant
    flow, held = coarse, 0 if coarse is None else damping * coarse
    for _ in range(iterations):
        if flow is None:
            change: Floats = first - second
        else:
            fine = filtered(flow, _doubling)
            change = first - sample(second, fine + pixel_grid(*first.shape[1:])[:, None])
            # Neighbours were warped by their own vectors. Adding those back keeps it stable.
            fine *= slopes
            change += fine[0]
            change += fine[1]
        along = filtered(slopes * change, _window) + held
        flow = inverse_diagonal * along - inverse_xy * along[::-1]
    assert flow is not None
    return flow


@cache
def _window(length: int) -> Floats:
    """The `Filter` that averages the window around each pair of pixels."""
    means = cv2.blur(np.eye(length, dtype=np.float32), (1, WINDOW_PX))
    return (means[::2] + means[1::2]) / 2


@cache
def _doubling(length: int) -> Floats:
    """The `Filter` that interpolates from pairs of pixels to single ones."""
    return np.asarray(cv2.resize(np.eye(length), (length, 2 * length)), np.float32)
