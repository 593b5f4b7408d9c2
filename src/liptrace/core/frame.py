"""One picture, and the one way to read pixels from it."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats

MOST_SAMPLES_PER_SIDE = 4


@dataclass(frozen=True, slots=True)
class Frame:
    """A decoder's luma plane, untouched, with the geometry that a player would apply.

    `luma` is (rows, columns) of uint8 or uint16. `size` is the displayed (width, height).
    `to_stored` is the 3x3 map from displayed to stored (x, y, 1). `levels` are the stored values
    of black and white.
    """

    time_s: float
    luma: Array
    size: tuple[int, int]
    to_stored: Floats = field(default_factory=lambda: np.eye(3))
    levels: tuple[float, float] = (0.0, 255.0)

    @classmethod
    def from_grey(cls, grey: Array, time_s: float = 0.0) -> "Frame":
        return cls(time_s, grey, (grey.shape[1], grey.shape[0]))

    def crop(self, to_picture: Floats, size: tuple[int, int]) -> Floats:
        """Grey values, 0 to 255, of a (width, height) crop. Edge pixels repeat outside the picture.

        `to_picture` is the 3x3 affine map from the crop's (x, y, 1) to the displayed picture's.
        The cost depends on the crop's size, not the picture's.
        """
        (xx, xy, x0), (yx, yy, y0), _ = (self.to_stored @ to_picture).tolist()
        # Several samples per crop pixel, or a large face would alias.
        samples = min(math.ceil(math.hypot(xx, yx) / 1.5) or 1, MOST_SAMPLES_PER_SIDE)
        shift = (1 / samples - 1) / 2
        matrix = [
            [xx / samples, xy / samples, x0 + (xx + xy) * shift],
            [yx / samples, yy / samples, y0 + (yx + yy) * shift],
        ]
        pixels = cv2.warpAffine(
            self.luma,
            np.array(matrix),
            (size[0] * samples, size[1] * samples),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        if samples > 1:
            pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        black, white = self.levels
        return (pixels.astype(np.float32) - black) * (255 / (white - black))

    def resized(self, size: tuple[int, int]) -> Floats:
        """The whole displayed picture at a (width, height)."""
        return self.crop(stretch(size, self.size), size)


def stretch(source_size: tuple[int, int], target_size: tuple[int, int]) -> Floats:
    """The 3x3 map between two sizes of one picture, with pixel centres at integers."""
    x, y = target_size[0] / source_size[0], target_size[1] / source_size[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
