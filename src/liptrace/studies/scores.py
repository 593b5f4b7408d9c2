"""A feature's figure beside its controls, and the feature that a criterion picks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from liptrace.correlate.bootstrap import BootstrapEstimate
from liptrace.studies.utterances import Halves, SplitRows

Criterion: TypeAlias = Literal["rho_norm", "log_rho", "correct", "distortion"]
_SIGNS: dict[Criterion, int] = {"rho_norm": 1, "log_rho": 1, "correct": 1, "distortion": -1}


class Measured(NamedTuple):
    """One figure on held-out rows. `controls` use no held-out pairing of lips with sound."""

    value: BootstrapEstimate
    controls: Mapping[str, BootstrapEstimate]
    details: Mapping[str, BootstrapEstimate]


@dataclass(frozen=True, eq=False)
class Score:
    """One feature's figure by one criterion. `classes` is None for CCA."""

    criterion: Criterion
    classes: int | None
    feature: str
    value: BootstrapEstimate
    at_equal_dimensions: BootstrapEstimate
    controls: Mapping[str, BootstrapEstimate]
    details: Mapping[str, BootstrapEstimate] = field(default_factory=dict)

    @cached_property
    def gain(self) -> BootstrapEstimate:
        """By how much the feature is better than the best of its controls."""
        sign = _SIGNS[self.criterion]
        margins = [sign * (self.value - control).draws for control in self.controls.values()]
        return BootstrapEstimate(np.min(margins, axis=0), self.value.unit_count)


class Choice(NamedTuple):
    """The best feature, and those that it does not clearly beat."""

    feature: str
    tied_with: tuple[str, ...]

    def __str__(self) -> str:
        return " ≈ ".join((self.feature, *self.tied_with))


class Pick(NamedTuple):
    """The best feature by the paper's figure, at equal dimensions, and by gain if any gains."""

    criterion: Criterion
    classes: int | None
    as_in_paper: Choice
    at_equal_dimensions: Choice
    by_gain: Choice | None


def score_features(
    halves: Halves,
    classes: int | None,
    measure: Callable[[SplitRows], Mapping[Criterion, Measured]],
) -> list[Score]:
    """Measures each feature as it is, narrowed, and paired with the wrong sound."""
    scores = []
    for feature in halves.widths:
        lips = halves.lips(feature)
        plain, shuffled = measure(lips), measure(halves.shuffled(lips))
        narrowed = halves.narrowed(lips)
        equal = plain if narrowed is lips else measure(narrowed)
        for criterion, (value, controls, details) in plain.items():
            controls = {**controls, "shuffled": shuffled[criterion].value}
            at_equal = equal[criterion].value
            scores.append(Score(criterion, classes, feature, value, at_equal, controls, details))
    return scores


def pick_features(scores: Sequence[Score]) -> list[Pick]:
    picks = []
    for criterion, sign in _SIGNS.items():
        for classes in dict.fromkeys(s.classes for s in scores if s.criterion == criterion):
            rivals = [s for s in scores if (s.criterion, s.classes) == (criterion, classes)]
            by_gain = _choose({s.feature: s.gain for s in rivals}, 1)
            gains = any(s.gain.is_above_zero for s in rivals if s.feature == by_gain.feature)
            as_in_paper = _choose({s.feature: s.value for s in rivals}, sign)
            at_equal = _choose({s.feature: s.at_equal_dimensions for s in rivals}, sign)
            picks.append(
                Pick(criterion, classes, as_in_paper, at_equal, by_gain if gains else None)
            )
    return picks


def _choose(figures: Mapping[str, BootstrapEstimate], sign: int) -> Choice:
    signed = {
        name: BootstrapEstimate(sign * each.draws, each.unit_count)
        for name, each in figures.items()
    }
    best, *others = sorted(signed, key=lambda name: -signed[name].value)
    return Choice(best, tuple(o for o in others if not (signed[best] - signed[o]).is_above_zero))
