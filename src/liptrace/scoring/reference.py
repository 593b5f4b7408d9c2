"""Compares a video's lips with those of the real recording that it imitates."""

from collections.abc import Sequence

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.geometry import as_complex
from liptrace.core.track import Track
from liptrace.faces.crops import LIPS, face_sizes_px
from liptrace.features.resample import interpolate, longest_gap_s
from liptrace.pipeline.recording import Recording
from liptrace.scoring.result import LipDistance

# The nose and the eyes, which speech does not move.
RIGID = slice(27, 48)
UPPER_LIP, LOWER_LIP = 62, 66
# An opening that varies by less than this, in eye distances, is only the tracker's noise.
STILL_OPENING = 0.002


def compare_lips(
    tracks: Sequence[Track], video: Recording, reference: Recording
) -> LipDistance | None:
    """`tracks` are the video's faces, the one that matters most first."""
    # Each file's time runs from its first frame.
    times = reference.scan.frame_times - reference.scan.span_s[0] + video.scan.span_s[0]
    own, real = np.full((2, len(times), 68, 2), np.nan, np.float32)
    gap_s = longest_gap_s(video.scan.frame_times)
    for track in reversed(tracks):
        rows = slice(*np.searchsorted(times, track.times[[0, -1]] + [-1e-3, 1e-3]))
        points = track.landmarks.reshape(len(track), -1)
        at = times[rows].clip(track.times[0], track.times[-1])
        own[rows] = interpolate(track.times, points, at, gap_s).reshape(-1, 68, 2)
    # Of several faces in the reference, the one at the nearest place in the picture is meant.
    places, nearest = _places(own, video), np.full(len(times), np.inf)
    for track in reference.scan.tracks:
        rows = slice(track.first_frame, track.first_frame + len(track))
        away = np.linalg.norm(_places(track.landmarks, reference) - places[rows], axis=1)
        is_nearer = away < nearest[rows]
        real[rows][is_nearer], nearest[rows][is_nearer] = (
            track.landmarks[is_nearer],
            away[is_nearer],
        )
    is_known = np.isfinite(own + real).all(axis=(1, 2))
    return lip_distance(own[is_known], real[is_known]) if is_known.any() else None


def lip_distance(own: Floats, real: Floats) -> LipDistance:
    """Of (n, 68, 2) points in matching frames."""
    source, target, sizes_px = as_complex(own), as_complex(real), face_sizes_px(real)
    rigid = _centred(source[:, RIGID])
    # The least-squares turn and scale of each frame.
    source *= (np.vecdot(rigid, target[:, RIGID]) / np.vecdot(rigid, rigid))[:, None]
    distances_px = abs(_centred(source[:, LIPS]) - _centred(target[:, LIPS])).mean(axis=1)
    openings = [abs(p[:, LOWER_LIP] - p[:, UPPER_LIP]) / sizes_px for p in (source, target)]
    both_move = min(opening.std() for opening in openings) > STILL_OPENING
    return LipDistance(
        round(float(distances_px.mean()), 3),
        round(float((100 * distances_px / sizes_px).mean()), 3),
        round(float(np.corrcoef(openings)[0, 1]), 3) if both_move else None,
        len(own),
    )


def _centred(points: Array) -> Array:
    return points - points.mean(axis=1, keepdims=True)


def _places(landmarks: Floats, recording: Recording) -> Floats:
    return landmarks[:, RIGID].mean(axis=1) / recording.info.require_video().size
