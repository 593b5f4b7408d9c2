"""Where each frame of a clip is cropped: our own geometry, and that of each preset."""

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.geometry import as_complex, as_xy, crop_matrix
from liptrace.core.scheme import IBUG_68, LIP_ROLES, PointScheme
from liptrace.corpus.settings import ClipSettings
from liptrace.faces.crops import LIPS, face_sizes_px
from liptrace.faces.model import Fit
from liptrace.features.pose import eye_axis, span

# The mean face that both projects align to, on its canvas.
CANVAS_PX = 256
MEAN_FACE = {
    28: 128.49 + 106.92j,
    33: 128.87 + 137.30j,
    36: 92.52 + 94.37j,
    39: 112.77 + 94.94j,
    42: 145.53 + 94.53j,
    45: 166.68 + 93.57j,
    48: 107.17 + 157.20j,
    54: 152.19 + 156.99j,
}
MEAN_EYE_DISTANCE_PX = abs(MEAN_FACE[45] - MEAN_FACE[36])
MEAN_MOUTH_WIDTH_PX = abs(MEAN_FACE[54] - MEAN_FACE[48])
EIGHT_POINTS = list(MEAN_FACE)
FIVE_POINTS = [33, 36, 39, 42, 45]
# How much of the canvas a crop covers.
SPANS_PX = {"mouth": 96, "face": 208}
FACE_CENTRE = 129 + 124j
WINDOW_FRAMES = 12
AUTO_AVSR_MOST_OFF_CENTRE_PX = 53
SHAPE_REACH_S = 0.24
CENTRE_REACH_S = 0.08
# LatentSync puts the middles of the brows and the nose at these places on a canvas of this size,
# and then squeezes the canvas to a square.
LATENTSYNC_PARTS = (range(17, 22), range(22, 27), (29, 30, 31, 35))
LATENTSYNC_PLACES = np.array([17 + 20j, 58 + 20j, 37.5 + 40j])
LATENTSYNC_CANVAS = (75, 100)
# A face is about this many times as wide as its outer eye corners are apart.
FACE_EYE_DISTANCES = 1.5
# Smoothing moves and scales a crop, so more is cached than one frame's points call for.
SPARE = 1.25


class UnalignableError(Exception):
    """The preset has no crops for these landmarks. The message is the reason for the table."""


def filled(times: Floats, landmarks: Floats) -> Floats:
    """Frames with any point missing are filled linearly; those at the ends repeat the nearest."""
    is_known = np.isfinite(landmarks).all(axis=(1, 2))
    if is_known.all():
        return landmarks
    columns = landmarks[is_known].reshape(is_known.sum(), -1).T
    lines = [np.interp(times, times[is_known], column) for column in columns]
    return np.transpose(lines).reshape(landmarks.shape).astype(landmarks.dtype)


def face_widths_px(landmarks: Floats, scheme: PointScheme) -> Floats:
    """(n,): as seen from the front. A scheme with no eyes gives it from the mouth's width."""
    if scheme.name == IBUG_68.name:
        return face_sizes_px(landmarks) * FACE_EYE_DISTANCES
    if scheme.has("eye_corners"):
        return np.abs(eye_axis(landmarks, scheme)) * FACE_EYE_DISTANCES
    mouths_px = np.abs(span(landmarks, scheme.role("outer_upper_lip")))
    return mouths_px / MEAN_MOUTH_WIDTH_PX * MEAN_EYE_DISTANCE_PX * FACE_EYE_DISTANCES


def likely_crop(fit: Fit, scheme: PointScheme, settings: ClipSettings) -> Floats:
    """The matrix of a crop, one pixel wide, that should hold the frame's final crop."""
    centre, across = fit.pose
    span_px = SPANS_PX[settings.crop]
    if settings.crop == "mouth":
        lips = scheme.role("outer_lower_lip") + scheme.role("outer_upper_lip")
        mouth = complex(*fit.points[lips].mean(axis=0))
        centre = centre + 0.3j * across if np.isnan(mouth) else mouth
    return crop_matrix(centre, across * SPARE * span_px / MEAN_EYE_DISTANCE_PX, (1, 1))


def crop_matrices(
    landmarks: Floats, settings: ClipSettings, scheme: PointScheme = IBUG_68
) -> Floats:
    """(n, points, 2), with none missing, to (n, 3, 3) maps from each crop to its picture."""
    points = as_complex(landmarks.astype(float))
    if settings.preset == "plain":
        return _plain(points, settings, scheme)
    if settings.preset == "talking-face":
        return _latentsync(points, settings)
    by_preset = _auto_avsr if settings.preset == "auto-avsr" else _av_hubert
    factors, shifts, centres = by_preset(points)
    half = SPANS_PX["mouth"] / 2
    x, y = np.clip([centres.real, centres.imag], half, CANVAS_PX - half).round() - half
    return _matrices(1 / factors, (x + 1j * y - shifts) / factors)


