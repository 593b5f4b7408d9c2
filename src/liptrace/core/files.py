"""The one rule for writing, which every command and function follows.

An input is never written. An existing file is replaced or deleted only by force, or when it is
liptrace's own earlier output of the same kind. An output appears whole or not at all.
"""

import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias, TypeVar

from liptrace.core.errors import AnyPath, OutputError, UsageError
from liptrace.core.marks import add_mark, is_own
from liptrace.core.open_files import location_of, open_file_behind

Result = TypeVar("Result")
# Writes a result at a scratch path, whose suffix is the output's.
Writer: TypeAlias = Callable[[Result, Path], None]


def check_suffix(path: AnyPath, allowed: Iterable[str]) -> str:
    """The lower-case suffix that chooses an output's format."""
    if (suffix := Path(path).suffix.lower()) not in allowed:
        raise UsageError(f"{path}: the name must end in one of {' '.join(sorted(allowed))}")
    return suffix


def absolute(path: AnyPath) -> Path:
    """Without `..`, but with its links as they are: `resolve` would rename a linked file."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def names_folder(path: AnyPath) -> bool:
    """Whether an output is a folder: it is one already, has no suffix, or ends in a slash."""
    return Path(path).is_dir() or not Path(path).suffix or os.fspath(path).endswith(("/", "\\"))


class Inputs:
    """Files that must not be written, under any of their names. Many outputs can share it."""

    def __init__(self, paths: Iterable[AnyPath | None] = ()) -> None:
        self._identities = {_identity(path) for path in paths if path is not None}

    def __contains__(self, path: AnyPath) -> bool:
        return _identity(path) in self._identities

    def protect(self, output: AnyPath) -> None:
        if output in self:
            raise OutputError(output, "is an input, and inputs are never overwritten")


def _identity(path: AnyPath) -> tuple[int, int] | str:
    if (file := open_file_behind(path)) and (identity := file.identity()):
        return identity
    real = os.path.realpath(location_of(path))
    with suppress(OSError):
        if (status := Path(real).stat()).st_ino:
            return status.st_dev, status.st_ino
    return os.path.normcase(real)


class OutputFile:
    """A file that may be written. Make it before the work starts, since it refuses at once.

    `kind` names what it will hold, such as "tracks". None is for files that people go on to edit or
    to depend on, such as labels and repaired recordings: only `force` replaces those.
    """

    def __init__(
        self,
        path: AnyPath,
        kind: str | None,
        *,
        inputs: Inputs | Iterable[AnyPath | None] = (),
        force: bool = False,
    ) -> None:
        self.path, self.suffix = path, Path(path).suffix.lower()
        self._kind, self._force = kind, force
        (inputs if isinstance(inputs, Inputs) else Inputs(inputs)).protect(path)
        self._check()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yields a scratch path, which gets the file's name if the block succeeds."""
        with atomic_output(self.path) as scratch:
            yield scratch
            if self._kind:
                add_mark(scratch, self._kind)
            # Long work leaves time for another program to take the name.
            self._check()

    def write(self, writers: Mapping[str, Writer[Result]], result: Result) -> None:
        """Writes a result with the writer for the file's suffix."""
        write = writers[check_suffix(self.path, writers)]
        with self.writing() as scratch:
            write(result, scratch)

    def write_text(self, text: str) -> None:
        with self.writing() as scratch:
            scratch.write_text(text, encoding="utf-8")

    def _check(self) -> None:
        typed, target = Path(self.path), Path(os.path.realpath(self.path))
        try:
            exists = typed.exists()
            # Making these folders would put the file on the wrong disk, or under another name.
            if ".." in typed.parts or not target.parent.exists():
                for part in (typed, *typed.parents):
                    if (part.is_symlink() or part.name == "..") and not part.exists():
                        raise OutputError(self.path, f"cannot be written: {part} leads nowhere")
            folder = next((parent for parent in target.parents if parent.exists()), target)
        except OSError as error:
            raise OutputError(self.path, f"cannot be written: {error.strerror}") from error
        if exists and not typed.is_file():
            raise OutputError(self.path, "is a folder or a device, not a file")
        if exists and not self._force and not (self._kind and is_own(target, self._kind)):
            raise OutputError(self.path, "already exists (--force replaces it)")
        if not folder.is_dir():
            raise OutputError(self.path, f"cannot be written: {folder} is not a folder")
        if not os.access(folder, os.W_OK | os.X_OK):
            raise OutputError(self.path, f"cannot be written: no permission to write in {folder}")
        if exists and not self._force and not os.access(target, os.W_OK):
            raise OutputError(self.path, "is read-only (--force replaces it)")


@contextmanager
def writing_together(outputs: Iterable[OutputFile]) -> Iterator[list[Path]]:
    """Yields a scratch path for each output. None gets its name until all are written."""
    with ExitStack() as stack:
        yield [stack.enter_context(output.writing()) for output in outputs]


@contextmanager
def atomic_output(path: AnyPath) -> Iterator[Path]:
    """Yields a scratch path with the suffix of `path`, and renames it on success.

    A link is followed, and a replaced file keeps its permissions. This replaces whatever is there,
    so it is for caches and other files in liptrace's own folders; `OutputFile` is for the rest.
    """
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".liptrace-{secrets.token_hex(6)}{Path(path).suffix}")
    new_folders: list[Path] = []
    try:
        new_folders = [parent for parent in target.parents if not parent.exists()]
        target.parent.mkdir(parents=True, exist_ok=True)
        if is_replacing := target.exists():
            # A private file's successor must not be open to others while it is written.
            scratch.touch(0o600)
        yield scratch
        if is_replacing:
            with suppress(OSError):  # Some file systems have no permissions.
                shutil.copymode(target, scratch)
        scratch.replace(target)
    except BaseException as error:
        with suppress(OSError):
            scratch.unlink(missing_ok=True)
            for folder in new_folders:
                folder.rmdir()
        if isinstance(error, OSError):
            raise OutputError(path, f"cannot be written: {error.strerror or error}") from error
        if isinstance(error, OutputError) and error.path == scratch:
            raise OutputError(path, error.cause) from error
        raise
