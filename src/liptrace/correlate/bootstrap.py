"""Bootstrap intervals, from resampling whole units such as clips, utterances or speakers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtrit

from liptrace.core.arrays import Array, Floats

RESAMPLE_COUNT = 2000
_QUANTILES = (0.025, 0.975)


def resamples(unit_count: int, seed: int) -> Iterator[Array]:
    """The indices of all units, and then of each resample of them, drawn with replacement."""
    random = np.random.default_rng(seed)
    yield np.arange(unit_count)
    for _ in range(RESAMPLE_COUNT):
        yield random.integers(unit_count, size=unit_count)


@dataclass(frozen=True, eq=False)
class BootstrapEstimate:
    """A figure with its 95% interval. `draws` is its value on each of `resamples`.

    Figures that share their resamples can be subtracted, which gives the interval of a paired
    difference. `limits` are the least and the most that the figure can be.
    """

    draws: Floats
    unit_count: int
    limits: tuple[float, float] = (-math.inf, math.inf)

    @property
    def value(self) -> float:
        return float(self.draws[0])

    @cached_property
    def interval(self) -> tuple[float, float]:
        # Plain percentiles are too narrow for few units: widen them as Student's t does.
        count, top = self.unit_count, _QUANTILES[1]
        widening = stdtrit(count - 1, top) / ndtri(top) * math.sqrt(count / (count - 1))
        reaches = widening * (np.quantile(self.draws[1:], _QUANTILES) - self.value)
        low, high = np.clip(self.value + reaches, *self.limits).tolist()
        return low, high

    @property
    def is_above_zero(self) -> bool:
        return self.interval[0] > 0

    def __sub__(self, other: "BootstrapEstimate") -> "BootstrapEstimate":
        return BootstrapEstimate(self.draws - other.draws, self.unit_count)

    def __repr__(self) -> str:
        low, high = self.interval
        return f"BootstrapEstimate({self.value:.4g}, {low:.4g} to {high:.4g})"
