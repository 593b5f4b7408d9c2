"""The lip region with the head's motion taken out.

The picture tells how the head moved, far more finely than landmarks do, but its errors add up.
Landmarks jitter, but never drift. So the region rides on the motion measured against a key frame,
and is drawn slowly toward where the landmarks put it.
"""

import cmath

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex, similarity, transform
from liptrace.core.scheme import PointScheme
from liptrace.features.head_motion import KeyFrame, move_points
from liptrace.features.pose import eye_axis, span
from liptrace.features.sampling import pixel_grid, sample

EYE_DISTANCE_PX = 48
# An average mouth's width, which stands in where a scheme has no eyes.
MOUTH_WIDTH_PX = 28
LIP_REGION_SHAPE = (40, 48)

# The face's crop, and where in it the middle of the upper lip's outline lies.
_FACE_SIZE = (80, 88)
_MOUTH = complex(39.5, 53.0)
_ANCHORED_REGION = pixel_grid(*LIP_REGION_SHAPE) + np.array([16, 39], np.float32)
# The landmarks have taken out most of the motion. The mouth lies below the pixels that are
# judged, where unchecked quadratic terms would magnify every blink.
_PRIOR_PX = (3.0, 0.8, 0.8, 0.25, 0.25, 0.25)
_KEY_FRAME_LIFE_S = 0.5
_KEY_FRAME_MOST_BEND_PX = 1.5
_MOST_MOTION_PX = 20.0
# So slow beside speech that it shifts no lip movement in time.
_ANCHOR_TIME_S = 1.0
_MOST_STRAY_PX = 6.0


class LipStabiliser:
    """Follows one mouth through consecutive frames. Start another after any gap."""

    def __init__(self, scheme: PointScheme) -> None:
        self._scheme = scheme
        self._upper_lip = scheme.role("outer_upper_lip")
        self._key: KeyFrame | None = None
        self._key_time_s = self._time_s = 0.0
        self._mouth_width = 0.0
        self._motion: Floats = np.zeros((6, 2), np.float32)
        self._region_in_key = _ANCHORED_REGION

    def push(self, frame: Frame, points: Floats) -> tuple[Floats, Floats] | None:
        """Two (40, 48) views of the lips, or None where the points do not place a mouth.

        The first continues the second view of the frame before, with only the head's motion
        between them. The second is drawn toward the landmarks. Flow never sees that pull.
        """
        pull = min(max(float(frame.time_s - self._time_s), 0.0) / _ANCHOR_TIME_S, 1.0)
        self._time_s = frame.time_s
        to_picture = self._place_face(points, pull)
        if to_picture is None:
            return None
        face = frame.crop(to_picture, _FACE_SIZE)
        region, key_is_good = self._follow_head(face)
        stray = _ANCHORED_REGION - region
        pull = max(pull, 1 - _MOST_STRAY_PX / max(float(np.abs(stray).max()), _MOST_STRAY_PX))
        correction = pull * stray
        self._region_in_key = self._region_in_key + correction
        if not key_is_good or frame.time_s - self._key_time_s >= _KEY_FRAME_LIFE_S:
            mask = self._rigid_pixels(frame, points, to_picture)
            self._key = KeyFrame(face, mask, levels=(2, 1), prior_px=_PRIOR_PX)
            self._key_time_s = frame.time_s
            self._motion = np.zeros_like(self._motion)
            self._region_in_key = region + correction
        return sample(face, region, cubic=True), sample(face, region + correction, cubic=True)

    def _place_face(self, points: Floats, pull: float) -> Floats | None:
        """The 3x3 map from the face's crop to the picture."""
        mouth = complex(span(points, self._upper_lip))
        centre = complex(as_complex(points[self._upper_lip]).mean())
        if not (abs(mouth) > 0 and cmath.isfinite(centre)):
            return None
        if self._scheme.has("eye_corners"):
            factor = complex(eye_axis(points[None], self._scheme)[0]) / EYE_DISTANCE_PX
        else:
            # The width of the moment is speech, and must stay in the picture.
            usual = self._mouth_width or abs(mouth)
            self._mouth_width = usual + pull * (abs(mouth) - usual)
            factor = mouth / abs(mouth) * self._mouth_width / MOUTH_WIDTH_PX
        if not abs(factor) > 0:
            return None
        return similarity(factor, centre - factor * _MOUTH)

    def _follow_head(self, face: Floats) -> tuple[Floats, bool]:
        """Where the lip region's pixels lie in `face`, and whether the key frame still serves."""
        if self._key is None:
            return _ANCHORED_REGION, False
        motion = self._key.motion_to(face, self._motion, most_iterations=2, tolerance_px=0.03)
        # No head strays this far from its landmarks: the fit is lost, so they alone must do.
        lost = not np.abs(motion).max() < _MOST_MOTION_PX
        if not lost:
            self._motion = motion
        region = move_points(self._motion, self._region_in_key, face.shape)
        return region, not lost and np.abs(motion[1:]).max() < _KEY_FRAME_MOST_BEND_PX

    def _rigid_pixels(self, frame: Frame, points: Floats, to_picture: Floats) -> Array:
        """The face's crop less the mouth, the jaw and the background."""
        grid = pixel_grid(*_FACE_SIZE[::-1])
        x = (grid[..., 0] - _MOUTH.real) / EYE_DISTANCE_PX
        y = (grid[..., 1] - _MOUTH.imag) / EYE_DISTANCE_PX
        mask = (np.abs(x) < 0.7) & (y < 0.15) & ((x / 0.5) ** 2 + ((y - 0.05) / 0.26) ** 2 > 1)
        to_face = np.linalg.inv(to_picture)
        right, bottom = frame.size[0] - 1, frame.size[1] - 1
        outlines = [np.array([[0.0, 0], [right, 0], [right, bottom], [0, bottom]])]
        if self._scheme.has("chin", "eye_corners"):
            outlines.append(points[np.isfinite(points).all(axis=1)])
        for outline in outlines:
            hull = cv2.convexHull(np.rint(transform(to_face, outline)).astype(np.int32))
            mask &= cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), hull, 1) > 0
        return mask
