"""Draws a cartoon mouth twice: following the curves, and following the cues."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.cues.mouth import INNER, INNER_BOTTOM, INNER_TOP, OUTER, POSES, posed
from liptrace.cues.rhubarb import Cue

PREVIEW_RATE_HZ = 50
PANEL_PX = 320
PREVIEW_SIZE = (2 * PANEL_PX, PANEL_PX)
EYE_DISTANCE_PX = 400
TEETH_PX = 15
SKIN, LIPS, THROAT = (240, 205, 175), (200, 90, 95), (60, 20, 30)
TEETH, TONGUE, INK = (250, 248, 240), (225, 120, 130), (90, 45, 45)
_FRACTION_BITS = 4


def preview_frames(
    times: Floats, curves: Mapping[str, Floats], cues: Sequence[Cue]
) -> Iterator[Array]:
    """An RGB picture of `PREVIEW_SIZE` for each time."""
    drawings = {
        shape: _panel(posed(np.array([pose]))[0], f"cue {shape}", shape)
        for shape, pose in POSES.items()
    }
    starts_s = [cue.start_s for cue in cues]
    for time_s, contour in zip(times, curves["contour"], strict=True):
        shape = cues[bisect_right(starts_s, time_s) - 1].shape
        yield np.hstack([_panel(contour, "curves"), drawings[shape]])


def _panel(contour: Floats, caption: str, shape: str = "") -> Array:
    points = contour * EYE_DISTANCE_PX + PANEL_PX / 2
    outer, inner = _outline(points[OUTER]), _outline(points[INNER])
    panel = _filled(SKIN)
    cv2.fillPoly(panel, [outer], LIPS, cv2.LINE_AA, _FRACTION_BITS)
    gap = np.zeros((PANEL_PX, PANEL_PX), np.uint8)
    cv2.fillPoly(gap, [inner], (1,), cv2.LINE_8, _FRACTION_BITS)
    cv2.copyTo(
        _inside(round(points[INNER_TOP, 1]), round(points[INNER_BOTTOM, 1]), shape), gap, panel
    )
    cv2.polylines(
        panel, [outer, inner], True, INK, 4 if shape == "A" else 2, cv2.LINE_AA, _FRACTION_BITS
    )
    cv2.putText(panel, caption, (12, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.8, INK, 2, cv2.LINE_AA)
    return panel


def _inside(top_px: int, bottom_px: int, shape: str) -> Array:
    """What shows between the lips. Puckered lips hide the teeth, and an L lifts the tongue."""
    inside = _filled(THROAT)
    tongue_px = (28, bottom_px - top_px) if shape == "H" else (55, (bottom_px - top_px) // 3)
    cv2.ellipse(inside, (PANEL_PX // 2, bottom_px), tongue_px, 0, 0, 360, TONGUE, -1, cv2.LINE_AA)
    if shape != "F":
        inside[: top_px + TEETH_PX] = TEETH
    if shape == "B":
        inside[top_px + TEETH_PX + 2 :] = TEETH
    return inside


def _filled(colour: tuple[int, int, int]) -> Array:
    panel = np.empty((PANEL_PX, PANEL_PX, 3), np.uint8)
    return cv2.rectangle(panel, (0, 0), (PANEL_PX, PANEL_PX), colour, -1)


def _outline(points: Floats) -> Array:
    """A closed line in fixed point, rounded by Chaikin's rule but for the mouth's two corners."""
    points = points.repeat([2 - bool(i % (len(points) // 2)) for i in range(len(points))], axis=0)
    for _ in range(2):
        onward = np.roll(points, -1, axis=0) - points
        points = np.stack([points + onward / 4, points + 3 * onward / 4], axis=1).reshape(-1, 2)
    return np.rint(points * 2**_FRACTION_BITS).astype(np.int32)
