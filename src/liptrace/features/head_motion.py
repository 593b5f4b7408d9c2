"""The 12-parameter quadratic motion model (Sargin et al., equation 1), robust and coarse to fine.

A motion is a (6, 2) array: what each of 1, x, y, x², xy and y² adds to a point's x and y, in
pixels. Here x and y run from -1 to 1 across the first image, so the twelve are of like size.
"""

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.features.sampling import gradients, pixel_grid, pyramid, sample

# How far each term is expected to move a point. Where the picture is blank, this decides.
LOOSE_PRIOR_PX = (30.0,) * 6
_LEAST_NOISE_GREY = 0.5
# An edge is not an outlier for being this far out of place.
_EDGE_TOLERANCE_PX = 0.2
# Larger images are thinned: OpenCV's maps hold under 32,768 pixels in a row.
_MOST_PIXELS = 20_000


def estimate_motion(first: Floats, second: Floats, mask: Array | None = None) -> Floats:
    """The (6, 2) motion from one (h, w) grey image to another, judged where `mask` is true."""
    mask = np.ones(first.shape, bool) if mask is None else mask
    return motions_from_first(np.stack([first, second]), mask, {2: 10, 1: 10, 0: 10})[0]


def motions_from_first(
    images: Floats,
    mask: Array,
    steps_by_level: dict[int, int],
    prior_px: tuple[float, ...] = LOOSE_PRIOR_PX,
) -> Floats:
    """(n - 1, 6, 2): the motion from the first of (n, h, w) images to each of the others.

    A level is a number of halvings. They are worked through in the order given.
    """
    # Pixels at the border soon leave the other images.
    usable = np.zeros(mask.shape, np.float32)
    usable[2:-2, 2:-2] = mask[2:-2, 2:-2]
    levels, masks = (pyramid(each, max(steps_by_level) + 1) for each in (images, usable))
    # The last two unknowns are the change of brightness and of contrast.
    prior = np.concatenate([np.repeat(prior_px, 2), [1000, 10]], dtype=np.float32) ** -2
    unknowns = np.zeros((len(images) - 1, 14), np.float32)
    for level, step_count in steps_by_level.items():
        if len(chosen := np.flatnonzero(masks[level] > 0.9)):
            chosen = chosen[:: len(chosen) // _MOST_PIXELS + 1]
            key = _KeyPixels(levels[level][0], chosen, 2**level, mask.shape)
            for _ in range(step_count):
                unknowns -= key.step(levels[level][1:], unknowns, prior)
    return unknowns[:, :12].reshape(-1, 6, 2)


def move_points(motion: Floats, points: Floats, shape: tuple[int, ...]) -> Floats:
    """Equation 1: where (..., 2) points of a first image of that (h, w) lie in the second."""
    return points + (motion_terms(points.reshape(-1, 2).T, shape).T @ motion).reshape(points.shape)


def motion_terms(points: Floats, shape: tuple[int, ...]) -> Floats:
    """(6, k): the terms of equation 1 at (2, k) points of an image of that (h, w)."""
    x, y = points[0] * (2 / (shape[1] - 1)) - 1, points[1] * (2 / (shape[0] - 1)) - 1
    return np.array([np.ones_like(x), x, y, x * x, x * y, y * y])


class _KeyPixels:
    """The chosen pixels of one level of the first image, with their gradients."""

    def __init__(self, image: Floats, chosen: Array, scale: int, shape: tuple[int, ...]) -> None:
        self._points = pixel_grid(*image.shape).reshape(2, -1).take(chosen, axis=1)
        self._terms = motion_terms(self._points * scale, shape) / scale
        self._values = image.take(chosen)
        slopes = gradients(image).reshape(2, -1).take(chosen, axis=1)
        self._edge_noise = (slopes**2).sum(axis=0) * _EDGE_TOLERANCE_PX**2
        self._jacobian = np.empty((14, len(chosen)), np.float32)
        self._jacobian[:12] = (self._terms[:, None] * slopes).reshape(12, -1)
        self._jacobian[12] = -1
        self._jacobian[13] = self._values.mean() - self._values

    def step(self, images: Floats, unknowns: Floats, prior: Floats) -> Floats:
        """(n, 14): a reweighted Gauss-Newton step, with the first image's gradients for each."""
        by_axis = np.ascontiguousarray(unknowns[:, :12].reshape(-1, 6, 2).transpose(2, 0, 1))
        errors = sample(images, self._points[:, None] + by_axis @ self._terms, cubic=True)
        errors += unknowns[:, 12:] @ self._jacobian[12:] - self._values
        squares = errors * errors
        middle = len(self._values) // 2
        variance = 2.2 * np.partition(squares, middle)[:, middle, None] + _LEAST_NOISE_GREY**2
        # Geman and McClure's weights fall so fast that a blink or a hand counts for nothing.
        weights = 1 / ((1 + squares / (9 * variance + self._edge_noise)) ** 2 * variance)
        normal = (weights[:, None] * self._jacobian) @ self._jacobian.T + np.diag(prior)
        slope = (weights * errors) @ self._jacobian.T + prior * unknowns
        return np.linalg.solve(normal, slope[..., None])[..., 0]
