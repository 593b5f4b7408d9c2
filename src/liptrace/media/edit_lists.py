"""MP4 and MOV edit lists, which say what parts of a track are shown, and when.

FFmpeg delivers the right packets, and flags those that are hidden. But after a cut it times them
by the first packet that it keeps, which puts picture and sound as much as several frames apart.
"""

import struct
from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from av.container import InputContainer

from liptrace.core.errors import InputError
from liptrace.media.boxes import Box, read_movie, tracks_of
from liptrace.media.packets import Packet, revealed, shift_packet
from liptrace.media.source import open_input

EMPTY = -1
NORMAL_SPEED = 1 << 16
CHANGES_SPEED = "has an edit list that changes its speed; export it as a plain video"


class Edit(NamedTuple):
    """Shows the stored samples from `media_s` on, from `start_s` to `end_s` of the movie.

    One that `is_pause` shows nothing new, though FFmpeg plays the track's beginning in it.
    """

    start_s: Fraction
    end_s: Fraction
    media_s: Fraction
    speed: int = NORMAL_SPEED
    is_pause: bool = False

    @property
    def shift_s(self) -> Fraction:
        """What is added to a stored time to give the movie's."""
        return self.start_s - self.media_s


def read_edits(movie: Box) -> dict[int, list[Edit]]:
    """Each track's edits, from the first that shows something, by track id."""
    header = movie.find("mvhd")
    # FFmpeg applies no cuts to a fragmented file.
    if not header or not header.first_number or movie.find("mvex"):
        return {}
    edits: dict[int, list[Edit]] = {}
    for track_id, track in tracks_of(movie).items():
        table, media_hz = track.find("edts/elst"), track["mdia/mdhd"].first_number
        if not table or not media_hz:
            continue
        row, rows = struct.Struct(">Qqi" if table.is_long else ">Iii"), table.data[8:]
        end_s = Fraction(0)
        for length, media, speed in row.iter_unpack(rows[: len(rows) // row.size * row.size]):
            start_s, end_s = end_s, end_s + Fraction(length, header.first_number)
            if length and (media != EMPTY or track_id in edits):
                edit = Edit(
                    start_s, end_s, Fraction(max(media, 0), media_hz), speed, media == EMPTY
                )
                edits.setdefault(track_id, []).append(edit)
    return edits


def write_edits(movie: Box, track: Box, edits: Iterable[Edit]) -> None:
    """Replace a track's edit list, and set its length and the movie's to match."""
    movie_hz, media_hz = movie["mvhd"].first_number, track["mdia/mdhd"].first_number
    rows, end = [], 0
    for edit in edits:
        if (start := max(round(edit.start_s * movie_hz), end)) > end:
            rows.append((start - end, EMPTY, NORMAL_SPEED))
        end = round(edit.end_s * movie_hz)
        rows.append((end - start, max(round(edit.media_s * media_hz), 0), edit.speed))
    table = struct.pack(">B3xI", 1, len(rows)) + b"".join(struct.pack(">Qqi", *r) for r in rows)
    track.children = [box for box in track.children if box.kind != "edts"]
    track.children.insert(1, Box("edts", children=[Box("elst", table)]))
    track["tkhd"].set_duration(end)
    movie["mvhd"].set_duration(max(t["tkhd"].duration for t in tracks_of(movie).values()))


class CutTrack:
    """Corrects the times of a track with several edits.

    `span_s` is that of the last packet's edit, and `is_after_cut` says if it was that edit's first.
    """

    def __init__(self, edits: Sequence[Edit], tick_s: float, stored_ticks: dict[int, int]) -> None:
        self._tick_s, self._stored_ticks = tick_s, stored_ticks
        self._edits = [(round(e.shift_s / tick_s), float(e.start_s), float(e.end_s)) for e in edits]
        self._is_pause = [edit.is_pause for edit in edits]
        self._edit_by_shift: dict[tuple[int, bool], int] = {}
        self.span_s = self._edits[0][1:]
        self.is_after_cut = False
        self._last: tuple[int, int] | None = None

    def place(self, packet: Packet) -> "Packet | None":
        """The packet at its true time, or None if it falls in a pause."""
        stored = self._stored_ticks.get(packet.pos or 0)
        if stored is None or packet.dts is None or packet.pts is None:
            return packet
        given_shift = packet.dts - stored
        index = self._edit_of(packet.pts - given_shift, given_shift, packet.is_discard)
        if self._is_pause[index]:
            return None
        if self._last:
            self.is_after_cut = given_shift != self._last[0] or stored <= self._last[1]
        self._last = given_shift, stored
        shift, start_s, end_s = self._edits[index]
        shift_packet(packet, shift - given_shift)
        self.span_s = start_s, end_s
        # FFmpeg hides the whole packet of sound in which an edit starts.
        is_partly_shown = packet.pts < start_s / self._tick_s < packet.pts + (packet.duration or 0)
        if packet.is_discard and is_partly_shown and packet.stream.type == "audio":
            return revealed(packet)
        return packet

    def _edit_of(self, pts: int, given_shift: int, is_hidden: bool) -> int:
        """The edit that moves its samples most nearly as FFmpeg did, of those that show it."""

        def misfit(index: int) -> tuple[bool, int]:
            shift, start_s, end_s = self._edits[index]
            is_inside = start_s <= (pts + shift + 0.5) * self._tick_s < end_s
            return not (is_inside or is_hidden), abs(shift - given_shift)

        key = given_shift, is_hidden
        index = self._edit_by_shift.get(key)
        if index is None or misfit(index)[0]:
            index = self._edit_by_shift[key] = min(range(len(self._edits)), key=misfit)
        return index


def find_cut_tracks(path: Path, container: InputContainer) -> dict[int, CutTrack]:
    """The streams of an MP4 or MOV file that have a cut in the middle, by index."""
    edits = read_edits(read_movie(path))
    # Some players apply a speed and others ignore it, so the file has no one clock.
    shown = (
        e for s in container.streams if s.type in ("video", "audio") for e in edits.get(s.id, ())
    )
    if any(edit.speed not in (0, NORMAL_SPEED) and not edit.is_pause for edit in shown):
        raise InputError(path, CHANGES_SPEED)
    if not (streams := [s for s in container.streams if len(edits.get(s.id, ())) > 1]):
        return {}
    with open_input(path, as_stored=True) as stored:
        return {
            stream.index: CutTrack(
                edits[stream.id],
                float(stream.time_base or 1),
                {e.pos: e.timestamp for e in stored.streams[stream.index].index_entries},
            )
            for stream in streams
        }
