"""Sets of labelled faces, as `training.labels` writes them for trainers and benchmarks."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats

HELD_OUT_EVERY = 20


@dataclass(frozen=True)
class FaceSet:
    """One row for each face, which has a square picture to itself.

    `files` are the compressed pictures end to end, and `ends` says where each stops. `boxes` are
    the parts that the source pictures fill. `points` is (n, 68, 3): x, y and depth toward the
    camera. `weights` (n, 68) says how far each point is trusted, and `disagreement` is the
    teacher's with itself. `is_held_out` marks the faces that are never trained on.
    """

    files: Array
    ends: Array
    names: Array
    people: Array
    boxes: Floats
    points: Floats
    weights: Floats
    disagreement: Floats
    is_held_out: Array

    def __len__(self) -> int:
        return len(self.ends)

    def rgb(self, index: int) -> Array:
        file = self.files[self.ends[index - 1] if index else 0 : self.ends[index]]
        return np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR_RGB))

    def write(self, path: Path) -> None:
        np.savez_compressed(path, **{one.name: getattr(self, one.name) for one in fields(self)})

    @classmethod
    def read(cls, path: Path) -> "FaceSet":
        with np.load(path) as saved:
            arrays: Mapping[str, Array] = dict(saved)
        return cls(**arrays)
