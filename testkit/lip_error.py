"""How far predicted lips are from labelled ones, in percent of the labelled eye distance."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.floating]
OUTER, INNER = slice(48, 60), slice(60, 68)
FOUND_PERCENT = 10


def read_pts(path: Path) -> Points:
    return np.loadtxt(path, skiprows=3, max_rows=68) - 1


def distances_to_contour(points: Points, contour: Points) -> Points:
    """From each point to the nearest place on a closed polygon."""
    edges = np.roll(contour, -1, axis=0) - contour
    from_starts = points[:, None] - contour
    along = np.clip((from_starts * edges).sum(2) / np.maximum((edges**2).sum(1), 1e-12), 0, 1)
    return np.linalg.norm(from_starts - along[..., None] * edges, axis=2).min(1)


def sample_contour(contour: Points, count: int = 200) -> Points:
    closed = np.vstack([contour, contour[:1]])
    lengths = np.concatenate([[0], np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum()])
    along = np.linspace(0, lengths[-1], count, endpoint=False)
    return np.column_stack([np.interp(along, lengths, axis) for axis in closed.T])


def contour_distance(first: Points, second: Points) -> float:
    there = distances_to_contour(sample_contour(first), second).mean()
    back = distances_to_contour(sample_contour(second), first).mean()
    return float(there + back) / 2


def eye_distance(points: Points) -> Points:
    return np.linalg.norm(points[..., 36, :] - points[..., 45, :], axis=-1)


def lip_error(predicted: Points, labelled: Points, part: slice = OUTER) -> float:
    return 100 * contour_distance(predicted[part], labelled[part]) / float(eye_distance(labelled))


def side_lip_error(predicted: Points, labelled: Points) -> float:
    """From 68 points to CFP's five on the lips, in percent of the nose bridge to the chin."""
    corner = np.linalg.norm(predicted[[48, 54]] - labelled[25], axis=1).min()
    middle = np.linalg.norm(predicted[[51, 62, 66, 57]] - labelled[[26, 27, 29, 28]], axis=1)
    return float(100 * (corner + middle.sum()) / 5 / np.linalg.norm(labelled[18] - labelled[8]))
