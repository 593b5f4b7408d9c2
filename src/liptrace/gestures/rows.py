"""One recording's gestures as rows: each by itself, or the one that belongs to each label."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.calls import Progress
from liptrace.core.errors import UsageError, check_range
from liptrace.features.intervals import label_columns
from liptrace.features.result import Features
from liptrace.features.sound_clock import SoundClock
from liptrace.formats.textgrid import Interval
from liptrace.gestures.gathering import RecordingRows, RecordingTask
from liptrace.gestures.kinematics import Curve, Movement, find_movements, smooth_curves
from liptrace.pipeline.extraction import Extractor

# Each curve's group and column, and the sign that makes it rise as the mouth opens.
MEASURES = {
    "aperture": ("articulators", "articulators_aperture", 1),
    "opening": ("lips", "lips_opening", 1),
    "width": ("lips", "lips_width", 1),
    "upper_lip": ("articulators", "articulators_upper_lip", -1),
    "lower_lip": ("articulators", "articulators_lower_lip", 1),
    "jaw": ("articulators", "articulators_jaw", 1),
}
KINDS = ("closing", "opening")
LANDMARKS = ("onset", "peak", "target", "release")
# In eye distances: about 1.3 mm, and ten times the tracker's noise.
LEAST_AMPLITUDE = 0.015
# How far from a label the hold of its gesture may lie.
REACH_S = 0.1
# A label that starts with one of these is made by closing the lips.
_LABIALS = tuple("pbmfPBMFɸβɱ")
_CLOSURE_S = 0.1
# Where curves are sampled for the plot, in shares of a label's or a gesture's duration.
PLOT_SHARES = np.linspace(-0.5, 1.5, 81)
_POINT_WINDOW_S = 0.1
_LEAST_RATE_HZ = 20


class GestureCurves(NamedTuple):
    """(rows, shares) `values` at `PLOT_SHARES`; their unit; and the end of the recording."""

    values: Floats
    unit: str
    end_s: float


@dataclass(frozen=True)
class GestureSettings:
    """`least_amplitude` is in the unit of the lengths."""

    measure: str
    labels: tuple[str, ...] | None
    kind: str | None
    least_amplitude: float
    cutoff_hz: float

    def __post_init__(self) -> None:
        if self.measure not in MEASURES:
            raise UsageError(f"the measure must be one of {', '.join(MEASURES)}")
        if self.kind not in (None, *KINDS):
            raise UsageError(f"the kind must be {' or '.join(KINDS)}, not {self.kind!r}")
        check_range("the cutoff in Hz", self.cutoff_hz, 2, 100)
        if not 0 < self.least_amplitude < np.inf:
            raise UsageError(f"the least amplitude must be above 0, not {self.least_amplitude}")


def spelling(label: str) -> str:
    return unicodedata.normalize("NFC", label.strip())


def gesture_rows(
    task: RecordingTask, extractor: Extractor, settings: GestureSettings, on_progress: Progress
) -> RecordingRows:
    """The part that runs in a worker."""
    found = extractor.extract(task.source.file, task.grid, on_progress)
    group, name, sign = MEASURES[settings.measure]
    index = [column.name for column in found.features.columns[group]].index(name)
    unit = found.features.columns[group][index].unit
    if (period_s := found.recording.scan.period_s) > 1 / _LEAST_RATE_HZ:
        found.warnings.append(f"{1 / period_s:.0f} frames a second are too few to time gestures")
    curves = _curves(found.features, sign * found.features[group][:, index], settings.cutoff_hz)
    movements = [m for curve in curves for m in find_movements(curve, settings.least_amplitude)]
    columns, spans_s = tabulate(movements, task.intervals, found.clock, settings, unit)
    at_s = spans_s[:, :1] + np.diff(spans_s) * PLOT_SHARES
    end_s = float(found.clock.from_picture(np.array(found.recording.scan.span_s))[1])
    return RecordingRows.of(
        found, columns, GestureCurves(sign * _sample(curves, at_s), unit, end_s)
    )


def tabulate(
    movements: Sequence[Movement],
    intervals: Sequence[Interval],
    clock: SoundClock,
    settings: GestureSettings,
    unit: str,
) -> tuple[dict[str, Array], Floats]:
    """The columns, on the TextGrid's clock; and each row's (n, 2) span of the picture's time."""
    table = np.array(movements, float).reshape(-1, len(Movement._fields))
    table[:, 1:5] = clock.from_picture(table[:, 1:5])
    if settings.kind:
        table = table[table[:, 0] == KINDS.index(settings.kind)]
    if settings.labels is None:
        columns, spans_s = _gesture_columns(table, unit), table[:, [1, 3]]
        if intervals:
            columns["label"] = _labels_at(table[:, 3], intervals)
    else:
        chosen = [each for each in intervals if spelling(each.label) in settings.labels]
        owners = list(_owners(table, chosen, settings.kind))
        table = np.vstack([table, np.full(table.shape[1], np.nan)])[np.array(owners, int)]
        columns = label_columns(chosen) | _gesture_columns(table, unit)
        for landmark, edge in (("onset", "start"), ("target", "start"), ("release", "end")):
            lag_s = columns[f"{landmark}_s"] - columns[f"{edge}_s"]
            columns[f"{landmark}_lag_ms"] = (1000 * lag_s).round(1)
        spans_s = np.column_stack([columns["start_s"], columns["end_s"]])
        spans_s += (np.diff(spans_s) == 0) * np.array([-0.5, 0.5]) * _POINT_WINDOW_S
    columns["offset_ms"] = clock.offset_ms(spans_s.mean(axis=1))
    return columns, clock.to_picture(spans_s)


