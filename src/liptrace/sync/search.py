"""The most probable account of the offset, for every face and every second.

The programme's offset may drift and may step. Each person's lies near the programme's or is their
own, and each shot's lies near its person's or is its own. Rough searches propose slopes and steps,
and one likelihood judges them.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.sync.anchors import LOOKOUT_LAGS, Anchor, find_anchors, likely_slopes
from liptrace.sync.evidence import Evidence, peak_of
from liptrace.sync.model import LAG_MS, RESOLUTION_LAGS
from liptrace.sync.signals import HOP_RATE_HZ

# The search runs past the range, so that a peak at its edge is seen for what it is.
PAST_RANGE_LAGS = 15
BAND_LAGS = round(DEFAULT_MAX_OFFSET_S * HOP_RATE_HZ) + PAST_RANGE_LAGS
# Of equal peaks, as in a looped clip, the one within the range is meant.
FAR_PEAK_WEIGHT = 0.75
TILT_LAGS = 12


class Stretch(NamedTuple):
    """One face in the blocks `start` to `stop`, between which the programme does not step.

    `curve` is its log likelihood over the account's columns. `column` is the likeliest one for it,
    and `shared_column` the programme's.
    """

    face: int
    start: int
    stop: int
    curve: Floats
    column: int
    shared_column: int


class _Piece(NamedTuple):
    """Blocks between two steps, with their log likelihood."""

    start: int
    stop: int
    score: float
    stretches: list[Stretch]


@dataclass(frozen=True, eq=False)
class Account:
    """Column c of a row of `table` is the lag `lowest + c + slope * hop`."""

    evidence: Evidence
    slope: float
    lowest: int
    table: Floats
    stretches: list[Stretch]
    score: float


def best_account(evidence: Evidence, centre: int, reach: int) -> Account:
    """`reach` lags either side of `centre` are searched at the start; then the evidence leads."""
    anchors = find_anchors(evidence, centre, reach)
    best = _best_constant_lag(evidence, centre, reach)
    fixes = {0.0: [best, *[centre] * (abs(best - centre) <= BAND_LAGS), *_intercepts(anchors, 0)]}
    fixes |= {slope: _intercepts(anchors, slope) for slope in likely_slopes(anchors)}
    # A slope that scatters the anchors is wrong, and its table would be huge.
    widest = min(map(np.ptp, fixes.values())) + 2 * LOOKOUT_LAGS + reach
    accounts, tried = [], [0.0]
    for slope, intercepts in fixes.items():
        if np.ptp(intercepts) > widest or (slope and _is_tried(evidence, slope, tried)):
            continue
        account = _account(evidence, slope, intercepts)
        if not slope:
            accounts.append(account)
        if anchors and not _is_tried(evidence, slope := _refined_slope(account), tried):
            tried.append(slope)
            accounts.append(_account(evidence, slope, _intercepts(anchors, slope)))
    return max(accounts or [account], key=lambda account: account.score)


def _intercepts(anchors: list[Anchor], slope: float) -> list[float]:
    return [anchor.lag - slope * anchor.hop for anchor in anchors]


def _is_tried(evidence: Evidence, slope: float, tried: list[float]) -> bool:
    """Whether it differs from one of them by less than the resolution, over the recording."""
    hops = float(np.ptp(evidence.block_hops))
    return any(abs(slope - other) * hops < RESOLUTION_LAGS - 0.5 for other in tried)


def _best_constant_lag(evidence: Evidence, centre: int, reach: int) -> int:
    """It looks beyond the range too, since a higher peak there makes the one inside it false."""
    wide = reach + LOOKOUT_LAGS
    curve, lags = evidence.total(centre, wide), np.arange(-wide, wide + 1)
    heights = curve - np.median(curve[np.abs(lags) <= reach])
    return centre + int(lags[(heights * np.where(abs(lags) > reach, FAR_PEAK_WEIGHT, 1)).argmax()])


def _account(evidence: Evidence, slope: float, intercepts: list[float]) -> Account:
    model, reach = evidence.model, round(np.ptp(intercepts) / 2) + BAND_LAGS
    middle = round((min(intercepts) + max(intercepts)) / 2)
    lags = middle + slope * evidence.block_hops
    table = np.empty((len(evidence.row_faces), 2 * reach + 1), np.float32)
    rows = (row for rows in evidence.rows(lags, reach) for row in rows)
    for index, (row, lag) in enumerate(zip(rows, lags[evidence.row_blocks].tolist(), strict=True)):
        table[index] = _shifted(row, lag - round(lag))
    pieces: list[_Piece] = []
    for start, stop in _proposed_pieces(evidence, table):
        pieces.append(_piece(evidence, table, start, stop))
        while len(pieces) > 1:
            before, after = pieces[-2:]
            whole = _piece(evidence, table, before.start, after.stop)
            size = abs(before.stretches[0].shared_column - after.stretches[0].shared_column)
            if (
                size >= RESOLUTION_LAGS
                and before.score + after.score - model.step_cost > whole.score
            ):
                break
            pieces[-2:] = [whole]
    score = sum(piece.score - model.step_cost for piece in pieces) - model.drift_cost * bool(slope)
    stretches = [stretch for piece in pieces for stretch in piece.stretches]
    return Account(evidence, slope, middle - reach, table, stretches, score)


def _shifted(rows: Floats, fractions: Floats | float) -> Floats:
    """Rows read up to half a column further along, by parabolas, which keep the peaks' heights."""
    if isinstance(fractions, float) and not fractions:
        return rows
    before, after, moved = rows[..., :-2], rows[..., 2:], rows.copy()
    bend = after + before - 2 * rows[..., 1:-1]
    moved[..., 1:-1] += fractions * (after - before + fractions * bend) / 2
    return moved


