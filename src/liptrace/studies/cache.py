"""Features and statistics kept on disk, each under a digest of all that it was made from."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
from platformdirs import user_cache_path

from liptrace.core.archive import Archive, read_archive, reading_saved, stamp, write_archive
from liptrace.core.arrays import Array
from liptrace.core.errors import AnyPath, InputError, OutputError
from liptrace.core.files import atomic_output
from liptrace.core.weights import weights_digest

Value = TypeVar("Value")


def default_cache_folder() -> Path:
    return user_cache_path("liptrace", appauthor=False, opinion=False) / "features"


class StudyCache:
    """Keeps nothing if `folder` is None. Where entries cannot be written, `failure` says why."""

    def __init__(self, folder: AnyPath | None) -> None:
        self._folder = folder
        self._version = [] if folder is None else [stamp("cache"), weights_digest()]
        self.failure: OutputError | None = None

    def entry(self, kind: str, settings: object, *contents: Path | Array) -> Path | None:
        """Where to keep what these settings make of these files and arrays."""
        if self._folder is None:
            return None
        recipe = json.dumps([self._version, settings, *map(_digest, contents)], sort_keys=True)
        # Not `.npz`, so that a cache inside a corpus is not taken for saved features.
        return Path(self._folder, f"{hashlib.sha256(recipe.encode()).hexdigest()}.{kind}")

    def read(self, entry: Path | None, unpack: Callable[[Archive], Value]) -> Value | None:
        """None for an entry that is missing or damaged."""
        if entry:
            with suppress(InputError), reading_saved(entry):
                return unpack(read_archive(entry))
        return None

    def write(self, entry: Path | None, archive: Archive) -> None:
        if entry:
            try:
                with atomic_output(entry) as scratch:
                    write_archive(scratch, archive)
            except OutputError as error:
                self.failure = OutputError(entry.parent, error.cause)


def _digest(content: Path | Array) -> str:
    if isinstance(content, Path):
        with reading_saved(content), content.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    digest = hashlib.sha256(np.ascontiguousarray(content).data).hexdigest()
    return f"{content.dtype} {content.shape} {digest}"
