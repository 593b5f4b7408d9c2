"""Opens any file that liptrace saved."""

import json
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from liptrace.core.archive import check_format_version, read_archive, reading_saved
from liptrace.core.errors import AnyPath

# By name, since a reader may need a library that is slow to import.
_READERS = {
    "tracks": "liptrace.core.track:tracks_from_archive",
    "features": "liptrace.features.result:Features.from_archive",
    "conditional_model": "liptrace.correlate.conditional:ConditionalModel.from_archive",
    "shape_model": "liptrace.faces.shape.model:ShapeModel.from_archive",
}


def load(path: AnyPath) -> Any:
    """A list of `Track`, `Features`, a model, or the dictionary of a `summary.json`."""
    with reading_saved(path):
        if Path(path).suffix.lower() == ".json":
            summary = json.loads(Path(path).read_bytes())
            check_format_version(path, summary)
            return summary
        archive = read_archive(path)
        return resolve_name(_READERS[archive.kind])(archive)
