"""Simoncelli's steerable pyramid, built in the frequency domain: 4 orientations, 3 scales."""

from functools import cache

import numpy as np

from liptrace.core.arrays import Array, Floats

SCALES = 3
ORIENTATIONS = 4
ANGLES = np.pi * np.arange(ORIENTATIONS) / ORIENTATIONS
# Makes the squares of the four angular filters add up to one.
_GAIN = np.sqrt(0.8)


def steerable_pyramid(pictures: Floats) -> list[Floats]:
    """(..., h, w) to each scale's (..., 4, h / 2^scale, w / 2^scale) bands, finest first.

    Sides are multiples of 8. Pixel (x, y) of one scale lies at (2x, 2y) in the scale before.
    """
    from scipy import fft

    height, width = pictures.shape[-2:]
    spectrum = fft.rfft2(pictures)[..., None, :, :]
    bands = []
    for scale in range(SCALES):
        rows, columns = height >> scale, width >> scale
        kept = spectrum[..., np.r_[: rows // 2, -rows // 2 : 0], : columns // 2 + 1]
        bands.append(fft.irfft2(kept * _filters(rows, columns), overwrite_x=True))
    return bands


def steering(angle: float) -> Floats:
    """(4, 4): turns the four responses into those of filters that are turned by `angle`."""
    apart = angle + ANGLES[:, None] - ANGLES
    return (np.cos(apart) + np.cos(3 * apart)) / 2


def tapered(pictures: Floats) -> Floats:
    """Fades the borders to the mean, or the transform would see an edge where they wrap round."""
    return (pictures - pictures.mean((-2, -1), keepdims=True)) * _window(*pictures.shape[-2:])


def sample(maps: Floats, points: Array) -> Floats:
    """(n, h, w, channels) maps, read between their pixels at (n, k) points: (n, k, channels)."""
    count, height, width, channels = maps.shape
    x = np.minimum(np.maximum(points.real, 0), width - 1.001)
    y = np.minimum(np.maximum(points.imag, 0), height - 1.001)
    column, row = x.astype(np.intp), y.astype(np.intp)
    right, down = (x - column).astype(np.float32), (y - row).astype(np.float32)
    corner = (row + height * np.arange(count)[:, None]) * width + column
    around = maps.reshape(-1, channels).take(corner[..., None] + (0, 1, width, width + 1), axis=0)
    both = right * down
    weights = np.stack([1 - right - down + both, right - both, down - both, both], axis=-1)
    return (weights[..., None, :] @ around)[..., 0, :]


@cache
def _filters(height: int, width: int) -> Array:
    frequencies = 2 * (np.fft.rfftfreq(width) + 1j * np.fft.fftfreq(height)[:, None])
    octaves = np.log2(np.clip(2 * np.abs(frequencies), 0.5, 2))
    angular = np.cos(np.angle(frequencies) - ANGLES[:, None, None]) ** 3
    return (1j * _GAIN * np.cos(np.pi / 2 * octaves) * angular).astype(np.complex64)


@cache
def _window(height: int, width: int, fade_px: int = 6) -> Floats:
    def fade(length: int) -> Floats:
        inward = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
        return np.sin(np.pi / 2 * np.minimum(inward / fade_px, 1)) ** 2

    return np.outer(fade(height), fade(width)).astype(np.float32)
