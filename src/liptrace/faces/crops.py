"""Where the nets look. Training cuts its crops by the same rules."""

from typing import NamedTuple

from liptrace.core.arrays import Floats
from liptrace.core.geometry import as_complex, crop_matrix

FACE_CROP_PX = (64, 64)
MOUTH_CROP_PX = (64, 48)
FACE_CROP_EYE_DISTANCES = 2.2
MOUTH_CROP_EYE_DISTANCES = 1.3
LIPS = slice(48, 68)


class Pose(NamedTuple):
    """A face's place in the picture, as x + iy.

    `across` is the vector between the outer eye corners, had the face been seen from the front.
    """

    centre: complex
    across: complex


def pose_of(points: Floats) -> Pose:
    """The pose of (68, 2) points."""
    z = as_complex(points)
    left_eye, right_eye, left_corner, right_corner = z[[36, 45, 48, 54]].tolist()
    eyes = right_eye - left_eye
    # Turning the head shortens the eye line, and nodding the line down to the mouth; rarely both.
    turned_height = -1.2j * (left_corner + right_corner - left_eye - right_eye) / 2
    direction = eyes + turned_height
    size = max(abs(eyes), abs(turned_height))
    return Pose(complex(z.sum()) / len(z), direction / abs(direction) * size)


def face_crop_matrix(pose: Pose) -> Floats:
    return crop_matrix(pose.centre, pose.across * FACE_CROP_EYE_DISTANCES, FACE_CROP_PX)


def mouth_centre(points: Floats) -> complex:
    return complex(*points[48:60].sum(0).tolist()) / 12


def mouth_crop_matrix(centre: complex, across: complex) -> Floats:
    return crop_matrix(centre, across * MOUTH_CROP_EYE_DISTANCES, MOUTH_CROP_PX)
