"""The files below a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from liptrace.core.errors import InputError


def files_below(root: Path) -> Iterator[Path]:
    """Follows links, each folder once, and passes over what is hidden."""

    def refuse(error: OSError) -> None:
        raise InputError(error.filename, f"cannot be read: {error.strerror}")

    seen = set()
    for parent, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in names if not name.startswith("."))
