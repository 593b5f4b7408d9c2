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
        power = _blurred(np.einsum("nohw,nohw->nhw", bands, bands), CONTRAST_SIGMA_PX)
        floor = LEAST_POWER_SHARE * power.mean((1, 2), keepdims=True)
        bands /= np.sqrt(power + floor + (LEAST_RESPONSE * 4**scale) ** 2)[:, None]
    return pyramid


def edge_maps(crops: Floats) -> list[Floats]:
    """Each scale's (n, h, w, 8) strength of nearby edges, in eight directions."""
    maps = []
    for bands in relative_bands(crops):
        rising = np.maximum(bands, 0)
        both = _blurred(np.concatenate([rising, rising - bands], axis=1), POOLING_SIGMA_PX)
        maps.append(np.ascontiguousarray(both.transpose(0, 2, 3, 1)))
    return maps


def describe(maps: Sequence[Floats], points: Array) -> Floats:
    """(n, k) points in the crops to (n, d) values."""
    count = len(points)
    values = [
        sample(level, (points[..., None] / 2**scale + offsets).reshape(count, -1))
        for scale, (level, offsets) in enumerate(zip(maps, OFFSETS_PX, strict=True))
    ]
    return np.hstack([level.reshape(count, -1) for level in values])


def _blurred(maps: Floats, sigma_px: float) -> Floats:
    height, width = maps.shape[-2:]
    across = maps.reshape(-1, width) @ _gaussian(width, sigma_px)
    return _gaussian(height, sigma_px) @ across.reshape(maps.shape)


@cache
def _gaussian(length: int, sigma_px: float) -> Floats:
    apart = (np.arange(length)[:, None] - np.arange(length)) / sigma_px
    # Cut short, because denormal numbers are very slow.
    weights = np.exp(-0.5 * apart**2) * (np.abs(apart) < 4)
    return (weights / weights[length // 2].sum()).astype(np.float32)
