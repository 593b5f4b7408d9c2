"""Where the nets look. Training cuts its crops by the same rules."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.geometry import as_complex, crop_matrix
from liptrace.faces.mean_face import MEAN_FACE

FACE_CROP_PX = (64, 64)
MOUTH_CROP_PX = (64, 48)
FACE_CROP_EYE_DISTANCES = 2.2
MOUTH_CROP_EYE_DISTANCES = 1.3
LIPS = slice(48, 68)
# A pose rests on what speech does not move: mostly the eyes and nose, and never the lips.
_TRUST = np.r_[[0.3] * 4, [0.1] * 9, [0.3] * 4, [0.4] * 10, [1.0] * 9, [1.0] * 12]
_MEAN_ROWS = np.c_[MEAN_FACE, np.ones(68)][: LIPS.start]
_TO_AXES = (np.linalg.pinv(_MEAN_ROWS * _TRUST[:, None]) * _TRUST)[:3].astype(complex)


class Pose(NamedTuple):
    """A face's place in the picture, as x + iy.

    `across` is the vector between the outer eye corners, had the face been seen from the front.
    """

    centre: complex
    across: complex


def pose_and_yaw(points: Array) -> tuple[Pose, float]:
    """The pose of (68,) points as x + iy, and the degrees that the head is turned to the right."""
    # Where the mean face's own axes point in the picture, by least squares.
    right, down, forward = _TO_AXES.dot(points[: LIPS.start]).tolist()
    # However a head is turned, the squared lengths of its three axes in the picture sum to two.
    size = math.sqrt((abs(right) ** 2 + abs(down) ** 2 + abs(forward) ** 2) / 2)
    direction = cmath.rect(1, cmath.phase(right - 1j * down))
    yaw = math.atan2((forward / direction).real * size, (right.conjugate() * down).imag)
    return Pose(complex(points.sum()) / len(points), direction * size), math.degrees(yaw)


def pose_of(points: Floats) -> Pose:
    """The pose of (68, 2) points. Hidden lips make only its centre NaN."""
    return pose_and_yaw(as_complex(points))[0]


def yaw_deg_of(points: Floats) -> float:
    return pose_and_yaw(as_complex(points))[1]


def face_sizes_px(landmarks: Floats) -> Floats:
    """(n,) of (n, 68, 2): the eye distance that each face would have if seen from the front."""
    axes = as_complex(landmarks[..., : LIPS.start, :]) @ _TO_AXES.T
    return np.sqrt((np.abs(axes) ** 2).sum(-1) / 2)


def face_crop_matrix(pose: Pose) -> Floats:
    return crop_matrix(pose.centre, pose.across * FACE_CROP_EYE_DISTANCES, FACE_CROP_PX)


def mouth_centre(points: Floats) -> complex:
    return complex(*points[48:60].sum(0).tolist()) / 12


def mouth_crop_matrix(centre: complex, across: complex) -> Floats:
    return crop_matrix(centre, across * MOUTH_CROP_EYE_DISTANCES, MOUTH_CROP_PX)
