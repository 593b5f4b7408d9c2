"""The DCT of the lip region's intensity and of its flow (section 2.2).

The scan only cuts out each face. The crops are measured half a second at a time, and where several
faces share the picture, only once it is known whose features are wanted.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liptrace.core.arrays import Floats, Rows
from liptrace.core.clock import FEATURE_RATE_HZ, SAME_TIME_S
from liptrace.core.frame import Frame
from liptrace.core.scheme import PointScheme
from liptrace.features.dct import zigzag_dct
from liptrace.features.flow import block_flow, flow_between_frames
from liptrace.features.settings import FeatureSettings
from liptrace.features.stabilise import (
    EYE_DISTANCE_PX,
    MOUTH_WIDTH_PX,
    FaceCrop,
    FaceCropper,
    LipStabiliser,
)

# A batch's first crop is the key frame for the others.
_BATCH_S, _MOST_BATCH_CROPS = 0.5, 32
# Frames further apart than this are separate pictures, whatever the recording's rate.
_LONGEST_FLOW_S = 2.5
# Between two frames, the flow's coefficients are taken to lie on a line. The one through their
# values at the start and at this fraction has the right mean even if they follow a parabola.
_FRACTION = 2 / 3


@dataclass(frozen=True, eq=False)
class Appearance:
    """The coefficients at n frames, NaN where they are not known.

    `intensity` is (n, count). `flow` is (n, 2, 2 count): its value at the start and at the end of
    the interval before each frame. Coefficients are scaled so that the first is the region's mean:
    grey levels of 0 to 255, and eye distances (or mouth widths) a second, x before y. What was not
    asked for has no rows.
    """

    times: Floats
    intensity: Floats
    flow: Floats

    def flow_around(self, times: Floats) -> Floats:
        """(m, 2 count): the mean flow in the 10 ms around each of (m,) ascending times.

        Taking it from the pair of frames that a time falls in would make 25 fps flow 5 ms early,
        and would skip frames above 100 fps.
        """
        bounds_s = times + np.array([[-0.5], [0.5]]) / FEATURE_RATE_HZ
        first, last = np.searchsorted(self.times, bounds_s).clip(1, len(self.times) - 1)
        totals = np.zeros((len(times), self.flow.shape[2]), np.float32)
        known_s = np.zeros(len(times), np.float32)
        for later in range((last - first).max(initial=0) + 1):
            frames = np.minimum(first + later, last)
            start_s, end_s = self.times[frames - 1], self.times[frames]
            low_s, high_s = bounds_s.clip(start_s, end_s)
            is_known = (first + later <= last) & np.isfinite(self.flow[frames, 0, 0])
            rows = np.flatnonzero(is_known & (high_s - low_s > SAME_TIME_S))
            spans_s = (high_s - low_s)[rows].astype(np.float32)
            shares = ((low_s + high_s) / 2 - start_s)[rows] / (end_s - start_s)[rows]
            weights = spans_s[:, None] * np.column_stack([1 - shares, shares]).astype(np.float32)
            totals[rows] += np.einsum("me,mec->mc", weights, self.flow[frames[rows]])
            known_s[rows] += spans_s
        return totals / np.where(known_s > 0, known_s, np.float32(np.nan))[:, None]


class LipAppearance:
    """Takes the consecutive frames of one face track, and holds its crops until they are used."""

    def __init__(self, scheme: PointScheme, settings: FeatureSettings) -> None:
        self._scheme, self._settings = scheme, settings
        self._cropper = FaceCropper(scheme)
        self._times = Rows((), np.float64)
        self._intensity = Rows((settings.intensity_count,))
        self._flow = Rows((2, 2 * settings.flow_count))
        self._frame_count = 0
        # Batches of consecutive crops by their first frame. Each begins with the last of the one
        # before, unless there is a gap. Only the newest may still grow.
        self._waiting: dict[int, list[FaceCrop]] = {}
        self._growing: list[FaceCrop] = []
        self._stabilisers: dict[int, LipStabiliser] = {}  # by the frame that each has reached

    def push(self, frame: Frame, points: Floats, across: complex) -> None:
        """`points` is (points, 2) in displayed pixels, with NaN lips while the mouth is hidden.

        `across` is the head's size and roll, as in `Pose`.
        """
        crop, batch = self._cropper.crop(frame, points, across), self._growing
        if crop is None or (batch and frame.time_s - batch[-1].time_s > _LONGEST_FLOW_S):
            self._growing = batch = []
        if crop:
            if not batch or _is_full(batch):
                self._growing = batch = batch[-1:]
                self._waiting[self._frame_count - len(batch)] = batch
            batch.append(crop)
        self._times.append(frame.time_s)
        self._frame_count += 1

    def measure_waiting(self, *, has_ended: bool) -> None:
        """Turns all whole batches into coefficients, which take a tenth of the memory."""
        for first, batch in list(self._waiting.items()):
            if has_ended or batch is not self._growing:
                self._measure(first)

    def during(self, spans_s: Sequence[tuple[float, float]]) -> Appearance:
        """After the last frame: the appearance, which is known at least within these spans."""
        starts_s, ends_s = np.array(spans_s).T + np.array([[-1], [1]]) / FEATURE_RATE_HZ
        for first, batch in list(self._waiting.items()):
            if ((starts_s <= batch[-1].time_s) & (ends_s >= batch[0].time_s)).any():
                self._measure(first)
        intensity, flow = (
            self._rows_until(rows, self._frame_count * (group in self._settings.groups))
            for group, rows in (("intensity", self._intensity), ("flow", self._flow))
        )
        return Appearance(self._times.array(), intensity, flow)

    def _measure(self, first: int) -> None:
        crops, settings = self._waiting.pop(first), self._settings
        stop = first + len(crops)
        stabiliser = self._stabilisers.pop(first, None) or LipStabiliser(self._scheme)
        self._stabilisers = {stop - 1: stabiliser}
        followed, anchored = stabiliser.views(crops)
        if "intensity" in settings.groups:
            coefficients = _coefficients(anchored, settings.intensity_count)
            self._rows_until(self._intensity, stop)[first:stop] = coefficients
        if "flow" in settings.groups and len(followed):
            elapsed_s = np.diff([crop.time_s for crop in crops])[:, None, None]
            unit_px = EYE_DISTANCE_PX if self._scheme.has("eye_corners") else MOUTH_WIDTH_PX
            moved = _flow_coefficients(anchored[:-1], followed, settings.flow_count) / unit_px
            speeds = moved / np.where(elapsed_s > 0, elapsed_s, np.nan)
            self._rows_until(self._flow, stop)[first + 1 : stop] = speeds

    @staticmethod
    def _rows_until(rows: Rows, stop: int) -> Floats:
        """All the rows, after adding NaN ones up to `stop`."""
        count, *shape = rows.array().shape
        if count < stop:
            rows.append(np.full((stop - count, *shape), np.nan, np.float32))
        return rows.array()


def _is_full(batch: list[FaceCrop]) -> bool:
    return len(batch) >= _MOST_BATCH_CROPS or batch[-1].time_s - batch[0].time_s >= _BATCH_S


def _flow_coefficients(before: Floats, after: Floats, count: int) -> Floats:
    """(n, 2, 2 count), in pixels: at the start and at the end of the way from each to each."""
    in_blocks = block_flow(before, after) / 2
    start, later = (
        2 * np.hstack(list(_coefficients(flow, count)))
        for flow in (in_blocks, flow_between_frames(in_blocks, _FRACTION))
    )
    return np.stack([start, start + (later - start) / _FRACTION], axis=1)


def _coefficients(images: Floats, count: int) -> Floats:
    return zigzag_dct(images, count) / math.sqrt(images.shape[-2] * images.shape[-1])
