"""Finds a corpus's recordings, and the alignment and speaker that belong to each."""

from pathlib import Path
from typing import NamedTuple

from liptrace.core.errors import AnyPath, InputError
from liptrace.core.files import absolute
from liptrace.formats.alignment import ALIGNMENT_SUFFIXES, pair_alignments
from liptrace.formats.folders import VIDEO_SUFFIXES, files_below, warn_of_unreadable
from liptrace.formats.speaker_table import speakers_of

SAVED_SUFFIX = ".npz"
_RECORDING_SUFFIXES = VIDEO_SUFFIXES | {SAVED_SUFFIX}


class CorpusFile(NamedTuple):
    """`name` is the path below the corpus's folder. `speaker` is None if the CSV lacks the file."""

    path: Path
    name: str
    speaker: str | None
    alignment: Path | None

    @property
    def is_saved(self) -> bool:
        return self.path.suffix.lower() == SAVED_SUFFIX


def find_corpus_files(folder: AnyPath, speaker_table: AnyPath | None) -> list[CorpusFile]:
    """Lists a folder's videos, and then its saved features, so that a video wins over its copy."""
    root = absolute(folder)
    if not root.is_dir():
        raise InputError(folder, "is not a folder" if root.exists() else "does not exist")
    paths = sorted(files_below(root))
    warn_of_unreadable(root, paths, VIDEO_SUFFIXES)
    recordings = [path for path in paths if path.suffix.lower() in _RECORDING_SUFFIXES]
    if not recordings:
        raise InputError(folder, "holds no videos and no saved features (.npz)")
    speakers = speakers_of(recordings, root, speaker_table, _RECORDING_SUFFIXES)
    alignments = pair_alignments(recordings, paths, ALIGNMENT_SUFFIXES)
    files = [
        CorpusFile(
            path, path.relative_to(root).as_posix(), speakers.get(path), alignments.get(path)
        )
        for path in recordings
    ]
    return sorted(files, key=lambda file: file.is_saved)
