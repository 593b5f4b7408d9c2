"""The files in a folder that a job can use."""

from collections.abc import Collection, Iterable
from os import walk
from pathlib import Path

from liptrace.core.errors import InputError

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".jp2", ".avif"}
)
MEDIA_SUFFIXES = PHOTO_SUFFIXES.union(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"},
    {".mxf", ".wmv", ".flv", ".ogv", ".3gp"},
)


def files_under(folder: Path, suffixes: Collection[str], *, deep: bool = True) -> list[Path]:
    """In order of name. Hidden files and folders, such as macOS's `._` files, are left out."""
    found = []
    for parent, folders, names in walk(folder):
        folders[:] = [name for name in folders if deep and not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in suffixes)


def media_files(paths: Iterable[str]) -> list[str]:
    """Each file once, as it was typed, with each folder replaced by its videos and photos."""
    found: list[str] = []
    for path in paths:
        inside = files_under(Path(path), MEDIA_SUFFIXES) if Path(path).is_dir() else [path]
        if not inside:
            raise InputError(path, "holds no videos or photos")
        found += map(str, inside)
    return list(dict.fromkeys(found))
