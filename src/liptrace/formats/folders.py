"""The files in a folder that a job can use."""

import logging
from collections.abc import Collection, Iterable, Iterator
from os import fspath, walk
from pathlib import Path

from liptrace.core.errors import AnyPath, InputError

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".jp2", ".avif"}
    | {".jfif", ".jpe", ".pjpeg", ".mpo", ".pnm", ".pbm"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"}
    | {".mxf", ".wmv", ".flv", ".ogv", ".3gp", ".dv", ".vob", ".m2t", ".m2v", ".mpe", ".qt"}
    | {".3g2", ".asf", ".f4v", ".divx", ".rm", ".rmvb", ".ogm", ".tod", ".wtv", ".y4m", ".nut"}
)
SOUND_SUFFIXES = frozenset(
    {".wav", ".ogg", ".oga", ".opus", ".flac", ".mp3", ".m4a", ".aac", ".aif", ".aiff", ".wma"}
    | {".caf", ".mka"}
)
MEDIA_SUFFIXES = PHOTO_SUFFIXES | VIDEO_SUFFIXES
# Kinds that cannot be read, or that are seldom a recording in their own right.
SKIPPED_PHOTO_SUFFIXES = frozenset(
    {".heic", ".heif", ".hif", ".jxl", ".j2k", ".jpx", ".gif", ".psd", ".exr", ".tga", ".dpx"}
    | {".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"}
)
SKIPPED_VIDEO_SUFFIXES = frozenset(
    {".braw", ".r3d", ".crm", ".ari", ".cine", ".insv", ".360", ".lrv", ".mod", ".dav", ".gif"}
    | {".h264", ".264", ".h265", ".hevc", ".mjpeg", ".mjpg", ".ivf"}
)
MOST_NAMED_FILES = 5

logger = logging.getLogger(__name__)


def files_below(root: Path, *, deep: bool = True) -> Iterator[Path]:
    """The files in a folder, through links, without hidden ones such as macOS's `._` files."""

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
    """The files with one of the suffixes, in order of name. Warns of media that it passes over."""
    paths = list(files_below(folder, deep=deep))
    warn_of_unreadable(folder, paths, suffixes)
    return sorted(path for path in paths if path.suffix.lower() in suffixes)


def warn_of_unreadable(folder: Path, paths: Iterable[AnyPath], suffixes: Collection[str]) -> None:
    """Log the pictures or videos among `paths` that a search for `suffixes` passes over."""
    kinds = (PHOTO_SUFFIXES, SKIPPED_PHOTO_SUFFIXES), (VIDEO_SUFFIXES, SKIPPED_VIDEO_SUFFIXES)
    endings = tuple(end for read, skipped in kinds if read & set(suffixes) for end in skipped)
    names = sorted(Path(path).name for path in paths if str(path).lower().endswith(endings))
    if names:
        listed = ", ".join(names[:MOST_NAMED_FILES])
        if rest := names[MOST_NAMED_FILES:]:
            listed += f" and {len(rest)} more ({', '.join(sorted({Path(n).suffix for n in rest}))})"
        logger.warning("%s: passed over, as not of a kind that is searched for: %s", folder, listed)


def media_files(
    paths: Iterable[str], suffixes: Collection[str] = MEDIA_SUFFIXES, what: str = "videos or photos"
) -> list[str]:
    """Each file once, as it was typed, with each folder replaced by its files of these kinds."""
    found: list[str] = []
    for path in paths:
        inside = files_under(Path(path), suffixes) if Path(path).is_dir() else [path]
        if not inside:
            raise InputError(path, f"holds no {what}")
        found += map(fspath, inside)
    return list(dict.fromkeys(found))
