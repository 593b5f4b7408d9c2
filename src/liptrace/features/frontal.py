"""A track's points as they would look from the front, on a steady scale."""

from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.geometry import as_complex, as_xy
from liptrace.core.track import Track
from liptrace.features.pose import POSE_ROLES, HeadFit, eye_axis, fit_head, mean_face

# Long enough to hide the landmarks' jitter, short enough to follow a zoom or a lean.
STEADY_WINDOW_S = 1.0
# Past this turn the far corner of the mouth is hidden, so widths cannot be told.
MOST_YAW_FOR_WIDTHS_DEG = 60
# Short of this turn, a sideways shift of the lips would pass for a larger forward one.
LEAST_YAW_FOR_DEPTHS_DEG = 45


class FrontalView(NamedTuple):
    """Lengths are in eye distances, or in median mouth widths for a scheme without eyes.

    `points` is (n, points, 2), x to the right and y down the head. Where (n,) `has_widths` is
    false, x is only the mean face's. `depths` is (n, points), toward the front: it holds for points
    on the face's midline, and is NaN unless the head is seen from the side.
    """

    points: Floats
    depths: Floats
    has_widths: Array


def frontal_view(track: Track) -> FrontalView:
    """Undoes yaw and pitch where the scheme tells them, and roll and scale always."""
    scheme, times = track.scheme, track.times
    if not scheme.has(*POSE_ROLES):
        points = as_xy(upright_points(track))
        return FrontalView(points, np.full(points.shape[:2], np.nan), np.ones(len(track), bool))
    head, face = _steady_head(track), mean_face(scheme).astype(np.float32)
    right, down, front = head.axes.T[..., None].astype(np.complex64)
    seen = as_complex(track.landmarks).astype(np.complex64, copy=False)
    seen -= head.origin[:, None]
    seen /= head.size_px[:, None]
    yaw_deg = np.degrees(np.arccos(np.abs(right[:, 0]).clip(0, 1)))
    has_widths = yaw_deg <= MOST_YAW_FOR_WIDTHS_DEG
    # A picture gives two coordinates of each point, and the mean face the one that shows least.
    x, y = _coordinates(seen - front * face[:, 2], right, down)
    depths, side_y = _coordinates(seen - right * face[:, 0], front, down)
    depths[~(yaw_deg >= LEAST_YAW_FOR_DEPTHS_DEG)] = np.nan
    # A turn narrows the eye line just as it does the mouth, so their ratio needs no exact yaw.
    left_eye, right_eye = scheme.role("eye_corners")
    eye_line = np.where(has_widths, x[:, right_eye] - x[:, left_eye], np.nan)
    unit = np.median(eye_line[has_widths]) if has_widths.any() else 1.0
    # In place, since a lecture is one track of a hundred thousand frames.
    x /= running_mean(times, eye_line)[:, None]
    x[~has_widths], y[~has_widths] = face[:, 0], side_y[~has_widths]
    y /= unit
    depths /= unit
    return FrontalView(np.stack([x, y], axis=-1), depths, has_widths)


def upright_points(track: Track) -> Array:
    """(n, points) x + iy, with only the head's position, size and roll taken out.

    The origin is midway between the outer eye corners. A scheme without eyes has only the mouth's
    median place and width taken out.
    """
    points, scheme = as_complex(track.landmarks), track.scheme
    if not scheme.has("eye_corners"):
        corners = points[:, scheme.role("outer_upper_lip")][:, [0, -1]]
        corners = corners[np.abs(corners[:, 1] - corners[:, 0]) > 0]
        if not len(corners):
            return points * np.nan
        centre = complex(*np.median(as_xy(corners.mean(axis=1)), axis=0))
        return (points - centre) / np.median(np.abs(corners[:, 1] - corners[:, 0]))
    axis = eye_axis(track.landmarks, scheme)
    axis = np.exp(1j * np.angle(axis)) * running_mean(track.times, np.abs(axis))
    return (points - points[:, scheme.role("eye_corners")].mean(axis=1)[:, None]) / axis[:, None]


def running_mean(times: Floats, values: Floats) -> Floats:
    """(n,): the mean of the known values in the second around each time."""
    first = np.searchsorted(times, times - STEADY_WINDOW_S / 2)
    last = np.searchsorted(times, times + STEADY_WINDOW_S / 2, side="right")
    totals, counts = (
        np.nancumsum(np.append([0.0], each)) for each in (values, np.isfinite(values))
    )
    count = counts[last] - counts[first]
    return (totals[last] - totals[first]) / np.where(count > 0, count, np.nan)


def _steady_head(track: Track) -> HeadFit:
    head = fit_head(track.landmarks, track.scheme)
    return head._replace(size_px=running_mean(track.times, head.size_px))


def _coordinates(points: Array, first: Array, second: Array) -> tuple[Floats, Floats]:
    """The a and b for which each point is a * first + b * second."""
    with np.errstate(invalid="ignore", divide="ignore"):
        area = (first.conj() * second).imag
        return (points.conj() * second).imag / area, (first.conj() * points).imag / area
