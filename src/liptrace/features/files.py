"""Features as one CSV table."""

from collections.abc import Iterator

import numpy as np

from liptrace.core.errors import AnyPath
from liptrace.features.result import Features
from liptrace.formats.table import write_csv

_CHUNK_ROWS = 1024


def write_feature_csv(path: AnyPath, features: Features) -> None:
    """One row per time, under one line of headings that state their units."""
    columns = features.by_heading()

    def rows() -> Iterator[list[float]]:
        for start in range(0, len(features.times), _CHUNK_ROWS):
            chunk = [column[start : start + _CHUNK_ROWS] for column in columns.values()]
            yield from np.column_stack(chunk).tolist()

    write_csv(path, columns, rows())
