"""The learned mouth net by itself, for a close-up of lips in a box that the user gives."""

import numpy as np

from liptrace.core.frame import Frame
from liptrace.core.geometry import as_xy
from liptrace.core.scheme import IBUG_LIPS_20
from liptrace.faces.boxes import Box, poses_in, steadied
from liptrace.faces.crops import Pose
from liptrace.faces.learned import MOST_PASSES
from liptrace.faces.model import Fit
from liptrace.faces.mouth import read_mouth

MOUTH_WIDTH_EYE_DISTANCES = 0.58
# No face vouches for these lips, so it takes more to believe in them: a high confidence,
# and the same answer, within this many eye distances, from most starts.
START_CONFIDENCE = 0.75
AGREEING_STARTS, AGREEMENT = 3, 0.05


class MouthAloneModel:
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
        mouth = read_mouth(frame, *pose)
        lips = mouth.points
        left, *_, right = lips[self.scheme.role("outer_upper_lip")].tolist()
        if not mouth.is_seen or abs(right - left) <= 1:
            return None
        pose = Pose(complex(lips.mean()), (right - left) / MOUTH_WIDTH_EYE_DISTANCES)
        return Fit(as_xy(lips), mouth.confidence, pose)
