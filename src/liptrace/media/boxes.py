"""Reads and rewrites the index (`moov`) of an MP4 or MOV file, for what FFmpeg does not expose."""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from liptrace.media.source import open_file, size_of

# The boxes that are parsed further, by their parent.
NESTING = {
    "moov": ("trak", "udta"),
    "trak": ("mdia", "edts"),
    "mdia": ("minf",),
    "minf": ("stbl",),
    "stbl": ("stsd",),
}
# The fields before a sample entry's own boxes. Those of sound have three versions.
VIDEO_ENTRY_BYTES = 78
SOUND_ENTRY_BYTES = {0: 28, 1: 44, 2: 64}


@dataclass
class Box:
    """A four-letter `kind`, its own `data`, and the boxes that follow that data."""

    kind: str
    data: bytes = b""
    children: list["Box"] = field(default_factory=list)

    def find(self, path: str) -> "Box | None":
        """The first box at a path such as "mdia/mdhd"."""
        kind, _, rest = path.partition("/")
        child = next((child for child in self.children if child.kind == kind), None)
        return child.find(rest) if child and rest else child

    def __getitem__(self, path: str) -> "Box":
        if not (found := self.find(path)):
            raise KeyError(path)
        return found

    def __bytes__(self) -> bytes:
        body = self.data + b"".join(map(bytes, self.children))
        return (len(body) + 8).to_bytes(4) + self.kind.encode("latin-1") + body

    def open(self, data_bytes: int = 0) -> "Box":
        """Parse what follows the first `data_bytes` as boxes, if that is what it is."""
        rest = self.data[data_bytes:]
        places = list(_walk(io.BytesIO(rest), len(rest)))
        if places and places[-1][2] <= len(rest):
            self.data = self.data[:data_bytes]
            self.children = [Box(kind, rest[start:stop]) for kind, start, stop in places]
        for child in self.children:
            if child.kind in NESTING.get(self.kind, ()):
                child.open(8 if child.kind == "stsd" else 0)
        return self

    @property
    def is_long(self) -> bool:
        """Whether a header or an edit list has 64-bit times."""
        return self.data[:1] == b"\1"

    @property
    def first_number(self) -> int:
        """The field after a header's two dates: a track's id, or the ticks in a second."""
        return int.from_bytes(self.data[20:24] if self.is_long else self.data[12:16])

    def set_duration(self, ticks: int) -> None:
        """Set the length in a movie's or a track's header, which becomes 64-bit."""
        numbers = "8s" if self.kind == "tkhd" else "4s"
        old = struct.Struct(f">x3sQQ{numbers}Q" if self.is_long else f">x3sII{numbers}I")
        *fields, _ = old.unpack_from(self.data)
        self.data = struct.pack(f">B3sQQ{numbers}Q", 1, *fields, ticks) + self.data[old.size :]

    @property
    def duration(self) -> int:
        """The length in a track's header, in the movie's ticks."""
        return int.from_bytes(self.data[28:36] if self.is_long else self.data[20:24])


def _walk(file: BinaryIO, size: int) -> Iterator[tuple[str, int, int]]:
    """Each box's kind, and where its contents start and stop."""
    position = 0
    while position + 8 <= size:
        file.seek(position)
        header = file.read(16)
        length, start = int.from_bytes(header[:4]) or size - position, position + 8
        if length == 1:
            length, start = int.from_bytes(header[8:]), start + 8
        if position + length < start:
            return
        position += length
        yield header[4:8].decode("latin-1"), start, position


def top_level_kinds(path: Path) -> list[str]:
    """The kinds of a file's outermost boxes."""
    with open_file(path) as file:
        return [kind for kind, _, _ in _walk(file, size_of(file))]


def read_movie(path: Path) -> Box:
    """A file's index; an empty one if it has none."""
    with open_file(path) as file:
        size = size_of(file)
        for kind, start, stop in _walk(file, size):
            if kind == "moov":
                file.seek(start)
                return Box(kind, file.read(min(stop, size) - start)).open()
    return Box("moov")


def replace_movie(path: Path, movie: Box) -> None:
    """Rewrite the index of a file that ends with it, so that no sample moves."""
    with path.open("r+b") as file:
        *_, (kind, start, _) = _walk(file, path.stat().st_size)
        assert kind == "moov"
        file.seek(start - 8)
        file.write(bytes(movie))
        file.truncate()


def tracks_of(movie: Box) -> dict[int, Box]:
    """Each track by its id, which FFmpeg gives as the stream's."""
    tracks = [box for box in movie.children if box.find("tkhd") and box.find("mdia/mdhd")]
    return {track["tkhd"].first_number: track for track in tracks}


def handler_of(track: Box) -> bytes:
    """A track's type, such as b"vide" or b"soun"."""
    return handler.data[8:12] if (handler := track.find("mdia/hdlr")) else b""


def sample_entry(track: Box | None) -> Box:
    """The description of a track's samples, with its own boxes; an empty one if it has none."""
    table = track.find("mdia/minf/stbl/stsd") if track else None
    if not (track and table and table.children):
        return Box("")
    entry = table.children[0]
    sound_bytes = SOUND_ENTRY_BYTES.get(int.from_bytes(entry.data[8:10]))
    data_bytes = {b"vide": VIDEO_ENTRY_BYTES, b"soun": sound_bytes}.get(handler_of(track))
    return entry.open(data_bytes) if data_bytes else entry
