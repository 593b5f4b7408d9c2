"""A file's packets on the one clock, with broken timestamps repaired and losses counted."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain

import av
from av.container import InputContainer
from av.format import Flags as FormatFlags
from av.stream import Stream

from liptrace.media.edit_lists import find_cut_tracks
from liptrace.media.info import MediaInfo
from liptrace.media.packets import (
    Packet,
    is_timed,
    origin_of,
    readable_packets,
    shift_packet,
    tick_s,
)
from liptrace.media.source import format_of, open_input

LONGEST_PLAIN_GAP_S = 0.5
LONGEST_STEP_BACK_S = 5.0
# A longer pause in every stream at once is a broken or restarted clock, not a stall.
LONGEST_STALL_S = 900.0
LONGEST_BROADCAST_STALL_S = 10.0
TRUNCATION_TOLERANCE_S = 0.25
DAMAGE_REACH_S = 1.0
# A packet with no duration is taken to last as long as the one before, up to this.
LONGEST_GUESS_S = 0.1
# More than a cluster's header lies between two Matroska blocks only if the demuxer skipped damage.
MOST_BYTES_BETWEEN_BLOCKS = 256
FORMATS_WITH_TRUE_DURATION = ("mov", "matroska", "avi", "flv", "flac")


@dataclass
class StreamClock:
    """One stream's progress. `recent_s` and `duration_s` are of its last packets."""

    tick_s: float
    origin_s: float
    is_timed: bool
    shift_s: float = 0.0
    recent_s: deque[float] = field(default_factory=lambda: deque(maxlen=2))
    duration_s: float = 0.0
    shown_until_s: float = 0.0
    lost_s: float = 0.0
    last_gap_s: float = 0.0
    last_gap_end_s: float = 0.0

    def seconds(self, ticks: int) -> float:
        """A timestamp's time on the clock."""
        return ticks * self.tick_s - self.origin_s


