"""Similarity and affine maps of (x, y) points, as 3x3 matrices."""

import numpy as np

from liptrace.core.arrays import Array, Floats


def as_complex(points: Floats) -> Array:
    """(..., 2) points as x + iy, in which a turn and a scale are one multiplication."""
    return points[..., 0] + 1j * points[..., 1]


def as_xy(points: Array) -> Floats:
    """The reverse of `as_complex`; a view, where the points are contiguous doubles."""
    return np.ascontiguousarray(points, complex)[..., None].view(float)


def transform(matrix: Floats, points: Floats) -> Floats:
    """Applies an affine map to (..., 2) points."""
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def similarity(factor: complex, shift: complex) -> Floats:
    """The matrix of z -> factor * z + shift."""
    a, b = factor.real, factor.imag
    return np.array([[a, -b, shift.real], [b, a, shift.imag], [0.0, 0.0, 1.0]])


def crop_matrix(centre: complex, across: complex, size: tuple[int, int]) -> Floats:
    """Maps a (width, height) crop into the picture. `across` runs from left to right edge."""
    factor = across / size[0]
    return similarity(factor, centre - factor * complex(size[0] - 1, size[1] - 1) / 2)
