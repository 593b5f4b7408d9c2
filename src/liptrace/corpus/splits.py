"""Lists that put each recording in a split."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from liptrace.core.errors import AnyPath, InputError
from liptrace.core.text import folded
from liptrace.formats.csv_file import CsvRow, read_csv
from liptrace.formats.folders import MEDIA_SUFFIXES

SPLITS = ("train", "valid", "test")
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainval", "pretrain"), "train"),
    **dict.fromkeys(("valid", "val", "validation", "dev"), "valid"),
    **dict.fromkeys(("test", "testing"), "test"),
}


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
    rows = [
        row if len(row.cells) > 1 else row._replace(cells=row.cell(0).rsplit(None, 1))
        for row in read_csv(path, "a list", _split_column)
    ]
    name_column, split_column = _columns(path, rows, known)
    listed: dict[str, str] = {}
    unmatched = []
    for row in rows:
        number, name, word = row.line, row.cell(name_column), row.cell(split_column)
        key, split = _known_ending(name, known), _SPLIT_WORDS.get(word.casefold())
        if key and not split:
            raise InputError(path, f"line {number}: {word!r} is not train, valid or test")
        if key and split and listed.setdefault(key, split) != split:
            raise InputError(path, f"line {number} puts {name} in a second split")
        if not key and (split or listed):
            unmatched.append(name or " ".join(row.cells))
    found = {name: next((listed[k] for k in _keys(name) if k in listed), "") for name in names}
    return Splits({name: split for name, split in found.items() if split}, unmatched)


def _split_column(cells: list[str]) -> int | None:
    columns = (i for i, cell in enumerate(cells) if cell.casefold() in _SPLIT_WORDS)
    return next(columns, None) if len(cells) > 1 else None


def _columns(path: AnyPath, rows: list[CsvRow], known: set[str]) -> tuple[int, int]:
    """The columns of names and of splits, which are known by what they hold."""
    words = Counter(
        i for row in rows for i, cell in enumerate(row.cells) if cell.casefold() in _SPLIT_WORDS
    )
    if not words:
        raise InputError(path, "needs a recording and train, valid or test on each line")
    split_column = words.most_common(1)[0][0]
    # Counted once each, so that a column of speakers' folders loses to one of files.
    matches = {
        (column, key)
        for row in rows
        for column, cell in enumerate(row.cells)
        if column != split_column and (key := _known_ending(cell, known))
    }
    if not matches:
        raise InputError(path, "names none of the recordings")
    return Counter(sorted(c for c, _ in matches)).most_common(1)[0][0], split_column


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
