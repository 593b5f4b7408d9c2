"""Line charts and heat maps as inline SVG, which costs a hundredth of a Matplotlib figure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
from markupsafe import Markup

from liptrace.core.arrays import Array, Floats, runs_of
from liptrace.report.html import picture_uri

WIDTH, LEFT, RIGHT, TOP, BOTTOM_MARGIN = 900, 70, 830, 22, 50
_TICK, _LEAST_TICK_SPACING = 4, {"bottom": 70, "left": 28, "right": 28}

Limits: TypeAlias = tuple[float, float]
Values: TypeAlias = Floats | Sequence[float]


@dataclass
class Plot:
    """A pair of axes. Its methods take the data's own units, and styles are CSS classes."""

    x_limits: Limits
    y_limits: Limits
    height: int
    left: float = LEFT
    right: float = RIGHT
    parts: list[Markup] = field(default_factory=list)

    @property
    def bottom(self) -> float:
        return self.height - BOTTOM_MARGIN

    def line(self, xs: Values, ys: Values, style: str, *, dots: bool = False) -> None:
        """A line, which is broken where a value is missing."""
        x, y = self._x(xs), self._y(ys)
        points = [f"{a:.1f} {b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True)]
        runs = [points[start:stop] for start, stop in runs_of(np.isfinite(x + y))]
        self._add("path", class_=f"line {style}", d="".join("M" + " ".join(run) for run in runs))
        if dots:
            marks = "".join(f"M{point}h0" for run in runs for point in run)
            self._add("path", class_=f"line dots {style}", d=marks)

    def band(self, xs: Limits, ys: Limits, style: str) -> None:
        self._add("rect", class_=f"band {style}", **self._box(xs, ys))

    def image(self, rgb: Array, style: str = "") -> None:
        """Fills the axes with (rows, columns, 3) pixels, the first row at the top."""
        box, uri = self._box(self.x_limits, self.y_limits), picture_uri(rgb, "png")
        self._add("image", class_=style, preserveAspectRatio="none", href=uri, **box)

    def text(self, x: float, y: float, words: str, style: str = "") -> None:
        self._add("text", words, class_=style, x=float(self._x([x])[0]), y=float(self._y([y])[0]))

    def axis(
        self,
        side: Literal["bottom", "left", "right"],
        title: str = "",
        ticks: dict[float, str] | None = None,
        *,
        least_step: float = 0.0,
        style: str = "",
    ) -> None:
        """`ticks` are labels by value. Without them, round values are chosen."""
        is_level = side == "bottom"
        limits = self.x_limits if is_level else self.y_limits
        if ticks is None:
            length = self.right - self.left if is_level else self.bottom - TOP
            ticks = round_ticks(limits, length / _LEAST_TICK_SPACING[side], least_step)
        if is_level:
            path = f"M{self.left} {self.bottom}H{self.right}"
            for x, label in zip(self._x(list(ticks)), ticks.values(), strict=True):
                path += f"M{x:.1f} {self.bottom}v{_TICK}"
                self._add("text", label, x=x, y=self.bottom + 15)
            self._add("text", title, x=(self.left + self.right) / 2, y=self.bottom + 36)
        else:
            x, outward, anchor = (
                (self.left, -1, "end") if side == "left" else (self.right, 1, "start")
            )
            path = f"M{x} {TOP}V{self.bottom}"
            for y, label in zip(self._y(list(ticks)), ticks.values(), strict=True):
                path += f"M{x} {y:.1f}h{outward * _TICK}"
                self._add("text", label, class_=anchor, x=x + outward * 2 * _TICK, y=y)
            turned = f"translate({x + outward * 56} {(TOP + self.bottom) / 2}) rotate(-90)"
            self._add("text", title, class_=style, transform=turned)
        self._add("path", class_="line axis", d=path)

    def _x(self, values: Values) -> Floats:
        return _scaled(values, self.x_limits, (self.left, self.right))

    def _y(self, values: Values) -> Floats:
        return _scaled(values, self.y_limits, (self.bottom, TOP))

    def _box(self, xs: Limits, ys: Limits) -> dict[str, float]:
        (x0, x1), (y0, y1) = np.sort(self._x(xs)), np.sort(self._y(ys))
        return {"x": x0, "y": y0, "width": x1 - x0, "height": y1 - y0}

    def _add(self, tag: str, words: str = "", /, **attributes: str | float) -> None:
        pairs = Markup().join(
            Markup(' {}="{}"').format(name.rstrip("_"), f"{v:.1f}" if isinstance(v, float) else v)
            for name, v in attributes.items()
        )
        self.parts.append(Markup("<{0}{1}>{2}</{0}>").format(tag, pairs, words))


def chart(description: str, *plots: Plot) -> Markup:
    """One picture that holds the plots. `description` is for those who cannot see it."""
    drawn = Markup().join(part for plot in plots for part in plot.parts)
    svg = Markup('<svg class="chart" viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>')
    return svg.format(WIDTH, plots[0].height, description, drawn)


def round_ticks(limits: Limits, most_steps: float, least_step: float = 0.0) -> dict[float, str]:
    """Labels by value, at 1, 2 or 5 times a power of ten apart."""
    low, high = sorted(limits)
    least = max((high - low) / most_steps, least_step) or 1
    power = math.floor(math.log10(least))
    step = next(s for factor in (1, 2, 5, 10) if (s := factor * 10.0**power) >= least)
    decimals = max(-math.floor(math.log10(step) + 1e-9), 0)
    counts = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return {n * step: f"{n * step:.{decimals}f}".replace("-", "−") for n in counts}


def padded(values: Values, share: float) -> Limits:
    """Limits around the known values, with a share of their range to spare on each side."""
    known = np.asarray(values, float)[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    margin = share * (high - low) or 1.0
    return low - margin, high + margin


def _scaled(values: Values, limits: Limits, ends: Limits) -> Floats:
    """Values outside the limits are drawn at the edge."""
    shares = (np.asarray(values, float) - limits[0]) / (limits[1] - limits[0] or 1)
    return ends[0] + shares.clip(0, 1) * (ends[1] - ends[0])
