"""The DCT of the lip region's intensity and of its flow (section 2.2), frame by frame."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from liptrace.core.arrays import Floats, Rows
from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.core.frame import Frame
from liptrace.core.scheme import PointScheme
from liptrace.features.dct import zigzag_dct
from liptrace.features.flow import flow_between_frames, lucas_kanade
from liptrace.features.settings import FeatureSettings
from liptrace.features.stabilise import EYE_DISTANCE_PX, MOUTH_WIDTH_PX, LipStabiliser

# Frames further apart than this are separate pictures, whatever the recording's rate.
_LONGEST_FLOW_S = 2.5


@dataclass(frozen=True, eq=False)
class Appearance:
    """`intensity` is (n, count) at the frames' (n,) `times`; `flow` (k, 2 count) at `flow_times`.

    Coefficients are scaled so that the first is the region's mean: grey levels of 0 to 255, and
    eye distances (or mouth widths) a second, x before y. At the native rate there is one row of
    flow midway between each two frames; otherwise one at each grid time that has any. What was not
    asked for has no rows.
    """

    times: Floats
    intensity: Floats
    flow_times: Floats
    flow: Floats


class LipAppearance:
    """Takes the consecutive frames of one face track, and keeps only their coefficients."""

    def __init__(self, scheme: PointScheme, settings: FeatureSettings) -> None:
        self._scheme = scheme
        self._settings = settings
        self._unit_px = EYE_DISTANCE_PX if scheme.has("eye_corners") else MOUTH_WIDTH_PX
        self._stabiliser = LipStabiliser(scheme)
        self._last_time_s: float | None = None
        self._last_lips: Floats | None = None
        self._times = Rows((), np.float64)
        self._intensity = Rows((settings.intensity_count,))
        self._flow = (_NativeFlow if settings.rate == "native" else _GridFlow)(settings.flow_count)

    def push(self, frame: Frame, points: Floats) -> None:
        """`points` is (points, 2) in displayed pixels, with NaN lips while the mouth is hidden."""
        if not self._settings.needs_appearance:
            return
        if self._last_time_s is not None and frame.time_s - self._last_time_s > _LONGEST_FLOW_S:
            self._restart()
        views = self._stabiliser.push(frame, points)
        if views is None:
            self._restart()
        followed, anchored = views or (None, None)
        self._times.append(frame.time_s)
        if "intensity" in self._settings.groups:
            count = self._settings.intensity_count
            self._intensity.append(
                np.full(count, np.nan) if anchored is None else _coefficients(anchored, count)
            )
        if "flow" in self._settings.groups and self._last_time_s is not None:
            self._add_flow(self._last_time_s, frame.time_s, followed)
        self._last_time_s, self._last_lips = frame.time_s, anchored

    def finish(self) -> Appearance:
        self._flow.close()
        flow_times, flow = self._flow.times.array(), self._flow.rows.array()
        return Appearance(self._times.array(), self._intensity.array(), flow_times, flow)

    def _restart(self) -> None:
        self._stabiliser = LipStabiliser(self._scheme)
        self._last_lips = None

    def _add_flow(self, start_s: float, end_s: float, lips: Floats | None) -> None:
        if lips is None or self._last_lips is None or end_s <= start_s:
            self._flow.skip(start_s, end_s)
            return
        # The windows have smoothed the flow already, so half the resolution holds all of it.
        fine = lucas_kanade(self._last_lips, lips)
        flow = cv2.resize(fine, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) / 2
        self._flow.add(start_s, end_s, flow, 2 / self._unit_px / (end_s - start_s))


class _NativeFlow:
    """One row midway between each two frames."""

    def __init__(self, count: int) -> None:
        self._count = count
        self.times = Rows((), np.float64)
        self.rows = Rows((2 * count,))

    def add(self, start_s: float, end_s: float, flow: Floats, to_speed: float) -> None:
        self._append((start_s + end_s) / 2, self._rows_at(flow, np.array([0.5])) * to_speed)

    def skip(self, start_s: float, end_s: float) -> None:
        self._append((start_s + end_s) / 2, np.full(2 * self._count, np.nan))

    def close(self) -> None:
        """Nothing is held back."""

    def _append(self, times_s: Floats | float, rows: Floats) -> None:
        self.times.append(times_s)
        self.rows.append(rows)

    def _rows_at(self, flow: Floats, fractions: Floats) -> Floats:
        fields = flow_between_frames(flow, fractions).transpose(0, 3, 1, 2)
        return _coefficients(fields, self._count).reshape(len(fractions), -1)


class _GridFlow(_NativeFlow):
    """Each row is the mean flow in the 10 ms around its time.

    Giving a row wholly to the pair of frames that it falls in would make 25 fps flow 5 ms early,
    and would skip frames above 100 fps.
    """

    # The latest row, which the next pair of frames may share: its hop, its weight and its mean.
    _open: tuple[int, float, Floats] | None = None

    def add(self, start_s: float, end_s: float, flow: Floats, to_speed: float) -> None:
        start, end = start_s * FEATURE_RATE_HZ, end_s * FEATURE_RATE_HZ
        hops = np.arange(math.floor(start + 0.5), math.floor(end + 0.5) + 1)
        lows, highs = np.maximum(hops - 0.5, start), np.minimum(hops + 0.5, end)
        rows = self._rows_at(flow, ((lows + highs) / 2 - start) / (end - start)) * to_speed
        weights = highs - lows
        if self._open is not None and self._open[0] == hops[0]:
            _, weight, row = self._open
            weights[0] += weight
            rows[0] += (row - rows[0]) * (weight / weights[0])
        else:
            self.close()
        self._append(hops[:-1] / FEATURE_RATE_HZ, rows[:-1])
        self._open = hops[-1], weights[-1], rows[-1]

    def skip(self, start_s: float, end_s: float) -> None:
        """Grid times without flow have no row."""

    def close(self) -> None:
        if self._open is not None:
            self._append(self._open[0] / FEATURE_RATE_HZ, self._open[2])
        self._open = None


def _coefficients(images: Floats, count: int) -> Floats:
    return zigzag_dct(images, count) / math.sqrt(images.shape[-2] * images.shape[-1])
