"""Tells from the picture how well a shape lies on it, so that a lost face is noticed."""

from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame
from liptrace.faces.shape.layers import Layers
from liptrace.faces.shape.regression import FACE_SCALE_PX, MAIN_PART_SCALE_PX
from liptrace.faces.shape.samples import Samples, held_out_ridge
from liptrace.faces.shape.views import View, ViewSampler

# Right shapes, slightly wrong ones, and ones that are on something else altogether.
LEVELS = (0.0, 0.0, 0.1, 0.3, 1.0, 3.0, 6.0)
TOLERANCE_PX = 2.5


class Scorer(NamedTuple):
    """Scores near 1 for a familiar face with its points in place, and near 0 for anything else."""

    view: View
    weights: Floats

    @classmethod
    def fit(cls, view: View, samples: Samples) -> "Scorer":
        levels = samples.random.choice(LEVELS, (len(samples.truths), 1))
        shapes = samples.roughened(view.anchors, levels)
        sampler = ViewSampler(view, samples.frames, shapes)
        misses_px = np.abs((shapes - samples.truths)[:, view.anchors] / sampler.factors)
        wanted = np.exp(-((misses_px.mean(axis=1, keepdims=True) / TOLERANCE_PX) ** 2))
        return cls(view, held_out_ridge(sampler.read(shapes), wanted, samples.copies)[0][:, 0])

    def score(self, frame: Frame, shape: Array) -> float:
        shapes = shape[None]
        return float(ViewSampler(self.view, [frame], shapes).read(shapes)[0] @ self.weights)


class Scorers(NamedTuple):
    whole: Scorer
    main_part: Scorer

    @classmethod
    def fit(cls, layers: Layers, samples: Samples) -> "Scorers":
        layout = layers.layout
        whole = View.around(layers.mean, layout.points, *FACE_SCALE_PX)
        main_part = View.around(layers.mean, layout.main_part.points, *MAIN_PART_SCALE_PX)
        return cls(Scorer.fit(whole, samples), Scorer.fit(main_part, samples))
