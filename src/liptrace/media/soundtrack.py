"""Adds one audio track to an output: its packets where that is safe, or else written again."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import cast

import av
from av.stream import Stream

from liptrace.core.arrays import Floats
from liptrace.core.errors import InputError
from liptrace.core.offsets import OffsetCurve
from liptrace.media.encoders import SoundFormat, add_encoder, choose_encoding, depth_of
from liptrace.media.info import MediaInfo
from liptrace.media.output import Output, copied_packets, copy_labels
from liptrace.media.packets import Packet
from liptrace.media.samples import SampleReader, as_audio_frame
from liptrace.media.splice import ENDLESS, splice
from liptrace.media.survey import Extent
from liptrace.media.timeline import Timeline

# FFmpeg's decoders cut these to the sample where an MP4 edit list says.
CODECS_CUT_BY_EDIT_LIST = ("aac", "ac3", "eac3")
AC3_PACKET_SAMPLES = 1536
# The first packet heard needs the one before it.
LEAD_IN_PACKETS = 2


@dataclass(frozen=True)
class WrittenTrack:
    """`number` is the track's in the file that it came from; `codec` is the one it has now."""

    number: int
    is_moved: bool
    is_copied: bool
    codec: str
    is_external: bool = False

    def describe(self) -> str:
        name = "the separate sound" if self.is_external else f"audio track {self.number}"
        how = "its packets kept" if self.is_copied else f"written again as {self.codec}"
        return f"{name}: {'moved' if self.is_moved else 'not moved'}, {how}"


