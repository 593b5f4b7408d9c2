"""Sets of labelled faces, as `training.labels` writes them for trainers and benchmarks."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats

# A spreadsheet has turned two of FairFace's ages into dates, and the oldest are few.
AGES = {"03-Sep": "3-9", "Oct-19": "10-19"} | dict.fromkeys(
    ("50-59", "60-69", "more than 70"), "50+"
)


def fairface_groups(data: Path) -> dict[str, dict[str, str]]:
    """The set's own age, gender and race of each picture, by its name."""
    with (data / "faces/train/fairface/groups.csv").open(encoding="utf-8") as file:
        rows = {row.pop("file"): row for row in csv.DictReader(file)}
    return {name: row | {"age": AGES.get(row["age"], row["age"])} for name, row in rows.items()}


@dataclass(frozen=True)
class FaceSet:
    """One row for each face, which has a square picture to itself.

    `files` are the compressed pictures end to end, and `ends` says where each stops. `boxes` are
    the parts that the source pictures fill. `points` is (n, 68, 3): x, y and depth toward the
    camera. `weights` (n, 68) says how far each point is trusted, and `disagreement` is the
    teacher's with itself. `draws` says how often training draws a face, and `is_held_out` marks
    those that it never does.
    """

    files: Array
    ends: Array
    names: Array
    people: Array
    boxes: Floats
    points: Floats
    weights: Floats
    disagreement: Floats
    draws: Floats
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
