"""An output file: streams are added, each with a lazy supply of packets, then all are merged."""

import heapq
import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

import av
from av.container import InputContainer
from av.stream import Stream

from liptrace.core.errors import OutputError
from liptrace.media.containers import CONTAINERS
from liptrace.media.info import MediaInfo
from liptrace.media.packets import Packet, shift_packet
from liptrace.media.source import TAG_DECODING, open_input
from liptrace.media.timeline import Timeline, open_timeline

# Called with the seconds of the recording written so far.
WriteProgress: TypeAlias = Callable[[float], None]

PROGRESS_STEP_S = 0.5


class Output:
    """A file being written. Each of `supplies` gives packets in order of time."""

    def __init__(self, target: Path, inputs: ExitStack, options: Mapping[str, str]) -> None:
        self.target = target
        self.kind = CONTAINERS[target.suffix.lower()]
        self.container = av.open(
            f"file:{target}",
            "w",
            self.kind.muxer,
            container_options={**self.kind.options, **options},
            **TAG_DECODING,
        )
        self.supplies: list[Iterable[Packet]] = []
        self._inputs = inputs

    def read(self, info: MediaInfo) -> Timeline:
        """A pass of its own for one supply: sound may be taken minutes away from its picture."""
        return self._inputs.enter_context(open_timeline(info))

    def read_as_stored(self, info: MediaInfo) -> InputContainer:
        """Another pass, which ignores edit lists."""
        return self._inputs.enter_context(open_input(info.path, as_stored=True))

    def cannot_hold(self, what: str, better: str = "") -> OutputError:
        """The error for something that this kind of file has no place for."""
        better = better.lower()
        if better == self.target.suffix.lower() or better not in CONTAINERS:
            better = ".mov" if self.kind.muxer == "matroska" else ".mkv"
        cause = f"a {self.target.suffix} file cannot hold {what}; try {better}"
        return OutputError(self.target, cause)

    def add_copy_of(self, source: Stream) -> Stream:
        """Add a stream for another stream's packets."""
        try:
            copy: Stream = self.container.add_stream_from_template(source, opaque=True)
        except ValueError as error:
            raise self.cannot_hold(f"the source's {source.name} {source.type}") from error
        copy_labels(source, copy)
        return copy

    def write(self, on_progress: WriteProgress | None) -> None:
        """Write all the supplies, interleaved by time."""
        self.container.start_encoding()
        reported_s = 0.0
        for packet in heapq.merge(*self.supplies, key=_time_s):
            time_s = _time_s(packet)
            self.container.mux(packet)
            if on_progress and time_s >= reported_s + PROGRESS_STEP_S:
                on_progress(reported_s := time_s)


@contextmanager
def open_output(target: Path, options: Mapping[str, str] | None = None) -> Iterator[Output]:
    """Create a file of the kind that its suffix names. FFmpeg's errors become `OutputError`."""
    try:
        with ExitStack() as inputs:
            output = Output(target, inputs, options or {})
            try:
                yield output
            except BaseException:
                # A second failure, in the trailer, must not hide the first.
                with suppress(av.FFmpegError):
                    output.container.close()
                raise
            output.container.close()
    except av.FFmpegError as error:
        raise OutputError(target, f"cannot be written: {error.strerror}") from error


def copy_labels(source: Stream, copy: Stream) -> None:
    """Copy a stream's flags and tags."""
    copy.disposition = source.disposition
    copy.metadata.update(source.metadata)
    # MP4 calls a track's title its name, and only writes it from a title.
    if "name" in copy.metadata:
        copy.metadata.setdefault("title", copy.metadata.pop("name"))


def copied_packets(
    timeline: Timeline,
    copies: Mapping[int, Stream],
    *,
    delay_s: float = 0.0,
    from_s: float = -math.inf,
) -> Iterator[Packet]:
    """The packets of the streams with these indices, stamped with clock time, for their copies."""
    last_ticks: dict[int, int] = {}
    for packet in _needed_packets(timeline, copies):
        index, clock = packet.stream_index, timeline.clocks[packet.stream_index]
        if timeline.format == "avi":
            packet.pts = packet.dts
        shift_packet(packet, round((delay_s - clock.origin_s) / clock.tick_s))
        if packet.pts is not None and packet.pts * clock.tick_s < from_s:
            continue
        if packet.dts is not None:
            # Muxers refuse the small overlaps that a splice leaves.
            packet.dts = last_ticks[index] = max(packet.dts, last_ticks.get(index, -(2**62)) + 1)
            if packet.pts is not None:
                packet.pts = max(packet.pts, packet.dts)
        packet.stream = copies[index]
        yield packet


def _needed_packets(timeline: Timeline, indices: Container[int]) -> Iterator[Packet]:
    """Leaves out what an edit list hides, unless what is shown is decoded from it."""
    hidden: dict[int, list[Packet]] = {}
    for packet in timeline.packets():
        if (index := packet.stream_index) not in indices:
            continue
        if not packet.is_discard:
            yield from hidden.pop(index, ())
            yield packet
        elif packet.stream.type == "video" or timeline.clocks[index].seconds(packet.pts or 0) < 0:
            hidden.setdefault(index, []).append(packet)


def _time_s(packet: Packet) -> float:
    return float(((packet.pts or 0) if packet.dts is None else packet.dts) * packet.time_base)
