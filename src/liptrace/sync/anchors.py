"""Rough fixes on the offset, which say where, and along which slopes, to look closely."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from liptrace.core.arrays import Floats
from liptrace.sync.evidence import Evidence
from liptrace.sync.signals import HOP_RATE_HZ, HopSeries

# Longer spans are tried where the evidence is too weak for short ones.
SPAN_BLOCKS = (24, 80)
FEWEST_BLOCKS = 10
# 25 against 23.976 frames a second is 4.3%.
STEEPEST_SLOPE = 0.05
LEAST_HEIGHT = 12.0
LEAST_FAR_HEIGHT = 20.0
LOOKOUT_LAGS = 10 * HOP_RATE_HZ
MOST_PAIRED_ANCHORS = 300
LOCATING_HOPS = 30 * HOP_RATE_HZ
LOCATING_PIECES = 8


class Anchor(NamedTuple):
    hop: float
    lag: float
    slope: float


def find_anchors(evidence: Evidence, centre: float, reach: int) -> list[Anchor]:
    """The best straight line through each span that has a clear one, sought near the last."""
    short, long = SPAN_BLOCKS
    if len(evidence) < FEWEST_BLOCKS:
        return []
    anchors = _follow(evidence, centre, reach, short, looks_far=True)
    if len(anchors) < min(3, len(evidence) // short):
        anchors += _follow(evidence, centre, reach, long, looks_far=False)
    return sorted({anchor.hop: anchor for anchor in anchors}.values())


def _follow(
    evidence: Evidence, centre: float, reach: int, blocks: int, *, looks_far: bool
) -> list[Anchor]:
    anchors: list[Anchor] = []
    breaks = np.flatnonzero(np.diff(evidence.block_hops) > 5 * HOP_RATE_HZ) + 1
    for run in np.split(np.arange(len(evidence)), breaks):
        for indices in np.array_split(run, max(round(len(run) / blocks), 1)):
            span = slice(indices[0], indices[-1] + 1)
            last = anchors[-1] if anchors else Anchor(0, centre, 0)
            found = _best_line(evidence, span, round(last.lag), reach, LEAST_HEIGHT)
            if found is None and looks_far:
                # A large step, or drift while nothing was seen, leads out of reach.
                drifted = STEEPEST_SLOPE * (evidence.block_hops[indices[-1]] - last.hop)
                wide = reach + round(np.clip(drifted, LOOKOUT_LAGS, 3 * LOOKOUT_LAGS))
                found = _best_line(evidence, span, round(last.lag), wide, LEAST_FAR_HEIGHT)
            anchors += [found] if found else []
    return anchors


def _best_line(
    evidence: Evidence, span: slice, centre: int, reach: int, least_height: float
) -> Anchor | None:
    hops, table = evidence.block_hops[span], evidence.table(centre, reach, span)
    slopes = sorted(np.linspace(-STEEPEST_SLOPE, STEEPEST_SLOPE, len(hops) | 1), key=abs)
    shifts = np.round(np.outer(slopes, hops - hops.mean())).astype(int)
    margin = np.abs(shifts).max()
    moved = sliding_window_view(np.pad(table, ((0, 0), (margin, margin)), "edge"), 2 * reach + 1, 1)
    lines = np.array([moved[np.arange(len(hops)), margin + row].sum(axis=0) for row in shifts])
    # Of equal peaks, as in a looped clip, the nearest is meant.
    heights = (lines - np.median(lines)) * (1 - 0.15 * np.abs(np.linspace(-1, 1, 2 * reach + 1)))
    slope, lag = np.unravel_index(heights.argmax(), heights.shape)
    anchor = Anchor(hops.mean(), float(centre + lag - reach), slopes[slope] * (len(hops) > 1))
    return anchor if heights.max() > least_height else None


def likely_slopes(anchors: list[Anchor]) -> list[float]:
    """The slope within spans, which steps do not mislead; and the finer one between them."""
    if not anchors:
        return []
    hops, lags, own_slopes = np.array(anchors).T
    slopes = [np.median(own_slopes)]
    if len(anchors) > 1:
        every = len(anchors) // MOST_PAIRED_ANCHORS + 1
        first, second = (every * side for side in np.triu_indices(len(hops[::every]), 1))
        slopes.append(np.median((lags[second] - lags[first]) / (hops[second] - hops[first])))
    return sorted({float(slope) for slope in slopes if 0 < abs(slope) <= STEEPEST_SLOPE})


def locate(evidence: Evidence) -> int:
    """The lag, of all at which the two overlap, where some half minute stands out most."""
    faces, sound = evidence.faces, evidence.sound
    size = 1 << (len(sound.values) + LOCATING_HOPS).bit_length()
    chosen = np.linspace(0, len(evidence), min(LOCATING_PIECES, len(evidence) // 40 + 1), False)
    starts = evidence.block_hops[chosen.astype(int)].tolist()
    pieces = [_all_faces(faces, start, start + LOCATING_HOPS) for start in starts]
    spectra = np.zeros((len(pieces), size // 2 + 1), np.complex64)
    for column in range(sound.values.shape[1] - 1):
        heard = np.fft.rfft(sound.values[:, column] - sound.values[:, column].mean(), size)
        spectra += np.fft.rfft([piece[:, column] for piece in pieces], size).conj() * heard
    scores = np.fft.irfft(spectra, size)
    scores /= scores.std(axis=1, keepdims=True) + 1e-9
    piece, place = np.unravel_index(scores.argmax(), scores.shape)
    sound_hop = sound.first + (place if place < len(sound.values) else place - size)
    return int(starts[piece] - sound_hop)


def _all_faces(faces: Sequence[HopSeries], start: int, stop: int) -> Floats:
    shown = [face.between(start, stop) for face in faces if face.first < stop and face.stop > start]
    return np.sum(shown or [faces[0].between(start, stop)], axis=0)
