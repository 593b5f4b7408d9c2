"""Follows every face from frame to frame, and ends its track where the shot changes."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, Protocol, TypeVar

import numpy as np

from liptrace.core.arrays import Floats, Rows
from liptrace.core.clock import usual_period_s
from liptrace.core.frame import Frame
from liptrace.core.scheme import IBUG_68, PointScheme
from liptrace.core.track import Track
from liptrace.faces.continuity import Motion, Sighting, is_continued
from liptrace.faces.crops import thumbnail_of, yaw_deg_of
from liptrace.faces.cuts import UNRELATED, ChangeWatch, is_mostly_unchanged
from liptrace.faces.detector import same_face
from liptrace.faces.model import FaceModel, Fit
from liptrace.faces.people import PersonSampler, group_people, similarities
from liptrace.faces.search import FaceSearch, rotation_deg_of

SCENE_THUMBNAIL_PX = (24, 16)
FACE_THUMBNAIL_EYE_DISTANCES, FACE_THUMBNAIL_PX = 2.0, 16
LEAST_CHANGE = 0.12
# Faces that only flash up in a video are false more often than not, the more so with no mouth.
SHORTEST_TRACK_S, SHORTEST_MOUTHLESS_TRACK_S = 0.1, 0.5


class FaceReader(Protocol):
    """Takes one face's frames as they pass, and keeps what it needs of them."""

    def push(self, frame: Frame, fit: Fit) -> None: ...


Reader = TypeVar("Reader", bound=FaceReader)


class _GrowingTrack(Generic[Reader]):
    """`fit` is the face in the newest frame."""

    def __init__(self, first_frame: int, fit: Fit, reader: Reader, change: ChangeWatch) -> None:
        self.first_frame, self.rotation_deg = first_frame, rotation_deg_of(fit.pose)
        self.fit, self.motion = fit, Motion()
        self.reader = reader
        self.change = change
        self.person = PersonSampler()
        self._landmarks, self._confidence = Rows(fit.points.shape), Rows()
        self._visible = Rows(fit.points.shape[:1], bool)
        self._is_watched = False

    def changes_suddenly(self, last_frame: Frame, frame: Frame, fit: Fit) -> bool:
        was_watched, self._is_watched = self._is_watched, not fit.is_matched
        if fit.is_matched:
            return False
        if not was_watched:
            self.change.skip_to(_thumbnail(last_frame, self.fit))
        return self.change.is_sudden(_thumbnail(frame, fit))

    def move_to(self, fit: Fit, elapsed_s: float) -> None:
        self.motion.add(self.fit.pose, fit.pose, elapsed_s)
        self.fit = fit

    def record(self, frame: Frame) -> None:
        fit = self.fit
        if fit.revisions is not None and len(fit.revisions):
            self._landmarks.array()[-len(fit.revisions) :] += fit.revisions
        self._landmarks.append(fit.points)
        self._confidence.append(fit.confidence)
        self._visible.append(np.isfinite(fit.points[:, 0]) if fit.visible is None else fit.visible)
        self.person.push(frame, fit.pose)
        self.reader.push(frame, fit)

    @property
    def stop_frame(self) -> int:
        return self.first_frame + len(self._confidence.array())

    def forget_before(self, frame: int) -> int:
        """That frame becomes frame 0. Gives the number of the track's frames that are left."""
        count = max(self.stop_frame - max(self.first_frame, frame), 0)
        for rows in (self._landmarks, self._confidence, self._visible):
            rows.keep_last(count)
        self.first_frame = max(self.first_frame - frame, 0)
        return count

    def finish(self, frame_times: Floats, scheme: PointScheme, since_frame: int) -> Track:
        """`frame_times` and the track's frame numbers start at `since_frame`."""
        rows = slice(max(since_frame - self.first_frame, 0), None)
        landmarks, first = self._landmarks.array()[rows], max(self.first_frame - since_frame, 0)
        return Track(
            0,
            frame_times[first:][: len(landmarks)],
            landmarks,
            self._confidence.array()[rows],
            scheme,
            first,
            visible=self._visible.array()[rows],
            yaw_deg=yaw_deg_of(landmarks) if scheme == IBUG_68 else np.empty(0),
            rotation_deg=self.rotation_deg,
        )


def _thumbnail(frame: Frame, fit: Fit) -> Floats:
    return thumbnail_of(frame, fit.pose, FACE_THUMBNAIL_EYE_DISTANCES, FACE_THUMBNAIL_PX)


