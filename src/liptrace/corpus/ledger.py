"""The record of an output folder: how it was made, which files are ours, and what each input gave.

Workers write only in scratch folders. A file is entered here before it is moved into place, and
removed before it is struck out, so after a kill an entry is either whole or plainly lacks a file.
"""

import hashlib
import json
import os
import secrets
import shutil
import sqlite3
import time
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from filelock import FileLock, Timeout

from liptrace.core.archive import read_archive
from liptrace.core.errors import FileError, InputError, OutputError
from liptrace.core.files import Inputs
from liptrace.core.marks import checksum
from liptrace.corpus.rows import Row
from liptrace.corpus.settings import ClipSettings

# A file's size and checksum.
Mark: TypeAlias = list[int]

STATE_FOLDER = ".liptrace"
ALTERED_FOLDER = f"{STATE_FOLDER}/altered"
REPLACED_FOLDER = f"{STATE_FOLDER}/replaced"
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
# Each takes a ledger from the version that is its index to the next.
_MIGRATIONS = (
    """
    ALTER TABLE entries ADD COLUMN made_by DEFAULT '';
    ALTER TABLE entries ADD COLUMN source_state DEFAULT '';
    ALTER TABLE entries ADD COLUMN fingerprint DEFAULT '';
    CREATE TABLE origin (description);
    """,
)


class Entry(NamedTuple):
    """One input. An entry with no `key` is made again on the next run.

    `key` is a digest of all that was asked for, `judged_by` of the filters, `made_by` of the
    release that made its clips, and `source_state` of its files' sizes and times.
    """

    name: str
    stem: str = ""
    key: str = ""
    judged_by: str = ""
    made_by: str = ""
    source_state: str = ""
    fingerprint: str = ""


_FIELDS = ", ".join(Entry._fields)


class NotOursError(OutputError):
    """A file is in the way that liptrace did not write."""


def digest(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).hexdigest()


