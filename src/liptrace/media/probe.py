"""Says what a file holds, or why it cannot be used."""

from contextlib import suppress
from fractions import Fraction
from itertools import islice, takewhile
from os import PathLike
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard, Disposition, Stream

from liptrace.core.arrays import Floats
from liptrace.core.errors import AnyPath, InputError, UsageError
from liptrace.core.open_files import pinned
from liptrace.media.display import orientation_of
from liptrace.media.info import UPRIGHT, AudioTrack, MediaInfo, VideoInfo, turned
from liptrace.media.packets import (
    Packet,
    is_cover_art,
    is_timed,
    origin_of,
    readable_packets,
    revealed,
)
from liptrace.media.photo import PHOTO_HEAD, photo_header
from liptrace.media.programmes import read_programmes
from liptrace.media.source import open_container, open_file, read_head
from liptrace.media.timecode import Timecode

MAX_SIDE_PX = 10_000
MAX_RATE_HZ = 500
MAX_DURATION_H = 48

FALLBACK_RATE_HZ = 25.0
NOMINAL_RATE_TOLERANCE = 0.05
PACKETS_FOR_RATE = 60
PACKETS_TO_FIND_PICTURE = 1000
STILL_CODECS = ("mjpeg", "png", "bmp", "gif", "webp", "tiff")


def probe(path: AnyPath) -> MediaInfo:
    """Describe a video, a sound file or a photo. Raises `InputError` if it cannot be used."""
    if not isinstance(path, str | PathLike):
        raise UsageError(f"a recording is a file's name or an open file, not {type(path).__name__}")
    path = pinned(path)
    with open_file(path) as file:
        if PHOTO_HEAD.match(read_head(file)):
            size, codec, orientation = photo_header(path)
            video = VideoInfo(size, FALLBACK_RATE_HZ, codec, orientation=orientation)
            return MediaInfo(path, 0.0, video, is_photo=True)
        with open_container(path, file) as container:
            return _describe(path, container)


def _describe(path: Path, container: InputContainer) -> MediaInfo:
    duration_s = max(container.duration or 0, 0) / av.time_base or None
    if duration_s and duration_s > MAX_DURATION_H * 3600:
        length = f"lasts {duration_s / 3600:.0f} hours"
        raise InputError(path, f"{length}, beyond the limit of {MAX_DURATION_H} hours")
    others = _other_programmes(path, container)
    streams = [stream for stream in container.streams if stream.index not in others]
    tracks, number = _audio_tracks(streams)
    if not (main := _main_video(streams)) and not tracks:
        raise InputError(path, "holds neither picture nor sound")
    video = frame_rate = timecode = None
    if main:
        video = _describe_video(path, container, main)
        frame_rate = _nominal_rate(main, video.rate_hz)
        start_s = origin_of([main]) - origin_of(list(filter(is_timed, streams)))
        holders: list[Stream | InputContainer] = [main, container, *streams]
        labels = (read_tag(holder, "timecode") for holder in holders)
        timecode = Timecode.parse(next(filter(None, labels), ""), frame_rate, start_s)
    return MediaInfo(path, duration_s, video, tracks, number, False, frame_rate, timecode, others)


def describe_live(name: str, container: InputContainer) -> MediaInfo:
    """Describe a source from its header alone, since a packet that is read now would be lost."""
    path, streams, video = Path(name), list(container.streams), None
    if main := _main_video(streams):
        if not (codec := main.codec_context):
            raise InputError(name, "has video in a codec with no decoder")
        _check_size(path, size := (codec.width, codec.height))
        rate_hz = float(main.average_rate or main.guessed_rate or 0)
        rate_hz = rate_hz if 0 < rate_hz <= MAX_RATE_HZ else FALLBACK_RATE_HZ
        video = VideoInfo(size, rate_hz, codec.codec.canonical_name, main.index)
        if len(container.streams.video) > 1 and container.format.name in ("mpegts", "hls"):
            streams = _programme_of(main, streams)
    others = frozenset(stream.index for stream in container.streams if stream not in streams)
    for index in others:
        container.streams[index].discard = Discard.all  # Or HLS would fetch every variant.
    return MediaInfo(
        path, None, video, *_audio_tracks(streams), other_programmes=others, is_live=True
    )


def _programme_of(main: Stream, streams: list[Stream]) -> list[Stream]:
    """A video with the sound that is listed beside it, on the side where programmes list theirs."""
    timed = [stream for stream in streams if is_timed(stream)]
    place = timed.index(main)
    beside = timed[place + 1 :] if timed[0].type == "video" else timed[:place][::-1]
    sounds = list(takewhile(lambda stream: stream.type == "audio", beside))
    if not sounds and main.container.format.name == "hls":  # Its variants may share their sound.
        sounds = [stream for stream in timed if stream.type == "audio"]
    return sorted([main, *sounds], key=lambda stream: stream.index)


def _audio_tracks(streams: list[Stream]) -> tuple[tuple[AudioTrack, ...], int | None]:
    """The tracks, and the number of the default one."""
    sounds = [stream for stream in streams if isinstance(stream, av.AudioStream)]
    tracks = tuple(_describe_audio(number, stream) for number, stream in enumerate(sounds))
    default = max(tracks, key=lambda track: _audio_rank(track, sounds[track.number]), default=None)
    return tracks, default.number if default else None


def _main_video(streams: list[Stream]) -> av.VideoStream | None:
    videos = [s for s in streams if isinstance(s, av.VideoStream) and not is_cover_art(s)]
    return max(videos, key=_video_rank, default=None)


