"""Decodes an audio stream into blocks of samples that touch, at its own rate and layout."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import cast

import av
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.media.info import AudioTrack
from liptrace.media.packets import Packet
from liptrace.media.placement import Placer
from liptrace.media.timeline import Timeline

BLOCK_S, LIVE_BLOCK_S = 0.5, 0.1
# Float files may pass full scale, but anything beyond this is damage, and would overflow later.
LOUDEST_SAMPLE = 2.0**16


def as_floats(sound: av.AudioFrame) -> Floats:
    """(channels, n), full scale at 1, in a type wide enough to lose nothing."""
    kind = sound.format
    # Most codecs give this, and PyAV's own conversion of it takes as long as the decoding.
    if kind.name == "fltp":
        planes = (memoryview(plane) for plane in sound.planes)
        return np.array([np.frombuffer(plane, np.float32, sound.samples) for plane in planes])
    values: Array = sound.to_ndarray()
    return at_full_scale(values.reshape(sound.samples, -1).T if kind.is_packed else values)


def at_full_scale(values: Array) -> Floats:
    """Samples of any type as floats, with full scale at 1."""
    if values.dtype.kind == "f":
        return values
    scaled = values.astype(np.result_type(values, np.float32)) / 2 ** (8 * values.itemsize - 1)
    return scaled - 1 if values.dtype.kind == "u" else scaled


def as_audio_frame(
    block: Floats, layout: str, rate_hz: int, first_sample: int | None = None
) -> av.AudioFrame:
    """(channels, n) samples as a frame for PyAV."""
    packed: Array = np.ascontiguousarray(block.T, np.float64).reshape(1, -1)
    sound = av.AudioFrame.from_ndarray(packed, "dbl", layout)
    sound.sample_rate, sound.time_base, sound.pts = rate_hz, Fraction(1, rate_hz), first_sample
    return sound


class SampleReader:
    """`rate_hz` and `layout` are those of the first sound decoded; later changes are converted."""

    def __init__(self, timeline: Timeline, track: AudioTrack) -> None:
        self.stream = cast(av.AudioStream, timeline.container.streams[track.stream_index])
        self._timeline = timeline
        self._clock = timeline.clocks[self.stream.index]
        self._codec = self.stream.codec_context
        self._codec.thread_count = 1
        self._tick_s = self.stream.time_base or Fraction(1)
        self.rate_hz, self.layout = self._codec.sample_rate, self._codec.layout
        self._kind: tuple[int, str, str] | None = None
        self._converter: av.AudioResampler | None = None
        self._placer = Placer(self.rate_hz)
        self._pieces: list[Floats] = []
        self._block_s = LIVE_BLOCK_S if timeline.is_live else BLOCK_S
        self._pending = 0
        self._delivered = 0

    def read(self, packet: "Packet | None") -> Iterator[tuple[int, Floats]]:
        """The (first sample, block) pairs that this packet completes. None ends the stream."""
        try:
            sounds = self._codec.decode(packet)
        except av.FFmpegError:
            sounds = []
            if packet is not None:
                self._timeline.report_loss(self.stream, (packet.duration or 0) * self._clock.tick_s)
        # MPEG-TS stamps only some packets, and FFmpeg's guesses go wrong after a change of rate.
        is_guessed = self._timeline.format == "mpegts" and packet is not None and packet.pos is None
        for sound in sounds:
            if is_guessed and self._converter:
                sound.pts = None
            yield from self._place(self._conform(sound))
        if packet is None:
            yield from self._place(self._flush_converter())
            yield from self._gather(self._placer.finish())
            if self._pending:
                yield self._take_block()

    def _conform(self, sound: av.AudioFrame) -> list[av.AudioFrame]:
        kind = (sound.sample_rate, sound.layout.name, sound.format.name)
        sounds = []
        if self._kind is None:
            self.rate_hz, self.layout = sound.sample_rate, sound.layout
            self._placer = Placer(self.rate_hz)
        elif kind != self._kind:
            sounds = self._flush_converter()
            if kind[:2] != (self.rate_hz, self.layout.name):
                self._converter = av.AudioResampler("flt", self.layout, self.rate_hz, threads=1)
        self._kind = kind
        sound.time_base = self._tick_s
        return sounds + (self._converter.resample(sound) if self._converter else [sound])

    def _flush_converter(self) -> list[av.AudioFrame]:
        converter, self._converter = self._converter, None
        return converter.resample(None) if converter else []

    def _place(self, sounds: list[av.AudioFrame]) -> Iterator[tuple[int, Floats]]:
        for sound in sounds:
            time_s, samples = sound.time, as_floats(sound)
            if time_s is not None and (cut := self._timeline.cut_tracks.get(self.stream.index)):
                # A cut falls inside a packet.
                first, stop = (max(round((s - time_s) * self.rate_hz), 0) for s in cut.span_s)
                time_s, samples = time_s + first / self.rate_hz, samples[:, first:stop]
            if samples.size:
                clock_s = None if time_s is None else time_s - self._clock.origin_s
                yield from self._gather(self._placer.add(clock_s, samples))

    def _gather(self, pieces: Iterable[Floats]) -> Iterator[tuple[int, Floats]]:
        for piece in pieces:
            self._pieces.append(piece)
            self._pending += piece.shape[1]
            if self._pending >= self._block_s * self.rate_hz:
                yield self._take_block()

    def _take_block(self) -> tuple[int, Floats]:
        block = np.concatenate(self._pieces, axis=1)
        block[~(np.abs(block) <= LOUDEST_SAMPLE)] = 0
        first_sample = (self._placer.first_sample or 0) + self._delivered
        self._delivered += self._pending
        self._pieces, self._pending = [], 0
        return first_sample, block
