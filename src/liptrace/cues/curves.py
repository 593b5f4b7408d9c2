"""Continuous lip shapes at any times, and the same as ARKit's blend shapes."""

from collections.abc import Mapping

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.cues.hearing import SHAPES, Heard
from liptrace.cues.mouth import POSES, openings_of, posed, typical_width, widths_of, with_openings
from liptrace.cues.timing import pauses
from liptrace.features.resample import interpolate
from liptrace.sync.signals import HOP_RATE_HZ

LIP_SMOOTHING_S = 0.015
JAW_SMOOTHING_S = 0.05
SETTLING_S = 0.06
# People keep their lips apart through a short pause.
SETTLED_PAUSE_STEPS = 41
# The chances of p, b or m at which the lips start to shut, and are shut.
CLOSING_CHANCES = (0.2, 0.6)
ROUNDING = {"E": 0.6, "F": 1.0}
WIDE_OPEN = 0.3  # eye distances
FULL_STRETCH = 0.25  # of the typical width


def lip_curves(heard: Heard, times: Floats) -> dict[str, Floats]:
    """The curves that `LipEstimate` describes, at (m,) times."""

    def chance(shape: str) -> Floats:
        return _smooth(heard.chances[:, SHAPES.index(shape)], LIP_SMOOTHING_S)

    pause = pauses(heard.chances)
    long_pause = cv2.morphologyEx(pause[:, None], cv2.MORPH_OPEN, np.ones((SETTLED_PAUSE_STEPS, 1)))
    rest = _smooth(np.interp(long_pause.ravel(), (0.2, 0.8), (0, 1)), SETTLING_S)
    closure = np.interp(chance("A"), CLOSING_CHANCES, (0, 1)) * (1 - pause)
    contours = _smooth(heard.contours, LIP_SMOOTHING_S)
    resting = posed(np.array([POSES["X"]]))
    contours -= resting
    contours *= (1 - rest)[:, None, None]
    contours += resting
    openings = openings_of(contours).clip(0)
    contours = with_openings(contours, openings * (1 - closure))
    steps = {
        "opening": openings * (1 - closure),
        "width": widths_of(contours),
        "rounding": sum(share * chance(shape) for shape, share in ROUNDING.items()) * (1 - pause),
        "closure": closure,
        "bite": chance("G") * (1 - pause),
        "jaw": (np.maximum(_smooth(openings, JAW_SMOOTHING_S), openings) / WIDE_OPEN).clip(0, 1),
        "contour": contours,
    }
    return {name: _at(values, times) for name, values in steps.items()}


def blend_shapes(curves: Mapping[str, Floats]) -> dict[str, Floats]:
    """ARKit's coefficients, from 0 to 1. Its `mouthClose` shuts the lips over an open jaw."""
    parted = (curves["opening"] / WIDE_OPEN).clip(0, 1)
    funnelled = (2 * parted).clip(0, 1)
    stretch = (curves["width"] / typical_width() - 1) / FULL_STRETCH
    shapes = {
        "jawOpen": curves["jaw"],
        "mouthClose": curves["jaw"] - parted,
        "mouthPucker": curves["rounding"] * (1 - funnelled),
        "mouthFunnel": curves["rounding"] * funnelled,
        "mouthStretchLeft": stretch,
        "mouthStretchRight": stretch,
        "mouthPressLeft": curves["closure"] / 2,
        "mouthPressRight": curves["closure"] / 2,
        "mouthRollLower": curves["bite"] / 2,
    }
    return {name: values.clip(0, 1) for name, values in shapes.items()}


def _smooth(steps: Floats, sigma_s: float) -> Floats:
    rows = steps.reshape(len(steps), -1).astype(np.float32, copy=False)
    blurred: Array = cv2.GaussianBlur(rows, (1, 0), 1, sigmaY=sigma_s * HOP_RATE_HZ)
    return blurred.reshape(steps.shape)


def _at(steps: Floats, times: Floats) -> Floats:
    step_times = np.arange(len(steps)) / HOP_RATE_HZ
    rows = steps.reshape(len(steps), -1)
    values = interpolate(step_times, rows, times.clip(0, step_times[-1]), np.inf)
    return values.reshape(len(times), *steps.shape[1:])
