"""Opens one local file, by its content, and nothing that it may point to."""

import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from liptrace.core.errors import InputError
from liptrace.core.open_files import location_of, open_file_behind

# Keeps tags that are not UTF-8. PyAV 19 always does, and no longer takes the setting.
TAG_DECODING: dict[str, Any] = (
    {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}
)
# With no protocol allowed, no demuxer can open a second file or a host.
NOTHING_ELSE = {"protocol_whitelist": "none"}
HEAD_BYTES = 512
READ_BUFFER_BYTES = 1 << 17
PLAYLIST_HEAD = re.compile(
    rb"(\xef\xbb\xbf)?\s*(#EXTM3U|ffconcat |file\s+\S|\[playlist\]|v=0\s|# VobSub|(<\?xml.*)?<MPD)",
    re.DOTALL,
)


@contextmanager
def open_file(path: Path) -> Iterator[BinaryIO]:
    """Open a regular file or a caller's open one, or raise an `InputError` that says why not."""
    if lent := open_file_behind(path):
        with io.BufferedReader(lent.reader()) as reader:
            yield reader
        return
    try:
        status = location_of(path).stat()
        if stat.S_ISDIR(status.st_mode):
            raise InputError(path, "is a folder, not a file")
        if not stat.S_ISREG(status.st_mode):
            raise InputError(path, "is a pipe or a device, not a file")
        if status.st_size == 0:
            raise InputError(path, "is empty")
        file = io.FileIO(location_of(path))
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise InputError(path, "does not exist") from error
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error
    with file:
        # FFmpeg would take a suffix, a "%d" or a "scheme:" in the name as a hint.
        file.name = ""
        yield file


def read_head(file: BinaryIO) -> bytes:
    """A file's first bytes. It is left at its start."""
    head = file.read(HEAD_BYTES)
    file.seek(0)
    return head


def size_of(file: BinaryIO) -> int:
    """A file's size in bytes. It is left at its start."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return size


def refuse_playlist(path: Path, head: bytes) -> None:
    if PLAYLIST_HEAD.match(head):
        raise InputError(path, "is a playlist that points to other files; name a recording itself")


def open_container(path: Path, file: BinaryIO, *, as_stored: bool = False) -> InputContainer:
    """Open a file's streams. `as_stored` ignores an MP4 or MOV file's edit lists."""
    head = read_head(file)
    refuse_playlist(path, head)
    options = dict(NOTHING_ELSE)
    if as_stored:
        options["ignore_editlist"] = "1"
    if head[8:12] == b"AVI " and int.from_bytes(head[4:8], "little") + 8 == size_of(file):
        # Read a whole AVI by its index: counting chunks would lose time at each damaged one.
        options["fflags"] = "+sortdts"
    try:
        return av.open(
            file,
            "r",
            container_options=options,
            buffer_size=READ_BUFFER_BYTES,
            **TAG_DECODING,
        )
    except (av.FFmpegError, OSError) as error:
        if head[4:8] == b"ftyp":
            cause = "is a truncated or damaged MP4 or MOV file: its index cannot be read"
        else:
            cause = "is not a video, sound or picture file, or is too damaged to open"
        raise InputError(path, cause) from error


@contextmanager
def open_input(path: Path, *, as_stored: bool = False) -> Iterator[InputContainer]:
    """Open a file and its streams."""
    with open_file(path) as file, open_container(path, file, as_stored=as_stored) as container:
        yield container


def format_of(container: InputContainer) -> str:
    """The demuxer's first name, such as "mov" for MP4 too."""
    return container.format.name.partition(",")[0]
