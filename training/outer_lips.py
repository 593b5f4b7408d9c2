"""Moves the mouth network's outer lips from where its teacher puts them toward where people do.

Only the last layer changes, by ridge regression. The inner lips, and so the opening, stay the same.
"""

import itertools

import numpy as np
import torch
from torch import Tensor

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex, as_xy, transform
from liptrace.faces.crops import (
    LIPS,
    MOUTH_CROP_PX,
    colour_crop,
    mouth_centre,
    mouth_crop_matrix,
    pose_of,
)
from liptrace.faces.mouth import MIRROR, MIRRORED_ORDER
from training.mouth_net import MouthNet

VIEWS = (1, 0.88 + 0.05j, 0.96 - 0.05j, 0.8 - 0.04j, 1.08 + 0.05j)
OUTER_COUNT, CORNERS = 12, [0, 6]
# A larger miss, in crop pixels, is a mistake and no difference of convention.
MOST_MISS_PX = 1.3
# Chosen by five-fold cross-validation over the dev photos.
RIDGE = 0.5


def refit_outer_lips(
    net: MouthNet, photos: list[tuple[Frame, Floats]], typical: list[Tensor]
) -> None:
    """Changes on the `typical` crops are penalised, which holds side views in place."""
    crops, labels = [], []
    for (frame, label), view, mirrored in itertools.product(photos, VIEWS, (False, True)):
        matrix = mouth_crop_matrix(mouth_centre(label), pose_of(label).across * view)
        matrix = matrix @ MIRROR if mirrored else matrix
        crops.append(colour_crop(frame, matrix, MOUTH_CROP_PX))
        lips = label[LIPS][MIRRORED_ORDER] if mirrored else label[LIPS]
        labels.append(transform(np.linalg.inv(matrix), lips))
    inputs = [torch.from_numpy(np.concatenate(planes)) for planes in zip(*crops, strict=True)]
    (features, points), (anchors, _) = _read(net, inputs), _read(net, typical)
    misses = _misses(*(as_complex(one[:, :OUTER_COUNT]) for one in (points, np.array(labels))))
    misses = as_xy(misses).clip(-MOST_MISS_PX, MOST_MISS_PX).reshape(len(misses), -1)
    normal = sum(rows.T @ rows / len(rows) for rows in (features, anchors))
    normal += RIDGE * features.var(0).mean() * np.eye(features.shape[1])
    change = torch.from_numpy(np.linalg.solve(normal, features.T @ misses / len(misses))).float()
    net.correction[-1].weight.data[: 2 * OUTER_COUNT] += change[:-1].T
    net.correction[-1].bias.data[: 2 * OUTER_COUNT] += change[-1]


def _read(net: MouthNet, inputs: list[Tensor]) -> tuple[Floats, Floats]:
    """The last layer's inputs, with a 1 for its bias, and the points."""
    seen: list[Tensor] = []
    hook = net.correction[-1].register_forward_pre_hook(lambda _, given: seen.extend(given))
    with torch.no_grad(), hook:
        points = net.eval()(*inputs)[0].numpy()
    return np.c_[seen[0].numpy(), np.ones(len(points))], points


def _misses(points: Array, labels: Array) -> Array:
    """From each of (n, 12) points to the nearest place on the same lip, and corner to corner."""
    edges = (np.roll(labels, -1, 1) - labels)[:, None]
    from_starts = points[..., None] - labels[:, None]
    along = ((from_starts * edges.conj()).real / (abs(edges) ** 2 + 1e-9)).clip(0, 1)
    to_edges, is_upper = along * edges - from_starts, np.arange(OUTER_COUNT) < CORNERS[1]
    nearest = np.where(is_upper[:, None] == is_upper, abs(to_edges), np.inf).argmin(2)
    misses = np.take_along_axis(to_edges, nearest[..., None], 2)[..., 0]
    misses[:, CORNERS] = (labels - points)[:, CORNERS]
    return misses