class Soundtrack:
    """One track of a source, on its way to an output. Call one of `keep`, `move` and `fit`."""

    def __init__(self, output: Output, info: MediaInfo, number: int, extents: list[Extent]) -> None:
        self._output, self._info = output, info
        self._track = info.require_audio(number)
        self._timeline = output.read(info)
        self._source = cast(
            av.AudioStream, self._timeline.container.streams[self._track.stream_index]
        )
        self._extent = extents[self._source.index]
        self._is_same_family = self._timeline.format == output.kind.family
        packet_samples = self._source.codec_context.frame_size or AC3_PACKET_SAMPLES
        self._packet_s = packet_samples / (self._track.rate_hz or 1)
        self._is_cut = self._source.index in self._timeline.cut_tracks
        # No holes, no splices and no change of rate.
        self._is_steady = not self._is_cut and self._extent.is_evenly_spaced(self._packet_s)
        self.stream: Stream

    def keep(self, *, may_lose_quality: bool = False) -> WrittenTrack:
        """Leaves the sound where it is on the clock."""
        kind, codec = self._output.kind, str(self._track.codec)
        is_held = codec in kind.sound_codecs or (codec == "vorbis" and kind.family == "matroska")
        has_same_suffix = self._info.path.suffix.lower() == self._output.target.suffix.lower()
        if self._is_same_family and not self._is_cut and (is_held or has_same_suffix):
            return self._copy()
        # AVI has no timestamps, so its sound must be laid out sample by sample.
        if is_held and self._is_steady and "avi" not in (kind.family, self._timeline.format):
            # Only an edit list can hide what comes before zero; others would delay every stream.
            return self._copy(from_s=-math.inf if kind.family == "mov" else 0.0)
        return self._rewrite(None, self._extent.end_s, may_lose_quality=may_lose_quality)

    def move(self, curve: OffsetCurve) -> WrittenTrack:
        """Move the sound along a curve, keeping its packets if an edit list can do it."""
        delay_s = curve.segments[0].offset_ms / 1000
        # An earlier cut would uncover sound that the source's edit list hides.
        earliest_cut_s = max(self._extent.first_s + self._packet_s, self._extent.start_s, 0)
        # Plain decoders ignore a late start and run through holes, but they do honour a cut.
        is_a_cut = (
            len(curve.segments) == 1
            and not curve.drift_ms_per_s
            and earliest_cut_s <= -delay_s < self._extent.last_s
            and self._is_steady
        )
        is_mov = self._is_same_family and self._output.kind.family == "mov"
        if is_a_cut and is_mov and self._track.codec in CODECS_CUT_BY_EDIT_LIST:
            return self._copy(delay_s=delay_s, from_s=-LEAD_IN_PACKETS * self._packet_s)
        return self._rewrite(curve, self._extent.end_s)

    def fit(self, curve: OffsetCurve, end_s: float) -> WrittenTrack:
        """Moves a separate recording, and cuts or pads it to end with the picture."""
        return self._rewrite(curve, end_s, is_external=True)

    @property
    def source_index(self) -> int:
        """The track's stream in its own file."""
        return self._source.index

    def _copy(self, *, delay_s: float = 0.0, from_s: float = -math.inf) -> WrittenTrack:
        self.stream = self._output.add_copy_of(self._source)
        copies = {self._source.index: self.stream}
        packets = copied_packets(self._timeline, copies, delay_s=delay_s, from_s=from_s)
        self._output.supplies.append(packets)
        return WrittenTrack(self._track.number, bool(delay_s), True, str(self._track.codec))

    def _rewrite(
        self,
        curve: OffsetCurve | None,
        end_s: float,
        *,
        is_external: bool = False,
        may_lose_quality: bool = False,
    ) -> WrittenTrack:
        reader = SampleReader(self._timeline, self._track)
        blocks = _blocks(self._timeline, reader)
        # The header's rate and layout can be wrong until something has been decoded.
        if (first_block := next(blocks, None)) is None:
            raise InputError(self._info.path, f"audio track {self._track.number} cannot be decoded")
        kind, rate_hz = self._output.kind, reader.rate_hz
        depth = depth_of(self._source.codec_context) or ("s16" if kind.family == "wav" else None)
        for tried_depth in (depth, None) if may_lose_quality else (depth,):
            source = SoundFormat(
                str(self._track.codec), rate_hz, reader.layout, tried_depth, self._extent.bits_per_s
            )
            if encoding := choose_encoding(source, kind):
                break
        else:
            quality = "lossless " if depth else ""
            raise self._output.cannot_hold(f"the {quality}sound of {self._track.describe()}")
        encoder, self.stream = add_encoder(self._output.container, kind, encoding)
        copy_labels(self._source, self.stream)
        # A delay that will be heard takes the place of the first samples.
        start = round(encoding.audible_delay_s * rate_hz)
        end = round(end_s * rate_hz)
        moved = splice(
            chain([first_block], blocks),
            curve or OffsetCurve.constant(0),
            rate_hz=rate_hz,
            channels=reader.layout.nb_channels,
            start=start,
            pad_to=end,
            cut_at=end if is_external else ENDLESS,
        )
        self._output.supplies.append(_encoded(encoder, self.stream, moved, rate_hz, start))
        return WrittenTrack(self._track.number, bool(curve), False, encoding.codec, is_external)


def _blocks(timeline: Timeline, reader: SampleReader) -> Iterator[tuple[int, Floats]]:
    for packet in timeline.packets_of(reader.stream):
        yield from reader.read(packet)


def _encoded(
    encoder: av.AudioStream, stream: Stream, blocks: Iterable[Floats], rate_hz: int, position: int
) -> Iterator[Packet]:
    def encode(sound: av.AudioFrame | None) -> Iterator[Packet]:
        packet: Packet
        for packet in encoder.encode(sound):
            packet.stream = stream
            yield packet

    # PCM packets are as long as the frames given, and players seek and interleave by packet.
    most, layout = rate_hz // 20, encoder.codec_context.layout.name
    for block in blocks:
        for first in range(0, block.shape[1], most):
            part = block[:, first : first + most]
            yield from encode(as_audio_frame(part, layout, rate_hz, position))
            position += part.shape[1]
    yield from encode(None)
