"""What each face does at each moment, given its offset: a conditional random field of three states.

A face is silent, or it talks and is the one heard, or it talks and is not heard. The scores are
weighed by the face's size, pose and sharpness, since a poor face matches even its own sound weakly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import usual_period_s
from liptrace.core.track import Track
from liptrace.sync.embedding import SoundEmbedding
from liptrace.sync.evidence import hop_scores, values_at
from liptrace.sync.model import SyncModel, compressed
from liptrace.sync.signals import HOP_RATE_HZ, HopSeries

SILENT, HEARD, UNHEARD = range(3)
CELL_HOPS = 10
CELL_S = CELL_HOPS / HOP_RATE_HZ
# Scores at these distances from the lag tell what the same lips get from unrelated sound.
CHANCE_LAGS = (-44, -33, -24, -17, -11, 11, 17, 24, 33, 44)
RIVAL_CELLS = 7
LEAST_TALKING = 0.01
# The hidden layer does not get these last features, by which it could learn a clip by heart.
HANDICAP_FEATURES = 8
# Faces that are taller, or frame rates that are higher, are read no better.
FULL_HEIGHT_PX = 100
FULL_RATE_HZ = 25
# A clear face's score per hop over chance. No more is expected of a face that does better.
FULL_EXCESS = 0.22


@dataclass(frozen=True, eq=False)
class FaceSignals:
    """One track as the towers read it. `talking` is a probability, and `speed` the lips'.

    `fresh_times` are those of the frames that are no repeats.
    """

    track: Track
    embedding: HopSeries
    talking: HopSeries
    speed: HopSeries
    fresh_times: Floats

    @cached_property
    def cells(self) -> range:
        return range(self.embedding.first // CELL_HOPS, (self.embedding.stop - 1) // CELL_HOPS + 1)

    @property
    def hops(self) -> Array:
        """Those of its cells."""
        return np.arange(self.cells.start * CELL_HOPS, self.cells.stop * CELL_HOPS)

    @cached_property
    def handicaps(self) -> Floats:
        """(cells, 4): how small, turned, unsure and jerky the face is; 0 for a clear one."""
        track = self.track
        rows = np.searchsorted(track.times, self.hops[CELL_HOPS // 2 :: CELL_HOPS] / HOP_RATE_HZ)
        rows = rows.clip(max=len(track) - 1)
        points = track.landmarks[rows]
        size_px = (np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1)).max(axis=1)
        handicaps = [
            np.log(FULL_HEIGHT_PX / size_px.clip(1)),
            1 - np.cos(np.radians(track.yaw_deg[rows])),
            1 - track.confidence[rows],
            np.full(len(rows), np.log(max(usual_period_s(self.fresh_times) * FULL_RATE_HZ, 1))),
        ]
        return np.nan_to_num(np.column_stack(handicaps)).clip(0)


@dataclass(frozen=True, eq=False)
class Cells:
    """One face's measures, each (cells,).

    `excess` is its score less the mean of those at wrong lags, and `chance_spread` is their spread.
    """

    face: FaceSignals
    lags: Floats
    seen: Floats
    excess: Floats
    chance_spread: Floats
    speech: Floats
    overlap: Floats
    loudness: Floats
    talking: Floats
    speed: Floats

    @classmethod
    def measure(cls, face: FaceSignals, sound: SoundEmbedding, lags: Floats) -> "Cells":
        """`lags` has one for each of the face's `hops`."""
        hops, lips = face.hops, face.embedding
        own, *chance = (
            _cell_means(hop_scores(lips, sound.embedding, hops, lags + away))
            for away in (0, *CHANCE_LAGS)
        )
        heard = sound.speech, sound.overlap, sound.loudness
        return cls(
            face,
            lags,
            _cell_means(lips.between(hops[0], hops[-1] + 1)[:, -1]),
            own - np.mean(chance, axis=0),
            np.std(chance, axis=0),
            *(_cell_means(values_at(one, hops - lags)) for one in heard),
            *(_cell_means(values_at(one, hops)) for one in (face.talking, face.speed)),
        )

    def best_run(self, is_allowed: Array) -> slice:
        """The consecutive cells that hold the most evidence of a match."""
        expected = FULL_EXCESS / 3 * np.maximum(self.speech, self.talking)
        gains = np.where(is_allowed, self.excess - expected, -1)
        sums = np.r_[0, np.cumsum(gains)]
        stop = int((sums - np.minimum.accumulate(sums)).argmax())
        return slice(int(sums[: stop + 1].argmin()), stop)

    @property
    def drowned(self) -> Floats:
        """Lips that talk in a noise, in which their speech may well go unheard."""
        return self.talking * (1 - self.speech) * self.loudness

    @property
    def may_talk(self) -> Array:
        """Lips that are hidden, or plainly at rest, vouch for no sound."""
        return (self.seen > 0.5) & (self.talking > LEAST_TALKING)


def _cell_means(values: Floats) -> Floats:
    return values.reshape(-1, CELL_HOPS).mean(axis=1)


