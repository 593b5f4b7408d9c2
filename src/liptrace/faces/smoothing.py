"""Takes the jitter out of a track, with no lag, and leaves real movement as it was measured."""

from dataclasses import replace

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import usual_period_s
from liptrace.core.scheme import IBUG_68, LIP_ROLES
from liptrace.core.track import Track
from liptrace.faces.crops import face_sizes_px
from liptrace.faces.mouth_alone import MOUTH_WIDTH_EYE_DISTANCES

WINDOW_S = 0.07
# Movement from the local mean that noise alone explains, as a share of the lips' width.
LIP_NOISE = 0.007
OTHER_NOISE = 0.03
CHUNK_FRAMES = 1024


def smooth(track: Track) -> Track:
    if len(track) < 3:
        return track
    scheme = track.scheme
    is_lip = np.zeros(scheme.point_count, bool)
    is_lip[[index for role in LIP_ROLES for index in scheme.roles.get(role, ())]] = True
    width_px = _lip_width_px(track, is_lip)
    landmarks = np.empty_like(track.landmarks)
    reach = max(round(2 * WINDOW_S / usual_period_s(track.times)), 1)
    for start in range(0, len(track), CHUNK_FRAMES):
        chunk = slice(start, start + CHUNK_FRAMES)
        around = slice(max(start - reach, 0), chunk.stop + reach)
        for part, noise in ((is_lip, LIP_NOISE), (~is_lip, OTHER_NOISE)):
            if part.any():
                points = track.landmarks[around, part]
                steadied = _steady(track.times[around], points, reach, noise * width_px)
                landmarks[chunk, part] = steadied[start - around.start :][:CHUNK_FRAMES]
    return replace(track, landmarks=landmarks)


def _lip_width_px(track: Track, is_lip: Array) -> float:
    """As seen from the front, where the scheme can tell."""
    if track.scheme == IBUG_68:
        return MOUTH_WIDTH_EYE_DISTANCES * float(np.nanmedian(face_sizes_px(track.landmarks)))
    has_lips = is_lip.any() and not track.is_mouth_hidden
    points = track.landmarks[:, is_lip] if has_lips else track.landmarks
    return float(np.nanmedian((np.fmax.reduce(points, 1) - np.fmin.reduce(points, 1)).max(1)))


def _steady(times: Floats, points: Floats, reach: int, noise_px: float) -> Floats:
    """Each frame is its neighbours' mean where it differs from that by noise, and itself beyond."""
    wanted = np.arange(len(times))[:, None] + np.arange(-reach, reach + 1)
    near = wanted.clip(0, len(times) - 1)
    weights = np.exp(-0.5 * ((times[near] - times[:, None]) / WINDOW_S) ** 2)
    weights *= np.isfinite(points.sum(axis=(1, 2)))[near] & (near == wanted)
    # A neighbour with no partner on the other side would pull the mean off its time.
    weights = np.minimum(weights, weights[:, ::-1]) + 1e-30
    weights /= weights.sum(axis=1, keepdims=True)
    known = np.nan_to_num(points).reshape(len(times), -1)
    mean = (weights[:, None].astype(points.dtype) @ known[near]).reshape(points.shape)
    movement = points - mean
    excess = (movement**2).mean(axis=(1, 2)) * 2 / noise_px**2
    return mean + movement * np.clip((excess - 1) / 3, 0, 1)[:, None, None]
