"""Puts the sound's features and the shown faces' features on one clock (section 2.3)."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import FEATURE_RATE_HZ, SAME_TIME_S
from liptrace.core.errors import UsageError
from liptrace.core.offsets import OffsetCurve
from liptrace.core.scheme import IBUG_68, PointScheme
from liptrace.core.threads import single_threaded
from liptrace.core.track import Track
from liptrace.features.appearance import Appearance, LipAppearance
from liptrace.features.articulators import ARTICULATOR_ROLES, articulators
from liptrace.features.columns import feature_columns
from liptrace.features.contour import CONTOUR_ROLES, fit_contour
from liptrace.features.frontal import MOST_YAW_FOR_WIDTHS_DEG, frontal_view, upright_points
from liptrace.features.measures import (
    INNER_ROLES,
    MEASURE_POWERS,
    lip_measures_px,
    velocities,
)
from liptrace.features.mfcc import MelSpectrogram, mfcc
from liptrace.features.modes import PartModes
from liptrace.features.pose import POSE_ROLES, head_pose_deg
from liptrace.features.resample import interpolate, longest_gap_s
from liptrace.features.result import Features
from liptrace.features.settings import FeatureSettings

_ROLES_NEEDED = {
    "shape": CONTOUR_ROLES,
    "lips": INNER_ROLES,
    "pose": POSE_ROLES,
    "articulators": ARTICULATOR_ROLES,
}
_LIP_GROUPS = ("shape", "intensity", "flow", "lips", "articulators")
# Bounds the temporary arrays, which would otherwise outweigh the result.
_CHUNK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class FaceSpan:
    """`track` fills the rows from `start_s` to `end_s`. A row that two spans share is the later's.

    `appearance` is the whole track's, made with the same settings.
    """

    track: Track
    appearance: LipAppearance | None
    start_s: float
    end_s: float


class _Series(NamedTuple):
    """Fills d of a group's columns. `at` gives the (m, d) values at any (m,) times."""

    group: str
    at: Callable[[Floats], Floats]
    first_column: int = 0
    factor: float = 1.0


def _linear(group: str, times: Floats, values: Floats, gap_s: float) -> _Series:
    """The series that interpolates (n, d) values at their own (n,) times."""
    return _Series(group, partial(interpolate, times, values, longest_gap_s=gap_s))


@single_threaded()
def assemble_features(
    frame_times: Floats,
    spectrogram: MelSpectrogram | None,
    shown: Sequence[FaceSpan],
    settings: FeatureSettings,
    *,
    sound_offset: OffsetCurve | None = None,
    modes: PartModes | None = None,
    scheme: PointScheme = IBUG_68,
) -> Features:
    """`frame_times` is (n,), of all the recording's frames; `shown` is in order, without overlaps.

    With `sound_offset` the rows span the picture alone, each with the sound that belongs to it.
    The groups `modes` and `parts` need `modes`. `scheme` gives the units if no face is shown.
    """
    scheme = shown[0].track.scheme if shown else scheme
    columns = feature_columns(settings, length_unit(scheme, settings), modes)
    native = settings.rate == "native"
    covered = None if sound_offset else spectrogram
    times = np.array(frame_times, np.float64) if native else _grid(frame_times, covered)
    groups: dict[str, Floats] = {
        group: np.full((len(times), len(names)), np.nan, np.float32)
        for group, names in columns.items()
    }
    if "mfcc" in groups and spectrogram is not None:
        sound_times = times if sound_offset is None else sound_offset.sound_times_s(times)
        cepstra = _linear("mfcc", spectrogram.times, mfcc(spectrogram), math.inf)
        _fill(groups, cepstra, sound_times, np.arange(len(times)))
    _fill_faces(groups, times, shown, settings, modes, longest_gap_s(frame_times))
    made_with = asdict(settings) | {
        "groups": list(settings.groups),
        "sound_offset": None if sound_offset is None else _describe(sound_offset),
        "missing_roles": {
            group: [role for role in roles if not scheme.has(role)]
            for group, roles in _ROLES_NEEDED.items()
            if group in groups and not scheme.has(*roles)
        },
    }
    if modes:
        made_with["modes"] = modes.to_json()
    return Features(times, groups, columns, made_with)


def length_unit(scheme: PointScheme, settings: FeatureSettings) -> str:
    """Call it before any long work: it refuses millimetres for a scheme without eyes."""
    if settings.eye_distance_mm is None:
        return "eyedist" if scheme.has("eye_corners") else "mouthwidth"
    if not scheme.has("eye_corners"):
        raise UsageError(f"millimetres need eye corners, which the scheme '{scheme.name}' lacks")
    return "mm"


def _describe(curve: OffsetCurve) -> dict[str, object]:
    return asdict(curve) | {"segments": [asdict(segment) for segment in curve.segments]}


def _grid(frame_times: Floats, spectrogram: MelSpectrogram | None) -> Floats:
    streams = [frame_times] if spectrogram is None else [frame_times, spectrogram.times]
    ends = [float(stream[end]) for stream in streams if len(stream) for end in (0, -1)]
    if not ends:
        return np.zeros(0)
    first = math.ceil((min(ends) - SAME_TIME_S) * FEATURE_RATE_HZ)
    last = math.floor((max(ends) + SAME_TIME_S) * FEATURE_RATE_HZ)
    return np.arange(first, last + 1) / FEATURE_RATE_HZ


