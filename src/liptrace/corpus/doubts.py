"""Finds the stretches of a face's speech that score like another's sound.

The sync timeline can pass a dubbed stretch of two or three seconds as matched. A corpus would be
harmed by it, so it also leaves out what is more likely another's sound than the face's own.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.corpus.survey import SpeakerTrack, is_near
from liptrace.sync.activity import CELL_S, state_probabilities
from liptrace.sync.model import fitted_model
from liptrace.sync.spans import Span

# A cell's score is about 0 or about the face's usual score, give or take this much.
CELL_SPREAD = 0.45
LEAST_USUAL_SCORE = 0.6
# The negative log probability, per cell, of a change between the two. With less, a second of
# mumbling is dropped; with more, short dubs pass.
CHANGE_COST = 4.0
# The ends of such a stretch are known to about this.
GUARD_S = 0.3


def without_doubts(
    faces: Sequence[SpeakerTrack], times: Floats, mismatched: Iterable[Span]
) -> tuple[list[SpeakerTrack], Array]:
    """The faces, not speaking where in doubt; and the frames whose sound is then nobody's."""
    is_suspect, is_owned = np.zeros((2, len(times)), bool)
    spans: dict[int | None, list[Span]] = {}
    for span in mismatched:
        spans.setdefault(span.face, []).append(span)
    checked = []
    for face in faces:
        frames, own_s = slice(face.first, face.stop), face.track.times
        is_bad = is_doubtful(own_s, face.scores, face.speaking > 0.5)
        for span in spans.get(face.track.id, ()):
            is_bad[slice(*np.searchsorted(own_s, [span.start_s, span.end_s]))] = True
        is_bad = is_near(own_s, own_s[is_bad], GUARD_S)
        checked.append(replace(face, speaking=face.speaking * ~is_bad))
        is_suspect[frames] |= is_bad
        is_owned[frames] |= checked[-1].speaking > 0.5
    return checked, is_suspect & ~is_owned


def is_doubtful(times: Floats, scores: Floats, is_speaking: Array) -> Array:
    """For each of a face's frames, by a hidden Markov model of two states."""
    if not (is_scored := is_speaking & np.isfinite(scores)).any():
        return is_scored
    cells = (times // CELL_S - times[0] // CELL_S).astype(int)
    changes = [[0, -CHANGE_COST], [-CHANGE_COST, 0]]
    model, doubts = replace(fitted_model(), state_transitions=changes), np.zeros(len(times))
    # The second round knows the face's usual score without the doubtful part.
    for _ in range(2):
        usual = float(np.average(scores[is_scored], weights=1.001 - doubts[is_scored]))
        usual, log_odds = max(usual, LEAST_USUAL_SCORE), np.zeros((cells[-1] + 1, 2))
        log_odds[cells[is_scored], 1] = usual * (usual / 2 - scores[is_scored]) / CELL_SPREAD**2
        # A face that is heard starts as the sound's owner, and ends so.
        log_odds[[0, -1], 1] -= CHANGE_COST / 2
        doubts = state_probabilities(log_odds, model)[cells, 1]
    return is_speaking & (doubts > 0.5)
