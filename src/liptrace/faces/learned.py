"""The default face model: one small net places the parts, and another reads the mouth."""

import math

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.frame import Frame
from liptrace.core.geometry import transform
from liptrace.core.scheme import IBUG_68
from liptrace.core.weights import calibration, network
from liptrace.faces.crops import (
    FACE_CROP_PX,
    LIPS,
    MOUTH_CROP_PX,
    Pose,
    face_crop_matrix,
    mouth_centre,
    mouth_crop_matrix,
    pose_of,
)
from liptrace.faces.detector import detect, same_face
from liptrace.faces.model import Fit

# It takes more to believe in a new face than to keep one.
START_LOGIT = 2.5
KEEP_LOGIT = -1.5
SEEN_LOGIT = -0.5
# A crop that was further off than this, in eye distances, is cut again around the answer.
SETTLED = 0.1
MOST_PASSES = 3
SMALLEST_EYE_DISTANCE_PX = 10


class LearnedModel:
    scheme = IBUG_68

    def find(self, frame: Frame, known: list[Pose], *, thorough: bool) -> list[Fit]:
        fits: list[Fit] = []
        taken = list(known)
        for candidate in detect(frame, skipped_levels=0 if thorough else 1):
            if any(same_face(candidate, pose) for pose in taken):
                continue
            first = self._place_parts(frame, candidate, KEEP_LOGIT)
            placed = first and self._place_parts(frame, first[1], START_LOGIT)
            if placed and not any(same_face(placed[1], pose) for pose in taken):
                fits.append(self._add_lips(frame, *placed))
                taken.append(placed[1])
        return fits

    def follow(self, frame: Frame, previous: Fit) -> Fit | None:
        placed = self._place_parts(frame, previous.pose, KEEP_LOGIT)
        return self._add_lips(frame, *placed) if placed else None

    def _place_parts(
        self, frame: Frame, pose: Pose, least_logit: float
    ) -> tuple[Floats, Pose] | None:
        for _ in range(MOST_PASSES):
            matrix = face_crop_matrix(pose)
            in_crop, logits = network("face")(frame.crop(matrix, FACE_CROP_PX)[None, None])
            if logits[0] < KEEP_LOGIT:
                return None
            points = transform(matrix, in_crop[0])
            before, pose = pose, pose_of(points)
            moved = abs(pose.centre - before.centre) + abs(pose.across - before.across) / 2
            if moved < SETTLED * abs(pose.across):
                break
        is_sound = abs(pose.across) >= SMALLEST_EYE_DISTANCE_PX and _inside(frame, pose.centre)
        return (points, pose) if is_sound and logits[0] >= least_logit else None

    def _add_lips(self, frame: Frame, points: Floats, pose: Pose) -> Fit:
        centre = mouth_centre(points)
        lips, log_error, seen_logit = read_mouth(frame, centre, pose.across)
        if not _inside(frame, centre):
            seen_logit = -20.0
        points[LIPS] = lips if seen_logit > SEEN_LOGIT else np.nan
        slope, intercept = calibration("mouth")["accurate_logit"]
        return Fit(points, _sigmoid(seen_logit) * _sigmoid(slope * log_error + intercept), pose)


def read_mouth(frame: Frame, centre: complex, across: complex) -> tuple[Floats, float, float]:
    """The (20, 2) lip points, the log of their expected error, and the logit of being seen."""
    matrix = mouth_crop_matrix(centre, across)
    in_crop, quality = network("mouth")(frame.crop(matrix, MOUTH_CROP_PX)[None, None])
    log_error, seen_logit = quality[0].tolist()
    return transform(matrix, in_crop[0]), log_error, seen_logit


def _inside(frame: Frame, point: complex) -> bool:
    return 0 <= point.real < frame.size[0] and 0 <= point.imag < frame.size[1]


def _sigmoid(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2