class Tracker(Generic[Reader]):
    """Takes a recording's frames in order. Each new face gets a reader of its own.

    A sudden change, of the picture or of one face, is only a suspicion of a cut: `continuity`
    decides whether each track goes on.
    """

    def __init__(self, model: FaceModel, new_reader: Callable[[], Reader]) -> None:
        self._model = model
        self._new_reader = new_reader
        self._search = FaceSearch(model)
        self._sees_heads = model.scheme.has("eye_corners")
        # In a close-up of lips, speech alone changes much of the picture.
        self._least_change = LEAST_CHANGE if self._sees_heads else UNRELATED
        self._scene = ChangeWatch(self._least_change)
        self._all: list[_GrowingTrack[Reader]] = []
        self._live: list[_GrowingTrack[Reader]] = []
        self._last_frames: deque[Frame] = deque(maxlen=2)
        self.frame_times: list[float] = []
        self.cuts: list[int] = []  # the frames that begin a new shot

    def push(self, frame: Frame) -> None:
        last = self._last_frames[-1] if self._last_frames else frame
        is_sudden = self._scene.is_sudden(frame.thumbnail(SCENE_THUMBNAIL_PX))
        is_suspect = is_sudden or frame.is_reshaped_from(last)
        followed = [face for face in self._live if self._follow(face, last, frame, is_suspect)]
        followed = _without_doubles(followed)
        lost = [face for face in self._live if face not in followed]
        if lost or is_sudden:
            self._search.note_loss(frame.time_s)
        started = []
        for fit in self._search.new_faces(frame, [f.fit.pose for f in followed]):
            if face := next((f for f in lost if self._rejoins(f, last, frame, fit)), None):
                lost.remove(face)
                followed.append(face)
            else:
                started.append(self._start(fit))
        # With nobody new in it, a picture that is mostly as it was has had something pass by.
        if is_sudden and not followed and (started or not is_mostly_unchanged(last, frame)):
            self.cuts.append(len(self.frame_times))
        for face in lost:
            face.person.embedding()  # far smaller than its crops
        self._live = followed + started
        for face in self._live:
            face.record(frame)
        self.frame_times.append(frame.time_s)
        self._last_frames.append(frame)

    @property
    def fits(self) -> list[Fit]:
        """The faces in the last frame."""
        return [face.fit for face in self._live]

    @property
    def readers(self) -> list[Reader]:
        """Those of the faces in the last frame."""
        return [face.reader for face in self._live]

    def forget_before(self, time_s: float) -> list[tuple[Reader, int]]:
        """Drops older frames and renumbers the rest. Gives each reader with its count of frames."""
        first = bisect_left(self.frame_times, time_s)
        del self.frame_times[:first]
        self.cuts = [cut - first for cut in self.cuts if cut >= first]
        self._all = [face for face in self._all if face.stop_frame > first]
        return [(face.reader, face.forget_before(first)) for face in self._all]

    def finish(self, since_s: float = -math.inf) -> list[tuple[Track, Reader]]:
        """Unsmoothed tracks, each with its reader: longest first, and then largest first.

        Those whose mouth is never seen come last. More frames may be pushed afterwards.
        """
        first = bisect_left(self.frame_times, since_s)
        times = np.array(self.frame_times[first:])
        period_s = usual_period_s(times) or math.inf
        found = []
        shown = (face for face in self._all if face.stop_frame > first)
        for face in sorted(shown, key=lambda face: -abs(face.fit.pose.across)):
            track = face.finish(times, self._model.scheme, first)
            least_s = SHORTEST_MOUTHLESS_TRACK_S if track.is_mouth_hidden else SHORTEST_TRACK_S
            if len(track) >= min(least_s / period_s, len(times)) and _shows_anything(track):
                found.append((track, face))
        found.sort(key=lambda pair: (pair[0].is_mouth_hidden, -len(pair[0])))
        people = list(range(len(found)))
        if self._sees_heads and len(found) > 1 and len(times) > 1:
            frames = [range(t.first_frame, t.first_frame + len(t)) for t, _ in found]
            embeddings = np.array([face.person.embedding() for _, face in found])
            yaws_deg = np.array([np.abs(track.yaw_deg).mean() for track, _ in found])
            people = group_people(similarities(embeddings, yaws_deg), frames)
        return [
            (replace(track, id=rank, person=people[rank]), face.reader)
            for rank, (track, face) in enumerate(found)
        ]

    def _follow(
        self, face: _GrowingTrack[Reader], last: Frame, frame: Frame, is_suspect: bool
    ) -> bool:
        if not (fit := self._model.follow(frame, face.fit)):
            return False
        if face.changes_suddenly(last, frame, fit) or is_suspect:
            return self._rejoins(face, last, frame, fit)
        if self._sees_heads and face.motion.is_jump(face.fit.pose, fit.pose):
            return self._rejoins(face, last, frame, fit, only_moved=True)
        face.move_to(fit, frame.time_s - last.time_s)
        return True

    def _rejoins(
        self,
        face: _GrowingTrack[Reader],
        last: Frame,
        frame: Frame,
        fit: Fit,
        *,
        only_moved: bool = False,
    ) -> bool:
        """Takes the fit if it is plainly the same face, a moment later."""
        old = face.fit
        # A face that was only carried along may have turned since its yaw was measured.
        if old.is_matched and (placed := self._model.follow(last, Fit(old.points, 0, old.pose))):
            old = replace(old, yaw_deg=placed.yaw_deg)
        seen = self._last_frames[0], Sighting(last, old), Sighting(frame, fit)
        if not self._sees_heads or not is_continued(*seen, face.motion, only_moved=only_moved):
            return False
        face.move_to(fit, frame.time_s - last.time_s)
        if frame.is_reshaped_from(last):
            face.motion = Motion()
        return True

    def _start(self, fit: Fit) -> _GrowingTrack[Reader]:
        reader, change = self._new_reader(), ChangeWatch(self._least_change)
        self._all.append(_GrowingTrack(len(self.frame_times), fit, reader, change))
        return self._all[-1]


def _without_doubles(faces: list[_GrowingTrack[Reader]]) -> list[_GrowingTrack[Reader]]:
    """When one face passes behind another, both tracks land on the one in front."""
    kept: list[_GrowingTrack[Reader]] = []
    for face in sorted(faces, key=lambda face: face.change.change):
        if not any(same_face(face.fit.pose, other.fit.pose) for other in kept):
            kept.append(face)
    return kept


def _shows_anything(track: Track) -> bool:
    return bool(np.isfinite(track.landmarks).any())
