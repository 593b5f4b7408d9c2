"""The mean face in three dimensions, and which of its points a turn of the head hides."""

import numpy as np

from liptrace.core.arrays import Array

# fmt: off
MIRROR_68 = np.array([
    *range(16, -1, -1), *range(26, 16, -1), 27, 28, 29, 30, 35, 34, 33, 32, 31,
    45, 44, 43, 42, 47, 46, 39, 38, 37, 36, 41, 40,
    54, 53, 52, 51, 50, 49, 48, 59, 58, 57, 56, 55, 64, 63, 62, 61, 60, 67, 66, 65,
])
# The left half: x, y and depth toward the camera, in hundredths of the distance between the outer
# eye corners. It is the mean of the teacher's meshes over the London set's neutral faces.
_HALF = {
    0: (-78, -27, -64), 1: (-77, -8, -67), 2: (-74, 11, -63), 3: (-70, 29, -57), 4: (-63, 47, -44),
    5: (-51, 61, -26), 6: (-36, 73, -11), 7: (-19, 81, 1), 8: (0, 84, 6),
    17: (-69, -63, -23), 18: (-58, -66, 1), 19: (-47, -70, 8), 20: (-33, -70, 15),
    21: (-17, -68, 18), 27: (0, -48, 18), 28: (0, -33, 29), 29: (0, -18, 42), 30: (0, -8, 45),
    31: (-14, 3, 22), 32: (-8, 7, 24), 33: (0, 7, 26),
    36: (-50, -43, -7), 37: (-43, -47, 1), 38: (-32, -48, 3), 39: (-19, -41, -1),
    40: (-30, -39, 2), 41: (-41, -39, 0),
    48: (-27, 33, 7), 49: (-18, 26, 20), 50: (-7, 23, 26), 51: (0, 24, 27), 57: (0, 43, 23),
    58: (-7, 43, 22), 59: (-18, 40, 18),
    60: (-25, 33, 9), 61: (-8, 31, 20), 62: (0, 31, 21), 66: (0, 32, 21), 67: (-8, 31, 19),
}
# The yaw, in degrees, at which the rest of that face hides a point of its far half.
_HIDDEN_AT_DEG = {
    **dict.fromkeys(range(5), 25), 5: 37, 6: 51, 7: 73, 17: 32, 18: 67, 19: 71, 20: 80, 21: 80,
    31: 48, 32: 80, 36: 59, 37: 71, 38: 69, 39: 43, 40: 57, 41: 62,
    48: 46, 49: 75, 50: 80, 58: 80, 59: 75, 60: 46, 61: 80, 67: 80,
}
# fmt: on

MEAN_FACE = np.zeros((68, 3))
MEAN_FACE[list(_HALF)] = np.array(list(_HALF.values())) / 100
MEAN_FACE[MIRROR_68[list(_HALF)]] = MEAN_FACE[list(_HALF)] * (-1, 1, 1)

_LEAST_YAW_DEG = -np.array([_HIDDEN_AT_DEG.get(index, np.inf) for index in range(68)])
_MOST_YAW_DEG = -_LEAST_YAW_DEG[MIRROR_68]


def facing_camera(yaw_deg: float) -> Array:
    """(68,) booleans: the points that the head itself does not hide."""
    return (yaw_deg > _LEAST_YAW_DEG) & (yaw_deg < _MOST_YAW_DEG)