def state_features(faces: Sequence[Cells]) -> list[Floats]:
    """For each face, the (cells, k) features that its states' log odds are a function of."""
    first = min(one.face.cells.start for one in faces)
    places = [np.array(one.face.cells) - first for one in faces]
    window = np.ones(RIVAL_CELLS) / RIVAL_CELLS
    claims = [np.convolve(one.excess, window)[RIVAL_CELLS // 2 :][: len(one.seen)] for one in faces]
    # How well each person matches at their best, and so what to expect of them elsewhere.
    talked: dict[int, list[float]] = {}
    for one, claim in zip(faces, claims, strict=True):
        is_talking = (one.talking > 0.5) & (one.speech > 0.5)
        talked.setdefault(one.face.track.person, []).extend(claim[is_talking].tolist())
    strengths = {
        person: float(np.clip(np.percentile(own or [0], 80) / FULL_EXCESS, 0, 1))
        for person, own in talked.items()
    }
    # The two best claims to the sound in each cell: a face's rival is the best that is not its own.
    best = np.zeros((2, max(place[-1] for place in places) + 1))
    for place, claim in zip(places, claims, strict=True):
        best[:, place] = -np.sort(-np.vstack([best[:, place], claim]), axis=0)[:2]
    return [
        _features(
            one,
            np.where(claim == best[0, place], best[1, place], best[0, place]),
            strengths[one.face.track.person],
        )
        for one, place, claim in zip(faces, places, claims, strict=True)
    ]


def _features(cells: Cells, rival: Floats, strength: float) -> Floats:
    speech, talking, overlap = cells.speech, cells.talking, cells.overlap
    # Few faces in the fit do better, so beyond this the network would be guessing.
    excess = 2 * np.tanh(2 * cells.excess.clip(max=FULL_EXCESS))
    spread = 4 * cells.chance_spread * speech
    still, rival = np.exp(-10 * cells.speed), np.tanh(4 * rival) * speech
    columns = [
        *(np.ones(len(speech)), speech, talking, talking * speech, still, still * speech),
        *(excess, excess * speech, spread, overlap, rival, rival * overlap),
        *(strength * speech, strength * excess, strength * talking * (1 - speech)),
        cells.drowned,
        *(handicap * talking * speech for handicap in cells.face.handicaps.T),
        *(handicap * talking for handicap in cells.face.handicaps.T),
    ]
    return np.column_stack(columns) * cells.seen[:, None]


def state_log_odds(features: Floats, model: SyncModel) -> Floats:
    """(cells, 3), from a network with one small hidden layer."""
    hidden = np.tanh(features[:, :-HANDICAP_FEATURES] @ np.transpose(model.hidden_weights))
    return np.hstack([features, hidden]) @ np.transpose(model.state_weights)


def state_probabilities(log_odds: Floats, model: SyncModel) -> Floats:
    """(cells, 3): the probability of each state, in the light of the whole track."""
    odds = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
    transitions = np.exp(model.state_transitions)
    both = odds * _messages(odds, transitions) * _messages(odds[::-1], transitions.T)[::-1]
    return both / both.sum(axis=1, keepdims=True)


def _messages(odds: Floats, transitions: Floats) -> Floats:
    """The forward pass: what the cells before each one say of its state."""
    products, stride = odds[:-1, :, None] * transitions, 1
    # Doubling gives all the running products in a few array operations, with no loop over cells.
    while stride < len(products):
        products[stride:] = products[:-stride] @ products[stride:]
        products /= products.max(axis=(1, 2), keepdims=True)
        stride *= 2
    return np.vstack([np.ones(odds.shape[1]), products.sum(axis=1)])


@dataclass(frozen=True, eq=False)
class Activity:
    """One face, in each cell: its level's index, and its states' log odds and probabilities."""

    cells: Cells
    levels: Array
    log_odds: Floats
    states: Floats

    def mismatch_measures(self, rivals: Floats) -> Floats:
        """(cells, 8) for `mismatch_features`. `rivals` counts the other faces that talk."""
        cells, talking = self.cells, self.cells.talking * self.cells.seen
        against = self.log_odds[:, [UNHEARD]] - self.log_odds[:, [HEARD, SILENT]]
        sums = [talking, against, talking * cells.speech, cells.excess, cells.chance_spread**2]
        return np.column_stack([*sums, rivals.clip(max=1) * cells.speech, cells.drowned])


def mismatch_features(measures: Floats, *, is_offset_known: bool) -> list[float]:
    """What decides whether a stretch of unheard talking is clear enough to be called a fault."""
    talking, against_heard, against_silent, voiced, excess, variance = measures[:, :6].sum(axis=0)
    contested, drowned = measures[:, 6:].mean(axis=0)
    voiced_share, z_score = voiced / (talking + 1e-3), excess / np.sqrt(variance + 1e-6)
    return [
        np.log((talking + 1) * CELL_S),
        compressed(against_heard),
        compressed(against_silent),
        voiced_share,
        # Lips that match less well than elsewhere, but clearly better than chance, are no fault.
        max(z_score - 2, 0) * voiced_share * is_offset_known,
        contested,
        drowned,
        is_offset_known,
    ]
