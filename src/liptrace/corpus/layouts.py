"""Where each preset keeps a clip's files, and what its small files hold."""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from liptrace.core.arrays import Array
from liptrace.corpus.settings import Preset


class ClipFiles(NamedTuple):
    """Paths below the output folder."""

    video: str
    audio: str
    landmarks: str
    text: str
    pickle: str


@dataclass(frozen=True)
class Layout:
    """`dataset` and `segments`, such as "seg16s", are parts of auto-avsr's names."""

    preset: Preset
    dataset: str = ""
    segments: str = ""

    def files(self, clip: str) -> ClipFiles:
        folders = ["video", "audio", "landmark", "text", "landmark"]
        if self.preset == "auto-avsr":
            kinds = ("video", "video", "landmarks", "text", "landmarks")
            folders = [f"{self.dataset}/{self.dataset}_{kind}_{self.segments}" for kind in kinds]
        named = zip(folders, (".mp4", ".wav", ".npz", ".txt", ".pkl"), strict=True)
        return ClipFiles(*(f"{folder}/{clip}{suffix}" for folder, suffix in named))

    def cased(self, text: str) -> str:
        if self.preset == "plain":
            return text
        return text.upper() if self.preset == "auto-avsr" else text.lower()

    def write_landmark_pickle(self, path: Path, frames: Iterable[Array]) -> None:
        """A list with (68, 2) points for each source frame, or None where any is missing."""
        is_whole = self.preset == "av-hubert"
        listed = [
            _PortableArray(points.round().astype("int32") if is_whole else points)
            if np.isfinite(points).all()
            else None
            for points in frames
        ]
        path.write_bytes(pickle.dumps(listed, protocol=4))


@dataclass(frozen=True)
class _PortableArray:
    """Loads as an array in NumPy 1 too, which those projects pin and NumPy 2's pickles do not."""

    values: Array

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (self.values.tolist(), self.values.dtype.name)
