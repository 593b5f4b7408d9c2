"""A study's result, and the folder that holds its report, tables and figures."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from liptrace.core.archive import reading_saved
from liptrace.core.calls import entry_point
from liptrace.core.errors import AnyPath, InputError, OutputError
from liptrace.core.files import Inputs, OutputFile, Writer, writing_together
from liptrace.core.marks import checksum
from liptrace.core.text import printable
from liptrace.formats.table import write_csv
from liptrace.studies.page import render_study_page
from liptrace.studies.plots import FIGURE_NAMES, study_figures
from liptrace.studies.results import Results
from liptrace.studies.tables import TABLES, Row, flattened, study_tables
from liptrace.studies.utterances import Dataset

KIND = "study"
SUMMARY_NAME = "summary.json"


@dataclass(frozen=True, eq=False)
class Study:
    """What `study` found.

    Attributes
    ----------
    summary : dict
        The conclusions, the skipped files and the settings, as in ``summary.json``.
    tables : dict of str to list of dict
        ``tables[name]`` has the rows of ``name.csv``. A figure's 95% interval is in the columns
        that end in ``_low`` and ``_high``.
    results : Results
        The same figures as objects, with their resamples.

    Examples
    --------
    >>> import shutil, os
    >>> os.mkdir("clips"); _ = shutil.copy(demo_clip, "clips")
    >>> found = liptrace.study("clips", cache=False)
    >>> [row["file"] for row in found.tables["utterances"]]
    ['demo.mp4']
    >>> found.save("report")
    """

    summary: dict[str, Any]
    results: Results
    _dataset: Dataset
    _inputs: Inputs

    def __repr__(self) -> str:
        return f"Study({self.summary['corpus']})"

    @cached_property
    def tables(self) -> dict[str, list[Row]]:
        return {name: list(map(flattened, rows)) for name, rows in self._estimates.items()}

    @entry_point
    def save(self, path: AnyPath, *, force: bool = False) -> None:
        """Write the report, the summary, the tables and the figures in a folder.

        An earlier study's files are replaced, or deleted if this one has nothing for them.

        Parameters
        ----------
        path : str or path-like
            The folder. It is made if need be.
        force : bool
            Do the same with files of those names that liptrace cannot tell are its own.

        Raises
        ------
        OutputError
            If one of the files is an input, is someone else's, or cannot be written.
        """
        files = study_outputs(path, self._inputs, force)
        empty = {f"{name}.csv" for name, rows in self.tables.items() if not rows}
        empty |= {f"{name}.svg" for name in FIGURE_NAMES if name not in self._figures}
        names = [name for name in STUDY_WRITERS if name not in empty]
        with writing_together(files[name] for name in (SUMMARY_NAME, *names)) as (summary, *rest):
            checksums = {}
            for name, scratch in zip(names, rest, strict=True):
                STUDY_WRITERS[name](self, scratch)
                if name.endswith(".csv"):
                    checksums[name] = checksum(scratch)
            text = json.dumps(self.summary | {"checksums": checksums}, indent=1)
            summary.write_text(text + "\n", encoding="utf-8")
        # An earlier study's table must not pass for this one's.
        for stale in (Path(path) / name for name in empty):
            try:
                stale.unlink(missing_ok=True)
            except OSError as error:
                raise OutputError(stale, f"cannot be deleted: {error.strerror}") from error

    @cached_property
    def _estimates(self) -> dict[str, list[Row]]:
        return study_tables(self._dataset, self.results)

    @cached_property
    def _figures(self) -> dict[str, str]:
        return study_figures(self.results)

    def _write_page(self, path: Path) -> None:
        page = render_study_page(self.summary, self.results, self._estimates, self._figures)
        path.write_text(page, encoding="utf-8")

    def _write_table(self, path: Path, name: str) -> None:
        rows = self.tables[name]
        write_csv(path, rows[0], map(_printable_cells, rows))

    def _write_figure(self, path: Path, name: str) -> None:
        path.write_text(self._figures[name], encoding="utf-8")


# By file name. The summary is written last, since it records the tables' checksums.
STUDY_WRITERS: dict[str, Writer[Study]] = {
    "report.html": Study._write_page,
    **{f"{name}.csv": partial(Study._write_table, name=name) for name in TABLES},
    **{f"{name}.svg": partial(Study._write_figure, name=name) for name in FIGURE_NAMES},
}


def study_outputs(folder: AnyPath, inputs: Inputs, force: bool) -> dict[str, OutputFile]:
    """Every file that a study may write or delete. It refuses at once if one is not free.

    A table cannot carry a mark, so it is liptrace's own if the summary there has its checksum.
    """
    own = _unchanged_tables(Path(folder))
    return {
        name: OutputFile(Path(folder) / name, KIND, inputs=inputs, force=force or name in own)
        for name in (SUMMARY_NAME, *STUDY_WRITERS)
    }


def _unchanged_tables(folder: Path) -> set[str]:
    unchanged = set()
    with suppress(InputError), reading_saved(folder):
        if (summary := folder / SUMMARY_NAME).is_file():
            recorded: Mapping[str, str] = dict(json.loads(summary.read_bytes())["checksums"])
            for name in recorded.keys() & STUDY_WRITERS.keys():
                if (folder / name).is_file() and checksum(folder / name) == recorded[name]:
                    unchanged.add(name)
    return unchanged


def _printable_cells(row: Row) -> Iterable[object]:
    return (printable(cell) if isinstance(cell, str) else cell for cell in row.values())
