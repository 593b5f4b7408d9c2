"""Piecewise maps from one clock to another: the arithmetic of placing and cutting media."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from liptrace.core.offsets import OffsetCurve
from liptrace.media.splice import plan_spans, speed_of

TICKS_PER_S = 48_000
# Beyond the ends of any recording.
FAR_S = 1_000_000
SHORTEST_S = 1e-4


@dataclass(frozen=True)
class Piece:
    """From `start` to `end`, a source plays from `source` on, at `speed`. Seconds or frames."""

    start: float
    end: float
    source: float
    speed: float = 1.0

    def source_at(self, time: float) -> float:
        return self.source + (time - self.start) * self.speed

    def scaled(self, factor: float) -> "Piece":
        """The same in another unit."""
        return Piece(self.start * factor, self.end * factor, self.source * factor, self.speed)

    def inverted(self) -> "Piece":
        return Piece(self.source, self.source_at(self.end), self.start, 1 / self.speed)


def pieces_of(curve: OffsetCurve) -> list[Piece]:
    """From the picture's clock to the sound's, cut exactly as a repair cuts it."""
    speed, far = float(speed_of(curve)), FAR_S * TICKS_PER_S
    spans = plan_spans(curve, TICKS_PER_S, -far, far)
    return [
        Piece(s.start, s.stop, (s.start + s.lead) * speed, speed).scaled(1 / TICKS_PER_S)
        for s in spans
    ]


def chained(first: Iterable[Piece], second: Sequence[Piece]) -> list[Piece]:
    """The map that applies one and then the other, wherever both are defined."""
    pieces = []
    for outer in first:
        back = outer.inverted()
        for inner in second:
            low, high = max(back.start, inner.start), min(back.end, inner.end)
            if high - low > SHORTEST_S:
                ends = back.source_at(low), back.source_at(high)
                pieces.append(Piece(*ends, inner.source_at(low), outer.speed * inner.speed))
    return pieces


def in_whole_frames(
    pieces: Iterable[Piece], rate_hz: float, length: int, *, may_repeat: bool
) -> list[Piece]:
    """The nearest cuts at normal speed, in frames, of a source that is `length` frames long.

    Drift becomes a slip of one frame whenever half a frame has built up. A picture `may_repeat` a
    frame there, but sound is left silent rather than played twice.
    """
    cuts: list[Piece] = []
    for start, end, lead in (run for piece in pieces for run in _runs(piece, rate_hz)):
        played = cuts[-1].source_at(cuts[-1].end) if cuts and not may_repeat else 0
        first, stop = max(start, played - lead), min(end, length - lead)
        if cuts and (cuts[-1].end, cuts[-1].source_at(first)) == (first, first + lead):
            cuts[-1] = replace(cuts[-1], end=max(stop, first))
        elif first < stop:
            cuts.append(Piece(first, stop, first + lead))
    return cuts


def _runs(piece: Piece, rate_hz: float) -> Iterator[tuple[int, int, int]]:
    """The start, end and lead of the source, for each run of frames with one rounded lead."""
    first, stop = (math.floor(time_s * rate_hz + 0.5) for time_s in (piece.start, piece.end))
    elapsed = np.arange(first, stop) + 0.5 - piece.start * rate_hz
    exact = (piece.source - piece.start) * rate_hz + (piece.speed - 1) * elapsed
    leads = np.ceil(exact - 0.5)
    edges = [0, *(np.flatnonzero(np.diff(leads)) + 1).tolist(), len(leads)]
    for start, end in pairwise(edges if first < stop else []):
        yield first + start, first + end, int(leads[start])
