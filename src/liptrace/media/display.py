"""From a decoded picture to the displayed one: rotation, mirroring, pixel aspect and levels."""

import av
import cv2
import numpy as np
from av.sidedata.sidedata import Type as SideDataType
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, VideoReformatter

from liptrace.core.arrays import Array
from liptrace.core.frame import Frame
from liptrace.media.info import UPRIGHT, Orientation, VideoInfo, turned
from liptrace.media.pictures import Picture

PLANAR_FORMATS = ("yuv", "gray")
# Another size of one shape differs by this much, from rounding to whole blocks.
SAME_SHAPE_TOLERANCE = 0.02


def orientation_of(picture: av.VideoFrame) -> Orientation:
    """The picture's display matrix, to the nearest quarter turn."""
    matrix = picture.side_data.get(SideDataType.DISPLAYMATRIX)
    if matrix is None:
        return UPRIGHT
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
    if abs(a) >= abs(b):
        return (-1 if a < 0 else 1, 0), (0, -1 if d < 0 else 1)
    return (0, -1 if b < 0 else 1), (-1 if c < 0 else 1, 0)


def _plane_bits(pixels: av.VideoFormat) -> int | None:
    """The depth of planes that NumPy can view as they are."""
    bits = pixels.components[0].bits
    is_plain = not pixels.is_big_endian and "msb" not in pixels.name and bits <= 16
    return bits if is_plain and pixels.name.startswith(PLANAR_FORMATS) else None


def _levels(picture: av.VideoFrame, bits: int) -> tuple[float, float]:
    is_full_range = picture.color_range == ColorRange.JPEG or (
        picture.color_range != ColorRange.MPEG and picture.format.name.startswith(("yuvj", "gray"))
    )
    return (0, 2**bits - 1) if is_full_range else (16 << (bits - 8), 235 << (bits - 8))


def plane_view(plane: VideoPlane, sample_bytes: int) -> Array:
    """A read-only (rows, columns) view of a plane, with no copy."""
    return np.ndarray(
        (plane.height, plane.width),
        np.uint16 if sample_bytes == 2 else np.uint8,
        memoryview(plane).toreadonly(),  # Later pictures are predicted from these bytes.
        offset=max(0, -plane.line_size * (plane.height - 1)),
        strides=(plane.line_size, sample_bytes),
    )


class Display:
    """Shows a stream at the size of its first picture. Other shapes are fitted inside that."""

    def __init__(self, video: VideoInfo) -> None:
        self._video = video
        self._reformatter = VideoReformatter()
        self._kind: tuple[object, ...] = ()

    @classmethod
    def of_first(cls, decoded: Picture) -> "Display":
        """For a live source, whose size and rotation are known only once a picture has come."""
        picture, orientation = decoded.pixels, orientation_of(decoded.pixels)
        size = max(round(decoded.aspect * picture.height), 1), picture.height
        return cls(VideoInfo(turned(size, orientation), 0, "", orientation=orientation))

    def _fitted_size(self, decoded: Picture) -> tuple[float, float]:
        """The displayed pixels that a picture covers, along its stored axes."""
        width, height = self._video.stored_size
        widening = decoded.aspect * height / width
        if abs(widening - 1) <= SAME_SHAPE_TOLERANCE:
            return width, height
        return (width, height / widening) if widening > 1 else (width * widening, height)

    def frame(self, decoded: Picture) -> Frame:
        """The picture's planes, with their geometry and levels."""
        time_s, picture, aspect = decoded
        kind = (picture.width, picture.height, picture.format.name, picture.color_range, aspect)
        if kind != self._kind:
            self._kind = kind
            self._bits = _plane_bits(picture.format)
            self._levels = _levels(picture, self._bits) if self._bits else (0, 255)
            self._to_stored = self._video.to_stored(kind[:2], self._fitted_size(decoded))
        if self._bits is None:
            picture = self._reformatter.reformat(
                picture, format="yuv420p", dst_color_range=ColorRange.JPEG, threads=1
            )
        sample_bytes = 2 if self._bits and self._bits > 8 else 1
        planes = [plane_view(plane, sample_bytes) for plane in picture.planes[:3]]
        chroma = tuple(planes[1:]) if len(planes) == 3 else ()
        size, is_key = self._video.size, decoded.pixels.key_frame
        look = self._levels, chroma, is_key, picture.colorspace
        return Frame(time_s, planes[0], size, self._to_stored, *look)

    def rgb(self, decoded: Picture) -> Array:
        """(rows, columns, 3) of uint8, which the caller may paint on. Bars are black."""
        (xx, xy), (yx, yy) = self._video.orientation
        width, height = self._video.stored_size
        fitted = self._fitted_size(decoded)
        across, down = (
            min(round((whole - part) / 2), (whole - 1) // 2)
            for whole, part in zip((width, height), fitted, strict=True)
        )
        pixels: Array = self._reformatter.reformat(
            decoded.pixels, width - 2 * across, height - 2 * down, "rgb24", threads=1
        ).to_ndarray()
        if across or down:
            pixels = np.pad(pixels, [(down, down), (across, across), (0, 0)])
        if self._video.orientation == UPRIGHT:
            return pixels.copy()
        pixels = pixels[:: yx + yy, :: xx + xy]
        return pixels.copy() if xx else cv2.transpose(pixels)
