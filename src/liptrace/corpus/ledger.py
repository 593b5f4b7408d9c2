"""An output folder's memory: which files are ours, and what each input gave.

Workers write only in scratch folders. A file is entered here before it is moved into place, and
deleted before it is struck out, so after a kill an entry is either whole or plainly lacks a file.
"""

import hashlib
import json
import os
import secrets
import shutil
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from filelock import FileLock, Timeout

from liptrace.core.errors import AnyPath, FileError, OutputError
from liptrace.corpus.rows import Row

# A file's size and checksum.
Mark: TypeAlias = list[int]

STATE_FOLDER = ".liptrace"
ALTERED_FOLDER = f"{STATE_FOLDER}/altered"
# The name under which the table, the manifests and the summary are entered.
REPORTS = ""

# With one process, the log needs no shared memory, which network file systems lack.
_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS entries (name BLOB PRIMARY KEY, stem, key, judged_by, files, rows);
CREATE TABLE IF NOT EXISTS thumbnails (name BLOB PRIMARY KEY, by_clip);
"""


class Entry(NamedTuple):
    """`key` digests all that made its clips, and `judged_by` the filters.

    An entry with no key is made again on the next run.
    """

    name: str
    stem: str = ""
    key: str = ""
    judged_by: str = ""


class NotOursError(OutputError):
    """A file is in the way that liptrace did not write."""


def digest(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).hexdigest()


class Ledger:
    """`scratch` is this run's own folder, on the same disk as the outputs."""

    def __init__(self, folder: Path, database: sqlite3.Connection, scratch: Path) -> None:
        self.folder, self.scratch = folder, scratch
        self.altered_count = 0
        self._database = database

    def entries(self) -> Iterator[tuple[Entry, bool]]:
        """Each with whether all its files are there, at their sizes."""
        query = "SELECT name, stem, key, judged_by, files FROM entries"
        for name, stem, key, judged_by, files in self._database.execute(query):
            is_whole = all(
                self._size(path) == size for path, (size, _) in json.loads(files).items()
            )
            yield Entry(os.fsdecode(name), stem, key, judged_by), is_whole

    def rows(self, name: str) -> list[Row]:
        return json.loads(self._cell("rows FROM entries", name) or "[]")

    def thumbnails(self, name: str) -> dict[str, str]:
        return json.loads(self._cell("by_clip FROM thumbnails", name) or "{}")

    def survey_path(self, name: str) -> Path:
        key = digest(name)
        return self.folder / STATE_FOLDER / "tracks" / key[:2] / f"{key[2:]}.npz"

    def check_free(self, name: str, paths: Iterable[str]) -> None:
        """Refuses paths that hold anything but this entry's own files."""
        own = self._files(name)
        for path in (self.folder / path for path in paths if path not in own):
            nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
            if nearest == path or not nearest.is_dir():
                raise NotOursError(nearest, "is in the way, and liptrace did not write it")

    def check_not_ours(self, inputs: Iterable[AnyPath]) -> None:
        """Refuses an input that is one of the reports, since those are replaced."""
        reports = {(self.folder / path).resolve() for path in self._files(REPORTS)}
        for path in inputs:
            if Path(path).resolve() in reports:
                raise OutputError(path, "is an input and also an output; give a copy of it")

    def publish(
        self, entry: Entry, rows: list[Row], files: Mapping[str, str], thumbnails: Mapping[str, str]
    ) -> None:
        """Replaces the name's earlier entry. `files` are scratch files, by their paths."""
        self.check_free(entry.name, files)
        self._delete(self._files(entry.name))
        with self._database:
            saved = os.fsencode(entry.name), json.dumps(thumbnails)
            self._database.execute("REPLACE INTO thumbnails VALUES (?, ?)", saved)
            self._enter(entry, {path: _mark(Path(draft)) for path, draft in files.items()}, rows)
        for path, draft in files.items():
            (target := self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(draft, target)

    def revise(self, entry: Entry, rows: list[Row], unwanted: Iterable[str]) -> None:
        """Is saved with the next change. Were it lost, the entry would only lack files."""
        files = self._files(entry.name)
        self._delete({path: files.pop(path) for path in unwanted if path in files})
        self._enter(entry, files, rows)

    def withdraw(self, name: str) -> None:
        self._delete(self._files(name))
        with self._database:
            for table in ("entries", "thumbnails"):
                self._database.execute(f"DELETE FROM {table} WHERE name = ?", (os.fsencode(name),))

    def _enter(self, entry: Entry, files: Mapping[str, Mark], rows: list[Row]) -> None:
        values = os.fsencode(entry.name), *entry[1:], json.dumps(files), json.dumps(rows)
        self._database.execute("REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)", values)

    def _cell(self, source: str, name: str) -> str | None:
        found = self._database.execute(f"SELECT {source} WHERE name = ?", (os.fsencode(name),))
        return next((cell for (cell,) in found), None)

    def _files(self, name: str) -> dict[str, Mark]:
        return json.loads(self._cell("files FROM entries", name) or "{}")

    def _size(self, path: str) -> int | None:
        try:
            return os.stat(f"{self.folder}/{path}").st_size  # noqa: PTH116 (three times as fast)
        except OSError:
            return None

    def _delete(self, files: Mapping[str, Mark]) -> None:
        """What is no longer as we wrote it may be somebody's work, and is only set aside."""
        for name, mark in files.items():
            # The ledger is a file like any other, and may have been altered.
            if (path := Path(name)).is_absolute() or ".." in path.parts:
                raise OutputError(self.folder / STATE_FOLDER, "is damaged")
            if (file := self.folder / path).is_file() and _mark(file) == mark:
                file.unlink()
            elif os.path.lexists(file):
                aside = self.folder / ALTERED_FOLDER / self.scratch.name / path
                aside.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(file, aside)
                self.altered_count += 1
            with suppress(OSError):
                for parent in path.parents[:-1]:
                    (self.folder / parent).rmdir()


def _mark(path: Path) -> Mark:
    with path.open("rb") as file:
        checksum = 0
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
        return [file.tell(), checksum]


@contextmanager
def open_ledger(folder: Path) -> Iterator[Ledger]:
    """Holds the folder's lock, which the system frees however the process ends."""
    state = folder / STATE_FOLDER
    runs = state / "scratch"
    try:
        state.mkdir(parents=True, exist_ok=True)
        with (
            FileLock(state / "lock", timeout=0),
            closing(sqlite3.connect(state / "ledger.sqlite")) as database,
        ):
            try:
                shutil.rmtree(runs, ignore_errors=True)
                database.executescript(_SETUP)
                (scratch := runs / secrets.token_hex(8)).mkdir(parents=True)
                yield Ledger(folder, database, scratch)
            finally:
                shutil.rmtree(runs, ignore_errors=True)
    except Timeout as error:
        raise OutputError(folder, "is in use by another run of liptrace") from error
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or error
        raise OutputError(folder, f"cannot be written: {cause}") from error
    except sqlite3.DatabaseError as error:
        raise OutputError(state, "is damaged; start again in a new folder") from error
    except FileError as error:
        if not Path(error.path).is_relative_to(runs):
            raise
        raise OutputError(folder, error.cause) from error
