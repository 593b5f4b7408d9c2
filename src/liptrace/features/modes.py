"""The features of Xu et al.: each part's mode weights, and the parts' scale, angle and position."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.geometry import as_xy
from liptrace.core.weights import calibration
from liptrace.faces.shape.layers import Modes, as_reals, normalised, part_pose
from liptrace.faces.shape.layout import PartLayout
from liptrace.faces.shape.spacing import respaced

if TYPE_CHECKING:
    from liptrace.faces.shape.model import ShapeModel

PART_POSE_NAMES = ("scale", "angle", "x", "y")


@dataclass(frozen=True, eq=False)
class PartModes:
    """The principal modes of each of a layout's parts."""

    layout: PartLayout
    modes: tuple[Modes, ...]

    @classmethod
    def of(cls, layout: PartLayout, model: "ShapeModel | None") -> "PartModes":
        """A shape model's own modes, or else those that were fitted for the default tracker."""
        if model:
            return cls(layout, model.layers.parts)
        return cls.from_json({"layout": layout.to_json(), "modes": calibration("modes")})

    def to_json(self) -> dict[str, Any]:
        pairs = zip(self.layout.parts, self.modes, strict=True)
        modes = {part.name: [each.tolist() for each in modes] for part, modes in pairs}
        return {"layout": self.layout.to_json(), "modes": modes}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "PartModes":
        layout = PartLayout.from_json(saved["layout"])
        modes = (Modes(*map(np.array, saved["modes"][part.name])) for part in layout.parts)
        return cls(layout, tuple(modes))

    def weights(self, shapes: Array) -> Floats:
        """Equation 9: (n, points) shapes to (n, modes) standard deviations, part after part."""
        shapes = np.array([respaced(self.layout, shape) for shape in shapes])
        with np.errstate(invalid="ignore", divide="ignore"):
            rows = [as_reals(normalised(shapes[:, part.points])) for part in self.layout.parts]
        return np.hstack([modes.weights(row) for modes, row in zip(self.modes, rows, strict=True)])

    def poses(self, shapes: Array) -> Floats:
        """Equation 13: (n, points) shapes to (n, parts, 4), as in `PART_POSE_NAMES`, in degrees."""
        factors, centres = part_pose(shapes[:, [part.references for part in self.layout.parts]])
        return np.concatenate([abs(factors), np.angle(factors, True), as_xy(centres[..., 0])], -1)

    def rebuild(self, weights: Floats, poses: Floats) -> Floats:
        """(n, points, 2) from (n, modes) and (n, 4 * parts); NaN for points that are in no part."""
        shapes = np.full((len(weights), self.layout.scheme.point_count), complex(np.nan, np.nan))
        edges = np.cumsum([len(modes.deviations) for modes in self.modes])[:-1]
        pieces = np.hsplit(weights, edges), np.hsplit(poses, len(self.modes))
        for part, modes, own, pose in zip(self.layout.parts, self.modes, *pieces, strict=True):
            scale, angle_deg, x, y = pose.T[..., None]
            factor = scale * np.exp(1j * np.radians(angle_deg))
            shapes[:, part.points] = modes.at(own).view(complex) * factor + x + 1j * y
        return as_xy(shapes)
