"""The two layers of shape: each part in its own frame, and the parts' poses in the face's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.faces.shape.layout import PartLayout

# A search moves only the modes that explain this share of a part's variance.
SEARCHED_SHARE = 0.95
# A part keeps further modes, for features, until its points are this near, in its own width.
DESCRIBED_ERROR = 0.004
_LEAST_VARIANCE = 1e-10


class Modes(NamedTuple):
    """Principal components, largest first. `leftover` is the variance in each other direction."""

    mean: Floats
    vectors: Floats
    deviations: Floats
    leftover: Floats

    @classmethod
    def fit(cls, rows: Floats, share: float = SEARCHED_SHARE) -> "Modes":
        """Equations 5 to 8: the fewest modes that explain `share` of the (n, d) rows' variance."""
        mean = rows.mean(axis=0)
        _, singular, vectors = np.linalg.svd(rows - mean, full_matrices=False)
        variances = singular**2 / len(rows)
        return cls._explaining(mean, vectors, variances, variances.sum(), share)

    @classmethod
    def _explaining(
        cls, mean: Floats, vectors: Floats, variances: Floats, total: float, share: float
    ) -> "Modes":
        is_needed = np.cumsum(variances) - variances < share * total
        count = int((is_needed & (variances > _LEAST_VARIANCE)).sum())
        rest = max(total - variances[:count].sum(), 0)
        leftover = rest / max(len(mean) - count, 1) + _LEAST_VARIANCE
        return cls(mean, vectors[:count], np.sqrt(variances[:count]), np.asarray(leftover))

    def leading(self, share: float) -> "Modes":
        """The fewest of these modes that explain `share` of the variance."""
        variances = self.deviations**2
        rest = (self.leftover - _LEAST_VARIANCE) * max(len(self.mean) - len(variances), 1)
        return self._explaining(self.mean, self.vectors, variances, variances.sum() + rest, share)

    def weights(self, rows: Floats) -> Floats:
        """The reverse of `at`, for (..., d) rows."""
        return (rows - self.mean) @ self.vectors.T / self.deviations

    def at(self, weights: Floats) -> Floats:
        """Equations 9 and 11, with the weights in standard deviations."""
        return self.mean + (weights * self.deviations) @ self.vectors

    def distance_squared(self, row: Floats) -> float:
        """The squared Mahalanobis distance of a row, within the modes and beyond them."""
        difference = row - self.mean
        within = self.vectors @ difference
        weights = within / self.deviations
        beyond = difference @ difference - within @ within
        return float(weights @ weights + beyond / self.leftover)


def pose_between(mean: Array, shapes: Array) -> tuple[Array, Array]:
    """The (..., 1) factors and shifts that lay `mean` best on (..., points) shapes."""
    centred = mean - mean.mean()
    factor = (shapes @ centred.conj())[..., None] / np.vdot(centred, centred).real
    return factor, shapes.mean(axis=-1, keepdims=True) - factor * mean.mean()


def part_pose(points: Array) -> tuple[Array, Array]:
    """The (..., 1) scale and angle, as one factor, and centre of points with references first."""
    first, second = points[..., :1], points[..., 1:2]
    return second - first, (first + second) / 2


def normalised(points: Array) -> Array:
    """Equation 2: the references go to -1/2 and 1/2."""
    factor, centre = part_pose(points)
    return (points - centre) / factor


def bounds(points: Array) -> tuple[complex, float]:
    """The centre and the longer side of the box around the points."""
    low, high = (complex(end(points.real), end(points.imag)) for end in (np.min, np.max))
    return (low + high) / 2, max((high - low).real, (high - low).imag)


def as_reals(points: Array) -> Floats:
    """(..., k) points as (..., 2k) values: x, y, x, y and so on."""
    return np.ascontiguousarray(points, complex).view(float)


def aligned(layout: PartLayout, shapes: Array, mean: Array) -> Array:
    """(n, points) shapes, each moved so that its parts lie best on those of `mean`."""
    factor, shift = pose_between(mean[layout.points], shapes[..., layout.points])
    return (shapes - shift) / factor


def _described_share(rows: Floats) -> float:
    variance_per_point = 2 * rows.var(axis=0).mean() + _LEAST_VARIANCE
    return max(SEARCHED_SHARE, 1 - DESCRIBED_ERROR**2 / variance_per_point)


@dataclass(frozen=True, eq=False)
class Layers:
    """`poses` is the global layer, and `parts` the local one. `mean` is the mean face."""

    layout: PartLayout
    mean: Array
    poses: Modes
    parts: tuple[Modes, ...]

    @classmethod
    def fit(cls, layout: PartLayout, shapes: Array) -> "Layers":
        """Fits both layers to (n, points) shapes that are aligned with each other."""
        mean = shapes.mean(axis=0)
        poses = []
        for part in layout.parts:
            factor, centre = part_pose(shapes[:, part.points])
            usual, _ = part_pose(mean[part.points])
            # Equation 12. As an arc, the angle weighs in the PCA as the three lengths do.
            arc = np.angle(factor / usual) * np.abs(usual)
            poses += [np.abs(factor), arc, centre.real, centre.imag]
        rows = (as_reals(normalised(shapes[:, part.points])) for part in layout.parts)
        parts = (Modes.fit(each, _described_share(each)) for each in rows)
        return cls(layout, mean, Modes.fit(np.hstack(poses), 0.99), tuple(parts))

    @cached_property
    def searched(self) -> "Layers":
        """With only the parts' modes that a search moves."""
        return replace(self, parts=tuple(modes.leading(SEARCHED_SHARE) for modes in self.parts))

    def part_poses(self, weights: Floats) -> tuple[Array, Array, Floats]:
        """Equation 13 undone: each part's factor, centre, and turn from its mean angle."""
        scale, arc, x, y = self.poses.at(weights).reshape(-1, 4).T
        lengths = np.abs(self._mean_factors)
        angles = arc / lengths
        return scale / lengths * np.exp(1j * angles) * self._mean_factors, x + 1j * y, angles

    def part_shape(self, part: int, weights: Floats) -> Array:
        """A part's points in its own frame."""
        return self.parts[part].at(weights).view(complex)

    @cached_property
    def _mean_factors(self) -> Array:
        return np.hstack([part_pose(self.mean[part.points])[0] for part in self.layout.parts])
