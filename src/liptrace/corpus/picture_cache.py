"""Keeps the pixels around each face while a recording is tracked, so that it is decoded once.

Where a clip begins, and so where its crops lie, is known only when all of it has been matched with
the sound. The pixels wait in a temporary file, which has no name and so cannot outlive a kill.
"""

import logging
import os
import pickle
import shutil
import tempfile
from array import array
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.corpus.settings import LONGEST_GAP_S
from liptrace.media.colour import ColourPicture

logger = logging.getLogger(__name__)

# The first pictures stay in memory, whole, which is quickest for short clips.
MOST_MEMORY_BYTES = 32 << 20
# The free space is looked at again after this much.
CHECKED_BYTES = 32 << 20
MOST_DISK_BYTES = 64 << 30
# The file stays below this share of the space that is left, since other workers have theirs.
MOST_FREE_SHARE = 0.25
# A clip may begin this long before its face is found, and go on this long after it is lost.
REACH_S = LONGEST_GAP_S + 0.05
# A face that is not seen may have moved, so a wider part is kept.
UNSEEN_WIDENING = np.diag([1.6, 1.6, 1])


class _Waiting(NamedTuple):
    time_s: float
    picture: ColourPicture
    crops: list[Floats]


class PictureCache:
    """Parts of a recording's pictures, by the frame's index. When it is full, it takes no more.

    The file is in the folder that ``TMPDIR`` names, as it does on most clusters, or else in
    `folder`. The system's own temporary folder is no default, since it may be held in memory.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = os.environ.get("TMPDIR") or str(folder)
        self._whole: list[ColourPicture] = []
        self._picture_bytes = self._allowed_bytes = 0
        self._file: IO[bytes] | None = None
        self._edges, self._is_full = array("q", [0]), False
        self._waiting: deque[_Waiting] = deque()
        self._latest: dict[int, tuple[float, Floats]] = {}

    def close(self) -> None:
        if self._file:
            self._file.close()

    def add(self, time_s: float, picture: ColourPicture, crops: Mapping[int, Floats]) -> None:
        """Takes the next frame. `crops` are matrices of crops one pixel wide, by their face."""
        for face in crops.keys() - self._latest.keys():
            for earlier in self._waiting:
                earlier.crops.append(crops[face] @ UNSEEN_WIDENING)
        lost = {
            face: (seen_s, crop)
            for face, (seen_s, crop) in self._latest.items()
            if face not in crops and time_s - seen_s <= REACH_S
        }
        self._latest = lost | {face: (time_s, crop) for face, crop in crops.items()}
        unseen = [crop @ UNSEEN_WIDENING for _, crop in lost.values()]
        self._waiting.append(_Waiting(time_s, picture, [*crops.values(), *unseen]))
        while time_s - self._waiting[0].time_s > REACH_S:
            self._store(self._waiting.popleft())

    def finish(self) -> None:
        while self._waiting:
            self._store(self._waiting.popleft())

    def find(self, index: int, matrix: Floats, side_px: int) -> ColourPicture | None:
        """A part of that frame which holds all that the crop reads."""
        if index < len(self._whole):
            return self._whole[index]
        index -= len(self._whole)
        if not self._file or index + 1 >= len(self._edges):
            return None
        self._file.seek(start := self._edges[index])
        # Only this process has ever had the file.
        parts = pickle.loads(self._file.read(self._edges[index + 1] - start))
        return next((part for part in parts if part.holds(matrix, side_px)), None)

    def _store(self, frame: _Waiting) -> None:
        self._picture_bytes += frame.picture.size_bytes
        if self._picture_bytes <= MOST_MEMORY_BYTES:
            self._whole.append(frame.picture)
        elif not self._is_full:
            self._write(frame)

    def _write(self, frame: _Waiting) -> None:
        parts = [frame.picture.part(crop, 1) for crop in frame.crops]
        if sum(part.size_bytes for part in parts) > frame.picture.size_bytes:
            parts = [frame.picture]
        data = pickle.dumps(parts, protocol=5)
        end = self._edges[-1] + len(data)
        with suppress(OSError):
            self._file = self._file or tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
            if self._has_room(end) and self._file.write(data) == len(data):
                self._edges.append(end)
                return
        logger.info("no more pictures fit in %s; the rest will be decoded again", self._folder)
        self._is_full = True

    def _has_room(self, size_bytes: int) -> bool:
        if size_bytes > self._allowed_bytes:
            free_bytes = shutil.disk_usage(self._folder).free
            self._allowed_bytes = min(
                size_bytes + CHECKED_BYTES, int(MOST_FREE_SHARE * free_bytes), MOST_DISK_BYTES
            )
        return size_bytes <= self._allowed_bytes
