"""The learned mouth net by itself, for a close-up of lips in a box that the user gives."""

import numpy as np

from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex
from liptrace.core.scheme import IBUG_68, IBUG_LIPS_20
from liptrace.faces.boxes import Box, poses_in, steadied
from liptrace.faces.crops import LIPS, Pose
from liptrace.faces.learned import MOST_PASSES, LearnedModel
from liptrace.faces.model import Fit

MOUTH_WIDTH_EYE_DISTANCES = 0.58
# No face vouches for these lips, so it takes more to believe in them: a high confidence,
# and the same answer, within this many eye distances, from most starts.
START_CONFIDENCE = 0.75
AGREEING_STARTS, AGREEMENT = 3, 0.05


class MouthAloneModel(LearnedModel):
    scheme = IBUG_LIPS_20

    def __init__(self, box: Box) -> None:
        self._box = box

    def find(self, frame: Frame, known: list[Pose], *, thorough: bool) -> list[Fit]:
        fits = []
        for pose in [] if known else poses_in(self._box, 0, MOUTH_WIDTH_EYE_DISTANCES):
            fit = self._read(frame, pose)
            for _ in range(MOST_PASSES):
                fit = fit and self._read(frame, fit.pose)
            if fit and fit.confidence > START_CONFIDENCE:
                fits.append(fit)
        for fit in sorted(fits, key=lambda fit: -fit.confidence):
            apart_px = np.abs(np.array([other.pose for other in fits]) - fit.pose).max(axis=1)
            if (apart_px < AGREEMENT * abs(fit.pose.across)).sum() >= AGREEING_STARTS:
                return [fit]
        return []

    def follow(self, frame: Frame, previous: Fit) -> Fit | None:
        if not (fit := self._read(frame, previous.pose)):
            return None
        across = steadied(fit.pose.across, previous.pose.across)
        return Fit(fit.points, fit.confidence, Pose(fit.pose.centre, across))

    def _read(self, frame: Frame, pose: Pose) -> Fit | None:
        at_centre = np.tile([pose.centre.real, pose.centre.imag], (IBUG_68.point_count, 1))
        fit = self._add_lips(frame, at_centre, pose)
        lips = as_complex(fit.points[LIPS])
        left, *_, right = lips[self.scheme.role("outer_upper_lip")].tolist()
        if not abs(right - left) > 1:
            return None
        pose = Pose(complex(lips.mean()), (right - left) / MOUTH_WIDTH_EYE_DISTANCES)
        return Fit(fit.points[LIPS], fit.confidence, pose)
