"""Groups of sound and lip features that share one column of times."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from liptrace.core.archive import Archive, write_archive
from liptrace.core.arrays import Floats
from liptrace.core.calls import entry_point
from liptrace.core.errors import AnyPath
from liptrace.core.files import Writer
from liptrace.formats.table import TABLE_SUFFIXES, data_frame, table_output, write_table

KIND = "features"


class Column(NamedTuple):
    """`unit` is empty for a pure number. Both are spelt so that R and pandas keep them as is."""

    name: str
    unit: str = ""

    @property
    def heading(self) -> str:
        return f"{self.name}_{self.unit}" if self.unit else self.name


@dataclass(frozen=True, eq=False)
class Features:
    """Groups of lip and sound features that share one column of times.

    ``features[group]`` is an (m, d) array, with NaN for what is missing. Iterating gives the
    groups' names.

    Attributes
    ----------
    times : ndarray
        (m,) seconds on the recording's clock.
    groups : mapping of str to ndarray
        Each group's (m, d) values.
    columns : mapping of str to tuple of Column
        The ``name``, ``unit`` and ``heading`` of each of a group's d columns.
    settings : dict
        How the values were made. ``measured_offset_ms`` is the measured offset, which is positive
        when the audio is early, and ``sound_offset`` is the offset that was removed. Either may be
        None. ``reason`` says why there are no lips, if there are none.

    Examples
    --------
    >>> features = liptrace.extract_features(demo_clip, groups=["mfcc", "pose"])
    >>> list(features), features["mfcc"].shape[1]
    (['mfcc', 'pose'], 13)
    >>> features.save("talk.npz")
    >>> liptrace.load("talk.npz").columns["pose"][0].heading
    'pose_yaw_deg'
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
        """Give a pandas data frame with the same columns as the CSV."""
        return data_frame(self.by_heading())

    def rebuild_shapes(self) -> Floats:
        """Rebuild the face's points from the groups ``modes`` and ``parts``.

        Returns
        -------
        ndarray
            (m, points, 2) in the unit of ``parts``, with the eye line level and its middle at 0.
            Points that belong to no part, such as the brows, are NaN.

        Raises
        ------
        KeyError
            If either group was not asked for.

        Examples
        --------
        >>> features = liptrace.extract_features(demo_clip, groups=["modes", "parts"])
        >>> features.rebuild_shapes().shape[1:]
        (68, 2)
        """
        from liptrace.features.modes import PartModes

        weights, poses = self["modes"], self["parts"]
        return PartModes.from_json(self.settings["modes"]).rebuild(weights, poses)

    @entry_point
    def save(self, path: AnyPath, *, force: bool = False) -> None:
        """Write the features in the format that the suffix names.

        Parameters
        ----------
        path : str or path-like
            An ``.npz``, which `load` opens; or a ``.csv`` or ``.parquet`` with a row for each time.
        force : bool
            Replace a file that liptrace cannot tell is its own.

        Raises
        ------
        OutputError
            If the file is one of the features' inputs, is someone else's, or cannot be written.
        """
        inputs = [self.settings.get("source"), self.settings.get("model")]
        file = table_output(path, KIND, FEATURE_WRITERS, inputs=inputs, force=force)
        file.write(FEATURE_WRITERS, self)

    def to_archive(self) -> Archive:
        meta = {"columns": dict(self.columns), "settings": self.settings}
        return Archive(KIND, meta, {"times": self.times, **self.groups})

    @classmethod
    def from_archive(cls, archive: Archive) -> "Features":
        columns = {
            group: tuple(Column(*column) for column in saved)
            for group, saved in archive.meta["columns"].items()
        }
        groups = {group: archive.arrays[group] for group in columns}
        return cls(archive.arrays["times"], groups, columns, archive.meta["settings"])


def _write_npz(features: Features, path: Path) -> None:
    write_archive(path, features.to_archive())


def _write_table(features: Features, path: Path) -> None:
    write_table(path, features.by_heading(), KIND)


FEATURE_WRITERS: dict[str, Writer[Features]] = {
    ".npz": _write_npz,
    **dict.fromkeys(TABLE_SUFFIXES, _write_table),
}
