"""Colour crops, straight from a decoder's planes: only the pixels that are needed are touched."""

import math
from dataclasses import dataclass, replace
from functools import cache

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import MOST_SAMPLES_PER_SIDE, Frame, stretch
from liptrace.media.display import plane_view

# The weights of red and blue in luma, by H.273's number for the matrix.
LUMA_WEIGHTS = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}
BT_601_WEIGHTS = (0.299, 0.114)
# Chroma is sited with the even columns, and between two rows.
TO_CHROMA = np.array([[0.5, 0, 0], [0, 0.5, -0.25], [0, 0, 1]])
# Interpolating chroma reads this far.
MARGIN_PX = 4

Region = tuple[int, int, int, int]


@dataclass(frozen=True, slots=True)
class ColourPicture:
    """8-bit 4:2:0 planes that hold `region`, x0, y0, x1, y1, of a picture of `stored_size`.

    Matrices take a square crop's (x, y, 1) to the displayed picture's.
    """

    planes: tuple[Array, ...]
    region: Region
    stored_size: tuple[int, int]
    to_stored: Floats
    colour_space: int
    is_full_range: bool

    @classmethod
    def of(
        cls, picture: av.VideoFrame, to_stored: Floats, reformatter: VideoReformatter
    ) -> "ColourPicture":
        """View a decoded picture's planes, converting them only if they are not 8-bit 4:2:0."""
        is_full = picture.color_range == ColorRange.JPEG or picture.format.name == "yuvj420p"
        is_planar = picture.format.name in ("yuv420p", "yuvj420p")
        if not is_planar or picture.planes[0].line_size < 0:
            is_full = False
            picture = reformatter.reformat(
                picture,
                format="yuv420p",
                dst_colorspace=Colorspace.ITU601,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
        planes = tuple(plane_view(plane, 1) for plane in picture.planes)
        size = picture.width, picture.height
        return cls(planes, (0, 0, *size), size, to_stored, picture.colorspace, is_full)

    @classmethod
    def viewing(cls, frame: Frame) -> "ColourPicture | None":
        """A frame's own planes, if they are 8-bit 4:2:0."""
        (rows, columns), planes = frame.luma.shape, (frame.luma, *frame.chroma)
        if frame.luma.dtype != np.uint8 or planes[-1].shape != (-(-rows // 2), -(-columns // 2)):
            return None
        size, is_full = (columns, rows), frame.levels[0] == 0
        return cls(planes, (0, 0, *size), size, frame.to_stored, frame.colour_space, is_full)

    @property
    def size_bytes(self) -> int:
        return sum(plane.size for plane in self.planes)

    def part(self, matrix: Floats, side_px: int) -> "ColourPicture":
        """A copy of just what that crop reads."""
        region = self._region_read(self.to_stored @ matrix, side_px)
        return replace(self, planes=tuple(p.copy() for p in self._cut(region)), region=region)

    def holds(self, matrix: Floats, side_px: int) -> bool:
        """Whether this part has all that a crop reads."""
        x0, y0, x1, y1 = self._region_read(self.to_stored @ matrix, side_px)
        left, top, right, bottom = self.region
        return left <= x0 and top <= y0 and x1 <= right and y1 <= bottom

    def crop(self, matrix: Floats, side_px: int, *, antialias: bool) -> Array:
        """(side, side, 3) RGB: bilinear, and black outside the picture.

        A part gives the very same values as the whole picture.
        """
        matrix = self.to_stored @ matrix
        region = self._region_read(matrix, side_px)
        matrix[:2, 2] -= region[:2]
        scale = math.hypot(matrix[0, 0], matrix[1, 0]) if antialias else 1
        fine_px = side_px * min(math.ceil(scale / 1.5), MOST_SAMPLES_PER_SIDE)
        if fine_px > side_px:
            matrix = matrix @ stretch((fine_px, fine_px), (side_px, side_px))
        luma, *chroma = self._cut(region)
        to_chroma = TO_CHROMA @ matrix
        planes = [
            _warp(luma, matrix, fine_px, 0 if self.is_full_range else 16),
            *(_warp(plane, to_chroma, fine_px, 128) for plane in chroma),
        ]
        pixels = cv2.merge(planes)
        if fine_px > side_px:
            pixels = cv2.resize(pixels, (side_px, side_px), interpolation=cv2.INTER_AREA)
        return cv2.transform(pixels, _to_rgb(self.colour_space, self.is_full_range))

    def _region_read(self, to_stored: Floats, side_px: int) -> Region:
        """Within the picture, never empty, and starting on even pixels."""
        bounds = []
        for (across, down, start), size in zip(
            to_stored[:2].tolist(), self.stored_size, strict=True
        ):
            middle = start + (across + down) * (side_px - 1) / 2
            reach = (abs(across) + abs(down)) * side_px / 2 + MARGIN_PX
            low = min(max(math.floor(middle - reach), 0), size - 1) // 2 * 2
            bounds.append((low, min(max(math.ceil(middle + reach), low + 1), size)))
        (x0, x1), (y0, y1) = bounds
        return x0, y0, x1, y1

    def _cut(self, region: Region) -> list[Array]:
        left, top = self.region[:2]
        x0, y0, x1, y1 = region[0] - left, region[1] - top, region[2] - left, region[3] - top
        halved = np.s_[y0 // 2 : (y1 + 1) // 2, x0 // 2 : (x1 + 1) // 2]
        return [self.planes[0][y0:y1, x0:x1], self.planes[1][halved], self.planes[2][halved]]


def _warp(plane: Array, matrix: Floats, side_px: int, black: int) -> Array:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(plane, matrix[:2], (side_px, side_px), flags=flags, borderValue=(black,))


@cache
def _to_rgb(colour_space: int, is_full_range: bool) -> Floats:
    """(3, 4): from Y, U, V, 1."""
    red, blue = LUMA_WEIGHTS.get(colour_space, BT_601_WEIGHTS)
    luma = np.array([red, 1 - red - blue, blue])
    to_yuv = np.array(
        [luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)]
    )
    black, ranges = (0, [255] * 3) if is_full_range else (16, [219, 224, 224])
    matrix = np.linalg.inv(to_yuv) * 255 / ranges
    return np.column_stack([matrix, -matrix @ (black, 128, 128)])
