"""The distinct offsets of an account, each pooled over all who share it, with its confidence."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.sync.evidence import BLOCK_HOPS, covariance, peak_of
from liptrace.sync.model import (
    LAG_MS,
    RESOLUTION_LAGS,
    SyncModel,
    compressed,
    logistic,
)
from liptrace.sync.search import BAND_LAGS, Account, Stretch
from liptrace.sync.signals import CHUNK_HOPS, HOP_RATE_HZ, HopSeries

# Lags nearer than this belong to the peak itself.
PEAK_LAGS = 2 * RESOLUTION_LAGS
# The scales on which a second offset's distance from the first, and the first's from zero, count.
NEAR_LAGS, USUAL_LAGS = HOP_RATE_HZ, 40
# Someone whose own peak is this far from the others' is never pooled with them, so that no face's
# reported offset is off by over half of it.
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
    account: Account, talking: Sequence[HopSeries] | None = None, *, anywhere: bool = False
) -> list[Level]:
    """The best supported first. `talking` has each face's probability of talking.

    `anywhere` says that the two have clocks of their own, so that a small offset is no likelier.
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
    intercept, *weights = account.evidence.model.confidence_weights
    # The fit is for the usual range. The further the search goes, the higher its best false peak.
    size = 0 if anywhere else abs(account.lowest + levels[0].column)
    searched = len(account.evidence.sound.values) / 2 if anywhere else size
    intercept -= math.log(max(searched / BAND_LAGS, 1)) / 2
    for level in levels:
        level.features = _confidence_features(account, level, levels[0], size, talking)
        level.confidence = float(logistic(level.features, [intercept, *weights]))
    return levels


def _pooled(account: Account, stretches: list[Stretch], near: float) -> list[Level]:
    """At the mean of the people's own peaks; and apart from it, anyone who is clearly far off."""
    model, by_person = account.evidence.model, defaultdict(list)
    for stretch in stretches:
        by_person[account.evidence.persons[stretch.face]].append(stretch)
    people = [Level.of(own, near) for own in by_person.values()]
    # A lower peak may be a listener's chance one.
    clear, apart = [one for one in people if one.height > model.step_cost / 2], []
    while len(clear) > 1:
        columns = np.array([one.column for one in clear])
        weights = np.hypot([one.deviation_ms for one in clear], model.person_spread_ms) ** -2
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


def _confidence_features(
    account: Account,
    level: Level,
    best: Level,
    best_lags: float,
    talking: Sequence[HopSeries] | None,
) -> list[float]:
    shown = [(stretch.face, stretch_hops(account, stretch)) for stretch in level.stretches]
    hop_count = sum(
        talking[face].between(hops.start, hops.stop).sum() + 1 if talking else len(hops)
        for face, hops in shown
    )
    talking_s = float(hop_count) / HOP_RATE_HZ
    # A chance peak lies anywhere, but a true offset is usually near zero, or near the best one.
    is_best, distance = level is best, abs(level.column - best.column)
    size = min(best_lags, BAND_LAGS) * is_best
    reach = math.inf if is_best else max(NEAR_LAGS, distance + 2 * PEAK_LAGS)
    columns, top = np.arange(len(level.curve)), float(level.curve[level.peak])
    is_rival = (abs(columns - level.column) > PEAK_LAGS) & (abs(columns - best.column) <= reach)
    return [
        compressed(top - float(level.curve[is_rival].max())),
        compressed(top),
        4 * math.tanh(_z_score(account, level, shown) / 6),
        math.log(talking_s),
        1 / (talking_s + 0.5),
        math.log1p((size / USUAL_LAGS) ** 2),
        not is_best,
        min(distance / NEAR_LAGS, 1) ** 2,
    ]


def _z_score(account: Account, level: Level, shown: list[tuple[int, range]]) -> float:
    """The covariance of lips and sound at the level's lag, in standard deviations of chance.

    Noise and small faces shrink true and false peaks alike, and this stays as it is.
    """
    sums = np.zeros((len(shown), 2))
    for own, (face, hops) in zip(sums, shown, strict=True):
        for start in hops[::CHUNK_HOPS]:
            lips = account.evidence.faces[face].between(start, min(start + CHUNK_HOPS, hops.stop))
            lags = account.lowest + level.peak + account.slope * (start + np.arange(len(lips)))
            own += covariance(HopSeries(start, lips), account.evidence.sound, lags)
    scores, variances = sums[:, 0], sums[:, 1] + 1e-9
    # In a crowd one face carries the match, but the best of many is higher by chance.
    best_squared = (scores.clip(0) ** 2 / variances).max() - 2 * math.log(len(shown))
    return max(scores.sum() / math.sqrt(variances.sum()), math.sqrt(max(best_squared, 0)))
