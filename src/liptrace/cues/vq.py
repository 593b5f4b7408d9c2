"""The paper's method: each frame's MFCCs choose a class of lip shapes (Sargin et al., eq. 14)."""

from typing import TYPE_CHECKING

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.core.errors import AnyPath, UsageError
from liptrace.core.weights import WEIGHTS_FOLDER
from liptrace.cues.inference import Chunk, Speech
from liptrace.cues.mouth import POSES, posed, typical_width
from liptrace.cues.phones import NO_VOICE, SHAPE_CLASSES, membership
from liptrace.features.contour import DISTANCE_NAMES
from liptrace.features.mfcc import MFCC_COUNT, mfcc
from liptrace.sync.signals import ROWS_PER_HOP

if TYPE_CHECKING:
    from liptrace.correlate.conditional import ConditionalModel

SHIPPED_VQ_MODEL = WEIGHTS_FOLDER / "cues.npz"
# How far a pose may be from a shape's and still look like it.
POSE_SPREAD = (0.025, 0.08)
GEOMETRIC_SHAPES = "ABCDEF"


def load_lip_model(model: "AnyPath | ConditionalModel | None") -> "ConditionalModel":
    from liptrace.correlate.conditional import ConditionalModel

    if not isinstance(model, ConditionalModel):
        model = ConditionalModel.load(SHIPPED_VQ_MODEL if model is None else model)
    centroids = getattr(model, "centroids_", np.zeros((0, 0)))
    if centroids.shape[1] != len(DISTANCE_NAMES) or len(model.x_mean_) != MFCC_COUNT:
        raise UsageError('the model must be fitted on features["mfcc"] and features["shape"]')
    return model


def lip_classes(model: "ConditionalModel", chunk: Chunk, _: Floats) -> Array:
    """(hops,): the likeliest class at each of the chunk's hops."""
    if not len(times := chunk.spectrogram.times):  # The sound starts later.
        return np.zeros(len(chunk.hops), np.int32)
    rows = np.array(chunk.hops) * ROWS_PER_HOP - round(times[0] * FEATURE_RATE_HZ)
    cepstra = mfcc(chunk.spectrogram).take(rows, axis=0, mode="clip")
    return model.predict_class(cepstra).astype(np.int32)


def class_contours(model: "ConditionalModel", _: Floats, classes: Array) -> Floats:
    """(hops, 20, 2): the typical mouth in the pose of each hop's class."""
    return posed(_class_poses(model))[classes]


def class_phones(model: "ConditionalModel", speech: Speech) -> Floats:
    """(hops, classes) probabilities of the phones that look like each hop's lip class.

    The paper has no pauses, so their probability is still the network's.
    """
    poses, no_voice = _class_poses(model), speech.probabilities[:, NO_VOICE]
    misses = (poses[:, None] - [POSES[shape] for shape in GEOMETRIC_SHAPES]) / POSE_SPREAD
    squares = (misses**2).sum(axis=2)
    likeness = np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)
    members = membership(*(SHAPE_CLASSES[shape] for shape in GEOMETRIC_SHAPES))
    phones = (likeness / likeness.sum(axis=1, keepdims=True)) @ (members / members.sum(axis=0)).T
    probabilities = phones.astype(np.float16)[speech.descriptors]
    probabilities *= 1 - no_voice[:, None]
    probabilities[:, NO_VOICE] = no_voice
    return probabilities


def _class_poses(model: "ConditionalModel") -> Floats:
    """(classes, 2), whatever the speaker's size and units. The lowest class has its lips shut."""
    widths, heights = (
        model.centroids_[:, DISTANCE_NAMES.index(name)] for name in ("width", "height_centre")
    )
    usual_width = np.average(widths, weights=model.class_counts_)
    openings = (heights - heights.min()) * typical_width() / usual_width
    return np.column_stack([openings, widths / usual_width])
