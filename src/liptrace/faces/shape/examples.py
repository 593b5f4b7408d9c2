"""Labelled faces made ready for training: cut out, and averaged where the detector puts them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liptrace.core.arrays import Array
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex, as_xy, crop_matrix
from liptrace.faces.crops import Pose
from liptrace.faces.learned import LearnedModel
from liptrace.faces.mouth_alone import MOUTH_WIDTH_EYE_DISTANCES
from liptrace.faces.shape.layers import Layers, aligned, bounds, pose_between
from liptrace.faces.shape.layout import PartLayout

CUT_OUT_PX = (320, 320)


@dataclass(frozen=True, eq=False)
class Example:
    """A face's surroundings, its labelled (points,) shape, and the default tracker's fit if any."""

    frame: Frame
    shape: Array
    detected: Pose | None
    tracked: Array | None = None

    @classmethod
    def cut_from(cls, frame: Frame, shape: Array, layout: PartLayout) -> "Example":
        """Cuts out the pixels that training needs, keeping the picture's coordinates."""
        centre, extent = bounds(shape[layout.points])
        side = extent * (2.4 if len(layout.parts) > 1 else 3.6)
        fits = LearnedModel().find(frame, [], thorough=True)
        near = [fit for fit in fits if abs(fit.pose.centre - centre) < 0.7 * abs(fit.pose.across)]
        best = min(near, key=lambda fit: abs(fit.pose.centre - centre), default=None)
        if frame.luma.size > 2 * CUT_OUT_PX[0] * CUT_OUT_PX[1]:
            matrix = crop_matrix(centre, side, CUT_OUT_PX)
            pixels = np.rint(frame.crop(matrix, CUT_OUT_PX)).clip(0, 255).astype(np.uint8)
            frame = Frame(0.0, pixels, frame.size, np.linalg.inv(matrix))
        if best is None:
            return cls(frame, shape, None)
        return cls(frame, shape, best.pose, as_complex(best.points))


def fit_layers(layout: PartLayout, examples: Sequence[Example]) -> Layers:
    shapes = np.array([example.shape for example in examples])
    return Layers.fit(layout, aligned(layout, shapes, _mean_shape(layout, examples)))


def _mean_shape(layout: PartLayout, examples: Sequence[Example]) -> Array:
    """The mean face where a pose puts it: `pose.centre + pose.across * mean`."""
    shapes = np.array([example.shape for example in examples])
    mean = shapes[0]
    for _ in range(3):
        mean = aligned(layout, shapes, mean).mean(axis=0)
    if _mostly_detected(examples):
        shapes = np.array([(e.shape - p.centre) / p.across for e in examples if (p := e.detected)])
    factors, shifts = pose_between(mean[layout.points], shapes[:, layout.points])
    factor, shift = (complex(np.median(z.real), np.median(z.imag)) for z in (factors, shifts))
    mean = factor * mean + shift
    if _mostly_detected(examples):
        return mean
    centre, extent = bounds(mean[layout.points])
    return (mean - centre) / (_eye_distance(layout, mean) or extent)


def usual_box(examples: Sequence[Example]) -> list[float] | None:
    """Where the detector is of no use: the points' median box, in shares of the picture's sides."""
    if _mostly_detected(examples):
        return None
    shares = np.array([as_xy(e.shape) / e.frame.size for e in examples])
    return np.median(np.hstack([shares.min(axis=1), shares.max(axis=1)]), axis=0).tolist()


def _mostly_detected(examples: Sequence[Example]) -> bool:
    return 2 * sum(example.detected is not None for example in examples) >= len(examples)


def _eye_distance(layout: PartLayout, shape: Array) -> float | None:
    for role, length in (("eye_corners", 1), ("outer_upper_lip", MOUTH_WIDTH_EYE_DISTANCES)):
        if line := layout.scheme.roles.get(role):
            return abs(shape[line[-1]] - shape[line[0]]) / length
    return None
