"""How well each labelled face is fitted by a model that was trained without it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.faces.shape.examples import Example
from liptrace.faces.shape.layers import normalised, part_pose
from liptrace.faces.shape.layout import Part, PartLayout

# A fit disagrees with a part's labels if it misses by this many times the usual, and by this much.
SUSPECT_RATIO = 3.0
SUSPECT_PERCENT = 5.0
# Shapes further apart than this, in radians of Procrustes distance, are not the same points.
MOST_SHAPE_DISTANCE = 0.7
# An outline that encloses less than this, in squares of its part's width, may be flat by nature.
LEAST_ENCLOSED_AREA = 0.03
_FEWEST_TRACKED = 5


def is_plausible(layout: PartLayout, shapes: Array) -> Array:
    """(faces,): false for points in so wrong an order that they would spoil the mean."""
    units = shapes[:, layout.points] - shapes[:, layout.points].mean(axis=1, keepdims=True)
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    likeness = np.abs(units @ units.conj().T)
    is_near = likeness[np.median(likeness, axis=1).argmax()] > np.cos(MOST_SHAPE_DISTANCE)
    is_near &= ~is_inside_out(layout, shapes).any(axis=1)
    # With no majority, there is no telling which are the wrong ones.
    return is_near if is_near.mean() > 0.5 else np.ones_like(is_near)


def is_inside_out(layout: PartLayout, shapes: Array) -> Array:
    """(faces, parts): whether an outline runs the other way round than in most faces.

    That is so where an upper and a lower line are swapped, or where left and right are. Such labels
    lie on the right edges, so the distance from a fit hardly shows them.
    """
    found = np.zeros((len(shapes), len(layout.parts)), bool)
    for number, part in enumerate(layout.parts):
        own = np.zeros_like(shapes)
        own[:, part.points] = normalised(shapes[:, part.points])
        for outline in _closed_outlines(part):
            areas = (own[:, outline].conj() * np.roll(own[:, outline], -1, 1)).imag.sum(axis=1) / 2
            if abs(usual := np.median(areas)) > LEAST_ENCLOSED_AREA:
                found[:, number] |= np.sign(usual) * areas < -LEAST_ENCLOSED_AREA
    return found


def _closed_outlines(part: Part) -> list[list[int]]:
    """Each line that ends where it starts, and each two lines with the same ends."""
    outlines = [list(line) for line in part.lines if line[0] == line[-1]]
    for first, second in combinations(part.lines, 2):
        if first[0] != first[-1] and {first[0], first[-1]} == {second[0], second[-1]}:
            outlines.append([*first, *(second if second[0] == first[-1] else second[::-1])])
    return outlines


def points_from_tracker(examples: Sequence[Example]) -> Array:
    """(faces, points): each label as the default tracker would place it; NaN where it cannot.

    A point keeps its usual offset from the nearest of the tracker's 68, so any scheme will do.
    """
    placed = np.full((len(examples), len(examples[0].shape)), complex(np.nan))
    found = [
        (number, each.shape, each.tracked, each.detected.centre, each.detected.across)
        for number, each in enumerate(examples)
        if each.detected and each.tracked is not None and np.isfinite(each.tracked).all()
    ]
    if len(found) >= _FEWEST_TRACKED:
        numbers, labelled, tracked, centres, sizes = map(np.array, zip(*found, strict=True))
        centres, sizes = centres[:, None], sizes[:, None]
        ours, theirs = (_median((shapes - centres) / sizes) for shapes in (labelled, tracked))
        nearest = tracked[:, np.abs(ours[:, None] - theirs).argmin(axis=1)]
        placed[numbers] = nearest + sizes * _median((labelled - nearest) / sizes)
    return placed


def _median(shapes: Array) -> Array:
    return np.median(shapes.real, axis=0) + 1j * np.median(shapes.imag, axis=0)


class LabelCheck(NamedTuple):
    """A face's number, and the part that is worst fitted for its kind."""

    face: int
    part: str
    error_percent: float
    looks_wrong: bool


@dataclass(frozen=True, eq=False)
class Validation:
    """`labelled` and `fitted` are (faces, points), in the order of the training set.

    `tracked` is `points_from_tracker`. `is_used` is false for faces that were left out of training
    as implausible.
    """

    layout: PartLayout
    labelled: Array
    fitted: Array
    tracked: Array
    is_used: Array

    @property
    def unit(self) -> str:
        if self.layout.scheme.has("eye_corners"):
            return "the eye distance"
        return f"the width of '{self.layout.main_part.name}'"

    @property
    def errors_percent(self) -> Floats:
        """(faces, parts): the fitted points' mean distance from the labels, in % of `unit`."""
        return self._errors_percent(self.fitted)

    def _errors_percent(self, shapes: Array) -> Floats:
        ends = self.layout.scheme.roles.get("eye_corners", self.layout.main_part.references)
        lengths = np.abs(part_pose(self.labelled[:, list(ends)])[0])
        misses = 100 * np.abs(shapes - self.labelled) / np.maximum(lengths, 1)
        return np.column_stack([misses[:, p.points].mean(axis=1) for p in self.layout.parts])

    @property
    def median_percent(self) -> dict[str, float]:
        medians = np.median(self.errors_percent, axis=0).tolist()
        return {part.name: m for part, m in zip(self.layout.parts, medians, strict=True)}

    def worst_first(self) -> list[LabelCheck]:
        """Labels look wrong where both the model and the default tracker disagree with them.

        A model of 20 faces misses many an unusual one, so it alone would blame correct labels.
        """
        errors = self.errors_percent
        excess = np.fmin(_excess(errors), _excess(self._errors_percent(self.tracked)))
        excess[is_inside_out(self.layout, self.labelled)] = np.inf
        looks_wrong = ((excess.max(axis=1) > 1) | ~self.is_used).tolist()
        checks = [
            LabelCheck(
                face, self.layout.parts[part].name, float(errors[face, part]), looks_wrong[face]
            )
            for face, part in enumerate(excess.argmax(axis=1))
        ]
        return sorted(checks, key=lambda one: (not one.looks_wrong, -excess[one.face].max()))


def _excess(errors: Floats) -> Floats:
    """(faces, parts) errors over the most that correct labels would give."""
    known = errors[np.isfinite(errors).all(axis=1)]
    usual = np.median(known, axis=0) if len(known) else np.nan
    return errors / np.maximum(SUSPECT_RATIO * usual, SUSPECT_PERCENT)
