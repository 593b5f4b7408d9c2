"""Features kept on disk, under a digest of the recording's bytes and of all that made them."""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from liptrace.core.archive import read_archive, reading_saved, stamp, write_archive
from liptrace.core.errors import AnyPath, InputError, OutputError
from liptrace.core.files import atomic_output
from liptrace.core.weights import weights_digest
from liptrace.features.result import Features

# Not `.npz`, so that a cache inside a corpus is not taken for saved features.
_SUFFIX = ".features"


def default_cache_folder() -> Path:
    return user_cache_path("liptrace", appauthor=False, opinion=False) / "features"


class FeatureCache:
    """Caches features by the content of the file, the settings, the networks and the version.

    A damaged entry is made anew. Where entries cannot be written, `failure` says why.
    """

    def __init__(self, folder: AnyPath, settings: Mapping[str, object]) -> None:
        self.folder = Path(folder)
        self.failure: OutputError | None = None
        self._recipe = json.dumps([stamp("features"), weights_digest(), settings], sort_keys=True)

    def fetch(self, path: Path, extract: Callable[[Path], Features]) -> Features:
        key = hashlib.sha256((_digest(path) + self._recipe).encode()).hexdigest()
        entry = self.folder / f"{key}{_SUFFIX}"
        with suppress(InputError), reading_saved(entry):
            return Features.from_archive(read_archive(entry))
        features = extract(path)
        try:
            with atomic_output(entry) as scratch:
                write_archive(scratch, features.to_archive())
        except OutputError as error:
            self.failure = OutputError(self.folder, error.cause)
        return features


def _digest(path: Path) -> str:
    with reading_saved(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
