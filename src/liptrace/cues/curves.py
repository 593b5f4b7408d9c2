"""Continuous lip shapes at any times, and the same as ARKit's blend shapes and Oculus visemes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.cues import inference
from liptrace.cues.mouth import POSES, openings_of, posed, typical_width, widths_of, with_openings
from liptrace.cues.phones import SHAPE_CLASSES, VISEME_CLASSES, group_probabilities
from liptrace.cues.timing import LEAD_HOPS, pauses
from liptrace.features.resample import interpolate
from liptrace.sync.signals import HOP_RATE_HZ

CURVE_NAMES = ("opening", "width", "rounding", "closure", "bite", "jaw", "contour")
# The lips part before a p or b has ended, so a closure is further ahead of its sound.
CLOSURE_LEAD_HOPS = 2
LIP_SMOOTHING_S = 0.015
ROUNDING_SMOOTHING_S = 0.025
JAW_SMOOTHING_S = 0.05
SETTLING_S = 0.06
# People keep their lips apart through a short pause.
SETTLED_PAUSE_HOPS = 41
# The probabilities of a shape at which the lips start to make it, and make it fully.
ACTIVATION_RANGE = (0.15, 0.6)
HALF_ROUNDED = 0.6
WIDE_OPEN = 0.3  # eye distances
FULL_STRETCH = 0.25  # of the typical width


Curves = dict[str, Floats]


@dataclass(frozen=True, eq=False)
class Articulation:
    """Each hop's phone probabilities and descriptors, and the function from those to contours.

    Curves are computed a chunk at a time, so that a long recording needs little more than them.
    """

    probabilities: Floats
    descriptors: Array
    contours: Callable[[Floats, Array], Floats]

    def curves(self, times: Floats) -> Curves:
        return self._in_chunks(self._curves, times)

    def blend_shapes(self, times: Floats) -> Curves:
        return self._in_chunks(lambda hops, at: blend_shapes(self._curves(hops, at)), times)

    def visemes(self, times: Floats) -> Curves:
        return self._in_chunks(lambda hops, at: visemes(self.probabilities[hops], at), times)

    def _curves(self, hops: slice, times: Floats) -> Curves:
        probabilities = self.probabilities[hops]
        contours = self.contours(probabilities, self.descriptors[hops])
        return lip_curves(probabilities, contours, times)

    def _in_chunks(self, compute: Callable[[slice, Floats], Curves], times: Floats) -> Curves:
        """`compute` takes some hops, and times that count from the first of them."""
        size, reach = inference.CHUNK_HOPS, inference.CONTEXT_HOPS
        chunks = (times * HOP_RATE_HZ).clip(0, len(self.probabilities) - 1).astype(np.int32) // size
        curves: Curves = {}
        for chunk in np.unique(chunks).tolist() or [0]:
            hops = slice(max(chunk * size - reach, 0), (chunk + 1) * size + reach)
            rows = np.flatnonzero(chunks == chunk)
            for name, values in compute(hops, times[rows] - hops.start / HOP_RATE_HZ).items():
                if name not in curves:
                    curves[name] = np.empty((len(times), *values.shape[1:]), np.float32)
                curves[name][rows] = values
        return curves


def lip_curves(probabilities: Floats, contours: Floats, times: Floats) -> Curves:
    """`CURVE_NAMES` at (m,) times, from each hop's phone probabilities and contour."""

    def activation(shape: str, smoothing_s: float = LIP_SMOOTHING_S) -> Floats:
        probability = group_probabilities(probabilities, SHAPE_CLASSES[shape])[:, 0]
        led = _led(probability, CLOSURE_LEAD_HOPS if shape == "A" else LEAD_HOPS)
        return np.interp(_smooth(led, smoothing_s), ACTIVATION_RANGE, (0, 1))

    pause = pauses(probabilities)[:, None]
    long_pause = cv2.morphologyEx(pause, cv2.MORPH_OPEN, np.ones((SETTLED_PAUSE_HOPS, 1)))
    rest = _smooth(np.interp(long_pause.ravel(), (0.2, 0.6), (0, 1)), SETTLING_S)
    closure = activation("A")
    puckered, rounded = (activation(shape, ROUNDING_SMOOTHING_S) for shape in "FE")
    contours = _smooth(contours, LIP_SMOOTHING_S)
    resting = posed(np.array([POSES["X"]]))
    contours -= resting
    contours *= (1 - rest)[:, None, None]
    contours += resting
    openings = openings_of(contours).clip(0)
    contours = with_openings(contours, openings * (1 - closure))
    hops = {
        "opening": openings * (1 - closure),
        "width": widths_of(contours),
        "rounding": (puckered + HALF_ROUNDED * rounded).clip(0, 1),
        "closure": closure,
        "bite": activation("G"),
        "jaw": (np.maximum(_smooth(openings, JAW_SMOOTHING_S), openings) / WIDE_OPEN).clip(0, 1),
        "contour": contours,
    }
    return {name: _at(hops[name], times) for name in CURVE_NAMES}


def visemes(probabilities: Floats, times: Floats) -> Curves:
    """The weight of each Oculus viseme at (m,) times. The weights add up to 1."""
    # Squaring keeps the many unlikely visemes from blurring the likely one.
    weights = group_probabilities(probabilities, *VISEME_CLASSES.values()) ** 2
    weights /= weights.sum(axis=1, keepdims=True)
    columns = _at(_smooth(_led(weights), LIP_SMOOTHING_S), times).clip(0, 1).T
    return dict(zip(VISEME_CLASSES, columns, strict=True))


def blend_shapes(curves: Mapping[str, Floats]) -> Curves:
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


def _led(hops: Floats, lead_hops: int = LEAD_HOPS) -> Floats:
    return hops.take(np.arange(len(hops)) + lead_hops, axis=0, mode="clip")


def _smooth(hops: Floats, sigma_s: float) -> Floats:
    rows = hops.reshape(len(hops), -1).astype(np.float32, copy=False)
    blurred: Array = cv2.GaussianBlur(rows, (1, 0), 1, sigmaY=sigma_s * HOP_RATE_HZ)
    return blurred.reshape(hops.shape)


def _at(hops: Floats, times: Floats) -> Floats:
    hop_times = np.arange(len(hops)) / HOP_RATE_HZ
    rows = hops.reshape(len(hops), -1)
    values = interpolate(hop_times, rows, times.clip(0, hop_times[-1]), np.inf)
    return values.reshape(len(times), *hops.shape[1:])
