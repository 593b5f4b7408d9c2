"""Opens any file that liptrace saved."""

import json
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from liptrace.core.archive import check_format_version, read_archive, reading_saved
from liptrace.core.calls import entry_point
from liptrace.core.errors import AnyPath

# By name, since a reader may need a library that is slow to import.
_READERS = {
    "tracks": "liptrace.core.track:tracks_from_archive",
    "features": "liptrace.features.result:Features.from_archive",
    "conditional_model": "liptrace.correlate.conditional:ConditionalModel.from_archive",
    "shape_model": "liptrace.faces.shape.model:ShapeModel.from_archive",
}


@entry_point
def load(path: AnyPath) -> Any:
    """Open a file that this or any earlier release of liptrace saved.

    Parameters
    ----------
    path : str or path-like
        An ``.npz`` or a ``.json``. Nothing in it is ever run.

    Returns
    -------
    object
        A list of `Track`, `Features`, a `ShapeModel`, a `ConditionalModel`, or the dictionary of a
        JSON file.

    Raises
    ------
    InputError
        If the file is missing, damaged, not liptrace's, or from a newer release.

    Examples
    --------
    >>> liptrace.track_faces(demo_clip).save("tracks.npz")
    >>> len(liptrace.load("tracks.npz"))
    1
    """
    with reading_saved(path):
        if Path(path).suffix.lower() == ".json":
            summary = json.loads(Path(path).read_bytes())
            check_format_version(path, summary)
            return summary
        archive = read_archive(path)
        return resolve_name(_READERS[archive.kind])(archive)
