"""Where the nets look. Training cuts its crops by the same rules."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex, crop_matrix
from liptrace.faces.mean_face import MEAN_FACE

FACE_CROP_PX = (64, 64)
MOUTH_CROP_PX = (64, 48)
HEAD_CROP_PX = (64, 64)
FACE_CROP_EYE_DISTANCES = 2.2
MOUTH_CROP_EYE_DISTANCES = 1.3
# The crop that tells people apart takes in the hair.
HEAD_CROP_EYE_DISTANCES, HEAD_CENTRE = 2.7, -0.2j
# For each side of a pixel. More of them read a large face no better, and are paid for every frame.
MOST_SAMPLES, MOST_COLOUR_SAMPLES = 2, 1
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


def _axes(landmarks: Floats) -> Array:
    """(3, ...) of x + iy: where the mean face's own axes point in the picture, by least squares."""
    # In the landmarks' own precision, or a long track would be copied.
    to_axes = _TO_AXES.real.astype(np.result_type(landmarks, np.float32))
    return as_complex(to_axes @ landmarks[..., : LIPS.start, :]).T.astype(complex)


def _orientation(axes: Array) -> tuple[Any, Any]:
    """`across` and the yaw in degrees."""
    # For one face, Python's own numbers are several times quicker than NumPy's.
    right, down, forward = axes.tolist() if axes.ndim == 1 else axes
    # However a head is turned, the squared lengths of its three axes in the picture sum to two.
    size = ((abs(right) ** 2 + abs(down) ** 2 + abs(forward) ** 2) / 2) ** 0.5
    direction = (right - 1j * down) / (abs(right - 1j * down) + 1e-12)
    sideways, toward = (
        (forward * direction.conjugate()).real * size,
        (right.conjugate() * down).imag,
    )
    return direction * size, np.arctan2(sideways, toward) * (180 / np.pi)


def pose_and_yaw(points: Array) -> tuple[Pose, float]:
    """The pose of (68,) points as x + iy, and the degrees that the head is turned to the right."""
    across, yaw_deg = _orientation(_TO_AXES @ points[: LIPS.start])
    return Pose(complex(points.sum()) / len(points), complex(across)), float(yaw_deg)


def pose_of(points: Floats) -> Pose:
    """The pose of (68, 2) points. Hidden lips make only its centre NaN."""
    return pose_and_yaw(as_complex(points))[0]


def yaw_deg_of(landmarks: Floats) -> Any:
    """How far the head is turned to the right, for (68, 2) points or each of (n, 68, 2)."""
    return _orientation(_axes(landmarks))[1]


def face_sizes_px(landmarks: Floats) -> Any:
    """The eye distance as if seen from the front, for (68, 2) points or each of (n, 68, 2)."""
    return abs(_orientation(_axes(landmarks))[0])


def head_crop_matrix(pose: Pose) -> Floats:
    centre = pose.centre + HEAD_CENTRE * pose.across
    return crop_matrix(centre, pose.across * HEAD_CROP_EYE_DISTANCES, HEAD_CROP_PX)


def face_crop_matrix(pose: Pose) -> Floats:
    return crop_matrix(pose.centre, pose.across * FACE_CROP_EYE_DISTANCES, FACE_CROP_PX)


def colour_crop(frame: Frame, matrix: Floats, size: tuple[int, int]) -> tuple[Floats, Floats]:
    """A network's inputs: grey, and colour at half the size."""
    grey = frame.crop(matrix, size, MOST_SAMPLES)
    return grey[None, None], frame.colours(matrix, size, MOST_COLOUR_SAMPLES)[None]


def in_picture(in_crop: Floats, matrix: Floats) -> Array:
    """A network's (1, n, 2) points in a crop, as (n,) x + iy in the picture."""
    return cv2.transform(in_crop, matrix[:2]).view(np.complex64).ravel().astype(complex)


def thumbnail_of(frame: Frame, pose: Pose, eye_distances: float, side_px: int) -> Floats:
    """A small grey square around a pose, that many eye distances wide."""
    size = side_px, side_px
    return frame.crop(crop_matrix(pose.centre, pose.across * eye_distances, size), size)


def mouth_centre(points: Floats) -> complex:
    return complex(*points[48:60].sum(0).tolist()) / 12


def mouth_crop_matrix(centre: complex, across: complex) -> Floats:
    return crop_matrix(centre, across * MOUTH_CROP_EYE_DISTANCES, MOUTH_CROP_PX)
