"""A crop that some of a shape's points place, and what is read in it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_xy, similarity
from liptrace.faces.shape.descriptors import describe, edge_maps
from liptrace.faces.shape.layers import as_reals, bounds, pose_between

MARGIN_PX = 10
MOST_PROBES = 22
# Of the shape's own deviation from the mean, beside the picture's evidence.
SHAPE_WEIGHT = 0.3
# As many crops as stay in the processor's cache.
BATCH = 16


class View(NamedTuple):
    """The crop of (width, height) `size` puts the points `anchors` near the places `anchored`.

    The picture is read at the points `probes`.
    """

    anchors: Array
    anchored: Array
    size: Array
    probes: Array

    @classmethod
    def around(
        cls,
        mean: Array,
        anchors: Sequence[int],
        eye_distance_px: float,
        most_px: float,
        *,
        others: Sequence[int] = (),
    ) -> "View":
        """The anchors span at most `most_px`. Those `others` that are in sight are read too."""
        own = np.array(anchors)
        centre, extent = bounds(mean[own])
        placed = (mean - centre) * min(eye_distance_px, most_px / extent)
        places = as_xy(placed)
        spans = np.ptp(places[own], axis=0)
        # A flat part may open, as a mouth does.
        wanted = np.maximum(spans, 0.6 * spans.max()) + 2 * MARGIN_PX
        size = 8 * np.ceil(wanted / 8 - 0.25).astype(int)
        candidates = np.union1d(own, np.array(others, int))
        in_sight = candidates[(np.abs(places[candidates]) < size / 2 - 2).all(axis=1)]
        probes = in_sight[list(islice(spread_out(places[in_sight]), MOST_PROBES))]
        return cls(own, placed[own] + complex(*(size - 1)) / 2, size, probes)

    def cut(self, frames: Sequence[Frame], shapes: Array) -> tuple[Floats, Array, Array]:
        """(n, h, w) crops, and (n, 1) factors and shifts that take their pixels into the frames."""
        factors, shifts = pose_between(self.anchored, shapes[:, self.anchors])
        poses = zip(frames, factors.ravel().tolist(), shifts.ravel().tolist(), strict=True)
        width, height = self.size.tolist()
        crops = [frame.crop(similarity(*pose), (width, height)) for frame, *pose in poses]
        return np.array(crops), factors, shifts


class ViewSampler:
    """A view of each of n frames, cut at one shape each, that can be read at other shapes."""

    def __init__(self, view: View, frames: Sequence[Frame], shapes: Array) -> None:
        self._view = view
        crops, self.factors, self._shifts = view.cut(frames, shapes)
        self._batches = [slice(start, start + BATCH) for start in range(0, len(frames), BATCH)]
        self._maps = [edge_maps(crops[batch]) for batch in self._batches]

    def read(self, shapes: Array) -> Floats:
        """(n, d): the evidence at the probes, how the shape is bent, and a one."""
        view, in_crop = self._view, (shapes - self._shifts) / self.factors
        batches = zip(self._maps, self._batches, strict=True)
        evidence = np.vstack([describe(maps, in_crop[rows, view.probes]) for maps, rows in batches])
        bent = as_reals(in_crop[:, view.anchors] - view.anchored) * SHAPE_WEIGHT
        return np.concatenate([evidence, bent, np.ones((len(bent), 1))], axis=1, dtype=np.float32)


def spread_out(rows: Floats, weights: Floats | float = 1.0) -> Iterator[int]:
    """The most central row, and then each time the one farthest, by weight, from all before it."""
    chosen = int(np.linalg.norm(rows - np.median(rows, axis=0), axis=1).argmin())
    distances = np.full(len(rows), np.inf)
    for _ in rows:
        yield chosen
        distances = np.minimum(distances, np.linalg.norm(rows - rows[chosen], axis=1))
        distances[chosen] = -1
        chosen = int((distances * weights).argmax())
