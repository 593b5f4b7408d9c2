"""The head's rotation and size in the picture, from the points that speech does not move."""

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.geometry import as_complex
from liptrace.core.scheme import PointScheme

POSE_NAMES = ("yaw", "pitch", "roll")
POSE_ROLES = ("eye_corners", "nose", "chin")
# In an average head, how far the middle of the nose's base and the ends of the jaw's outline lie
# (below, behind) the outer eye corners, in eye distances. The heights are the tracker's medians on
# frontal photos.
NOSE_AND_JAW = np.array([[0.48, -0.28], [0.15, 0.59]])
_FROM_HEIGHTS = np.linalg.inv(NOSE_AND_JAW)
# Past 70 degrees the far eye is hidden, and its corner is a guess.
_MOST_FORESHORTENING = 0.35


def head_pose_deg(landmarks: Floats, scheme: PointScheme) -> Floats:
    """(n, points, 2) to (n, 3) yaw, pitch and roll; NaN for those that the scheme cannot give.

    Positive yaw turns the face to the picture's right, pitch lifts it, and roll is clockwise.
    """
    angles = np.full((len(landmarks), 3), np.nan)
    if scheme.has("eye_corners"):
        angles[:, 2] = np.angle(span(landmarks, scheme.role("eye_corners")))
    if scheme.has(*POSE_ROLES):
        angles[:, 0], angles[:, 1] = _yaw_and_pitch(landmarks, scheme)
    return np.degrees(angles)


def eye_axis(landmarks: Floats, scheme: PointScheme) -> Array:
    """(n,) complex: from eye corner to eye corner, as long as it would be without yaw."""
    axis = span(landmarks, scheme.role("eye_corners"))
    if not scheme.has(*POSE_ROLES):
        return axis
    yaw, _ = _yaw_and_pitch(landmarks, scheme)
    return axis / np.fmax(np.cos(yaw), _MOST_FORESHORTENING)


def span(landmarks: Floats, outline: list[int]) -> Array:
    """(...,) complex: from an outline's first point to its last."""
    return as_complex(landmarks[..., outline[-1], :] - landmarks[..., outline[0], :])


def _yaw_and_pitch(landmarks: Floats, scheme: PointScheme) -> tuple[Floats, Floats]:
    """In radians, for a distant camera: pitch moves the nose and jaw up and down, yaw sideways."""
    jaw = scheme.role("chin")
    parts = (scheme.role("nose"), [jaw[0], jaw[-1]])
    left, right = as_complex(landmarks[:, scheme.role("eye_corners")]).T
    centres = np.array([as_complex(landmarks[:, part]).mean(axis=1) for part in parts])
    with np.errstate(invalid="ignore", divide="ignore"):
        offsets = (centres - (left + right) / 2) / (right - left)
        cosine, sine = _FROM_HEIGHTS @ offsets.imag
        pitch = np.arctan2(sine, cosine)
        depths = NOSE_AND_JAW @ np.array([-np.sin(pitch), np.cos(pitch)])
        yaw = np.arctan2(-(depths * offsets.real).sum(axis=0), (depths**2).sum(axis=0))
        # That first pitch rests on the jaw's ends, which are vague. The yaw gives the head's true
        # size, and with it the nose's height tells of pitch too.
        heights = NOSE_AND_JAW @ np.array([np.cos(pitch), np.sin(pitch)])
        misses = offsets.imag * np.cos(yaw) - heights
        return yaw, pitch + (depths * misses).sum(axis=0) / (depths**2).sum(axis=0)
