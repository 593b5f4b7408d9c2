"""Finds the recordings of a table, and the speaker and the TextGrid that belong to each."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from liptrace.core.errors import AnyPath, InputError, UsageError
from liptrace.core.files import absolute
from liptrace.formats.alignment import ALIGNMENT_SUFFIXES, pair_alignments
from liptrace.formats.file_list import with_lists_read
from liptrace.formats.folders import VIDEO_SUFFIXES, files_below, media_files
from liptrace.formats.speaker_table import speakers_of

logger = logging.getLogger(__name__)

Paths: TypeAlias = AnyPath | Sequence[AnyPath]
TextGrids: TypeAlias = AnyPath | Literal[False] | None


class Source(NamedTuple):
    """`file` is as it was typed, and `name` its path below the folder that holds all the files."""

    file: str
    name: Path
    speaker: str | None
    textgrid: AnyPath | None

    @property
    def paths(self) -> tuple[str, AnyPath | None]:
        return self.file, self.textgrid


def as_list(paths: Paths) -> list[str]:
    many = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not many or not all(isinstance(path, str | os.PathLike) for path in many):
        raise UsageError("name one or more videos or folders, as str or Path")
    return [os.fspath(path) for path in many]


def is_one_video(paths: Sequence[str]) -> bool:
    return len(paths) == 1 and not Path(paths[0]).is_dir() and with_lists_read(paths) == paths


def find_sources(
    paths: list[str],
    textgrid: TextGrids,
    speakers: AnyPath | None,
    audio: AnyPath | None,
    *,
    needs_textgrid: bool,
    eye_distance_mm: float | None = None,
) -> list[Source]:
    """Several videos look for TextGrids of their names; a lone one does only if it needs one."""
    if textgrid is False and needs_textgrid:
        raise UsageError("labels and tiers need a TextGrid")
    listed = with_lists_read(paths)
    files = {absolute(file): file for file in media_files(listed, VIDEO_SUFFIXES, "videos")}
    videos = list(files)
    if audio is not None and len(videos) > 1:
        raise UsageError("a separate sound file can go with only one video")
    grids: dict[Path, AnyPath] = {}
    if textgrid and not Path(textgrid).is_dir():
        if len(videos) > 1:
            raise UsageError(f"{textgrid}: several videos need a folder of TextGrids")
        grids[videos[0]] = textgrid
    elif textgrid:
        grids |= pair_alignments(videos, files_below(absolute(textgrid)), ALIGNMENT_SUFFIXES)
    elif textgrid is None and (needs_textgrid or not is_one_video(paths)):
        suffixes = ALIGNMENT_SUFFIXES if needs_textgrid else (".textgrid",)
        grids |= pair_alignments(videos, _files_near(listed), suffixes)
    if not grids and (needs_textgrid or textgrid):
        cause = "no TextGrid has the name of a video; --textgrid names one, or their folder"
        raise InputError(textgrid or paths[0], cause)
    root = _common_folder(videos)
    if root is None and speakers is None:
        who = {video: video.parent.as_posix() for video in videos}
    else:
        who = speakers_of(videos, root or Path(), speakers, VIDEO_SUFFIXES)
    if eye_distance_mm and (people := len(set(who.values()))) > 1:
        message = "all %d speakers are given one eye distance; if theirs differ, run each apart"
        logger.warning(message, people)
    names = [video.relative_to(root or video.anchor) for video in videos]
    return [
        Source(files[video], name, who.get(video), grids.get(video))
        for video, name in zip(videos, names, strict=True)
    ]


def _files_near(paths: Sequence[str]) -> set[Path]:
    """Those below each folder, and beside each file."""
    places = {(p, True) if p.is_dir() else (p.parent, False) for p in map(absolute, paths)}
    return {f for place, deep in places if place.is_dir() for f in files_below(place, deep=deep)}


def _common_folder(videos: Sequence[Path]) -> Path | None:
    """None for files on several drives."""
    is_one_drive = len({video.drive for video in videos}) == 1
    return Path(os.path.commonpath([video.parent for video in videos])) if is_one_drive else None
