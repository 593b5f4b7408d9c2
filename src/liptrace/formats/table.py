"""Tables as CSV and Parquet, which pandas, R and spreadsheets all read as meant."""

import csv
import json
import math
from collections.abc import Collection, Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from liptrace.core.archive import stamp
from liptrace.core.arrays import Array
from liptrace.core.errors import AnyPath, UsageError
from liptrace.core.files import OutputFile, check_suffix

# (n,) arrays by heading. Text has the dtype object, with None for what is missing.
Columns: TypeAlias = Mapping[str, Array]

_CHUNK_ROWS = 1024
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
    with Path(path).open("w", encoding="utf-8", newline="") as file:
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


def table_output(
    path: AnyPath,
    kind: str,
    suffixes: Collection[str],
    *,
    inputs: Iterable[AnyPath | None],
    force: bool,
) -> OutputFile:
    """An output with one of the suffixes. It refuses at once a format that cannot be written."""
    if check_suffix(path, suffixes) == ".parquet":
        require_parquet()
    return OutputFile(path, kind, inputs=inputs, force=force)


def require_parquet() -> None:
    if not find_spec("pyarrow"):
        raise UsageError("Parquet needs pyarrow: pip install 'liptrace[parquet]'")


def write_table(scratch: Path, columns: Columns, kind: str) -> None:
    """Writes columns in the format that the suffix names."""
    _COLUMN_WRITERS[scratch.suffix.lower()](scratch, columns, kind)


def data_frame(columns: Columns) -> Any:
    try:
        import pandas
    except ImportError as error:
        raise UsageError("to_pandas needs pandas: pip install pandas") from error
    return pandas.DataFrame(columns)


def _write_columns_csv(path: Path, columns: Columns, _: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_guarded_cell, columns))
        for start in range(0, len(next(iter(columns.values()))), _CHUNK_ROWS):
            cells = (_cells(column[start : start + _CHUNK_ROWS]) for column in columns.values())
            writer.writerows(zip(*cells, strict=True))


def _cells(column: Array) -> Iterable[object]:
    if column.dtype == object:
        return map(_guarded_cell, column)
    # One call for many numbers is several times as quick as one for each.
    return (",".join(["%.8g"] * len(column)) % tuple(column.tolist())).replace("nan", "").split(",")


def _write_parquet(path: Path, columns: Columns, kind: str) -> None:
    import pyarrow
    import pyarrow.parquet

    arrays = {
        name: pyarrow.array(column, "string" if column.dtype == object else None, from_pandas=True)
        for name, column in columns.items()
    }
    table = pyarrow.table(arrays, metadata={"liptrace": json.dumps(stamp(kind))})
    with path.open("wb") as file:
        pyarrow.parquet.write_table(table, file)


_COLUMN_WRITERS = {".csv": _write_columns_csv, ".parquet": _write_parquet}
TABLE_SUFFIXES = tuple(_COLUMN_WRITERS)
