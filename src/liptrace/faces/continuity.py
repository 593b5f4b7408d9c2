"""Decides whether a face that suddenly looks different is the same face, a moment later."""

import cmath
import math
from typing import NamedTuple

from liptrace.core.frame import Frame
from liptrace.faces.model import Fit
from liptrace.faces.people import embedding_of

# How far a head may be from where it was heading, in eye distances: by noise, and by accelerating.
STRAY, STRAY_PER_S2 = 0.12, 30.0
# How much its size may change, as a logarithm, and its angles: by noise, and in a second.
ZOOM, ZOOM_PER_S = 0.1, 1.0
TURN_DEG, TURN_DEG_PER_S = 8.0, 300.0
# The least cosine between the two embeddings falls with the time between them, to a floor that
# two people seldom reach.
COSINE, COSINE_PER_S, LEAST_COSINE = 0.6, 2.0, 0.3
# With something in the way, only that floor holds, and the pose is this many times as noisy.
CLEAR_CONFIDENCE, UNCLEAR_NOISE = 0.8, 2.5


class Sighting(NamedTuple):
    frame: Frame
    fit: Fit


def is_continued(before: Sighting, now: Sighting, velocity: complex) -> bool:
    """`velocity` is that of the face's centre until `before`, in pixels a second."""
    elapsed_s, least_cosine = now.frame.time_s - before.frame.time_s, LEAST_COSINE
    # A picture of another shape is fitted anew, so everything in it jumps.
    if not now.frame.is_reshaped_from(before.frame):
        is_clear = min(before.fit.confidence, now.fit.confidence) > CLEAR_CONFIDENCE
        if _has_jumped(before.fit, now.fit, velocity, elapsed_s, 1 if is_clear else UNCLEAR_NOISE):
            return False
        if is_clear:
            least_cosine = max(COSINE - COSINE_PER_S * elapsed_s, LEAST_COSINE)
    first, second = (embedding_of(frame, fit.pose) for frame, fit in (before, now))
    return float(first @ second) > least_cosine


def _has_jumped(before: Fit, now: Fit, velocity: complex, elapsed_s: float, noise: float) -> bool:
    old, new = before.pose, now.pose
    stray = abs(new.centre - old.centre - velocity * elapsed_s) / abs(old.across)
    change = cmath.log(new.across / old.across)
    most_deg = noise * TURN_DEG + TURN_DEG_PER_S * elapsed_s
    return (
        stray > noise * STRAY + STRAY_PER_S2 * elapsed_s**2
        or abs(change.real) > noise * ZOOM + ZOOM_PER_S * elapsed_s
        or abs(math.degrees(change.imag)) > most_deg
        or abs(now.yaw_deg - before.yaw_deg) > most_deg
    )
