"""A whole data set: crops, sound, landmarks, manifests and a table of what was kept and why."""

import shutil
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from liptrace.batch import DEFAULT_TIMEOUT_S
from liptrace.batch.messages import CrashError, HangError
from liptrace.batch.pool import Pool
from liptrace.core.calls import Progress, entry_point
from liptrace.core.errors import AnyPath, OutputError, UsageError
from liptrace.core.files import Inputs, absolute
from liptrace.core.marks import checksum
from liptrace.corpus.clip_names import safe_name
from liptrace.corpus.inputs import CorpusSource, find_inputs
from liptrace.corpus.layouts import CorpusLayout
from liptrace.corpus.ledger import REPORTS, open_ledger
from liptrace.corpus.manifests import NOT_IN_AV_HUBERT_PATHS, Manifests
from liptrace.corpus.plan import Plan
from liptrace.corpus.reports import SUMMARY_DATA, SUMMARY_PAGE, Reports
from liptrace.corpus.rows import failed
from liptrace.corpus.settings import (
    DEFAULT_FILTERS,
    LIP_READING_PRESETS,
    ClipSettings,
    Crop,
    Filters,
    Preset,
    TableFormat,
    as_plain,
)
from liptrace.corpus.splits import read_splits
from liptrace.corpus.table import table_name
from liptrace.corpus.task import Recipe, TaskResult
from liptrace.corpus.tokens import Tokenizer

# By name, so that only the workers import the decoder and the networks.
WORKER = "liptrace.corpus.worker:work"


@dataclass(frozen=True)
class Corpus:
    """An output folder of `process_corpus`, and what the run did to it.

    Attributes
    ----------
    folder, table, page : pathlib.Path
        The output folder, its table of inputs and clips, and its summary page.
    summary : dict
        The contents of ``summary.json``, which cover the whole folder.
    processed, tracked : int
        How many inputs this run gave to a worker, and how many of those had to be tracked.
    removed : int
        How many inputs are gone and had their clips deleted by ``prune``.
    withdrawn : int
        How many clips a changed filter deleted. The earlier filter would make them again.
    altered : int
        How many files were not liptrace's own any more, and were moved to ``.liptrace/altered``.
    replaced : int
        How many files were made anew, and had their earlier version moved to
        ``.liptrace/replaced``.

    Examples
    --------
    >>> corpus = liptrace.process_corpus(demo_clip, "clips")
    >>> corpus.table.name, corpus.summary["inputs"]["error"]
    ('table.csv', 0)
    """

    folder: Path
    summary: dict[str, Any]
    processed: int
    tracked: int
    removed: int
    withdrawn: int
    altered: int
    replaced: int

    @property
    def table(self) -> Path:
        return self.folder / self.summary["table"]

    @property
    def page(self) -> Path:
        return self.folder / SUMMARY_PAGE


