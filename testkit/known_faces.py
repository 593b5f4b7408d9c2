"""Made-up faces whose every measure is known."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from liptrace.core.geometry import similarity, transform
from liptrace.core.scheme import IBUG_68, PointScheme
from liptrace.core.track import Track
from liptrace.faces.mean_face import MEAN_FACE

MOUTH_ONLY = PointScheme(
    "mouth", 68, {role: IBUG_68.roles[role] for role in ("outer_upper_lip", "outer_lower_lip")}
)


def texture(shape, seed=0, blur_px=2.0):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), blur_px)
    return (128 + 30 * noise / noise.std()).astype(np.float32)


def head(opening=0.1):
    """(68, 3) in eye distances, z backward. The lips are parabolas and a diamond, 0.6 wide."""
    points = (MEAN_FACE - (0, MEAN_FACE[36, 1], 0)) * (1, 1, -1)
    x = np.linspace(-0.3, 0.3, 7)
    upper, lower = IBUG_68.role("outer_upper_lip"), IBUG_68.role("outer_lower_lip")
    points[upper, 0] = points[lower, 0] = x
    points[upper, 1] = [0.75, 0.675, 0.65, 0.67, 0.65, 0.675, 0.75]
    points[lower, 1] = 0.75 + (0.08 + opening) * (1 - (x / 0.3) ** 2)
    for role, side in (("inner_upper_lip", -1), ("inner_lower_lip", 1)):
        points[IBUG_68.role(role), 0] = np.linspace(-0.25, 0.25, 5)
        points[IBUG_68.role(role), 1] = 0.75 + side * opening * np.array([0, 1, 2, 1, 0]) / 4
    return points


def turned(points, yaw=0, pitch=0, roll=0):
    return Rotation.from_euler("xyz", [-pitch, -yaw, roll], degrees=True).apply(points)


def placed(points, factor=80, shift=100 + 70j):
    return transform(similarity(factor, shift), points[..., :2])


def track_of(times, openings=0.1, scheme=IBUG_68, id=0):
    landmarks = np.array([placed(head(each)) for each in np.broadcast_to(openings, len(times))])
    return Track(id, np.asarray(times), landmarks, np.full(len(times), 0.9), scheme)
