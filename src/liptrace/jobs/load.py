"""Opens any file that liptrace saved."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from liptrace.core.archive import Archive, check_format_version, read_archive, reading_saved
from liptrace.core.errors import AnyPath
from liptrace.core.features import Features
from liptrace.core.track import tracks_from_archive

_READERS: dict[str, Callable[[Archive], Any]] = {
    "tracks": tracks_from_archive,
    "features": Features.from_archive,
}


def load(path: AnyPath) -> Any:
    """A list of `Track`, `Features`, or the dictionary of a `summary.json`."""
    with reading_saved(path):
        if Path(path).suffix.lower() == ".json":
            summary = json.loads(Path(path).read_bytes())
            check_format_version(path, summary)
            return summary
        archive = read_archive(path)
        return _READERS[archive.kind](archive)
