"""The learned model's second layer: a net that reads the mouth from a crop in colour."""

from typing import NamedTuple

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats, sigmoid
from liptrace.core.frame import Frame
from liptrace.core.weights import calibration, network
from liptrace.faces.crops import LIPS, MOUTH_CROP_PX, mouth_crop_matrix
from liptrace.faces.mean_face import MIRROR_68

SEEN_LOGIT = -0.5
# For each side of a pixel. More of them read a large face no better, and are paid for every frame.
MOST_SAMPLES, MOST_COLOUR_SAMPLES = 2, 1
MIRROR = np.array([[-1, 0, MOUTH_CROP_PX[0] - 1], [0, 1, 0], [0, 0, 1]])
MIRRORED_ORDER = MIRROR_68[LIPS] - LIPS.start
# The turns and scales of the crops that a careful reading averages, each also mirrored.
CAREFUL_VIEWS = (0.88 + 0.05j, 0.96 - 0.05j)
# A face from the side is also read with more of its outline.
SIDE_VIEWS, SIDE_YAW_DEG = (*CAREFUL_VIEWS, 1.04 + 0.06j, 1.12 - 0.06j), 45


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


def mouth_crop(
    frame: Frame, matrix: Floats, size: tuple[int, int] = MOUTH_CROP_PX
) -> tuple[Floats, Floats]:
    """A network's inputs: grey, and colour at half the size."""
    grey = frame.crop(matrix, size, MOST_SAMPLES)
    return grey[None, None], frame.colours(matrix, size, MOST_COLOUR_SAMPLES)[None]


def read_mouth(frame: Frame, centre: complex, across: complex, *, mirrored: bool = False) -> Mouth:
    matrix = mouth_crop_matrix(centre, across)
    if mirrored:
        matrix = matrix @ MIRROR
    in_crop, quality = network("mouth")(*mouth_crop(frame, matrix))
    points = cv2.transform(in_crop, matrix[:2]).view(np.complex64).ravel()
    log_error, seen_logit = quality[0, :2].tolist()
    if not frame.holds(centre):
        seen_logit = -20.0
    if mirrored:
        return Mouth(points[MIRRORED_ORDER], log_error, seen_logit, quality[0, 2 + MIRRORED_ORDER])
    return Mouth(points, log_error, seen_logit, quality[0, 2:])


def read_mouth_carefully(frame: Frame, centre: complex, across: complex, yaw_deg: float) -> Mouth:
    """The mean of several readings, whose errors partly cancel."""
    readings = [
        read_mouth(frame, centre, across * view, mirrored=mirrored)
        for view in (SIDE_VIEWS if abs(yaw_deg) > SIDE_YAW_DEG else CAREFUL_VIEWS)
        for mirrored in (False, True)
    ]
    return Mouth(*(np.mean(values, axis=0) for values in zip(*readings, strict=True)))
