"""One labelled face, and what all readers and writers of labels share."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.errors import InputError
from liptrace.media.source import open_file

MOST_FILE_MEGABYTES = 64


@dataclass(frozen=True, eq=False)
class Label:
    """`points` is (points, 2), 0-based, with NaN for those not placed.

    `picture` is as the label file spells it, and `size` the (width, height) that it declares.
    `is_stored` says that the tool works on the pixels as stored, without their EXIF orientation.
    """

    picture: str
    points: Floats
    size: tuple[int, int] | None = None
    is_stored: bool = False


def small(path: Path) -> Path:
    """The path, if it is a plain file within the size limit."""
    with open_file(path):
        if path.stat().st_size > MOST_FILE_MEGABYTES * 10**6:
            raise InputError(path, f"is beyond the limit of {MOST_FILE_MEGABYTES} MB")
    return path


def as_points(pairs: Iterable[Sequence[object]]) -> Floats:
    """Raises ValueError or TypeError unless each is two numbers."""
    return np.array([(x, y) for x, y in pairs], float).reshape(-1, 2)


def declared_size(width: str | float | None, height: str | float | None) -> tuple[int, int] | None:
    size = round(float(width or 0)), round(float(height or 0))
    return size if all(size) else None


def natural_order(name: str) -> list[str]:
    """A sort key that puts 9 before 10, and otherwise keeps the order of strings."""
    return [piece.zfill(12) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", name)]


def by_picture(labels: Iterable[Label]) -> list[list[Label]]:
    grouped: dict[str, list[Label]] = {}
    for label in labels:
        grouped.setdefault(label.picture, []).append(label)
    return list(grouped.values())
