"""Follows every face from frame to frame, and looks for new ones now and then."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, Protocol, TypeVar

import numpy as np

from liptrace.core.arrays import Floats, Rows
from liptrace.core.clock import usual_period_s
from liptrace.core.frame import Frame
from liptrace.core.geometry import crop_matrix
from liptrace.core.track import Track
from liptrace.faces.cuts import UNRELATED, ChangeWatch
from liptrace.faces.detector import same_face
from liptrace.faces.model import FaceModel, Fit

SCENE_THUMBNAIL_PX = (24, 16)
FACE_THUMBNAIL_PX = (16, 16)
FACE_THUMBNAIL_EYE_DISTANCES = 2.0
LEAST_CHANGE = 0.12
# Seconds between searches, quick and thorough.
SEARCH_INTERVALS_S = (0.5, 3.0)
EAGER_SEARCH_INTERVALS_S = (0.15, 1.0)
EAGER_AFTER_LOSS_S = 1.0
# Faces that only flash up in a video are false more often than not.
SHORTEST_TRACK_S = 0.1


class FaceReader(Protocol):
    """Takes one face's frames as they pass, and keeps what it needs of them."""

    def push(self, frame: Frame, fit: Fit) -> None: ...


Reader = TypeVar("Reader", bound=FaceReader)


class _Face(Generic[Reader]):
    def __init__(
        self, frame: Frame, frame_index: int, fit: Fit, reader: Reader, looks: ChangeWatch
    ) -> None:
        self.first_frame = frame_index
        self.fit = fit
        self.reader = reader
        self.landmarks = Rows(fit.points.shape)
        self.confidence = Rows()
        self.looks = looks
        self._unwatched: Frame | None = frame

    def accepts(self, frame: Frame, fit: Fit | None) -> bool:
        """Takes the fit unless the face is lost, or is suddenly somebody else's."""
        if fit is None:
            return False
        before, self.fit = self.fit, fit
        if fit.is_matched:
            self._unwatched = frame
            return True
        if self._unwatched:
            self.looks.skip_to(_thumbnail(self._unwatched, before))
            self._unwatched = None
        return not self.looks.is_sudden(_thumbnail(frame, fit))

    def record(self, frame: Frame) -> None:
        if (revisions := self.fit.revisions) is not None and len(revisions):
            self.landmarks.array()[-len(revisions) :] += revisions
        self.landmarks.append(self.fit.points)
        self.confidence.append(self.fit.confidence)
        self.reader.push(frame, self.fit)


def _thumbnail(frame: Frame, fit: Fit) -> Floats:
    across = fit.pose.across * FACE_THUMBNAIL_EYE_DISTANCES
    return frame.crop(crop_matrix(fit.pose.centre, across, FACE_THUMBNAIL_PX), FACE_THUMBNAIL_PX)


class Tracker(Generic[Reader]):
    """Takes a recording's frames in order. Each new face gets a reader of its own."""

    def __init__(self, model: FaceModel, new_reader: Callable[[], Reader]) -> None:
        self._model = model
        self._new_reader = new_reader
        # In a close-up of lips, speech alone changes much of the picture.
        self._least_change = LEAST_CHANGE if model.scheme.has("eye_corners") else UNRELATED
        self._scene = ChangeWatch(self._least_change)
        self._all: list[_Face[Reader]] = []
        self._live: list[_Face[Reader]] = []
        self._searched_s = self._searched_thoroughly_s = self._lost_s = -math.inf
        self.frame_times: list[float] = []
        self.cuts: list[int] = []  # the frames that begin a new shot

    def push(self, frame: Frame) -> None:
        is_cut = self._scene.is_sudden(frame.thumbnail(SCENE_THUMBNAIL_PX))
        if is_cut:
            self.cuts.append(len(self.frame_times))
        followed = [] if is_cut else self._follow(frame)
        if is_cut or len(followed) < len(self._live):
            self._lost_s = frame.time_s
            self._searched_s = self._searched_thoroughly_s = -math.inf
        self._live = followed
        self._search_if_due(frame)
        for face in self._live:
            face.record(frame)
        self.frame_times.append(frame.time_s)

    @property
    def fits(self) -> list[Fit]:
        """The faces in the last frame."""
        return [face.fit for face in self._live]

    def finish(self) -> list[tuple[Track, Reader]]:
        """Unsmoothed tracks, longest first and then largest first, each with its reader."""
        times = np.array(self.frame_times)
        period_s = usual_period_s(times) or math.inf
        fewest_frames = min(SHORTEST_TRACK_S / period_s, len(times))
        found = []
        for face in sorted(self._all, key=lambda face: -abs(face.fit.pose.across)):
            landmarks, confidence = face.landmarks.array(), face.confidence.array()
            own_times = times[face.first_frame :][: len(landmarks)]
            track = Track(0, own_times, landmarks, confidence, self._model.scheme, face.first_frame)
            if len(track) >= fewest_frames and not np.isnan(landmarks).any(axis=(1, 2)).all():
                found.append((track, face.reader))
        found.sort(key=lambda pair: -len(pair[0]))
        return [(replace(t, id=rank, person=rank), r) for rank, (t, r) in enumerate(found)]

    def _follow(self, frame: Frame) -> list[_Face[Reader]]:
        moved = [f for f in self._live if f.accepts(frame, self._model.follow(frame, f.fit))]
        # When one face passes behind another, both tracks land on the one in front.
        kept: list[_Face[Reader]] = []
        for face in sorted(moved, key=lambda face: face.looks.change):
            if not any(same_face(face.fit.pose, other.fit.pose) for other in kept):
                kept.append(face)
        return kept

    def _search_if_due(self, frame: Frame) -> None:
        is_eager = not self._live or frame.time_s - self._lost_s < EAGER_AFTER_LOSS_S
        quick_s, thorough_s = EAGER_SEARCH_INTERVALS_S if is_eager else SEARCH_INTERVALS_S
        if frame.time_s - self._searched_s < quick_s:
            return
        self._searched_s = frame.time_s
        if thorough := frame.time_s - self._searched_thoroughly_s >= thorough_s:
            self._searched_thoroughly_s = frame.time_s
        known = [face.fit.pose for face in self._live]
        for fit in self._model.find(frame, known, thorough=thorough):
            looks = ChangeWatch(self._least_change)
            face = _Face(frame, len(self.frame_times), fit, self._new_reader(), looks)
            self._live.append(face)
            self._all.append(face)
