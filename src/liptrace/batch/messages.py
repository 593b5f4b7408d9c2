"""What passes between the pool and its child processes, over their private pipes."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from liptrace.core.errors import AnyPath, FileError, InputError, LiptraceError, UsageError


class CrashError(LiptraceError):
    """A call whose process died, or that raised an exception which liptrace does not expect."""


class HangError(LiptraceError):
    """A call that stopped making progress."""


@dataclass(frozen=True)
class Call:
    """One argument of a run. `folder` is where its relative paths start."""

    index: int
    argument: Any
    job: str
    settings: dict[str, Any]
    run_id: str
    folder: Path
    threads: int
    timeout_s: float


@dataclass(frozen=True)
class JobResult:
    """What a call returned, or else its `error`. `can_retry` says that the cause may pass."""

    value: Any = None
    error: LiptraceError | None = None
    warned: tuple[Warning, ...] = ()
    can_retry: bool = False

    def failure(self, path: AnyPath) -> FileError | None:
        """The error, if any, as one that names a file. A `UsageError` is raised: it fails all."""
        if isinstance(self.error, UsageError):
            raise self.error
        if self.error is None or isinstance(self.error, FileError):
            return self.error
        return InputError(path, str(self.error))

    def get(self) -> Any:
        """Warns, and returns or raises, as if the call had been made here."""
        for warning in self.warned:
            warnings.warn(warning, stacklevel=2)
        if self.error:
            raise self.error
        return self.value
