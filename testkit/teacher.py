"""MediaPipe's face mesh as 68 points. It must not import liptrace, which its users lack."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# fmt: off
MESH_68 = (
    162, 234, 93, 58, 172, 136, 149, 148, 152, 377, 378, 365, 397, 288, 323, 454, 389,
    71, 63, 105, 66, 107, 336, 296, 334, 293, 301,
    168, 197, 5, 4, 75, 97, 2, 326, 305,
    33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380,
    61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87,
)
# Outer upper, outer lower, inner upper and inner lower lip, each from the left corner to the right.
MESH_LIP_ROWS = (
    61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291,
    61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291,
    78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308,
    78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308,
)
# fmt: on


def open_mesh(*, still: bool, face_count: int) -> Any:
    from mediapipe.python.solutions.face_mesh import FaceMesh

    return FaceMesh(static_image_mode=still, refine_landmarks=True, max_num_faces=face_count)


def mesh_points(
    mesh: Any, rgb: NDArray[np.uint8], indices: tuple[int, ...] = MESH_68, axes: int = 2
) -> NDArray[np.float64]:
    """The chosen mesh points of every face, (faces, points, axes), pixel centres at integers.

    The third axis is depth, in pixels toward the camera.
    """
    faces = mesh.process(rgb).multi_face_landmarks or []
    marks = [[face.landmark[index] for index in indices] for face in faces]
    unit = np.array([[(mark.x, mark.y, -mark.z) for mark in face] for face in marks])
    height, width, _ = rgb.shape
    return (unit.reshape(-1, len(indices), 3) * (width, height, width) - 0.5)[..., :axes]
