"""How well lips fit a sound: the covariance of their embeddings over the speech, at the best lag.

It is 0 for lips that are frozen or that say something else, and is scaled to 1 for real speech.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.offsets import OffsetCurve
from liptrace.core.threads import single_threaded
from liptrace.core.track import Track
from liptrace.core.weights import WEIGHTS_FOLDER, calibration
from liptrace.features.mfcc import MelSpectrogram
from liptrace.sync.activity import CELL_HOPS
from liptrace.sync.embedding import SoundEmbedding
from liptrace.sync.evidence import values_at
from liptrace.sync.matching import Match, Signals, decide
from liptrace.sync.model import LAG_MS, fitted_model
from liptrace.sync.signals import CHUNK_HOPS, HOP_RATE_HZ, HopSeries, bridged, hops_within

# A silence up to this long, such as the closure of a p, is part of the speech.
LONGEST_PAUSE_S = 0.3
# The lag is searched this far around the one expected, under a heavy-tailed prior of this scale.
REACH_LAGS, PRIOR_LAGS = 25, 5
# The scale where the offset was measured, which is about its error. A wider prior would lower the
# score of a short clip, whose other cells say little of the lag.
MEASURED_PRIOR_LAGS = 1.25
# Errors of a fraction of a frame come with any change of frame rate, and viewers cannot see them.
TOLERANCE_LAGS = 0.7
# What a second of typical speech adds to the log odds of its lag.
LOG_ODDS_PER_S = 2.5
# Less speech than this gets no score.
LEAST_SPEECH_S = 0.7


@dataclass(frozen=True, eq=False)
class Reading:
    """A match, with the embeddings that it was made from. `embeddings` is by the tracks' ids."""

    match: Match
    sound: SoundEmbedding
    embeddings: dict[int, HopSeries]

    @classmethod
    @single_threaded()
    def of(
        cls,
        lips: Sequence[tuple[Track, Floats]],
        sound: MelSpectrogram,
        span_s: tuple[float, float],
        max_offset_s: float,
    ) -> "Reading":
        signals = Signals.read(lips, sound, span_s)
        moving = {face.track.id: face.embedding for face in signals.faces}
        width = signals.sound.embedding.values.shape[1]
        embeddings = {t.id: moving.get(t.id) or _still(t, own, width) for t, own in lips}
        return cls(decide(signals, fitted_model(), max_offset_s), signals.sound, embeddings)

    @property
    def speech_s(self) -> float:
        return float(_is_speech(self.sound.speech.values[:, 0]).sum() / HOP_RATE_HZ)


def _still(track: Track, descriptors: Floats, width: int) -> HopSeries:
    """The embedding of lips that never move: it says only when they are seen."""
    hops = hops_within(track.times)
    values = np.zeros((len(hops), width), np.float32)
    rows = np.searchsorted(track.times, np.array(hops) / HOP_RATE_HZ)
    values[:, -1] = np.isfinite(descriptors[:, 0]).take(rows, mode="clip")
    return HopSeries(hops.start, values)


def _is_speech(probability: Floats) -> Array:
    return bridged(probability > 0.5, LONGEST_PAUSE_S * HOP_RATE_HZ)


@dataclass(frozen=True, eq=False)
class CellScores:
    """Each array is (n,): the indices of cells, their seconds of speech, and their scores."""

    cells: Array
    speech_s: Floats
    scores: Floats

    @classmethod
    def joined(cls, parts: Sequence["CellScores"]) -> "CellScores":
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def __getitem__(self, chosen: Array) -> "CellScores":
        return CellScores(self.cells[chosen], self.speech_s[chosen], self.scores[chosen])

    @property
    def mean(self) -> float:
        return float(self.scores @ self.speech_s / max(self.speech_s.sum(), 1e-9))


def tracks_by_person(tracks: Iterable[Track]) -> dict[int, list[Track]]:
    found: dict[int, list[Track]] = {}
    for track in tracks:
        found.setdefault(track.person, []).append(track)
    return found


