"""The lip region with the head's motion taken out.

The picture tells how the head moved, far more finely than landmarks do, but its errors add up.
Landmarks jitter, but never drift. So the region rides on the motion measured against a key frame,
and is drawn slowly toward where the landmarks put it.
"""

import cmath
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import MOST_SAMPLES_PER_SIDE, Frame
from liptrace.core.geometry import as_complex, as_xy, similarity
from liptrace.core.scheme import PointScheme
from liptrace.features.head_motion import motion_terms, motions_from_first
from liptrace.features.pose import eye_axis
from liptrace.features.sampling import pixel_grid, sample

EYE_DISTANCE_PX = 48
# An average mouth's width, which stands in where a scheme has no eyes.
MOUTH_WIDTH_PX = 28
LIP_REGION_SHAPE = (40, 48)
FACE_SHAPE = (88, 80)

# Where the middle of the upper lip's outline lies in the face's crop.
_MOUTH = complex(39.5, 53.0)
_REGION = pixel_grid(*LIP_REGION_SHAPE) + np.array([16, 39], np.float32)[:, None, None]
_REGION_TERMS = motion_terms(_REGION.reshape(2, -1), FACE_SHAPE)
_OUTLINE_TERMS = motion_terms(_REGION[:, [0, 20, -1]][..., [0, 24, -1]].reshape(2, -1), FACE_SHAPE)
# The landmarks have taken out most of the motion. The mouth lies below the pixels that are
# judged, where unchecked quadratic terms would magnify every blink.
_PRIOR_PX = (3.0, 0.8, 0.8, 0.25, 0.25, 0.25)
_STEPS_BY_LEVEL = {2: 2, 1: 1}
_MOST_MOTION_PX = 20.0
# So slow beside speech that it shifts no lip movement in time.
_ANCHOR_TIME_S = 1.0
_MOST_STRAY_PX = 6.0
_SCALING_INTERVAL_S = 0.2

_X, _Y = (pixel_grid(*FACE_SHAPE) - [[[_MOUTH.real]], [[_MOUTH.imag]]]) / EYE_DISTANCE_PX
# The eyes, nose and cheeks, without the mouth and the jaw.
_RIGID = (np.abs(_X) < 0.7) & (_Y < 0) & ((_X / 0.5) ** 2 + ((_Y - 0.05) / 0.26) ** 2 > 1)


class FaceCrop(NamedTuple):
    """A face's `FACE_SHAPE` grey pixels. Crop pixel z shows the picture at `factor` z + `shift`.

    `points` are the landmarks in the picture, which has that `size`.
    """

    time_s: float
    pixels: Array
    factor: complex
    shift: complex
    points: Floats
    size: tuple[int, int]


class FaceCropper:
    """Cuts one face out of consecutive frames, where its landmarks put it."""

    def __init__(self, scheme: PointScheme) -> None:
        self._scheme = scheme
        self._upper_lip = np.array(scheme.role("outer_upper_lip"))
        self._has_eyes = scheme.has("eye_corners")
        self._time_s = -math.inf
        self._ratio = 0j

    def crop(self, frame: Frame, points: Floats, across: complex) -> FaceCrop | None:
        """None where the points do not place a mouth. `across` is as in `Pose`."""
        lip = [complex(x, y) for x, y in points.take(self._upper_lip, axis=0).tolist()]
        mouth, centre = lip[-1] - lip[0], sum(lip) / len(lip)
        if not (abs(mouth) > 0 and cmath.isfinite(centre)):
            return None
        # The crop turns and grows with this, times a ratio that changes only slowly. Without eyes,
        # that keeps the mouth's width of the moment, which is speech, in the picture.
        axis = across if self._has_eyes else mouth / abs(mouth)
        if (elapsed_s := frame.time_s - self._time_s) >= _SCALING_INTERVAL_S:
            wanted = mouth / MOUTH_WIDTH_PX
            if self._has_eyes:
                wanted = complex(eye_axis(points[None], self._scheme)[0]) / EYE_DISTANCE_PX
            if not (abs(wanted) > 0 and abs(axis) > 0):
                return None
            self._ratio += _pull(elapsed_s) * (wanted / axis - self._ratio)
            self._time_s = frame.time_s
        if not abs(factor := self._ratio * axis) > 0:
            return None
        shift = centre - factor * _MOUTH
        # Averaging three samples to a side is slow, and two will do unless the face is very large.
        most_samples = 2 if abs(factor) * frame.detail < 5 else MOST_SAMPLES_PER_SIDE
        grey = frame.crop(similarity(factor, shift), FACE_SHAPE[::-1], most_samples)
        pixels = cv2.add(grey, 0.0, dtype=cv2.CV_8U)
        return FaceCrop(frame.time_s, pixels, factor, shift, points, frame.size)


