"""Puts the sound's features and the shown faces' features on one clock (section 2.3)."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import FEATURE_RATE_HZ, SAME_TIME_S
from liptrace.core.errors import UsageError
from liptrace.core.offsets import OffsetCurve
from liptrace.core.scheme import IBUG_68, PointScheme
from liptrace.core.track import Track
from liptrace.features.appearance import Appearance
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
_CHUNK_ROWS = 8192


@dataclass(frozen=True, eq=False)
class FaceSpan:
    """`track` fills the rows from `start_s` to `end_s`. A row that two spans share is the later's.

    `appearance` is the whole track's, made with the same settings.
    """

    track: Track
    appearance: Appearance | None
    start_s: float
    end_s: float


class _Series(NamedTuple):
    """(n, d) values at their own (n,) times, which fill d of a group's columns."""

    group: str
    times: Floats
    values: Floats
    longest_gap_s: float
    first_column: int = 0
    factor: float = 1.0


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
        every_row = np.arange(len(times))
        _fill(
            groups,
            _Series("mfcc", spectrogram.times, mfcc(spectrogram), math.inf),
            sound_times,
            every_row,
        )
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
    for face, rows in _rows_of_each_face(times, shown):
        track = face.track
        lips_known = np.isfinite(track.points("outer_upper_lip")).all(axis=(1, 2))
        marks = np.where(lips_known, 0.0, np.nan)[:, None]
        lip_rows = rows[np.isfinite(interpolate(track.times, marks, times[rows], gap_s)[:, 0])]
        for series in (
            *_landmark_series(track, settings, modes, gap_s),
            *_appearance_series(face.appearance, settings, gap_s),
        ):
            _fill(groups, series, times, lip_rows if series.group in _LIP_GROUPS else rows)


def _rows_of_each_face(
    times: Floats, shown: Sequence[FaceSpan]
) -> Iterator[tuple[FaceSpan, Array]]:
    """One span of each track, with the rows of all its spans: a track is measured only once."""
    starts = np.searchsorted(times, [face.start_s - SAME_TIME_S for face in shown])
    stops = np.searchsorted(times, [face.end_s + SAME_TIME_S for face in shown])
    stops[:-1] = np.minimum(stops[:-1], starts[1:])
    rows: dict[Track, list[Array]] = defaultdict(list)
    for face, start, stop in zip(shown, starts, stops, strict=True):
        rows[face.track].append(np.arange(start, stop))
    for face in {face.track: face for face in shown}.values():
        yield face, np.concatenate(rows[face.track])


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
        yield _Series("pose", times, angles, gap_s)
    if "confidence" in asked:
        yield _Series("confidence", times, track.confidence[:, None], gap_s)
    if "face" in asked:
        yield _Series("face", times, np.full((len(track), 1), float(track.id)), gap_s)


def _frontal_series(track: Track, settings: FeatureSettings, gap_s: float) -> Iterator[_Series]:
    times, asked, unit = track.times, settings.groups, settings.eye_distance_mm or 1.0
    view = frontal_view(track)
    if "shape" in asked and track.scheme.has(*CONTOUR_ROLES):
        pieces = np.split(view.points, range(_CHUNK_ROWS, len(track), _CHUNK_ROWS))
        distances = np.vstack([fit_contour(piece, track.scheme).distances_px() for piece in pieces])
        distances[~view.has_widths] = np.nan
        yield _Series("shape", times, distances * unit, gap_s)
    if "lips" in asked:
        measures = lip_measures_px(replace(track, landmarks=view.points))
        measures *= unit ** np.array(MEASURE_POWERS)
        measures[~view.has_widths, 1:] = np.nan
        yield _Series("lips", times, measures, gap_s)
        yield _Series("lips", *velocities(times, measures, gap_s), gap_s, len(MEASURE_POWERS))
    if "articulators" in asked:
        yield _Series("articulators", times, articulators(times, view, track.scheme) * unit, gap_s)


def _mode_series(
    track: Track, settings: FeatureSettings, modes: PartModes, gap_s: float
) -> Iterator[_Series]:
    shapes, unit = upright_points(track), settings.eye_distance_mm or 1.0
    # In profile a part's two reference points fall together, and give it no frame.
    is_side = np.abs(head_pose_deg(track.landmarks, track.scheme)[:, :1]) > MOST_YAW_FOR_WIDTHS_DEG
    if "modes" in settings.groups:
        yield _Series("modes", track.times, np.where(is_side, np.nan, modes.weights(shapes)), gap_s)
    if "parts" in settings.groups:
        poses = modes.poses(shapes * unit).reshape(len(track), -1)
        yield _Series("parts", track.times, np.where(is_side, np.nan, poses), gap_s)


def _appearance_series(
    appearance: Appearance | None, settings: FeatureSettings, gap_s: float
) -> Iterator[_Series]:
    if appearance is None:
        return
    if "intensity" in settings.groups:
        yield _Series("intensity", appearance.times, appearance.intensity, gap_s)
    if "flow" in settings.groups:
        flow, factor = appearance.flow, settings.eye_distance_mm or 1.0
        if settings.rate == "native":
            flow = np.where(np.diff(appearance.times)[:, None] > gap_s, np.nan, flow)
            yield _Series("flow", appearance.flow_times, flow, gap_s, factor=factor)
        else:
            yield _Series("flow", appearance.flow_times, flow, 0.0, factor=factor)


def _fill(groups: dict[str, Floats], series: _Series, times: Floats, rows: Array) -> None:
    columns = slice(series.first_column, series.first_column + series.values.shape[1])
    for chunk in np.split(rows, range(_CHUNK_ROWS, len(rows), _CHUNK_ROWS)):
        values = interpolate(series.times, series.values, times[chunk], series.longest_gap_s)
        groups[series.group][chunk, columns] = values * series.factor
