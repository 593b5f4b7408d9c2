"""A corpus's table, as CSV or Parquet, written as its rows come."""

from collections.abc import Iterable
from importlib import import_module
from itertools import islice
from pathlib import Path

from liptrace.corpus.rows import COLUMNS, Row
from liptrace.corpus.settings import TableFormat, check_choice
from liptrace.formats.table import require_parquet, write_csv

ROWS_PER_GROUP = 20_000


def table_name(table: TableFormat) -> str:
    check_choice("the table", table, TableFormat)
    if table == "parquet":
        require_parquet()
    return f"table.{table}"


def write_table(path: Path, rows: Iterable[Row]) -> None:
    if path.suffix == ".csv":
        write_csv(path, COLUMNS, (map(row.get, COLUMNS) for row in rows))
        return
    pa, parquet = import_module("pyarrow"), import_module("pyarrow.parquet")
    types = {str: pa.string(), float: pa.float64(), int: pa.int64()}
    schema = pa.schema({name: types[kind] for name, kind in COLUMNS.items()})
    rest = iter(rows)
    with path.open("wb") as file, parquet.ParquetWriter(file, schema) as writer:
        while group := list(islice(rest, ROWS_PER_GROUP)):
            writer.write_table(pa.Table.from_pylist(group, schema))
