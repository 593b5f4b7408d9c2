"""What a worker is asked, and what it answers."""

import errno
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from liptrace.core.errors import OutputError
from liptrace.corpus.layouts import CorpusLayout
from liptrace.corpus.rows import Row
from liptrace.corpus.settings import ClipSettings, Filters

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)


@dataclass(frozen=True)
class Recipe:
    """What all recordings of a run share. `model` is a shape model's absolute path."""

    layout: CorpusLayout
    settings: ClipSettings
    filters: Filters | None
    model: str | None = None


@dataclass(frozen=True)
class Task:
    """One recording. Paths are absolute, and `stem` begins its clips' names.

    `survey` is where its tracks are kept, which are good while `survey_key` is the same.
    """

    path: str
    transcripts: Sequence[str]
    stem: str
    survey: str
    survey_key: str


@dataclass(frozen=True)
class TaskResult:
    """`files` takes each path below the output folder to the finished file that goes there.

    `thumbnails` are JPEG in base 64, by clip. Unless it `is_final`, the next run tries again.
    """

    rows: list[Row]
    files: dict[str, str] = field(default_factory=dict)
    thumbnails: dict[str, str] = field(default_factory=dict)
    was_tracked: bool = False
    is_final: bool = True
    scratch: Path | None = None


@contextmanager
def scratch_folder(run_folder: Path) -> Iterator[Path]:
    """A worker's own folder. A disk that takes no more raises `OutputError`, which ends the run."""
    if not run_folder.is_dir():
        cause = "is not seen by a worker: all must share the file system, under the same paths"
        raise OutputError(run_folder, cause)
    try:
        # One for each attempt, since a cluster may run the same call twice at once.
        (scratch := run_folder / secrets.token_hex(8)).mkdir()
        yield scratch
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise OutputError(run_folder, f"cannot be written: {error.strerror}") from error
