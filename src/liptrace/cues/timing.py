"""From each step's chances to cues that an animator can use."""

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.cues.hearing import REST, SHAPES
from liptrace.cues.rhubarb import CENTISECONDS_PER_S, Cue
from liptrace.sync.signals import HOP_RATE_HZ

# 80 ms: about two frames of film.
SHORTEST_CUE_STEPS = 4
SHORTEST_PAUSE_STEPS = 11
# Speech has at least one stretch this long of which the net is sure, within the reach.
SURE_STEPS = 7
SURE_CHANCE = 0.9
SURE_REACH_STEPS = 51
CHANGE_COST = 1.5
SILENT_CLOSURE_STEPS = 5
SHUT = SHAPES.index("A")
CLOSURE_EMPHASIS = 20
# B would win by having the most sounds.
EMPHASIS = {"B": 0.6, "F": 1.5, "G": 1.5, "H": 0.7}
_LEAST_CHANCE = 0.01
# Below this chance of speech, the shapes' shares of it are noise.
_LEAST_SPEECH = 0.1


def pauses(chances: Floats) -> Floats:
    """(n,): the chance of a real pause. A stop's silence is none, and a stray note ends none."""
    speech = 1 - chances[:, [REST]].astype(np.float32)
    is_sure = cv2.blur(speech, (1, SURE_STEPS)) > SURE_CHANCE
    speech *= cv2.dilate(is_sure.astype(np.uint8), np.ones((SURE_REACH_STEPS, 1)))
    bridged: Array = cv2.morphologyEx(speech, cv2.MORPH_CLOSE, np.ones((SHORTEST_PAUSE_STEPS, 1)))
    return 1 - bridged[:, 0]


def choose_cues(chances: Floats, duration_s: float) -> list[Cue]:
    """Cues that cover 0 to `duration_s`, from (n, 9) chances of `SHAPES`."""
    pause = pauses(chances)
    spoken = chances + 1e-9
    spoken[:, REST] = 0
    spoken /= spoken.sum(axis=1, keepdims=True).clip(_LEAST_SPEECH)
    spoken[:, SHUT] = _closure_weights(spoken[:, [SHUT]])
    spoken *= [EMPHASIS.get(shape, 1.0) for shape in SHAPES]
    spoken *= ((1 - pause) / spoken.sum(axis=1))[:, None]
    # A p or b after a pause is heard only as it ends: the lips have shut in the silence before.
    coming = cv2.dilate(spoken[:, [SHUT]], np.ones((SILENT_CLOSURE_STEPS, 1)), anchor=(0, 0))
    silent_closure = pause * (2 * coming[:, 0]).clip(0, 1)
    spoken[:, SHUT] += silent_closure
    spoken[:, REST] = pause - silent_closure
    # A last step that the sound does not fill would leave a cue too short.
    whole_steps = round(duration_s * CENTISECONDS_PER_S) * HOP_RATE_HZ // CENTISECONDS_PER_S
    runs = best_runs(np.log(spoken[:whole_steps] + _LEAST_CHANCE)) or [(0, REST)]
    starts_s = [start / HOP_RATE_HZ for start, _ in runs]
    spans = zip(starts_s, [*starts_s[1:], duration_s], runs, strict=True)
    return [Cue(start_s, end_s, SHAPES[shape]) for start_s, end_s, (_, shape) in spans]


def _closure_weights(chances: Floats) -> Floats:
    """(n,) from (n, 1). A missed closure is the fault that viewers notice, so a fair chance wins.

    A sure one may be over sooner than the shortest cue, and claims its neighbours too.
    """
    nearby = cv2.dilate(chances, np.ones((3, 1)))
    return (CLOSURE_EMPHASIS * chances**2 + nearby**4)[:, 0]


def best_runs(scores: Floats) -> list[tuple[int, int]]:
    """The first step and the column of each run, in the best path through (n, columns) scores.

    Each run is `SHORTEST_CUE_STEPS` long or more, and costs `CHANGE_COST`.
    """
    count, width = scores.shape
    if count < SHORTEST_CUE_STEPS:
        return []
    totals = np.vstack([np.zeros(width), scores.cumsum(axis=0, dtype=np.float64)])
    best = np.append(0.0, np.full(count, -np.inf))
    last_runs = np.zeros((count + 1, 2), int)
    # For each column: the best start for a run of it so far, and what starting there is worth.
    starts, worths = np.zeros(width, int), np.full(width, -np.inf)
    for stop in range(SHORTEST_CUE_STEPS, count + 1):
        start = stop - SHORTEST_CUE_STEPS
        offers = best[start] - CHANGE_COST - totals[start]
        starts[offers > worths] = start
        np.maximum(worths, offers, out=worths)
        column = (worths + totals[stop]).argmax()
        best[stop] = worths[column] + totals[stop, column]
        last_runs[stop] = starts[column], column
    runs = []
    while count:
        count, shape = last_runs[count].tolist()
        runs.append((count, shape))
    return runs[::-1]
