"""One streaming pass over a file: frames and sound, on one clock, from a thread of its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import av

from liptrace.core.clock import Sound
from liptrace.core.errors import InputError
from liptrace.core.frame import Frame
from liptrace.media.display import Display
from liptrace.media.handoff import Handoff
from liptrace.media.info import MediaInfo
from liptrace.media.mono import MonoReader
from liptrace.media.photo import read_photo
from liptrace.media.pictures import PictureReader
from liptrace.media.source import open_input
from liptrace.media.timeline import Packet, Timeline

QUEUE_BYTES = 32 << 20
# A luma view keeps its picture's colour planes alive too.
PICTURE_BYTES_PER_LUMA_BYTE = 2


@dataclass(frozen=True)
class Damage:
    """Seconds lost to truncation or to damaged packets, of the streams that were decoded."""

    picture_s: float = 0.0
    sound_s: float = 0.0

    def describe(self) -> str | None:
        losses = {"picture": self.picture_s, "sound": self.sound_s}
        parts = [f"{lost_s:.2f} s of {name}" for name, lost_s in losses.items() if lost_s]
        if not parts:
            return None
        return f"the file is truncated or damaged: {' and '.join(parts)} could not be read"


class Decoder:
    """Iterate it once, inside `with`. `damage` is known when the iteration has ended.

    Frames and sound each come in order, and interleaved roughly as the file stores them.
    """

    def __init__(self, info: MediaInfo, *, video: bool = True, audio_track: int | None) -> None:
        self._info = info
        self._video = info.video if video else None
        if audio_track is not None:
            info.require_audio(audio_track)
        elif video:
            info.require_video()
        self._audio_track = audio_track
        self._handoff: Handoff[Frame | Sound] | None = None
        self._is_used = False
        self.damage = Damage()

    def __enter__(self) -> Self:
        # Starting now lets the first frames decode while the caller loads its models.
        if not self._info.is_photo:
            self._handoff = Handoff(self._produce, QUEUE_BYTES)
        return self

    def __exit__(self, *_: object) -> None:
        if self._handoff:
            self._handoff.close()

    def __iter__(self) -> Iterator[Frame | Sound]:
        if self._is_used or not (self._handoff or self._info.is_photo):
            raise RuntimeError("a Decoder is iterated once, inside its with block")
        self._is_used = True
        if self._handoff:
            return iter(self._handoff)
        return iter([Frame.from_grey(read_photo(self._info.path, "L"))] if self._video else [])

    def _produce(self, handoff: Handoff[Frame | Sound]) -> None:
        try:
            with open_input(self._info.path) as container:
                self._read(Timeline(container), handoff)
        except av.FFmpegError as error:
            raise InputError(self._info.path, f"cannot be decoded: {error.strerror}") from error

    def _read(self, timeline: Timeline, handoff: Handoff[Frame | Sound]) -> None:
        pictures = PictureReader(timeline, self._video) if self._video else None
        display = Display(self._video) if self._video else None
        sounds = None if self._audio_track is None else MonoReader(timeline, self._audio_track)

        def deliver(packet: "Packet | None") -> int:
            count = 0
            if pictures and display and (packet is None or packet.stream is pictures.stream):
                for time_s, picture in pictures.read(packet):
                    frame = display.frame(time_s, picture)
                    handoff.put(frame, frame.luma.nbytes * PICTURE_BYTES_PER_LUMA_BYTE)
                    count += 1
            if sounds and (packet is None or packet.stream is sounds.stream):
                for sound in sounds.read(packet):
                    handoff.put(sound, sound.samples.nbytes)
                    count += 1
            return count

        delivered = 0
        for packet in timeline.packets():
            if handoff.is_closed:
                return
            delivered += deliver(packet)
        if not delivered + deliver(None):
            raise InputError(self._info.path, "is damaged: nothing in it can be decoded")
        self.damage = Damage(
            timeline.lost_s(pictures.stream) if pictures else 0.0,
            timeline.lost_s(sounds.stream) if sounds else 0.0,
        )
