"""How liptrace tells its own earlier outputs from everything else.

An output ends with a mark that its readers skip. The mark holds the kind of output and a checksum,
so a file that was edited since is the user's.
"""

import os
import struct
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


def _as_white_space(text: bytes) -> bytes:
    """JSON has no comments, and a further key would show in what programs read."""
    return f"{zlib.crc32(text):032b}\n".replace("0", " ").replace("1", "\t").encode()


# By suffix: the text as a comment, a `free` box, an EBML void, a RIFF junk chunk, a zip file's
# comment, white space, or as it is.
_WRAPPERS: dict[str, Callable[[bytes], bytes]] = {
    suffix: wrapper
    for suffixes, wrapper in (
        (".html .svg .xml", lambda text: b"<!-- %s -->\n" % text),
        (".md", lambda text: b"\n<!-- %s -->\n" % text),
        (".tex", lambda text: b"%% %s\n" % text),
        (".mp4 .mov", lambda text: struct.pack(">I4s", 8 + len(text), b"free") + text),
        (".mkv .webm", lambda text: bytes([0xEC, 0x80 + len(text)]) + text),
        (".avi", lambda text: struct.pack("<4sI64s", b"JUNK", 64, text)),
        (".npz", lambda text: struct.pack("<H", len(text)) + text),
        (".json", _as_white_space),
        (".png .jpg .jpeg .parquet", lambda text: text),
    )
    for suffix in suffixes.split()
}


def add_mark(path: Path, kind: str) -> None:
    """Marks a finished file, if its format can carry a mark."""
    if (suffix := path.suffix.lower()) in _WRAPPERS:
        with path.open("r+b") as file:
            file.seek(end := _end_of_content(file, suffix))
            footer = file.read()
            # A zip file ends with the length of its comment, which the mark replaces.
            file.seek(start := end - 2 * (suffix == ".npz"))
            file.write(_mark(suffix, kind, checksum(path, start)) + footer)


def is_own(path: Path, kind: str) -> bool:
    """Whether an existing file is an output of that kind, as liptrace wrote it."""
    if (suffix := path.suffix.lower()) in _WRAPPERS:
        with suppress(OSError, ValueError), path.open("rb") as file:
            length = len(_mark(suffix, kind, "0" * 8))
            file.seek(start := _end_of_content(file, suffix) - length)
            found = file.read(length)
            # Somebody's large video is refused without reading it all.
            is_likely = b"liptrace" in found or found.isspace()
            return is_likely and found == _mark(suffix, kind, checksum(path, start))
    return False


def checksum(path: Path, size_bytes: int | None = None) -> str:
    """The CRC-32 of a file, or of its start, as eight hexadecimal digits."""
    left, value = path.stat().st_size if size_bytes is None else size_bytes, 0
    with path.open("rb") as file:
        while left > 0 and (block := file.read(min(left, 1 << 20))):
            left, value = left - len(block), zlib.crc32(block, value)
    return f"{value:08x}"


def _mark(suffix: str, kind: str, digits: str) -> bytes:
    return _WRAPPERS[suffix](f"liptrace {kind} {digits}".encode())


def _end_of_content(file: BinaryIO, suffix: str) -> int:
    """The file's size, but for Parquet's footer, which must come last and ends with its length."""
    if suffix != ".parquet":
        return file.seek(0, os.SEEK_END)
    return file.seek(-8, os.SEEK_END) - int.from_bytes(file.read(4), "little")
