"""A shape model behind the tracker's protocol: where each search starts, and when to give up."""

from dataclasses import replace

import numpy as np

from liptrace.core.arrays import Array, sigmoid
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_xy
from liptrace.faces.boxes import Box, poses_in, steadied
from liptrace.faces.crops import Pose
from liptrace.faces.learned import MOST_PASSES, SETTLED, LearnedModel
from liptrace.faces.model import Fit
from liptrace.faces.shape.layers import bounds, pose_between
from liptrace.faces.shape.model import ShapeModel

# Below the first score the main part is hidden; below the second, if the mouth net agrees.
HIDDEN_SCORE, UNCERTAIN_SCORE = 0.25, 0.65
# In a box nothing else vouches for a face. These are for the mean of both scorers' scores.
BOX_START_SCORE, BOX_KEEP_SCORE = 0.55, 0.4
# From the main part's score to the log odds of a lip error under 3%. Fitted on models that were
# tried on their own kind of picture and on other kinds.
CONFIDENCE_SLOPE, CONFIDENCE_INTERCEPT = 6.2, -2.4


class ShapeFollower:
    """Tracks with a shape model. `keeps_bad_fits` never drops a face, to show the failures."""

    def __init__(
        self, model: ShapeModel, box: Box | None = None, *, keeps_bad_fits: bool = False
    ) -> None:
        self.scheme = model.scheme
        self._model, self._box, self._keeps_bad_fits = model, box, keeps_bad_fits
        self._layout = model.layers.layout
        self._detector = None if box or model.usual_box else LearnedModel()

    def find(self, frame: Frame, known: list[Pose], *, thorough: bool) -> list[Fit]:
        if self._detector:
            faces = self._detector.find(frame, known, thorough=thorough)
            return [self._on_face(frame, face) for face in faces]
        if known:
            return []
        mean = self._model.layers.mean
        x0, y0, x1, y1 = self._box or np.multiply(self._model.usual_box or 0, frame.size * 2)
        poses = poses_in((x0, y0, x1, y1), bounds(mean)[0], float(np.ptp(mean.real)))
        score, fit = max((self._settle(frame, pose) for pose in poses), key=lambda pair: pair[0])
        return [fit] if score > BOX_START_SCORE or self._keeps_bad_fits else []

    def follow(self, frame: Frame, previous: Fit) -> Fit | None:
        if self._detector:
            face = self._detector.follow(frame, previous)
            return face and self._on_face(frame, face)
        score, fit = self._settle(frame, previous.pose, steadies=not self.scheme.has("eye_corners"))
        if score > BOX_KEEP_SCORE:
            return fit
        # A bad fit is no start for the next frame, even where it is kept.
        return replace(fit, pose=previous.pose) if self._keeps_bad_fits else None

    def _on_face(self, frame: Frame, face: Fit) -> Fit:
        looks_covered = self.scheme.has("outer_upper_lip") and np.isnan(face.points).any()
        least_score = UNCERTAIN_SCORE if looks_covered else HIDDEN_SCORE
        return self._fit(*self._model.place(frame, face.pose), face.pose, least_score)

    def _settle(self, frame: Frame, start: Pose, *, steadies: bool = False) -> tuple[float, Fit]:
        """The mean score and the fit, searched again until it is near its own start."""
        pose, own = start, self._layout.points
        mean = self._model.layers.mean[own]
        for _ in range(MOST_PASSES):
            shape, score = self._model.place(frame, pose)
            across = pose_between(mean, shape[own])[0].item()
            across = steadied(across, start.across) if steadies else across
            before, pose = pose, Pose(complex(shape[own].mean() - across * mean.mean()), across)
            moved = abs(pose.centre - before.centre) + abs(across - before.across) / 2
            if moved < SETTLED * abs(across):
                break
        mean_score = (score + self._model.whole_score(frame, shape)) / 2
        return mean_score, self._fit(shape, score, pose, HIDDEN_SCORE)

    def _fit(self, shape: Array, score: float, pose: Pose, least_score: float) -> Fit:
        points = as_xy(shape)
        confidence = sigmoid(CONFIDENCE_SLOPE * score + CONFIDENCE_INTERCEPT)
        if score < least_score and not self._keeps_bad_fits:
            points[self._layout.main_part.points] = np.nan
            confidence = 0.0
        return Fit(points, confidence, pose)
