"""Groups of sound and lip features that share one column of times."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from liptrace.core.archive import Archive
from liptrace.core.arrays import Floats
from liptrace.core.errors import UsageError


class Column(NamedTuple):
    """`unit` is empty for a pure number. Both are spelt so that R and pandas keep them as is."""

    name: str
    unit: str = ""

    @property
    def heading(self) -> str:
        return f"{self.name}_{self.unit}" if self.unit else self.name


@dataclass(frozen=True, eq=False)
class Features:
    """`times` is (m,) seconds, and `features[group]` is (m, d), with NaN for what is missing.

    `columns[group]` gives the name and unit of each of the d columns. `settings` records how the
    values were made.
    """

    times: Floats
    groups: Mapping[str, Floats]
    columns: Mapping[str, tuple[Column, ...]]
    settings: dict[str, Any] = field(default_factory=dict)

    def __getitem__(self, group: str) -> Floats:
        if group not in self.groups:
            raise KeyError(f"no feature group {group!r}; there are: {', '.join(self.groups)}")
        return self.groups[group]

    def __iter__(self) -> Iterator[str]:
        return iter(self.groups)

    def __repr__(self) -> str:
        widths = ", ".join(f"{group}: {self[group].shape[1]}" for group in self)
        return f"Features({len(self.times)} rows; {widths})"

    def by_heading(self) -> dict[str, Floats]:
        """Every (m,) column, the times first, under a heading that states its unit."""
        return {"time_s": self.times} | {
            column.heading: values
            for group in self
            for column, values in zip(self.columns[group], self[group].T, strict=True)
        }

    def to_pandas(self) -> Any:
        """A data frame with the same columns as the CSV."""
        try:
            import pandas
        except ImportError as error:
            raise UsageError("to_pandas needs pandas: pip install pandas") from error
        return pandas.DataFrame(self.by_heading())

    def to_archive(self) -> Archive:
        meta = {"columns": dict(self.columns), "settings": self.settings}
        return Archive("features", meta, {"times": self.times, **self.groups})

    @classmethod
    def from_archive(cls, archive: Archive) -> "Features":
        columns = {
            group: tuple(Column(*column) for column in saved)
            for group, saved in archive.meta["columns"].items()
        }
        groups = {group: archive.arrays[group] for group in columns}
        return cls(archive.arrays["times"], groups, columns, archive.meta["settings"])
