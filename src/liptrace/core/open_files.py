"""An open binary file, which passes through the jobs as if it were a file's name."""

import io
import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path, PosixPath, WindowsPath
from typing import TYPE_CHECKING, Any, Self

from liptrace.core.errors import AnyPath, InputError, UsageError

MOST_PIPED_GB = 64
COPY_BYTES = 1 << 20


class OpenFile(str):
    """The name that results and messages show, with the file that is read in its place.

    A file that can seek is read from its start. Any other is first copied to a temporary file.
    """

    _file: Any
    _lock: threading.Lock

    def __new__(cls, file: Any, name: str | None = None) -> Self:
        own_name = getattr(file, "name", None)
        self = super().__new__(cls, name or (isinstance(own_name, str) and own_name) or "<file>")
        try:
            is_binary = isinstance(file.read(0), bytes)
        except (OSError, ValueError):
            is_binary = False
        if not is_binary:
            raise UsageError(f"{self}: the file must be open for reading bytes, as with mode 'rb'")
        self._file, self._lock = file, threading.Lock()
        return self

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)

    def identity(self) -> tuple[int, int] | None:
        """The device and inode of the file on disk, if there is one."""
        with suppress(AttributeError, OSError, ValueError):
            status = os.fstat(self._file.fileno())
            return status.st_dev, status.st_ino
        return None

    def reader(self) -> io.RawIOBase:
        """A reader with a position of its own. Closing it leaves the file open."""
        with self._using() as file:
            file.seek(0, os.SEEK_END)
            if not (size := file.tell()):
                raise InputError(self, "is empty")
        return _Reader(self, size)

    def read_at(self, position: int, count: int) -> bytes:
        with self._using() as file:
            file.seek(position)
            return file.read(count)

    @contextmanager
    def _using(self) -> Iterator[Any]:
        with self._lock:
            try:
                yield self._seekable
            except (OSError, ValueError, EOFError) as error:
                cause = getattr(error, "strerror", None) or error
                raise InputError(self, f"cannot be read: {cause}") from error

    @cached_property
    def _seekable(self) -> Any:
        if getattr(self._file, "seekable", bool)():
            return self._file
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, copy.close)
        while data := self._file.read(COPY_BYTES):
            copy.write(data)
            if copy.tell() > MOST_PIPED_GB * 10**9:
                raise InputError(self, f"is beyond the limit of {MOST_PIPED_GB} GB for a pipe")
        return copy


class _Reader(io.RawIOBase):
    def __init__(self, file: OpenFile, size: int) -> None:
        self._file, self._size, self._position = file, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._file.read_at(min(self._position, self._size), len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


if TYPE_CHECKING:
    _LocalPath = Path
else:
    _LocalPath = WindowsPath if os.name == "nt" else PosixPath


class _PinnedPath(_LocalPath):
    file: OpenFile | None = None
    location: Path | None = None


def pinned(path: AnyPath) -> Path:
    """Like `Path(path)`, but it still leads to an open file, or after a change of folder."""
    named = _PinnedPath(path)
    named.file = open_file_behind(path)
    with suppress(OSError):  # The working folder may be gone.
        named.location = location_of(path).absolute()
    return named


def location_of(path: AnyPath) -> Path:
    """Where a name led when it was pinned."""
    return (isinstance(path, _PinnedPath) and path.location) or Path(path)


def open_file_behind(path: AnyPath) -> OpenFile | None:
    """The open file that a name stands for, or None for the name of a file on disk."""
    if isinstance(path, _PinnedPath):
        return path.file
    return path if isinstance(path, OpenFile) else None
