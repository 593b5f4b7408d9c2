"""The two ways to hear a mouth: the shipped net, and the paper's equation 14."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.errors import UsageError
from liptrace.core.weights import network
from liptrace.cues.mouth import (
    POINT_COUNT,
    POSES,
    contours_of,
    posed,
    typical_contour,
    typical_width,
)
from liptrace.cues.phones import PHONE_SHAPES
from liptrace.features.contour import DISTANCE_NAMES
from liptrace.features.mfcc import MFCC_COUNT, SILENT_LOG_ENERGY, MelSpectrogram, mfcc
from liptrace.sync.signals import CHUNK_HOPS, ROWS_PER_HOP, in_chunks, sound_input

if TYPE_CHECKING:
    from liptrace.correlate.conditional import ConditionalModel

SHAPES = "".join(POSES)
REST = SHAPES.index("X")
# Lips take a sound's shape a little before it is heard.
LEAD_STEPS = 1
# Least squares understates movement by about this factor.
LIVELINESS = 1.3
# How far a pose may be from a shape's and still look like it.
POSE_SPREAD = (0.025, 0.08)
GEOMETRIC_SHAPES = "ABCDEF"
_SHAPE_OF_GROUP = np.eye(len(SHAPES), dtype=np.float32)[
    [SHAPES.index(shape) for shape in PHONE_SHAPES.values()]
]


@dataclass(frozen=True, eq=False)
class Heard:
    """At 50 steps a second from 0 s: (n, 9) the chance of each of `SHAPES`; (n, 20, 2) contours."""

    chances: Floats
    contours: Floats


def hear_by_net(spectrogram: MelSpectrogram) -> Heard:
    """The spectrogram starts at 0 s."""

    def hear(start: int, stop: int) -> Floats:
        rows = slice(start * ROWS_PER_HOP, stop * ROWS_PER_HOP)
        logits, movements = network("cues")(sound_input(spectrogram.log_mel[rows])[None])
        chances = _softmax(logits[0]) @ _SHAPE_OF_GROUP
        if spectrogram.log_energy[rows].max() < SILENT_LOG_ENERGY:
            chances[:] = _SHAPE_OF_GROUP[0]
        contours = typical_contour() + LIVELINESS * contours_of(movements[0])
        return np.hstack([chances, contours.reshape(len(chances), -1)])

    heard = in_chunks(len(spectrogram.times[::ROWS_PER_HOP]), hear)
    chances, contours = heard[:, : len(SHAPES)], heard[:, len(SHAPES) :].reshape(-1, POINT_COUNT, 2)
    chances[:-LEAD_STEPS] = chances[LEAD_STEPS:]
    return Heard(chances, contours)


def check_lip_model(model: "ConditionalModel") -> None:
    centroids = getattr(model, "centroids_", np.zeros((0, 0)))
    if centroids.shape[1] != len(DISTANCE_NAMES) or len(model.x_mean_) != MFCC_COUNT:
        raise UsageError('the model must be fitted on features["mfcc"] and features["shape"]')


def hear_by_vq(spectrogram: MelSpectrogram, model: "ConditionalModel") -> Heard:
    """The likeliest lip class of each frame. The paper has no pauses, so the net finds those."""
    heard = hear_by_net(spectrogram)
    cepstra = mfcc(spectrogram)[::ROWS_PER_HOP]
    chunks = np.split(cepstra, range(CHUNK_HOPS, len(cepstra), CHUNK_HOPS))
    classes = np.concatenate([model.predict_class(chunk) for chunk in chunks])
    poses = _class_poses(model)
    misses = (poses[:, None] - np.array(list(POSES.values()))) / POSE_SPREAD
    is_visible = np.array([shape in GEOMETRIC_SHAPES for shape in SHAPES])
    likeness = _softmax(np.where(is_visible, -0.5 * (misses**2).sum(axis=2), -np.inf))
    chances = likeness[classes] * (1 - heard.chances[:, [REST]])
    chances[:, REST] = heard.chances[:, REST]
    return Heard(chances, posed(poses)[classes])


def _class_poses(model: "ConditionalModel") -> Floats:
    """(classes, 2), whatever the speaker's size and units. The lowest class has its lips shut."""
    widths, heights = (
        model.centroids_[:, DISTANCE_NAMES.index(name)] for name in ("width", "height_centre")
    )
    usual_width = np.average(widths, weights=model.class_counts_)
    openings = (heights - heights.min()) * typical_width() / usual_width
    return np.column_stack([openings, widths / usual_width])


def _softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
