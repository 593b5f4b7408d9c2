"""From evidence to a verdict: the offset over time, or the reason that there is none."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.offsets import OffsetCurve, Segment
from liptrace.sync.anchors import LOOKOUT_LAGS, sheared_sum
from liptrace.sync.clarity import PEAK_LAGS, Peak
from liptrace.sync.evidence import BLOCK_S, Evidence, peak_of
from liptrace.sync.path import Path, Piece, trace, without_doubtful_steps
from liptrace.sync.result import SyncResult, offset_in_words
from liptrace.sync.signals import HOP_RATE_HZ

LAG_MS = 1000 / HOP_RATE_HZ

# The search runs past the range, so that a peak at its edge is seen for what it is.
PAST_RANGE_LAGS = 15
RIVAL_LAGS = round(DEFAULT_MAX_OFFSET_S * HOP_RATE_HZ) + PAST_RANGE_LAGS
LEAST_CONFIDENCE = 0.8
LOCAL_BLOCKS = 10
MOST_LOCAL_OFFSETS = 200
NO_PEAK = (
    "lips and sound match clearly at no offset within ±{:g} s: the speech may be dubbed, a "
    "voice-over or too little, or the offset larger (--max-offset)"
)


@dataclass(frozen=True, eq=False)
class Estimate:
    """`guess` is the best account even where `result` does not vouch for it."""

    result: SyncResult
    guess: SyncResult


def estimate_offset(
    evidence: Evidence,
    span_s: tuple[float, float],
    max_offset_s: float = DEFAULT_MAX_OFFSET_S,
    *,
    centre: float | None = None,
    zero_ms: float = 0.0,
) -> Estimate:
    """`span_s` is the picture's. With `centre`, a lag, the search is around it and has no edge.

    `zero_ms` is what the evidence reads for a recording that is in sync.
    """
    reach = max(round(max_offset_s * HOP_RATE_HZ) + PAST_RANGE_LAGS, RIVAL_LAGS)
    path = trace(evidence, centre or 0, reach)
    if (far := _better_far_lag(path, reach)) is not None:
        path = trace(evidence, far, RIVAL_LAGS)
    if len(path.pieces) > 1:
        clear = [p for p in path.pieces if _peak(path, p, reach)[0].confidence >= LEAST_CONFIDENCE]
        path = without_doubtful_steps(replace(path, pieces=tuple(clear or path.pieces)))
    curve = _to_curve(path, span_s, zero_ms)
    longest = int(np.argmax([s.end_s - s.start_s for s in curve.segments]))
    piece = path.pieces[longest]
    peak, lags, scores = _peak(path, piece, reach, centre or 0)
    scored = np.column_stack([curve.segments[longest].offset_ms + lags * LAG_MS, scores])
    first_seen_s = evidence.block_steps[path.pieces[0].start] / HOP_RATE_HZ
    start_ms = min(curve.offset_ms_at(np.array([span_s[0], first_seen_s])), key=abs)
    guess = SyncResult(None, curve, peak.half_interval_ms, peak.confidence, scores=scored)
    if peak.confidence < LEAST_CONFIDENCE:
        return Estimate(SyncResult(NO_PEAK.format(max_offset_s), scores=scored), guess)
    if centre is None and abs(start_ms) > 1000 * max_offset_s - LAG_MS / 2:
        reason = (
            f"the best match is at the edge of the ±{max_offset_s:g} s searched or beyond it, with "
            f"the audio about {offset_in_words(start_ms)}: raise --max-offset"
        )
        return Estimate(SyncResult(reason, scores=scored), guess)
    agree = all(_halves_agree(path, piece) for piece in path.pieces)
    result = replace(guess, parts_agree=agree, local_offsets=_local_offsets(path) - (0, zero_ms))
    return Estimate(result, result)


def _better_far_lag(path: Path, reach: int) -> float | None:
    """A much higher peak beyond the range, which makes the one inside it false."""
    if path.slope or len(path.pieces) > 1:
        return None
    lag, wide = round(path.pieces[0].intercept), reach + LOOKOUT_LAGS
    curve = path.evidence.total(lag, wide)
    curve -= np.median(curve[wide - reach : wide + reach])
    return lag + int(curve.argmax()) - wide if curve.max() > 1.3 * curve[wide] + 2 else None


def _peak(path: Path, piece: Piece, reach: int, centre: float = 0) -> tuple[Peak, Floats, Floats]:
    """The piece's peak, and the scores around it: lags from the piece's own, and their values."""
    # A lone level piece competes with the whole range; any other with what lies around it.
    is_plain = not path.slope and len(path.pieces) == 1 and abs(piece.intercept - centre) < reach
    reach = reach if is_plain else RIVAL_LAGS
    lags = np.float64(round(centre)) if is_plain else path.lags(piece)
    away = round(centre) - piece.intercept if is_plain else 0.0
    curve = path.evidence.total(lags, reach, piece.blocks)
    peak = Peak.at(curve, reach - round(away), piece.seconds)
    return peak, np.arange(-reach, reach + 1) + away, curve


def _halves_agree(path: Path, piece: Piece) -> bool:
    """Whether each half of the evidence favours the piece's lag, and neither clearly another."""
    table, _ = path.table(piece, RIVAL_LAGS)
    support = np.cumsum((table[:, RIVAL_LAGS] - np.median(table, axis=1)).clip(0))
    middle = max(int(np.searchsorted(support, support[-1] / 2)), 1)
    near = slice(RIVAL_LAGS - PEAK_LAGS // 2, RIVAL_LAGS + PEAK_LAGS // 2 + 1)
    for blocks in ((piece.start, piece.start + middle), (piece.start + middle, piece.stop)):
        half = Piece(*blocks, piece.intercept)
        curve = path.evidence.total(path.lags(half), RIVAL_LAGS, half.blocks)
        if curve[near].max() < max(np.median(curve) + 1, curve.max() - 1.5):
            return False
    return True


def _local_offsets(path: Path) -> Floats:
    size = max(LOCAL_BLOCKS, len(path.evidence) // MOST_LOCAL_OFFSETS)
    found = []
    for piece in path.pieces:
        for start in range(piece.start, piece.stop, size):
            part = Piece(start, min(start + size, piece.stop), piece.intercept)
            curve = sheared_sum(*path.table(part, 25))
            if curve.max() - np.median(curve) > 8:
                lag = path.lags(part).mean() + peak_of(curve) - 25
                found.append((path.evidence.block_steps[part.blocks].mean(), lag))
    return np.reshape(found, (-1, 2)) * (1 / HOP_RATE_HZ, LAG_MS)


def _to_curve(path: Path, span_s: tuple[float, float], zero_ms: float) -> OffsetCurve:
    steps_s = [_step_time_s(path, before, after) for before, after in pairwise(path.pieces)]
    segments = []
    for piece, ends_s in zip(path.pieces, pairwise([span_s[0], *steps_s, span_s[1]]), strict=True):
        lag = piece.intercept + path.slope * np.mean(ends_s) * HOP_RATE_HZ
        start_s, end_s = (round(float(end_s), 3) for end_s in ends_s)
        segments.append(Segment(start_s, end_s, round(float(lag * LAG_MS - zero_ms), 1)))
    return OffsetCurve(tuple(segments), round(1000 * path.slope, 5))


def _step_time_s(path: Path, before: Piece, after: Piece) -> float:
    """Where, between two pieces, the first lag stops being the better one."""
    evidence, slack = path.evidence, round(3 * BLOCK_S * HOP_RATE_HZ)
    last, first = evidence.block_steps[[before.stop - 1, after.start]]
    steps = np.arange(last - slack, first + slack)
    lead = np.zeros(len(steps))
    for face in evidence.faces:
        if face.first <= steps[-1] and face.stop > steps[0]:
            for sign, piece in ((1, before), (-1, after)):
                lead += sign * evidence.step_scores(
                    face, steps, piece.intercept + path.slope * steps
                )
    led = np.cumsum(lead)
    return float(np.median(steps[led >= led.max() - 0.5])) / HOP_RATE_HZ
