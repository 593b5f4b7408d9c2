"""Completes the 30 points that people marked on CFP's profiles to 68, by a 3-D model of shape."""

import itertools

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from liptrace.core.arrays import Floats
from liptrace.core.geometry import as_complex, as_xy
from liptrace.faces.mean_face import MEAN_FACE, MIRROR_68

# Which of the 68 each label is, on a face that looks to the right, and how alike the two are.
MARKED = np.r_[0:9, 17, 19, 21, 36:42, 27:31, 33, 32, 31, 48, 51, 62, 57, 66]
ALIKE = np.r_[[0.04] * 8, 0.4, [0.1] * 3, [0.5] * 6, 0.7, 0.1, 0.1, 0.5, 0.6, 0.1, 0.05, [1.0] * 5]
YAWS_DEG, TILTS_DEG = range(50, 100, 4), (-12, 0, 12)
USUAL_YAW_DEG, YAW_SPREAD_DEG, TILT_SPREAD_DEG = 82, 5, 5
MODES = 24
LABEL_NOISE = 0.015
# How far a miss at a marked point also moves its neighbours, in eye distances.
REACH = 0.16
UNMARKED_TRUST = 0.3


def _facing_front(points: Floats) -> Floats:
    centred, mean = points - points.mean(0), MEAN_FACE - MEAN_FACE.mean(0)
    turned = Rotation.align_vectors(mean, centred)[0].apply(centred)
    return turned * np.linalg.norm(mean) / np.linalg.norm(turned)


class ProfileFitter:
    """Learns how faces vary from (n, 68, 3) examples."""

    def __init__(self, examples: Floats) -> None:
        shapes = np.array([_facing_front(points) for points in examples])
        shapes = np.concatenate([shapes, shapes[:, MIRROR_68] * (-1, 1, 1)]).reshape(-1, 204)
        variances, modes = np.linalg.eigh(np.cov(shapes.T))
        modes = (modes[:, -MODES:] * np.sqrt(variances[-MODES:])).T
        basis = np.vstack([shapes.mean(0), modes]).reshape(-1, 68, 3)
        yaws, tilts = np.array(list(itertools.product(YAWS_DEG, TILTS_DEG))).T
        turns = Rotation.from_euler("yx", np.c_[yaws, tilts], degrees=True).as_matrix()
        self._views = np.einsum("vij,kpj->vkpi", turns, basis)
        self._penalty = ((yaws - USUAL_YAW_DEG) / YAW_SPREAD_DEG) ** 2
        self._penalty += (tilts / TILT_SPREAD_DEG) ** 2
        # A point on the far side moves with its twin.
        folded = np.c_[np.abs(MEAN_FACE[:, 0]), MEAN_FACE[:, 1:]] * (0.6, 1, 0.6)
        folded[[60, 61, 62, 63, 64], 1] -= 0.04  # shut lips are still two lips
        folded[[55, 56, 57, 58, 59, 65, 66, 67], 1] += 0.15
        nearness = np.exp(-cdist(folded, folded[MARKED]) / REACH)
        self._spread = nearness @ np.linalg.inv(nearness[MARKED])

    def complete(self, labels: Floats) -> tuple[Floats, Floats]:
        """(68, 3) points through the (30, 2) labels, and (68,) how far each is trusted."""
        marked = as_complex(labels.astype(float))
        if ((marked[21] - marked[0]) / (marked[8] - marked[18])).imag > 0:  # looks to the left
            points, trust = self.complete(labels * (-1, 1))
            return points[MIRROR_68] * (-1, 1, 1), trust[MIRROR_68]
        views, weights = as_complex(self._views[:, :, MARKED]), ALIKE**2 / (ALIKE**2).sum()
        views -= (views @ weights)[..., None]
        target = marked - marked @ weights
        modes = views[:, 1:] * ALIKE / LABEL_NOISE
        solvers = np.linalg.inv((modes.conj() @ modes.transpose(0, 2, 1)).real + np.eye(MODES))
        amounts = np.zeros((len(views), MODES))
        for _ in range(5):
            shapes = views[:, 0] + np.einsum("vk,vkp->vp", amounts, views[:, 1:])
            factors = ((shapes.conj() * target) @ weights) / (np.abs(shapes) ** 2 @ weights)
            misses = (target / factors[:, None] - views[:, 0]) * ALIKE / LABEL_NOISE
            pull = np.einsum("vkp,vp->vk", modes.conj(), misses).real
            amounts = np.einsum("vjk,vk->vj", solvers, pull)
        misses -= np.einsum("vk,vkp->vp", amounts, modes)
        best = ((np.abs(misses) ** 2).sum(1) + (amounts**2).sum(1) + self._penalty).argmin()
        solid = np.tensordot(np.r_[1, amounts[best]], self._views[best], 1)
        points = as_complex(solid) * factors[best]
        points += (marked - points[MARKED]) @ weights
        points += self._spread @ (marked - points[MARKED])
        trust = np.full(68, UNMARKED_TRUST)
        trust[MARKED] = 1
        trust[MARKED[25:]] = 2.5  # five points must do for all the lips
        return np.c_[as_xy(points), solid[:, 2] * abs(factors[best])], trust
