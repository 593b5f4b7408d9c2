"""The simplest account of the offset over time that the evidence supports."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.sync.anchors import Anchor, find_anchors, likely_slopes, sheared_sum
from liptrace.sync.evidence import BLOCK_S, Evidence, peak_of

# In log odds: what a step, or a drift, must explain to be worth believing.
STEP_COST = 10.0
DRIFT_COST = 8.0
# Speakers and shots differ a little in their own offsets, which in a long recording adds up.
DRIFT_COST_SHARE = 0.02
LEAST_DRIFT_LAGS = 2.5
# A small step counts only between long pieces: (least size in lags, least seconds on each side).
BELIEVED_STEPS = ((2.9, 9.0), (7.0, 2.5))
NEAR_LAGS = 12
BAND_MARGIN_LAGS = 25


class Piece(NamedTuple):
    """Blocks `start` to `stop`, whose lag at step t is `intercept + slope * t`."""

    start: int
    stop: int
    intercept: float

    @property
    def blocks(self) -> slice:
        return slice(self.start, self.stop)

    @property
    def seconds(self) -> float:
        return (self.stop - self.start) * BLOCK_S


@dataclass(frozen=True)
class Path:
    evidence: Evidence
    slope: float
    pieces: tuple[Piece, ...]

    def lags(self, piece: Piece) -> Floats:
        return piece.intercept + self.slope * self.evidence.block_steps[piece.blocks]

    def table(self, piece: Piece, reach: int) -> tuple[Floats, Floats]:
        """Scores around the piece, and for each block how far its lag lies past the middle one."""
        lags = self.lags(piece)
        return self.evidence.table(lags, reach, piece.blocks), lags - np.round(lags)


def trace(evidence: Evidence, centre: float, reach: int) -> Path:
    """`reach` lags either side of `centre` are searched at the start; then the evidence leads."""
    is_long = len(evidence) * BLOCK_S >= 2 * BELIEVED_STEPS[-1][1]
    anchors = find_anchors(evidence, centre, reach) if is_long else []
    level = _cut_into_pieces(evidence, 0.0, anchors, [centre - reach, centre + reach])
    if not anchors:
        return level
    paths = [level]
    for slope in {0.0, *likely_slopes(anchors)}:
        path = _cut_into_pieces(evidence, slope, anchors) if slope else level
        path = _tilt(_cut_into_pieces(evidence, _tilt(path).slope, anchors))
        if abs(path.slope) * np.ptp(evidence.block_steps) >= LEAST_DRIFT_LAGS:
            paths.append(path)
    return max(paths, key=_merit)


def _merit(path: Path) -> float:
    score = contrast = 0.0
    for piece in path.pieces:
        curve = sheared_sum(*path.table(piece, NEAR_LAGS))
        score += curve[NEAR_LAGS]
        contrast += curve[NEAR_LAGS] - curve.min()
    drift_cost = DRIFT_COST + DRIFT_COST_SHARE * contrast if path.slope else 0
    return score - drift_cost - STEP_COST * len(path.pieces)


def _cut_into_pieces(
    evidence: Evidence, slope: float, anchors: list[Anchor], band: list[float] | None = None
) -> Path:
    """Viterbi's search along one slope, over a band of intercepts that holds every anchor."""
    intercepts = [anchor.lag - slope * anchor.step for anchor in anchors]
    edges = [i + side for i in intercepts for side in (-BAND_MARGIN_LAGS, BAND_MARGIN_LAGS)]
    low, high = min(edges + (band or [])), max(edges + (band or []))
    middle, reach = round((low + high) / 2), round((high - low) / 2)
    totals = np.zeros(2 * reach + 1)
    # Where the best path to each lag last jumped; and per block, the best path's lag and jump.
    jumped_at = np.zeros(len(totals), int)
    history: list[tuple[int, int]] = []
    for block, row in enumerate(evidence.rows(middle + slope * evidence.block_steps, reach)):
        by_jump = totals.max() - STEP_COST
        jumped_at[totals < by_jump] = block
        totals = np.maximum(totals, by_jump) + row
        best = int(totals.argmax())
        history.append((best, int(jumped_at[best])))
    pieces: list[Piece] = []
    stop = len(history)
    while stop:
        best, start = history[stop - 1]
        pieces.append(Piece(start, stop, middle + best - reach))
        stop = start
    return without_doubtful_steps(Path(evidence, slope, tuple(reversed(pieces))))


def without_doubtful_steps(path: Path) -> Path:
    pieces = [_centred(path, piece) for piece in path.pieces]
    while True:
        doubtful = [
            (min(a.seconds, b.seconds) * abs(a.intercept - b.intercept), index)
            for index, (a, b) in enumerate(pairwise(pieces))
            if not any(
                abs(a.intercept - b.intercept) >= lags and min(a.seconds, b.seconds) >= seconds
                for lags, seconds in BELIEVED_STEPS
            )
        ]
        if not doubtful:
            break
        _, index = min(doubtful)
        a, b = pieces[index : index + 2]
        intercept = max(a, b, key=lambda piece: piece.seconds).intercept
        if abs(a.intercept - b.intercept) < BELIEVED_STEPS[-1][0]:
            intercept = np.average([a.intercept, b.intercept], weights=[a.seconds, b.seconds])
        pieces[index : index + 2] = [Piece(a.start, b.stop, intercept)]
    if len(pieces) < len(path.pieces):
        pieces = [_centred(path, piece) for piece in pieces]
    return replace(path, pieces=tuple(pieces))


def _centred(path: Path, piece: Piece) -> Piece:
    """The piece moved onto its peak, to a fraction of a lag."""
    piece = piece._replace(intercept=round(piece.intercept))
    curve = sheared_sum(*path.table(piece, 5))
    return piece._replace(intercept=piece.intercept + peak_of(curve) - 5)


def _tilt(path: Path) -> Path:
    """The slope near this one that fits best, with each piece turned about its middle."""
    steps = [path.evidence.block_steps[piece.blocks] for piece in path.pieces]
    tables = [path.table(piece, NEAR_LAGS) for piece in path.pieces]
    tilts = np.linspace(-1, 1, 25) * NEAR_LAGS / max(max(map(np.ptp, steps)), 1)
    scores = [
        sum(
            sheared_sum(table, beyond + tilt * (own - own.mean())).max()
            for (table, beyond), own in zip(tables, steps, strict=True)
        )
        for tilt in tilts
    ]
    tilt = float(np.interp(peak_of(np.array(scores)), np.arange(len(tilts)), tilts))
    turned = replace(path, slope=path.slope + tilt)
    pieces = [
        _centred(turned, piece._replace(intercept=piece.intercept - tilt * own.mean()))
        for piece, own in zip(path.pieces, steps, strict=True)
    ]
    return replace(turned, pieces=tuple(pieces))
