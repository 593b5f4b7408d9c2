"""The head's rotation and size in the picture, from the points that speech does not move."""

from functools import cache
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.geometry import as_complex
from liptrace.core.scheme import IBUG_68, PointScheme
from liptrace.faces.mean_face import MEAN_FACE

POSE_NAMES = ("yaw", "pitch", "roll")
POSE_ROLES = ("eye_corners", "nose", "chin")
# The jaw's ends are vague, but no other points lie far behind the eyes.
_JAW_WEIGHT = 0.5
# The share of the eye line that shows at a yaw of 70 degrees.
_LEAST_EYE_LINE = 0.35

_Roles = tuple[tuple[str, tuple[int, ...]], ...]


class HeadFit(NamedTuple):
    """The mean face laid on n faces, as a distant camera sees it. Points are x + iy.

    Its point (x, y, z), with z toward the front, shows at `origin + size_px * axes @ (x, y, z)`.
    `axes` is (n, 3), and the others are (n,). `size_px` is its eye distance, were it not turned.
    """

    origin: Array
    size_px: Floats
    axes: Array

    @property
    def angles(self) -> Floats:
        """(n, 3) yaw, pitch and roll, in radians."""
        right, down, front = self.axes.T
        roll = np.angle(right)
        down_now, front_now = (axis * np.exp(-1j * roll) for axis in (down, front))
        pitch = np.arctan2(-front_now.imag, down_now.imag)
        sideways = front_now.real * np.cos(pitch) + down_now.real * np.sin(pitch)
        exact = np.column_stack([np.arctan2(sideways, np.abs(right)), pitch, roll])
        # In profile the eye line is a dot, and a nod looks like a roll. There roll is only the
        # picture's quarter turns.
        side = -np.sign((front / down).imag)
        yaw = np.arctan2(side * np.abs(front), (right.conj() * down).imag)
        tilt = np.angle(down / 1j)
        quarters = np.round(tilt / (np.pi / 2)) * (np.pi / 2)
        profile = np.column_stack([yaw, side * (quarters - tilt), quarters])
        return np.where((np.abs(right) < _LEAST_EYE_LINE)[:, None], profile, exact)


def fit_head(landmarks: Floats, scheme: PointScheme) -> HeadFit:
    """For (n, points, 2) pixels in a scheme that has the `POSE_ROLES`."""
    rigid, solver, centre = _rigid_points(scheme.point_count, tuple(scheme.roles.items()))
    solved = as_complex(landmarks[:, rigid]) @ solver
    loose, middle = solved[:, :3], solved[:, 3]
    # The nearest true rotation: its axes' squared lengths sum to two, and their squares to zero.
    total, skew = (np.abs(loose) ** 2).sum(axis=1), (loose**2).sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        area = np.sqrt(total**2 - np.abs(skew) ** 2)
        axes = loose - (skew / (total + area))[:, None] * loose.conj()
        axes *= np.sqrt(2 / (np.abs(axes) ** 2).sum(axis=1, keepdims=True))
    size_px = np.sqrt(total + area) / 2
    return HeadFit(middle - size_px * (axes @ centre), size_px, axes)


def mean_face(scheme: PointScheme) -> Floats:
    """(points, 3): the mean face in any scheme, by its roles. A point with no role is at 0."""
    return _mean_face(scheme.point_count, tuple(scheme.roles.items()))


def head_pose_deg(landmarks: Floats, scheme: PointScheme) -> Floats:
    """(n, points, 2) to (n, 3) yaw, pitch and roll; NaN for those that the scheme cannot give.

    Positive yaw turns the face to the picture's right, pitch lifts it, and roll is clockwise.
    """
    if scheme.has(*POSE_ROLES):
        return np.degrees(fit_head(landmarks, scheme).angles)
    angles = np.full((len(landmarks), 3), np.nan)
    if scheme.has("eye_corners"):
        angles[:, 2] = np.angle(span(landmarks, scheme.role("eye_corners")), deg=True)
    return angles


def eye_axis(landmarks: Floats, scheme: PointScheme) -> Array:
    """(n,) complex: from eye corner to eye corner, as it would be if the head were not turned."""
    eye_line = span(landmarks, scheme.role("eye_corners"))
    if not scheme.has(*POSE_ROLES):
        return eye_line
    _, size_px, axes = fit_head(landmarks, scheme)
    # The eye line speaks for as much of the axis as shows, and the head's other axes for the rest.
    shown = np.abs(axes[:, 0])
    return eye_line * shown + (1 - shown**2) * size_px * np.exp(1j * np.angle(axes[:, 1] / 1j))


def span(landmarks: Floats, outline: list[int]) -> Array:
    """(...,) complex: from an outline's first point to its last."""
    return as_complex(landmarks[..., outline[-1], :] - landmarks[..., outline[0], :])


@cache
def _mean_face(point_count: int, roles: _Roles) -> Floats:
    if dict(roles) == IBUG_68.roles:
        return MEAN_FACE
    face = np.zeros((point_count, 3))
    # The order lets the outer lips and the eye corners have the last word on shared points.
    for role, points in sorted(roles, key=lambda pair: pair[0].startswith(("outer", "eye"))):
        outline = MEAN_FACE[IBUG_68.role(role)]
        is_closed = role.endswith("_eye")
        outline = np.vstack([outline, outline[:1]]) if is_closed else outline
        places = np.linspace(0, len(outline) - 1, len(points), endpoint=not is_closed)
        axes = [np.interp(places, range(len(outline)), axis) for axis in outline.T]
        face[list(points)] = np.transpose(axes)
    return face


@cache
def _rigid_points(point_count: int, roles: _Roles) -> tuple[list[int], Floats, Floats]:
    """Their indices, the (k, 4) least-squares solver for the axes and centre, and that centre."""
    named, face = dict(roles), _mean_face(point_count, roles)
    firm = [*named["eye_corners"], *named["nose"]]
    weights = dict.fromkeys(firm, 1.0)
    weights |= dict.fromkeys((named["chin"][0], named["chin"][-1]), _JAW_WEIGHT)
    rigid, trust = list(weights), np.array(list(weights.values()))
    centre = np.average(face[rigid], axis=0, weights=trust**2)
    rows = np.column_stack([face[rigid] - centre, np.ones(len(rigid))])
    return rigid, (np.linalg.pinv(rows * trust[:, None]) * trust).T, centre
