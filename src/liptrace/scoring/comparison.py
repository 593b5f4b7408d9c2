"""Scores many videos on the worker pool, and compares the methods that made them."""

import logging
from collections import Counter
from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from liptrace.batch import DEFAULT_TIMEOUT_S
from liptrace.batch.pool import Pool
from liptrace.core.archive import stamp, write_json
from liptrace.core.calls import Progress, entry_point
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.errors import AnyPath, LiptraceError
from liptrace.core.files import (
    Inputs,
    OutputFile,
    Writer,
    check_suffix,
    names_folder,
    writing_together,
)
from liptrace.pipeline.recording import Recording, check_max_offset, scan_file
from liptrace.scoring import tables
from liptrace.scoring.inputs import MethodVideo, Sources, find_entries
from liptrace.scoring.job import score_recording, with_distance
from liptrace.scoring.result import SyncScore
from liptrace.scoring.statistics import (
    Estimate,
    MethodSummary,
    paired_difference,
    summarise_methods,
)

logger = logging.getLogger(__name__)

KIND = "comparison"
# A table of this name has a row for each clip, however many methods there are.
CLIPS_FILE = "clips.csv"
FOLDER_FILES = ("table.csv", "table.md", "table.tex", "report.html", "scores.json", CLIPS_FILE)


@dataclass(frozen=True, eq=False, repr=False)
class MethodComparison:
    """The scores of one or more methods' videos.

    Attributes
    ----------
    clips : dict of dict of SyncScore
        By method, and then by the clip's name.
    methods : list of MethodSummary
        The table's rows, in the order given. Each has the ``method``; the numbers of ``clips``,
        with ``no_score``, and ``missing``; the median ``offset_ms``; and ``score``,
        ``difference``, ``lmd_px``, ``lmd_percent`` and ``opening_correlation``, in the form that
        `difference` returns.
    weights : str
        The version of the networks. Scores compare only within one.

    Examples
    --------
    >>> comparison = liptrace.compare_methods([demo_clip])
    >>> comparison.methods[0].no_score
    0
    >>> comparison.save("table.tex")
    """

    clips: dict[str, dict[str, SyncScore]]

    def __repr__(self) -> str:
        return "\n".join(tables.text_lines(self))

    @cached_property
    def methods(self) -> list[MethodSummary]:
        return summarise_methods(self.clips)

    @property
    def results(self) -> list[SyncScore]:
        return [result for clips in self.clips.values() for result in clips.values()]

    @property
    def weights(self) -> str:
        return self.results[0].weights

    def difference(self, first: str, second: str) -> Estimate:
        """Compare two methods on the clips that both have a score for.

        Parameters
        ----------
        first, second : str
            The methods' names.

        Returns
        -------
        Estimate
            The ``mean`` of the first's score minus the second's over ``count`` clips, with its 95%
            interval from ``low`` to ``high``. Each of these is None if there are too few clips.
        """
        return paired_difference(self.clips[first], self.clips[second])

    def to_json(self) -> dict[str, Any]:
        """Give the table and every clip's result."""
        return {
            "weights": self.weights,
            "methods": list(map(asdict, self.methods)),
            "clips": [
                {"method": method, "name": name} | result.to_json()
                for method, clips in self.clips.items()
                for name, result in clips.items()
            ],
        }

    @entry_point
    def save(self, path: AnyPath, *, force: bool = False) -> None:
        """Write the comparison, in the format that the name's suffix says.

        Parameters
        ----------
        path : str or path-like
            A ``.csv``, ``.md`` or ``.tex`` table, an ``.html`` page, a ``.json``, or a folder for
            all of them. A CSV file has a row for each method, or for each clip if there is only
            one method or the file's name ends in ``clips.csv``.
        force : bool
            Replace a file that liptrace cannot tell is its own.

        Raises
        ------
        OutputError
            If a file is an input, is someone else's, or cannot be written.
        """
        write_all(self, output_files([path], self.results, force=force))


@entry_point
def compare_methods(
    folders: Sources,
    *,
    reference: AnyPath | None = None,
    output: AnyPath | None = None,
    audio_track: int | None = None,
    max_offset_s: float = DEFAULT_MAX_OFFSET_S,
    workers: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    timeout_s: float = DEFAULT_TIMEOUT_S,
    force: bool = False,
    on_progress: Progress | None = None,
) -> MethodComparison:
    """Score every video of several methods, and compare the methods clip by clip.

    Parameters
    ----------
    folders : list or dict of str or path-like
        A folder for each method, or a dictionary of them by the methods' names. Videos are paired
        by their paths in the folders, without the suffix. Videos given one by one form one method.
    reference : str or path-like, optional
        A folder of the real videos under the same names, or one video for all.
    output : str or path-like, optional
        As for `MethodComparison.save`. It is checked before the work starts.
    audio_track, max_offset_s
        As for `score_sync`.
    workers : int, optional
        How many local processes to use. The default is one for each core.
    scheduler : str, optional
        The address of a Dask cluster to run on instead.
    executor : concurrent.futures.Executor, optional
        Any executor to run on instead.
    timeout_s : float
        A video that makes no progress for this long is given up.
    force : bool
        Replace a file that liptrace cannot tell is its own.
    on_progress : callable, optional
        Called with the number of videos done and the number in all, counting shared references.

    Returns
    -------
    MethodComparison
        A video that has no score, or cannot be read, is counted and keeps its reason.

    Raises
    ------
    InputError
        If a folder holds no videos, or the references match none.

    Examples
    --------
    >>> import pathlib, shutil
    >>> for method in ("ours", "theirs"):
    ...     pathlib.Path(method).mkdir()
    ...     _ = shutil.copy(demo_clip, method)
    >>> comparison = liptrace.compare_methods(["ours", "theirs"], workers=1)
    >>> comparison.difference("ours", "theirs").mean
    0.0
    """
    pool, entries = Pool(workers, scheduler, executor, timeout_s), find_entries(folders, reference)
    outputs = output_files([] if output is None else [output], entries, force=force)
    with closing(score_entries(entries, pool, audio_track, max_offset_s, on_progress)) as results:
        comparison = comparison_of(entries, results)
    write_all(comparison, outputs)
    return comparison


