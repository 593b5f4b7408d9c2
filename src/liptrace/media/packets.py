"""Small helpers for PyAV's streams and packets."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

Packet: TypeAlias = "av.Packet[Any]"

MOST_READ_ERRORS_IN_A_ROW = 100


def tick_s(stream: Stream) -> float:
    """The unit of a stream's timestamps."""
    return float(stream.time_base or 1)


def is_cover_art(stream: Stream) -> bool:
    """Whether a video stream is only a cover or thumbnails."""
    return bool(stream.disposition & (Disposition.attached_pic | Disposition.timed_thumbnails))


def is_timed(stream: Stream) -> bool:
    """Whether a stream is moving picture or sound, which set the clock."""
    return stream.type in ("video", "audio") and not is_cover_art(stream)


def origin_of(streams: Sequence[Stream]) -> float:
    """The timestamp, in seconds, at which the earliest of these streams starts."""
    return min((s.start_time * tick_s(s) for s in streams if s.start_time is not None), default=0)


def readable_packets(container: InputContainer, streams: Sequence[Stream]) -> Iterator[Packet]:
    """Packets with data in them, reading on past errors while that gets anywhere."""
    errors = 0
    while errors < MOST_READ_ERRORS_IN_A_ROW:
        try:
            for packet in container.demux(list(streams)):
                if packet.size:
                    errors = 0
                    yield packet
                elif packet.dts is None and packet.pts is None and packet.pos is None:
                    break  # PyAV's mark for the end of the file.
            return
        except av.ExitError:
            return  # A live source has timed out.
        except (av.FFmpegError, OSError):
            errors += 1


def shift_packet(packet: Packet, ticks: int) -> None:
    """Delay a packet's timestamps, in place."""
    if packet.pts is not None:
        packet.pts += ticks
    if packet.dts is not None:
        packet.dts += ticks


def revealed(packet: Packet) -> Packet:
    """A copy of a packet that an edit list hides, whose output the decoder will keep."""
    copy: Packet = av.Packet(bytes(packet))
    copy.stream, copy.time_base, copy.duration = packet.stream, packet.time_base, packet.duration
    copy.pts, copy.dts, copy.is_keyframe = packet.pts, packet.dts, packet.is_keyframe
    return copy