@entry_point
def process_corpus(
    source: AnyPath,
    output: AnyPath,
    *,
    preset: Preset = "plain",
    crop: Crop | None = None,
    size_px: int | None = None,
    rate_hz: float = ClipSettings.rate_hz,
    sync: bool = True,
    max_offset_s: float = ClipSettings.max_offset_s,
    cut: bool = True,
    pause_s: float = ClipSettings.pause_s,
    longest_s: float = ClipSettings.longest_s,
    tier: str | None = None,
    pickle_landmarks: bool = False,
    model: AnyPath | None = None,
    filters: Filters | None = DEFAULT_FILTERS,
    splits: AnyPath | None = None,
    sentencepiece: AnyPath | None = None,
    units: AnyPath | None = None,
    dataset: str | None = None,
    table: TableFormat = "csv",
    prune: bool = False,
    force: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    timeout_s: float = DEFAULT_TIMEOUT_S,
    on_progress: Progress | None = None,
) -> Corpus:
    """Cut a set of videos into clips of one visible, speaking face. Call it again to resume.

    Parameters
    ----------
    source : str or path-like
        A folder, one video, or a list of videos. Transcripts lie beside their videos.
    output : str or path-like
        The folder to write in.
    preset : {"plain", "auto-avsr", "av-hubert", "talking-face"}
        Whose crop geometry, folder layout and manifests to write.
    crop : {"mouth", "face"}, optional
        What the crops show. The default is the face for "talking-face", and otherwise the mouth.
    size_px : int, optional
        The crops' side. The default is 96 for mouths, 224 for faces, and 256 for "talking-face".
    rate_hz : float
        The clips' frames a second.
    sync : bool
        Whether to shift sound that is measurably out of sync.
    max_offset_s : float
        How far to search for the offset in each direction, in seconds.
    cut : bool
        Whether to cut at shot changes, pauses and subtitles, or to keep each recording whole.
    pause_s : float
        The shortest pause to cut at, in seconds.
    longest_s : float
        Longer speech is cut where it is quietest.
    tier : str, optional
        The tier of the TextGrids that holds the words.
    pickle_landmarks : bool
        Whether to also write the landmark pickles of auto-avsr and AV-HuBERT.
    model : str or path-like, optional
        A shape model from ``liptrace train``, in place of the shipped face model.
    filters : Filters or None
        The thresholds for keeping a clip. None keeps all that can be cropped, and duplicates.
    splits : str or path-like, optional
        A list of files or folders, each with train, valid or test.
    sentencepiece : str or path-like, optional
        A SentencePiece model, for auto-avsr's token ids or AV-HuBERT's dictionary.
    units : str or path-like, optional
        auto-avsr's list of token ids, if it is not ``MODEL_units.txt``.
    dataset : str, optional
        The data set's name in auto-avsr's paths, in place of the source folder's.
    table : {"csv", "parquet"}
        The format of the table.
    prune : bool
        Whether to delete the finished clips that this call would not make.
    force : bool
        Whether to move aside files that are in the way and that liptrace did not write.
    workers : int, optional
        How many local processes to use; one a core by default.
    scheduler : str, optional
        The address of a Dask scheduler to run on.
    executor : concurrent.futures.Executor, optional
        An executor to run on, which is left running.
    timeout_s : float
        A file that makes no progress for this many seconds is given up.
    on_progress : callable, optional
        Is called with the bytes of input that are done, and those to do in all.

    Returns
    -------
    Corpus
        The folder's summary. An input that fails only gets a row in the table.

    Raises
    ------
    UsageError
        If the settings are out of range or do not fit together.
    InputError
        If the source holds no videos, or a list or a model cannot be read.
    OutputError
        If the folder cannot be written, is in use, or was made from another source or with
        other settings.

    Examples
    --------
    >>> corpus = liptrace.process_corpus(demo_clip, "faces", crop="face", cut=False, filters=None)
    >>> corpus.summary["clips"]
    {'kept': 1, 'rejected': 0}
    """
    crop = crop or ("face" if preset == "talking-face" else "mouth")
    settings = ClipSettings(
        preset,
        crop,
        size_px,
        rate_hz,
        sync,
        max_offset_s,
        cut,
        pause_s,
        longest_s,
        tier,
        pickle_landmarks,
    )
    pool = Pool(workers, scheduler, executor, timeout_s, always_isolates=True)
    folder, table_file, found = absolute(output), table_name(table), find_inputs(source)
    layout = _layout(settings, dataset, found, folder)
    recipe = Recipe(
        layout, settings, filters, None if model is None else _checked_model(model, preset)
    )
    manifests = Manifests(layout, folder, _tokenizer(preset, sentencepiece, units))
    split_list = None if splits is None else read_splits(splits, list(found.videos))
    report_names = [table_file, SUMMARY_PAGE, SUMMARY_DATA, *manifests.names]
    given = Inputs([source, splits, sentencepiece, units, model])
    for name in (*report_names, "table.csv"):
        if folder / name in given:
            raise OutputError(folder / name, "is an input and also an output; give a copy of it")
    origin = {
        **as_plain(settings),
        "size_px": settings.side_px,
        "root": str(found.root.resolve()),
        "dataset": layout.dataset,
        "model": recipe.model and f"with checksum {checksum(Path(recipe.model))}",
        "splits": splits is not None,
        "sentencepiece": sentencepiece is not None,
    }
    with open_ledger(folder) as ledger:
        plan = Plan(found, recipe, origin, ledger, prune=prune, force=force)
        ledger.check_free(REPORTS, report_names, plan.inputs_if_forced)
        plan.settle()
        if splits is not None and plan.absent:
            split_list = read_splits(splits, [*found.videos, *plan.absent])
        tracked = _work_through(plan, ledger.scratch, pool, on_progress)
        summary = Reports(plan, ledger, table_file, manifests, split_list).bring_up_to_date()
    counts = len(plan.todo), tracked, plan.removed_count, plan.withdrawn_count
    return Corpus(Path(output), summary, *counts, ledger.altered_count, ledger.replaced_count)


