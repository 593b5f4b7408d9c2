"""Tells which tracks of one recording show the same person. No embedding outlives the scan."""

import itertools
from collections.abc import Sequence

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame
from liptrace.core.weights import network
from liptrace.faces.crops import HEAD_CROP_PX, Pose, colour_crop, head_crop_matrix

# A track is sampled at its start, and then at intervals that double from this.
FIRST_INTERVAL_S = 0.3
# The mean similarity between two groups' tracks above which they are one person. On the dev
# clips it lies midway between the most alike two people and the least alike views of one.
SAME_PERSON = 0.48
# Between a front and a side view, cosines are lower by this much, for one person and for two.
COSINE_PER_DEG = 0.07 / 80


def _head_crop(frame: Frame, pose: Pose) -> tuple[Floats, Floats]:
    return colour_crop(frame, head_crop_matrix(pose), HEAD_CROP_PX)


def embedding_of(frame: Frame, pose: Pose) -> Floats:
    """A vector of unit length. The cosine between two says how alike the faces are."""
    return network("person")(*_head_crop(frame, pose))[0][0]


class PersonSampler:
    """Keeps a few crops of one track. A recording with a single track never embeds them."""

    def __init__(self) -> None:
        self._crops: list[tuple[Floats, Floats]] = []
        # It is cropped a frame later, which spares a photo the work.
        self._pending: tuple[Frame, Pose] | None = None
        self._total: Array = np.zeros(1, np.float32)
        self._due_s, self._interval_s = -np.inf, FIRST_INTERVAL_S

    def push(self, frame: Frame, pose: Pose) -> None:
        self._crop_pending()
        if frame.time_s >= self._due_s:
            self._pending = frame, pose
            self._due_s, self._interval_s = frame.time_s + self._interval_s, 2 * self._interval_s

    def embedding(self) -> Floats:
        """Of unit length, from all the crops so far, which are then dropped."""
        self._crop_pending()
        # Each is also mirrored, since the errors of the two partly cancel.
        for crop, way in itertools.product(self._crops, (1, -1)):
            planes = (np.ascontiguousarray(one[..., ::way]) for one in crop)
            self._total = self._total + network("person")(*planes)[0][0]
        self._crops.clear()
        return self._total / np.linalg.norm(self._total)

    def _crop_pending(self) -> None:
        if self._pending:
            self._crops.append(_head_crop(*self._pending))
            self._pending = None


def similarities(embeddings: Floats, yaws_deg: Floats) -> Floats:
    """(n, n) cosines, with an allowance where two faces are seen from different angles."""
    turns_deg = np.nan_to_num(np.abs(yaws_deg))
    return embeddings @ embeddings.T + COSINE_PER_DEG * np.abs(turns_deg[:, None] - turns_deg)


def group_people(similarity: Floats, frames: Sequence[range]) -> list[int]:
    """Each track's person, numbered in order of first mention. `frames` are those it is shown in.

    The two most alike groups merge again and again (average linkage), unless they share a frame.
    """
    starts, stops = np.array([(span.start, span.stop) for span in frames]).T
    is_together = (starts[:, None] < stops) & (starts < stops[:, None])
    alike = np.where(is_together, -np.inf, similarity)
    groups, sizes = np.arange(len(alike)), np.ones(len(alike))
    # A merge only lowers a row's best, so these stay upper bounds, and are renewed when drawn.
    best = alike.max(1)
    while best[first := best.argmax()] > SAME_PERSON:
        second = alike[first].argmax()
        if alike[first, second] < best[first]:
            best[first] = alike[first, second]
            continue
        mean = np.average(alike[[first, second]], 0, sizes[[first, second]])
        alike[first], alike[:, first] = mean, mean
        alike[second] = alike[:, second] = best[second] = -np.inf
        sizes[first] += sizes[second]
        groups[groups == second] = first
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups.tolist()))}
    return [numbers[group] for group in groups.tolist()]
