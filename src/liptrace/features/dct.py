"""The orthonormal DCT-II, as basis matrices: for a few coefficients they beat a fast transform."""

from functools import cache

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.errors import UsageError


def cosine_basis(length: int) -> Floats:
    """(length, length): row k is the cosine with k half periods."""
    basis = np.cos(np.outer(np.arange(length), np.arange(length) + 0.5) * np.pi / length)
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


def zigzag_order(height: int, width: int) -> list[tuple[int, int]]:
    """Every (vertical, horizontal) frequency in JPEG's order: (0, 0), (0, 1), (1, 0), (2, 0)..."""
    cells = [(row, column) for row in range(height) for column in range(width)]
    return sorted(cells, key=lambda cell: (sum(cell), cell[0] if sum(cell) % 2 else cell[1]))


@cache
def zigzag_basis(height: int, width: int, count: int) -> Floats:
    """(height * width, count) float32: the first basis images, flattened."""
    if not 1 <= count <= height * width:
        raise UsageError(f"a {width}x{height} image has 1 to {height * width} DCT coefficients")
    rows, columns = np.array(zigzag_order(height, width)[:count]).T
    images = np.einsum("ky,kx->yxk", cosine_basis(height)[rows], cosine_basis(width)[columns])
    return images.reshape(-1, count).astype(np.float32)


def zigzag_dct(images: Floats, count: int) -> Floats:
    """(..., height, width) images to their first (..., count) 2-D DCT coefficients."""
    *leading, height, width = images.shape
    return images.reshape(*leading, height * width) @ zigzag_basis(height, width, count)
