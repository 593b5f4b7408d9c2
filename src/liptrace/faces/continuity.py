"""Decides whether a face that has suddenly moved or changed is the same face, a moment later.

A small network, fitted by `training.fit_cuts`, tells a cut from fast movement, a passing hand, a
flash or a stalled picture.
"""

import cmath
import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from liptrace.core.arrays import Floats, sigmoid
from liptrace.core.frame import Frame
from liptrace.core.weights import calibration
from liptrace.faces.crops import Pose, thumbnail_of
from liptrace.faces.cuts import pattern_of
from liptrace.faces.model import Fit
from liptrace.faces.people import embedding_of

# A head's movement between two frames is suspect above this many eye distances, and above this
# many times its usual movement.
LEAST_JUMP, JUMP_FACTOR = 0.06, 3.0
MEMORY = 0.8
# The network has seen too few other people and far leaps to be trusted with them, so two limits
# come first. The least cosine between two embeddings of a clear face falls with the time between
# them, to a floor that two people seldom reach.
COSINE, COSINE_PER_S, LEAST_COSINE, CLEAR_CONFIDENCE = 0.6, 2.0, 0.3, 0.8
# How far a head may be from its path, in eye distances: by noise, and by accelerating.
STRAY, STRAY_PER_S2 = 0.35, 30.0
# A false cut costs more than a missed one, and frames that lie far apart raise many suspicions.
INTERVALS_S, CUT_PROBABILITIES = (0.05, 0.15), (0.9, 0.99)
SURROUNDINGS_EYE_DISTANCES, SURROUNDINGS_PX, CELLS = 3.0, 24, 6


class Sighting(NamedTuple):
    frame: Frame
    fit: Fit


@dataclass(slots=True)
class Motion:
    """A head's `velocity`, in pixels a second, and its usual movement between two frames."""

    velocity: complex = 0j
    usual: float = LEAST_JUMP / JUMP_FACTOR

    def is_jump(self, old: Pose, new: Pose) -> bool:
        return _movement(old, new) > max(LEAST_JUMP, JUMP_FACTOR * self.usual)

    def stray(self, old: Pose, new: Pose, elapsed_s: float) -> float:
        """How far the head is from where it was heading, in eye distances."""
        return abs(new.centre - old.centre - self.velocity * elapsed_s) / abs(old.across)

    def add(self, old: Pose, new: Pose, elapsed_s: float) -> None:
        self.velocity = (new.centre - old.centre) / (elapsed_s or math.inf)
        self.usual += (1 - MEMORY) * (_movement(old, new) - self.usual)


def _movement(old: Pose, new: Pose) -> float:
    """The shift, zoom and tilt together, in eye distances."""
    return (abs(new.centre - old.centre) + abs(new.across - old.across)) / abs(old.across)


def is_continued(
    earlier: Frame, before: Sighting, now: Sighting, motion: Motion, *, only_moved: bool
) -> bool:
    """The three are consecutive frames, and `motion` is the head's until `before`.

    `only_moved` says that neither the picture nor the face has suddenly changed its look.
    """
    cosine = float(np.dot(*(embedding_of(frame, fit.pose) for frame, fit in (before, now))))
    # A picture of another shape is fitted anew, so everything in it jumps.
    if now.frame.is_reshaped_from(before.frame):
        return cosine > LEAST_COSINE
    elapsed_s = now.frame.time_s - before.frame.time_s
    is_clear = min(before.fit.confidence, now.fit.confidence) > CLEAR_CONFIDENCE
    # A quick nod blurs a face, and lowers the cosine too.
    least_cosine = COSINE - COSINE_PER_S * elapsed_s if is_clear and not only_moved else 0
    stray = motion.stray(before.fit.pose, now.fit.pose, elapsed_s)
    return bool(
        cosine > max(least_cosine, LEAST_COSINE)
        and stray <= STRAY + STRAY_PER_S2 * elapsed_s**2
        and cut_probability(cut_features(earlier, before, now, motion, cosine))
        < np.interp(elapsed_s, INTERVALS_S, CUT_PROBABILITIES)
    )


def cut_features(
    earlier: Frame, before: Sighting, now: Sighting, motion: Motion, cosine: float
) -> Floats:
    """What the network sees. All but the confidence are logarithms, each above its noise."""
    old, new, elapsed_s = before.fit.pose, now.fit.pose, now.frame.time_s - before.frame.time_s
    first, second, third = (
        pattern_of(thumbnail_of(frame, old, SURROUNDINGS_EYE_DISTANCES, SURROUNDINGS_PX))
        for frame in (earlier, before.frame, now.frame)
    )
    # A hand changes a few cells much, and a cut changes most of them.
    cells = cv2.resize((third - second) ** 2, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    change = cmath.log(new.across / old.across)
    amounts = (
        elapsed_s + 0.01,
        motion.stray(old, new, elapsed_s) + 0.02,
        _movement(old, new) + 0.02,
        motion.usual + 0.01,
        abs(change.real) + 0.02,
        abs(change.imag) + 0.02,
        np.nan_to_num(abs(now.fit.yaw_deg - before.fit.yaw_deg)) + 3,
        1.02 - cosine,
        cells.mean() + 0.01,
        np.median(cells) + 0.003,
        np.mean((second - first) ** 2) + 0.001,
    )
    return np.append(np.log(amounts), min(before.fit.confidence, now.fit.confidence))


def cut_probability(features: Floats) -> float:
    inner, inner_bias, outer, outer_bias = _layers()
    return float(sigmoid(np.tanh(features @ inner + inner_bias) @ outer + outer_bias))


@cache
def _layers() -> list[Floats]:
    return [np.array(values) for values in calibration("face_cuts")["layers"]]
