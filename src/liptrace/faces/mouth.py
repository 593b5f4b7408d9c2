"""The network that reads the mouth from a crop in colour."""

from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array, sigmoid
from liptrace.core.frame import Frame
from liptrace.core.weights import calibration, network
from liptrace.faces.crops import LIPS, MOUTH_CROP_PX, colour_crop, in_picture, mouth_crop_matrix
from liptrace.faces.mean_face import MIRROR_68

SEEN_LOGIT = -0.5
MIRROR = np.array([[-1, 0, MOUTH_CROP_PX[0] - 1], [0, 1, 0], [0, 0, 1]])
MIRRORED_ORDER = MIRROR_68[LIPS] - LIPS.start
# The scales and tilts of the crops that a careful reading averages, each also mirrored.
CAREFUL_VIEWS = (0.9 + 0j,)
# A face from the side is harder, and is also read with more of its outline.
SIDE_VIEWS, SIDE_YAW_DEG = (0.88 + 0.05j, 0.96 - 0.05j, 1.04 + 0.06j, 1.12 - 0.06j), 45
# A crop that was further than this from the mouth's centre, in eye distances, is cut again.
OFF_CENTRE = 0.04


class Mouth(NamedTuple):
    """`points` is (20,) of x + iy, and `shown_logits` (20,) that nothing covers each."""

    points: Array
    log_error: float
    seen_logit: float
    shown_logits: Array

    @property
    def centre(self) -> complex:
        return sum(self.points[:12].tolist()) / 12

    @property
    def is_seen(self) -> bool:
        return self.seen_logit > SEEN_LOGIT

    @property
    def confidence(self) -> float:
        slope, intercept = calibration("mouth")["accurate_logit"]
        return float(sigmoid(self.seen_logit) * sigmoid(slope * self.log_error + intercept))


def read_mouth(frame: Frame, centre: complex, across: complex, *, mirrored: bool = False) -> Mouth:
    matrix = mouth_crop_matrix(centre, across)
    if mirrored:
        matrix = matrix @ MIRROR
    in_crop, quality = network("mouth")(*colour_crop(frame, matrix, MOUTH_CROP_PX))
    points = in_picture(in_crop, matrix)
    log_error, seen_logit = quality[0, :2].tolist()
    if not frame.holds(centre):
        seen_logit = -20.0
    if mirrored:
        return Mouth(points[MIRRORED_ORDER], log_error, seen_logit, quality[0, 2 + MIRRORED_ORDER])
    return Mouth(points, log_error, seen_logit, quality[0, 2:])


def read_mouth_carefully(frame: Frame, centre: complex, across: complex, yaw_deg: float) -> Mouth:
    """The mean of several readings, whose errors partly cancel."""
    readings: list[Mouth] = []
    for view in SIDE_VIEWS if abs(yaw_deg) > SIDE_YAW_DEG else CAREFUL_VIEWS:
        for mirrored in (False, True):
            mouth = read_mouth(frame, centre, across * view, mirrored=mirrored)
            if abs(mouth.centre - centre) > OFF_CENTRE * abs(across):
                mouth = read_mouth(frame, mouth.centre, across * view, mirrored=mirrored)
            readings.append(mouth)
            centre = mouth.centre
    return Mouth._make(sum(values) / len(readings) for values in zip(*readings, strict=True))
