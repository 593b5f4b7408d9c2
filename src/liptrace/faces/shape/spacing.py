"""Between the user's points and the evenly spaced ones that the model works with."""

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.faces.shape.layout import PartLayout


def usual_shares(layout: PartLayout, shapes: Array) -> Floats:
    """(points,): how far along its line the user puts each point of the even parts, on average."""
    shares = np.zeros(shapes.shape[1])
    for line in _even_lines(layout):
        shares[line[1:-1]] = np.mean([_shares(shape[line]) for shape in shapes], axis=0)[1:-1]
    return shares


def respaced(layout: PartLayout, shape: Array, shares: Floats | None = None) -> Array:
    """The shape with the even parts' points moved along their lines: to `shares`, or evenly."""
    moved = shape.copy()
    for line in _even_lines(layout):
        wanted = np.linspace(0, 1, len(line)) if shares is None else shares[line]
        moved[line[1:-1]] = _along_curve(shape[line], wanted[1:-1])
    return moved


def _even_lines(layout: PartLayout) -> list[list[int]]:
    return [list(line) for p in layout.parts if p.even for line in p.lines if len(line) > 2]


def _shares(line: Array) -> Floats:
    # The small step keeps points that coincide in order.
    lengths = np.cumsum(np.abs(np.diff(line)) + 1e-9)
    return np.append([0.0], lengths / lengths[-1])


def _along_curve(line: Array, wanted: Floats) -> Array:
    """Interpolates on a cubic Hermite curve, since straight pieces would shrink the outline."""
    shares = _shares(line)
    slopes = np.gradient(line, shares, edge_order=2)
    piece = np.searchsorted(shares, wanted).clip(1, len(line) - 1) - 1
    length = shares[piece + 1] - shares[piece]
    t, chord = (wanted - shares[piece]) / length, line[piece + 1] - line[piece]
    bend = (1 - t) * (slopes[piece] * length - chord) - t * (slopes[piece + 1] * length - chord)
    return line[piece] + t * chord + t * (1 - t) * bend
