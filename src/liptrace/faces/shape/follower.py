"""A shape model behind the tracker's protocol: where each search starts, and when to give up."""

import math
from dataclasses import dataclass, replace

import numpy as np

from liptrace.core.frame import Frame
from liptrace.faces.boxes import Box, poses_in, steadied
from liptrace.faces.crops import Pose
from liptrace.faces.learned import MOST_PASSES, SETTLED, LearnedModel
from liptrace.faces.model import Fit
from liptrace.faces.shape.layers import as_reals, bounds, pose_between
from liptrace.faces.shape.model import ShapeModel

# The judges' scores below which the detector's face is lost, and its main part hidden.
LOST_SCORE, HIDDEN_SCORE = 0.2, 0.25
# In a box nothing else vouches for a face, so the mean of the two must be higher.
BOX_START_SCORE, BOX_KEEP_SCORE = 0.5, 0.38
# From the main part's score to the log odds of a lip error under 3%. Fitted on models that were
# tried on their own kind of picture and on other kinds.
CONFIDENCE_SLOPE, CONFIDENCE_INTERCEPT = 5.7, -2.1


@dataclass(frozen=True)
class _Placed:
    fit: Fit
    whole_score: float
    main_score: float

    @property
    def mean_score(self) -> float:
        return (self.whole_score + self.main_score) / 2


class ShapeFollower:
    """`keeps_bad_fits` never gives up on a face, for showing where the model fails."""

    def __init__(
        self, model: ShapeModel, box: Box | None = None, *, keeps_bad_fits: bool = False
    ) -> None:
        self.scheme = model.scheme
        self._model, self._box, self._keeps_bad_fits = model, box, keeps_bad_fits
        self._detector = None if box or model.usual_box else LearnedModel()

    def find(self, frame: Frame, known: list[Pose], *, thorough: bool) -> list[Fit]:
        if self._detector:
            faces = self._detector.find(frame, known, thorough=thorough)
            return [fit for face in faces if (fit := self._on_face(frame, face.pose))]
        if known:
            return []
        layers = self._model.layers
        x0, y0, x1, y1 = self._box or np.multiply(self._model.usual_box or 0, frame.size * 2)
        poses = poses_in((x0, y0, x1, y1), bounds(layers.mean)[0], float(np.ptp(layers.mean.real)))
        best = max((self._settle(frame, pose) for pose in poses), key=lambda p: p.mean_score)
        return [fit] if (fit := self._judged(best, best.mean_score > BOX_START_SCORE)) else []

    def follow(self, frame: Frame, previous: Fit) -> Fit | None:
        if self._detector:
            face = self._detector.follow(frame, previous)
            return face and self._on_face(frame, face.pose)
        placed = self._settle(frame, previous.pose, steadies=not self.scheme.has("eye_corners"))
        # A bad fit is no start for the next frame, whether or not it is kept.
        if placed.mean_score <= BOX_KEEP_SCORE and self._keeps_bad_fits:
            return replace(placed.fit, pose=previous.pose)
        return self._judged(placed, placed.mean_score > BOX_KEEP_SCORE)

    def _on_face(self, frame: Frame, pose: Pose) -> Fit | None:
        placed = self._place(frame, pose)
        fit = self._judged(placed, placed.whole_score > LOST_SCORE)
        return fit and replace(fit, pose=pose)

    def _settle(self, frame: Frame, pose: Pose, *, steadies: bool = False) -> _Placed:
        """Searches again from the answer, until that is near its start."""
        first = pose
        for _ in range(MOST_PASSES):
            placed = self._place(frame, pose, first.across if steadies else None)
            before, pose = pose, placed.fit.pose
            moved = abs(pose.centre - before.centre) + abs(pose.across - before.across) / 2
            if moved < SETTLED * abs(pose.across):
                break
        return placed

    def _place(self, frame: Frame, pose: Pose, usual_across: complex | None = None) -> _Placed:
        shape, (whole_score, main_score) = self._model.place(frame, pose)
        layers = self._model.layers
        mean, own = layers.mean[layers.layout.points], shape[layers.layout.points]
        across = pose_between(mean, own)[0].item()
        if usual_across:
            across = steadied(across, usual_across)
        log_odds = CONFIDENCE_SLOPE * main_score + CONFIDENCE_INTERCEPT
        found = Pose(complex(own.mean() - across * mean.mean()), across)
        fit = Fit(as_reals(shape[:, None]), (1 + math.tanh(log_odds / 2)) / 2, found)
        return _Placed(fit, whole_score, main_score)

    def _judged(self, placed: _Placed, is_found: bool) -> Fit | None:
        if self._keeps_bad_fits:
            return placed.fit
        if placed.main_score < HIDDEN_SCORE:
            placed.fit.points[self._model.layers.layout.main_part.points] = np.nan
        return placed.fit if is_found else None