def _fill_faces(
    groups: dict[str, Floats],
    times: Floats,
    shown: Sequence[FaceSpan],
    settings: FeatureSettings,
    modes: PartModes | None,
    gap_s: float,
) -> None:
    for spans, rows in _rows_of_each_face(times, shown):
        track, appearance = spans[0].track, spans[0].appearance
        lips_known = np.isfinite(track.points("outer_upper_lip")).all(axis=(1, 2))
        marks = np.where(lips_known, 0.0, np.nan)[:, None]
        lip_rows = rows[np.isfinite(interpolate(track.times, marks, times[rows], gap_s)[:, 0])]
        found = list(_landmark_series(track, settings, modes, gap_s))
        if appearance:
            measured = appearance.during([(span.start_s, span.end_s) for span in spans])
            found += _appearance_series(measured, settings, gap_s)
        for series in found:
            _fill(groups, series, times, lip_rows if series.group in _LIP_GROUPS else rows)


def _rows_of_each_face(
    times: Floats, shown: Sequence[FaceSpan]
) -> Iterator[tuple[list[FaceSpan], Array]]:
    """Each track's spans, with the rows of them all: a track is measured only once."""
    starts = np.searchsorted(times, [face.start_s - SAME_TIME_S for face in shown])
    stops = np.searchsorted(times, [face.end_s + SAME_TIME_S for face in shown])
    stops[:-1] = np.minimum(stops[:-1], starts[1:])
    indices: dict[Track, list[int]] = defaultdict(list)
    for index, face in enumerate(shown):
        indices[face.track].append(index)
    for own in indices.values():
        yield [shown[i] for i in own], np.concatenate([np.arange(starts[i], stops[i]) for i in own])


def _landmark_series(
    track: Track, settings: FeatureSettings, modes: PartModes | None, gap_s: float
) -> Iterator[_Series]:
    times, asked = track.times, settings.groups
    if {"shape", "lips", "articulators"} & set(asked):
        yield from _frontal_series(track, settings, gap_s)
    if modes:
        yield from _mode_series(track, settings, modes, gap_s)
    if "pose" in asked:
        angles = head_pose_deg(track.landmarks, track.scheme)
        # An upside-down face rolls between 180 and -180 degrees, not through 0.
        known = np.isfinite(angles[:, 2])
        angles[known, 2] = np.unwrap(angles[known, 2], period=360)
        yield _linear("pose", times, angles, gap_s)
    if "confidence" in asked:
        yield _linear("confidence", times, track.confidence[:, None], gap_s)
    if "face" in asked:
        yield _linear("face", times, np.full((len(track), 1), float(track.id)), gap_s)


def _frontal_series(track: Track, settings: FeatureSettings, gap_s: float) -> Iterator[_Series]:
    times, asked, unit = track.times, settings.groups, settings.eye_distance_mm or 1.0
    view = frontal_view(track)
    if "shape" in asked and track.scheme.has(*CONTOUR_ROLES):
        pieces = np.split(view.points, range(_CHUNK_ROWS, len(track), _CHUNK_ROWS))
        distances = np.vstack([fit_contour(piece, track.scheme).distances_px() for piece in pieces])
        distances[~view.has_widths] = np.nan
        yield _linear("shape", times, distances * unit, gap_s)
    if "lips" in asked:
        measures = lip_measures_px(replace(track, landmarks=view.points))
        measures *= unit ** np.array(MEASURE_POWERS)
        measures[~view.has_widths, 1:] = np.nan
        yield _linear("lips", times, measures, gap_s)
        speeds = _linear("lips", *velocities(times, measures, gap_s), gap_s)
        yield speeds._replace(first_column=len(MEASURE_POWERS))
    if "articulators" in asked:
        yield _linear("articulators", times, articulators(times, view, track.scheme) * unit, gap_s)


def _mode_series(
    track: Track, settings: FeatureSettings, modes: PartModes, gap_s: float
) -> Iterator[_Series]:
    shapes, unit = upright_points(track), settings.eye_distance_mm or 1.0
    # In profile a part's two reference points fall together, and give it no frame.
    is_side = np.abs(head_pose_deg(track.landmarks, track.scheme)[:, :1]) > MOST_YAW_FOR_WIDTHS_DEG
    if "modes" in settings.groups:
        yield _linear("modes", track.times, np.where(is_side, np.nan, modes.weights(shapes)), gap_s)
    if "parts" in settings.groups:
        poses = modes.poses(shapes * unit).reshape(len(track), -1)
        yield _linear("parts", track.times, np.where(is_side, np.nan, poses), gap_s)


def _appearance_series(
    appearance: Appearance, settings: FeatureSettings, gap_s: float
) -> Iterator[_Series]:
    times = appearance.times
    if "intensity" in settings.groups:
        yield _linear("intensity", times, appearance.intensity, gap_s)
    if "flow" in settings.groups and len(times) > 1:
        flow = _Series("flow", appearance.flow_around)
        if settings.rate == "native":
            is_stall = np.diff(times)[:, None] > gap_s
            midway = np.where(is_stall, np.nan, appearance.flow[1:].mean(axis=1))
            flow = _linear("flow", (times[:-1] + times[1:]) / 2, midway, gap_s)
        yield flow._replace(factor=settings.eye_distance_mm or 1.0)


def _fill(groups: dict[str, Floats], series: _Series, times: Floats, rows: Array) -> None:
    for chunk in np.split(rows, range(_CHUNK_ROWS, len(rows), _CHUNK_ROWS)):
        values = series.at(times[chunk])
        columns = slice(series.first_column, series.first_column + values.shape[1])
        groups[series.group][chunk, columns] = values * series.factor
