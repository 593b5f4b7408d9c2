"""A quick pass over a file's packets, for what its header does not say or cannot be trusted on."""

import math
from array import array
from dataclasses import dataclass, field

from liptrace.media.info import MediaInfo
from liptrace.media.timeline import open_timeline

EVEN_WITHIN_S = 0.0015


@dataclass
class Extent:
    """One stream's packets. `first_s` and `last_s` are decoding times; the others are as shown.

    `frame_times_s` has each frame shown, in the order stored from the first key frame on, with NaN
    where the file gives no usable time. It `is_trimmed` if an edit list hides packets after time 0.
    """

    first_s: float = math.inf
    last_s: float = -math.inf
    start_s: float = math.inf
    end_s: float = 0.0
    longest_interval_s: float = 0.0
    count: int = 0
    size_bytes: int = 0
    frame_times_s: "array[float]" = field(default_factory=lambda: array("d"))
    is_trimmed: bool = False

    @property
    def bits_per_s(self) -> float:
        return 8 * self.size_bytes / (self.end_s - self.first_s) if self.end_s > self.first_s else 0

    def is_evenly_spaced(self, interval_s: float) -> bool:
        """Whether the packets come at this interval throughout."""
        slip_s = self.last_s - self.first_s - (self.count - 1) * interval_s
        return max(abs(slip_s), self.longest_interval_s - interval_s) < EVEN_WITHIN_S


def survey(info: MediaInfo) -> list[Extent]:
    """One extent for each stream, by its index."""
    with open_timeline(info) as timeline:
        extents = [Extent() for _ in timeline.container.streams]
        videos = {stream.index for stream in timeline.container.streams.video}
        decodable: set[int] = set()
        latest_ticks: dict[int, int] = {}
        for packet in timeline.packets():
            index = packet.stream_index
            extent, clock = extents[index], timeline.clocks[index]
            if index in videos and packet.is_keyframe:
                decodable.add(index)
            if index in decodable and not packet.is_discard:
                ticks = packet.dts if timeline.format == "avi" else packet.pts
                if packet.dts is not None and index not in timeline.cut_tracks:
                    # The frames that overlap at a splice have no time of their own.
                    if packet.dts <= latest_ticks.get(index, -math.inf):
                        ticks = None
                    latest_ticks[index] = max(packet.dts, latest_ticks.get(index, packet.dts))
                extent.frame_times_s.append(math.nan if ticks is None else clock.seconds(ticks))
            extent.size_bytes += packet.size
            extent.end_s = clock.shown_until_s
            if packet.pts is not None and packet.is_discard:
                extent.is_trimmed |= clock.seconds(packet.pts) >= 0
            elif packet.pts is not None:
                extent.start_s = min(extent.start_s, clock.seconds(packet.pts))
            if packet.dts is not None:
                time_s = clock.seconds(packet.dts)
                if extent.count:
                    extent.longest_interval_s = max(
                        extent.longest_interval_s, time_s - extent.last_s
                    )
                extent.first_s, extent.last_s = min(extent.first_s, time_s), time_s
                extent.count += 1
        return extents