def _other_programmes(path: Path, container: InputContainer) -> frozenset[int]:
    """The streams outside the best programme: one with picture and sound, then the largest."""

    def rank(streams: list[Stream]) -> tuple[object, ...]:
        video = _main_video(streams)
        has_sound = any(stream.type == "audio" for stream in streams)
        return bool(video), has_sound, _video_rank(video) if video else ()

    if container.format.name != "mpegts":
        return frozenset()
    tables = read_programmes(path, {stream.id for stream in container.streams if is_timed(stream)})
    programmes = [[s for s in container.streams if s.id in pids] for pids in tables]
    best = max(programmes, key=rank, default=[])
    return frozenset(s.index for streams in programmes for s in streams if s not in best)


def _nominal_rate(stream: av.VideoStream, rate_hz: float) -> Fraction:
    """The rate that the frames' spacing is based on, unless their average is far from it."""
    guess = stream.guessed_rate
    is_near = guess and abs(float(guess) / rate_hz - 1) < NOMINAL_RATE_TOLERANCE
    return Fraction(float(guess) if guess and is_near else rate_hz).limit_denominator(1001)


def read_tag(holder: Stream | InputContainer, *names: str) -> str | None:
    """The first of these tags, as one printable line."""
    tags = {name.lower(): text for name, text in holder.metadata.items()}
    text = next((tags[name] for name in names if name in tags), "")
    return " ".join("".join(c if c.isprintable() else " " for c in text).split()) or None


def _describe_audio(number: int, stream: av.AudioStream) -> AudioTrack:
    language = read_tag(stream, "language")
    title, language = read_tag(stream, "title", "name"), None if language == "und" else language
    if not (codec := stream.codec_context):
        return AudioTrack(number, title, language, None, 0, 0, stream.index)
    name, rate_hz = codec.codec.canonical_name, codec.sample_rate
    return AudioTrack(number, title, language, name, codec.channels, rate_hz, stream.index)


def _audio_rank(track: AudioTrack, stream: Stream) -> tuple[bool, ...]:
    is_aside = stream.disposition & (Disposition.comment | Disposition.visual_impaired)
    return track.channels > 0, Disposition.default in stream.disposition, not is_aside


def _video_rank(stream: av.VideoStream) -> tuple[int, ...]:
    if not (codec := stream.codec_context):
        return ()
    # Some writers store a cover as a one-picture track, with no mark on it.
    is_moving = codec.name not in STILL_CODECS and stream.frames != 1
    return is_moving, Disposition.default in stream.disposition, codec.width * codec.height


def _check_size(path: Path, size: tuple[int, int]) -> None:
    if max(size) > MAX_SIDE_PX:
        shape = f"is {size[0]}x{size[1]} pixels"
        raise InputError(path, f"{shape}, beyond the limit of {MAX_SIDE_PX} pixels a side")


def _describe_video(path: Path, container: InputContainer, stream: av.VideoStream) -> VideoInfo:
    if not (codec := stream.codec_context):
        raise InputError(path, "has video in a codec with no decoder")
    width, height = codec.width, codec.height
    _check_size(path, (width, height))
    rate_hz = float(stream.average_rate or stream.guessed_rate or 0)
    packets_needed = 1 if 0 < rate_hz <= MAX_RATE_HZ else PACKETS_FOR_RATE
    # Only a decoded picture tells its rotation.
    picture = None
    ticks: list[int] = []
    for packet in islice(readable_packets(container, [stream]), PACKETS_TO_FIND_PICTURE):
        if picture is None and (packet.is_keyframe or not ticks):
            picture = _decode_alone(stream, packet)
        ticks.append(packet.pts or 0)
        if picture and len(ticks) >= packets_needed:
            break
    if packets_needed > 1:
        rate_hz = _measured_rate_hz(np.array(ticks) * float(stream.time_base or 0))
    if rate_hz > MAX_RATE_HZ:
        rate = f"has {rate_hz:.0f} frames a second"
        raise InputError(path, f"{rate}, beyond the limit of {MAX_RATE_HZ}")
    orientation = UPRIGHT
    if picture:
        width, height, orientation = picture.width, picture.height, orientation_of(picture)
    if not width or not height:
        raise InputError(path, "is damaged: none of its pictures can be decoded")
    width = max(round(width * float(stream.sample_aspect_ratio or 1)), 1)
    size = turned((width, height), orientation)
    _check_size(path, size)
    return VideoInfo(size, rate_hz, codec.codec.canonical_name, stream.index, orientation)


def first_picture(container: InputContainer, stream: av.VideoStream) -> av.VideoFrame | None:
    """The first key frame that can be decoded, from a container that has not been read yet."""
    packets = islice(readable_packets(container, [stream]), PACKETS_TO_FIND_PICTURE)
    return next(filter(None, (_decode_alone(stream, p) for p in packets if p.is_keyframe)), None)


def _decode_alone(stream: av.VideoStream, packet: Packet) -> av.VideoFrame | None:
    codec = stream.codec_context
    if not codec.is_open:
        codec.thread_count = 1
    pictures = []
    with suppress(av.FFmpegError):
        pictures = codec.decode(revealed(packet) if packet.is_discard else packet)
        pictures = pictures or codec.decode(None)
    if codec.is_open:
        codec.flush_buffers()
    return pictures[0] if pictures else None


def _measured_rate_hz(times_s: Floats) -> float:
    """For files whose nominal rate is missing, or is only their clock's resolution."""
    gaps_s = np.sort(np.diff(np.sort(times_s)))
    usual_s = gaps_s[: len(gaps_s) - len(gaps_s) // 10]  # Without the stalls.
    return 1 / float(usual_s.mean()) if usual_s.any() else FALLBACK_RATE_HZ
