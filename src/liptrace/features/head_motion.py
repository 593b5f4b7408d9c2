"""The 12-parameter quadratic motion model (Sargin et al., equation 1), robust and coarse to fine.

A motion is a (6, 2) array: what each of 1, x, y, x², xy and y² adds to a point's x and y, in
pixels. Here x and y run from -1 to 1 across the first image, so the twelve are of like size.
"""

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.features.sampling import gradients, pixel_grid, pyramid, sample

# How far each term is expected to move a point. Where the picture is blank, this decides.
LOOSE_PRIOR_PX = (30.0,) * 6
_LEAST_NOISE_GREY = 0.5
# An edge is not an outlier for being this far out of place.
_EDGE_TOLERANCE_PX = 0.2


def estimate_motion(first: Floats, second: Floats, mask: Array | None = None) -> Floats:
    """The (6, 2) motion from one (h, w) grey image to another, judged where `mask` is true."""
    return KeyFrame(first, mask).motion_to(second, most_iterations=20, tolerance_px=0.003)


def move_points(motion: Floats, points: Floats, shape: tuple[int, ...]) -> Floats:
    """Equation 1: where (..., 2) points of a first image of that (h, w) lie in the second."""
    return points + (_terms(points.reshape(-1, 2), shape) @ motion).reshape(points.shape)


class KeyFrame:
    """An image that many others are aligned to. Its gradients are worked out once."""

    def __init__(
        self,
        image: Floats,
        mask: Array | None = None,
        *,
        levels: tuple[int, ...] = (2, 1, 0),
        prior_px: tuple[float, ...] = LOOSE_PRIOR_PX,
    ) -> None:
        """`levels` are the numbers of halvings at which to work, coarsest first."""
        usable = np.ones(image.shape, np.uint8) if mask is None else mask.astype(np.uint8)
        # Pixels at the border soon leave the other image.
        usable[:2] = usable[-2:] = usable[:, :2] = usable[:, -2:] = 0
        self._level_count = max(levels) + 1
        images, masks = pyramid(image, self._level_count), pyramid(usable, self._level_count)
        self._levels = [
            (level, _Level(images[level], masks[level] > 0.9, 2**level, image.shape))
            for level in levels
            if masks[level].max() > 0.9
        ]
        # The last two unknowns are the change of brightness and of contrast.
        self._prior = np.concatenate([np.repeat(prior_px, 2), [1000.0, 10.0]]) ** -2.0

    def motion_to(
        self,
        image: Floats,
        start: Floats | None = None,
        *,
        most_iterations: int,
        tolerance_px: float,
    ) -> Floats:
        """The (6, 2) motion from the key frame to `image`, refined from `start`."""
        unknowns = np.zeros(14, np.float32)
        if start is not None:
            unknowns[:12] = start.ravel()
        images = pyramid(image, self._level_count)
        for level, pixels in self._levels:
            for _ in range(most_iterations):
                step = pixels.step(images[level], unknowns, self._prior)
                unknowns -= step
                if np.abs(step[:12]).max() < tolerance_px * 2**level:
                    break
        return unknowns[:12].reshape(6, 2)


class _Level:
    """The usable pixels of one level of a key frame."""

    def __init__(self, image: Floats, mask: Array, scale: int, full_shape: tuple[int, ...]) -> None:
        # Images of many pixels are thinned: OpenCV's maps hold under 32,768 in a row.
        chosen = np.flatnonzero(mask)
        chosen = chosen[:: len(chosen) // 20_000 + 1]
        self._points = pixel_grid(*image.shape).reshape(-1, 2)[chosen]
        self._terms = _terms(self._points * scale, full_shape) / scale
        self._values = image.ravel()[chosen]
        slopes = cv2.merge(gradients(image)).reshape(-1, 2)[chosen]
        self._edge_noise = (slopes**2).sum(axis=1) * _EDGE_TOLERANCE_PX**2
        self._jacobian = np.empty((14, len(chosen)), np.float32)
        self._jacobian[:12] = (self._terms.T[:, None] * slopes.T).reshape(12, -1)
        self._jacobian[12] = -1
        self._jacobian[13] = self._values.mean() - self._values

    def step(self, image: Floats, unknowns: Floats, prior: Floats) -> Floats:
        """One reweighted Gauss-Newton step, with the key frame's gradients for the image's."""
        positions = self._points + self._terms @ unknowns[:12].reshape(6, 2)
        errors = sample(image, positions[None], cubic=True)[0] - self._values
        errors += unknowns[12:] @ self._jacobian[12:]
        squares = errors * errors
        middle = len(squares) // 2
        variance = 2.2 * np.partition(squares, middle)[middle] + _LEAST_NOISE_GREY**2
        # Geman and McClure's weights fall so fast that a blink or a hand counts for nothing.
        weights = 1 + squares / (9 * variance + self._edge_noise)
        weighted = self._jacobian / (weights * weights * variance)
        normal = weighted @ self._jacobian.T + np.diag(prior)
        return np.linalg.solve(normal, weighted @ errors + prior * unknowns)


def _terms(points: Floats, shape: tuple[int, ...]) -> Floats:
    """(n, 2) pixels to (n, 6)."""
    x, y = points[:, 0] * (2 / (shape[1] - 1)) - 1, points[:, 1] * (2 / (shape[0] - 1)) - 1
    return np.array([np.ones_like(x), x, y, x * x, x * y, y * y]).T
