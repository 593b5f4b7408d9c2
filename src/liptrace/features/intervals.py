"""Features summarised over labelled intervals, such as a TextGrid's phones and words."""

from collections.abc import Sequence

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import SAME_TIME_S
from liptrace.core.errors import AnyPath
from liptrace.features.resample import interpolate, longest_gap_s
from liptrace.features.result import Features
from liptrace.formats.table import write_csv
from liptrace.formats.textgrid import Interval


def interval_values(features: Features, intervals: Sequence[Interval]) -> dict[str, Floats]:
    """One (intervals,) array per heading: `_mean` and `_mid`, and for the lips `_min` and `_max`.

    An interval has the rows from its start up to, but without, its end; missing values are left
    out. `face` names a track, so it has only `face_mid`, which is NaN between two faces.
    """
    times = features.times
    bounds_s = np.array([(each.start_s, each.end_s) for each in intervals]).reshape(-1, 2)
    bounds = np.searchsorted(times, bounds_s - SAME_TIME_S)
    middles_s, gap_s = bounds_s.mean(axis=1), longest_gap_s(times)
    table = {}
    for group, values in features.groups.items():
        middles = interpolate(times, values, middles_s, gap_s)
        pieces = [values[start:stop] for start, stop in bounds]
        if group == "face":
            # The squares interpolate to the square only where both neighbours are the same.
            same = interpolate(times, values**2, middles_s, gap_s) == middles**2
            statistics = {"mid": np.where(same, middles, np.nan)}
        else:
            statistics = {"mean": np.array([_mean(piece) for piece in pieces]), "mid": middles}
        if group == "lips":
            for name, extreme in (("min", np.fmin), ("max", np.fmax)):
                statistics[name] = np.array([extreme.reduce(p, initial=np.nan) for p in pieces])
        for index, column in enumerate(features.columns[group]):
            for name, statistic in statistics.items():
                table[f"{column.heading}_{name}"] = statistic.reshape(middles.shape)[:, index]
    return table


def write_interval_csv(path: AnyPath, features: Features, intervals: Sequence[Interval]) -> None:
    """One row per interval: its tier, label, start and end, then `interval_values`."""
    table = interval_values(features, intervals)
    rows = zip(intervals, *table.values(), strict=True)
    write_csv(path, [*Interval._fields, *table], ([*first, *rest] for first, *rest in rows))


def _mean(rows: Floats) -> Floats:
    """Unlike `np.nanmean`, silent about columns with no value."""
    counts = np.isfinite(rows).sum(axis=0)
    return np.nansum(rows, axis=0, dtype=np.float64) / np.where(counts > 0, counts, np.nan)
