"""One tidy table of many recordings."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from liptrace.core.arrays import Array
from liptrace.core.calls import entry_point
from liptrace.core.errors import AnyPath
from liptrace.core.files import Writer
from liptrace.formats.table import TABLE_SUFFIXES, data_frame, table_output, write_table


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """The rows of one or more recordings. ``table[heading]`` is a column, and ``len`` counts rows.

    Attributes
    ----------
    columns : dict of str to ndarray
        (rows,) arrays, the first two being ``file`` and ``speaker``. A missing number is NaN, and
        missing text is None.
    recordings : list of dict
        For each video, its ``path``, ``speaker``, ``status``, ``reason`` and number of ``rows``.
        The status is ``measured``, ``undetermined`` without a face, or ``error`` if it is left out.

    Examples
    --------
    >>> table = liptrace.tabulate_features([demo_clip], groups=["pose"])
    >>> list(table.columns)[:4], table.recordings[0]["status"]
    (['file', 'speaker', 'time_s', 'pose_yaw_deg'], 'measured')
    >>> table.save("pose.csv")
    """

    columns: dict[str, Array]
    recordings: list[dict[str, Any]]
    _inputs: list[AnyPath | None]

    KIND: ClassVar[str] = "features"

    def __getitem__(self, heading: str) -> Array:
        return self.columns[heading]

    def __len__(self) -> int:
        return len(self.columns["file"])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} rows of {len(self.recordings)} recordings)"

    def to_pandas(self) -> Any:
        """Give a pandas data frame with the same columns."""
        return data_frame(self.columns)

    @entry_point
    def save(self, path: AnyPath, *, force: bool = False) -> None:
        """Write the table in the format that the suffix names.

        Parameters
        ----------
        path : str or path-like
            A ``.csv`` or a ``.parquet``. `Gestures` can also be a ``.png`` or ``.svg`` plot.
        force : bool
            Replace a file that liptrace cannot tell is its own.

        Raises
        ------
        OutputError
            If the file is an input, is someone else's, or cannot be written.
        """
        writers = self._writers()
        table_output(path, self.KIND, writers, inputs=self._inputs, force=force).write(
            writers, self
        )

    def _writers(self) -> Mapping[str, Writer[Any]]:
        return TABLE_WRITERS

    def _write_table(self, path: Path) -> None:
        write_table(path, self.columns, self.KIND)


TABLE_WRITERS: dict[str, Writer[Table]] = dict.fromkeys(TABLE_SUFFIXES, Table._write_table)
