"""Canonical correlations (section 3.2), fitted on one half and measured on the other."""

from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.correlate.bootstrap import BootstrapEstimate
from liptrace.correlate.canonical import Moments, canonical_pairs, moments_over_shifts
from liptrace.studies.resampling import Resampler, TooLittleData
from liptrace.studies.scores import Criterion, Measured, Score, score_features
from liptrace.studies.utterances import Halves, SplitRows

REGULARIZATION = 1e-3
_MOST_SHIFT_ROWS = 50
_SHIFTS = np.arange(-_MOST_SHIFT_ROWS, _MOST_SHIFT_ROWS + 1)
SHIFTS_MS = _SHIFTS * 1000 // FEATURE_RATE_HZ
_ROWS_PER_COLUMN = 10


class ShiftCurve(NamedTuple):
    """Held-out ‖ρ‖² at each of `SHIFTS_MS`. A positive shift pairs lips with earlier sound."""

    paired: Floats
    shuffled: Floats

    @property
    def peak_ms(self) -> int:
        return int(SHIFTS_MS[np.nanargmax(self.paired)])


def canonical_scores(halves: Halves, resampler: Resampler) -> list[Score]:
    """Each feature's held-out ‖ρ‖², with its canonical correlations as `details`."""
    sound = halves.sound
    needed = _ROWS_PER_COLUMN * (sound.train.shape[1] + max(halves.widths.values()))
    if len(sound.train) < needed:
        raise TooLittleData(f"it needs {needed} training frames, not {len(sound.train)}")

    def measure(lips: SplitRows) -> dict[Criterion, Measured]:
        pairs = canonical_pairs(Moments.of(lips.train, sound.train), regularization=REGULARIZATION)
        lip_variates = (lips.test - pairs.x_mean) @ pairs.x_weights
        sound_variates = (sound.test - pairs.y_mean) @ pairs.y_weights
        correlations = {
            f"pair_{number}": resampler.correlation(*variates)
            for number, variates in enumerate(zip(lip_variates.T, sound_variates.T, strict=True), 1)
        }
        squares = np.sum([each.draws**2 for each in correlations.values()], axis=0)
        norm = BootstrapEstimate(squares, resampler.unit_count, (0, len(correlations)))
        return {"rho_norm": Measured(norm, {}, correlations)}

    return score_features(halves, None, measure)


def shift_curve(halves: Halves, feature: str) -> ShiftCurve:
    lips = halves.lips(feature)
    return ShiftCurve(_norms(halves, lips), _norms(halves, halves.shuffled(lips)))


def _norms(halves: Halves, lips: SplitRows) -> Floats:
    """Held-out ‖ρ‖² at each shift, fitted anew: shift 0's weights would pull the peak to it."""
    fitting, testing = (
        moments_over_shifts(
            half.spaced(rows, _MOST_SHIFT_ROWS), half.spaced(half.sound, _MOST_SHIFT_ROWS), _SHIFTS
        )
        for half, rows in ((halves.train, lips.train), (halves.test, lips.test))
    )
    norms = np.full(len(_SHIFTS), np.nan)
    for shift in fitting.keys() & testing.keys():
        # Short utterances leave few pairs at long shifts, and few pairs correlate by chance.
        if 2 * testing[shift].count < len(lips.test):
            continue
        pairs = canonical_pairs(fitting[shift], regularization=REGULARIZATION)
        scatter, width = testing[shift].scatter, testing[shift].x_width
        x, y, a, b = slice(width), slice(width, None), pairs.x_weights, pairs.y_weights
        shared = (a * (scatter[x, y] @ b)).sum(axis=0)
        spread = (a * (scatter[x, x] @ a)).sum(axis=0) * (b * (scatter[y, y] @ b)).sum(axis=0)
        norms[shift + _MOST_SHIFT_ROWS] = (shared**2 / np.where(spread > 0, spread, np.inf)).sum()
    return norms
