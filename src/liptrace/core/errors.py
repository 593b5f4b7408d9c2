"""Every error that liptrace raises on purpose. Each prints as one line."""

import math
from os import PathLike
from typing import TypeAlias

AnyPath: TypeAlias = str | PathLike[str]


class LiptraceError(Exception):
    """The root of liptrace's errors. Each prints as one line.

    Examples
    --------
    >>> try:
    ...     liptrace.measure_sync("missing.mp4")
    ... except liptrace.LiptraceError as error:
    ...     print(error.path)
    missing.mp4
    """


class UsageError(LiptraceError, ValueError):
    """A setting that cannot be honoured, whatever the input."""


class FileError(LiptraceError):
    """A file that cannot be used, and why."""

    def __init__(self, path: AnyPath, cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class InputError(FileError):
    """An input that is missing, unreadable, beyond the limits or lacks what the job needs.

    Attributes
    ----------
    path : str or path-like
        The file.
    cause : str
        What is wrong with it.
    """


class OutputError(FileError):
    """An output that may not or cannot be written.

    Attributes
    ----------
    path : str or path-like
        The file.
    cause : str
        What is wrong with it.
    """


class DamageWarning(UserWarning):
    """Part of an input could not be read; the result is from the rest."""


def check_range(what: str, value: float, least: float, most: float = math.inf) -> None:
    if not least <= value <= most:
        limits = f"from {least:g} to {most:g}" if most < math.inf else f"at least {least:g}"
        raise UsageError(f"{what} must be {limits}, not {value:g}")
