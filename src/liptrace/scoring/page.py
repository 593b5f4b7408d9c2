"""The comparison as a page: the table, every clip as a dot, and the worst moments."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from liptrace.core.errors import InputError
from liptrace.media.probe import probe
from liptrace.report.figures import (
    BLUE,
    GREY,
    ORANGE,
    figure_style,
    figure_uri,
    new_figure,
    short_label,
)
from liptrace.report.html import render
from liptrace.report.portrait import thumbnail_uri
from liptrace.scoring.result import SyncScore
from liptrace.scoring.tables import caption, cells, in_words
from liptrace.sync.activity import CELL_S

if TYPE_CHECKING:
    from liptrace.scoring.comparison import MethodComparison

WORST_CLIPS = 3
MOST_LISTED = 50
# With more methods, the table of all pairs is too wide to read.
MOST_PAIRED = 8
# The scores at the bottom and the top of a plot over time.
PLOT_RANGE = (-1.0, 2.5)


def comparison_page(comparison: "MethodComparison") -> str:
    names = list(comparison.clips)
    pairs = {
        first: [comparison.difference(first, second) for second in names[:index]]
        for index, first in enumerate(names)
        if index and len(names) <= MOST_PAIRED
    }
    return render(
        "liptrace.scoring",
        "comparison.html",
        comparison=comparison,
        table=cells(comparison),
        caption=" ".join(caption(comparison)),
        plot=_dots(comparison),
        pairs=pairs,
        in_words=in_words,
        worst={method: _worst(clips) for method, clips in comparison.clips.items()},
        unscored=[result for result in comparison.results if result.score is None],
        noted=[result for result in comparison.results if result.notes],
        most_listed=MOST_LISTED,
        plot_range=PLOT_RANGE,
    )


@figure_style()
def _dots(comparison: "MethodComparison") -> str:
    rows = comparison.methods
    figure, (scores, offsets) = new_figure(1 + 0.5 * min(len(rows), 40), columns=2)
    figure.subplots_adjust(left=0.2, right=0.98, bottom=0.6 / figure.get_figheight())
    random = np.random.default_rng(0)
    for place, row in enumerate(rows):
        clips = comparison.clips[row.method].values()
        for plot, key in ((scores, "score"), (offsets, "offset_ms")):
            values = np.array([getattr(clip, key) for clip in clips], float)
            heights = place + random.uniform(-0.25, 0.25, len(values))
            alpha = np.clip(4 / np.sqrt(len(values)), 0.1, 0.7)
            plot.scatter(values, heights, 14, BLUE, alpha=alpha, linewidths=0)
        if row.score.low is not None and row.score.high is not None:
            scores.plot([row.score.low, row.score.high], [place] * 2, color=ORANGE, linewidth=2.5)
        for plot, middle in ((scores, row.score.mean), (offsets, row.offset_ms)):
            if middle is not None:
                plot.vlines(middle, place - 0.33, place + 0.33, ORANGE, linewidth=2.5)
    for plot, marks in ((scores, (0, 1)), (offsets, (0,))):
        plot.set_ylim(len(rows) - 0.5, -0.5)
        for mark in marks:
            plot.axvline(mark, color=GREY, linewidth=1, linestyle="--", zorder=0)
    scores.set_yticks(range(len(rows)), [short_label(row.method) for row in rows])
    scores.set_xlabel("Score (0: another's sound; 1: real speech)")
    low_ms, high_ms = offsets.get_xlim()
    offsets.set(yticks=[], xlim=(min(low_ms, -100), max(high_ms, 100)))
    offsets.set_xlabel("Offset, ms (negative: the audio is late)")
    return figure_uri(figure)


def _worst(clips: dict[str, SyncScore]) -> list[dict[str, Any]]:
    """The worst moment of each of the lowest clips; or a lone clip's own worst moments."""
    lowest = sorted((clip for clip in clips.values() if clip.worst), key=lambda c: c.score or 0)
    shown = []
    for clip in lowest[:WORST_CLIPS]:
        for moment in clip.worst[: WORST_CLIPS if len(lowest) == 1 else 1]:
            pictures = []
            with suppress(InputError):  # The video may have gone since it was scored.
                info, track = probe(clip.path), moment.track
                pictures = [thumbnail_uri(info, track, t) for t in track.times]
            shown.append(
                {"clip": clip, "moment": moment, "pictures": pictures, "line": _line(clip)}
            )
    return shown


def _line(clip: SyncScore) -> str:
    """An SVG path of the score over time, which breaks at pauses."""
    verbs = np.where(np.diff(clip.times, prepend=-np.inf) > 1.5 * CELL_S, "M", "L")
    points = zip(verbs, clip.times, clip.over_time.clip(*PLOT_RANGE), strict=True)
    return "".join(f"{verb}{time_s:.1f} {-score:.2f}" for verb, time_s, score in points)
