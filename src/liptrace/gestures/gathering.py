"""Runs a job on each recording in the worker pool, and joins their rows into one table."""

import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from liptrace.batch.pool import Pool
from liptrace.core.arrays import Array, Floats
from liptrace.core.calls import Progress
from liptrace.core.errors import FileError, InputError
from liptrace.core.text import printable
from liptrace.formats.alignment import read_labelling
from liptrace.formats.table import Columns
from liptrace.formats.textgrid import Interval, TextGrid
from liptrace.gestures.sources import Source
from liptrace.pipeline.extraction import Extracted

logger = logging.getLogger(__name__)


class RecordingTask(NamedTuple):
    """`intervals` are those of the chosen tier, or of all."""

    source: Source
    grid: TextGrid | None
    intervals: list[Interval]


class RecordingRows(NamedTuple):
    """What a worker gives back. `reason` says why there are no lips; `extra` is the job's own."""

    columns: Columns
    reason: str | None
    measured_offset_ms: float | None
    notes: list[str]
    extra: Any = None

    @classmethod
    def of(cls, found: Extracted, columns: Columns, extra: Any = None) -> "RecordingRows":
        settings, notes = found.features.settings, [*found.recording.notes, *found.warnings]
        return cls(columns, settings["reason"], settings["measured_offset_ms"], notes, extra)


class Gathered(NamedTuple):
    """`done` are the recordings whose rows `columns` holds, in order."""

    columns: dict[str, Array]
    done: list[tuple[RecordingTask, RecordingRows]]
    recordings: list[dict[str, Any]]


def gather(
    job: str,
    sources: Sequence[Source],
    tier: str | None,
    settings: Mapping[str, Any],
    pool: Pool,
    on_progress: Progress | None,
) -> Gathered:
    """A recording that fails costs only its own rows, unless they all do."""
    tasks, errors = [], dict[str, FileError]()
    has_textgrids = any(source.textgrid for source in sources)
    for source in sources:
        try:
            tasks.append(_task(source, tier, has_textgrids))
        except InputError as error:
            errors[source.file] = error
    done = []
    with closing(pool.run(job, tasks, settings, on_progress=on_progress)) as results:
        for index, result in results:
            file = tasks[index].source.file
            if failure := result.failure(file):
                errors[file] = failure
            else:
                done.append((tasks[index], result.get()))
    if not done:
        raise errors[sources[0].file]
    found = {task.source.file: rows for task, rows in done}
    recordings = [_summary(each, found.get(each.file), errors.get(each.file)) for each in sources]
    return Gathered(_joined(done), done, recordings)


def z_scores(columns: Columns, headings: Collection[str]) -> dict[str, Floats]:
    """A `_z` column for each heading, within each speaker, and each tier if there are any."""
    tiers = columns.get("tier", columns["speaker"])
    groups: dict[tuple[str, str], list[int]] = {}
    for row, key in enumerate(zip(columns["speaker"], tiers, strict=True)):
        groups.setdefault(key, []).append(row)
    scores = {f"{name}_z": np.full(len(tiers), np.nan, np.float32) for name in headings}
    for rows in map(np.array, groups.values()):
        for name in headings:
            values = columns[name][rows].astype(np.float64)
            known = values[np.isfinite(values)]
            if len(known) > 1 and np.ptp(known) > 0:
                scores[f"{name}_z"][rows] = (values - known.mean()) / known.std(ddof=1)
    return scores


def _task(source: Source, tier: str | None, has_textgrids: bool) -> RecordingTask:
    if source.speaker is None:
        raise InputError(source.file, "has no speaker in the CSV")
    if source.textgrid:
        return RecordingTask(source, *read_labelling(source.textgrid, tier))
    if has_textgrids:
        raise InputError(source.file, "has no TextGrid, as the other videos have")
    return RecordingTask(source, None, [])


def _summary(source: Source, rows: RecordingRows | None, error: FileError | None) -> dict[str, Any]:
    """Also logs what the user should know of the recording."""
    summary = {"path": source.file, "speaker": source.speaker}
    if rows is None:
        logger.warning("left out: %s", error)
        return summary | {"status": "error", "reason": str(error), "rows": 0}
    reason = rows.reason
    for note in filter(None, [reason, *rows.notes]):
        logger.warning("%s: %s", source.file, note)
    return summary | {
        "status": "undetermined" if reason else "measured",
        "reason": reason,
        "rows": _length(rows.columns),
        "measured_offset_ms": rows.measured_offset_ms,
        "notes": rows.notes,
    }


def _joined(done: Sequence[tuple[RecordingTask, RecordingRows]]) -> dict[str, Array]:
    lengths = [_length(rows.columns) for _, rows in done]
    names = [(printable(t.source.file), printable(t.source.speaker or "")) for t, _ in done]
    files, speakers = np.array(names, object).repeat(lengths, axis=0).T
    return {"file": files, "speaker": speakers} | {
        heading: np.concatenate([rows.columns[heading] for _, rows in done])
        for heading in done[0][1].columns
    }


def _length(columns: Columns) -> int:
    return len(next(iter(columns.values())))
