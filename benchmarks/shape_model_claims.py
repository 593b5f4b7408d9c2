"""The paper's three claims, each measured by changing one thing in its energy method."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from benchmarks.run import Table
from liptrace.core.arrays import Array, Floats
from liptrace.faces.shape.energy import (
    Energy,
    Objective,
    ParameterBlock,
    Reader,
    Sensor,
    pyramid_sensor,
    segmental_simplex,
)
from liptrace.faces.shape.examples import Example, fit_layers
from liptrace.faces.shape.layers import Layers
from liptrace.faces.shape.layout import Part, PartLayout
from liptrace.faces.shape.pyramid import SCALES, sample
from liptrace.faces.shape.samples import Samples

PROFILE_STEPS = np.arange(-4, 5)
ErrorOf = Callable[[Array, Example], float]
Measured = tuple[str, str, int]


def claim_rows(
    layout: PartLayout, trained: Sequence[Example], tested: Sequence[Example], error_of: ErrorOf
) -> Table:
    def measure(energy: Energy, faces: Sequence[Example], plain_budget: float = 0) -> Measured:
        simplex = _CountingSimplex(plain_budget)
        starts = (f.detected.centre + f.detected.across * energy.layers.mean for f in faces)
        pairs = zip(faces, starts, strict=True)
        errors = [error_of(energy.search(f.frame, start, simplex), f) for f, start in pairs]
        return (
            f"{np.median(errors):.2f}",
            f"{np.mean(errors):.2f}",
            simplex.evaluations // len(faces),
        )

    yield "", "Median error", "Mean error", "Evaluations", "Median error, changed lighting"
    layers = fit_layers(layout, trained)
    paper, relit = _energy(layers, trained), [_relit(face, n) for n, face in enumerate(tested)]
    *errors, evaluations = measure(paper, tested)
    yield "The paper's method", *errors, evaluations, measure(paper, relit)[0]
    lines = tuple(line for part in layout.parts for line in part.lines)
    flat = replace(layout, parts=(Part("face", lines, layout.scheme.roles["eye_corners"]),))
    yield "One flat model", *measure(_energy(fit_layers(flat, trained), trained), tested)
    for name, is_normalised in (("Grey profiles", False), ("Grey profiles, normalised", True)):
        grey = _energy(layers, trained, partial(_profile_sensor, layers, is_normalised))
        yield name, *measure(grey, tested), measure(grey, relit)[0]
    for name, times in (("Plain simplex", 1), ("Plain simplex, for twice as long", 2)):
        yield name, *measure(paper, tested, times * evaluations)


class _CountingSimplex:
    """With a budget, one simplex moves all parameters, and gets a third of it at each scale."""

    def __init__(self, plain_budget: float) -> None:
        self._plain_budget = plain_budget
        self.evaluations = 0

    def __call__(
        self, objective: Objective, start: Floats, segments: Sequence[ParameterBlock]
    ) -> Floats:
        def counted(parameters: Floats, parts: Sequence[int]) -> float:
            self.evaluations += 1
            return objective(parameters, parts)

        if not self._plain_budget:
            return segmental_simplex(counted, start, segments)
        whole = ParameterBlock(
            np.concatenate([one.parameters for one in segments]), segments[0].parts
        )
        each = self._plain_budget / SCALES / len(whole.parameters)
        return segmental_simplex(counted, start, [whole], each)


def _energy(layers: Layers, examples: Sequence[Example], sensor: Sensor = pyramid_sensor) -> Energy:
    return Energy.fit(layers, Samples(layers.layout, layers.mean, examples), sensor)


def _profile_sensor(layers: Layers, is_normalised: bool, crop: Floats, scale: int) -> Reader:
    """Luettin's evidence: grey values along each point's normal."""
    maps = cv2.GaussianBlur(crop, (0, 0), 2**scale / 2)[None, ..., None]
    tangents = np.ones_like(layers.mean)
    for line in (list(line) for part in layers.layout.parts for line in part.lines):
        tangents[line] = np.gradient(layers.mean[line])
    steps = 1j * (tangents / np.abs(tangents))[:, None] * PROFILE_STEPS * 2**scale

    def read(part: int, points: Array, angle: float) -> Floats:
        places = points[:, None] + steps[layers.layout.parts[part].points] * np.exp(1j * angle)
        values = sample(maps, places.reshape(1, -1)).reshape(places.shape)
        if is_normalised:
            values = values - values.mean(axis=1, keepdims=True)
            values /= values.std() + 1
        return values.ravel()

    return read


def _relit(face: Example, seed: int) -> Example:
    """Another gamma, and light that falls by half or more across the face."""
    random, (centre, across) = np.random.default_rng(seed), face.detected
    rows, columns = np.indices(face.frame.luma.shape)
    (x, y, _), scale = (
        face.frame.to_stored @ (centre.real, centre.imag, 1),
        face.frame.to_stored[0, 0],
    )
    offsets = (columns - x + 1j * (rows - y)) / abs(across * scale)
    light = 0.6 + 0.4 * np.tanh(2 * (offsets * np.exp(2j * np.pi * random.random())).real)
    luma = 255 * light * (face.frame.luma / 255) ** 2 ** random.uniform(-1, 1)
    return replace(face, frame=replace(face.frame, luma=np.rint(luma).astype(np.uint8)))
