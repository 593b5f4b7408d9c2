"""Finds a corpus's recordings, in a folder or a list, and the transcript of each."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from liptrace.core.errors import AnyPath, InputError
from liptrace.core.files import absolute
from liptrace.corpus.ledger import STATE_FOLDER
from liptrace.corpus.transcripts import TRANSCRIPT_SUFFIXES
from liptrace.formats.file_list import read_file_list
from liptrace.formats.folders import VIDEO_SUFFIXES, files_below, warn_of_unreadable

_LANGUAGE = re.compile(r"\.[a-z]{2,3}(-\w+)*$")


@dataclass(frozen=True)
class CorpusSource:
    """The inputs of a run.

    `videos` takes each name, a path below `root` with `/`, to the best transcripts beside it: more
    than one is an error. `passed_over` counts a folder's other files by suffix.
    """

    root: Path
    is_folder: bool
    videos: dict[str, tuple[str, ...]]
    passed_over: dict[str, int]

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"


def find_inputs(source: AnyPath) -> CorpusSource:
    """In order of name."""
    root, others = absolute(source), []
    if root.is_dir():
        others = _files_in(root)
        paths = [path for path in others if _suffix(path) in VIDEO_SUFFIXES]
        warn_of_unreadable(root, others, VIDEO_SUFFIXES)
    else:
        if not root.exists():
            raise InputError(source, "does not exist")
        paths = [str(root)] if _suffix(root.name) in VIDEO_SUFFIXES else read_file_list(source)
        folders = set(map(os.path.dirname, paths))
        root = _common_root(root, folders)
    if not paths:
        raise InputError(source, "holds no videos")
    texts = _by_stem(others or _files_beside(folders))
    paths.sort()
    below = len(str(root).rstrip(os.sep)) + 1
    names = [path[below:].replace(os.sep, "/") for path in paths]
    owners = {_bare(path) for path in paths}
    found = [_transcripts_of(path, texts, owners) for path in paths]
    used = {*paths, *(text for best in found for text in best)}
    unused = Counter(_suffix(path) or "no suffix" for path in others if path not in used)
    videos = dict(zip(names, found, strict=True))
    return CorpusSource(root, bool(others), videos, dict(sorted(unused.items())))


def _files_in(root: Path) -> list[str]:
    """Without those of any output folder below the root."""

    @cache
    def is_output(folder: str) -> bool:
        if len(folder) <= len(str(root)):
            return False
        return Path(folder, STATE_FOLDER).is_dir() or is_output(folder.rpartition(os.sep)[0])

    return [
        path for path in map(str, files_below(root)) if not is_output(path.rpartition(os.sep)[0])
    ]


def _common_root(listed: Path, folders: set[str]) -> Path:
    """The list's own folder if all is below it; or else the one that all are below."""
    try:
        shared = Path(os.path.commonpath(folders))
    except ValueError as error:
        raise InputError(listed, "names files on several drives; give one list for each") from error
    return listed.parent if shared.is_relative_to(listed.parent) else shared


def _files_beside(folders: Iterable[str]) -> list[str]:
    paths: list[str] = []
    for folder in folders:
        with suppress(OSError):
            paths += map(str, Path(folder).iterdir())
    return paths


def _by_stem(paths: Iterable[str]) -> dict[str, list[str]]:
    """Transcripts, by their paths without suffix: talk.en.srt is under both talk.en and talk."""
    texts = defaultdict(list)
    for path in paths:
        if _suffix(path) in TRANSCRIPT_SUFFIXES:
            stem = _bare(path).casefold()
            is_subtitles = _suffix(path) in (".srt", ".vtt")
            for key in {stem, _LANGUAGE.sub("", stem) if is_subtitles else stem}:
                texts[key].append(path)
    return texts


def _transcripts_of(path: str, texts: dict[str, list[str]], owners: set[str]) -> tuple[str, ...]:
    """The best, by name and then by kind; JSON last, since it may hold anything.

    `owners` are all recordings' paths without suffix.
    """
    stem = _bare(path)
    near = {*texts.get(stem.casefold(), ()), *texts.get(path.casefold(), ())}
    ranks = {
        text: (
            _suffix(text) == ".json",
            _bare(text) not in (path, stem),
            TRANSCRIPT_SUFFIXES.index(_suffix(text)),
        )
        for text in near
        if _bare(text) == stem or _bare(text) not in owners
    }
    return tuple(sorted(text for text, rank in ranks.items() if rank == min(ranks.values())))


def _suffix(path: str) -> str:
    """A `Path` would cost ten times as much."""
    _, dot, suffix = path.rpartition(".")
    return f".{suffix.lower()}" if dot and os.sep not in suffix else ""


def _bare(path: str) -> str:
    return path.rpartition(".")[0] if _suffix(path) else path
