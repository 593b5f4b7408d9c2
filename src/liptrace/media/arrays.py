"""Pictures and samples that a caller holds in arrays, checked and put as a decoder gives them."""

import io
import math
from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import SAMPLE_RATE_HZ, Sound
from liptrace.core.errors import AnyPath, UsageError, check_range
from liptrace.core.frame import Frame
from liptrace.core.open_files import OpenFile
from liptrace.media.info import MediaInfo, VideoInfo
from liptrace.media.mono import MonoConverter
from liptrace.media.placement import LivePlacer
from liptrace.media.probe import FALLBACK_RATE_HZ, MAX_RATE_HZ, MAX_SIDE_PX
from liptrace.media.samples import LOUDEST_SAMPLE, as_audio_frame, at_full_scale

ARRAY_NAME = "<array>"
SAMPLE_RATES_HZ = (1000, 768_000)
LEAST_RATE_HZ = 0.01
MOST_CHANNELS = 8
A_FRAME = "a frame must be a (height, width, 3) array of uint8, in RGB order"
PICTURES = "pictures must be (height, width, 3) or (n, height, width, 3) of uint8, in RGB order"
SAMPLES = f"samples must be an (n,) or (n, channels) array, with up to {MOST_CHANNELS} channels"
VIDEO_LEVELS = (16, 235)


def _described(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.shape} of {value.dtype}"
    return type(value).__name__


def checked_number(what: str, value: Any) -> float:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise UsageError(f"{what} must be a finite number, not {value!r}")
    return float(value)


def checked_rgb(rgb: Any, expected: str = A_FRAME) -> Array:
    pixels = np.asarray(rgb) if hasattr(rgb, "__array__") or hasattr(rgb, "getbands") else rgb
    if not isinstance(pixels, np.ndarray) or pixels.dtype != np.uint8 or pixels.shape[2:] != (3,):
        raise UsageError(f"{expected}; not {_described(pixels)}")
    for side in pixels.shape[:2]:
        check_range("a picture's side, in pixels,", side, 2, MAX_SIDE_PX)
    return pixels


def video_frame(rgb: Array, time_s: float) -> Frame:
    """A checked picture in a video's own planes, which take a tenth of the time of full ones."""
    height, width = rgb.shape[:2]
    if height % 2 or width % 2:
        return replace(Frame.from_rgb(rgb), time_s=time_s)
    if rgb.strides[2] < 0:
        # OpenCV's users pass `bgr[..., ::-1]`, which would be copied byte by byte.
        planes = cv2.cvtColor(rgb[..., ::-1], cv2.COLOR_BGR2YUV_I420)
    else:
        planes = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
    chroma = tuple(planes[height:].reshape(2, height // 2, width // 2))
    return Frame(time_s, planes[:height], (width, height), levels=VIDEO_LEVELS, chroma=chroma)


def array_info(size: tuple[int, int], rate_hz: float, *, is_photo: bool = False) -> MediaInfo:
    """Describes pictures that come from no file."""
    video = VideoInfo(size, rate_hz, "rawvideo")
    return MediaInfo(Path(ARRAY_NAME), None, video, is_photo=is_photo, is_live=True)


def read_pictures(pictures: Any, rate_hz: float | None) -> tuple[MediaInfo, Iterator[Frame]]:
    """One picture, or a stack or a list of them. Each is checked when its turn comes."""
    rate_hz = FALLBACK_RATE_HZ if rate_hz is None else checked_number("the frame rate", rate_hz)
    check_range("the frame rate", rate_hz, LEAST_RATE_HZ, MAX_RATE_HZ)
    if not isinstance(pictures, list | tuple) and np.ndim(pictures) != 4:
        frame = Frame.from_rgb(checked_rgb(pictures, PICTURES))
        return array_info(frame.size, rate_hz, is_photo=True), iter([frame])
    if not len(pictures):
        raise UsageError(f"{PICTURES}; this stack is empty")
    height, width = checked_rgb(pictures[0], PICTURES).shape[:2]
    info = replace(array_info((width, height), rate_hz), duration_s=len(pictures) / rate_hz)
    return info, (video_frame(checked_rgb(rgb), n / rate_hz) for n, rgb in enumerate(pictures))


def checked_samples(samples: Any, rate_hz: Any) -> tuple[Floats, int]:
    """(channels, n) with full scale at 1, which shares nothing with `samples`; and the rate."""
    values = np.asarray(samples) if hasattr(samples, "__array__") else samples
    if not isinstance(values, np.ndarray) or values.ndim not in (1, 2):
        raise UsageError(f"{SAMPLES}; not {_described(values)}")
    if values.ndim == 2 and not 1 <= values.shape[1] <= MOST_CHANNELS:
        raise UsageError(f"{SAMPLES}; not {_described(values)}")
    if values.dtype.kind != "f" and values.dtype.name not in ("int16", "int32", "uint8"):
        raise UsageError(f"samples must be floats, int16, int32 or uint8; not {values.dtype}")
    check_range("the sample rate", checked_number("the sample rate", rate_hz), *SAMPLE_RATES_HZ)
    block = np.array(at_full_scale(np.atleast_2d(values.T)), np.float32)
    if not (np.abs(block) <= LOUDEST_SAMPLE).all():
        raise UsageError("samples must be finite numbers, with full scale at 1")
    return block, round(rate_hz)


def as_recording(source: Any, rate_hz: float | None) -> AnyPath:
    """A file's name as it is; or samples as a recording in memory, which any job can read."""
    is_named = isinstance(source, str | PathLike)
    if is_named == (rate_hz is not None):
        raise UsageError("an array of samples needs its sample_rate_hz, and a file needs none")
    if is_named:
        return source
    block, rate_hz = checked_samples(source, rate_hz)
    if not block.size:
        raise UsageError(f"{SAMPLES}; this one is empty")
    layout = f"{len(block)}c"
    with av.open(file := io.BytesIO(), "w", "wav", container_options={"rf64": "auto"}) as output:
        stream = output.add_stream("pcm_f32le", rate_hz, layout=layout)
        for first in range(0, block.shape[1], rate_hz):
            piece = as_audio_frame(block[:, first : first + rate_hz], layout, rate_hz, first)
            output.mux(stream.encode(piece))
        output.mux(stream.encode(None))
    return OpenFile(file, ARRAY_NAME)


class SoundFeed:
    """Takes checked samples with their times, at rates that may change, and gives mono sound."""

    def __init__(self) -> None:
        self._kind: tuple[int, int] | None = None
        self._placer: LivePlacer
        self._converter: MonoConverter | None = None

    def push(self, block: Floats, rate_hz: int, time_s: float) -> Iterator[Sound]:
        if (kind := (len(block), rate_hz)) != self._kind:
            yield from self.finish()
            start_s = self._converter.next_sample / SAMPLE_RATE_HZ if self._converter else time_s
            first_sample = round(max(start_s, 0) * rate_hz)
            self._kind, self._placer = kind, LivePlacer(rate_hz, first_sample)
            self._converter = MonoConverter(av.AudioLayout(f"{len(block)}c"), rate_hz, first_sample)
        assert self._converter
        for piece in self._placer.add(time_s, block):
            if piece.size:
                yield from self._converter.convert(piece)

    def finish(self) -> Iterator[Sound]:
        if self._converter:
            yield from self._converter.convert(None)