def score_entries(
    entries: list[MethodVideo],
    pool: Pool,
    audio_track: int | None,
    max_offset_s: float,
    on_progress: Progress | None,
) -> Generator[SyncScore, None, None]:
    """In order. A video that fails gives a result with the status "error"."""
    check_max_offset(max_offset_s)
    uses = Counter(entry.reference for entry in entries)
    shared = [path for path, count in uses.items() if path and count > 1]

    def after(before: int) -> Progress | None:
        total = len(shared) + len(entries)
        return on_progress and (lambda done, _: on_progress(before + done, total))

    # A reference that several methods imitate is tracked once. If that fails, each video says why.
    scans = pool.run(f"{__name__}:{scan_reference.__name__}", shared, on_progress=after(0))
    tracked: dict[str | None, Recording | None] = {shared[i]: scan.value for i, scan in scans}
    tasks = [(entry, tracked.get(entry.reference)) for entry in entries]
    job = f"{__name__}:{score_entry.__name__}"
    settings = {"audio_track": audio_track, "max_offset_s": max_offset_s}
    with closing(pool.run(job, tasks, settings, on_progress=after(len(shared)))) as results:
        for entry, (_, result) in zip(entries, results, strict=True):
            if failure := result.failure(entry.path):
                yield SyncScore(path=entry.path, reason=str(failure), reason_code="error")
            else:
                yield result.get()


def scan_reference(path: str, on_progress: Progress) -> Recording:
    return scan_file(path, with_sound=False, on_progress=on_progress)


def score_entry(
    task: tuple[MethodVideo, Recording | None],
    audio_track: int | None,
    max_offset_s: float,
    on_progress: Progress,
) -> SyncScore:
    """The part that runs in a worker. The task has the reference, if it is tracked already."""
    entry, real = task
    video = scan_file(entry.path, audio_track=audio_track, on_progress=on_progress)
    result, tracks = score_recording(video, max_offset_s)
    if entry.reference is None:
        return result
    return with_distance(
        result, tracks, video, real or scan_reference(entry.reference, on_progress)
    )


def comparison_of(entries: Iterable[MethodVideo], results: Iterable[SyncScore]) -> MethodComparison:
    clips: dict[str, dict[str, SyncScore]] = {}
    for entry, result in zip(entries, results, strict=True):
        clips.setdefault(entry.method, {})[entry.name] = result
    comparison, (baseline, *others) = MethodComparison(clips), clips
    if len(versions := sorted({result.weights for result in comparison.results})) > 1:
        raise LiptraceError(f"the machines have different weights: {' and '.join(versions)}")
    for method in others:
        if not clips[method].keys() & clips[baseline].keys():
            logger.warning("%s and %s have no file names in common to pair", method, baseline)
    return comparison


def output_files(
    paths: Iterable[AnyPath], videos: Iterable[MethodVideo | SyncScore], *, force: bool
) -> list[OutputFile]:
    """Each path is a file, or a folder for one file of each kind."""
    inputs = Inputs(path for video in videos for path in (video.path, video.reference))
    files: list[Path] = []
    for path in paths:
        if names_folder(path):
            files += [Path(path, name) for name in FOLDER_FILES]
        else:
            check_suffix(path, WRITERS)
            files.append(Path(path))
    return [OutputFile(file, KIND, inputs=inputs, force=force) for file in dict.fromkeys(files)]


def write_all(comparison: MethodComparison, outputs: list[OutputFile]) -> None:
    with writing_together(outputs) as scratches:
        for output, scratch in zip(outputs, scratches, strict=True):
            is_by_clip = str(output.path).lower().endswith(CLIPS_FILE)
            (tables.write_clips if is_by_clip else WRITERS[output.suffix])(comparison, scratch)


def _write_page(comparison: MethodComparison, path: Path) -> None:
    from liptrace.scoring.page import comparison_page

    path.write_text(comparison_page(comparison), encoding="utf-8")


WRITERS: Mapping[str, Writer[MethodComparison]] = {
    ".csv": tables.write_methods,
    ".md": tables.write_markdown,
    ".tex": tables.write_latex,
    ".html": _write_page,
    ".json": lambda comparison, path: write_json(path, stamp(KIND) | comparison.to_json()),
}
