"""CSV that pandas, R and spreadsheets all read as meant."""

import csv
import math
from collections.abc import Iterable

import numpy as np

from liptrace.core.errors import AnyPath
from liptrace.core.files import atomic_output

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(
    path: AnyPath,
    header: Iterable[str] | None,
    rows: Iterable[Iterable[object]],
    *,
    exact: bool = False,
) -> None:
    """Writes UTF-8, with 8 significant digits, and an empty cell for NaN or None.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, so pass numbers as
    numbers. `exact` leaves all text as it is, for files that only programs read.
    """
    cell = _plain_cell if exact else _guarded_cell
    with atomic_output(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        if header is not None:
            writer.writerow(map(cell, header))
        writer.writerows(map(cell, row) for row in rows)


def _plain_cell(value: object) -> object:
    if isinstance(value, (float, np.floating)):
        return "" if math.isnan(value) else f"{value:.8g}"
    return value


def _guarded_cell(value: object) -> object:
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"
    return _plain_cell(value)
