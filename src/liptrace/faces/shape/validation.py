"""How well each labelled face is fitted by a model that was trained without it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.faces.shape.layers import part_pose
from liptrace.faces.shape.layout import Layout

# Labels look wrong where a part is missed by this many times its usual error, and by this much.
SUSPECT_RATIO = 3.0
SUSPECT_PERCENT = 5.0
# Shapes further apart than this, in radians of Procrustes distance, are not the same points.
MOST_SHAPE_DISTANCE = 0.7


def is_plausible(layout: Layout, shapes: Array) -> Array:
    """(faces,): false for points in so wrong an order that they would spoil the mean."""
    units = shapes[:, layout.points] - shapes[:, layout.points].mean(axis=1, keepdims=True)
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    likeness = np.abs(units @ units.conj().T)
    is_near = likeness[np.median(likeness, axis=1).argmax()] > np.cos(MOST_SHAPE_DISTANCE)
    # With no majority, there is no telling which are the wrong ones.
    return is_near if is_near.mean() > 0.5 else np.ones_like(is_near)


class Verdict(NamedTuple):
    """A face's number, and the part that is worst fitted for its kind."""

    face: int
    part: str
    error_percent: float
    looks_wrong: bool


@dataclass(frozen=True, eq=False)
class Validation:
    """`labelled` and `fitted` are (faces, points), in the order of the training set.

    `is_used` is false for faces that were left out of training as implausible.
    """

    layout: Layout
    labelled: Array
    fitted: Array
    is_used: Array

    @property
    def unit(self) -> str:
        if self.layout.scheme.has("eye_corners"):
            return "the eye distance"
        return f"the width of '{self.layout.main_part.name}'"

    @property
    def errors_percent(self) -> Floats:
        """(faces, parts): the fitted points' mean distance from the labels, in % of `unit`."""
        ends = self.layout.scheme.roles.get("eye_corners", self.layout.main_part.references)
        lengths = np.abs(part_pose(self.labelled[:, list(ends)])[0])
        misses = 100 * np.abs(self.fitted - self.labelled) / np.maximum(lengths, 1)
        return np.column_stack([misses[:, p.points].mean(axis=1) for p in self.layout.parts])

    @property
    def median_percent(self) -> dict[str, float]:
        medians = np.median(self.errors_percent, axis=0).tolist()
        return {part.name: m for part, m in zip(self.layout.parts, medians, strict=True)}

    def worst_first(self) -> list[Verdict]:
        errors = self.errors_percent
        excess = errors / np.maximum(SUSPECT_RATIO * np.median(errors, axis=0), SUSPECT_PERCENT)
        looks_wrong = ((excess.max(axis=1) > 1) | ~self.is_used).tolist()
        verdicts = [
            Verdict(
                face, self.layout.parts[part].name, float(errors[face, part]), looks_wrong[face]
            )
            for face, part in enumerate(excess.argmax(axis=1))
        ]
        return sorted(verdicts, key=lambda one: (not one.looks_wrong, -excess[one.face].max()))
