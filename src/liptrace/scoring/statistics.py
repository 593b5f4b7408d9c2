"""Means over clips, with bootstrap intervals."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from liptrace.correlate.bootstrap import BootstrapEstimate, resamples
from liptrace.scoring.result import SyncScore


@dataclass(frozen=True)
class Estimate:
    """A mean over `count` clips, and its 95% interval. None stands for too few clips."""

    mean: float | None
    low: float | None
    high: float | None
    count: int

    @classmethod
    def of(cls, values: Iterable[float | None]) -> "Estimate":
        known = np.sort([value for value in values if value is not None])
        if (count := len(known)) < 2:
            return cls(float(known[0]) if count else None, None, None, count)
        found = BootstrapEstimate(np.array([known[i].mean() for i in resamples(count, 0)]), count)
        mean, low, high = (round(figure, 4) for figure in (found.value, *found.interval))
        return cls(mean, low, high, count)

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and self.low * self.high > 0


def paired_difference(first: Mapping[str, SyncScore], second: Mapping[str, SyncScore]) -> Estimate:
    """The first method's scores less the second's, on the clips that both have a score for."""
    pairs = ((first[name].score, second[name].score) for name in first.keys() & second.keys())
    return Estimate.of(a - b for a, b in pairs if a is not None and b is not None)


@dataclass(frozen=True)
class MethodSummary:
    """One method's row of the table.

    Attributes
    ----------
    method : str
        Its name.
    clips, no_score, missing : int
        How many videos it has; how many of those have no score, whether for lack of a face or of
        speech or because they cannot be read; and how many names only other methods have.
    score : Estimate
        The `mean` over the `count` clips that have a score, with its 95% interval from `low` to
        `high`.
    difference : Estimate or None
        The paired difference from the first method, which itself has None.
    offset_ms : float or None
        The median over the `offset_count` clips whose offset could be told.
    lmd_px, lmd_percent, opening_correlation : Estimate
        The means of `LipDistance`.
    """

    method: str
    clips: int
    no_score: int
    missing: int
    score: Estimate
    difference: Estimate | None
    offset_ms: float | None
    offset_count: int
    lmd_px: Estimate
    lmd_percent: Estimate
    opening_correlation: Estimate


def summarise_methods(methods: Mapping[str, Mapping[str, SyncScore]]) -> list[MethodSummary]:
    names = {name for clips in methods.values() for name in clips}
    baseline, rows = next(iter(methods.values())), []
    for method, clips in methods.items():
        score = Estimate.of(clip.score for clip in clips.values())
        offsets_ms = [clip.offset_ms for clip in clips.values() if clip.offset_ms is not None]
        distances = [clip.distance for clip in clips.values() if clip.distance]
        rows.append(
            MethodSummary(
                method,
                len(clips),
                len(clips) - score.count,
                len(names) - len(clips),
                score,
                None if clips is baseline else paired_difference(clips, baseline),
                round(float(np.median(offsets_ms)), 1) if offsets_ms else None,
                len(offsets_ms),
                Estimate.of(each.lmd_px for each in distances),
                Estimate.of(each.lmd_percent for each in distances),
                Estimate.of(each.opening_correlation for each in distances),
            )
        )
    return rows
