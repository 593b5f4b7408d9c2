"""Reads which streams of an MPEG transport stream belong to which programme.

PyAV tells this only from version 19, which Python 3.11 cannot install.
"""

import re
from collections import defaultdict
from pathlib import Path

from liptrace.media.source import open_file

# As far as FFmpeg looks for streams.
SEARCHED_BYTES = 5_000_000
# M2TS and DVB put up to 16 more bytes between packets.
PACKET = re.compile(rb"\x47(.{187})(?=\x47|.{4}\x47|.{16}\x47|\Z)", re.DOTALL)
PROGRAMME_MAP_TABLE = 2


def read_programmes(path: Path, wanted: set[int]) -> list[set[int]]:
    """The packet identifiers (PIDs) of each programme's streams, in order of programme number.

    Reading stops once all the `wanted` PIDs have been found.
    """
    with open_file(path) as file:
        head = file.read(SEARCHED_BYTES)
    programmes: dict[int, set[int]] = defaultdict(set)
    sections: dict[int, bytes] = {}
    for packet in (match[1] for match in PACKET.finditer(head)):
        pid, is_start = _bits(packet, 0, 13), packet[0] & 0x40
        payload = packet[4 + packet[3] :] if packet[2] & 0x20 else packet[3:]
        if is_start and payload:
            sections[pid] = payload[1 + payload[0] :]
        elif pid in sections:
            sections[pid] += payload
        else:
            continue
        section = sections.pop(pid)
        # Picture and sound start with 00 00 01, so they never look like this table.
        if len(section) < 3 or section[0] != PROGRAMME_MAP_TABLE:
            continue
        if len(section) < (end := 3 + _bits(section, 1, 12)):
            sections[pid] = section
            continue
        position = 12 + _bits(section, 10, 12)
        while position + 5 <= end - 4:  # A checksum ends the table.
            programmes[_bits(section, 3, 16)].add(_bits(section, position + 1, 13))
            position += 5 + _bits(section, position + 3, 12)
        if wanted <= set().union(*programmes.values()):
            break
    return [pids for _, pids in sorted(programmes.items())]


def _bits(data: bytes, position: int, count: int) -> int:
    """The lowest `count` bits of the two bytes at a position."""
    return int.from_bytes(data[position : position + 2]) & ((1 << count) - 1)
