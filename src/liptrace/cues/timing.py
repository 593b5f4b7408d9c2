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
# The cues have the greatest expected worth. A hop that shows its own shape is worth 1. A brief
# sound of the lips is worth this much more: viewers see it, and its neighbours would outlast it.
EXTRA_WORTH = {"A": 5.0, "E": 1.5, "F": 4.0, "G": 3.5}
BRIEF_HOPS = 11
REST_WORTH = 2.8
CHANGE_COST = 0.8


def pauses(probabilities: Floats) -> Floats:
    """(hops,): the probability of a real pause, which a brief silence is not."""
    # A silence at either end is a pause, however soon the file cuts it off.
    margin = SHORTEST_PAUSE_HOPS
    voice = np.pad(1 - probabilities[:, [NO_VOICE]].astype(np.float32), ((margin, margin), (0, 0)))
    bridged: Array = cv2.morphologyEx(voice, cv2.MORPH_CLOSE, np.ones((SHORTEST_PAUSE_HOPS, 1)))
    return 1 - bridged[margin:-margin, 0]


def choose_cues(probabilities: Floats, duration_s: float) -> list[Cue]:
    """Cues that cover 0 to `duration_s`, from (hops, classes) phone probabilities."""
    scores = group_probabilities(probabilities, *SHAPE_CLASSES.values())
    for shape, extra in EXTRA_WORTH.items():
        column = [SHAPES.index(shape)]
        brief = cv2.morphologyEx(scores[:, column], cv2.MORPH_TOPHAT, np.ones((BRIEF_HOPS, 1)))
        scores[:, column] += extra * brief
    # While a voice is heard, even the wrong shape is better than a mouth at rest.
    voice = 1 - pauses(probabilities)[:, None]
    scores[:, :REST] += 1
    scores[:, :REST] *= voice
    scores[:, [REST]] = REST_WORTH * (1 - voice)
    for one in scores.T:  # All at once, they would be copied first.
        one[:-LEAD_HOPS] = one[LEAD_HOPS:]
    # A last hop that the sound does not fill would leave a cue too short.
    whole_hops = round(duration_s * CENTISECONDS_PER_S) * HOP_RATE_HZ // CENTISECONDS_PER_S
    scores = scores[:whole_hops]
    # A rig holds the last shape for ever, so it must be a rest.
    scores[-1:, :REST] = -np.inf
    runs = best_runs(scores) or [(0, REST)]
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
    last_starts, last_columns = np.zeros((2, count + 1), np.int32)
    # The scores' sums up to the start and to the end of the shortest run that ends here.
    before, totals = np.zeros(width), scores[: SHORTEST_CUE_HOPS - 1].sum(axis=0, dtype=float)
    # For each column: the best start for a run of it so far, and what starting there is worth.
    starts, worths = np.zeros(width, int), np.full(width, -np.inf)
    for start, stop in enumerate(range(SHORTEST_CUE_HOPS, count + 1)):
        totals += scores[stop - 1]
        offers = best[start] - CHANGE_COST - before
        before += scores[start]
        np.putmask(starts, offers > worths, start)
        np.maximum(worths, offers, out=worths)
        column = (paths := worths + totals).argmax()
        best[stop], last_starts[stop], last_columns[stop] = paths[column], starts[column], column
    runs = []
    while count:
        count, shape = int(last_starts[count]), int(last_columns[count])
        runs.append((count, shape))
    return runs[::-1]
