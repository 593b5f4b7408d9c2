"""Many training samples from a few faces: stretched and mirrored copies, and wrong shapes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex, as_xy
from liptrace.faces.crops import Pose
from liptrace.faces.shape.examples import Example
from liptrace.faces.shape.layers import aligned, bounds, pose_between
from liptrace.faces.shape.layout import PartLayout

SAMPLES_PER_FACE, FEWEST_SAMPLES, MOST_SAMPLES = 8, 1100, 2400
# How far the mean shape may be from its own mirror image, as a share of its spread.
MOST_ASYMMETRY = 0.15
STRETCH = 0.05
# Standard deviations of a start's error: in eye distances, and for `TURN` in radians and log scale.
SHIFT, BEND, TURN = 0.06, 0.02, 0.06
# How far a bend reaches, as a share of the shape's extent.
BEND_REACH = 0.2
RIDGE = 0.5


class Samples:
    """A run of `copies` samples for each example. The first of a run is the example itself."""

    def __init__(self, layout: PartLayout, mean: Array, examples: Sequence[Example]) -> None:
        self.mean = mean
        self.random = np.random.default_rng(0)
        total = min(max(SAMPLES_PER_FACE * len(examples), FEWEST_SAMPLES), MOST_SAMPLES)
        self.copies = max(total // len(examples), 2)
        order = mirror_order(layout, mean) if layout.mirror else None
        made = [
            self._varied(example, order if copy % 2 else None)
            if copy
            else (example.frame, example.shape)
            for example in examples
            for copy in range(self.copies)
        ]
        self.frames = [frame for frame, _ in made]
        self.truths = np.array([shape for _, shape in made])

    def starts(self, layout: PartLayout, detected: Sequence[Pose | None]) -> Array:
        """The mean face on each example: at the detector's pose, or else about as far off."""
        own = np.array(layout.points)
        factors, shifts = pose_between(
            self.mean[own], self.roughened(own, 1.0)[:: self.copies, own]
        )
        guesses = map(Pose, shifts[:, 0], factors[:, 0])
        poses = [pose or guess for pose, guess in zip(detected, guesses, strict=True)]
        return np.array([pose.centre + pose.across * self.mean for pose in poses])

    def roughened(self, anchors: Array, level: float | Floats) -> Array:
        """The true shapes, made wrong. At level 1 they are as wrong as a detector's start.

        The errors are drawn afresh. Those that earlier steps really leave are the same in all of a
        face's copies, and would teach the next step to recognise the person.
        """
        count, random = len(self.truths), self.random
        centre, extent = bounds(self.mean[anchors])
        mean = self.mean - centre
        factors, shifts = pose_between(mean[anchors], self.truths[:, anchors])
        own = (self.truths - shifts) / factors
        others = mean + random.random((count, 1)) * (random.permutation(own) - mean)
        slack = np.sqrt(level)
        shapes = own + np.minimum(2 * slack * random.random((count, 1)), 1) * (others - own)
        # Smooth bends teach movements that none of the labelled shapes shows.
        nearness = np.exp(-0.5 * np.abs((mean[:, None] - mean) / (BEND_REACH * extent)) ** 2)
        bends = self._noise(len(mean)) @ (nearness / np.linalg.norm(nearness, axis=0))
        shapes = (shapes + BEND * slack * bends) * np.exp(TURN * slack * self._noise())
        return (shapes + SHIFT * level * self._noise()) * factors + shifts

    def _noise(self, width: int = 1) -> Array:
        return self.random.normal(size=(len(self.truths), 2 * width)).view(complex)

    def _varied(self, example: Example, mirrored_order: Array | None) -> tuple[Frame, Array]:
        matrix = np.eye(3)
        matrix[:2, :2] += self.random.normal(0, STRETCH, (2, 2))
        shape = example.shape
        if mirrored_order is not None:
            matrix[0] *= -1
            shape = shape[mirrored_order]
        frame = replace(example.frame, to_stored=example.frame.to_stored @ np.linalg.inv(matrix))
        return frame, as_complex(as_xy(shape) @ matrix[:2, :2].T)


def mirror_order(layout: PartLayout, mean: Array) -> Array | None:
    """Which point each one becomes in a mirror; None where the labels are not symmetric."""
    from scipy.optimize import linear_sum_assignment

    own = layout.points
    centred = mean - mean[own].mean()
    flipped = -centred.conj()
    order = np.arange(len(mean))
    # Points of no part pair only with each other.
    for group in (np.array(own), np.setdiff1d(order, own)):
        costs = np.abs(centred[group, None] - flipped[group]) ** 2
        order[group] = group[linear_sum_assignment(costs)[1]]
    misses = aligned(layout, flipped[order], centred)[own] - centred[own]
    is_symmetric = np.linalg.norm(misses) < MOST_ASYMMETRY * np.linalg.norm(centred[own])
    return order if is_symmetric and (order[order[own]] == own).all() else None


def held_out_ridge(inputs: Floats, targets: Floats, copies: int) -> tuple[Floats, Floats]:
    """Ridge weights, and what each run of `copies` rows is given by a fit to the other rows."""
    from scipy.linalg import lapack

    targets = targets.astype(np.float32)
    kernel = inputs @ inputs.T
    kernel[np.diag_indices_from(kernel)] += RIDGE * inputs.var(axis=0).sum() + 1e-2
    # The kernel's inverse is root.T @ root, and only its diagonal blocks are needed.
    factor, _ = lapack.spotrf(kernel.T, lower=True, overwrite_a=True)
    root, _ = lapack.strtri(factor, lower=True, overwrite_c=True)
    duals = root.T @ (root @ targets)
    strips = root.T.reshape(-1, copies, len(root))
    blocks = strips @ strips.transpose(0, 2, 1)
    misses = np.linalg.solve(blocks, duals.reshape(len(blocks), copies, -1))
    return inputs.T @ duals, targets - misses.reshape(targets.shape)
