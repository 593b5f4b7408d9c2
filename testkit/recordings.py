"""Reads a clip into arrays, and writes one in any of the ways that real recordings come."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.stream import Disposition

os.environ.setdefault("SVT_LOG", "1")  # The AV1 encoder prints a banner otherwise.

FAST_OPTIONS = {
    "libx264": {"preset": "ultrafast", "crf": "16"},
    "libx265": {"preset": "ultrafast", "crf": "16", "x265-params": "log-level=none:pools=1"},
    "libvpx": {"deadline": "realtime", "cpu-used": "8", "b": "4M", "qmax": "12"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "16", "b": "0"},
    "libsvtav1": {"preset": "12", "crf": "18", "svtav1-params": "lp=1"},
    **{name: {"qmin": "2", "qmax": "2"} for name in ("mjpeg", "mpeg1video", "mpeg2video", "mpeg4")},
}
# What x264 does by default, for where the quality of the picture matters.
USUAL_ENCODING = {"preset": "medium", "crf": "23"}
# By suffix; any other gets H.264 and AAC.
USUAL_CODECS = {
    ".webm": ("libvpx-vp9", "libopus"),
    ".avi": ("libx264", "pcm_s16le"),
    ".mpg": ("mpeg1video", "mp2"),
    ".wav": (None, "pcm_s16le"),
    ".flac": (None, "flac"),
    ".mp3": (None, "libmp3lame"),
    ".m4a": (None, "aac"),
}
CODECS_NEEDING_48_KHZ = ("libopus", "ac3", "eac3", "mp2")
FINE_TICK_S = Fraction(1, 90_000)


@dataclass(frozen=True, eq=False)
class Clip:
    """`frames` is (n, rows, columns, 3) RGB, shown at `times`. Mono `sound` starts at time 0."""

    frames: np.ndarray
    times: np.ndarray
    sound: np.ndarray
    rate_hz: int

    @property
    def period_s(self):
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.04

    def keeping(self, frames):
        """Only these frames (a slice, a mask or indices), each at its own time."""
        return replace(self, frames=self.frames[frames], times=self.times[frames])

    def at_frame_rate(self, rate_hz):
        """The nearest frame for each tick of another rate."""
        period_s = 1 / float(rate_hz)
        # Off the old ticks, or a doubled rate would break every tie the same way and add a delay.
        first_s = self.times[0] + max(self.period_s - period_s, 0) / 2
        times = np.arange(first_s, self.times[-1] + self.period_s / 2, period_s)
        nearest = np.searchsorted((self.times[1:] + self.times[:-1]) / 2, times)
        return replace(self, frames=self.frames[nearest], times=times)

    def between(self, start_s, end_s):
        """That part of the clip, with `start_s` as its time 0."""
        part = self.keeping((self.times >= start_s) & (self.times < end_s))
        sound = self.sound[round(start_s * self.rate_hz) : round(end_s * self.rate_hz)]
        return replace(part, times=part.times - start_s, sound=sound)

    def with_offset(self, offset_ms):
        """The sound made early by this much, or late if negative; its length stays."""
        shift = round(offset_ms * self.rate_hz / 1000)
        padded = np.pad(self.sound, (max(-shift, 0), max(shift, 0)))
        return replace(self, sound=padded[max(shift, 0) :][: len(self.sound)])


@dataclass(frozen=True, eq=False)
class Audio:
    """One track to write. `samples` is (n,) or (channels, n) at the clip's rate; None is its sound.

    `holes_s` are spans whose packets are left out. `stamp_speed` scales the timestamps alone.
    """

    samples: np.ndarray | None = None
    codec: str | None = None
    rate_hz: int | None = None
    layout: str | None = None
    sample_format: str | None = None
    start_s: float = 0.0
    holes_s: Sequence[tuple[float, float]] = ()
    stamp_speed: float = 1.0
    disposition: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, str] = field(default_factory=dict)


def read_clip(path):
    """A plain recording, on its own clock. Rotation, pixel aspect and holes are not applied."""
    frames, times, sounds = [], [], []
    with av.open(f"file:{path}") as container:
        origin_s = (container.start_time or 0) / av.time_base
        to_mono = av.AudioResampler("flt", "mono", options={"rematrix_maxval": "1"})
        for decoded in container.decode(container.streams.video[:1] + container.streams.audio[:1]):
            if isinstance(decoded, av.VideoFrame):
                frames.append(decoded.to_ndarray(format="rgb24", threads=1))
                times.append(decoded.time - origin_s)
            else:
                sounds += to_mono.resample(decoded)
    rate_hz = sounds[0].sample_rate if sounds else 16_000
    lead = max(round((sounds[0].time - origin_s) * rate_hz), 0) if sounds else 0
    sound = np.concatenate([np.zeros(lead, np.float32), *(part.to_ndarray()[0] for part in sounds)])
    return Clip(np.array(frames), np.sort(times), sound, rate_hz)


def write_clip(
    path,
    clip,
    *,
    container=None,
    container_options=None,
    video=True,
    video_codec=None,
    video_options=None,
    video_tags=None,
    video_metadata=None,
    pixel_format="yuv420p",
    full_range=False,
    frame_rate=None,
    start_s=0.0,
    video_start_s=0.0,
    rotation=0,
    mirrored=False,
    stored_size=None,
    pixel_aspect=None,
    audio=Audio(),
    cover_art=False,
    subtitles=(),
    chapters=(),
    attachments=(),
    metadata=None,
):
    """Writes the clip and returns the path. The container and codecs follow the suffix.

    Frames are written at `clip.times`; `start_s` moves every stream, `video_start_s` the picture.
    `rotation` (degrees anticlockwise), `mirrored` and `pixel_aspect` are tags: the pixels are
    stored the opposite way, so a player shows the clip as it is. `video_tags` sets attributes of
    the codec, such as `colorspace`. `audio` is an `Audio`, a list of them, or None.
    `subtitles` and `chapters` are (start_s, end_s, text); `attachments` are (name, type, bytes).
    """
    path = Path(path)
    usual_video, usual_audio = USUAL_CODECS.get(path.suffix.lower(), ("libx264", "aac"))
    tracks = [audio] if isinstance(audio, Audio) else audio or []
    options = container_options or {}
    with av.open(f"file:{path}", "w", container, container_options=options) as output:
        output.metadata.update(metadata or {})
        packets = []
        cover = _add_cover(output, clip) if cover_art else []
        if video and (codec := video_codec or usual_video):
            frames = np.rot90(clip.frames[:, :, :: -1 if mirrored else 1], -rotation // 90, (1, 2))
            width, height = stored_size or frames.shape[2:0:-1]
            rate = frame_rate or Fraction(1 / clip.period_s).limit_denominator(1001)
            has_fixed_rate = codec.startswith("mpeg") or output.format.name == "avi"
            stream = output.add_stream(
                codec,
                rate,
                {**FAST_OPTIONS.get(codec, {}), **(video_options or {})},
                time_base=1 / Fraction(rate) if has_fixed_rate else FINE_TICK_S,
                width=round(width / (pixel_aspect or 1)),
                height=height,
                pix_fmt=pixel_format,
                color_range=2 if full_range or pixel_format.startswith(("yuvj", "gray")) else 1,
                thread_count=1,
                **(video_tags or {}),
            )
            stream.metadata.update(video_metadata or {})
            if pixel_aspect:
                stream.codec_context.sample_aspect_ratio = pixel_aspect
            if rotation or mirrored:
                stream.set_display_rotation(rotation, hflip=mirrored)
            packets += _encode_video(stream, frames, clip.times + start_s + video_start_s)
        for track in tracks:
            packets += _add_audio(output, clip, track, track.codec or usual_audio, start_s)
        packets += _add_subtitles(output, subtitles, start_s) if subtitles else []
        for attachment in attachments:
            output.add_attachment(*attachment)
        output.set_chapters([_chapter(number, *row) for number, row in enumerate(chapters, 1)])
        output.mux(cover + sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def _encode_video(stream, frames, times):
    codec, packets = stream.codec_context, []
    for pixels, time_s in zip(frames, times, strict=True):
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24").reformat(
            codec.width, codec.height, codec.pix_fmt, dst_color_range=codec.color_range, threads=1
        )
        frame.pts, frame.time_base = round(time_s / codec.time_base), codec.time_base
        packets += stream.encode(frame)
    packets += stream.encode(None)
    for packet in packets:
        packet.duration = round(1 / codec.framerate / codec.time_base)
    return packets


def _add_audio(output, clip, track, codec, start_s):
    samples = np.atleast_2d(clip.sound if track.samples is None else track.samples)
    layout = track.layout or f"{len(samples)}c"
    rate_hz = track.rate_hz or (48_000 if codec in CODECS_NEEDING_48_KHZ else clip.rate_hz)
    stream = output.add_stream(codec, rate_hz, dict(track.options), layout=layout)
    if track.sample_format:
        stream.codec_context.format = track.sample_format
    if track.disposition:
        stream.disposition = Disposition[track.disposition]
    stream.metadata.update(track.metadata)
    packets, piece = [], clip.rate_hz // 50
    for first in range(0, samples.shape[1], piece):
        values = samples[:, first : first + piece].T.astype(np.float32).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(values), "flt", layout)
        frame.sample_rate, frame.time_base = clip.rate_hz, Fraction(1, clip.rate_hz)
        frame.pts = first
        packets += stream.encode(frame)
    kept = []
    for packet in packets + stream.encode(None):
        time_s = track.start_s + packet.pts * packet.time_base * track.stamp_speed
        packet.pts = packet.dts = round((start_s + time_s) / packet.time_base)
        if not any(first_s <= time_s < last_s for first_s, last_s in track.holes_s):
            kept.append(packet)
    return kept


def _add_cover(output, clip):
    """First among the streams and larger than the video, to tempt a careless reader."""
    height, width = clip.frames.shape[1:3]
    stream = output.add_stream("mjpeg", 1, width=2 * width, height=2 * height, pix_fmt="yuvj420p")
    stream.disposition = Disposition.attached_pic
    picture = av.VideoFrame.from_ndarray(np.full((8, 8, 3), 90, np.uint8), "rgb24")
    return stream.encode(picture) + stream.encode(None)


def _add_subtitles(output, subtitles, start_s):
    is_mov = output.format.name in ("mp4", "mov")
    stream = output.add_mux_stream("mov_text" if is_mov else "subrip", time_base=Fraction(1, 1000))
    packets = []
    for first_s, last_s, text in subtitles:
        data = text.encode()
        packet = av.Packet(len(data).to_bytes(2) + data if is_mov else data)
        packet.stream, packet.time_base = stream, Fraction(1, 1000)
        packet.pts = packet.dts = round((start_s + first_s) * 1000)
        packet.duration = round((last_s - first_s) * 1000)
        packets.append(packet)
    return packets


def _chapter(number, start_s, end_s, title):
    span = {"start": round(start_s * 1000), "end": round(end_s * 1000)}
    return {"id": number, **span, "time_base": Fraction(1, 1000), "metadata": {"title": title}}
