"""From what each face does to its turns, and the offset curve along them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array, Floats, runs_of
from liptrace.core.offsets import OffsetCurve, Segment
from liptrace.sync.activity import (
    CELL_HOPS,
    CELL_S,
    HEARD,
    SILENT,
    UNHEARD,
    Activity,
    Cells,
    FaceSignals,
    mismatch_features,
    state_features,
    state_log_odds,
    state_probabilities,
)
from liptrace.sync.embedding import SoundEmbedding
from liptrace.sync.evidence import hop_scores, values_at
from liptrace.sync.levels import Level, stretch_hops
from liptrace.sync.model import CONFIRMED_CONFIDENCE, LAG_MS, LEAST_CONFIDENCE, logistic
from liptrace.sync.search import Account
from liptrace.sync.signals import HOP_RATE_HZ, bridged
from liptrace.sync.spans import LONGEST_PAUSE_S, Span, State

MIDDLE_HOPS = slice(CELL_HOPS // 2, None, CELL_HOPS)
SPLICE_MARGIN_HOPS = 3
STEP_SLACK_HOPS = 3 * HOP_RATE_HZ // 2


class Turn(NamedTuple):
    """The cells `start` to `stop`, in which a face talks. With no `level`, it is not heard."""

    start: int
    stop: int
    cells: Cells
    level: Level | None

    @property
    def own_cells(self) -> slice:
        first = self.cells.face.cells.start
        return slice(self.start - first, self.stop - first)

    @property
    def handicaps(self) -> Floats:
        return self.cells.face.handicaps[self.own_cells].mean(axis=0)


class SyncTimeline:
    """`levels` are those that can be trusted, or else the best guess alone.

    The sound `is_separate` if it has a clock of its own.
    """

    def __init__(
        self,
        faces: Sequence[FaceSignals],
        sound: SoundEmbedding,
        account: Account,
        levels: list[Level],
        span_s: tuple[float, float],
        *,
        is_separate: bool = False,
    ) -> None:
        self.levels = [
            levels[0],
            *(one for one in levels[1:] if one.confidence >= LEAST_CONFIDENCE),
        ]
        self._sound, self._account, self._span_s = sound, account, span_s
        self._is_separate = is_separate
        measured, indices = self._measure(faces)
        self.features, model = state_features(measured), account.evidence.model
        log_odds = [state_log_odds(features, model) for features in self.features]
        staying = np.diag(model.state_transitions)
        self.activities = [
            Activity(cells, own, odds + staying, state_probabilities(odds, model))
            for cells, own, odds in zip(measured, indices, log_odds, strict=True)
        ]
        self._hear_sure_stretches()
        self.matched = sorted(self._matched_turns(), key=lambda turn: turn[:2])

    def _measure(self, faces: Sequence[FaceSignals]) -> tuple[list[Cells], list[Array]]:
        account, model = self._account, self._account.evidence.model
        index_of = {s[:2]: i for i, level in enumerate(self.levels) for s in level.stretches}
        shared = {
            s.start: index_of.get(s[:2], 0)
            for s in account.stretches
            if s.column == s.shared_column
        }
        hops = [face.hops for face in faces]
        indices, lags = ([np.zeros(len(own), kind) for own in hops] for kind in (int, float))
        spread = np.hypot(model.person_spread_ms, model.shot_spread_ms) / LAG_MS
        for stretch in sorted(account.stretches, key=lambda stretch: stretch.start):
            index = index_of.get(stretch[:2], shared.get(stretch.start, 0))
            # Each face is judged at its own likeliest lag, near that of its level.
            away = np.arange(len(stretch.curve)) - self.levels[index].column
            column = (stretch.curve - (away / spread) ** 2 / 2).argmax()
            own, lips = hops[stretch.face], faces[stretch.face].embedding
            start = stretch_hops(account, stretch).start
            rest = slice(0 if start == lips.first else start - own[0], None)
            indices[stretch.face][rest] = index
            lags[stretch.face][rest] = account.lowest + column + account.slope * own[rest]
        measured = [Cells.measure(f, self._sound, own) for f, own in zip(faces, lags, strict=True)]
        return measured, [own[MIDDLE_HOPS] for own in indices]

    def _hear_sure_stretches(self) -> None:
        """A face that clearly supports a sure offset is heard somewhere, however much it mouths."""
        least_support = self._account.evidence.model.step_cost / 2
        for index, level in enumerate(self.levels):
            for stretch in level.stretches if level.confidence >= CONFIRMED_CONFIDENCE else ():
                one = self.activities[stretch.face]
                is_own = one.levels == index
                is_heard = (one.states[is_own, HEARD] > 0.5).any()
                if not is_heard and stretch.curve[level.peak] > least_support:
                    one.states[one.cells.best_run(is_own)] = np.eye(3)[HEARD]

    def _matched_turns(self) -> Iterator[Turn]:
        for one in self.activities:
            for index in np.unique(one.levels).tolist():
                is_heard = (one.states[:, HEARD] > 0.5) & (one.levels == index)
                yield from _turns(one.cells, is_heard, one.cells.speech, self.levels[index])

    def unheard(self, matched: Sequence[Turn]) -> Iterator[tuple[list[Turn], list[float]]]:
        """Talking that is not heard while no face accounts for the sound, with its features.

        Turns that follow each other are judged together, since a fault does not end at a cut.
        """
        first = min(one.cells.face.cells.start for one in self.activities)
        places = [np.array(one.cells.face.cells) - first for one in self.activities]
        talkers = np.zeros(max(place[-1] for place in places) + 1)
        is_free = np.ones(len(talkers), bool)
        for turn in matched:
            is_free[turn.start - first : turn.stop - first] = False
        for one, place in zip(self.activities, places, strict=True):
            talkers[place] += 1 - one.states[:, SILENT]
        found: list[tuple[Turn, Floats]] = []
        for one, place in zip(self.activities, places, strict=True):
            is_unheard = (one.states[:, UNHEARD] > 0.5) & is_free[place]
            if matched and not self._is_separate:
                # An offset moves the first or the last words out of the file.
                heard_s = (one.cells.face.hops - one.cells.lags)[MIDDLE_HOPS] / HOP_RATE_HZ
                is_unheard &= (heard_s >= self._span_s[0]) & (heard_s <= self._span_s[1])
            measures = one.mismatch_measures(talkers[place] - 1 + one.states[:, SILENT])
            turns = _turns(one.cells, is_unheard, one.cells.talking, None)
            found += [(turn, measures[turn.own_cells]) for turn in turns]
        runs: list[list[tuple[Turn, Floats]]] = []
        for turn, measures in sorted(found, key=lambda pair: pair[0].start):
            if (
                not runs
                or not -1 <= turn.start - runs[-1][-1][0].stop <= LONGEST_PAUSE_S / CELL_S / 2
            ):
                runs.append([])
            runs[-1].append((turn, measures))
        for run in runs:
            rows = np.vstack([measures for _, measures in run])
            yield [turn for turn, _ in run], mismatch_features(rows, is_offset_known=bool(matched))

    def mismatched(self, matched: Sequence[Turn]) -> list[Turn]:
        """The unheard talking that is clear enough to be called a fault."""
        model = self._account.evidence.model
        return [
            turn
            for turns, features in self.unheard(matched)
            if logistic(features, model.mismatch_weights) > 0.5
            for turn in turns
            if logistic(turn.handicaps, model.clear_face_weights) > 0.5
        ]

    def drowned_s(self) -> Iterator[tuple[float, float]]:
        """The times between which a face talks, and is not heard over a noise."""
        for one in self.activities:
            first = one.cells.face.cells.start
            for start, stop in runs_of((one.cells.drowned > 0.5) & (one.states[:, SILENT] < 0.5)):
                yield (first + start) * CELL_S, (first + stop) * CELL_S

    def offset_ms(self, level: Level, time_s: float) -> float:
        lag_ms = float(self._lags(level, time_s * HOP_RATE_HZ)) * LAG_MS
        return round(lag_ms - self._account.evidence.model.zero_ms, 1)

    def span(self, turn: Turn) -> Span:
        times = turn.cells.face.track.times
        start_s = max(turn.start * CELL_S, float(times[0]))
        end_s = min(turn.stop * CELL_S, float(times[-1]) + CELL_S / 2, self._span_s[1])
        offset_ms = self.offset_ms(turn.level, (start_s + end_s) / 2) if turn.level else None
        state: State = "matched" if turn.level else "mismatched"
        return Span(start_s, end_s, state, turn.cells.face.track.id, offset_ms)

    def curve(self) -> OffsetCurve:
        """The offset of whoever is heard. Where two are at once, the earlier one's holds."""
        steps: list[tuple[float, Level]] = []
        before, span_s = None, self._span_s
        for turn in self.matched:
            assert turn.level
            if before is None:
                steps.append((span_s[0], turn.level))
            elif turn.stop <= before.stop:
                continue
            elif turn.level is not before.level:
                time_s = max(self._step_time_s(before, turn), steps[-1][0] + CELL_S)
                steps.append((min(time_s, span_s[1]), turn.level))
            before = turn
        starts_s, levels = zip(*steps or [(span_s[0], self.levels[0])], strict=True)
        segments = [
            Segment(
                round(start_s, 3), round(end_s, 3), self.offset_ms(level, (start_s + end_s) / 2)
            )
            for (start_s, end_s), level in zip(
                pairwise([*starts_s, span_s[1]]), levels, strict=True
            )
        ]
        return OffsetCurve(tuple(segments), round(1000 * self._account.slope, 5))

    def _lags(self, level: Level | None, hops: Array | float) -> Floats:
        assert level
        return np.asarray(self._account.lowest + level.column + self._account.slope * hops)

    def _step_time_s(self, before: Turn, after: Turn) -> float:
        """Where the first turn's lag stops being the better, and a splice costs least speech.

        If the second turn's sound is the earlier, the picture after the step has none for a while.
        Otherwise some sound between the two turns belongs to no picture, and is dropped.
        """
        jump = float(self._lags(after.level, 0) - self._lags(before.level, 0))
        silent_hops = max(round(jump), 0)
        edges = before.stop * CELL_HOPS, after.start * CELL_HOPS - silent_hops
        start = max(min(edges) - STEP_SLACK_HOPS, (before.start * CELL_HOPS + edges[0]) // 2)
        stop = min(max(edges) + STEP_SLACK_HOPS, (edges[1] + after.stop * CELL_HOPS) // 2)
        hops, sound = np.arange(min(start, stop - 1), stop), self._sound
        old, later = self._lags(before.level, hops), hops + silent_hops
        lead = hop_scores(before.cells.face.embedding, sound.embedding, hops, old)
        lead -= hop_scores(after.cells.face.embedding, sound.embedding, later, old + jump)
        cuts = np.linspace(-SPLICE_MARGIN_HOPS, SPLICE_MARGIN_HOPS + max(-jump, 0), 8)
        merit = np.cumsum(lead) - values_at(sound.speech, (hops - old)[:, None] + cuts).sum(axis=1)
        best = np.quantile(hops[merit >= merit.max() - 0.5], 0.5, method="lower")
        return float(best) / HOP_RATE_HZ


def _turns(cells: Cells, is_in_state: Array, activity: Floats, level: Level | None) -> list[Turn]:
    is_active = is_in_state & (activity > 0.5) & cells.may_talk
    first, is_turn = cells.face.cells.start, bridged(is_active, LONGEST_PAUSE_S / CELL_S)
    return [
        Turn(first + start + int(active[0]), first + start + int(active[-1]) + 1, cells, level)
        for start, stop in runs_of(is_turn & is_in_state)
        if len(active := np.flatnonzero(is_active[start:stop])) > 1
    ]