class LipStabiliser:
    """Follows one mouth through consecutive crops. Start another after any gap."""

    def __init__(self, scheme: PointScheme) -> None:
        self._has_outline = scheme.has("chin", "eye_corners")
        # How far the region lies from where the landmarks put it, as a motion.
        self._stray: Floats = np.zeros((6, 2), np.float32)

    def views(self, crops: Sequence[FaceCrop]) -> tuple[Floats, Floats]:
        """(n - 1, 40, 48) followed and (n, 40, 48) anchored views of the lips in n crops.

        The first crop is the key frame, and the last of the call before. Followed view i continues
        anchored view i into the next crop, with only the head's motion between them. Anchored views
        are also drawn toward the landmarks. So flow never sees that pull.
        """
        faces = np.array([crop.pixels for crop in crops], np.float32)
        motions = np.zeros((len(crops), 6, 2), np.float32)
        if len(crops) > 1:
            mask = self._rigid_pixels(crops[0])
            motions[1:] = motions_from_first(faces, mask, _STEPS_BY_LEVEL, _PRIOR_PX)
        # No head strays this far from its landmarks: the fit is lost, so they alone must do.
        motions[~(np.abs(motions).max(axis=(1, 2)) < _MOST_MOTION_PX)] = 0
        followed, anchored = np.diff(motions, axis=0), np.empty_like(motions)
        anchored[0] = self._stray
        for row, (before, after) in enumerate(pairwise(crops)):
            followed[row] += anchored[row]
            most_px = max(float(np.abs(_OUTLINE_TERMS.T @ followed[row]).max()), _MOST_STRAY_PX)
            kept = min(1 - _pull(after.time_s - before.time_s), _MOST_STRAY_PX / most_px)
            anchored[row + 1] = kept * followed[row]
        self._stray = anchored[-1]
        return _regions(faces[1:], followed), _regions(faces, anchored)

    def _rigid_pixels(self, crop: FaceCrop) -> Array:
        """The face's crop less the mouth, the jaw and the background."""
        right, bottom = crop.size[0] - 1, 1j * (crop.size[1] - 1)
        outlines = [np.array([0, right, right + bottom, bottom])]
        if self._has_outline:
            points = as_complex(crop.points)
            outlines.append(points[np.isfinite(points)])
        mask = _RIGID
        for outline in outlines:
            corners = np.rint(as_xy((outline - crop.shift) / crop.factor)).astype(np.int32)
            inside = cv2.fillConvexPoly(np.zeros(FACE_SHAPE, np.uint8), cv2.convexHull(corners), 1)
            mask = mask & (inside > 0)
        return mask


def _pull(elapsed_s: float) -> float:
    """The share of the way to the landmarks that is made up in this time."""
    return min(max(float(elapsed_s), 0.0) / _ANCHOR_TIME_S, 1.0)


def _regions(faces: Floats, motions: Floats) -> Floats:
    """The lip region of each face, moved by its motion."""
    if not len(faces):
        return np.zeros((0, *LIP_REGION_SHAPE), np.float32)
    shifts = motions.transpose(2, 0, 1).reshape(-1, 6) @ _REGION_TERMS
    return sample(faces, shifts.reshape(2, -1, *LIP_REGION_SHAPE) + _REGION[:, None], cubic=True)
