"""A table of gestures, its plot, and its landmarks as point tiers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.calls import entry_point
from liptrace.core.errors import AnyPath, UsageError
from liptrace.core.files import Inputs, OutputFile, Writer, names_folder, writing_together
from liptrace.core.text import claim_name
from liptrace.formats.textgrid import Interval, TextGrid, Tier, textgrid_text
from liptrace.gestures.gathering import RecordingRows, RecordingTask
from liptrace.gestures.rows import LANDMARKS
from liptrace.gestures.sources import Source
from liptrace.gestures.table import TABLE_WRITERS, Table

PLOT_SUFFIXES = (".png", ".svg")


@dataclass(frozen=True, eq=False, repr=False)
class Gestures(Table):
    """A `Table` with a row for each gesture, or for each chosen label.

    Attributes
    ----------
    columns : dict of str to ndarray
        ``kind`` is ``opening`` or ``closing``. ``onset_s``, ``peak_s``, ``target_s`` and
        ``release_s`` are on the TextGrid's clock, if there is one. Every heading ends in its unit.
    recordings : list of dict
        What became of each video, as in `Table`.
    curves : ndarray
        (rows, 81): the measure from half a duration before each label, or gesture, to half a
        duration after it. These are what the plot averages.
    measure : str
        The curve in which the gestures were found.

    Examples
    --------
    >>> gestures = liptrace.find_gestures(demo_clip)
    >>> sorted(set(gestures["kind"]))
    ['closing', 'opening']
    >>> gestures.save("gestures.csv")
    >>> gestures.save_points("landmarks.TextGrid")
    """

    measure: str
    _done: Sequence[tuple[RecordingTask, RecordingRows]]

    KIND: ClassVar[str] = "gestures"

    @property
    def curves(self) -> Floats:
        return np.vstack([rows.extra.values for _, rows in self._done])

    @entry_point
    def save_points(self, path: AnyPath, *, force: bool = False) -> None:
        """Write each recording's TextGrid again, with the landmarks as a further point tier.

        Parameters
        ----------
        path : str or path-like
            A ``.TextGrid`` for one recording, or else a folder.
        force : bool
            Replace files that are there. People edit TextGrids, so none is replaced without it.

        Raises
        ------
        OutputError
            If a file is an input, is there already, or cannot be written.
        """
        sources = [task.source for task, _ in self._done]
        write_gestures(self, [], point_outputs(path, sources, self._inputs, force))

    def _writers(self) -> Mapping[str, Writer[Any]]:
        return GESTURE_WRITERS

    def _write_plot(self, path: Path) -> None:
        from liptrace.gestures.plot import write_plot

        is_by_label = "start_s" in self.columns
        names, unit = self["label" if is_by_label else "kind"], self._done[0][1].extra.unit
        write_plot(path, names, self.curves, f"{self.measure} ({unit})", is_by_label=is_by_label)


GESTURE_WRITERS: dict[str, Writer[Gestures]] = {
    **TABLE_WRITERS,
    **dict.fromkeys(PLOT_SUFFIXES, Gestures._write_plot),
}


def write_gestures(
    gestures: Gestures, files: Sequence[OutputFile], points: Sequence[OutputFile]
) -> None:
    """Writes tables and plots, and a TextGrid for each recording or for none: all, or nothing."""
    with writing_together([*files, *points]) as scratches:
        for file, scratch in zip(files, scratches, strict=False):
            GESTURE_WRITERS[file.suffix](gestures, scratch)
        for scratch, (task, rows) in zip(scratches[len(files) :], gestures._done, strict=False):
            scratch.write_text(textgrid_text(_with_points(task.grid, rows)), encoding="utf-8")


def point_outputs(
    path: AnyPath, sources: Sequence[Source], inputs: Iterable[AnyPath | None], force: bool
) -> list[OutputFile]:
    """One TextGrid for each source. In a folder they lie as the videos do in theirs."""
    targets, taken = [Path(path)], set[str]()
    if Path(path).suffix.lower() != ".textgrid":
        if not names_folder(path):
            raise UsageError(f"{path}: point tiers need a name ending in .TextGrid, or a folder")
        stems = (claim_name(str(source.name.with_suffix("")), taken) for source in sources)
        targets = [Path(path) / f"{stem}.TextGrid" for stem in stems]
    elif len(sources) > 1:
        raise UsageError(f"{path}: several videos need a folder for their point tiers")
    protected = Inputs(inputs)
    return [OutputFile(target, None, inputs=protected, force=force) for target in targets]


def _with_points(grid: TextGrid | None, rows: RecordingRows) -> TextGrid:
    """A release is the next gesture's onset; where both are in the table, one point names both."""
    grid = grid or TextGrid(0.0, rows.extra.end_s, [])
    name = claim_name("gestures", {tier.name.casefold() for tier in grid.tiers})
    marks: dict[float, dict[str, None]] = {}
    for landmark in reversed(LANDMARKS):
        for kind, time_s in zip(rows.columns["kind"], rows.columns[f"{landmark}_s"], strict=True):
            if grid.start_s <= time_s <= grid.end_s:
                marks.setdefault(time_s, {})[f"{kind} {landmark}"] = None
    points = [Interval(name, ", ".join(marks[at]), at, at) for at in sorted(marks)]
    return grid._replace(tiers=[*grid.tiers, Tier(name, True, points)])
