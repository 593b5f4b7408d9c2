"""Lip features and MFCCs on one clock."""

from collections.abc import Sequence
from typing import Literal

from liptrace.core.calls import Progress, entry_point
from liptrace.core.errors import AnyPath, UsageError
from liptrace.faces.boxes import Box
from liptrace.features.intervals import interval_table
from liptrace.features.result import FEATURE_WRITERS, KIND, Features
from liptrace.features.settings import GROUPS, FeatureSettings
from liptrace.formats.alignment import read_labelling
from liptrace.formats.table import TABLE_SUFFIXES, table_output, write_table
from liptrace.pipeline.choose_model import Model, ModelChoice
from liptrace.pipeline.extraction import Extractor


@entry_point
def extract_features(
    path: AnyPath,
    *,
    output: AnyPath | None = None,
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
    textgrid: AnyPath | None = None,
    tier: str | None = None,
    force: bool = False,
    on_progress: Progress | None = None,
) -> Features:
    """Measure the speaker's lips and the sound's MFCCs on one clock.

    Parameters
    ----------
    path : str or path-like
        A video.
    output : str or path-like, optional
        Where to save the features, as `Features.save` does. With a `textgrid` it is a ``.csv`` or
        ``.parquet`` table with one row for each interval or point.
    model : ShapeModel, str or path-like, optional
        A trained shape model, as in `track_faces`.
    box : tuple of float, optional
        Where to start tracking, as in `track_faces`.
    groups : sequence of str
        Any of ``mfcc``, ``shape``, ``intensity``, ``flow``, ``lips``, ``pose``, ``confidence`` and
        ``face``, which are the default; and ``articulators``, ``modes`` and ``parts``.
    rate : 100 or "native"
        100 rows a second, or one row for each frame.
    eye_distance_mm : float, optional
        The distance between the speaker's outer eye corners. It turns lengths from eye distances
        into millimetres.
    intensity_count : int
        How many DCT coefficients of the lips' picture to keep.
    flow_count : int
        How many DCT coefficients of the lips' optical flow to keep, on each axis.
    smoothing : bool
        Take the jitter out of the landmarks. This adds no lag.
    face : int, optional
        Follow this track, in place of whoever speaks.
    person : int, optional
        Follow this person across cuts, in place of whoever speaks.
    align : bool, optional
        Move the sound, and the TextGrid with it, by the measured offset. The default is to do so
        when there is a `textgrid` and the offset can be measured.
    audio : str or path-like, optional
        A separate recording of the sound. It is always aligned.
    audio_track : int, optional
        The audio track to use, counted from 0.
    textgrid : str or path-like, optional
        A Praat TextGrid, or a GRID ``.align``, that was made for the sound.
    tier : str, optional
        Only this tier of the TextGrid.
    force : bool
        Replace an `output` that liptrace cannot tell is its own.
    on_progress : callable, optional
        Called with the seconds done and the seconds in all, which may be None.

    Returns
    -------
    Features
        An (m, d) array for each group, at (m,) times in seconds. What is missing is NaN.

    Raises
    ------
    InputError
        If a file cannot be read, has no such face or person, or must be aligned and cannot be.
    OutputError
        If `output` may not or cannot be written.
    UsageError
        If a setting cannot be honoured.

    Examples
    --------
    >>> features = liptrace.extract_features(demo_clip, groups=["lips"], eye_distance_mm=90)
    >>> [column.heading for column in features.columns["lips"][:3]]
    ['lips_opening_mm', 'lips_width_mm', 'lips_area_mm2']
    """
    settings = FeatureSettings(groups, rate, intensity_count, flow_count, eye_distance_mm)
    choice = ModelChoice.of(model, box)
    extractor = Extractor(settings, choice, smoothing, face, person, align, audio, audio_track)
    if textgrid is None and tier is not None:
        raise UsageError("a tier needs a TextGrid")
    if textgrid is not None and output is None:
        raise UsageError("values per interval need a .csv or .parquet output")
    file, grid = None, None
    if output is not None:
        suffixes = FEATURE_WRITERS if textgrid is None else TABLE_SUFFIXES
        inputs = [path, audio, textgrid, choice.path]
        file = table_output(output, KIND, suffixes, inputs=inputs, force=force)
    if textgrid is not None:
        grid, intervals = read_labelling(textgrid, tier)
    found = extractor.extract(path, grid, on_progress)
    if file and grid:
        with file.writing() as scratch:
            write_table(scratch, interval_table(found.features, intervals, found.clock), KIND)
    elif file:
        file.write(FEATURE_WRITERS, found.features)
    found.warn()
    return found.features
