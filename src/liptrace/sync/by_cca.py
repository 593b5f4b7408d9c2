"""The paper's way to find the offset: CCA fitted on the recording itself, at each shift."""

from collections.abc import Iterable

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.offsets import OffsetCurve, Segment
from liptrace.correlate.canonical import rho_norm_over_shifts
from liptrace.features.result import Features
from liptrace.sync.evidence import peak_of
from liptrace.sync.matching import NO_PEAK, undetermined
from liptrace.sync.result import SyncResult
from liptrace.sync.signals import less_running_mean

REGULARIZATION = 0.1
SHORTEST_S = 10.0
LOOKOUT_S = 4.0
ROW_MS = 1000 / FEATURE_RATE_HZ
PEAK_ROWS = 30
# The peak must stand this many times as high as any other.
LEAST_PROMINENCE = 1.5
PARTS = 6
# The fit is not anchored to recordings known to be in sync, and lips move before their sound.
ZERO_SPREAD_MS = 20.0


def offset_by_cca(faces: Iterable[Features], max_offset_s: float) -> SyncResult:
    """A constant offset, from whichever face's features give the clearest peak."""
    results = [_from_one_face(features, max_offset_s) for features in faces]
    return max(results, key=lambda result: (result.confidence, len(result.scores)))


def _from_one_face(features: Features, max_offset_s: float) -> SyncResult:
    columns = np.hstack([features["shape"], features["intensity"]])
    lips, sound = _changes(columns[:, np.isfinite(columns).any(axis=0)]), _changes(features["mfcc"])
    rows = np.flatnonzero(np.isfinite(lips[:, 0]) & np.isfinite(sound[:, 0]))
    if len(rows) < SHORTEST_S * FEATURE_RATE_HZ:
        return undetermined(
            "too_short", f"too short: the CCA method needs {SHORTEST_S:g} s of face with sound"
        )
    reach_s = max(max_offset_s, DEFAULT_MAX_OFFSET_S) + LOOKOUT_S
    reach = min(round(reach_s * FEATURE_RATE_HZ), len(rows) // 3)
    shifts = np.arange(-reach, reach + 1)
    # Circular shifts keep the number of pairs, and so the overfit, the same at every shift.
    curve = rho_norm_over_shifts(lips, sound, shifts, regularization=REGULARIZATION, circular=True)
    scores = np.column_stack([shifts * ROW_MS, curve])
    heights = curve - np.median(curve)
    best = int(np.where(np.abs(shifts) * ROW_MS <= 1000 * max_offset_s, heights, -np.inf).argmax())
    prominence = heights[best] / max(heights[np.abs(shifts - shifts[best]) > PEAK_ROWS].max(), 1e-9)
    near = shifts[best] + np.arange(-PEAK_ROWS, PEAK_ROWS + 1)
    is_summit = heights[best] >= heights[max(best - PEAK_ROWS, 0) : best + PEAK_ROWS].max()
    if not (prominence >= LEAST_PROMINENCE and is_summit):
        return SyncResult(
            NO_PEAK.format(max_offset_s), reason_code="too_little_evidence", scores=scores
        )
    offset_ms = round(float(peak_of(curve) - reach) * ROW_MS, 1)
    # The jackknife: how far the peak moves when each part of the recording is left out.
    without_parts = []
    for part in np.array_split(rows, PARTS):
        rest = lips.copy()
        rest[part] = np.nan
        local = rho_norm_over_shifts(
            rest, sound, near, regularization=REGULARIZATION, circular=True
        )
        without_parts.append(peak_of(local) * ROW_MS)
    deviation_ms = float(np.hypot(np.std(without_parts) * np.sqrt(PARTS - 1), ZERO_SPREAD_MS))
    span_s = features.times[[0, -1]].tolist()
    constant = OffsetCurve((Segment(span_s[0], span_s[1], offset_ms),))
    confidence = float(1 - prominence**-4)
    return SyncResult(None, constant, 1.96 * deviation_ms, confidence, scores=scores)


def _changes(values: Floats) -> Floats:
    """Less their running mean, since slow changes of pose and voice correlate at every shift."""
    known = np.where(np.isfinite(values).all(axis=1, keepdims=True), values, np.float32(np.nan))
    return np.where(np.isnan(known), known, less_running_mean(known, FEATURE_RATE_HZ))
