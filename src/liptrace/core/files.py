"""Outputs appear whole or not at all, and never in an input's place."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from liptrace.core.errors import AnyPath, OutputError, UsageError


def check_suffix(path: AnyPath, allowed: Iterable[str]) -> str:
    """The lower-case suffix that chooses an output's format."""
    if (suffix := Path(path).suffix.lower()) not in allowed:
        raise UsageError(f"{path}: the name must end in one of {' '.join(sorted(allowed))}")
    return suffix


def check_output(
    path: AnyPath, *, inputs: Iterable[AnyPath | None] = (), replace: bool = True
) -> None:
    """Refuses a target that could not or must not be written. Call it before any long work."""
    target = Path(path).absolute()
    try:
        if target.exists():
            if any(s and Path(s).exists() and target.samefile(s) for s in inputs):
                raise OutputError(path, "is an input, and inputs are never overwritten")
            if not target.is_file():
                raise OutputError(path, "is a folder or a device, not a file")
            if not replace:
                raise OutputError(path, "already exists (--force replaces it)")
        folder = next(parent for parent in target.parents if parent.exists())
    except OSError as error:
        raise OutputError(path, f"cannot be written: {error.strerror}") from error
    if not folder.is_dir():
        raise OutputError(path, f"cannot be written: {folder} is not a folder")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise OutputError(path, f"cannot be written: no permission to write in {folder}")


@contextmanager
def atomic_output(path: AnyPath) -> Iterator[Path]:
    """Yields a scratch path beside `path`, with its suffix, and renames it on success."""
    target = Path(path).absolute()
    scratch = target.with_name(f".liptrace-{secrets.token_hex(6)}{target.suffix}")
    new_folders: list[Path] = []
    try:
        new_folders = [parent for parent in target.parents if not parent.exists()]
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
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
