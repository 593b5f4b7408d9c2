"""The distinct offsets of an account, each pooled over all who share it, with its confidence."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.sync.evidence import BLOCK_HOPS, peak_of, values_at
from liptrace.sync.model import (
    LAG_MS,
    LEAST_CONFIDENCE,
    RESOLUTION_LAGS,
    SyncModel,
    compressed,
    logistic,
)
from liptrace.sync.search import BAND_LAGS, Account, Stretch
from liptrace.sync.signals import HOP_RATE_HZ, HopSeries

# Lags nearer than this belong to the peak itself.
PEAK_LAGS = 2 * RESOLUTION_LAGS
NEAR_LAGS = HOP_RATE_HZ
# Someone whose own peak is this far from the others' is never pooled with them.
MOST_POOLED_LAGS = 3.5


@dataclass(eq=False)
class Level:
    """One offset. `column` is its place in `curve`, the summed log likelihood of its stretches.

    `features` are what its `confidence` is a function of.
    """

    stretches: list[Stretch]
    curve: Floats
    column: float
    features: list[float] = field(default_factory=list)
    confidence: float = 0.0

    @classmethod
    def of(cls, stretches: list[Stretch], near: float) -> "Level":
        curve = np.array([stretch.curve for stretch in stretches], float).sum(axis=0)
        low = max(round(near) - PEAK_LAGS, 0)
        return cls(stretches, curve, low + peak_of(curve[low : round(near) + PEAK_LAGS + 1]))

    @property
    def peak(self) -> int:
        """The highest column around `column`, which may lie between two people's peaks."""
        low = min(max(round(self.column) - RESOLUTION_LAGS, 1), len(self.curve) - 2)
        return low + int(self.curve[low:-1][: 2 * RESOLUTION_LAGS + 1].argmax())

    @property
    def height(self) -> float:
        return float(self.curve[self.peak] - np.median(self.curve))

    @property
    def deviation_ms(self) -> float:
        """The peak's width, were the blocks independent."""
        before, top, after = self.curve[self.peak - 1 : self.peak + 2].tolist()
        return LAG_MS / math.sqrt(max(2 * top - before - after, 0.05))

    def half_interval_ms(self, model: SyncModel) -> float:
        """Half the 95% interval, which includes the uncertainty about where zero lies."""
        return 1.96 * math.hypot(model.interval_scale * self.deviation_ms, model.zero_spread_ms)


def find_levels(
    account: Account,
    ranges_searched: float,
    talking: Sequence[HopSeries] | None = None,
    overlap: HopSeries | None = None,
) -> list[Level]:
    """The best supported first. The more ranges were searched, the higher the best false peak.

    `talking` has each face's probability of talking, and `overlap` is that of several voices.
    """
    groups: dict[tuple[int, int], list[Stretch]] = {}
    for stretch in account.stretches:
        groups.setdefault((stretch.start, stretch.column), []).append(stretch)
    levels: list[Level] = []
    found = (one for (_, near), own in groups.items() for one in _pooled(account, own, near))
    for level in sorted(found, key=lambda level: -level.height):
        distances = [abs(other.column - level.column) for other in levels]
        if min(distances, default=math.inf) < RESOLUTION_LAGS - 0.5:
            nearest = levels.pop(int(np.argmin(distances)))
            levels += _pooled(account, nearest.stretches + level.stretches, nearest.column)
        else:
            levels.append(level)
    levels.sort(key=lambda level: -level.height)
    seconds = [
        sum(_talking_s(account, talking, stretch) for stretch in level.stretches)
        for level in levels
    ]
    intercept, *weights = account.evidence.model.confidence_weights
    # The fit is for the usual range. Whoever searches further expects a match, so it counts half.
    intercept -= math.log(max(ranges_searched, account.table.shape[1] / (3 * BAND_LAGS))) / 2
    unexplained_s = sum(seconds)
    for rank, (level, own_s) in enumerate(zip(levels, seconds, strict=True)):
        extent = [math.log(own_s), 1 / (own_s + 0.5), math.log(unexplained_s / own_s), rank > 0]
        # A chance peak lies anywhere, but a person's or a shot's own offset is seldom far away.
        distance = abs(level.column - levels[0].column)
        reach = max(NEAR_LAGS, distance + 2 * PEAK_LAGS) if rank else math.inf
        farness = min(distance / NEAR_LAGS, 1) ** 2
        prominence = _prominence(level, levels[0].column, reach)
        # Among other voices true peaks are lower, and so are false ones.
        level.features = [*prominence, *extent, farness, _mean_at(account, level, overlap)]
        level.confidence = float(logistic(level.features, [intercept, *weights]))
        unexplained_s -= own_s * (level.confidence >= LEAST_CONFIDENCE)
    return levels


def _pooled(account: Account, stretches: list[Stretch], near: float) -> list[Level]:
    """The mean of the people's own peaks; and apart from it, anyone who is clearly too far off."""
    model, by_person = account.evidence.model, defaultdict(list)
    for stretch in stretches:
        by_person[account.evidence.persons[stretch.face]].append(stretch)
    people = [Level.of(own, near) for own in by_person.values()]
    clear, apart = [one for one in people if one.height > model.step_cost / 2], []
    while len(clear) > 1:
        columns = np.array([one.column for one in clear])
        weights = np.array(
            [np.hypot(one.deviation_ms, model.person_spread_ms) ** -2 for one in clear]
        )
        others = (weights @ columns - weights * columns) / (weights.sum() - weights)
        losses = [
            one.curve[one.peak] - one.curve[round(at)]
            for one, at in zip(clear, others, strict=True)
        ]
        distances = np.abs(columns - others) * np.greater(losses, model.step_cost)
        if distances.max() < MOST_POOLED_LAGS:
            break
        apart.append(clear.pop(int(distances.argmax())))
    rest = [stretch for one in people if one not in apart for stretch in one.stretches]
    level = Level.of(rest, clear[0].column if len(clear) == 1 else near)
    if len(clear) > 1:
        level.column = float(np.average(columns, weights=weights))
    return [level, *apart]


def stretch_hops(account: Account, stretch: Stretch) -> range:
    evidence = account.evidence
    lips, (first, last) = (
        evidence.faces[stretch.face],
        evidence.block_hops[[stretch.start, stretch.stop - 1]],
    )
    start, stop = first - BLOCK_HOPS // 2, last - BLOCK_HOPS // 2 + BLOCK_HOPS
    return range(max(start, lips.first), min(stop, lips.stop))


def _talking_s(account: Account, talking: Sequence[HopSeries] | None, stretch: Stretch) -> float:
    hops = stretch_hops(account, stretch)
    count = talking[stretch.face].between(hops.start, hops.stop).sum() if talking else len(hops)
    return float(count + 1) / HOP_RATE_HZ


def _mean_at(account: Account, level: Level, sound: HopSeries | None) -> float:
    if sound is None:
        return 0.0
    hops = np.concatenate([stretch_hops(account, stretch)[::5] for stretch in level.stretches])
    return float(
        values_at(sound, hops * (1 - account.slope) - account.lowest - level.column).mean()
    )


def _prominence(level: Level, centre: float, reach: float) -> list[float]:
    """The peak over its best rival within reach of a column, and over no match at all."""
    columns, top = np.arange(len(level.curve)), float(level.curve[level.peak])
    is_rival = (np.abs(columns - level.column) > PEAK_LAGS) & (np.abs(columns - centre) <= reach)
    return [compressed(top - float(level.curve[is_rival].max())), compressed(top)]
