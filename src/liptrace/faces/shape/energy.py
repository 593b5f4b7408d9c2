"""The paper's search: equation 15, minimised coarse to fine by the segmental downhill simplex."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame
from liptrace.faces.shape.descriptors import relative_bands
from liptrace.faces.shape.examples import Example, fit_layers
from liptrace.faces.shape.layers import Layers, Modes, part_pose, pose_between
from liptrace.faces.shape.pyramid import ORIENTATIONS, SCALES, sample, steering
from liptrace.faces.shape.samples import SHIFT, TURN, Samples
from liptrace.faces.shape.views import View

# Pixels to an eye distance, and the most that the parts may span.
SCALE_PX = (64, 96)
EVIDENCE_SHARE = 0.6
EXTERNAL_WEIGHT = 0.3
COPIES_PER_FACE = 8
FOLDS = 4
POSE_COUNT = 4
SEGMENT_SIZE = 8
# In standard deviations, as all parameters are.
SIMPLEX_SIDE = 0.8
SIMPLEX_TOLERANCE = 0.15
MOST_EVALUATIONS_PER_PARAMETER = 5

# Gets a part's number, its points in the crop, and how far it has turned from its mean angle.
Reader: TypeAlias = Callable[[int, Array, float], Floats]
# Prepares a crop for reading, down to a finest scale.
Sensor: TypeAlias = Callable[[Floats, int], Reader]
# Of all the parameters. Only the terms of the parts named are counted.
Objective: TypeAlias = Callable[[Floats, Sequence[int]], float]


class ParameterBlock(NamedTuple):
    """Parameters that are searched together, and the parts that they move."""

    parameters: Array
    parts: Sequence[int]


def pyramid_sensor(crop: Floats, finest_scale: int) -> Reader:
    """Equation 10: the responses at all of a part's points, steered to the part's angle."""
    height, width = crop.shape
    pixels = (np.arange(width) + 1j * np.arange(height)[:, None]).reshape(1, -1)
    enlarged = [
        sample(bands.transpose(0, 2, 3, 1), pixels / 2**scale)
        for scale, bands in enumerate(relative_bands(crop[None]))
        if scale >= finest_scale
    ]
    maps = np.concatenate(enlarged, axis=2).reshape(1, height, width, -1)

    def read(_part: int, points: Array, angle: float) -> Floats:
        return (sample(maps, points[None]).reshape(-1, ORIENTATIONS) @ steering(angle).T).ravel()

    return read


def segmental_simplex(
    objective: Objective,
    start: Floats,
    segments: Sequence[ParameterBlock],
    most_evaluations_per_parameter: float = MOST_EVALUATIONS_PER_PARAMETER,
) -> Floats:
    """The downhill simplex on each segment in turn, with the other parameters held."""
    from scipy.optimize import minimize

    best = start.copy()

    def along(values: Floats, segment: ParameterBlock) -> float:
        best[segment.parameters] = values
        return objective(best, segment.parts)

    for segment in segments:
        first, count = best[segment.parameters], len(segment.parameters)
        options = {
            "initial_simplex": first + SIMPLEX_SIDE * np.eye(count + 1, count, k=-1),
            "xatol": SIMPLEX_TOLERANCE,
            "fatol": np.inf,
            "maxfev": round(most_evaluations_per_parameter * count),
        }
        found = minimize(along, first, (segment,), "Nelder-Mead", options=options)
        best[segment.parameters] = found.x
    return best


@dataclass(frozen=True, eq=False)
class Energy:
    """`evidence[scale][part]` holds the modes of what the sensor reads at the labelled points.

    The parameters are the face's pose, the global modes' weights, and then each part's.
    `followers` takes the parts' points to all points, and places those that are in no part.
    """

    layers: Layers
    evidence: Sequence[Sequence[Modes]]
    followers: Array
    sensor: Sensor = pyramid_sensor

    @classmethod
    def fit(cls, layers: Layers, samples: Samples, sensor: Sensor = pyramid_sensor) -> "Energy":
        layout, mean = layers.layout, layers.mean
        kept = np.flatnonzero(np.arange(len(samples.truths)) % samples.copies < COPIES_PER_FACE)
        truths = samples.truths[kept]
        crops, factors, shifts = _view(layers).cut([samples.frames[i] for i in kept], truths)
        in_crop = (truths - shifts) / factors
        evidence = []
        for scale in range(SCALES):
            rows: list[list[Floats]] = [[] for _ in layout.parts]
            for crop, shape in zip(crops, in_crop, strict=True):
                read = sensor(crop, scale)
                for number, part in enumerate(layout.parts):
                    turn = part_pose(shape[part.points])[0] / part_pose(mean[part.points])[0]
                    rows[number].append(read(number, shape[part.points], np.angle(turn).item()))
            evidence.append([Modes.fit(np.array(own), EVIDENCE_SHARE) for own in rows])
        # Dropping the weak directions keeps this from fitting the labels' noise.
        centred = in_crop - in_crop[:, layout.points].mean(axis=1, keepdims=True)
        followers = np.linalg.lstsq(centred[:, layout.points], centred, rcond=0.01)[0]
        return cls(layers.searched, evidence, followers, sensor)

    def search(
        self,
        frame: Frame,
        start: Array,
        minimise: Callable[
            [Objective, Floats, Sequence[ParameterBlock]], Floats
        ] = segmental_simplex,
    ) -> Array:
        layers, view = self.layers, _view(self.layers)
        shape = start
        parameters: Floats = np.zeros(self.edges[-1])
        for scale in reversed(range(SCALES)):
            # Each scale cuts anew, so that the evidence is taken at the face's own size.
            crops, factor, shift = view.cut([frame], shape[None])
            parameters[:POSE_COUNT] = 0
            terms = _Terms(self, view, self.sensor(crops[0], scale), scale)
            parameters = minimise(terms.total, parameters, self._segments(scale == SCALES - 1))
            in_crop = np.zeros_like(shape)
            for number, part in enumerate(layers.layout.parts):
                in_crop[part.points] = terms.placed(parameters, [number])[0][0]
            own = in_crop[layers.layout.points]
            followed = (own - own.mean()) @ self.followers + own.mean()
            followed[layers.layout.points] = own
            shape = followed * factor[0] + shift[0]
        return shape

    @property
    def edges(self) -> list[int]:
        """Where the pose's parameters end, then the global layer's, and then each part's."""
        counts = (len(modes.vectors) for modes in (self.layers.poses, *self.layers.parts))
        return np.cumsum([POSE_COUNT, *counts]).tolist()

    def _segments(self, only_largest: bool) -> list[ParameterBlock]:
        edges, all_parts = self.edges, range(len(self.layers.parts))
        segments = [ParameterBlock(np.arange(POSE_COUNT), all_parts)]
        moved = [all_parts, *([part] for part in all_parts)]
        for first, stop, parts in zip(edges, edges[1:], moved, strict=False):
            firsts = range(first, stop, SEGMENT_SIZE)[: 1 if only_largest else None]
            segments += [
                ParameterBlock(np.arange(i, min(i + SEGMENT_SIZE, stop)), parts) for i in firsts
            ]
        return segments


