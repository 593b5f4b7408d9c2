"""The opening and closing gestures of the lips, in one or many recordings."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from liptrace.batch.pool import Pool
from liptrace.core.calls import Progress, entry_point
from liptrace.core.errors import AnyPath, UsageError
from liptrace.core.scheme import PointScheme
from liptrace.faces.boxes import Box
from liptrace.faces.mouth_alone import MOUTH_WIDTH_EYE_DISTANCES
from liptrace.features.measures import INNER_ROLES
from liptrace.features.pose import POSE_ROLES
from liptrace.features.settings import FeatureSettings
from liptrace.formats.table import TABLE_SUFFIXES, table_output
from liptrace.gestures.gathering import Gathered, gather, z_scores
from liptrace.gestures.kinematics import CUTOFF_HZ
from liptrace.gestures.result import PLOT_SUFFIXES, Gestures, point_outputs, write_gestures
from liptrace.gestures.rows import (
    LEAST_AMPLITUDE,
    MEASURES,
    GestureSettings,
    gesture_rows,
    spelling,
)
from liptrace.gestures.sources import Paths, TextGrids, as_list, find_sources
from liptrace.pipeline.choose_model import Model, ModelChoice
from liptrace.pipeline.extraction import Extractor

logger = logging.getLogger(__name__)

_SCORED = ("duration_", "amplitude_", "peak_velocity_", "stiffness_")
_ROLES_NEEDED = {"opening": INNER_ROLES, "aperture": (), "width": ()}
_MOST_LISTED_LABELS = 15


@entry_point
def find_gestures(
    paths: Paths,
    *,
    output: AnyPath | None = None,
    textgrid: TextGrids = None,
    tier: str | None = None,
    labels: str | Sequence[str] | None = None,
    kind: Literal["opening", "closing"] | None = None,
    measure: str = "aperture",
    least_amplitude: float | None = None,
    cutoff_hz: float = CUTOFF_HZ,
    points: AnyPath | None = None,
    plot: AnyPath | None = None,
    speakers: AnyPath | None = None,
    zscore: bool = False,
    workers: int | None = None,
    model: "Model | None" = None,
    box: Box | None = None,
    eye_distance_mm: float | None = None,
    face: int | None = None,
    person: int | None = None,
    align: bool | None = None,
    audio: AnyPath | None = None,
    audio_track: int | None = None,
    force: bool = False,
    on_progress: Progress | None = None,
) -> Gestures:
    """Find the lips' opening and closing movements, with their landmarks and kinematics.

    A gesture's onset and target are where its velocity passes 20% of its peak. Its release is the
    onset of the next movement the other way.

    Parameters
    ----------
    paths : str, path-like or a sequence of them
        Videos, folders of them, or ``.txt`` and ``.csv`` lists of them.
    output : str or path-like, optional
        A ``.csv`` or ``.parquet`` to save the table in.
    textgrid, tier, speakers, zscore, workers : optional
        As in `tabulate_features`.
    labels : str or sequence of str, optional
        Give a row for each of these labels of the TextGrid, such as ``"p,b,m"``, with the gesture
        that belongs to it. Without them there is a row for each gesture.
    kind : "opening" or "closing", optional
        Use only gestures of this kind. By default a label that starts with p, b, m or f gets a
        closing gesture, and any other the one that is held nearest its middle.
    measure : str
        The curve: ``aperture`` between the outer lips, ``opening`` between the inner ones,
        ``width``, ``upper_lip``, ``lower_lip`` or ``jaw``.
    least_amplitude : float, optional
        The smallest movement that counts, in the unit of the lengths. The default is 1.5% of the
        eye distance.
    cutoff_hz : float
        The curve is low-passed at this frequency, with no lag.
    points : str or path-like, optional
        Where to write the landmarks as a point tier, as `Gestures.save_points` does.
    plot : str or path-like, optional
        A ``.png`` or ``.svg`` for the time-normalised curves of each label, or of each kind.
    model, box, eye_distance_mm, face, person, align, audio, audio_track, force : optional
        As in `extract_features`.
    on_progress : callable, optional
        Called with the videos done and the videos in all.

    Returns
    -------
    Gestures
        The table. A label with no gesture has a row with None and NaN in the gesture's columns.

    Raises
    ------
    InputError
        If no video can be used, or labels are asked for and there is no TextGrid.
    OutputError
        If an output may not or cannot be written.
    UsageError
        If a setting cannot be honoured.

    Examples
    --------
    >>> gestures = liptrace.find_gestures(demo_clip, kind="closing", eye_distance_mm=90)
    >>> bool((gestures["onset_s"] < gestures["target_s"]).all())
    True
    >>> bool(1 < np.median(gestures["amplitude_mm"]) < 20)
    True
    """
    choice, pool, typed = ModelChoice.of(model, box), Pool(workers), as_list(paths)
    if least_amplitude is None:
        least_amplitude = LEAST_AMPLITUDE * (eye_distance_mm or _per_eye_distance(choice.scheme))
    settings = GestureSettings(measure, _spelt(labels), kind, least_amplitude, cutoff_hz)
    for role in _ROLES_NEEDED.get(measure, POSE_ROLES):
        choice.scheme.role(role)
    wanted = FeatureSettings([MEASURES[measure][0], "face"], "native", 1, 1, eye_distance_mm)
    # The tracker's smoothing holds small movements back, which would delay their onsets.
    extractor = Extractor(wanted, choice, False, face, person, align, audio, audio_track)
    needs_textgrid = tier is not None or labels is not None
    sources = find_sources(
        typed,
        textgrid,
        speakers,
        audio,
        needs_textgrid=needs_textgrid,
        eye_distance_mm=eye_distance_mm,
    )
    inputs = [*typed, speakers, audio, choice.path, *(p for s in sources for p in s.paths)]
    files = [
        table_output(path, Gestures.KIND, suffixes, inputs=inputs, force=force)
        for path, suffixes in ((output, TABLE_SUFFIXES), (plot, PLOT_SUFFIXES))
        if path is not None
    ]
    grids = [] if points is None else point_outputs(points, sources, inputs, force)
    job = f"{gesture_rows.__module__}:{gesture_rows.__name__}"
    given = {"extractor": extractor, "settings": settings}
    columns, done, recordings = found = gather(job, sources, tier, given, pool, on_progress)
    _warn_of_absent_labels(settings.labels or (), found)
    if zscore:
        columns |= z_scores(columns, [name for name in columns if name.startswith(_SCORED)])
    gestures = Gestures(columns, recordings, inputs, measure, done)
    used = {task.source.file for task, _ in done}
    grids = [grid for grid, source in zip(grids, sources, strict=False) if source.file in used]
    write_gestures(gestures, files, grids)
    return gestures


def _per_eye_distance(scheme: PointScheme) -> float:
    return 1.0 if scheme.has("eye_corners") else 1 / MOUTH_WIDTH_EYE_DISTANCES


def _spelt(labels: str | Sequence[str] | None) -> tuple[str, ...] | None:
    if labels is None:
        return None
    listed = labels.split(",") if isinstance(labels, str) else labels
    if not (spelt := tuple(filter(None, map(spelling, listed)))):
        raise UsageError("name one or more labels, such as p,b,m")
    return spelt


def _warn_of_absent_labels(labels: Sequence[str], found: Gathered) -> None:
    counts = Counter(spelling(each.label) for task, _ in found.done for each in task.intervals)
    if absent := [label for label in labels if label not in counts]:
        common = [label for label, _ in counts.most_common(_MOST_LISTED_LABELS) if label]
        message = "no TextGrid has the label %s (case counts); the commonest are %s"
        logger.warning(message, " or ".join(absent), " ".join(common))
