"""Turns `model=` and `box=` into the face model that a scan uses."""

import math
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from liptrace.core.errors import AnyPath, InputError, UsageError
from liptrace.core.scheme import PointScheme
from liptrace.faces.boxes import Box
from liptrace.faces.learned import LearnedModel
from liptrace.faces.model import FaceModel
from liptrace.faces.mouth_alone import MouthAloneModel
from liptrace.faces.shape.layout import BUILT_IN, PartLayout
from liptrace.media.info import MediaInfo

if TYPE_CHECKING:
    from liptrace.faces.shape.model import ShapeModel

Model: TypeAlias = "ShapeModel | AnyPath"
LEAST_BOX_PX = 8


@dataclass(frozen=True)
class ModelChoice:
    """`path` is the shape model's file, where it came from one."""

    shape_model: "ShapeModel | None" = None
    path: str | None = None
    box: Box | None = None
    keeps_bad_fits: bool = False

    @classmethod
    def of(cls, model: "Model | None", box: Box | None) -> "ModelChoice":
        box = None if box is None else _checked(box)
        if not isinstance(model, str | os.PathLike):
            return cls(model, None, box)
        from liptrace.faces.shape.model import ShapeModel

        return cls(ShapeModel.load(model), os.fspath(model), box)

    @property
    def layout(self) -> PartLayout:
        if self.shape_model:
            return self.shape_model.layers.layout
        return BUILT_IN[(MouthAloneModel if self.box else LearnedModel).scheme.name]

    @property
    def scheme(self) -> PointScheme:
        return self.layout.scheme

    @property
    def settings(self) -> dict[str, Any]:
        """What a saved result records of it."""
        return {
            "model": self.shape_model and (self.path or repr(self.shape_model)),
            "box": self.box,
        }

    def require_lips(self) -> None:
        for role in ("outer_upper_lip", "outer_lower_lip"):
            self.scheme.role(role)

    def face_model(self, info: MediaInfo, *, every_frame: bool = False) -> FaceModel:
        """`every_frame` places all the points in each frame, and not only the lips."""
        width, height = info.require_video().size
        if box := self.box:
            x0, y0, x1, y1 = box
            if not (0 <= x0 + x1 <= 2 * width and 0 <= y0 + y1 <= 2 * height):
                raise InputError(info.path, f"the box lies outside its {width}x{height} pixels")
        if not self.shape_model:
            if box:
                return MouthAloneModel(box)
            return LearnedModel(is_still=info.is_photo, every_frame=every_frame)
        from liptrace.faces.shape.follower import ShapeFollower

        return ShapeFollower(self.shape_model, box, keeps_bad_fits=self.keeps_bad_fits)


DEFAULT_CHOICE = ModelChoice()


def _checked(box: Box) -> Box:
    if len(box) == 4:
        x0, y0, x1, y1 = map(float, box)
        if LEAST_BOX_PX <= x1 - x0 < math.inf and 0 < y1 - y0 < math.inf:
            return x0, y0, x1, y1
    corners = "its top left and bottom right corners, x0, y0, x1, y1"
    raise UsageError(f"a box is {corners}, at least {LEAST_BOX_PX} pixels wide; not {tuple(box)}")
