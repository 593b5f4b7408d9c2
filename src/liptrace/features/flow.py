"""Hierarchical Lucas-Kanade flow, and its motion-compensated interpolation (sections 2.2, 2.3)."""

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.features.sampling import gradients, pixel_grid, pyramid, sample

# Where a window has less than this share of the image's texture, the coarser level's answer holds.
_DAMPING = 0.03
_LEAST_TEXTURE = 1e-3


def lucas_kanade(
    first: Floats, second: Floats, *, level_count: int = 3, window_px: int = 7, iterations: int = 2
) -> Floats:
    """(h, w, 2): how far each pixel of one (h, w) grey image moves, in x and y, to the next."""
    firsts = pyramid(first, level_count)
    # A flicker or a change of exposure is not motion.
    seconds = pyramid(second - (cv2.mean(second)[0] - cv2.mean(first)[0]), level_count)
    flow: Array = np.zeros((*firsts[-1].shape, 2), np.float32)
    for before, after in zip(firsts[::-1], seconds[::-1], strict=True):
        if flow.shape[:2] != before.shape:
            flow = 2 * cv2.pyrUp(flow, dstsize=before.shape[::-1])
        flow = _refine(before, after, flow, (window_px, window_px), iterations)
    return flow


def flow_between_frames(flow: Floats, fractions: Floats) -> Floats:
    """(k, h, w, 2): the (h, w, 2) flow at (k,) fractions of the way to the next frame.

    Motion is uniform, so each vector travels with its pixel (figure 2). Each pixel looks back for
    the vector that reaches it, which also gives a neighbour's to those that none reaches.
    """
    height, width, _ = flow.shape
    shares = fractions.astype(np.float32)[:, None, None, None]
    arrived = flow[None]
    for _ in range(2):
        origins = pixel_grid(height, width) - shares * arrived
        arrived = sample(flow, origins.reshape(-1, width, 2)).reshape(origins.shape)
    return arrived


def _refine(
    first: Floats, second: Floats, coarse: Floats, window: tuple[int, int], iterations: int
) -> Floats:
    """Solves every pixel's window at once, with box filters."""
    dx, dy = gradients(first)
    xx, xy, yy = (cv2.blur(product, window) for product in (dx * dx, dx * dy, dy * dy))
    damping = _DAMPING * cv2.mean(xx + yy)[0] + _LEAST_TEXTURE
    xx, yy = xx + damping, yy + damping
    determinant = xx * yy - xy * xy
    flow: Array = coarse
    u, v = cv2.split(coarse)
    held_u, held_v = damping * u, damping * v
    for _ in range(iterations):
        # Neighbours were warped by their own vectors; adding those back keeps the search stable.
        change = first - sample(second, pixel_grid(*first.shape) + flow) + dx * u + dy * v
        along_x = cv2.blur(dx * change, window) + held_u
        along_y = cv2.blur(dy * change, window) + held_v
        u = (yy * along_x - xy * along_y) / determinant
        v = (xx * along_y - xy * along_x) / determinant
        flow = cv2.merge([u, v])
    return flow