def score_cells(
    tracks: Iterable[HopSeries],
    sound: SoundEmbedding,
    expected: OffsetCurve,
    *,
    is_measured: bool = False,
    skipped_cells: Array | Sequence[int] = (),
) -> CellScores:
    """Scores one person's lip embeddings, near the `expected` offset. Only speech counts.

    `is_measured` says that the offset was found in these lips, and is no mere guess.
    """
    parts: list[tuple[Array, Floats, Floats]] = [
        (np.zeros(0, int), np.zeros(0), np.zeros((0, 2 * REACH_LAGS + 1)))
    ]
    parts += [
        _covariances(lips, sound, expected, start, skipped_cells)
        for lips in tracks
        for start in range(lips.first // CELL_HOPS * CELL_HOPS, lips.stop, CHUNK_HOPS)
    ]
    cells, speech_s, sums = map(np.concatenate, zip(*parts, strict=True))
    if not len(cells):
        return CellScores(cells, speech_s, np.zeros(0))
    order = np.argsort(cells, kind="stable")
    cells, speech_s = cells[order], speech_s[order]
    sums = cv2.GaussianBlur(sums[order] / calibration("score")["typical"], (0, 1), TOLERANCE_LAGS)
    # The best of many lags is above 0 by luck alone, and the more so in a short clip. So each cell
    # is scored at the lags that the others favour, without its neighbours, which share its luck.
    others = sums.sum(axis=0) - cv2.boxFilter(
        sums, -1, (1, 3), normalize=False, borderType=cv2.BORDER_CONSTANT
    )
    scale = MEASURED_PRIOR_LAGS if is_measured else PRIOR_LAGS
    prior = -2 * np.log1p((np.arange(-REACH_LAGS, REACH_LAGS + 1) / scale) ** 2)
    log_odds = LOG_ODDS_PER_S * others + prior
    odds = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
    return CellScores(cells, speech_s, np.average(sums, axis=1, weights=odds) / speech_s)


def _covariances(
    lips: HopSeries,
    sound: SoundEmbedding,
    expected: OffsetCurve,
    start: int,
    skipped_cells: Array | Sequence[int],
) -> tuple[Array, Floats, Floats]:
    """One chunk's cells with speech, its seconds in each, and (cells, lags) sums over time."""
    hops = np.arange(start, min(start + CHUNK_HOPS, -(-lips.stop // CELL_HOPS) * CELL_HOPS))
    lags = (expected.offset_ms_at(hops / HOP_RATE_HZ) + fitted_model().zero_ms) / LAG_MS
    heard = np.round(hops - lags).astype(int)
    around = lips.between(start - REACH_LAGS, hops[-1] + 1 + REACH_LAGS)
    is_seen = around[:, -1] > 0
    counts = _is_speech(values_at(sound.speech, heard))
    counts &= is_seen[REACH_LAGS:-REACH_LAGS] & ~np.isin(hops // CELL_HOPS, skipped_cells)
    weights = (counts / max(counts.sum(), 1)).astype(np.float32)
    voice = sound.embedding.values.take(heard - sound.embedding.first, axis=0, mode="clip")[:, :-1]
    voice = (voice - weights @ voice) * counts[:, None]
    mouth = (around[:, :-1] - weights @ around[REACH_LAGS:-REACH_LAGS, :-1]) * is_seen[:, None]
    products = [np.vecdot(mouth[lag:][: len(hops)], voice) for lag in range(2 * REACH_LAGS + 1)]
    sums = np.reshape(products, (len(products), -1, CELL_HOPS)).sum(axis=2).T / HOP_RATE_HZ
    speech_s = counts.reshape(-1, CELL_HOPS).sum(axis=1) / HOP_RATE_HZ
    has_speech = speech_s > 0
    return (hops[::CELL_HOPS] // CELL_HOPS)[has_speech], speech_s[has_speech], sums[has_speech]


def towers_digest() -> str:
    """Tells the sync networks that the scale was fitted for."""
    files = sorted(WEIGHTS_FOLDER.glob("sync*"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:8]
