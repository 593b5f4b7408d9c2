"""An audio stream as the analysis takes it: one channel at 16 kHz."""

from collections.abc import Iterator

import av
import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import SAMPLE_RATE_HZ, Sound
from liptrace.media.info import AudioTrack
from liptrace.media.packets import Packet
from liptrace.media.samples import SampleReader, as_audio_frame
from liptrace.media.timeline import Timeline

MEMORY_PER_BLOCK = 0.8
CANCELLING_CORRELATION = -0.5


class Downmix:
    """A weighted sum that favours the centre, and turns round channels that would cancel."""

    def __init__(self, layout: av.AudioLayout) -> None:
        share = 1 / layout.nb_channels
        weights = [1 if channel.name == "FC" else share for channel in layout.channels]
        self._weights = np.array(weights, np.float32)
        self._products = np.zeros((layout.nb_channels, layout.nb_channels))

    def __call__(self, block: Floats) -> Floats:
        if len(block) == 1:
            return block[0]
        # einsum, since BLAS would wake its own threads for this.
        self._products = MEMORY_PER_BLOCK * self._products + np.einsum("in,jn->ij", block, block)
        levels = np.sqrt(np.diag(self._products))
        loudest = np.argmax(levels * np.abs(self._weights))
        agreement = self._products[loudest] * np.sign(self._weights * self._weights[loudest])
        self._weights[agreement < CANCELLING_CORRELATION * levels * levels[loudest]] *= -1
        return np.einsum("i,in->n", self._weights, block)


class MonoConverter:
    """Takes (channels, n) blocks that touch, from `first_sample` at their own rate on."""

    def __init__(self, layout: av.AudioLayout, rate_hz: int, first_sample: int) -> None:
        self._downmix, self._rate_hz = Downmix(layout), rate_hz
        # FFmpeg's resampler holds its delay back: output sample 0 is at input sample 0.
        self._resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE_HZ, threads=1)
        self.next_sample = round(first_sample * SAMPLE_RATE_HZ / rate_hz)

    def convert(self, block: Floats | None) -> Iterator[Sound]:
        """The mono sound that this block completes. None ends the stream."""
        sound = None
        if block is not None:
            sound = as_audio_frame(self._downmix(block)[None], "mono", self._rate_hz)
        if parts := [part.to_ndarray()[0] for part in self._resampler.resample(sound) if part]:
            piece = Sound(self.next_sample, np.concatenate(parts))
            self.next_sample += len(piece.samples)
            yield piece


class MonoReader:
    """Takes a track's packets, and gives mono sound on the clock."""

    def __init__(self, timeline: Timeline, track: AudioTrack) -> None:
        self._reader = SampleReader(timeline, track)
        self.stream = self._reader.stream
        self._converter: MonoConverter | None = None

    def read(self, packet: "Packet | None") -> Iterator[Sound]:
        """The pieces that this packet completes. None ends the stream."""
        reader = self._reader
        for first_sample, block in reader.read(packet):
            if self._converter is None:
                self._converter = MonoConverter(reader.layout, reader.rate_hz, first_sample)
            yield from self._converter.convert(block)
        if packet is None and self._converter:
            yield from self._converter.convert(None)
