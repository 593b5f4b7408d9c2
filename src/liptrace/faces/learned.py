"""The default face model: one small net places the parts, and another reads the mouth.

The mouth is read in every frame, and the parts are placed several times a second. In between they
are carried along with the head.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array
from liptrace.core.frame import MOST_SAMPLES_PER_SIDE, Frame
from liptrace.core.geometry import as_xy
from liptrace.core.scheme import IBUG_68
from liptrace.core.weights import network
from liptrace.faces.crops import (
    FACE_CROP_PX,
    LIPS,
    MOST_SAMPLES,
    Pose,
    face_crop_matrix,
    in_picture,
    mouth_centre,
    pose_and_yaw,
)
from liptrace.faces.detector import detect, same_face
from liptrace.faces.head import Head
from liptrace.faces.mean_face import facing_camera
from liptrace.faces.model import Fit
from liptrace.faces.mouth import Mouth, read_mouth, read_mouth_carefully

# It takes more to believe in a new face than to keep one. A mouth that is seen adds to the belief.
# A photo is searched harder, and has no later frame in which a false face would be lost again.
START_LOGIT, STILL_START_LOGIT, MOST_MOUTH_LOGIT = 5.5, 7.5, 3.0
KEEP_LOGIT = -1.5
# A crop that was further off than this, in eye distances, is cut again around the answer.
SETTLED = 0.1
MOST_PASSES = 3
SMALLEST_EYE_DISTANCE_PX = 10
# Up to this size, two samples for each side of a crop's pixel cover nearly all of it.
LARGE_EYE_DISTANCE_PX = 150
PLACING_INTERVAL_S = 0.27
# The share of the lower lip's own movement that each point of the jaw line follows.
_JAW_SHARES = np.pad(0.6 * np.sin(np.linspace(0, np.pi, 17)) ** 2, (0, 51))
_LOWER_LIP = 57 - LIPS.start


class _Placed(NamedTuple):
    """The face network's answer: (68,) points as x + iy, and the logit of being a face."""

    points: Array
    pose: Pose
    yaw_deg: float
    logit: float

    @property
    def mouth_centre(self) -> complex:
        return mouth_centre(as_xy(self.points))


class _Key(NamedTuple):
    """A frame in which the parts were placed, and from which they are carried on."""

    time_s: float
    placed: _Placed
    mouth: Mouth
    head: Head
    facing: Array

    def visible(self, mouth: Mouth) -> Array:
        if mouth.is_seen and min(mouth.shown_logits.tolist()) > 0:
            return self.facing
        visible = self.facing.copy()
        visible[LIPS] &= mouth.is_seen and mouth.shown_logits > 0
        return visible

    def carried(self, pose: Pose, mouth: Mouth) -> Array:
        """(68,) points, with the head at another pose and the lips as they are now."""
        factor = pose.across / self.placed.pose.across
        shift = pose.centre - factor * self.placed.pose.centre
        dropped = mouth.points[_LOWER_LIP] - (factor * self.mouth.points[_LOWER_LIP] + shift)
        return factor * self.placed.points + (shift + _JAW_SHARES * dropped)


@dataclass(frozen=True, slots=True, kw_only=True)
class _LearnedFit(Fit):
    """`carried_times_s` are those of the frames since the key."""

    mouth: Mouth
    key: _Key
    carried_times_s: tuple[float, ...] = ()