def _auto_avsr(points: Array) -> tuple[Array, Array, Array]:
    """Each frame's map to the canvas, z -> factor * z + shift, and its crop's centre there."""
    if len(points) < WINDOW_FRAMES:
        raise UnalignableError("too short")
    smoothed = _with_smoothed_shape(points, WINDOW_FRAMES // 2)
    reference = as_xy(np.array([MEAN_FACE[index] for index in EIGHT_POINTS]))
    fits = [
        cv2.estimateAffinePartial2D(stable, reference, method=cv2.LMEDS)[0]
        for stable in as_xy(smoothed[:, EIGHT_POINTS])
    ]
    if any(fit is None for fit in fits):
        raise UnalignableError("mouth off centre")
    factors, _, shifts = as_complex(np.transpose(fits, (2, 0, 1)))
    centres = factors * smoothed[:, LIPS].mean(axis=1) + shifts
    if not np.abs(as_xy(centres) - CANVAS_PX / 2).max() <= AUTO_AVSR_MOST_OFF_CENTRE_PX:
        raise UnalignableError("mouth off centre")
    return factors, shifts, centres


def _av_hubert(points: Array) -> tuple[Array, Array, Array]:
    window = min(WINDOW_FRAMES, len(points))
    starts = np.minimum(np.arange(len(points)), len(points) - window)
    factors, shifts = _fit_to_mean_face(_means(points, starts, starts + window), IBUG_68)
    return factors, shifts, factors * points[:, LIPS].mean(axis=1) + shifts


def _latentsync(points: Array, settings: ClipSettings) -> Floats:
    """Its geometry, with our smoothing. It matches the points' spreads, not their positions."""
    smoothed = _with_smoothed_shape(points, round(SHAPE_REACH_S * settings.rate_hz))
    parts = np.column_stack([smoothed[:, list(part)].mean(axis=1) for part in LATENTSYNC_PARTS])
    factors = _least_squares(parts, LATENTSYNC_PLACES)[0]
    factors *= LATENTSYNC_PLACES.std() / parts.std(axis=1) / np.abs(factors)
    middles = _centred_means(parts.mean(axis=1), round(CENTRE_REACH_S * settings.rate_hz))
    from_canvas = _matrices(1 / factors, middles - LATENTSYNC_PLACES.mean() / factors)
    return from_canvas @ np.diag([*np.divide(LATENTSYNC_CANVAS, settings.side_px), 1])


def _plain(points: Array, settings: ClipSettings, scheme: PointScheme) -> Floats:
    """No lag, no rounding to whole pixels, and a size that speech does not change."""
    smoothed = _with_smoothed_shape(points, round(SHAPE_REACH_S * settings.rate_hz))
    factors, shifts = _fit_to_mean_face(smoothed, scheme)
    lips = sorted({point for role in LIP_ROLES if scheme.has(role) for point in scheme.role(role)})
    is_mouth = settings.crop == "mouth"
    centres = points[:, lips].mean(axis=1) if is_mouth else (FACE_CENTRE - shifts) / factors
    centres = _centred_means(centres, round(CENTRE_REACH_S * settings.rate_hz))
    scales = SPANS_PX[settings.crop] / settings.side_px / factors
    return _matrices(scales, centres - scales * (1 + 1j) * (settings.side_px - 1) / 2)


def _with_smoothed_shape(points: Array, reach: int) -> Array:
    """The mean shape around each frame, moved to that frame's own centroid."""
    smoothed = _centred_means(points, reach)
    return smoothed + (points - smoothed).mean(axis=1, keepdims=True)


def _centred_means(values: Array, reach: int) -> Array:
    """The window narrows on both sides at the ends."""
    index = np.arange(len(values))
    reaches = np.minimum(np.minimum(index, index[::-1]), reach)
    return _means(values, index - reaches, index + reaches + 1)


def _means(values: Array, starts: Array, stops: Array) -> Array:
    sums = np.concatenate([np.zeros_like(values[:1]), values.cumsum(axis=0)])
    return ((sums[stops] - sums[starts]).T / (stops - starts)).T


def _fit_to_mean_face(points: Array, scheme: PointScheme) -> tuple[Array, Array]:
    """By five points of iBUG's 68; for other schemes by the eyes' corners, or else the mouth's."""
    if scheme.name == IBUG_68.name:
        return _least_squares(points[:, FIVE_POINTS], np.array([MEAN_FACE[i] for i in FIVE_POINTS]))
    role = "eye_corners" if scheme.has("eye_corners") else "outer_upper_lip"
    corners = points[:, [scheme.role(role)[0], scheme.role(role)[-1]]]
    if role != "eye_corners":
        # Speech changes the mouth's width, so the scale is that of the whole clip.
        axes = np.diff(corners)
        axes *= np.median(np.abs(axes)) / np.abs(axes)
        corners = corners.mean(axis=1, keepdims=True) + axes * [-0.5, 0.5]
    return _least_squares(
        corners, np.array([MEAN_FACE[IBUG_68.role(role)[end]] for end in (0, -1)])
    )


def _least_squares(points: Array, reference: Array) -> tuple[Array, Array]:
    middles = points.mean(axis=1)
    around = points - middles[:, None]
    factors = (around.conj() * reference).sum(axis=1) / (np.abs(around) ** 2).sum(axis=1)
    return factors, reference.mean() - factors * middles


def _matrices(factors: Array, shifts: Array) -> Floats:
    matrices = np.zeros((len(factors), 3, 3))
    matrices[:, :2] = np.stack([as_xy(factors), as_xy(1j * factors), as_xy(shifts)], axis=-1)
    matrices[:, 2, 2] = 1
    return matrices
