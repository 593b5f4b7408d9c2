"""Decides when to look for new faces, and which way up to hold the picture."""

import cmath
import math

from liptrace.core.frame import Frame
from liptrace.core.geometry import transform
from liptrace.faces.crops import Pose
from liptrace.faces.detector import same_face
from liptrace.faces.model import FaceModel, Fit

# Seconds between searches, quick and thorough.
INTERVALS_S = (0.5, 3.0)
EAGER_INTERVALS_S = (0.15, 1.0)
EAGER_AFTER_LOSS_S = 1.0
FACELESS_INTERVALS_S, FACELESS_AFTER_S = (0.23, 1.0), 3.0
ROTATIONS_DEG = (90, 270, 180)
# While no face shows, the other rotations are tried at intervals that double between these.
ROTATION_INTERVALS_S = (0.5, 4.0)
THOROUGH_ROTATIONS_EVERY = 8
# Three more rotations are three more chances of a false face, so their lips must be plain to see.
LEAST_ROTATED_CONFIDENCE = 0.5
# A head that leans by less is only tilted.
MOST_TILT_DEG = 60


def rotation_deg_of(pose: Pose) -> int:
    """The clockwise quarter turns of the picture, in degrees, that would stand a face upright."""
    tilt_deg = math.degrees(cmath.phase(pose.across))
    return round(-tilt_deg / 90) % 4 * 90 if abs(tilt_deg) > MOST_TILT_DEG else 0


class FaceSearch:
    """Looks eagerly while faces are missing, and seldom while all is well."""

    def __init__(self, model: FaceModel) -> None:
        self._model = model
        self._searched_s = self._searched_thoroughly_s = self._lost_s = -math.inf
        self._seen_s: float | None = None  # the last frame with a face, or else the first
        self._rotation_deg = 0  # the last that showed a face, other than upright
        self._rotations_due_s, self._rotation_tries = -math.inf, 0

    def note_loss(self, time_s: float) -> None:
        """A face has gone or the shot has changed, so the next search is due at once."""
        self._lost_s = time_s
        self._searched_s = self._searched_thoroughly_s = -math.inf

    def new_faces(self, frame: Frame, known: list[Pose]) -> list[Fit]:
        """There are none unless a search is due."""
        now_s = frame.time_s
        is_eager = not known or now_s - self._lost_s < EAGER_AFTER_LOSS_S
        quick_s, thorough_s = EAGER_INTERVALS_S if is_eager else INTERVALS_S
        if known or self._seen_s is None:
            self._seen_s = now_s
        elif now_s - self._seen_s > FACELESS_AFTER_S:
            quick_s, thorough_s = FACELESS_INTERVALS_S
        if now_s - self._searched_s < quick_s:
            return []
        self._searched_s = now_s
        if thorough := now_s - self._searched_thoroughly_s >= thorough_s:
            self._searched_thoroughly_s = now_s
        found = self._model.find(frame, known, thorough=thorough)
        if self._rotation_deg:
            taken = known + [fit.pose for fit in found]
            found += self._rotated(frame, taken, self._rotation_deg, thorough)
        if known or found:
            self._rotations_due_s, self._rotation_tries = now_s + ROTATION_INTERVALS_S[0], 0
        elif now_s >= self._rotations_due_s and self._model.scheme.has("eye_corners"):
            found = self._in_any_rotation(frame)
        return found

    def _in_any_rotation(self, frame: Frame) -> list[Fit]:
        (first_s, longest_s), count = ROTATION_INTERVALS_S, self._rotation_tries
        self._rotations_due_s = frame.time_s + min(first_s * 2 ** min(count, 16), longest_s)
        self._rotation_tries += 1
        thorough = count % THOROUGH_ROTATIONS_EVERY == 0
        tries = (self._rotated(frame, [], degrees, thorough) for degrees in ROTATIONS_DEG)
        found = max(tries, key=lambda faces: sum(fit.confidence for fit in faces))
        if found:
            self._rotation_deg = rotation_deg_of(found[0].pose)
        return found

    def _rotated(self, frame: Frame, known: list[Pose], degrees: int, thorough: bool) -> list[Fit]:
        rotated, to_displayed = frame.rotated(degrees)
        factor, shift = complex(*to_displayed[:2, 0]), complex(*to_displayed[:2, 2])
        found = []
        for fit in self._model.find(rotated, [], thorough=thorough):
            pose = Pose(factor * fit.pose.centre + shift, factor * fit.pose.across)
            if fit.confidence < LEAST_ROTATED_CONFIDENCE or any(same_face(pose, k) for k in known):
                continue
            # A model crops along the pose, so from here on it needs no rotated picture.
            start = Fit(transform(to_displayed, fit.points), fit.confidence, pose)
            if followed := self._model.follow(frame, start):
                found.append(followed)
        return found
