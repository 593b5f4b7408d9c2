"""A whole data set: crops, sound, landmarks, manifests and a table of what was kept and why."""

import shutil
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from liptrace.batch import DEFAULT_TIMEOUT_S
from liptrace.batch.messages import CrashError, HangError, JobResult
from liptrace.batch.pool import Pool
from liptrace.core.calls import Progress
from liptrace.core.errors import AnyPath, UsageError
from liptrace.corpus.clip_names import safe_name
from liptrace.corpus.inputs import Inputs, absolute, find_inputs
from liptrace.corpus.layouts import Layout
from liptrace.corpus.ledger import REPORTS, Entry, Ledger, NotOursError, open_ledger
from liptrace.corpus.manifests import NOT_IN_AV_HUBERT_PATHS, Manifests
from liptrace.corpus.plan import Plan
from liptrace.corpus.reports import SUMMARY_PAGE, Reports
from liptrace.corpus.rows import failed
from liptrace.corpus.settings import (
    DEFAULT_FILTERS,
    ClipSettings,
    Filters,
    TableFormat,
)
from liptrace.corpus.splits import read_splits
from liptrace.corpus.table import table_name
from liptrace.corpus.task import Answer
from liptrace.corpus.tokens import Pieces, read_units

# By name, so that only the workers import the decoder and the networks.
WORKER = "liptrace.corpus.worker:work"


@dataclass(frozen=True)
class Corpus:
    """`summary` is the whole corpus's, as in `summary.json`. The counts are of this run's inputs.

    `processed` were given to a worker, `tracked` of them were tracked, and `removed` are no longer
    among the inputs, so that their clips were deleted. `altered` counts outputs that someone had
    changed, and that were moved to `.liptrace/altered` instead of being replaced.
    """

    folder: Path
    summary: dict[str, Any]
    processed: int
    tracked: int
    removed: int
    altered: int

    @property
    def table(self) -> Path:
        return self.folder / self.summary["table"]

    @property
    def page(self) -> Path:
        return self.folder / SUMMARY_PAGE


def process_corpus(
    source: AnyPath,
    output: AnyPath,
    *,
    filters: Filters | None = DEFAULT_FILTERS,
    splits: AnyPath | None = None,
    sentencepiece: AnyPath | None = None,
    units: AnyPath | None = None,
    dataset: str | None = None,
    table: TableFormat = "csv",
    prune: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    timeout_s: float = DEFAULT_TIMEOUT_S,
    on_progress: Progress | None = None,
    **clip_settings: Any,
) -> Corpus:
    """Cuts the videos of a folder or a list into clips of one speaking face. Run again, it resumes.

    `clip_settings` are the fields of `ClipSettings`, such as `preset`, `rate_hz` and `sync`.
    `filters=None` keeps all that can be cropped. An input that fails only gets a row.
    `on_progress` is called with the bytes of input that are done, and those to do in all.
    """
    settings, folder = ClipSettings(**clip_settings), absolute(output)
    pool = Pool(workers, scheduler, executor, timeout_s, always_isolates=True)
    table_file = table_name(table)
    inputs = find_inputs(source)
    layout = _layout(settings, dataset, inputs, folder)
    manifests = _manifests(layout, folder, sentencepiece, units)
    plan = Plan(inputs, layout, settings, filters)
    split_list = None if splits is None else read_splits(splits, list(plan.recordings))
    reports = Reports(plan, table_file, manifests, split_list)
    with open_ledger(folder) as ledger:
        ledger.check_free(REPORTS, reports.names)
        ledger.check_not_ours(filter(None, (source, splits, sentencepiece, units)))
        plan.settle(ledger, prune=prune)
        tracked = _work_through(plan, ledger, pool, on_progress)
        summary = reports.bring_up_to_date(ledger)
    counts = len(plan.todo), tracked, plan.removed_count, ledger.altered_count
    return Corpus(Path(output), summary, *counts)


def _layout(settings: ClipSettings, dataset: str | None, inputs: Inputs, folder: Path) -> Layout:
    layout = Layout(settings.preset)
    if settings.preset == "auto-avsr":
        if dataset is not None and (safe_name(dataset) != dataset or "/" in dataset):
            raise UsageError(f"a manifest cannot hold the data set's name {dataset!r}")
        name = dataset or safe_name(inputs.root.name)[:60]
        layout = Layout(settings.preset, name, f"seg{settings.longest_s:g}s")
    elif dataset is not None:
        raise UsageError("only the preset auto-avsr takes a data set's name")
    tail = str(folder).removeprefix(folder.drive)
    is_unlistable = set(tail) & set(NOT_IN_AV_HUBERT_PATHS) or not tail.isprintable()
    if settings.preset == "av-hubert" and is_unlistable:
        raise UsageError(
            f"{folder}: AV-HuBERT cannot read paths with a colon or a control character"
        )
    real_root, real_folder = inputs.root.resolve(), folder.resolve()
    ours = tuple(f"{(real_folder / path).parent}/" for path in layout.files(""))
    is_within = any(f"{real_root}/{each.name}".startswith(ours) for each in inputs.recordings)
    if is_within or (inputs.is_folder and real_root == real_folder):
        raise UsageError(f"{folder}: clips would lie among the inputs; choose another folder")
    return layout


def _manifests(
    layout: Layout, folder: Path, sentencepiece: AnyPath | None, units: AnyPath | None
) -> Manifests:
    if units is not None and (sentencepiece is None or layout.preset != "auto-avsr"):
        raise UsageError("a list of units needs the preset auto-avsr and a SentencePiece model")
    if sentencepiece is None:
        return Manifests(layout, folder)
    if layout.preset == "plain":
        raise UsageError("a SentencePiece model needs the preset auto-avsr or av-hubert")
    pieces, model = Pieces(sentencepiece), Path(sentencepiece)
    if layout.preset == "av-hubert":
        return Manifests(layout, folder, pieces)
    listed = read_units(units or model.with_name(f"{model.stem}_units.txt"), pieces)
    return Manifests(layout, folder, pieces, listed)


def _work_through(plan: Plan, ledger: Ledger, pool: Pool, on_progress: Progress | None) -> int:
    """Gives the number of recordings that had to be tracked."""
    tasks = [plan.task(ledger, entry) for entry, _ in plan.todo]
    shared = {
        "run_folder": ledger.scratch,
        "layout": plan.layout,
        "settings": plan.settings,
        "filters": plan.filters,
    }
    sizes = [size_bytes for _, size_bytes in plan.todo]
    results = pool.run(WORKER, tasks, shared, sizes=sizes, ordered=False, on_progress=on_progress)
    with closing(results):
        return sum(_enter(ledger, plan.todo[index][0], result) for index, result in results)


def _enter(ledger: Ledger, entry: Entry, result: JobResult) -> bool:
    """Whether the recording was tracked."""
    try:
        answer: Answer = result.get()
    except (CrashError, HangError) as error:
        reason = "hung" if isinstance(error, HangError) else "crashed"
        answer = Answer(failed(reason, str(error)), is_final=False)
    try:
        key = entry.key if answer.is_final else ""
        ledger.publish(entry._replace(key=key), answer.rows, answer.files, answer.thumbnails)
    except NotOursError as error:
        detail = f"{Path(error.path).relative_to(ledger.folder)} {error.cause}"
        ledger.publish(entry._replace(key=""), failed("name taken", detail), {}, {})
    if answer.scratch:
        shutil.rmtree(answer.scratch, ignore_errors=True)
    return answer.was_tracked
