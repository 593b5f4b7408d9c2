"""One pass over a file's frames and sound, on one clock, in the caller's thread."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

import av
from av.video.reformatter import VideoReformatter

from liptrace.core.clock import Sound
from liptrace.core.errors import InputError
from liptrace.core.frame import Frame
from liptrace.media.colour import ColourPicture
from liptrace.media.display import Display
from liptrace.media.info import MediaInfo
from liptrace.media.mono import MonoReader
from liptrace.media.pictures import PictureReader
from liptrace.media.timeline import Timeline, open_timeline

Shown = TypeVar("Shown")


@dataclass(frozen=True)
class Damage:
    """Seconds lost to truncation or to damaged packets, of the streams that were decoded."""

    picture_s: float = 0.0
    sound_s: float = 0.0

    def describe(self) -> str | None:
        """A sentence on what was lost, or None if nothing was."""
        losses = {"picture": self.picture_s, "sound": self.sound_s}
        parts = [f"{lost_s:.2f} s of {name}" for name, lost_s in losses.items() if lost_s]
        if not parts:
            return None
        return f"the file is truncated or damaged: {' and '.join(parts)} could not be read"


class Footage:
    """Frames and sound each come in order, and interleaved roughly as the file stores them.

    `damage` is known when a pass has ended. `shares_cores` is as for `PictureReader`.
    """

    def __init__(
        self,
        info: MediaInfo,
        *,
        video: bool = True,
        audio_track: int | None,
        shares_cores: bool = False,
    ) -> None:
        if audio_track is not None:
            info.require_audio(audio_track)
        elif video:
            info.require_video()
        self._info, self._shares_cores = info, shares_cores
        self._audio_track = None if audio_track is None else info.audio_tracks[audio_track]
        self._video = info.video if video else None
        self.damage = Damage()

    def __iter__(self) -> Generator[Frame | Sound, None, None]:
        return self._read(lambda frame, _: frame)

    def in_colour(self) -> Iterator[tuple[Frame, ColourPicture] | Sound]:
        """With each frame, a picture that RGB crops can be cut from."""
        reformatter = VideoReformatter()
        return self._read(
            lambda frame, picture: (frame, ColourPicture.of(picture, frame.to_stored, reformatter))
        )

    def passing(self, timeline: Timeline) -> Iterator[Frame | Sound]:
        """The same pass over a live source, which is already open."""
        return self._items(timeline, lambda frame, _: frame)

    def _read(
        self, shown: Callable[[Frame, av.VideoFrame], Shown]
    ) -> Generator[Shown | Sound, None, None]:
        is_empty = True
        try:
            with open_timeline(self._info) as timeline:
                for item in self._items(timeline, shown):
                    is_empty = False
                    yield item
        except av.FFmpegError as error:
            raise InputError(self._info.path, f"cannot be decoded: {error.strerror}") from error
        if is_empty:
            raise InputError(self._info.path, "is damaged: nothing in it can be decoded")

    def _items(
        self, timeline: Timeline, shown: Callable[[Frame, av.VideoFrame], Shown]
    ) -> Iterator[Shown | Sound]:
        video, shares_cores = self._video, self._shares_cores
        pictures = PictureReader(timeline, video, shares_cores=shares_cores) if video else None
        display = Display(video) if video and not timeline.is_live else None
        sounds = None if self._audio_track is None else MonoReader(timeline, self._audio_track)
        for packet in chain(timeline.packets(), [None]):
            if pictures and (packet is None or packet.stream is pictures.stream):
                for picture in pictures.read(packet):
                    display = display or Display.of_first(picture)
                    yield shown(display.frame(picture), picture.pixels)
            if sounds and (packet is None or packet.stream is sounds.stream):
                yield from sounds.read(packet)
        self.damage = Damage(
            timeline.lost_s(pictures.stream) if pictures else 0.0,
            timeline.lost_s(sounds.stream) if sounds else 0.0,
        )
