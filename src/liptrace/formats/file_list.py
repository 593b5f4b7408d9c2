"""Lists of recordings: one path a line, or a table with a column such as `file`."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from liptrace.core.errors import AnyPath, InputError
from liptrace.formats.csv_file import FILE_HEADINGS, column_headed, read_csv

LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".list", ".lst")
_HAS_SUFFIX = re.compile(r"\.[a-z0-9]{2,4}'?$", re.IGNORECASE)


def with_lists_read(paths: Iterable[str]) -> list[str]:
    """The paths, with each list, known by its suffix, replaced by the files that it names."""
    return [
        file
        for path in paths
        for file in (read_file_list(path) if path.lower().endswith(LIST_SUFFIXES) else [path])
    ]


def read_file_list(path: AnyPath) -> list[str]:
    """Absolute paths, each once, in the list's order. Some of them may be missing.

    Relative paths start from the list's folder, or from the current one if only there they exist.
    """
    if not (names := listed_names(path)):
        raise InputError(path, "names no files")
    for home in (str(Path(path).absolute().parent), str(Path.cwd())):
        files = list(dict.fromkeys(located(home, name) for name in names))
        if any(map(os.path.lexists, files)):
            return files
    raise InputError(path, f"names no file that exists, such as {names[0]}")


def listed_names(path: AnyPath) -> list[str]:
    """The names as they are written."""
    rows = read_csv(path, "a list", _file_column)
    for index, row in enumerate(rows):
        if (column := _file_column(row.cells)) is not None:
            return [name for below in rows[index + 1 :] if (name := below.cell(column))]
    # A spreadsheet leaves delimiters after a lone column, and a terminal puts names in quotes.
    names = (re.sub(r"^'(.*)'$", r"\1", row.cell(0).rstrip(",;\t")) for row in rows)
    return [name for name in names if name]


def located(home: str, name: str) -> str:
    """The absolute path of a listed name. Windows's separators are understood everywhere."""
    path = os.path.normpath(os.path.join(home, name))  # noqa: PTH118 (ten times as fast)
    is_from_windows = "\\" in name and not os.path.lexists(path)
    return located(home, name.replace("\\", "/")) if is_from_windows else path


def _file_column(cells: list[str]) -> int | None:
    """A line that names a file holds no headings, even if it is `video,1.mp4`."""
    return None if any(map(_HAS_SUFFIX.search, cells)) else column_headed(cells, FILE_HEADINGS)
