"""A quick pass over a file's packets, for what its header does not say or cannot be trusted on."""

import math
from dataclasses import dataclass

from liptrace.media.info import MediaInfo
from liptrace.media.timeline import open_timeline

EVEN_WITHIN_S = 0.0015


@dataclass
class Extent:
    """One stream's packets. `first_s` and `last_s` are decoding times; the others are as shown."""

    first_s: float = math.inf
    last_s: float = -math.inf
    start_s: float = math.inf
    end_s: float = 0.0
    longest_step_s: float = 0.0
    count: int = 0
    size_bytes: int = 0

    @property
    def bits_per_s(self) -> float:
        return 8 * self.size_bytes / (self.end_s - self.first_s) if self.end_s > self.first_s else 0

    def has_even_steps_of(self, step_s: float) -> bool:
        slip_s = self.last_s - self.first_s - (self.count - 1) * step_s
        return max(abs(slip_s), self.longest_step_s - step_s) < EVEN_WITHIN_S


def survey(info: MediaInfo) -> list[Extent]:
    """One extent for each stream, by its index."""
    with open_timeline(info) as timeline:
        extents = [Extent() for _ in timeline.container.streams]
        for packet in timeline.packets():
            extent, clock = extents[packet.stream_index], timeline.clocks[packet.stream_index]
            extent.size_bytes += packet.size
            extent.end_s = clock.shown_until_s
            if packet.pts is not None:
                extent.start_s = min(extent.start_s, clock.seconds(packet.pts))
            if packet.dts is not None:
                time_s = clock.seconds(packet.dts)
                if extent.count:
                    extent.longest_step_s = max(extent.longest_step_s, time_s - extent.last_s)
                extent.first_s, extent.last_s = min(extent.first_s, time_s), time_s
                extent.count += 1
        return extents
