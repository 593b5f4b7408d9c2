"""Photos. Pillow reads their headers, since FFmpeg does not apply an EXIF orientation."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import av
import numpy as np

from liptrace.core.arrays import Array
from liptrace.core.errors import InputError
from liptrace.core.frame import Frame
from liptrace.media.display import PLANAR_FORMATS, Display
from liptrace.media.info import UPRIGHT, MediaInfo, Orientation, turned
from liptrace.media.pictures import Picture
from liptrace.media.source import open_file

if TYPE_CHECKING:
    from PIL.Image import Image

PHOTO_HEAD = re.compile(
    rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|II[*+]\0|MM\0[*+]|BM....\0\0\0\0|P[1-6]\s"
    rb"|\0\0\0\x0cjP  |....ftyp(avif|heic|heix|mif1)",
    re.DOTALL,
)
EXIF_ORIENTATION = 0x0112
EXIF_ORIENTATIONS: dict[object, Orientation] = {
    2: ((-1, 0), (0, 1)),
    3: ((-1, 0), (0, -1)),
    4: ((1, 0), (0, -1)),
    5: ((0, 1), (1, 0)),
    6: ((0, 1), (-1, 0)),
    7: ((0, -1), (-1, 0)),
    8: ((0, -1), (1, 0)),
}


@contextmanager
def _open_photo(path: Path) -> Iterator["Image"]:
    from PIL import Image

    with open_file(path) as file, warnings.catch_warnings(action="ignore"):
        try:
            with Image.open(file) as image:
                yield image
        except Image.DecompressionBombError as error:
            limit = 2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6
            raise InputError(path, f"is beyond the limit of {limit} megapixels") from error
        except (OSError, ValueError, SyntaxError, EOFError) as error:
            cause = "is a damaged picture, or of a kind that cannot be read (such as HEIC)"
            raise InputError(path, cause) from error


def photo_header(path: Path) -> tuple[tuple[int, int], str, Orientation]:
    """The displayed (width, height), the format's name and the EXIF orientation."""
    with _open_photo(path) as image:
        orientation = EXIF_ORIENTATIONS.get(image.getexif().get(EXIF_ORIENTATION), UPRIGHT)
        # Pillow turns a TIFF by itself.
        size = image.size if image.format == "TIFF" else turned(image.size, orientation)
        return size, str(image.format).lower(), orientation


def photo_frame(info: MediaInfo) -> Frame:
    """A plain JPEG gives its own planes, in half the time of making RGB and converting it back."""
    video = info.require_video()
    if video.codec in ("jpeg", "mpo"):
        codec = av.CodecContext.create("mjpeg", "r")
        codec.thread_count, codec.options = 1, {"err_detect": "explode"}
        # Pillow is the judge of a file that FFmpeg objects to.
        with open_file(info.path) as file, suppress(av.FFmpegError):
            for picture in codec.decode(av.Packet(file.read())):
                width, height = size = picture.width, picture.height
                # A fourth plane is the black of a file for print.
                is_plain = (
                    picture.format.name.startswith(PLANAR_FORMATS) and len(picture.planes) < 4
                )
                if is_plain and size == video.stored_size:
                    return Display(video).frame(Picture(0.0, picture, width / height))
    return Frame.from_rgb(read_photo(info.path, "RGB"))


def read_photo(path: Path, mode: str) -> Array:
    """The displayed picture as uint8, in Pillow's mode "L" or "RGB". It is read-only."""
    from PIL import Image, ImageOps

    with _open_photo(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            # Pillow's own conversion clips deep grey values instead of scaling them.
            values = np.nan_to_num(np.asarray(image, np.float32)).clip(0)
            white = 65535 if image.mode.startswith("I;16") else float(values.max()) or 1
            image = Image.fromarray(np.rint(values * (255 / white)).astype(np.uint8))
        elif image.has_transparency_data:
            paper = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(paper, image.convert("RGBA"))
        return np.asarray(image if image.mode == mode else image.convert(mode))