def _gesture_columns(table: Floats, unit: str) -> dict[str, Array]:
    is_opening, *times_s, amplitude, peak_velocity = table.T
    landmarks = {f"{name}_s": at.round(4) for name, at in zip(LANDMARKS, times_s, strict=True)}
    return {
        "kind": np.array([KINDS[int(n)] if n >= 0 else None for n in is_opening], object),
        **landmarks,
        "duration_ms": (1000 * (landmarks["target_s"] - landmarks["onset_s"])).round(1),
        f"amplitude_{unit}": amplitude.astype(np.float32),
        f"peak_velocity_{unit}_per_s": peak_velocity.astype(np.float32),
        "stiffness_per_s": (peak_velocity / amplitude).astype(np.float32),
    }


def _owners(table: Floats, labels: Sequence[Interval], kind: str | None) -> Iterator[int]:
    """For each label, the row whose hold, from target to release, is nearest its middle; or -1."""
    is_opening, _, _, targets_s, releases_s, amplitudes, _ = table.T
    releases_s = np.fmax(releases_s, targets_s)
    earliest_s = np.minimum.accumulate(targets_s[::-1])[::-1]
    latest_s = np.maximum.accumulate(releases_s)
    for _, label, start_s, end_s in labels:
        first = latest_s.searchsorted(start_s - REACH_S)
        rows = np.arange(first, earliest_s.searchsorted(end_s + REACH_S))
        aim_s = (start_s + end_s) / 2
        if spelling(label).startswith(_LABIALS):
            rows = rows[is_opening[rows] == (kind == "opening")]
            # The label may be a whole word, of which only the first sound is meant.
            aim_s = min(aim_s, start_s + _CLOSURE_S / 4) + _CLOSURE_S * (kind == "opening")
        rows = rows[releases_s[rows] >= start_s - REACH_S]
        distances_s = np.abs(aim_s - np.clip(aim_s, targets_s[rows], releases_s[rows]))
        # A movement in two stages has one release, and its larger stage is the gesture.
        yield int(rows[np.lexsort((-amplitudes[rows], distances_s))[0]]) if len(rows) else -1


def _labels_at(times_s: Floats, intervals: Sequence[Interval]) -> Array:
    """The label at each time, on the tier that has the most intervals."""
    tiers: dict[str, list[Interval]] = {}
    for each in intervals:
        if each.end_s > each.start_s:
            tiers.setdefault(each.tier, []).append(each)
    longest = max([[], *tiers.values()], key=len)
    finest = label_columns(sorted(longest, key=lambda each: each.end_s))
    rows = np.searchsorted(finest["end_s"], times_s, side="right")
    is_inside = np.append(finest["start_s"], np.inf)[rows] <= times_s
    return np.where(is_inside, np.append(finest["label"], np.array([None]))[rows], np.array(None))


def _curves(features: Features, values: Floats, cutoff_hz: float) -> list[Curve]:
    """No curve runs from one face on to another."""
    changes = np.flatnonzero(np.diff(np.nan_to_num(features["face"][:, 0], nan=-1))) + 1
    stretches = (slice(*ends) for ends in pairwise([0, *changes, len(values)]))
    times = features.times
    return [c for rows in stretches for c in smooth_curves(times[rows], values[rows], cutoff_hz)]


def _sample(curves: Sequence[Curve], at_s: Floats) -> Floats:
    if not curves:
        return np.full(at_s.shape, np.nan, np.float32)
    times = np.concatenate([np.append(curve.times, curve.times[-1] + 1e-6) for curve in curves])
    values = np.concatenate([np.append(curve.values, [np.nan]) for curve in curves])
    return np.interp(at_s, times, values, np.nan, np.nan).astype(np.float32)
