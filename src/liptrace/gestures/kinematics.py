"""The movements in one curve, and their landmarks by a share of the peak velocity."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Floats, runs_of
from liptrace.core.clock import usual_period_s

CURVE_RATE_HZ = 500
VELOCITY_SHARE = 0.2
# Under what 25 frames a second can hold, so that the frame rate hardly changes a result.
CUTOFF_HZ = 10.0
_FILTER_ORDER = 3
_FEWEST_FRAMES = 4
_LONGEST_GAP_PERIODS = 2.5


class Curve(NamedTuple):
    """(n,) values at `CURVE_RATE_HZ`, with no gaps."""

    times: Floats
    values: Floats


class Movement(NamedTuple):
    """`peak_velocity` and `amplitude` are positive. `release_s` is NaN if nothing follows."""

    is_rising: bool
    onset_s: float
    peak_s: float
    target_s: float
    release_s: float
    amplitude: float
    peak_velocity: float


def smooth_curves(times: Floats, values: Floats, cutoff_hz: float = CUTOFF_HZ) -> list[Curve]:
    """Each unbroken stretch of frames, on a cubic spline and low-passed with no lag."""
    from scipy.interpolate import CubicSpline

    longest_s = _LONGEST_GAP_PERIODS * usual_period_s(times)
    is_known = np.isfinite(values) & (np.diff(times, prepend=-np.inf) > 0)
    times, values = times[is_known], values[is_known]
    curves = []
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(times) > longest_s) + 1, len(times)]):
        if stop - start >= _FEWEST_FRAMES:
            fine = np.arange(times[start], times[stop - 1], 1 / CURVE_RATE_HZ)
            spline = CubicSpline(times[start:stop], values[start:stop], bc_type="natural")(fine)
            curves.append(Curve(fine, _low_passed(spline, cutoff_hz)))
    return curves


def _low_passed(values: Floats, cutoff_hz: float) -> Floats:
    """A Butterworth filter, run both ways. Importing SciPy's would take longer than a short job."""
    trend = np.linspace(values[0], values[-1], len(values))
    # Turned about each end, the curve repeats with no jump and no kink.
    turned = np.r_[values - trend, (trend - values)[-2:0:-1]]
    gains = 1 / (
        1 + (np.fft.rfftfreq(len(turned), 1 / CURVE_RATE_HZ) / cutoff_hz) ** (2 * _FILTER_ORDER)
    )
    return trend + np.fft.irfft(np.fft.rfft(turned) * gains, len(turned))[: len(values)]


def find_movements(curve: Curve, least_amplitude: float) -> list[Movement]:
    """In order of time. A movement that the curve's start or end cuts short is left out."""
    velocity = np.gradient(curve.values) * CURVE_RATE_HZ
    found = []
    for sign in (1, -1):
        speed = sign * velocity
        for start, stop in runs_of(speed > 0):
            if abs(curve.values[stop - 1] - curve.values[start]) >= least_amplitude:
                found += [(sign, *each) for each in _velocity_peaks(speed, start, stop)]
    movements: list[Movement] = []
    next_onsets_s = {1: np.nan, -1: np.nan}
    for sign, onset, peak, target in sorted(found, key=lambda each: -each[2]):
        onset_s, peak_s, target_s = (
            float(curve.times[0] + row / CURVE_RATE_HZ) for row in (onset, peak, target)
        )
        amplitude = abs(_between_rows(curve.values, target) - _between_rows(curve.values, onset))
        if amplitude < least_amplitude:
            continue
        if onset > 0 and target < len(velocity) - 1:
            times_s = onset_s, peak_s, target_s, next_onsets_s[-sign]
            movements.append(Movement(sign > 0, *times_s, amplitude, abs(velocity[peak])))
        next_onsets_s[sign] = onset_s
    return movements[::-1]


def _between_rows(values: Floats, row: float) -> float:
    pair = values[int(row) : int(row) + 2]
    return float(pair[0] + (pair[-1] - pair[0]) * (row % 1))


def _velocity_peaks(speed: Floats, start: int, stop: int) -> list[tuple[float, int, float]]:
    """The onset, peak and target of each movement in rows that go one way, as fractional rows.

    The fastest takes all around it that is above its threshold. What is left on either side, past
    the slowest row between them, is a movement of its own.
    """
    found, pending = [], [(start, stop)]
    while pending:
        first, last = pending.pop()
        peak = first + int(speed[first:last].argmax())
        threshold = VELOCITY_SHARE * speed[peak]
        ends = []
        for way, edge in ((-1, first), (1, last - 1)):
            row = peak
            while row != edge and speed[row + way] >= threshold:
                row += way
            ends.append(_crossing(speed, row, way, threshold))
            while row != edge and speed[row + way] <= speed[row]:
                row += way
            if row != edge:
                pending.append((first, row + 1) if way < 0 else (row, last))
        found.append((ends[0], peak, ends[1]))
    return found


def _crossing(speed: Floats, row: int, way: int, threshold: float) -> float:
    """Between a row and the next one that way, if the speed falls under the threshold there."""
    if not (0 <= row + way < len(speed) and speed[row + way] < threshold):
        return row
    return row + way * (speed[row] - threshold) / (speed[row] - speed[row + way])
