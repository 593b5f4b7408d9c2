"""The faces in a stream's newest frame, and whether each is speaking."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from liptrace.core.arrays import Array, Floats, sigmoid
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.core.track import Track
from liptrace.features.measures import lip_measures_px
from liptrace.pipeline.scanner import Scan
from liptrace.sync.activity import (
    CELL_HOPS,
    HEARD,
    UNHEARD,
    Cells,
    state_features,
    state_log_odds,
    state_probabilities,
)
from liptrace.sync.embedding import read_lips
from liptrace.sync.evidence import Evidence, values_at
from liptrace.sync.matching import Signals
from liptrace.sync.model import fitted_model
from liptrace.sync.signals import HOP_RATE_HZ, hops_within, lips_move

# Who speaks is told this often, from this much of the past.
SPEAKING_INTERVAL_S = 0.15
SPEAKING_WINDOW_S = 2.5
# A file's pauses are bridged once their end is known. Here, speech is taken to go on this long.
HOLD_HOPS = 12
# With no future to confirm it, a change of state must be cheaper than in a file, or it comes late.
CHANGE_COST_SHARE = 0.15
# Lips that talk while no other face is heard get the benefit of the doubt for about this long.
# From then on, they must gather evidence of a match at this rate.
DOUBT_S, LEAST_LOG_ODDS_PER_S = 2.5, 3.0
# Each face is judged at its likeliest lag, by evidence that fades in about this time.
MEMORY_S = 8.0
REACH_LAGS = round(DEFAULT_MAX_OFFSET_S * HOP_RATE_HZ)
_LAGS = np.arange(-REACH_LAGS, REACH_LAGS + 1)
# A face that has just appeared probably has the others' lag, or else a small one.
SHARED_WEIGHT = 0.25
_LAG_LOG_PRIOR = -np.log1p(np.abs(_LAGS) / 5)


@dataclass(frozen=True, eq=False)
class LiveFace:
    """One face in one frame of a `Stream`.

    Attributes
    ----------
    id : int
        Counts the faces in the order in which they appear. It stays while the face is followed.
    landmarks : ndarray
        (68, 2) pixels, unsmoothed. The lip points are NaN while the mouth is covered.
    confidence : float
        The probability that the lips are seen and accurately placed.
    speaking : float
        The probability that this face is the one heard. Without sound, the lips alone tell it.
    yaw_deg : float
        How far the head is turned, as in `Track`.

    Examples
    --------
    >>> liptrace.Stream().push_frame(np.zeros((360, 640, 3), np.uint8), 0.0)
    []
    """

    id: int
    landmarks: Floats = field(repr=False)
    confidence: float
    speaking: float
    yaw_deg: float

    @property
    def box(self) -> list[int]:
        """x0, y0, x1, y1 in pixels, around the landmarks."""
        return self._track.boxes[0].round().astype(int).tolist()

    @property
    def opening_px(self) -> float:
        """The gap between the middles of the inner lips."""
        return float(lip_measures_px(self._track)[0, 0])

    @property
    def width_px(self) -> float:
        """The distance between the corners of the mouth."""
        return float(lip_measures_px(self._track)[0, 1])

    @property
    def area_px2(self) -> float:
        """The area inside the inner lips."""
        return float(lip_measures_px(self._track)[0, 2])

    @property
    def _track(self) -> Track:
        return Track(self.id, np.zeros(1), self.landmarks[None], np.array([self.confidence]))


@dataclass
class _Memory:
    """A face's log likelihood for each lag, and how long it has lately seemed to speak."""

    curve: Array = field(default_factory=lambda: np.zeros(len(_LAGS)))
    claimed_s: float = 0.0


class SpeakingEstimator:
    """Applies the model of who is heard to the last seconds of a stream."""

    def __init__(self) -> None:
        self._faces: dict[int, _Memory] = {}
        self._shared = np.zeros(len(_LAGS))
        self._time_s = -math.inf

    def probabilities(self, scan: Scan) -> dict[int, float]:
        """By id, the probability that each face of the scan is speaking at its end."""
        if scan.spectrogram is None:
            return {track.id: _talking(track, descriptors) for track, descriptors in scan.lips}
        signals, model = Signals.read(scan.lips, scan.spectrogram, scan.span_s), fitted_model()
        if not signals.faces:
            return {}
        elapsed_s, self._time_s = scan.frame_times[-1] - self._time_s, scan.frame_times[-1]
        lags, sound = self._likeliest_lags(signals, elapsed_s), signals.sound
        measured = [
            Cells.measure(face, sound, np.full(len(face.hops), lag))
            for face, lag in zip(signals.faces, lags, strict=True)
        ]
        softened = np.where(np.eye(3), 1, CHANGE_COST_SHARE) * model.state_transitions
        model = replace(model, state_transitions=softened.tolist())
        states = [
            state_probabilities(state_log_odds(features, model), model)
            for features in state_features(measured)
        ]
        found = {}
        for cells, own, lag in zip(measured, states, lags, strict=True):
            # The sound of the newest frames is still to come if it is late.
            stop = min(cells.face.embedding.stop, sound.speech.stop + lag)
            now = own[max((stop - 1) // CELL_HOPS - cells.face.cells.start, 0)]
            voiced = values_at(sound.speech, stop - lag - np.arange(1.0, HOLD_HOPS + 1)).max()
            rival = max((other[-1, HEARD] for other in states if other is not own), default=0)
            memory = self._faces[cells.face.track.id]
            claim = (now[HEARD] + (1 - rival) * now[UNHEARD]) * voiced
            memory.claimed_s += claim * min(elapsed_s, SPEAKING_WINDOW_S)
            expected = LEAST_LOG_ODDS_PER_S * (memory.claimed_s - DOUBT_S)
            found[cells.face.track.id] = float(claim * sigmoid(memory.curve.max() - expected))
        return found

    def _likeliest_lags(self, signals: Signals, elapsed_s: float) -> list[int]:
        # The windows overlap, so each counts only for what is new in it.
        kept, weight = math.exp(-elapsed_s / MEMORY_S), min(elapsed_s / SPEAKING_WINDOW_S, 1)
        before, self._faces = self._faces, {}
        self._shared *= kept
        for face in signals.faces:
            evidence = Evidence([face.embedding], signals.sound.embedding, fitted_model())
            new, old = weight * evidence.total(0, REACH_LAGS), before.get(face.track.id, _Memory())
            self._faces[face.track.id] = _Memory(kept * old.curve + new, kept * old.claimed_s)
            self._shared += new
        prior = SHARED_WEIGHT * self._shared + _LAG_LOG_PRIOR
        return [int(_LAGS[(face.curve + prior).argmax()]) for face in self._faces.values()]


def _talking(track: Track, descriptors: Floats) -> float:
    if not lips_move(descriptors) or not hops_within(track.times):
        return 0.0
    talking = read_lips(track.times, descriptors).talking.values
    return float(talking[-CELL_HOPS:].mean())
