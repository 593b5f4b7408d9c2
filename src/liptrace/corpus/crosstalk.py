"""Finds where a second voice takes part, even if the two sound together only now and then.

Two talkers who pause overlap in bursts. The network is then nearly certain for a moment, whereas
music, echo and murmur raise its probability a little for a long time. So the evidence is in the
peaks, and a hidden Markov model of two states joins them into stretches.
"""

from dataclasses import replace

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.sync.activity import CELL_S, state_probabilities
from liptrace.sync.model import fitted_model

# These were searched for together, on mixtures of dev and training clips, where a second of lost
# clean speech counted as four of kept crosstalk. A cell of speech adds to the log odds of
# crosstalk PEAK_GAIN times the probability of two voices to the power PEAK_POWER.
PEAK_GAIN, PEAK_POWER = 4.5, 16
# It takes this from them: less where no face speaks, as the second voice may then be alone.
OWN_SPEECH_COST, UNSEEN_SPEECH_COST = 0.25, 0.05
# The negative log probability of a change of state.
CHANGE_COST = 7.0


def is_crosstalk(times: Floats, voice: Floats, two_voices: Floats, is_owned: Array) -> Array:
    """For each frame, from its probabilities of speech and of two voices, and if a face speaks."""
    costs = np.where(is_owned, OWN_SPEECH_COST, UNSEEN_SPEECH_COST)
    evidence = voice * (PEAK_GAIN * two_voices**PEAK_POWER - costs)
    cells = (times // CELL_S - times[0] // CELL_S).astype(int)
    log_odds = np.zeros((cells[-1] + 1, 2))
    log_odds[:, 1] = np.bincount(cells, evidence) / np.bincount(cells).clip(1)
    log_odds[[0, -1], 1] -= CHANGE_COST / 2
    model = replace(fitted_model(), state_transitions=[[0, -CHANGE_COST], [-CHANGE_COST, 0]])
    return state_probabilities(log_odds, model)[cells, 1] > 0.5
