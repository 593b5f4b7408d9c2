"""What a file holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from liptrace.core.errors import InputError

# Takes a displayed direction (x, y) to the stored one: a quarter turn, a mirroring, or both.
Orientation: TypeAlias = tuple[tuple[int, int], tuple[int, int]]
UPRIGHT: Orientation = ((1, 0), (0, 1))


@dataclass(frozen=True)
class VideoInfo:
    """`size` is the displayed (width, height). `rate_hz` is nominal: frames keep their times."""

    size: tuple[int, int]
    rate_hz: float
    codec: str
    stream_index: int = 0
    orientation: Orientation = UPRIGHT


@dataclass(frozen=True)
class AudioTrack:
    """`number` counts the audio streams from 0. `codec` is None where there is no decoder."""

    number: int
    title: str | None
    language: str | None
    codec: str | None
    channels: int
    rate_hz: int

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
    """`duration_s` is what the file declares, if anything."""

    path: Path
    duration_s: float | None
    video: VideoInfo | None
    audio_tracks: tuple[AudioTrack, ...] = ()
    default_audio_track: int | None = None
    is_photo: bool = False

    def require_video(self) -> VideoInfo:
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
