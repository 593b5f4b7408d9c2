"""The look that all figures share, and their way into a page."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from liptrace.core.text import printable
from liptrace.report.html import picture_uri

BLUE, ORANGE, GREEN, GREY = "#1f5fa8", "#d9620d", "#1c7c45", "#8a8f98"
WIDTH_IN = 9.0
DOTS_PER_IN = 140
_LONGEST_LABEL = 22
# Users' words stay text, never formulas or outlines; the salt makes each run's SVG the same.
_STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "liptrace",
    "axes.titlesize": 10,
    "legend.fontsize": 9,
    "legend.frameon": False,
}


@contextmanager
def figure_style() -> Iterator[None]:
    """Make and save every figure inside this."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def short_label(text: str) -> str:
    """A user's name for something, without its middle if it is too long for a figure."""
    shown, half = printable(text), _LONGEST_LABEL // 2
    return shown if len(shown) <= _LONGEST_LABEL else f"{shown[: half - 1]}…{shown[-half:]}"


def new_figure(height_in: float, *, columns: int = 1) -> tuple[Figure, list[Axes]]:
    """Fixed margins: automatic layout would draw every figure twice."""
    figure = Figure((WIDTH_IN, height_in), DOTS_PER_IN)
    figure.subplots_adjust(0.085, 0.5 / height_in, 0.915, 1 - 0.3 / height_in, wspace=0.12)
    axes = [figure.add_subplot(1, columns, column + 1) for column in range(columns)]
    for plot in axes:
        plot.spines[["top", "right"]].set_visible(False)
        plot.tick_params(labelsize=9)
    return figure, axes


def save_figure(figure: Figure, file: Path | IO[str], kind: str) -> None:
    """Writes a "png" or an "svg", with no date in it."""
    figure.savefig(file, format=kind, metadata={"Date": None} if kind == "svg" else None)


def figure_uri(figure: Figure) -> str:
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return picture_uri(np.asarray(canvas.buffer_rgba())[..., :3], "png")
