"""Features summarised over labelled intervals, such as a TextGrid's phones and words."""

from collections.abc import Sequence

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import SAME_TIME_S
from liptrace.features.resample import interpolate, longest_gap_s
from liptrace.features.result import Features
from liptrace.features.sound_clock import SoundClock
from liptrace.formats.textgrid import Interval

_GROUPS_WITH_EXTREMES = ("lips", "articulators")


def interval_table(
    features: Features, intervals: Sequence[Interval], clock: SoundClock
) -> dict[str, Array]:
    """One row per interval: its tier, label and times as given, its values, and the offset."""
    table = label_columns(intervals)
    bounds_s = np.column_stack([table["start_s"], table["end_s"]])
    values = interval_values(features, clock.to_picture(bounds_s))
    return table | values | {"offset_ms": clock.offset_ms(bounds_s.mean(axis=1))}


def label_columns(intervals: Sequence[Interval]) -> dict[str, Array]:
    return {
        name: np.array([each[index] for each in intervals], object if index < 2 else float)
        for index, name in enumerate(Interval._fields)
    }


def interval_values(features: Features, bounds_s: Floats) -> dict[str, Floats]:
    """For (n, 2) starts and ends, an (n,) `_mean` and `_mid` of each column, and some extremes.

    An interval has the rows from its start up to, but without, its end; missing values are left
    out. A point has the value at its time. `face` names a track, so it has only `face_mid`, which
    is NaN between two faces.
    """
    times = features.times
    bounds = np.searchsorted(times, bounds_s - SAME_TIME_S)
    middles_s, gap_s = bounds_s.mean(axis=1), longest_gap_s(times)
    is_point = bounds_s[:, 0] == bounds_s[:, 1]
    table = {}
    for group, values in features.groups.items():
        middles = interpolate(times, values, middles_s, gap_s)
        pieces = [
            middles[row : row + 1] if is_point[row] else values[start:stop]
            for row, (start, stop) in enumerate(bounds)
        ]
        if group == "face":
            # The squares interpolate to the square only where both neighbours are the same.
            same = interpolate(times, values**2, middles_s, gap_s) == middles**2
            statistics = {"mid": np.where(same, middles, np.nan)}
        else:
            statistics = {"mean": np.array([_mean(piece) for piece in pieces]), "mid": middles}
        if group in _GROUPS_WITH_EXTREMES:
            for name, extreme in (("min", np.fmin), ("max", np.fmax)):
                statistics[name] = np.array([extreme.reduce(p, initial=np.nan) for p in pieces])
        for index, column in enumerate(features.columns[group]):
            for name, statistic in statistics.items():
                table[f"{column.heading}_{name}"] = statistic.reshape(middles.shape)[:, index]
    return table


def _mean(rows: Floats) -> Floats:
    """Unlike `np.nanmean`, silent about columns with no value."""
    counts = np.isfinite(rows).sum(axis=0)
    return np.nansum(rows, axis=0, dtype=np.float64) / np.where(counts > 0, counts, np.nan)
