"""The fitted parameters of the sync model. `training.fit_sync` fits them all."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from liptrace.core.arrays import Floats, sigmoid
from liptrace.core.weights import calibration
from liptrace.sync.signals import HOP_RATE_HZ

LAG_MS = 1000 / HOP_RATE_HZ
# Offsets closer than this count as one, and an answer this close to the truth counts as right.
RESOLUTION_LAGS = 3
# An offset is reported from the first probability on, and acted on from the second.
LEAST_CONFIDENCE, CONFIRMED_CONFIDENCE = 0.8, 0.95


@dataclass(frozen=True)
class SyncModel:
    """Costs are negative log priors. Lists are the weights of linear models."""

    # From the towers' score, with a bias for each hop, to a log likelihood ratio.
    gain: float
    bias: float
    most_block_log_odds: float
    # The probability, per block, that a face starts or stops being the one that is heard.
    turn_probability: float
    # How far people, and one person's shots, read apart in a recording that has one offset.
    person_spread_ms: float
    shot_spread_ms: float
    own_person_cost: float
    own_shot_cost: float
    step_cost: float
    drift_cost: float
    confidence_weights: list[float]
    interval_scale: float
    # What the towers read for a recording that is in sync, and the uncertainty of that.
    zero_ms: float
    zero_spread_ms: float
    copy_weights: list[float]
    hidden_weights: list[list[float]]
    state_weights: list[list[float]]
    state_transitions: list[list[float]]
    mismatch_weights: list[float]
    clear_face_weights: list[float]


@cache
def fitted_model() -> SyncModel:
    return SyncModel(**calibration("timeline"))


def compressed(log_odds: float) -> float:
    """Errors have heavy tails, so large log odds are worth far less than they claim."""
    return math.asinh(log_odds / 4)


def logistic(features: Floats | list[float], weights: list[float]) -> Floats:
    """Probabilities of (..., k) features, for an intercept and k weights."""
    return sigmoid(weights[0] + np.dot(features, weights[1:]))
