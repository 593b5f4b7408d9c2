"""The contact sheet of fits, and the pictures of a shape model's modes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_xy, crop_matrix, transform
from liptrace.faces.shape.layers import Layers, bounds
from liptrace.faces.shape.layout import Part, PartLayout
from liptrace.faces.shape.model import ShapeModel
from liptrace.formats.drawing import GREEN, draw_lines
from liptrace.report.html import picture_uri, render

TILE_PX = (280, 280)
MARGIN = 1.4
MOST_MODES = 4
BLUE, ORANGE, GREY = (31, 95, 168), (255, 120, 20), (175, 178, 185)
# Each mode is drawn at these weights, in standard deviations.
MODE_COLOURS = {0: GREY, -2: BLUE, 2: ORANGE}


class Tile(NamedTuple):
    rgb: Array
    name: str
    remark: str
    is_suspect: bool = False


def draw_fit(
    frame: Frame, layout: PartLayout, fitted: Array, labelled: Array | None = None
) -> Array:
    """The face with its fitted lines in green, over the labelled ones in orange."""
    framed = (fitted if labelled is None else labelled)[layout.points]
    matrix = _framing(framed if np.isfinite(framed).any() else fitted)
    grey = frame.crop(matrix, TILE_PX).clip(0, 255).astype(np.uint8)
    rgb = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    for shape, colour in ((labelled, ORANGE), (fitted, GREEN)):
        if shape is not None:
            _draw_parts(rgb, matrix, layout.parts, shape, colour)
    return rgb


def mode_pictures(layers: Layers) -> list[tuple[str, Array]]:
    """A strip of the largest modes: for the global layer, and then for each part."""
    parts = layers.layout.parts

    def whole(weights: Floats) -> Array:
        shape = layers.mean.copy()
        factors, centres, _ = layers.part_poses(weights)
        for part, modes, factor, centre in zip(parts, layers.parts, factors, centres, strict=True):
            shape[part.points] = modes.mean.view(complex) * factor + centre
        return shape

    def alone(number: int, weights: Floats) -> Array:
        shape, part = np.zeros_like(layers.mean), parts[number]
        first, second = layers.mean[list(part.references)]
        shape[part.points] = layers.part_shape(number, weights) * (second - first)
        return shape

    strips = []
    if count := len(layers.poses.vectors):
        strips.append(("the parts' poses", _strip(parts, count, whole)))
    for number, (part, modes) in enumerate(zip(parts, layers.parts, strict=True)):
        if count := len(modes.vectors):
            strips.append((part.name, _strip([part], count, partial(alone, number))))
    return strips


def render_sheet(
    tiles: Sequence[Tile],
    *,
    model: ShapeModel | None = None,
    without_face: Sequence[str] = (),
) -> str:
    """The page of fits. With a freshly trained `model`, it also has its errors and its modes."""
    modes = mode_pictures(model.layers) if model else []
    return render(
        "liptrace.labelling",
        "fits.html",
        tiles=[(tile, picture_uri(tile.rgb, "jpeg")) for tile in tiles],
        model=model,
        modes=[(name, picture_uri(strip, "png")) for name, strip in modes],
        without_face=without_face,
    )


def _strip(parts: Sequence[Part], mode_count: int, shape_at: Callable[[Floats], Array]) -> Array:
    points = [index for part in parts for index in part.points]
    matrix = _framing(shape_at(np.zeros(mode_count))[points])
    panels = np.full((MOST_MODES, *TILE_PX, 3), 255, np.uint8)
    for panel, direction in zip(panels, np.eye(mode_count), strict=False):
        for weight, colour in MODE_COLOURS.items():
            _draw_parts(panel, matrix, parts, shape_at(weight * direction), colour)
    strip = np.hstack(list(panels))
    used = np.flatnonzero((strip < 255).any(axis=(1, 2)))
    return strip[max(used[0] - 8, 0) : used[-1] + 8]


def _framing(points: Array) -> Floats:
    centre, extent = bounds(points[np.isfinite(points)])
    return crop_matrix(centre, MARGIN * max(extent, 1e-3), TILE_PX)


def _draw_parts(
    rgb: Array, matrix: Floats, parts: Sequence[Part], shape: Array, colour: tuple[int, int, int]
) -> None:
    points = transform(np.linalg.inv(matrix), as_xy(shape))
    draw_lines(rgb, [points[list(line)] for part in parts for line in part.lines], colour, 1)