class LearnedModel:
    """A photo has no other frame to make up for a miss, so `is_still` spends more on it.

    `every_frame` places the parts in each frame, for those who measure the jaw.
    """

    scheme = IBUG_68

    def __init__(self, *, is_still: bool = False, every_frame: bool = False) -> None:
        self._is_still = is_still
        self._start_logit = STILL_START_LOGIT if is_still else START_LOGIT
        self._placing_interval_s = 0 if every_frame else PLACING_INTERVAL_S

    def find(self, frame: Frame, known: list[Pose], *, thorough: bool) -> list[Fit]:
        fits: list[Fit] = []
        taken = list(known)
        for candidate in detect(frame, skipped_levels=int(not thorough), is_still=self._is_still):
            if any(same_face(candidate, pose) for pose in taken):
                continue
            first = _place_parts(frame, candidate)
            placed = first and _place_parts(frame, first.pose)
            if not placed or any(same_face(placed.pose, pose) for pose in taken):
                continue
            if placed.logit + MOST_MOUTH_LOGIT < self._start_logit:
                continue
            across = placed.pose.across
            if self._is_still:
                mouth = read_mouth_carefully(frame, placed.mouth_centre, across, placed.yaw_deg)
            elif (mouth := _mouth_of(frame, placed)).is_seen:
                mouth = read_mouth(frame, mouth.centre, across)
            if placed.logit + min(max(mouth.seen_logit, 0), MOST_MOUTH_LOGIT) >= self._start_logit:
                fits.append(_key_fit(frame, placed, mouth))
                taken.append(placed.pose)
        return fits

    def follow(self, frame: Frame, previous: Fit) -> Fit | None:
        before = previous if isinstance(previous, _LearnedFit) and previous.mouth.is_seen else None
        carried = before and _carried_on(frame, before)
        if carried and frame.time_s - carried.key.time_s < self._placing_interval_s:
            return carried
        if not (placed := _place_parts(frame, (carried or previous).pose)):
            return None
        near_px = SETTLED * abs(placed.pose.across)
        if carried and abs(carried.mouth.centre - placed.mouth_centre) < near_px:
            mouth = carried.mouth
        else:
            mouth = _mouth_of(frame, placed)
        if not before:
            return _key_fit(frame, placed, mouth)
        # What carrying missed came little by little, so the frames in between get their share.
        key, seen = before.key, mouth if mouth.is_seen else before.mouth
        missed = as_xy(placed.points - key.carried(carried.pose if carried else placed.pose, seen))
        missed[LIPS] = 0
        shares = (np.array(before.carried_times_s) - key.time_s) / (frame.time_s - key.time_s)
        return _key_fit(frame, placed, mouth, shares[:, None, None] * missed)


def _carried_on(frame: Frame, before: _LearnedFit) -> _LearnedFit | None:
    """None where the head is not recognised, or the mouth not seen."""
    key = before.key
    if not (pose := key.head.pose_in(frame, before.pose)):
        return None
    to_mouth = (before.mouth.centre - before.pose.centre) / before.pose.across
    mouth = read_mouth(frame, pose.centre + to_mouth * pose.across, pose.across)
    if not mouth.is_seen:
        return None
    return _LearnedFit(
        _with_lips(key.carried(pose, mouth), mouth),
        mouth.confidence,
        pose,
        is_matched=True,
        yaw_deg=key.placed.yaw_deg,
        visible=key.visible(mouth),
        mouth=mouth,
        key=key,
        carried_times_s=(*before.carried_times_s, frame.time_s),
    )


def _place_parts(frame: Frame, pose: Pose) -> _Placed | None:
    for _ in range(MOST_PASSES):
        matrix = face_crop_matrix(pose)
        is_large = abs(pose.across) * frame.detail > LARGE_EYE_DISTANCE_PX
        crop = frame.crop(matrix, FACE_CROP_PX, MOST_SAMPLES_PER_SIDE if is_large else MOST_SAMPLES)
        in_crop, logits = network("face")(crop[None, None])
        if logits[0] < KEEP_LOGIT:
            return None
        points, before = in_picture(in_crop, matrix), pose
        pose, yaw_deg = pose_and_yaw(points)
        moved = abs(pose.centre - before.centre) + abs(pose.across - before.across) / 2
        if moved < SETTLED * abs(pose.across):
            break
    if abs(pose.across) * frame.detail < SMALLEST_EYE_DISTANCE_PX or not frame.holds(pose.centre):
        return None
    return _Placed(points, pose, yaw_deg, float(logits[0]))


def _mouth_of(frame: Frame, placed: _Placed) -> Mouth:
    return read_mouth(frame, placed.mouth_centre, placed.pose.across)


def _with_lips(points: Array, mouth: Mouth) -> Array:
    lips = mouth.points if mouth.is_seen else mouth.points * np.nan
    return as_xy(np.concatenate([points[: LIPS.start], lips]))


def _key_fit(frame: Frame, placed: _Placed, mouth: Mouth, revisions: Array | None = None) -> Fit:
    key = _Key(frame.time_s, placed, mouth, Head(frame, placed.pose), facing_camera(placed.yaw_deg))
    return _LearnedFit(
        _with_lips(placed.points, mouth),
        mouth.confidence,
        placed.pose,
        revisions,
        yaw_deg=placed.yaw_deg,
        visible=key.visible(mouth),
        mouth=mouth,
        key=key,
    )
