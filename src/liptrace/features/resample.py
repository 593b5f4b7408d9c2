"""Linear interpolation between values' own timestamps (Sargin et al., equations 2 to 4)."""

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import SAME_TIME_S, usual_period_s

STALL_S = 0.25


def longest_gap_s(frame_times: Floats) -> float:
    """The longest interval that is no stall, in a recording with these (n,) frame times."""
    return max(STALL_S, 1.5 * usual_period_s(frame_times))


def interpolate(times: Floats, values: Floats, at: Floats, longest_gap_s: float) -> Floats:
    """(n, d) values at ascending (n,) times, as (m, d) float32 at the (m,) times `at`.

    NaN outside the times, inside a longer gap, and between a value and a missing one.
    """
    if len(times) == 0:
        return np.full((len(at), values.shape[1]), np.nan, np.float32)
    before = np.maximum(np.searchsorted(times, at + SAME_TIME_S) - 1, 0)
    elapsed = at - times[before]
    exact = np.abs(elapsed) <= SAME_TIME_S
    after = np.where(exact, before, np.minimum(before + 1, len(times) - 1))
    gaps = times[after] - times[before]
    bridged = (elapsed > 0) & (gaps > 0) & (gaps <= longest_gap_s)
    shares = np.where(exact, 0, elapsed / np.where(bridged, gaps, np.nan)).astype(np.float32)
    earlier = values[before].astype(np.float32, copy=False)
    earlier += (values[after] - earlier) * shares[:, None]
    return earlier