def _proposed_pieces(evidence: Evidence, table: Floats) -> list[tuple[int, int]]:
    """Viterbi's search for the steps, with all faces taken to share one offset."""
    firsts = np.searchsorted(evidence.row_blocks, range(len(evidence) + 1)).tolist()
    totals = np.zeros(table.shape[1])
    # Where the best path to each lag last stepped; and per block, where the best of all did.
    stepped_at, history = np.zeros(len(totals), int), []
    for block in range(len(evidence)):
        by_step = totals.max() - evidence.model.step_cost
        stepped_at[totals < by_step] = block
        totals = np.maximum(totals, by_step) + table[firsts[block] : firsts[block + 1]].sum(axis=0)
        history.append(int(stepped_at[totals.argmax()]))
    pieces, stop = [], len(history)
    while stop:
        pieces.append((history[stop - 1], stop))
        stop = history[stop - 1]
    return pieces[::-1]


def _piece(evidence: Evidence, table: Floats, start: int, stop: int) -> _Piece:
    model, rows = evidence.model, slice(*np.searchsorted(evidence.row_blocks, [start, stop]))
    faces, _, shots = _sums_by(evidence.row_faces[rows], table[rows])
    for_person, is_own_shot = _marginal(shots, model.shot_spread_ms, model.own_shot_cost)
    _, person_of, people = _sums_by(evidence.persons[faces], for_person)
    for_programme, is_own = _marginal(people, model.person_spread_ms, model.own_person_cost)
    total = for_programme.sum(axis=0)
    shared = int(total.argmax())
    columns = np.where(is_own[:, shared], people.argmax(axis=1), shared)[person_of]
    columns = np.where(is_own_shot[np.arange(len(faces)), columns], shots.argmax(axis=1), columns)
    stretches = [
        Stretch(face, start, stop, curve, column, shared)
        for face, curve, column in zip(faces.tolist(), shots, columns.tolist(), strict=True)
    ]
    return _Piece(start, stop, float(total[shared]), stretches)


def _sums_by(keys: Array, rows: Floats) -> tuple[Array, Array, Floats]:
    """The distinct keys, each row's index among them, and the sum of each one's rows."""
    order = np.argsort(keys, kind="stable")
    distinct, firsts = np.unique(keys[order], return_index=True)
    return distinct, np.searchsorted(distinct, keys), np.add.reduceat(rows[order], firsts)


def _marginal(curves: Floats, spread_ms: float, own_cost: float) -> tuple[Floats, Array]:
    """Each curve's log likelihood for each lag of its parent, and where its lag is its own."""
    top = curves.max(axis=1, keepdims=True)
    odds = np.exp(curves - top, dtype=np.float64)
    near: Array = cv2.GaussianBlur(odds, (0, 1), spread_ms / LAG_MS)
    share = math.exp(-own_cost)
    anywhere = share * odds.mean(axis=1, keepdims=True)
    return np.log((1 - share) * near + anywhere) + top, anywhere > near


def _refined_slope(account: Account) -> float:
    """The slope near the account's that fits best, with each offset turned about its middle."""
    evidence = account.evidence
    # A row's stretch is the last of its face's that starts at or before its block.
    keys, columns, starts = np.array(
        sorted((s.face * len(evidence) + s.start, s.column, s.start) for s in account.stretches)
    ).T
    own = np.searchsorted(keys, evidence.row_faces * len(evidence) + evidence.row_blocks, "right")
    columns, groups = columns[own - 1], (starts * account.table.shape[1] + columns)[own - 1]
    hops = evidence.block_hops[evidence.row_blocks]
    _, group_of, sums = _sums_by(groups, np.column_stack([hops, np.ones(len(hops))]))
    hops = hops - (sums[:, 0] / sums[:, 1])[group_of]
    tilts = np.linspace(-1, 1, 2 * TILT_LAGS + 1) * TILT_LAGS / max(np.ptp(hops), 1)
    scores = []
    for tilt in tilts:
        whole = np.round(tilt * hops)
        window = (columns + whole.astype(int))[:, None] + np.arange(-TILT_LAGS, TILT_LAGS + 1)
        rows = np.take_along_axis(account.table, window.clip(0, account.table.shape[1] - 1), 1)
        rows = _shifted(rows, (tilt * hops - whole)[:, None].astype(np.float32))
        scores.append(_sums_by(groups, rows)[2].max(axis=1).sum())
    return account.slope + float(np.interp(peak_of(np.array(scores)), range(len(tilts)), tilts))
