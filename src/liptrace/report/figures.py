"""The look that all figures share, and their way into a page."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from liptrace.report.html import picture_uri as picture_uri

BLUE, ORANGE, GREEN, GREY = "#1f5fa8", "#d9620d", "#1c7c45", "#8a8f98"
WIDTH_IN = 9.0
DOTS_PER_IN = 140


def new_figure(height_in: float, *, columns: int = 1) -> tuple[Figure, list[Axes]]:
    """Fixed margins: automatic layout would draw every figure twice."""
    figure = Figure((WIDTH_IN, height_in), DOTS_PER_IN)
    figure.subplots_adjust(0.085, 0.5 / height_in, 0.915, 1 - 0.3 / height_in, wspace=0.12)
    axes = [figure.add_subplot(1, columns, column + 1) for column in range(columns)]
    for plot in axes:
        plot.spines[["top", "right"]].set_visible(False)
        plot.tick_params(labelsize=9)
    return figure, axes


def figure_uri(figure: Figure) -> str:
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return picture_uri(np.asarray(canvas.buffer_rgba())[..., :3], "png")
