"""Intervals from resampling whole utterances, because neighbouring frames are near copies."""

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.errors import LiptraceError
from liptrace.correlate.bootstrap import BootstrapEstimate, resamples

FEWEST_UNITS = 5


class TooLittleData(LiptraceError):
    """Says why one part of the study is left out."""


class Resampler:
    """Draws units with replacement. (n,) `units` says which of them each row belongs to."""

    def __init__(self, units: Array, seed: int) -> None:
        distinct, self._units = np.unique(units, return_inverse=True)
        count = len(distinct)
        if count < FEWEST_UNITS:
            raise TooLittleData(
                f"intervals need {FEWEST_UNITS} held-out utterances or speakers, not {count}"
            )
        self.unit_count = count
        drawn = [np.bincount(each, minlength=count) for each in resamples(count, seed)]
        self._copies = np.array(drawn, float)
        self._row_counts = self._copies @ np.bincount(self._units)

    def mean(self, values: Array) -> BootstrapEstimate:
        """The mean of (n,) values, one for each row, with its resamples."""
        sums = self._copies @ np.bincount(self._units, values)
        return BootstrapEstimate(sums / self._row_counts, self.unit_count)

    def percent(self, is_right: Array) -> BootstrapEstimate:
        return BootstrapEstimate(100 * self.mean(is_right).draws, self.unit_count, (0, 100))

    def correlation(self, first: Floats, second: Floats) -> BootstrapEstimate:
        """The correlation of two (n,) series, or 0 where one is constant."""
        a, b, aa, bb, ab = (
            self.mean(values).draws
            for values in (first, second, first**2, second**2, first * second)
        )
        spread = np.sqrt(np.maximum((aa - a**2) * (bb - b**2), 0))
        draws = (ab - a * b) / np.where(spread > 1e-9, spread, np.inf)
        return BootstrapEstimate(draws, self.unit_count, (-1, 1))
