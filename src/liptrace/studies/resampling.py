"""Intervals from resampling whole utterances, because neighbouring frames are near copies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, stdtrit

from liptrace.core.arrays import Array, Floats
from liptrace.core.errors import LiptraceError

RESAMPLE_COUNT = 2000
FEWEST_UNITS = 5
COVERAGE = 0.95


class TooLittleData(LiptraceError):
    """Says why one part of the study is left out."""


@dataclass(frozen=True, eq=False)
class BootstrapEstimate:
    """A figure with its 95% interval. `draws` is its value on the data, then on each resample.

    Figures of one table share their resamples, so `a - b` has the interval of a paired difference.
    """

    draws: Floats
    tail: float

    @property
    def value(self) -> float:
        return float(self.draws[0])

    @cached_property
    def interval(self) -> tuple[float, float]:
        low, high = np.quantile(self.draws[1:], [self.tail, 1 - self.tail])
        return float(low), float(high)

    @property
    def is_above_zero(self) -> bool:
        return self.interval[0] > 0

    def __sub__(self, other: "BootstrapEstimate") -> "BootstrapEstimate":
        return BootstrapEstimate(self.draws - other.draws, self.tail)

    def __repr__(self) -> str:
        return (
            f"BootstrapEstimate({self.value:.4g}, {self.interval[0]:.4g} to {self.interval[1]:.4g})"
        )


class Resampler:
    """Draws units with replacement. (n,) `units` says which of them each row belongs to."""

    def __init__(self, units: Array, seed: int) -> None:
        distinct, self._units = np.unique(units, return_inverse=True)
        count = len(distinct)
        if count < FEWEST_UNITS:
            raise TooLittleData(
                f"intervals need {FEWEST_UNITS} held-out utterances or speakers, not {count}"
            )
        random = np.random.default_rng(seed)
        self._copies = np.ones((1 + RESAMPLE_COUNT, count))
        for copies in self._copies[1:]:
            copies[:] = np.bincount(random.integers(count, size=count), minlength=count)
        self._row_counts = self._copies @ np.bincount(self._units)
        # Plain percentiles are too narrow for few units: widen them as Student's t does.
        quantile = stdtrit(count - 1, (1 - COVERAGE) / 2)
        self._tail = float(ndtr(quantile * np.sqrt(count / (count - 1))))

    def mean(self, values: Array) -> BootstrapEstimate:
        """The mean of (n,) values, one for each row, with its resamples."""
        return self.estimate(self._copies @ np.bincount(self._units, values) / self._row_counts)

    def percent(self, is_right: Array) -> BootstrapEstimate:
        return self.mean(100.0 * is_right)

    def correlation(self, first: Floats, second: Floats) -> BootstrapEstimate:
        """The correlation of two (n,) series, or 0 where one is constant."""
        a, b, aa, bb, ab = (
            self.mean(values).draws
            for values in (first, second, first**2, second**2, first * second)
        )
        spread = np.sqrt(np.maximum((aa - a**2) * (bb - b**2), 0))
        return self.estimate((ab - a * b) / np.where(spread > 1e-9, spread, np.inf))

    def estimate(self, draws: Floats) -> BootstrapEstimate:
        return BootstrapEstimate(draws, self._tail)