class Timeline:
    """Reads all of a programme's `streams`, so that every pass over a file agrees on times."""

    def __init__(self, container: InputContainer, info: MediaInfo) -> None:
        self.container = container
        self.streams = [s for s in container.streams if s.index not in info.other_programmes]
        self.format = format_of(container)
        self.is_live = info.is_live
        has_edits = self.format == "mov" and not info.is_live
        self.cut_tracks = find_cut_tracks(info.path, container) if has_edits else {}
        timed = [stream for stream in self.streams if is_timed(stream)]
        self.origin_s = origin_of(timed)
        self.clocks = [StreamClock(tick_s(s), self.origin_s, s in timed) for s in container.streams]
        is_broadcast = FormatFlags.ts_discont in FormatFlags(container.format.flags)
        self._longest_stall_s = LONGEST_BROADCAST_STALL_S if is_broadcast else LONGEST_STALL_S
        self._most_back_s = LONGEST_PLAIN_GAP_S if is_broadcast else LONGEST_STEP_BACK_S
        if self.format == "mov":
            self._most_back_s = math.inf  # Each cut in an edit list steps back to a key frame.
        self._shift_s = 0.0
        self._known_shifts_s = deque([0.0], maxlen=4)
        self._next_byte: int | None = None
        self._suspect_until_s = -math.inf
        self._reached_s = 0.0

    def seek(self, stream: Stream, time_s: float) -> None:
        """Goes to a key frame near that time. Call it before `packets`."""
        self.container.seek(round((time_s + self.origin_s) / tick_s(stream)), stream=stream)
        self._longest_stall_s = math.inf

    def packets(self) -> Iterator[Packet]:
        """Every packet. `clocks[packet.stream.index].seconds` reads its timestamps."""
        for packet in self._edited_packets():
            clock = self.clocks[packet.stream_index]
            if self.format == "matroska":
                self._notice_skipped_bytes(packet)
            if not clock.is_timed:
                clock.shift_s = self._shift_s
            elif packet.dts is not None:
                self._follow(
                    clock, clock.seconds(packet.dts), (packet.duration or 0) * clock.tick_s
                )
            if clock.shift_s:
                shift_packet(packet, round(clock.shift_s / clock.tick_s))
            if packet.pts is not None and not packet.is_discard:
                end_s = clock.seconds(packet.pts + (packet.duration or 0))
                clock.shown_until_s = max(clock.shown_until_s, end_s)
            if packet.is_corrupt:
                # A clean splice raises this flag too: only a gap or the decoder proves a loss.
                packet.is_corrupt = False
                self._notice_damage()
            yield packet

    def _edited_packets(self) -> Iterator[Packet]:
        for packet in readable_packets(self.container, self.streams):
            track = self.cut_tracks.get(packet.stream_index)
            if (placed := track.place(packet) if track else packet) is not None:
                yield placed

    def packets_of(self, stream: Stream) -> Iterator["Packet | None"]:
        """One stream's packets, then the None that flushes its decoder."""
        yield from (packet for packet in self.packets() if packet.stream is stream)
        yield None

    def packets_from(self, stream: Stream, time_s: float) -> Iterator["Packet | None"]:
        """The same, from the last key frame that is shown by that time."""
        clock, packets = self.clocks[stream.index], self.packets_of(stream)
        held: list[Packet | None] = []
        for packet in packets:
            held.append(packet)
            if packet is None or packet.pts is None or clock.seconds(packet.pts) > time_s:
                break
            if packet.is_keyframe and not packet.is_discard:
                held = [packet]
        return chain(held, packets)

    def report_loss(self, stream: Stream, lost_s: float) -> None:
        """For decoders, which find damage that the container does not show."""
        self.clocks[stream.index].lost_s += lost_s
        self._notice_damage()

    def _notice_damage(self) -> None:
        """Gaps just before or after a sign of damage are losses; any others are stalls."""
        self._suspect_until_s = self._reached_s + DAMAGE_REACH_S
        for clock in self.clocks:
            if clock.last_gap_end_s > self._reached_s - DAMAGE_REACH_S:
                clock.lost_s, clock.last_gap_s = clock.lost_s + clock.last_gap_s, 0.0

    def _notice_skipped_bytes(self, packet: Packet) -> None:
        if packet.pos is None or packet.pos < 0:
            return
        if self._next_byte and packet.pos - self._next_byte > MOST_BYTES_BETWEEN_BLOCKS:
            self._notice_damage()
        # Laced packets share one position.
        self._next_byte = max(packet.pos, self._next_byte or 0) + packet.size
        if packet.has_sidedata("matroska_block_additional"):
            self._next_byte = None

    def _follow(self, clock: StreamClock, stamp_s: float, duration_s: float) -> None:
        expected_s = clock.recent_s[-1] + clock.duration_s if clock.recent_s else self._reached_s
        gap_s = stamp_s + clock.shift_s - expected_s
        old_shift_s = clock.shift_s
        if abs(gap_s) > LONGEST_PLAIN_GAP_S:
            self._shift_s = clock.shift_s = self._repair_jump(clock, stamp_s, expected_s - stamp_s)
        if clock.duration_s and gap_s > clock.duration_s / 2 and clock.shift_s == old_shift_s:
            if expected_s < self._suspect_until_s:
                clock.lost_s += gap_s
            else:
                clock.last_gap_s, clock.last_gap_end_s = gap_s, expected_s + gap_s
        clock.recent_s.append(stamp_s + clock.shift_s)
        # A step back, where two joined parts overlap, says nothing of a packet's length.
        interval_s = clock.recent_s[-1] - clock.recent_s[0]
        if duration_s or interval_s >= 0:
            clock.duration_s = duration_s or min(interval_s, LONGEST_GUESS_S)
        self._reached_s = max(self._reached_s, stamp_s + clock.shift_s + duration_s)

    def _repair_jump(self, clock: StreamClock, stamp_s: float, seamless_shift_s: float) -> float:
        """The shift for a stream whose timestamps have jumped."""
        time_s = stamp_s + clock.shift_s
        # Two packets back, since the last one alone may have been wrong.
        back_s = min(clock.recent_s, default=time_s) - time_s
        is_break = time_s > self._reached_s + self._longest_stall_s or back_s > self._most_back_s
        # Streams that jump together must get one shift, or they would lose their sync.
        known_s = min(self._known_shifts_s, key=lambda shift_s: abs(shift_s - seamless_shift_s))
        reach_s = LONGEST_BROADCAST_STALL_S if is_break else LONGEST_PLAIN_GAP_S
        if known_s != clock.shift_s and abs(known_s - seamless_shift_s) <= reach_s:
            return known_s
        if not is_break:
            return clock.shift_s
        self._known_shifts_s.append(seamless_shift_s)
        return seamless_shift_s

    def lost_s(self, stream: Stream) -> float:
        """Seconds of a stream that were damaged or cut off, once the packets have run out."""
        clock = self.clocks[stream.index]
        if not self._is_truncated():
            return clock.lost_s
        return clock.lost_s + max(self._declared_end_s(stream) - clock.shown_until_s, 0.0)

    def _is_truncated(self) -> bool:
        if self.format not in FORMATS_WITH_TRUE_DURATION or self._shift_s:
            return False
        streams = [s for s in self.container.streams if self.clocks[s.index].is_timed]
        declared_s = max(map(self._declared_end_s, streams))
        shown = [s for s in self.container.streams if s in streams or s.type == "subtitle"]
        reached_s = max(self.clocks[stream.index].shown_until_s for stream in shown)
        return declared_s - reached_s > TRUNCATION_TOLERANCE_S

    def _declared_end_s(self, stream: Stream) -> float:
        clock = self.clocks[stream.index]
        if self.format == "avi" and (videos := self.container.streams.video):
            # FFmpeg shortens an AVI's duration to fit the file's size, but not its frame count.
            return self.clocks[videos[0].index].seconds(videos[0].frames)
        if self.format == "mov" and stream.duration:
            return clock.seconds((stream.start_time or 0) + stream.duration)
        return (self.container.duration or 0) / av.time_base - max(self.origin_s, 0.0)


@contextmanager
def open_timeline(info: MediaInfo) -> Iterator[Timeline]:
    """Start a pass over a probed file."""
    with open_input(info.path) as container:
        yield Timeline(container, info)
