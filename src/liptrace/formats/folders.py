"""The files in a folder that a job can use."""

from collections.abc import Collection, Iterable, Iterator
from os import walk
from pathlib import Path

from liptrace.core.errors import InputError

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".jp2", ".avif"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"}
    | {".mxf", ".wmv", ".flv", ".ogv", ".3gp", ".dv"}
)
MEDIA_SUFFIXES = PHOTO_SUFFIXES | VIDEO_SUFFIXES


def files_below(root: Path, *, deep: bool = True) -> Iterator[Path]:
    """Follows links, each folder once. What is hidden, such as macOS's `._` files, is left out."""

    def refuse(error: OSError) -> None:
        raise InputError(error.filename, f"cannot be read: {error.strerror}")

    seen = set()
    for parent, folders, names in walk(root, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if deep and not name.startswith("."))
        yield from (Path(parent, name) for name in names if not name.startswith("."))


def files_under(folder: Path, suffixes: Collection[str], *, deep: bool = True) -> list[Path]:
    """Those with one of the suffixes, in order of name."""
    return sorted(p for p in files_below(folder, deep=deep) if p.suffix.lower() in suffixes)


def media_files(paths: Iterable[str]) -> list[str]:
    """Each file once, as it was typed, with each folder replaced by its videos and photos."""
    found: list[str] = []
    for path in paths:
        inside = files_under(Path(path), MEDIA_SUFFIXES) if Path(path).is_dir() else [path]
        if not inside:
            raise InputError(path, "holds no videos or photos")
        found += map(str, inside)
    return list(dict.fromkeys(found))
