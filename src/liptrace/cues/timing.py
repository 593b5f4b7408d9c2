"""From each hop's phone probabilities to cues that an animator can use."""

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.cues.phones import NO_VOICE, SHAPE_CLASSES, SHAPES, group_probabilities
from liptrace.cues.rhubarb import CENTISECONDS_PER_S, Cue
from liptrace.sync.signals import HOP_RATE_HZ

# 80 ms: about two frames of film.
SHORTEST_CUE_HOPS = 4
SHORTEST_PAUSE_HOPS = 11
# Lips take a sound's shape a little before it is heard.
LEAD_HOPS = 1
REST = SHAPES.index("X")
# The cues have the greatest expected worth: each hop that shows its own shape is worth 1, or what
# stands here. These sounds are shorter than a cue, and would lose to their neighbours otherwise.
WORTH = {"A": 4.5, "E": 1.6, "F": 4.0, "G": 4.5}
CHANGE_COST = 0.8


def pauses(probabilities: Floats) -> Floats:
    """(hops,): the probability of a real pause, which a brief silence is not."""
    voice = 1 - probabilities[:, [NO_VOICE]].astype(np.float32)
    bridged: Array = cv2.morphologyEx(voice, cv2.MORPH_CLOSE, np.ones((SHORTEST_PAUSE_HOPS, 1)))
    return 1 - bridged[:, 0]


def choose_cues(probabilities: Floats, duration_s: float) -> list[Cue]:
    """Cues that cover 0 to `duration_s`, from (hops, classes) phone probabilities."""
    scores = group_probabilities(probabilities, *SHAPE_CLASSES.values())
    scores *= np.array([WORTH.get(shape, 1) for shape in SHAPES], np.float32)
    scores[:, REST] = pauses(probabilities)
    # No shape may gain from the little that the network leaves to it where nobody speaks.
    voice = 1 - scores[:, [REST]]
    scores[:, :REST] *= voice
    scores[:-LEAD_HOPS] = scores[LEAD_HOPS:]
    # A last hop that the sound does not fill would leave a cue too short.
    whole_hops = round(duration_s * CENTISECONDS_PER_S) * HOP_RATE_HZ // CENTISECONDS_PER_S
    runs = best_runs(scores[:whole_hops]) or [(0, REST)]
    starts_s = [start / HOP_RATE_HZ for start, _ in runs]
    spans = zip(starts_s, [*starts_s[1:], duration_s], runs, strict=True)
    return [Cue(start_s, end_s, SHAPES[shape]) for start_s, end_s, (_, shape) in spans]


def best_runs(scores: Floats) -> list[tuple[int, int]]:
    """The first hop and the column of each run, in the best path through (hops, columns) scores.

    Each run is `SHORTEST_CUE_HOPS` long or more, and costs `CHANGE_COST`.
    """
    count, width = scores.shape
    if count < SHORTEST_CUE_HOPS:
        return []
    best = np.append(0.0, np.full(count, -np.inf))
    last_runs = np.zeros((count + 1, 2), np.int32)
    # The scores' sums up to the start and to the end of the shortest run that ends here.
    before, totals = np.zeros(width), scores[: SHORTEST_CUE_HOPS - 1].sum(axis=0, dtype=float)
    # For each column: the best start for a run of it so far, and what starting there is worth.
    starts, worths = np.zeros(width, int), np.full(width, -np.inf)
    for start, stop in enumerate(range(SHORTEST_CUE_HOPS, count + 1)):
        totals += scores[stop - 1]
        offers = best[start] - CHANGE_COST - before
        before += scores[start]
        starts[offers > worths] = start
        np.maximum(worths, offers, out=worths)
        column = (worths + totals).argmax()
        best[stop] = worths[column] + totals[column]
        last_runs[stop] = starts[column], column
    runs = []
    while count:
        count, shape = last_runs[count].tolist()
        runs.append((count, shape))
    return runs[::-1]
