"""How liptrace tells its own earlier outputs from everything else.

Its archives and JSON files start with a stamp. Pages, pictures and videos end with a mark that
their readers skip. The mark holds a checksum, so a file that was edited since is the user's.
"""

import json
import re
import struct
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path

DAMAGED_FILE_ERRORS = (
    OSError,
    ValueError,
    KeyError,
    TypeError,
    EOFError,
    zipfile.BadZipFile,
    zlib.error,
)
_TAIL_BYTES = 128
_MARK = re.compile(rb"liptrace ([a-z_]+) [0-9a-f]{8}")
_STAMP = re.compile(rb'\{\s*"file": "\w+",\s*"format_version": \d+,\s*"liptrace"')

# By suffix: the text as a comment, a `free` box, an EBML void, a RIFF junk chunk, or as it is.
_WRAPPERS: dict[str, Callable[[bytes], bytes]] = {
    suffix: wrapper
    for suffixes, wrapper in (
        (".html .svg .xml", lambda text: b"<!-- %s -->\n" % text),
        (".md", lambda text: b"\n<!-- %s -->\n" % text),
        (".tex", lambda text: b"%% %s\n" % text),
        (".mp4 .mov", lambda text: struct.pack(">I4s", 8 + len(text), b"free") + text),
        (".mkv .webm", lambda text: bytes([0xEC, 0x80 + len(text)]) + text),
        (".avi", lambda text: struct.pack("<4sI64s", b"JUNK", 64, text)),
        (".png .jpg .jpeg", lambda text: text),
    )
    for suffix in suffixes.split()
}


def add_mark(path: Path, kind: str) -> None:
    """Marks a finished file, if its format can carry a mark."""
    if path.suffix.lower() in _WRAPPERS:
        mark = _mark(path, kind, checksum(path))
        with path.open("ab") as file:
            file.write(mark)


def own_kind(path: Path) -> str | None:
    """The kind of output that an existing file is, or None if it may be anyone's."""
    with suppress(ImportError, *DAMAGED_FILE_ERRORS):
        if path.suffix.lower() in _WRAPPERS:
            return _marked_kind(path)
        if path.suffix.lower() == ".parquet":
            metadata = import_module("pyarrow.parquet").read_metadata(path).metadata
            return json.loads(metadata[b"liptrace"])["file"]
        with path.open("rb") as file:
            is_stamped = _STAMP.match(file.read(_TAIL_BYTES))
        if is_stamped:
            return json.loads(path.read_bytes())["file"]
        import numpy as np

        with zipfile.ZipFile(path) as archive, archive.open("header.npy") as member:
            header = json.loads(np.lib.format.read_array(member).item())
        return header["file"] if "liptrace" in header else None
    return None


def checksum(path: Path, size_bytes: int | None = None) -> str:
    """The CRC-32 of a file, or of its start, as eight hexadecimal digits."""
    left, value = path.stat().st_size if size_bytes is None else size_bytes, 0
    with path.open("rb") as file:
        while left > 0 and (block := file.read(min(left, 1 << 20))):
            left, value = left - len(block), zlib.crc32(block, value)
    return f"{value:08x}"


def _mark(path: Path, kind: str, digits: str) -> bytes:
    return _WRAPPERS[path.suffix.lower()](f"liptrace {kind} {digits}".encode())


def _marked_kind(path: Path) -> str | None:
    size_bytes = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(size_bytes - _TAIL_BYTES, 0))
        tail = file.read()
    if not (kinds := _MARK.findall(tail)):
        return None
    kind = kinds[-1].decode()
    digits = checksum(path, size_bytes - len(_mark(path, kind, "0" * 8)))
    return kind if tail.endswith(_mark(path, kind, digits)) else None
