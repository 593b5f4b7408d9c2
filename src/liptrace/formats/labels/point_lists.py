"""iBUG `.pts` and WebMorph `.tem`: one face a file, named after its picture."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.errors import InputError
from liptrace.formats.labels.label import Label, as_points, small
from liptrace.formats.text_file import read_text

# A picture's second face is NAME.face2.pts.
_FURTHER_FACE = re.compile(r"\.face\d+$")
_PTS_COUNT = re.compile(r"n_points\s*:\s*(\d{1,9})\s*\{?", re.IGNORECASE)


def read_pts(path: Path) -> list[Label]:
    lines = _lines(path)
    counts = [match for _, text in lines if (match := _PTS_COUNT.fullmatch(text))]
    opened = next((row for row, (_, text) in enumerate(lines) if text.endswith("{")), None)
    if len(counts) != 1 or opened is None:
        raise InputError(path, "is not a .pts file: it needs one 'n_points:' line, and a '{'")
    if lines[-1][1] != "}":
        raise InputError(path, "does not end with '}': it is cut short, or has something more")
    return [_label(path, _points(path, lines[opened + 1 : -1], int(counts[0][1])) - 1)]


def read_tem(path: Path) -> list[Label]:
    lines = _lines(path)
    if not (lines and re.fullmatch(r"\d{1,9}", lines[0][1])):
        raise InputError(path, "is not a .tem file: its first line must be the number of points")
    # The definitions of lines follow the points, and begin with their number.
    stop = next((row for row in range(1, len(lines)) if lines[row][1].isdecimal()), None)
    return [_label(path, _points(path, lines[1:stop], int(lines[0][1])))]


def pts_name(picture_stem: str, face: int) -> str:
    return f"{picture_stem}.face{face + 1}.pts" if face else f"{picture_stem}.pts"


def pts_text(points: Floats) -> str:
    rows = "".join(f"{x + 1:.3f} {y + 1:.3f}\n" for x, y in points.tolist())
    return f"version: 1\nn_points: {len(points)}\n{{\n{rows}}}\n"


def _lines(path: Path) -> list[tuple[int, str]]:
    numbered = enumerate(read_text(small(path), "a list of points").splitlines(), 1)
    return [(number, line.strip()) for number, line in numbered if line.strip()]


def _points(path: Path, lines: Sequence[tuple[int, str]], count: int) -> Floats:
    rows = []
    for number, text in lines:
        try:
            rows.append(as_points([text.replace(",", " ").split()]))
        except ValueError as error:
            cause = f"line {number} is not an x and a y, with decimal points: {text[:40]!r}"
            raise InputError(path, cause) from error
    if len(rows) != count:
        raise InputError(path, f"declares {count} points, but has {len(rows)}")
    return np.reshape(rows, (count, 2))


def _label(path: Path, points: Floats) -> Label:
    return Label(_FURTHER_FACE.sub("", path.stem), points)
