"""Lists of recordings, and lists that put each recording in a split."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from liptrace.core.errors import AnyPath, InputError
from liptrace.core.text import folded
from liptrace.formats.folders import MEDIA_SUFFIXES
from liptrace.formats.headings import DELIMITERS, FILE_HEADINGS, columns_headed
from liptrace.formats.text_file import read_text

SPLITS = ("train", "valid", "test")
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainval", "pretrain"), "train"),
    **dict.fromkeys(("valid", "val", "validation", "dev"), "valid"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_Numbered: TypeAlias = list[tuple[int, list[str]]]


def read_file_list(path: AnyPath) -> list[str]:
    """One path a line, or a table with a column such as `file`."""
    lines = _lines(path)
    for delimiter in DELIMITERS:
        rows = _rows(path, lines, delimiter)
        for index, (_, cells) in enumerate(rows):
            if columns := columns_headed(cells, FILE_HEADINGS):
                listed = (_cell(cells, columns[0]) for _, cells in rows[index + 1 :])
                return [name for name in listed if name]
            if any(_without_suffix(cell.lower()) != cell.lower() for cell in cells):
                break
    names = (re.sub(r"""^(["'])(.*)\1$""", r"\2", line.rstrip(",;\t")) for _, line in lines)
    return [name for name in names if name]


@dataclass(frozen=True)
class Splits:
    """`unmatched` are the names in the list that no recording has."""

    by_name: dict[str, str]
    unmatched: list[str]


def read_splits(path: AnyPath, names: Sequence[str]) -> Splits:
    """Each line has a recording or a folder, and its split. The most exact line counts.

    `names` are paths with `/`. A line may give any ending of one, or a longer path that ends in it.
    """
    known = {key for name in names for key in _keys(name)}
    rows, name_column, split_column = _best_reading(path, known)
    listed: dict[str, str] = {}
    unmatched = []
    for number, cells in rows:
        name, word = _cell(cells, name_column), _cell(cells, split_column)
        key, split = _known_ending(name, known), _SPLIT_WORDS.get(word.casefold())
        if key and not split:
            raise InputError(path, f"line {number}: {word!r} is not train, valid or test")
        if key and split and listed.setdefault(key, split) != split:
            raise InputError(path, f"line {number} puts {name} in a second split")
        if not key and (split or listed) and any(cells):
            unmatched.append(name or " ".join(cells))
    found = {name: next((listed[k] for k in _keys(name) if k in listed), "") for name in names}
    return Splits({name: split for name, split in found.items() if split}, unmatched)


def _best_reading(path: AnyPath, known: set[str]) -> tuple[_Numbered, int, int]:
    """The rows, and the columns of names and of splits: these are known by what they hold."""
    lines = _lines(path)
    readings = [_rows(path, lines, delimiter) for delimiter in DELIMITERS]
    readings.append([(number, line.rsplit(None, 1)) for number, line in lines])
    counts = [
        Counter(i for _, row in rows for i, c in enumerate(row) if c.casefold() in _SPLIT_WORDS)
        for rows in readings
    ]
    rows, words = max(zip(readings, counts, strict=True), key=lambda pair: pair[1].total())
    if not words:
        raise InputError(path, "needs a recording and train, valid or test on each line")
    split_column = words.most_common(1)[0][0]
    # Counted once each, so that a column of speakers' folders loses to one of files.
    matches = {
        (column, key)
        for _, cells in rows
        for column, cell in enumerate(cells)
        if column != split_column and (key := _known_ending(cell, known))
    }
    if not matches:
        raise InputError(path, "names none of the recordings")
    return rows, Counter(sorted(c for c, _ in matches)).most_common(1)[0][0], split_column


def _keys(name: str) -> Iterator[str]:
    """The ways to name a recording, the most exact first: its endings, then its folders'."""
    parts = folded(name).split("/")
    yield (rooted := "/" + "/".join(parts))
    yield _without_suffix(rooted)
    for start in range(len(parts)):
        yield (ending := "/".join(parts[start:]))
        yield _without_suffix(ending)
    for stop in range(len(parts) - 1, 0, -1):
        yield from ("/".join(parts[start:stop]) for start in range(stop))


def _known_ending(name: str, known: set[str]) -> str | None:
    parts = folded(name).replace("\\", "/").strip("/").split("/")
    if (whole := "/".join(parts)) in known:
        return f"/{whole}" if f"/{whole}" in known else whole
    # Only a whole name may follow extra folders, or s2/a.mp4 would be taken for s1/a.mp4.
    endings = ("/" + "/".join(parts[start:]) for start in range(len(parts)))
    return next((ending for ending in endings if ending in known), None)


def _without_suffix(name: str) -> str:
    stem, _, suffix = name.rpartition(".")
    return stem if f".{suffix}" in MEDIA_SUFFIXES else name


def _lines(path: AnyPath) -> list[tuple[int, str]]:
    lines = enumerate(read_text(path, "a list").split("\n"), 1)
    return [(n, line.strip(" \xa0")) for n, line in lines if line.strip() and line[:2] != "# "]


def _rows(path: AnyPath, lines: list[tuple[int, str]], delimiter: str) -> _Numbered:
    reader = csv.reader((line for _, line in lines), delimiter=delimiter, skipinitialspace=True)
    try:
        return [(lines[reader.line_num - 1][0], [c.strip() for c in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(path, f"cannot be read as a list: {error}") from error


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""
