"""The features of many recordings in one table."""

from collections.abc import Sequence
from typing import Literal

from liptrace.batch.pool import Pool
from liptrace.core.calls import Progress, entry_point
from liptrace.core.errors import AnyPath
from liptrace.faces.boxes import Box
from liptrace.features.intervals import interval_table
from liptrace.features.settings import GROUPS, FeatureSettings
from liptrace.formats.table import table_output
from liptrace.gestures.gathering import RecordingRows, RecordingTask, gather, z_scores
from liptrace.gestures.sources import Paths, TextGrids, as_list, find_sources
from liptrace.gestures.table import TABLE_WRITERS, Table
from liptrace.pipeline.choose_model import Model, ModelChoice
from liptrace.pipeline.extraction import Extractor

# The groups whose values describe the tracking, and mean nothing as z-scores.
_UNSCORED = ("confidence", "face")


@entry_point
def tabulate_features(
    paths: Paths,
    *,
    output: AnyPath | None = None,
    textgrid: TextGrids = None,
    tier: str | None = None,
    speakers: AnyPath | None = None,
    zscore: bool = False,
    workers: int | None = None,
    model: "Model | None" = None,
    box: Box | None = None,
    groups: Sequence[str] = GROUPS,
    rate: Literal[100, "native"] = 100,
    eye_distance_mm: float | None = None,
    intensity_count: int = 50,
    flow_count: int = 25,
    smoothing: bool = True,
    face: int | None = None,
    person: int | None = None,
    align: bool | None = None,
    audio: AnyPath | None = None,
    audio_track: int | None = None,
    force: bool = False,
    on_progress: Progress | None = None,
) -> Table:
    """Measure the features of many videos, on all cores, into one tidy table.

    Parameters
    ----------
    paths : str, path-like or a sequence of them
        Videos, folders of them, or ``.txt`` and ``.csv`` lists of them.
    output : str or path-like, optional
        A ``.csv`` or ``.parquet`` to save the table in.
    textgrid : str, path-like or False, optional
        A folder of TextGrids or ``.align`` files, or the file for a single video. By default each
        video is paired with the TextGrid of its name in its own folders. False uses none.
    tier : str, optional
        Only this tier of the TextGrids.
    speakers : str or path-like, optional
        A CSV with the columns ``file`` and ``speaker``. Without it, each folder is a speaker.
    zscore : bool
        Add a ``_z`` column for each measure, standardised within each speaker and tier.
    workers : int, optional
        How many videos to work on at once. The default is one for each core.
    model, box, groups, rate, eye_distance_mm, intensity_count, flow_count : optional
        As in `extract_features`.
    smoothing, face, person, align, audio_track, force : optional
        As in `extract_features`.
    audio : str or path-like, optional
        A separately recorded sound file. Only a single video can have one.
    on_progress : callable, optional
        Called with the videos done and the videos in all.

    Returns
    -------
    Table
        A row for each interval or point if there are TextGrids, and otherwise for each time. A
        video that fails is left out, logged, and listed in ``recordings``.

    Raises
    ------
    InputError
        If no video can be used.
    OutputError
        If `output` may not or cannot be written.
    UsageError
        If a setting cannot be honoured.

    Examples
    --------
    >>> table = liptrace.tabulate_features([demo_clip], groups=["lips"], zscore=True)
    >>> round(float(np.nanstd(table["lips_opening_eyedist_z"])), 2)
    1.0
    """
    settings = FeatureSettings(groups, rate, intensity_count, flow_count, eye_distance_mm)
    choice, pool, typed = ModelChoice.of(model, box), Pool(workers), as_list(paths)
    extractor = Extractor(settings, choice, smoothing, face, person, align, audio, audio_track)
    sources = find_sources(
        typed,
        textgrid,
        speakers,
        audio,
        needs_textgrid=tier is not None,
        eye_distance_mm=eye_distance_mm,
    )
    inputs = [*typed, speakers, audio, choice.path, *(p for s in sources for p in s.paths)]
    if output is not None:
        table_output(output, Table.KIND, TABLE_WRITERS, inputs=inputs, force=force)
    job = f"{__name__}:feature_rows"
    columns, _, recordings = gather(job, sources, tier, {"extractor": extractor}, pool, on_progress)
    if zscore:
        scored = tuple(f"{group}_" for group in settings.groups if group not in _UNSCORED)
        columns |= z_scores(columns, [name for name in columns if name.startswith(scored)])
    table = Table(columns, recordings, inputs)
    if output is not None:
        table.save(output, force=force)
    return table


def feature_rows(task: RecordingTask, extractor: Extractor, on_progress: Progress) -> RecordingRows:
    """The part that runs in a worker."""
    found = extractor.extract(task.source.file, task.grid, on_progress)
    if task.grid:
        return RecordingRows.of(found, interval_table(found.features, task.intervals, found.clock))
    return RecordingRows.of(found, found.features.by_heading())
