"""Does to a talking clip what films do: turns the head, passes a hand, masks and reframes it."""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame
from liptrace.core.track import Track
from liptrace.faces.crops import face_sizes_px
from liptrace.faces.learned import LearnedModel
from liptrace.faces.model import Fit
from liptrace.faces.tracker import Tracker
from testkit.recordings import Clip
from testkit.turning import turn_head


class _NoReader:
    def push(self, frame: Frame, fit: Fit) -> None:
        pass


def tracks_and_cuts(frames: Iterable[Array], times: Floats) -> tuple[list[Track], list[int]]:
    """Of RGB frames, with no file between."""
    tracker = Tracker(LearnedModel(), _NoReader)
    for rgb, time_s in zip(frames, times.tolist(), strict=True):
        tracker.push(replace(Frame.from_rgb(rgb), time_s=time_s))
    return [track for track, _ in tracker.finish()], tracker.cuts


def with_turning_head(clip: Clip, landmarks: Floats, degrees: Floats) -> Clip:
    frames = [
        turn_head(*each).picture for each in zip(clip.frames, landmarks, degrees, strict=True)
    ]
    return replace(clip, frames=np.array(frames))


def with_passing_hand(clip: Clip, points: Floats, start_s: float, seconds: float) -> Clip:
    """A hand in the face's own colour, and its arm, sweep across the lower face."""
    size, frames = face_sizes_px(points), clip.frames.copy()
    x, y = points[28].astype(int)
    skin = frames[0, y - 3 : y + 4, x - 3 : x + 4].mean((0, 1))
    for frame, time_s in zip(frames, clip.times, strict=True):
        if 0 <= (progress := (time_s - start_s) / seconds) <= 1:
            palm = points[57] + size * np.array([6 * progress - 3, 0.6])
            strokes = [((0.3, 3), 0.6, 0.8), ((0, 0), 0.95, 0.9)]
            strokes += [((0.26 * n, -1.2 + 0.1 * abs(n)), 0.2, 1 + 0.04 * n) for n in range(-2, 3)]
            for tip, width, shade in strokes:
                base = palm + size * np.array([0.7 * tip[0] * (width < 0.5), 0])
                ends = (
                    tuple(end.astype(int).tolist()) for end in (base, palm + size * np.array(tip))
                )
                cv2.line(frame, *ends, (shade * skin).tolist(), round(width * size), cv2.LINE_AA)
    return replace(clip, frames=frames)


def with_mask(clip: Clip, landmarks: Floats, colour: tuple[int, int, int]) -> Clip:
    frames = clip.frames.copy()
    for frame, points in zip(frames, landmarks, strict=True):
        cv2.fillPoly(frame, [points[[*range(2, 15), 29]].astype(np.int32)], colour, cv2.LINE_AA)
    return replace(clip, frames=frames)


def reframed(frames: Array, zoom: float, gain: float, *, mirrored: bool) -> Array:
    """Closer, darker or mirrored, as another camera might show it."""
    height, width = frames.shape[1:3]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), 0, zoom)
    shown = (cv2.warpAffine(frame, matrix, (width, height)) for frame in frames)
    return np.array(
        [cv2.convertScaleAbs(f[:, :: -1 if mirrored else 1], alpha=gain) for f in shown]
    )
