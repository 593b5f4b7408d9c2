"""One pass over a file for those who need its colour too: the frames that `Decoder` gives."""

from collections.abc import Iterator
from itertools import chain
from typing import TypeAlias

import av
from av.video.reformatter import VideoReformatter

from liptrace.core.clock import Sound
from liptrace.core.errors import InputError
from liptrace.core.frame import Frame
from liptrace.media.colour import ColourPicture
from liptrace.media.decode import Damage
from liptrace.media.display import Display
from liptrace.media.info import MediaInfo
from liptrace.media.mono import MonoReader
from liptrace.media.pictures import PictureReader
from liptrace.media.source import open_input
from liptrace.media.timeline import Timeline

Shown: TypeAlias = tuple[Frame, ColourPicture]


class Footage:
    """Decodes in the caller's thread: with a worker on every core, another would gain nothing.

    `damage` is known when the iteration has ended.
    """

    def __init__(self, info: MediaInfo, *, video: bool = True, sound: bool = True) -> None:
        self._info = info
        self._wants_video = video
        self._audio_track = info.require_audio(None).number if sound and info.audio_tracks else None
        self.damage = Damage()

    def __iter__(self) -> Iterator[Shown | Sound]:
        try:
            with open_input(self._info.path) as container:
                yield from self._read(Timeline(container))
        except av.FFmpegError as error:
            raise InputError(self._info.path, f"cannot be decoded: {error.strerror}") from error

    def _read(self, timeline: Timeline) -> Iterator[Shown | Sound]:
        video = self._info.require_video()
        pictures, display = PictureReader(timeline, video), Display(video)
        sounds = None if self._audio_track is None else MonoReader(timeline, self._audio_track)
        reformatter = VideoReformatter()
        for packet in chain(timeline.packets(), [None]):
            if self._wants_video and (packet is None or packet.stream is pictures.stream):
                for time_s, picture in pictures.read(packet):
                    frame = display.frame(time_s, picture)
                    yield frame, ColourPicture.of(picture, frame.to_stored, reformatter)
            if sounds and (packet is None or packet.stream is sounds.stream):
                yield from sounds.read(packet)
        lost_sound_s = timeline.lost_s(sounds.stream) if sounds else 0.0
        self.damage = Damage(timeline.lost_s(pictures.stream), lost_sound_s)
