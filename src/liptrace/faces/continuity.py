"""Decides whether a face that suddenly looks different is the same face, a moment later."""

import math
from typing import NamedTuple

from liptrace.core.frame import Frame
from liptrace.faces.model import Fit
from liptrace.faces.people import embedding_of

# How far a head may be from where it was heading, in eye distances: by noise, and by accelerating.
STRAY, STRAY_PER_S2 = 0.12, 30.0
# How much its size may change, as a logarithm, and its yaw: by noise, and in each second.
ZOOM, ZOOM_PER_S = 0.08, 1.0
TURN_DEG, TURN_DEG_PER_S = 8.0, 300.0
# The least cosine between the two embeddings. Something over the mouth lowers it.
ALIKE, ALIKE_IF_COVERED = 0.5, 0.25


class Sighting(NamedTuple):
    frame: Frame
    fit: Fit


def is_continued(before: Sighting, now: Sighting, velocity: complex) -> bool:
    """`velocity` is that of the face's centre until `before`, in pixels a second."""
    is_covered = any(math.isnan(fit.points.sum()) for _, fit in (before, now))
    # A picture of another shape is fitted anew, so everything in it jumps.
    if not now.frame.is_reshaped_from(before.frame) and _has_jumped(before, now, velocity):
        return False
    first, second = (embedding_of(frame, fit.pose) for frame, fit in (before, now))
    return float(first @ second) > (ALIKE_IF_COVERED if is_covered else ALIKE)


def _has_jumped(before: Sighting, now: Sighting, velocity: complex) -> bool:
    elapsed_s, old, new = now.frame.time_s - before.frame.time_s, before.fit.pose, now.fit.pose
    stray = abs(new.centre - old.centre - velocity * elapsed_s) / abs(old.across)
    return (
        stray > STRAY + STRAY_PER_S2 * elapsed_s**2
        or abs(math.log(abs(new.across / old.across))) > ZOOM + ZOOM_PER_S * elapsed_s
        or abs(now.fit.yaw_deg - before.fit.yaw_deg) > TURN_DEG + TURN_DEG_PER_S * elapsed_s
    )
