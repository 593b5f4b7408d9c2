"""Recognises inputs by their content: copies of each other, and files that have moved."""

import filecmp
import hashlib
from contextlib import suppress
from pathlib import Path

from liptrace.corpus.inputs import CorpusSource

BLOCK_BYTES = 1 << 15
BLOCK_COUNT = 5


def fingerprint(source: CorpusSource, name: str) -> str:
    """The video's size, a digest of samples of it, and one of its transcripts, joined by colons.

    It is empty if the video is empty or cannot be read.
    """
    video, texts = hashlib.blake2b(digest_size=16), hashlib.blake2b(digest_size=8)
    with suppress(OSError):
        if size_bytes := (path := Path(source.path(name))).stat().st_size:
            with path.open("rb") as file:
                for block in range(BLOCK_COUNT):
                    file.seek(max(size_bytes - BLOCK_BYTES, 0) * block // (BLOCK_COUNT - 1))
                    video.update(file.read(BLOCK_BYTES))
            for text in source.videos[name]:
                texts.update(Path(text).read_bytes())
            return f"{size_bytes}:{video.hexdigest()}:{texts.hexdigest()}"
    return ""


def is_same_video(one: str, other: str) -> bool:
    """Compares two fingerprints, whatever their transcripts."""
    return bool(one) and one.rpartition(":")[0] == other.rpartition(":")[0]


def is_copy(source: CorpusSource, name: str, original: str) -> bool:
    """Confirms equal fingerprints byte by byte. If the original has gone, they must do."""
    try:
        return filecmp.cmp(source.path(name), source.path(original), shallow=False)
    except OSError:
        return True
