"""One picture, and the one way to read pixels from it."""

import math
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.geometry import crop_matrix

MOST_SAMPLES_PER_SIDE = 4


@dataclass(frozen=True, slots=True)
class Frame:
    """A decoder's planes, untouched, with the geometry that a player would apply.

    `luma` is (rows, columns) of uint8 or uint16. `size` is the displayed (width, height).
    `to_stored` is the 3x3 map from displayed to luma (x, y, 1). `levels` are the stored values
    of black and white. `chroma` holds Cb and Cr at any resolution; a grey picture has none.
    `is_key` marks a key frame, at which decoding can start. `colour_space` is H.273's number
    for the matrix from RGB.
    """

    time_s: float
    luma: Array
    size: tuple[int, int]
    to_stored: Floats = field(default_factory=lambda: np.eye(3))
    levels: tuple[float, float] = (0.0, 255.0)
    chroma: tuple[Array, ...] = ()
    is_key: bool = False
    colour_space: int = 0

    @classmethod
    def from_grey(cls, grey: Array, time_s: float = 0.0) -> "Frame":
        return cls(time_s, grey, (grey.shape[1], grey.shape[0]))

    @classmethod
    def from_rgb(cls, rgb: Array) -> "Frame":
        luma, red, blue = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
        return cls(0.0, luma, (rgb.shape[1], rgb.shape[0]), chroma=(blue, red))

    @property
    def detail(self) -> float:
        """Stored pixels for each displayed one, along a side, and at least 1."""
        (xx, xy, _), (yx, yy, _), _ = self.to_stored.tolist()
        return max(math.sqrt(abs(xx * yy - xy * yx)), 1.0)

    def is_reshaped_from(self, other: "Frame") -> bool:
        """Whether the stored picture has changed its size or shape, as when a phone is turned."""
        return self.luma.shape != other.luma.shape or self.size != other.size

    def rotated(self, degrees: int) -> tuple["Frame", Floats]:
        """The picture turned clockwise by quarter turns, and the 3x3 map from it to this one."""
        size = self.size[::-1] if degrees % 180 else self.size
        factor = (-1j) ** (degrees // 90)
        middle = complex(self.size[0] - 1, self.size[1] - 1) / 2
        back = crop_matrix(middle, factor * size[0], size)
        return replace(self, size=size, to_stored=self.to_stored @ back), back

    def holds(self, point: complex) -> bool:
        return 0 <= point.real < self.size[0] and 0 <= point.imag < self.size[1]

    def crop(
        self, to_picture: Floats, size: tuple[int, int], most_samples: int = MOST_SAMPLES_PER_SIDE
    ) -> Floats:
        """Grey values, 0 to 255, of a (width, height) crop. Edge pixels repeat outside the picture.

        `to_picture` is the 3x3 affine map from the crop's (x, y, 1) to the displayed picture's.
        The cost depends on the size and `most_samples` for a pixel's side, not on the picture.
        """
        return self._grey(
            _sample(self.luma, self.to_stored.dot(to_picture).tolist(), size, most_samples)
        )

    def colours(
        self, to_picture: Floats, size: tuple[int, int], most_samples: int = MOST_SAMPLES_PER_SIDE
    ) -> Floats:
        """(2, height / 2, width / 2): the same crop's Cb and Cr. Grey is some constant."""
        if not self.chroma:
            return np.zeros((2, size[1] // 2, size[0] // 2), np.float32)
        (rows, columns), (luma_rows, luma_columns) = self.chroma[0].shape, self.luma.shape
        (xx, xy, x0), (yx, yy, y0), _ = self.to_stored.dot(to_picture).tolist()
        # Both the crop's pixels and the planes' are larger, and keep their centres.
        across, down = round(luma_columns / columns), round(luma_rows / rows)
        to_plane = [
            [2 * xx / across, 2 * xy / across, (x0 + (xx + xy + 1) / 2) / across - 0.5],
            [2 * yx / down, 2 * yy / down, (y0 + (yx + yy + 1) / 2) / down - 0.5],
        ]
        half = (size[0] // 2, size[1] // 2)
        both = np.concatenate(
            [_sample(plane, to_plane, half, most_samples) for plane in self.chroma]
        )
        return self._grey(both).reshape(2, half[1], half[0])

    def resized(self, size: tuple[int, int], depth: int = cv2.CV_32F) -> Array:
        """The whole displayed picture at a (width, height). `depth` is OpenCV's type of sample."""
        to_plane = self.to_stored.dot(stretch(size, self.size)).tolist()
        return self._grey(_sample(self.luma, to_plane, size, MOST_SAMPLES_PER_SIDE), depth)

    def thumbnail(self, size: tuple[int, int]) -> Floats:
        """A quick, rough `resized`, which stays turned as it is stored."""
        fine = (size[0] * MOST_SAMPLES_PER_SIDE, size[1] * MOST_SAMPLES_PER_SIDE)
        pixels = cv2.resize(self.luma, fine, interpolation=cv2.INTER_NEAREST)
        return self._grey(_shrunk(pixels, size))

    def _grey(self, pixels: Array, depth: int = cv2.CV_32F) -> Array:
        black, white = self.levels
        gain = 255 / (white - black)
        return cv2.addWeighted(pixels, gain, pixels, 0, -black * gain, dtype=depth)


def _sample(
    plane: Array, to_plane: list[list[float]], size: tuple[int, int], most_samples: int
) -> Array:
    (xx, xy, x0), (yx, yy, y0) = to_plane[:2]
    # Several samples per crop pixel, or a large face would alias.
    samples = min(math.ceil(math.hypot(xx, yx) / 1.5) or 1, most_samples)
    shift = (1 / samples - 1) / 2
    matrix = [
        [xx / samples, xy / samples, x0 + (xx + xy) * shift],
        [yx / samples, yy / samples, y0 + (yx + yy) * shift],
    ]
    pixels = cv2.warpAffine(
        plane,
        np.array(matrix),
        (size[0] * samples, size[1] * samples),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return _shrunk(pixels, size) if samples > 1 else pixels


def _shrunk(pixels: Array, size: tuple[int, int]) -> Array:
    # OpenCV halves with vector instructions, but quarters without.
    if len(pixels) == 4 * size[1]:
        pixels = cv2.resize(pixels, (2 * size[0], 2 * size[1]), interpolation=cv2.INTER_AREA)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def stretch(source_size: tuple[int, int], target_size: tuple[int, int]) -> Floats:
    """The 3x3 map between two sizes of one picture, with pixel centres at integers."""
    x, y = target_size[0] / source_size[0], target_size[1] / source_size[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
