"""How well each labelled face is fitted by a model that was trained without it."""

from dataclasses import dataclass

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.faces.shape.layers import part_pose
from liptrace.faces.shape.layout import Layout

# Labels look wrong where a part is missed by this many times its usual error, and by this much.
SUSPECT_RATIO = 3.0
SUSPECT_PERCENT = 5.0


@dataclass(frozen=True, eq=False)
class Validation:
    """`labelled` and `fitted` are (faces, points), in the order of the training set."""

    layout: Layout
    labelled: Array
    fitted: Array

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

    def worst_first(self) -> list[tuple[int, str, float, bool]]:
        """Each face's number, its worst part, the error there, and whether it looks mislabelled."""
        errors = self.errors_percent
        excess = errors / np.maximum(SUSPECT_RATIO * np.median(errors, axis=0), SUSPECT_PERCENT)
        faces = np.argsort(-excess.max(axis=1), kind="stable").tolist()
        return [
            (
                face,
                self.layout.parts[part].name,
                float(errors[face, part]),
                bool(excess[face, part] > 1),
            )
            for face, part in zip(faces, excess.argmax(axis=1)[faces], strict=True)
        ]
