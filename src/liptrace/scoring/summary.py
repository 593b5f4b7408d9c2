"""From the scores of cells to a score with its interval, its course and its worst moments."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from liptrace.core.arrays import Array, Floats
from liptrace.core.track import Track
from liptrace.scoring.result import Moment
from liptrace.sync.activity import CELL_S
from liptrace.sync.quality import LEAST_SPEECH_S, CellScores

# Stretches of this many cells are taken to be independent.
BLOCK_CELLS, FEWEST_BLOCKS = 4, 3
WINDOW_CELLS = 5
# A moment has at least this much speech: with less, the noisiest would always be the worst.
LEAST_MOMENT_S = 0.6
MOST_MOMENTS, MOMENT_FRAMES = 3, 4


def summarise(scored: CellScores, tracks: Sequence[Track], persons: Array) -> dict[str, Any]:
    """The fields of `Scored` but the offset. `persons` says whose each cell is."""
    speech_s = round(float(scored.speech_s.sum()), 2)
    if speech_s < LEAST_SPEECH_S:
        return {"speech_s": speech_s}
    window_s, sums = (
        _window_sums(scored.cells, values)
        for values in (scored.speech_s, scored.speech_s * scored.scores)
    )
    times, over_time = ((scored.cells + 0.5) * CELL_S).round(2), (sums / window_s).round(3) + 0.0
    worst = [
        _moment(float(times[i]), float(over_time[i]), [t for t in tracks if t.person == persons[i]])
        for i in _lowest(scored.cells, np.where(window_s >= LEAST_MOMENT_S, over_time, np.inf))
    ]
    score, half = scored.mean, _half_interval(scored)
    return {
        "score": round(score, 3) + 0.0,
        "interval": (round(score - half, 3) + 0.0, round(score + half, 3) + 0.0),
        "speech_s": speech_s,
        "times": times,
        "over_time": over_time,
        "worst": tuple(worst),
    }


def _half_interval(scored: CellScores) -> float:
    """Student's, from the spread among blocks."""
    count = max(round(len(scored.cells) / BLOCK_CELLS), FEWEST_BLOCKS)
    blocks = np.arange(len(scored.cells)) * count // len(scored.cells)
    errors = np.bincount(blocks, (scored.scores - scored.mean) * scored.speech_s)
    spread = np.sqrt(errors @ errors * count / (count - 1)) / scored.speech_s.sum()
    return float(stdtrit(count - 1, 0.975) * spread)


def _window_sums(cells: Array, values: Floats) -> Floats:
    totals, reach = np.append([0.0], np.cumsum(values)), WINDOW_CELLS // 2
    low, high = np.searchsorted(cells, [cells - reach, cells + reach + 1])
    return totals[high] - totals[low]


def _lowest(cells: Array, values: Floats) -> list[int]:
    """The indices of the lowest finite values whose windows do not overlap."""
    found: list[int] = []
    while len(found) < MOST_MOMENTS and np.isfinite(values.min()):
        found.append(int(values.argmin()))
        values = np.where(abs(cells - cells[found[-1]]) < WINDOW_CELLS, np.inf, values)
    return found


def _moment(time_s: float, score: float, tracks: Sequence[Track]) -> Moment:
    track = min(tracks, key=lambda one: max(one.times[0] - time_s, time_s - one.times[-1]))
    reach_s = np.array([-0.5, 0.5]) * WINDOW_CELLS * CELL_S
    start_s, end_s = (time_s + reach_s).clip(track.times[0], track.times[-1]).tolist()
    rows = np.searchsorted(track.times, np.linspace(start_s, end_s, MOMENT_FRAMES + 2)[1:-1])
    shown = track.take(rows.clip(max=len(track) - 1))
    return Moment(round(start_s, 2), round(end_s, 2), score, shown)
