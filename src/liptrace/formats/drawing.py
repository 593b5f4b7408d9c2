"""Paints tracks and speakers on a recording's frames, in a second pass."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.calls import Progress
from liptrace.core.scheme import LIP_ROLES
from liptrace.core.track import Track, faces_by_frame
from liptrace.media.info import MediaInfo
from liptrace.media.overlay import Draw, write_overlay

GREEN, YELLOW, GREY = (40, 230, 90), (255, 220, 40), (200, 200, 200)
FRACTION_BITS = 4


def write_painted(info: MediaInfo, path: Path, paint: Draw, on_progress: Progress | None) -> None:
    report = (lambda done_s: on_progress(done_s, info.duration_s)) if on_progress else None
    write_overlay(info, path, paint, report)


def landmark_painter(tracks: Sequence[Track]) -> Draw:
    shown = faces_by_frame(tracks)

    def paint(frame: int, _time_s: float, rgb: Array) -> None:
        for track in shown.get(frame, ()):
            points = track.landmarks[frame - track.first_frame]
            known = points[np.isfinite(points[:, 0])]
            if not len(known):
                continue
            thickness = max(round(float(np.ptp(known[:, 0])) / 220), 1)
            for point in _fixed_point(known).tolist():
                radius = thickness << FRACTION_BITS
                cv2.circle(rgb, point, radius, YELLOW, -1, cv2.LINE_AA, FRACTION_BITS)
            lines = [
                points[track.scheme.role(role)] for role in LIP_ROLES if track.scheme.has(role)
            ]
            draw_lines(rgb, lines, GREEN, thickness)
            _label(rgb, str(track.id), known, YELLOW)

    return paint


def speaker_painter(faces: Sequence[tuple[Track, Floats]]) -> Draw:
    """`faces` are tracks with each frame's probability of speaking."""
    shown = faces_by_frame([track for track, _ in faces])
    probabilities = {track.id: probability for track, probability in faces}

    def paint(frame: int, _time_s: float, rgb: Array) -> None:
        for track in shown.get(frame, ()):
            row = frame - track.first_frame
            known = track.landmarks[row][np.isfinite(track.landmarks[row, :, 0])]
            if not len(known):
                continue
            speaks = probabilities[track.id][row] > 0.5
            colour = GREEN if speaks else GREY
            thickness = max(round(float(np.ptp(known[:, 0])) / 50), 2) if speaks else 1
            cv2.rectangle(rgb, cv2.boundingRect(known.astype(np.float32)), colour, thickness)
            _label(rgb, f"{track.id} speaking" if speaks else str(track.id), known, colour)

    return paint


def draw_lines(rgb: Array, lines: list[Floats], colour: tuple[int, int, int], width: int) -> None:
    seen = [_fixed_point(line) for line in lines if np.isfinite(line).all()]
    cv2.polylines(rgb, seen, False, colour, width, cv2.LINE_AA, FRACTION_BITS)


def _fixed_point(points: Floats) -> Array:
    return np.round(points * (1 << FRACTION_BITS)).astype(np.int32)


def _label(rgb: Array, text: str, above: Floats, colour: tuple[int, int, int]) -> None:
    x, y = above.min(axis=0)
    scale = max(float(np.ptp(above[:, 0])) / 250, 0.4)
    corner = (max(round(x), 0), max(round(y - 10 * scale), round(26 * scale)))
    cv2.putText(rgb, text, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 1, cv2.LINE_AA)
