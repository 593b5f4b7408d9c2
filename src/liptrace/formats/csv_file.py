"""The one reader of the tables and lists that people type or save from a spreadsheet."""

import csv
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from liptrace.core.errors import AnyPath, InputError
from liptrace.formats.text_file import read_text

FILE_HEADINGS = (
    *("file", "filename", "path", "filepath", "videopath", "videofile"),
    *("video", "clip", "recording", "utterance"),
)
_DELIMITER = re.compile(r"[,;\t|]")
_NO_DELIMITER = "\x1f"


class CsvRow(NamedTuple):
    """A row that is not empty, and the number of the line on which it starts."""

    path: AnyPath
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        """A name, which has no line break in it. It is empty if the row is too short."""
        name = self.cells[column] if column < len(self.cells) else ""
        if "\n" in name:
            cause = "has a line break in a name; is a quotation mark not closed?"
            raise InputError(self.path, f"line {self.line} {cause}")
        return name


def read_csv(
    path: AnyPath, kind: str, key_column: Callable[[list[str]], int | None]
) -> list[CsvRow]:
    """Every row, without comments and the spaces around cells.

    `key_column` finds a cell that the caller knows, such as a heading. What stands beside the first
    such cell is the file's delimiter. If there is none, each line is one cell.
    """
    lines = read_text(path, kind).split("\n")
    lines = ["" if line.startswith("# ") else line.strip(" \xa0") for line in lines]
    # A last, empty row is lost only if a quotation runs to the end of the file.
    reader = csv.reader(
        (f"{line}\n" for line in [*lines, ""]),
        delimiter=_delimiter(lines, key_column),
        skipinitialspace=True,
    )
    rows, start = [], 1
    try:
        for cells in reader:
            rows.append(CsvRow(path, start, [cell.strip() for cell in cells]))
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(path, f"line {start} cannot be read: {error}") from error
    if rows[-1].cells:
        raise InputError(path, f"line {rows[-1].line} has a quotation mark that is not closed")
    return [row for row in rows if any(row.cells)]


def column_headed(cells: Sequence[str], names: Sequence[str]) -> int | None:
    """The column with the first of `names` that is there, in any case, spacing and punctuation."""
    headings = [re.sub(r"[\W_]", "", cell.casefold()) for cell in cells]
    return next((headings.index(name) for name in names if name in headings), None)


def _delimiter(lines: Iterable[str], key_column: Callable[[list[str]], int | None]) -> str:
    for line in lines:
        column = key_column([cell.strip(' \xa0"') for cell in _DELIMITER.split(line)])
        if column is not None:
            delimiters = _DELIMITER.findall(line)
            return delimiters[max(column - 1, 0)] if delimiters else _NO_DELIMITER
    return _NO_DELIMITER
