"""Simoncelli's steerable pyramid, built in the frequency domain: 4 orientations, 3 scales."""

from functools import cache

import cv2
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
    *count, height, width = pictures.shape
    down, across = _forward(height, width)
    spectrum = down @ (np.asarray(pictures, np.float32) @ across).view(np.complex64)
    bands = []
    for scale in range(SCALES):
        rows, columns = height >> scale, width >> scale
        kept = spectrum[..., None, (height - rows) // 2 : (height + rows) // 2, : columns // 2]
        filters, up, back = _inverse(rows, columns)
        halfway = (up @ (kept * filters)).view(np.float32).reshape(-1, columns)
        bands.append((halfway @ back).reshape(*count, ORIENTATIONS, rows, columns))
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
    places = points.astype(np.complex64, order="C").view(np.float32).reshape(count, -1, 2)
    if count > 1:
        # The maps are read as one tall picture, so no point may stray into its neighbour.
        places[..., 1] = places[..., 1].clip(0, height - 1) + height * np.arange(count)[:, None]
    tall = maps.reshape(count * height, width, channels)
    values = cv2.remap(tall, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(values, np.float32).reshape(count, -1, channels)


# On crops this small, a Fourier transform is quicker as two matrix products than as an FFT.
@cache
def _forward(height: int, width: int) -> tuple[Array, Floats]:
    """The transforms down the columns, and along the rows into real and imaginary parts."""
    down = _waves(np.arange(height) - height // 2, height).conj()
    across = _waves(np.arange(width // 2), width).conj().T
    return down, np.ascontiguousarray(across).view(np.float32)


@cache
def _inverse(height: int, width: int) -> tuple[Array, Array, Floats]:
    """One scale's four filters, and the two transforms back."""
    y, x = np.arange(height)[:, None] - height // 2, np.arange(width // 2)
    frequencies = 2 * (x / width + 1j * y / height)
    octaves = np.log2(np.clip(2 * np.abs(frequencies), 0.5, 2))
    angular = np.cos(np.angle(frequencies) - ANGLES[:, None, None]) ** 3
    filters = 1j * _GAIN * np.cos(np.pi / 2 * octaves) * angular
    # Each positive frequency along a row stands for its negative too.
    filters *= np.where(x > 0, 2, 1) / (height * width)
    down, across = _forward(height, width)
    return filters.astype(np.complex64), down.conj().T.copy(), across.T.copy()


def _waves(cycles: Array, length: int) -> Array:
    return np.exp(2j * np.pi * np.outer(cycles, np.arange(length)) / length).astype(np.complex64)


@cache
def _window(height: int, width: int, fade_px: int = 6) -> Floats:
    def fade(length: int) -> Floats:
        inward = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
        return np.sin(np.pi / 2 * np.minimum(inward / fade_px, 1)) ** 2

    return np.outer(fade(height), fade(width)).astype(np.float32)
