"""The study's figures, as SVG."""

import io
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from liptrace.core.arrays import Floats
from liptrace.correlate.bootstrap import BootstrapEstimate
from liptrace.report.figures import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    figure_style,
    new_figure,
    save_figure,
    short_label,
)
from liptrace.studies.fusion import FUSION_METHODS, Fusion
from liptrace.studies.held_out_cca import SHIFTS_MS
from liptrace.studies.results import Results

FIGURE_NAMES = ("cross_correlation", "word_matrices", "canonical_correlations", "shifts", "fusion")
_COLOURS = (BLUE, ORANGE, GREEN, "#7b4ea3", "#a61c3c", "#0b8793")


def study_figures(results: Results) -> dict[str, str]:
    """The SVG of each figure that the results allow."""
    with figure_style():
        return {name: _svg(figure) for name, figure in _figures(results)}


def _figures(results: Results) -> Iterator[tuple[str, Figure]]:
    yield "cross_correlation", _matrices([list(results.matrices.items())], 2.4)
    if results.words:
        yield "word_matrices", _word_matrices(results)
    if results.shift_curves:
        yield "canonical_correlations", _canonical_correlations(results)
        yield "shifts", _shifts(results)
    if results.fusion:
        yield "fusion", _fusion(results.fusion, list(results.matrices))


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    save_figure(figure, text, "svg")
    return text.getvalue()


def _matrices(
    panels: Sequence[Sequence[tuple[str, Floats]]], row_in: float, row_names: Sequence[str] = ()
) -> Figure:
    height_in = row_in * len(panels)
    figure, _ = new_figure(height_in, columns=0)
    grid = figure.subplots(len(panels), len(panels[0]), squeeze=False, sharey=True)
    figure.subplots_adjust(hspace=0.55)
    for plots, row in zip(grid, panels, strict=True):
        for plot, (title, matrix) in zip(plots, row, strict=True):
            image = plot.imshow(
                matrix, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="none"
            )
            plot.set(title=short_label(title), xticks=[0, matrix.shape[1] - 1], yticks=[0, 6, 12])
            plot.tick_params(labelsize=8)
        plots[0].set_ylabel("MFCC")
    for plot, name in zip(grid[:, 0], row_names, strict=False):
        plot.set_ylabel(f"{short_label(name)}\nMFCC")
    figure.supxlabel("column of the lip feature", y=0.1 / height_in, fontsize=10)
    figure.colorbar(image, cax=figure.add_axes((0.93, 0.25, 0.012, 0.6)), ticks=[-1, 0, 1])
    return figure


def _word_matrices(results: Results) -> Figure:
    panels = []
    for found in results.words.values():
        once, again, other = found.examples
        row = [(once.word, once.matrix), (f"again: {again.word}", again.matrix)]
        row.append((other.word, other.matrix))
        for word in (once.word, other.word):
            count, mean = found.means.get(word, (1, other.matrix))
            row.append((f"mean of {count}: {word}", mean))
        panels.append(row)
    return _matrices(panels, 1.7, list(results.words))


def _band(
    plot: Axes, places: Floats, figures: Sequence[BootstrapEstimate], colour: str, style: str
) -> Any:
    low, high = np.transpose([each.interval for each in figures])
    plot.fill_between(places, low, high, color=colour, alpha=0.15, linewidth=0)
    return plot.plot(places, [each.value for each in figures], style, color=colour, markersize=4)[0]


def _canonical_correlations(results: Results) -> Figure:
    figure, (plot,) = new_figure(2.8)
    scores = [score for score in results.scores if score.criterion == "rho_norm"]
    lines = [
        _band(plot, np.arange(len(s.details)) + 1.0, list(s.details.values()), colour, "o-")
        for s, colour in zip(scores, cycle(_COLOURS))
    ]
    plot.axhline(0, color=GREY, linewidth=0.8)
    pairs = range(1, max(len(score.details) for score in scores) + 1)
    plot.set(xlabel="canonical pair", ylabel="held-out correlation", xticks=pairs)
    plot.legend(lines, [short_label(score.feature) for score in scores])
    return figure


def _shifts(results: Results) -> Figure:
    figure, (plot,) = new_figure(3.0)
    lines = []
    for curve, colour in zip(results.shift_curves.values(), cycle(_COLOURS)):
        lines += plot.plot(SHIFTS_MS, curve.paired, color=colour)
        plot.plot(SHIFTS_MS, curve.shuffled, ":", color=colour)
    plot.axvline(0, color=GREY, linewidth=0.8)
    plot.set(xlabel="shift (ms): negative where the audio is late", ylabel="held-out ‖ρ‖²")
    plot.set_ylim(bottom=0)
    plot.legend(lines, list(map(short_label, results.shift_curves)))
    return figure


def _fusion(fusion: Fusion, features: Sequence[str]) -> Figure:
    figure, plots = new_figure(3.4, columns=len(features))
    figure.subplots_adjust(top=0.82)
    for plot, feature in zip(plots, features, strict=True):
        rows = [each for each in fusion.results if each.feature == feature]
        places = np.arange(len(rows), dtype=float)
        lines = [
            _band(plot, places, [each.sound_alone for each in rows], "black", "--"),
            _band(plot, places, [each.lips_alone for each in rows], GREY, ":"),
        ]
        for method, colour in zip(FUSION_METHODS, _COLOURS, strict=False):
            lines.append(_band(plot, places, [each.fused[method] for each in rows], colour, "o-"))
        plot.set_xticks(places, ["clean" if r.snr_db is None else f"{r.snr_db}" for r in rows])
        plot.set(title=short_label(feature), xlabel="signal to noise (dB)")
        plot.tick_params(labelleft=plot is plots[0])
    lowest = max(min(plot.get_ylim()[0] for plot in plots), 0)
    for plot in plots:
        plot.set_ylim(lowest, 101)
    plots[0].set_ylabel("words right (%)")
    names = ["sound alone", "lips alone", "concatenated", *map(str.upper, FUSION_METHODS[1:])]
    figure.legend(lines, names, ncols=len(names), loc="upper center")
    return figure
