"""Writes a clip's crops and its sound. The same pictures always give the same bytes."""

import wave
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from liptrace.core.arrays import Array, Rows
from liptrace.core.clock import SAMPLE_RATE_HZ, Sound
from liptrace.core.offsets import OffsetCurve
from liptrace.media.output import open_output
from liptrace.media.splice import splice

# A cluster's machines may differ, and x264 would choose its arithmetic by the processor.
ENCODER_OPTIONS = {"preset": "veryfast", "crf": "20", "x264-params": "cpu-independent=1"}
# Generators learn to draw the crops, and would learn the encoder's faults with them.
FINE_OPTIONS = {"crf": "15"}
SOUND_BIT_RATE = 64_000
FULL_SCALE = 32768
# More than a resampler or a step's fade reads beyond a clip's ends.
SOUND_MARGIN = SAMPLE_RATE_HZ


@contextmanager
def crop_writer(
    path: Path, side_px: int, rate_hz: float, *, is_fine: bool = False
) -> Iterator[Callable[[Array], None]]:
    """Yields a function that takes each (side, side, 3) RGB frame. The file is H.264 in BT.601."""
    with open_output(path) as output:
        stream = output.container.add_stream(
            "libx264",
            Fraction(rate_hz).limit_denominator(1001),
            ENCODER_OPTIONS | (FINE_OPTIONS if is_fine else {}),
            width=side_px,
            height=side_px,
            thread_count=1,
            color_range=ColorRange.MPEG,
            colorspace=Colorspace.ITU601,
        )
        assert isinstance(stream, av.VideoStream)
        reformatter = VideoReformatter()

        def write(rgb: Array) -> None:
            picture = av.VideoFrame.from_numpy_buffer(rgb, "rgb24")
            coded = reformatter.reformat(picture, format="yuv420p", threads=1)
            output.container.mux(stream.encode(coded))

        yield write
        output.container.mux(stream.encode(None))


def add_sound(video: Path, samples: Array, target: Path) -> None:
    """Copies a file of crops, with 16-bit samples as its AAC sound track."""
    with open_output(target) as output, av.open(f"file:{video}") as source:
        pictures = output.add_copy_of(source.streams.video[0])
        stream = output.container.add_stream(
            "aac", SAMPLE_RATE_HZ, layout="mono", bit_rate=SOUND_BIT_RATE
        )
        sound = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
        sound.sample_rate, sound.pts = SAMPLE_RATE_HZ, 0
        sound.time_base = Fraction(1, SAMPLE_RATE_HZ)
        packets = [packet for packet in source.demux() if packet.size]
        for packet in packets:
            packet.stream = pictures
        output.supplies += [packets, [*stream.encode(sound), *stream.encode(None)]]
        output.write(None)


class WholeSound:
    """A recording's sound, in 16 bits: 115 MB an hour."""

    def __init__(self) -> None:
        self._samples = Rows(dtype=np.int16)
        self._first = self._stop = 0

    def push(self, sound: Sound) -> None:
        if self._first == self._stop:
            self._first = sound.first_sample
        self._stop = sound.first_sample + len(sound.samples)
        self._samples.append(_to_16_bits(sound.samples))

    @property
    def span_s(self) -> tuple[float, float]:
        return self._first / SAMPLE_RATE_HZ, self._stop / SAMPLE_RATE_HZ

    def write(self, path: Path, start_s: float, count: int, curve: OffsetCurve) -> Array:
        """Writes a WAV of the `count` samples that belong with the picture from `start_s` on.

        Returns them too.
        """
        start = round(start_s * SAMPLE_RATE_HZ)
        source_s = curve.sound_times_s(np.array([start, start + count]) / SAMPLE_RATE_HZ)
        low = max(round(source_s.min() * SAMPLE_RATE_HZ) - SOUND_MARGIN, self._first)
        high = max(round(source_s.max() * SAMPLE_RATE_HZ) + SOUND_MARGIN, low)
        near = self._samples.array()[low - self._first : high - self._first]
        blocks = [(low, near[None] / np.float32(FULL_SCALE))] if len(near) else []
        end = start + count
        moved = splice(
            iter(blocks),
            curve,
            rate_hz=SAMPLE_RATE_HZ,
            channels=1,
            start=start,
            pad_to=end,
            cut_at=end,
        )
        samples = np.concatenate([_to_16_bits(block).ravel() for block in moved])
        with path.open("wb") as file, wave.open(file, "wb") as wav:
            wav.setparams((1, 2, SAMPLE_RATE_HZ, count, "NONE", ""))
            wav.writeframes(samples.tobytes())
        return samples


def _to_16_bits(samples: Array) -> Array:
    return np.rint(samples * FULL_SCALE).clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
