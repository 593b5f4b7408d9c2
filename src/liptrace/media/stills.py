"""Displayed RGB frames: all of them in turn, or one by its time."""

from collections.abc import Iterator
from contextlib import suppress

import av

from liptrace.core.arrays import Array
from liptrace.core.clock import SAME_TIME_S
from liptrace.core.errors import InputError
from liptrace.media.display import Display
from liptrace.media.info import MediaInfo
from liptrace.media.photo import read_photo
from liptrace.media.pictures import Picture, PictureReader
from liptrace.media.timeline import open_timeline

# Skimming packets from the start is exact whatever the timestamps do, and quick this far in.
LONGEST_SKIM_S = 30.0
# A file with no index is sought by guesswork, which may land after the key frame that is needed.
SEEK_MARGINS_S = (0.0, 15.0)


def rgb_frames(info: MediaInfo) -> Iterator[tuple[float, Array]]:
    """The times and frames that `Decoder` gives, as (rows, columns, 3) of uint8."""
    video = info.require_video()
    if info.is_photo:
        yield 0.0, read_photo(info.path, "RGB").copy()
        return
    with open_timeline(info) as timeline:
        display = Display(video)
        reader = PictureReader(timeline, video)
        for packet in timeline.packets_of(reader.stream):
            for picture in reader.read(packet):
                yield picture.time_s, display.rgb(picture)


def read_rgb(info: MediaInfo, time_s: float) -> Array:
    """The frame on screen at that time; the first or the last for a time outside the video."""
    video = info.require_video()
    if info.is_photo:
        return read_photo(info.path, "RGB").copy()
    picture = None
    for margin_s in SEEK_MARGINS_S if time_s > LONGEST_SKIM_S else ():
        with suppress(av.FFmpegError):
            picture = picture or _picture_at(info, time_s + SAME_TIME_S, time_s - margin_s)
    if not (picture := picture or _picture_at(info, time_s + SAME_TIME_S, None)):
        raise InputError(info.path, "is damaged: none of its pictures can be decoded")
    return Display(video).rgb(picture)


def _picture_at(info: MediaInfo, time_s: float, seek_s: float | None) -> Picture | None:
    """None if seeking did not land before that time."""
    video = info.require_video()
    with open_timeline(info) as timeline:
        reader = PictureReader(timeline, video)
        if seek_s is not None:
            timeline.seek(reader.stream, seek_s)
        shown = None
        for packet in timeline.packets_from(reader.stream, time_s):
            for picture in reader.read(packet):
                if picture.time_s > time_s:
                    return shown or (picture if seek_s is None else None)
                shown = picture
        # Ending well short of the time may mean that the file's clock restarts.
        return shown if seek_s is None or (shown and time_s - shown.time_s < 1) else None
