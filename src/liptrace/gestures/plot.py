"""Time-normalised curves by label, each with a band."""

from collections import Counter
from pathlib import Path

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.gestures.rows import PLOT_SHARES, spelling
from liptrace.report.figures import GREY, figure_style, new_figure, save_figure, short_label

MOST_CURVES = 10


def write_plot(path: Path, names: Array, curves: Floats, axis: str, *, is_by_label: bool) -> None:
    """The mean of the commonest names' (n, shares) curves, and one standard deviation around it."""
    is_whole = np.isfinite(curves).all(axis=1)
    names, curves = np.array([spelling(name) for name in names[is_whole]]), curves[is_whole]
    counts = Counter(names.tolist())
    with figure_style():
        figure, (plot,) = new_figure(4.2)
        lines, titles = [], []
        for name, count in sorted(counts.most_common(MOST_CURVES)):
            own = curves[names == name]
            mean, spread = own.mean(axis=0), own.std(axis=0, ddof=int(count > 1))
            (line,) = plot.plot(PLOT_SHARES, mean, linewidth=2)
            band = PLOT_SHARES, mean - spread, mean + spread
            plot.fill_between(*band, color=line.get_color(), alpha=0.15, linewidth=0)
            lines.append(line)
            titles.append(f"“{short_label(name)}”, n = {count}")
        for edge in (0, 1):
            plot.axvline(edge, color=GREY, linewidth=0.8, linestyle="--")
        ends = "the label's start (0) to its end" if is_by_label else "the onset (0) to the target"
        plot.set(xlabel=f"Time, from {ends} (1)", ylabel=axis, xlim=PLOT_SHARES[[0, -1]])
        shown = f", for the {MOST_CURVES} commonest labels" * (len(counts) > MOST_CURVES)
        plot.set_title(f"Mean and standard deviation{shown}" if lines else "Nothing was found")
        figure.subplots_adjust(right=0.8)
        plot.legend(lines, titles, loc=(1.01, 0.4))
        save_figure(figure, path, path.suffix.lower()[1:])
