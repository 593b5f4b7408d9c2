"""The default search: linear steps from the pyramid's responses, the face first, then each part."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame
from liptrace.faces.shape.layers import Layers, as_reals
from liptrace.faces.shape.samples import Samples, held_out_ridge
from liptrace.faces.shape.views import View, ViewSampler

# Pixels to an eye distance, and the most that the points may span.
FACE_SCALE_PX = (26, 48)
PART_SCALE_PX = (70, 30)
MAIN_PART_SCALE_PX = (70, 44)
# How wrong a shape each step is taught to mend; 1 is a detector's start.
FACE_LEVELS = (1.0, 0.7, 0.45)
PART_LEVELS = (0.6, 0.35)
LAST_LEVELS = (0.3, 0.12, 0.04)


class Stage(NamedTuple):
    """Each of the (steps, d, 2 * moved) `weights` takes what the view reads to a movement."""

    view: View
    moved: Array
    weights: Floats


def regress(stages: Sequence[Stage], frame: Frame, start: Array) -> Array:
    shapes = start[None].copy()
    for view, moved, steps in stages:
        sampler = ViewSampler(view, [frame], shapes)
        for weights in steps:
            moves = (sampler.read(shapes) @ weights).view(np.complex64)
            shapes[:, moved] += moves * sampler.factors
    return shapes[0]


def train_stages(layers: Layers, samples: Samples, starts: Array) -> tuple[list[Stage], Array]:
    """The stages, and each example's fit from its start by steps that never saw its labels."""
    stages, fits, originals = [], starts, slice(None, None, samples.copies)
    for view, moved, levels in _plan(layers):
        sampler, steps = None, []
        for level in levels:
            shapes = samples.roughened(view.anchors, level)
            shapes[originals] = fits
            sampler = sampler or ViewSampler(view, samples.frames, shapes)
            wanted = as_reals((samples.truths - shapes)[:, moved] / sampler.factors)
            weights, moves = held_out_ridge(sampler.read(shapes), wanted, samples.copies)
            shapes[:, moved] += moves.view(np.complex64) * sampler.factors
            fits = shapes[originals]
            steps.append(weights)
        stages.append(Stage(view, np.array(moved), np.array(steps)))
    return stages, fits


def _plan(layers: Layers) -> Iterator[tuple[View, list[int], Sequence[float]]]:
    layout, mean = layers.layout, layers.mean
    everything = list(range(len(mean)))
    face = View.around(mean, layout.points, *FACE_SCALE_PX, others=everything)
    yield face, everything, FACE_LEVELS
    for part in layout.parts:
        yield View.around(mean, part.points, *PART_SCALE_PX), part.points, PART_LEVELS
    main = layout.main_part.points
    yield View.around(mean, main, *MAIN_PART_SCALE_PX), main, LAST_LEVELS