class Ledger:
    """`scratch` is this run's own folder, on the same disk as the outputs.

    The counts are of the files that this run has moved to the altered and the replaced folder.
    """

    def __init__(self, folder: Path, database: sqlite3.Connection, scratch: Path) -> None:
        self.folder, self.scratch = folder, scratch
        self.altered_count = self.replaced_count = 0
        self._database = database
        self._removed: dict[str, tuple[int, Path | None]] = {}
        self._has_reports = bool(self._files(REPORTS))

    def entries(self) -> Iterator[tuple[Entry, bool, bool]]:
        """Each input's entry, whether it has any files, and whether they are all there."""
        query = f"SELECT files, {_FIELDS} FROM entries WHERE length(name)"
        for files, name, *fields in self._database.execute(query):
            marks = json.loads(files)
            yield Entry(os.fsdecode(name), *fields), bool(marks), not self._lacking(marks)

    @property
    def reports_key(self) -> str | None:
        """The key of the reports, while they are whole and no entry has changed since."""
        return None if self.lacking(REPORTS) else self._cell("key FROM entries", REPORTS)

    def lacking(self, name: str) -> set[str]:
        """An entry's files that are missing, or have another size."""
        return self._lacking(self._files(name))

    def rows(self, name: str) -> list[Row]:
        return json.loads(self._cell("rows FROM entries", name) or "[]")

    def thumbnails(self, name: str) -> dict[str, str]:
        return json.loads(self._cell("by_clip FROM thumbnails", name) or "{}")

    def survey_path(self, name: str) -> Path:
        key = digest(name)
        return self.folder / STATE_FOLDER / "tracks" / key[:2] / f"{key[2:]}.npz"

    def origin(self) -> dict[str, Any]:
        """The source and the settings that the clips were made with, as far as they are known."""
        for (description,) in self._database.execute("SELECT description FROM origin"):
            return json.loads(description)
        # The first version of the ledger has no such record, but each clip's landmarks do.
        for (files,) in self._database.execute("SELECT files FROM entries"):
            for path in (path for path in json.loads(files) if path.endswith(".npz")):
                with suppress(InputError):
                    settings = read_archive(self.folder / path).meta["settings"]
                    dataset = path.partition("/")[0] if settings["preset"] == "auto-avsr" else ""
                    size_px = ClipSettings(**settings).side_px
                    return {**settings, "size_px": size_px, "dataset": dataset, "model": None}
        return {}

    def set_origin(self, description: Mapping[str, Any]) -> None:
        with self._database:
            self._database.execute("DELETE FROM origin")
            self._database.execute("INSERT INTO origin VALUES (?)", (json.dumps(description),))

    def check_free(self, name: str, paths: Iterable[str], inputs: Inputs | None) -> None:
        """Refuses paths that hold anything but this entry's own files.

        Given the run's `inputs`, as it is when forced, it lets other files than those pass.
        """
        own = self._files(name)
        for path in (self.folder / path for path in paths if path not in own):
            nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
            if nearest != path and not nearest.is_dir():
                raise NotOursError(nearest, "is in the way, and is not a folder")
            if nearest == path and inputs is None:
                raise NotOursError(
                    path, "is in the way, and liptrace did not write it (--force replaces it)"
                )
            if nearest == path and path in (inputs or ()):
                raise NotOursError(path, "is an input, and inputs are never overwritten")

    def publish(
        self,
        entry: Entry,
        rows: list[Row],
        files: Mapping[str, str],
        thumbnails: Mapping[str, str],
        *,
        keep_replaced: bool = False,
    ) -> None:
        """Replaces the name's entry. `files` are scratch files, by paths that `check_free` passed.

        With `keep_replaced`, earlier files that differ from the new ones are moved aside.
        """
        marks = {path: _mark(Path(draft)) for path, draft in files.items()}
        earlier: dict[str, Mark] = {path: [] for path in files} | self._files(entry.name)
        differing = {path for path in earlier if keep_replaced and earlier[path] != marks.get(path)}
        self._remove(entry.name, earlier, differing)
        with self._database:
            saved = os.fsencode(entry.name), json.dumps(thumbnails)
            self._database.execute("REPLACE INTO thumbnails VALUES (?, ?)", saved)
            self._enter(entry, marks, rows)
        for path, draft in files.items():
            (target := self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            mode, linked = self._removed.pop(path, (None, None))
            if mode is not None:
                with suppress(OSError):  # Some file systems have no permissions.
                    Path(draft).chmod(mode)
            shutil.move(draft, linked or target)
            if linked:
                target.symlink_to(linked)

    def revise(self, entry: Entry, rows: list[Row], unwanted: Iterable[str] = ()) -> None:
        """Is saved with the next change. Were it lost, the entry would only lack files."""
        files = self._files(entry.name)
        self._remove(entry.name, {path: files.pop(path) for path in unwanted if path in files})
        self._enter(entry, files, rows)

    def withdraw(self, name: str) -> None:
        """Deletes an entry and its files."""
        self._remove(name, self._files(name))
        with self._database:
            self._outdate_reports()
            for table in ("entries", "thumbnails"):
                self._database.execute(f"DELETE FROM {table} WHERE name = ?", (os.fsencode(name),))

    def _enter(self, entry: Entry, files: Mapping[str, Mark], rows: list[Row]) -> None:
        self._outdate_reports()
        values = json.dumps(files), json.dumps(rows), os.fsencode(entry.name), *entry[1:]
        places = ", ".join("?" * len(values))
        self._database.execute(
            f"REPLACE INTO entries (files, rows, {_FIELDS}) VALUES ({places})", values
        )

    def _outdate_reports(self) -> None:
        self._database.execute("UPDATE entries SET key = '' WHERE name = ?", (REPORTS.encode(),))

    def _cell(self, source: str, name: str) -> str | None:
        found = self._database.execute(f"SELECT {source} WHERE name = ?", (os.fsencode(name),))
        return next((cell for (cell,) in found), None)

    def _files(self, name: str) -> dict[str, Mark]:
        return json.loads(self._cell("files FROM entries", name) or "{}")

    def _lacking(self, files: Mapping[str, Mark]) -> set[str]:
        return {
            path
            for path, mark in files.items()
            if file_state(f"{self.folder}/{path}")[0] != mark[0]
        }

    def _remove(self, owner: str, files: Mapping[str, Mark], spared: Container[str] = ()) -> None:
        """Deletes files, but moves aside the `spared`, and any that are not as we wrote them."""
        for name, mark in files.items():
            # The ledger is a file like any other, and may have been altered.
            if (path := Path(name)).is_absolute() or ".." in path.parts:
                raise OutputError(self.folder / STATE_FOLDER, "is damaged")
            if not os.path.lexists(file := self.folder / path):
                continue
            if owner != REPORTS and self._has_reports:
                # They must never list a clip that is gone, not even after a kill.
                self._has_reports = False
                self.withdraw(REPORTS)
            is_ours = file.is_file() and _mark(file) == mark
            linked = file.resolve() if is_ours and file.is_symlink() else None
            if file.is_file():
                self._removed[name] = file.stat().st_mode, linked
            if not is_ours or name in spared:
                kept_in = self.folder / (REPLACED_FOLDER if is_ours else ALTERED_FOLDER)
                aside = kept_in / self.scratch.name / path
                aside.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(linked or file, aside)
                self.replaced_count += is_ours
                self.altered_count += not is_ours
            file.unlink(missing_ok=True)
            with suppress(OSError):
                for parent in path.parents[:-1]:
                    (self.folder / parent).rmdir()


def file_state(path: str) -> tuple[int, int]:
    """A file's size and time; -1 for both if it cannot be reached."""
    try:
        status = os.stat(path)  # noqa: PTH116 (three times as fast)
    except OSError:
        return -1, -1
    return status.st_size, status.st_mtime_ns


def _mark(path: Path) -> Mark:
    return [path.stat().st_size, int(checksum(path), 16)]


def _migrate(database: sqlite3.Connection, folder: Path) -> None:
    ((version,),) = database.execute("PRAGMA user_version")
    if version > len(_MIGRATIONS):
        raise OutputError(folder, "was written by a newer liptrace; upgrade")
    for number, script in enumerate(_MIGRATIONS[version:], version + 1):
        database.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")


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
                _migrate(database, folder)
                run = time.strftime("%Y-%m-%d-%H%M%S-") + secrets.token_hex(4)
                (scratch := runs / run).mkdir(parents=True)
                yield Ledger(folder, database, scratch)
                database.commit()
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
