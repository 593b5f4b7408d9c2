"""The paper's method: each frame's MFCCs choose a class of lip shapes (Sargin et al., eq. 14)."""

from typing import TYPE_CHECKING

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.core.errors import AnyPath, UsageError
from liptrace.core.weights import WEIGHTS_FOLDER
from liptrace.cues.inference import CHUNK_HOPS
from liptrace.cues.mouth import POSES, posed, typical_width
from liptrace.cues.phones import NO_VOICE, SHAPE_CLASSES, membership
from liptrace.features.contour import DISTANCE_NAMES
from liptrace.features.mfcc import MFCC_COUNT, MelSpectrogram, mfcc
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


def classify_lips(
    spectrogram: MelSpectrogram, model: "ConditionalModel", no_voice: Floats
) -> tuple[Floats, Floats]:
    """(hops, classes) probabilities of phones that look like the lips, and (hops, 20, 2) contours.

    The paper has no pauses, so their (hops,) probability `no_voice` comes from the network.
    """
    rows = np.arange(len(no_voice)) * ROWS_PER_HOP - round(spectrogram.times[0] * FEATURE_RATE_HZ)
    cepstra = mfcc(spectrogram).take(rows, axis=0, mode="clip")
    chunks = np.split(cepstra, range(CHUNK_HOPS, len(cepstra), CHUNK_HOPS))
    classes = np.concatenate([model.predict_class(chunk) for chunk in chunks])
    poses = _class_poses(model)
    misses = (poses[:, None] - [POSES[shape] for shape in GEOMETRIC_SHAPES]) / POSE_SPREAD
    squares = (misses**2).sum(axis=2)
    likeness = np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)
    members = membership(*(SHAPE_CLASSES[shape] for shape in GEOMETRIC_SHAPES))
    phones = (likeness / likeness.sum(axis=1, keepdims=True)) @ (members / members.sum(axis=0)).T
    probabilities = phones.astype(np.float16)[classes] * (1 - no_voice[:, None])
    probabilities[:, NO_VOICE] = no_voice
    return probabilities, posed(poses)[classes]


def _class_poses(model: "ConditionalModel") -> Floats:
    """(classes, 2), whatever the speaker's size and units. The lowest class has its lips shut."""

    widths, heights = (
        model.centroids_[:, DISTANCE_NAMES.index(name)] for name in ("width", "height_centre")
    )
    usual_width = np.average(widths, weights=model.class_counts_)
    openings = (heights - heights.min()) * typical_width() / usual_width
    return np.column_stack([openings, widths / usual_width])
