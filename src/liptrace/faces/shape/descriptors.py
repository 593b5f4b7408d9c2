"""The evidence at a point: the pyramid's responses there, freed of the lighting."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.faces.shape.pyramid import sample, steerable_pyramid, tapered

CONTRAST_SIGMA_PX = 1.5
POOLING_SIGMA_PX = 1.0
# These keep a blank patch's noise from counting as an edge: grey levels, and a share of the
# crop's mean power.
LEAST_RESPONSE = 0.3
LEAST_POWER_SHARE = 0.15
_CORNERS = np.array([-1 - 1j, 1 - 1j, -1 + 1j, 1 + 1j])
# Where each scale is read, in its own pixels from the point.
OFFSETS_PX = (2.0 * _CORNERS, 1.25 * _CORNERS, np.zeros(1))


def relative_bands(crops: Floats) -> list[Floats]:
    """The pyramid of (n, h, w) crops, over the local contrast. It still steers."""
    pyramid = steerable_pyramid(tapered(crops))
    for scale, bands in enumerate(pyramid):
        down, across = (_gaussian(side, CONTRAST_SIGMA_PX) for side in bands.shape[-2:])
        power = down @ np.square(bands).sum(axis=1, keepdims=True) @ across
        power += power.sum((2, 3), keepdims=True) * (LEAST_POWER_SHARE / power[0].size)
        bands *= 1 / np.sqrt(power + (LEAST_RESPONSE * 4**scale) ** 2)
    return pyramid


def edge_maps(crops: Floats) -> list[Floats]:
    """Each scale's strength of nearby edges in eight directions.

    They are (n, w, h, 8), columns first: in that order the blurring needs no copy to transpose.
    """
    maps: list[Floats] = []
    for bands in relative_bands(crops):
        count, _, height, width = bands.shape
        by_row = bands.transpose(0, 2, 1, 3)
        both = np.empty((count, height, 2, *by_row.shape[2:]), np.float32)
        np.subtract(np.maximum(by_row, 0, out=both[:, :, 0]), by_row, out=both[:, :, 1])
        rows = _gaussian(height, POOLING_SIGMA_PX) @ both.reshape(count, height, -1)
        columns = _gaussian(width, POOLING_SIGMA_PX) @ rows.reshape(count, -1, width).mT
        maps.append(columns.reshape(count, width, height, -1))
    return maps


def describe(maps: Sequence[Floats], points: Array) -> Floats:
    """(n, k) points in the crops to (n, d) values."""
    count, swapped = len(points), 1j * points.conj()[..., None]
    values = [
        sample(level, (swapped / 2**scale + offsets).reshape(count, -1)).reshape(count, -1)
        for scale, (level, offsets) in enumerate(zip(maps, OFFSETS_PX, strict=True))
    ]
    return np.concatenate(values, axis=1)


@cache
def _gaussian(length: int, sigma_px: float) -> Floats:
    apart = (np.arange(length)[:, None] - np.arange(length)) / sigma_px
    # Cut short, because denormal numbers are very slow.
    weights = np.exp(-0.5 * apart**2) * (np.abs(apart) < 4)
    return (weights / weights[length // 2].sum()).astype(np.float32)
