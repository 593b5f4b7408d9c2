"""Finds where a second voice takes part, even if the two sound together only now and then.

Two talkers who pause overlap in bursts. The network is then nearly certain for a moment, whereas
music, echo and murmur raise its probability a little for a long time. So the evidence is in the
peaks, and a hidden Markov model of two states joins them into stretches.
"""

from dataclasses import replace

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import usual_period_s
from liptrace.sync.activity import CELL_S, state_probabilities
from liptrace.sync.model import fitted_model

# These were searched for together, on mixtures of dev and training clips, where a second of lost
# clean speech counted as four of kept crosstalk. A cell of speech adds to the log odds of
# crosstalk PEAK_GAIN times the probability of two voices to the power PEAK_POWER.
PEAK_GAIN, PEAK_POWER = 4.5, 16
# A second voice lowers the face's score, and a crowd or a song behind it less so. The gain fades
# out between these scores, which are averaged over a window.
FADING_SCORES, SCORE_WINDOW_S = (0.7, 1.1), 1.0
# The cell takes this from the log odds: less where no face speaks, as the other voice may be alone.
OWN_SPEECH_COST, UNSEEN_SPEECH_COST = 0.25, 0.05
# The negative log probability of a change of state.
CHANGE_COST = 7.0


def is_crosstalk(
    times: Floats, voice: Floats, two_voices: Floats, is_owned: Array, scores: Floats
) -> Array:
    """For each frame, from its probabilities of speech and of two voices.

    `is_owned` says that a face speaks, and `scores` has that face's lip-sync score, or else NaN.
    """
    size = (round(SCORE_WINDOW_S / (usual_period_s(times) or 1)) | 1, 1)
    weights = np.isfinite(scores) * two_voices
    sums, totals = (cv2.blur(v[None], size)[0] for v in (np.nan_to_num(scores) * weights, weights))
    gains = np.interp(sums / (totals + 1e-6), FADING_SCORES, (PEAK_GAIN, 0))
    costs = np.where(is_owned, OWN_SPEECH_COST, UNSEEN_SPEECH_COST)
    evidence = voice * (gains * two_voices**PEAK_POWER - costs)
    cells = (times // CELL_S - times[0] // CELL_S).astype(int)
    log_odds = np.zeros((cells[-1] + 1, 2))
    log_odds[:, 1] = np.bincount(cells, evidence) / np.bincount(cells).clip(1)
    log_odds[[0, -1], 1] -= CHANGE_COST / 2
    model = replace(fitted_model(), state_transitions=[[0, -CHANGE_COST], [-CHANGE_COST, 0]])
    return state_probabilities(log_odds, model)[cells, 1] > 0.5
