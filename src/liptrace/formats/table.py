"""CSV that pandas, R and spreadsheets all read as meant."""

import csv
import math
from collections.abc import Iterable

import numpy as np

from liptrace.core.errors import AnyPath
from liptrace.core.files import atomic_output

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(
    path: AnyPath, header: Iterable[str] | None, rows: Iterable[Iterable[object]]
) -> None:
    """Writes UTF-8, with 8 significant digits, and an empty cell for NaN or None.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, so pass numbers as
    numbers.
    """
    with atomic_output(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        if header is not None:
            writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, (float, np.floating)):
        return "" if math.isnan(value) else f"{value:.8g}"
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
