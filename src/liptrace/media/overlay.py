"""Writes a recording again with something drawn on each frame."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import TypeAlias

import av
import numpy as np
from av.video.reformatter import (
    ColorPrimaries,
    ColorRange,
    Colorspace,
    ColorTrc,
    VideoReformatter,
)

from liptrace.core.arrays import Array
from liptrace.core.errors import InputError, OutputError, UsageError
from liptrace.core.threads import thread_budget
from liptrace.media.info import MediaInfo
from liptrace.media.output import Output, WriteProgress, open_output
from liptrace.media.packets import Packet
from liptrace.media.soundtrack import Soundtrack
from liptrace.media.stills import read_rgb, rgb_frames
from liptrace.media.survey import EVEN_WITHIN_S, Extent, survey

# Gets a frame's index, its time and its (rows, columns, 3) RGB pixels, which it paints in place.
Draw: TypeAlias = Callable[[int, float, Array], None]

VIDEO_SUFFIXES = frozenset((".mp4", ".mov", ".mkv", ".webm", ".avi"))
PICTURE_SUFFIXES = frozenset((".png", ".jpg", ".jpeg"))

# No B-frames: AVI has no way to time them.
H264 = ("libx264", {"preset": "veryfast", "crf": "20", "bf": "0"})
VP9 = ("libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "crf": "28", "row-mt": "1"})
JPEG_QUALITY = 95
TICK_S = Fraction(1, 90_000)
FINEST_AVI_TICK_S = Fraction(1, 600)


def write_overlay(
    info: MediaInfo, target: Path, draw: Draw, on_progress: WriteProgress | None = None
) -> None:
    """Frames keep their times and the sound stays in sync. An odd side gains a last pixel."""
    if info.is_live:
        raise UsageError("frames that came as arrays are not kept, so none can be drawn on")
    info.require_video()
    if target.suffix.lower() in PICTURE_SUFFIXES:
        _write_picture(info, target, draw)
        return
    extents = [Extent()] if info.is_photo else survey(info)
    with open_output(target) as output:
        stream = _add_video(output, info, extents[info.require_video().stream_index])
        output.supplies.append(_drawn_packets(info, stream, draw))
        # The default track goes first, since AVI has no way to mark it.
        for track in sorted(info.audio_tracks, key=lambda t: t.number != info.default_audio_track):
            if track.codec and track.channels:
                Soundtrack(output, info, track.number, extents).keep(may_lose_quality=True)
        output.write(on_progress)


def _write_picture(info: MediaInfo, target: Path, draw: Draw) -> None:
    from PIL import Image

    pixels = read_rgb(info, 0.0)
    draw(0, 0.0, pixels)
    try:
        Image.fromarray(pixels).save(target, quality=JPEG_QUALITY)
    except OSError as error:
        raise OutputError(target, f"cannot be written: {error.strerror or error}") from error


def _add_video(output: Output, info: MediaInfo, extent: Extent) -> av.VideoStream:
    video = info.require_video()
    rate = Fraction(video.rate_hz).limit_denominator(1001)
    tick_s = TICK_S
    if output.kind.family == "avi":
        # AVI has only evenly spaced slots, but some may stay empty.
        is_even = extent.is_evenly_spaced(1 / video.rate_hz) and abs(extent.start_s) < EVEN_WITHIN_S
        tick_s = 1 / rate if is_even else FINEST_AVI_TICK_S
    encoder, options = VP9 if output.kind.muxer == "webm" else H264
    stream = output.container.add_stream(
        encoder,
        rate,
        dict(options),
        time_base=tick_s,
        width=video.size[0] + video.size[0] % 2,
        height=video.size[1] + video.size[1] % 2,
        thread_count=thread_budget(),
        color_range=ColorRange.MPEG,
        colorspace=Colorspace.ITU709,
        color_primaries=ColorPrimaries.BT709,
        color_trc=ColorTrc.BT709,
    )
    assert isinstance(stream, av.VideoStream)
    return stream


def _drawn_packets(info: MediaInfo, stream: av.VideoStream, draw: Draw) -> Iterator[Packet]:
    codec, reformatter = stream.codec_context, VideoReformatter()
    period = max(round(1 / codec.framerate / codec.time_base), 1)

    def encode(picture: av.VideoFrame | None) -> Iterator[Packet]:
        for packet in stream.encode(picture):
            packet.duration = period  # Or a player would never show the last frame.
            yield packet

    ticks = -1
    for index, (time_s, pixels) in enumerate(rgb_frames(info)):
        draw(index, time_s, pixels)
        margins = [(0, codec.height - len(pixels)), (0, codec.width - pixels.shape[1]), (0, 0)]
        even = np.pad(pixels, margins, "edge") if np.any(margins) else pixels
        picture = reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(even, "rgb24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        ticks = max(round(time_s / codec.time_base), ticks + 1)
        picture.pts, picture.time_base = ticks, codec.time_base
        yield from encode(picture)
    if ticks < 0:
        raise InputError(info.path, "is damaged: none of its pictures can be decoded")
    yield from encode(None)
