"""What a file holds."""

from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import TypeAlias

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.errors import InputError
from liptrace.media.timecode import Timecode

# Takes a displayed direction (x, y) to the stored one: a quarter turn, a mirroring, or both.
Orientation: TypeAlias = tuple[tuple[int, int], tuple[int, int]]
UPRIGHT: Orientation = ((1, 0), (0, 1))


def turned(size: tuple[int, int], orientation: Orientation) -> tuple[int, int]:
    """A (width, height) on the other side of an orientation."""
    return size if orientation[0][0] else (size[1], size[0])


@dataclass(frozen=True)
class VideoInfo:
    """The picture of a video or a photo.

    `size` is the displayed (width, height) of the first frame. `rate_hz` is the average rate;
    frames keep their own times. `orientation` is the rotation tag, or a photo's EXIF orientation.
    """

    size: tuple[int, int]
    rate_hz: float
    codec: str
    stream_index: int = 0
    orientation: Orientation = UPRIGHT

    @property
    def stored_size(self) -> tuple[int, int]:
        """The (width, height) before the orientation is applied, in square pixels."""
        return turned(self.size, self.orientation)

    def to_stored(
        self, size: tuple[int, int] | None = None, shown_size: tuple[float, float] | None = None
    ) -> Floats:
        """The 3x3 map from displayed (x, y, 1) to a stored picture of `size`.

        That picture covers `shown_size` displayed pixels, along its own axes, and is centred.
        """
        size = size or self.stored_size
        rows, (width, height) = [], self.size
        for side, shown, (x, y) in zip(
            size, shown_size or self.stored_size, self.orientation, strict=True
        ):
            across, down = x * side / shown, y * side / shown
            rows.append([across, down, (side - 1 - across * (width - 1) - down * (height - 1)) / 2])
        return np.array([*rows, [0, 0, 1]])


@dataclass(frozen=True)
class AudioTrack:
    """`number` counts the audio streams from 0. `codec` is None where there is no decoder."""

    number: int
    title: str | None
    language: str | None
    codec: str | None
    channels: int
    rate_hz: int
    stream_index: int = field(default=0, compare=False)

    def describe(self) -> str:
        """Such as: track 1 ("Commentary", eng, aac, stereo, 48 kHz)."""
        channels = {1: "mono", 2: "stereo"}.get(self.channels, f"{self.channels} channels")
        coding = f"{self.codec}, {channels}, {self.rate_hz / 1000:g} kHz"
        facts = [
            self.title and f'"{self.title}"',
            self.language,
            coding if self.codec else "unknown codec",
        ]
        return f"track {self.number} ({', '.join(filter(None, facts))})"


@dataclass(frozen=True)
class MediaInfo:
    """The streams of a file. `duration_s` is what the file declares, if anything.

    `frame_rate` is the exact nominal rate, such as 30000/1001, and `timecode` the file's own.
    Of a transport stream with several programmes, one is described; `other_programmes` holds
    the indices of the streams that belong only to the rest. What `is_live` passes only once, and
    its `path` is a mere name.
    """

    path: Path
    duration_s: float | None
    video: VideoInfo | None
    audio_tracks: tuple[AudioTrack, ...] = ()
    default_audio_track: int | None = None
    is_photo: bool = False
    frame_rate: Fraction | None = None
    timecode: Timecode | None = None
    other_programmes: frozenset[int] = frozenset()
    is_live: bool = False

    @property
    def notes(self) -> tuple[str, ...]:
        """What a result should say about the choice of streams."""
        if not (self.other_programmes and self.video):
            return ()
        used = f"the one with video stream {self.video.stream_index} was used"
        return (f"the file holds several programmes; {used}",)

    def timecode_at(self, time_s: float) -> str:
        """The timecode at a time on the file's clock, from 00:00:00:00 if the file has none."""
        return (self.timecode or Timecode(self.frame_rate or Fraction(25))).at(time_s)

    def require_video(self) -> VideoInfo:
        """The video, or an `InputError` if the file has none."""
        if self.video is None:
            raise InputError(self.path, "has no video")
        return self.video

    def require_audio(self, number: int | None) -> AudioTrack:
        """The track of that number, or the default one for None."""
        if number is None:
            number = self.default_audio_track
        if number is None or not self.audio_tracks:
            raise InputError(self.path, "has no sound")
        if not 0 <= number < len(self.audio_tracks):
            others = ", ".join(track.describe() for track in self.audio_tracks)
            raise InputError(self.path, f"has no audio track {number}; it has {others}")
        if self.audio_tracks[number].codec is None:
            raise InputError(self.path, f"audio track {number} is in a codec with no decoder")
        return self.audio_tracks[number]
