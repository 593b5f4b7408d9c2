"""The containers that can be written, and what each holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

PCM = ("pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le", "pcm_f64le")
BIG_ENDIAN_PCM = tuple(name.replace("le", "be") for name in PCM)


@dataclass(frozen=True)
class ContainerKind:
    """`family` is the demuxer's name. `sound_codecs` are the ones to encode in, best first."""

    muxer: str
    family: str
    sound_codecs: tuple[str, ...]
    options: Mapping[str, str] = field(default_factory=dict)

    def hides_delay(self, codec: str) -> bool:
        """Whether all decoders will skip the samples with which the encoder starts up."""
        # Matroska can record any codec's delay, but only new decoders skip any but that of Opus.
        return self.family == "mov" or (self.family == "matroska" and codec == "opus")


MP4 = ContainerKind(
    "mp4",
    "mov",
    ("aac", "ac3", "eac3", "mp3", "opus", "alac", "flac", *PCM, *BIG_ENDIAN_PCM),
    # Without the first, Dolby Vision and 360° tags are dropped; without the second, a stream's
    # start is rounded to milliseconds.
    options={"strict": "unofficial", "movie_timescale": "90000"},
)
MOV = replace(
    MP4, muxer="mov", sound_codecs=("aac", "ac3", "eac3", "mp3", *PCM, *BIG_ENDIAN_PCM, "alac")
)
MKV_CODECS = ("aac", "opus", "ac3", "eac3", "mp3", "mp2", "flac", "alac", *PCM)
TS = ContainerKind("mpegts", "mpegts", ("aac", "ac3", "eac3", "mp2", "mp3", "opus"))
MPEG = ContainerKind("mpeg", "mpeg", ("mp2", "ac3", "mp3"))

CONTAINERS = {
    ".mp4": MP4,
    ".m4v": MP4,
    ".mov": MOV,
    ".mkv": ContainerKind("matroska", "matroska", MKV_CODECS),
    ".webm": ContainerKind("webm", "matroska", ("opus",)),
    ".avi": ContainerKind("avi", "avi", ("mp3", "ac3", "mp2", "aac", *PCM)),
    ".ts": TS,
    ".mts": TS,
    ".m2ts": replace(TS, sound_codecs=("ac3", "eac3", "pcm_bluray")),
    ".mpg": MPEG,
    ".mpeg": MPEG,
    ".wav": ContainerKind("wav", "wav", PCM, {"rf64": "auto"}),
}