def cross_validate(layers: Layers, examples: Sequence[Example], starts: Array) -> Array:
    """Each example's fit from its start, by an energy made from the other folds."""
    layout, fits = layers.layout, np.empty_like(starts)
    for fold in range(FOLDS):
        others = [example for index, example in enumerate(examples) if index % FOLDS != fold]
        own = fit_layers(layout, others)
        energy = Energy.fit(own, Samples(layout, own.mean, others))
        for index in range(fold, len(examples), FOLDS):
            fits[index] = energy.search(examples[index].frame, starts[index])
    return fits


class _Terms:
    """The energy in one crop."""

    def __init__(self, energy: Energy, view: View, read: Reader, scale: int) -> None:
        self._layers = layers = energy.layers
        self._evidence, self._read, self._edges = energy.evidence[scale], read, energy.edges
        mean = layers.mean[view.anchors]
        self._centre, self._centre_px = complex(mean.mean()), complex(view.anchored.mean())
        self._unit_px = pose_between(mean, view.anchored)[0].item()

    def placed(self, parameters: Floats, parts: Sequence[int]) -> list[tuple[Array, float]]:
        """Each part's points in the crop, and how far it has turned."""
        edges = self._edges
        shift, turn = parameters[:POSE_COUNT].view(complex) * (SHIFT, TURN)
        factor = self._unit_px * np.exp(turn)
        origin = self._centre_px + self._unit_px * shift - factor * self._centre
        factors, centres, angles = self._layers.part_poses(parameters[edges[0] : edges[1]])
        found = []
        for part in parts:
            local = self._layers.part_shape(part, parameters[edges[part + 1] : edges[part + 2]])
            points = (local * factors[part] + centres[part]) * factor + origin
            found.append((points, angles[part] + turn.imag))
        return found

    def total(self, parameters: Floats, parts: Sequence[int]) -> float:
        """Equation 15. In standard deviations, the internal terms of both layers are one sum."""
        weights = parameters[POSE_COUNT:]
        external = sum(
            self._evidence[part].distance_squared(self._read(part, *placed))
            for part, placed in zip(parts, self.placed(parameters, parts), strict=True)
        )
        return float(weights @ weights) + EXTERNAL_WEIGHT * external


def _view(layers: Layers) -> View:
    return View.around(layers.mean, layers.layout.points, *SCALE_PX)
