"""What the tracker asks of a face model."""

import math
from dataclasses import dataclass
from typing import Protocol

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame
from liptrace.core.scheme import PointScheme
from liptrace.faces.crops import Pose


@dataclass(frozen=True, slots=True)
class Fit:
    """One face in one frame. `points` is (points, 2), with NaN lips while the mouth is hidden.

    `revisions` is (frames, points, 2), to be added to the points of the frames just before.
    `is_matched` says that the model has seen the face look as it did before. `yaw_deg` and
    `visible` are as in `Track`; without `visible`, every point that is not NaN is.
    """

    points: Floats
    confidence: float
    pose: Pose
    revisions: Floats | None = None
    is_matched: bool = False
    yaw_deg: float = math.nan
    visible: Array | None = None


class FaceModel(Protocol):
    scheme: PointScheme

    def find(self, frame: Frame, known: list[Pose], *, thorough: bool) -> list[Fit]:
        """The faces other than the known ones. Only a thorough search must find the smallest."""

    def follow(self, frame: Frame, previous: Fit) -> Fit | None:
        """The face of the frame before, or None where it is lost."""
