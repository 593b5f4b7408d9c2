"""A few seconds of a file's pictures or sound, without decoding what comes before them."""

from collections.abc import Iterator
from contextlib import suppress

import av
from av.stream import Stream
from av.video.reformatter import VideoReformatter

from liptrace.core.clock import SAMPLE_RATE_HZ, Sound
from liptrace.media.colour import ColourPicture
from liptrace.media.display import Display
from liptrace.media.info import MediaInfo
from liptrace.media.mono import MonoReader
from liptrace.media.packets import Packet
from liptrace.media.pictures import PictureReader
from liptrace.media.stills import LONGEST_SKIM_S
from liptrace.media.timeline import Timeline, open_timeline

# Others are sought by guesswork, which would give the sound wrong times.
FORMATS_SOUGHT_EXACTLY = ("mov", "matroska", "wav", "mxf")
# Decoders of sound need the packets before the first that is heard.
LEAD_IN_S = 0.5


def pictures_between(
    info: MediaInfo, start_s: float, end_s: float
) -> Iterator[tuple[float, ColourPicture]]:
    """The pictures that begin in this span, with their times."""
    video, reformatter = info.require_video(), VideoReformatter()
    with open_timeline(info) as timeline:
        reader, display = PictureReader(timeline, video), Display(video)
        for packet in _packets_from(timeline, reader.stream, start_s):
            for picture in reader.read(packet):
                if picture.time_s >= end_s:
                    return
                if picture.time_s >= start_s:
                    to_stored = display.frame(picture).to_stored
                    yield picture.time_s, ColourPicture.of(picture.pixels, to_stored, reformatter)


def sound_between(
    info: MediaInfo, audio_track: int | None, start_s: float, end_s: float
) -> Iterator[Sound]:
    """Pieces of mono sound that cover this span, as far as the track does."""
    with open_timeline(info) as timeline:
        reader = MonoReader(timeline, info.require_audio(audio_track))
        for packet in _packets_from(timeline, reader.stream, start_s - LEAD_IN_S):
            for sound in reader.read(packet):
                if sound.first_sample > end_s * SAMPLE_RATE_HZ:
                    return
                yield sound


def _packets_from(timeline: Timeline, stream: Stream, time_s: float) -> Iterator["Packet | None"]:
    """From the last key frame before that time."""
    is_exact = timeline.format in FORMATS_SOUGHT_EXACTLY and not timeline.cut_tracks
    if is_exact and time_s > LONGEST_SKIM_S:
        # A file's index may list only its pictures, and lands a little late for its sound.
        with suppress(av.FFmpegError):
            timeline.seek(next(iter(timeline.container.streams.video), stream), time_s - 1)
    return timeline.packets_from(stream, time_s)
