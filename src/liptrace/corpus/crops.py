"""Makes the crops of a recording's clips: from the cached pictures, or by decoding once more."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from liptrace.core.arrays import Array
from liptrace.core.clock import Sound
from liptrace.core.errors import InputError
from liptrace.core.text import count
from liptrace.corpus.clip import Clip
from liptrace.corpus.picture_cache import PictureCache
from liptrace.corpus.settings import LIP_READING_PRESETS, ClipSettings
from liptrace.media.clips import crop_writer
from liptrace.media.colour import ColourPicture
from liptrace.media.footage import Footage
from liptrace.media.info import MediaInfo

logger = logging.getLogger(__name__)

JUDGED_FRAMES = 7
JUDGED_PX = (96, 96)
# Grey levels. Keeps a blank crop's noise from counting as detail.
LEAST_CONTRAST = 3.0


def sharpness(rgb: Array) -> float:
    """Fine detail over all contrast, at one size: the same in any light, and 0 with no detail."""
    grey: Array = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    grey = cv2.GaussianBlur(cv2.resize(grey, JUDGED_PX, interpolation=cv2.INTER_AREA), (3, 3), 0)
    detail, contrast = (cv2.meanStdDev(g)[1].item() for g in (cv2.Laplacian(grey, -1), grey))
    return detail / (contrast + LEAST_CONTRAST)


@dataclass
class CropRequest:
    """A clip to crop, and then what was seen of it. With no `video`, a few frames are enough."""

    clip: Clip
    video: Path | None
    sharpness: float = 0.0
    thumbnail: bytes = b""

    @property
    def judged_rows(self) -> list[int]:
        """A few rows, evenly spread over those in which the face is seen."""
        rows = np.flatnonzero(self.clip.is_seen | ~self.clip.is_seen.any())
        shares = (np.arange(JUDGED_FRAMES) + 0.5) / JUDGED_FRAMES
        return np.unique(rows[(shares * len(rows)).astype(int)]).tolist()

    @property
    def rows(self) -> Sequence[int]:
        return range(len(self.clip.frames)) if self.video else self.judged_rows


_Cropper = Generator[int, ColourPicture, None]


def _cropper(request: CropRequest, settings: ClipSettings) -> _Cropper:
    """Yields each row of the clip that it needs, and is sent that row's picture."""
    side_px, judged_rows, judged = settings.side_px, set(request.judged_rows), []
    video, is_fine = request.video, settings.preset == "talking-face"
    writer = (
        crop_writer(video, side_px, settings.rate_hz, is_fine=is_fine) if video else nullcontext()
    )
    with writer as write:
        for row in request.rows:
            picture = yield row
            matrix = request.clip.matrices[row]
            rgb = picture.crop(
                matrix, side_px, antialias=settings.preset not in LIP_READING_PRESETS
            )
            if write:
                write(rgb)
            if row in judged_rows:
                judged.append(rgb)
    request.sharpness = round(float(np.median([sharpness(rgb) for rgb in judged])), 4)
    small = cv2.resize(judged[len(judged) // 2], JUDGED_PX, interpolation=cv2.INTER_AREA)
    coded = cv2.imencode(".jpg", small[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    request.thumbnail = coded.tobytes()


def make_crops(
    requests: Sequence[CropRequest],
    info: MediaInfo,
    cache: PictureCache,
    settings: ClipSettings,
    on_frame: Callable[[], None],
) -> None:
    """Either way gives the same pixels."""
    undecoded = [r for r in requests if not _crop_from_cache(r, cache, settings, on_frame)]
    if undecoded:
        logger.info("%s: decoding again for %s", info.path, count(len(undecoded), "clip"))
        _crop_by_decoding(undecoded, info, settings, on_frame)


def _crop_from_cache(
    request: CropRequest, cache: PictureCache, settings: ClipSettings, on_frame: Callable[[], None]
) -> bool:
    """Whether the cache held every picture."""
    frames, matrices = request.clip.frames.tolist(), request.clip.matrices
    with closing(_cropper(request, settings)) as cropper, suppress(StopIteration):
        row = next(cropper)
        while part := cache.find(frames[row], matrices[row], settings.side_px):
            row = cropper.send(part)
            on_frame()
        return False
    return True


def _crop_by_decoding(
    requests: list[CropRequest],
    info: MediaInfo,
    settings: ClipSettings,
    on_frame: Callable[[], None],
) -> None:
    waiting = deque(sorted(requests, key=lambda request: request.clip.frames[0]))
    wanted: dict[_Cropper, tuple[Array, int]] = {}
    with ExitStack() as open_files:
        for index, item in enumerate(Footage(info, audio_track=None).in_colour()):
            assert not isinstance(item, Sound)
            while waiting and waiting[0].clip.frames[0] <= index:
                cropper = open_files.enter_context(closing(_cropper(waiting[0], settings)))
                wanted[cropper] = waiting.popleft().clip.frames, next(cropper)
            for cropper, (frames, row) in list(wanted.items()):
                try:
                    while frames[row] == index:
                        row = cropper.send(item[1])
                    wanted[cropper] = frames, row
                except StopIteration:
                    del wanted[cropper]
            if not waiting and not wanted:
                return
            on_frame()
    raise InputError(info.path, "has fewer frames than when it was tracked")