def _layout(
    settings: ClipSettings, dataset: str | None, source: CorpusSource, folder: Path
) -> CorpusLayout:
    preset = settings.preset
    layout = CorpusLayout(preset, root=str(folder) if preset == "talking-face" else "")
    if preset == "auto-avsr":
        if dataset is not None and (safe_name(dataset) != dataset or "/" in dataset):
            raise UsageError(f"a manifest cannot hold the data set's name {dataset!r}")
        name = dataset or safe_name(source.root.name)[:60]
        layout = CorpusLayout(preset, name, f"seg{settings.longest_s:g}s")
    elif dataset is not None:
        raise UsageError("only the preset auto-avsr takes a data set's name")
    tail = str(folder).removeprefix(folder.drive)
    if preset == "av-hubert" and set(tail) & set(NOT_IN_AV_HUBERT_PATHS):
        raise UsageError(f"{folder}: AV-HuBERT cannot read paths with a colon or a tab")
    if preset in ("av-hubert", "talking-face") and not tail.isprintable():
        raise UsageError(f"{folder}: a manifest cannot hold a path with a control character")
    real_root, real_folder = source.root.resolve(), folder.resolve()
    ours = tuple(f"{(real_folder / path).parent}/" for path in layout.files(""))
    is_within = any(f"{real_root}/{name}".startswith(ours) for name in source.videos)
    if is_within or (source.is_folder and real_root == real_folder):
        raise UsageError(f"{folder}: clips would lie among the inputs; choose another folder")
    return layout


def _checked_model(path: AnyPath, preset: Preset) -> str:
    from liptrace.core.scheme import IBUG_68
    from liptrace.pipeline.choose_model import ModelChoice

    (choice := ModelChoice.of(path, None)).require_lips()
    if preset != "plain" and choice.scheme.name != IBUG_68.name:
        raise UsageError(
            f"{preset} needs iBUG's 68 points, and this model has {choice.scheme.name}"
        )
    return str(absolute(path))


def _tokenizer(preset: Preset, model: AnyPath | None, units: AnyPath | None) -> Tokenizer | None:
    if units is not None and (model is None or preset != "auto-avsr"):
        raise UsageError("a list of units needs the preset auto-avsr and a SentencePiece model")
    if model is None:
        return None
    if preset not in LIP_READING_PRESETS:
        raise UsageError("a SentencePiece model needs the preset auto-avsr or av-hubert")
    tokenizer = Tokenizer(model)
    if preset == "auto-avsr":
        tokenizer.read_units(units or Path(model).with_name(f"{Path(model).stem}_units.txt"))
    return tokenizer


def _work_through(plan: Plan, run_folder: Path, pool: Pool, on_progress: Progress | None) -> int:
    """Runs the plan's tasks, and returns how many recordings had to be tracked."""
    tasks, tracked = [plan.task(entry) for entry in plan.todo], 0
    shared = {"recipe": plan.recipe, "run_folder": run_folder}
    sizes = [plan.size_bytes(entry.name) for entry in plan.todo]
    calls = pool.run(WORKER, tasks, shared, sizes=sizes, ordered=False, on_progress=on_progress)
    with closing(calls):
        for index, call in calls:
            try:
                result: TaskResult = call.get()
            except (CrashError, HangError) as error:
                reason = "hung" if isinstance(error, HangError) else "crashed"
                result = TaskResult(failed(reason, str(error)), is_final=False)
            plan.enter(plan.todo[index], result)
            tracked += result.was_tracked
            if result.scratch:
                shutil.rmtree(result.scratch, ignore_errors=True)
    return tracked
