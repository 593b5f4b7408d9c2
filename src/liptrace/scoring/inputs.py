"""Which videos belong to which method, under what name, and with what reference."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias

from liptrace.core.errors import AnyPath, InputError, UsageError
from liptrace.core.files import absolute
from liptrace.core.text import count, folded, listed
from liptrace.formats.file_list import with_lists_read
from liptrace.formats.folders import VIDEO_SUFFIXES, media_files

logger = logging.getLogger(__name__)

Sources: TypeAlias = Mapping[str, AnyPath] | Iterable[AnyPath] | AnyPath
# The method of the videos that are given one by one.
LOOSE = "videos"


class MethodVideo(NamedTuple):
    """One video to score. Its `name` pairs it with other methods' videos."""

    method: str
    name: str
    path: str
    reference: str | None = None


def find_entries(sources: Sources, reference: AnyPath | None) -> list[MethodVideo]:
    entries = [
        MethodVideo(method, name, path)
        for method, videos in _methods(sources).items()
        for name, path in videos.items()
    ]
    if not entries:
        raise UsageError("give at least one video or folder")
    if reference is None:
        return entries
    if not Path(reference).is_dir():
        if not Path(reference).exists():
            raise InputError(reference, "does not exist")
        return [entry._replace(reference=os.fspath(reference)) for entry in entries]
    real = _named_videos(reference)
    entries = [
        entry._replace(reference=real.get(_name(Path(entry.path).name)))
        if entry.name == entry.path
        else entry._replace(reference=real.get(entry.name))
        for entry in entries
    ]
    lacking = [entry.path for entry in entries if not entry.reference]
    if len(lacking) == len(entries):
        raise InputError(reference, f"holds no video with the name of one such as {lacking[0]}")
    if lacking:
        how_many = count(len(lacking), "video")
        logger.warning("%s: holds no reference for %s: %s", reference, how_many, listed(lacking, 3))
    return entries


def _methods(sources: Sources) -> dict[str, dict[str, str]]:
    if isinstance(sources, Mapping):
        return {str(method): _named_videos(folder) for method, folder in sources.items()}
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    paths = dict.fromkeys(os.fspath(path) for path in given)
    folders = {path: absolute(path).name for path in paths if Path(path).is_dir()}
    loose = with_lists_read(path for path in paths if path not in folders)
    # Folders of one name, such as a/results and b/results, go by their paths.
    uses = Counter([*folders.values(), *[LOOSE] * bool(loose)])
    methods = {
        name if uses[name] == 1 else path: _named_videos(path) for path, name in folders.items()
    }
    if loose:
        methods[f"other {LOOSE}" if LOOSE in methods else LOOSE] = {path: path for path in loose}
    return methods


def _named_videos(folder: AnyPath) -> dict[str, str]:
    """By their paths in the folder, without the suffix."""
    if not Path(folder).is_dir():
        raise InputError(folder, "is not a folder")
    paths = media_files([os.fspath(folder)], VIDEO_SUFFIXES, "videos")
    within = [Path(path).relative_to(folder) for path in paths]
    uses = Counter(map(_name, within))
    # Names that only a suffix or a capital tells apart stay whole.
    names = (_name(own) if uses[_name(own)] == 1 else own.as_posix() for own in within)
    return dict(zip(names, paths, strict=True))


def _name(path: AnyPath) -> str:
    return folded(Path(path).with_suffix("").as_posix())
