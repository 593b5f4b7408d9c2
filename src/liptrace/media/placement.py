"""Lays stamped pieces of sound end to end, so that a sample's index tells its time."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from liptrace.core.arrays import Floats

# Timestamps rounded to milliseconds stay within this of the sample count.
ROUNDING_S = 0.001
# A larger disagreement is a hole or an overlap; a smaller one is two clocks drifting apart.
SHORTEST_HOLE_S = 0.005
# A disagreement counts only if this many pieces share it: timestamps jitter.
CONFIRMING_PIECES = 8
# Where nothing may wait, a larger disagreement than this counts at once.
MOST_JITTER_S = 0.06


def silence(channels: int, length: int, rate_hz: int) -> Iterator[Floats]:
    """In pieces of half a second at most, however long it is."""
    most = max(rate_hz // 2, 1)
    for start in range(0, length, most):
        yield np.zeros((channels, min(length - start, most)), np.float32)


class Placer:
    """Takes (channels, n) pieces with their times, and gives pieces that touch."""

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._waiting: deque[Floats] = deque()
        # How far each waiting piece's timestamp is ahead of the count of samples before it.
        self._leads: deque[int] = deque()
        self._count = 0
        self._last_lead = 0
        self._applied_lead = 0
        self._overlap = 0
        self.first_sample: int | None = None

    def add(self, time_s: float | None, samples: Floats) -> Iterator[Floats]:
        """Take a piece, and give those whose place is now settled."""
        if time_s is not None:
            self._last_lead = round(time_s * self._rate_hz) - self._count
        self._count += samples.shape[1]
        self._waiting.append(samples)
        self._leads.append(self._last_lead)
        if len(self._waiting) >= CONFIRMING_PIECES:
            yield from self._place_next()

    def finish(self) -> Iterator[Floats]:
        """Give the pieces that still wait."""
        while self._waiting:
            yield from self._place_next()

    def _place_next(self) -> Iterator[Floats]:
        if self.first_sample is None:
            self.first_sample = self._applied_lead = max(self._leads[0], 0)
        yield from self._place(self._waiting.popleft())
        self._leads.popleft()

    def _place(self, samples: Floats) -> Iterator[Floats]:
        agreed_lead = min(max(self._applied_lead, min(self._leads)), max(self._leads))
        gap = agreed_lead - self._applied_lead
        channels, length = samples.shape
        if abs(gap) <= ROUNDING_S * self._rate_hz:
            gap = 0
        elif abs(gap) < min(SHORTEST_HOLE_S * self._rate_hz, length / 4):
            places = np.linspace(0, length - 1, length + gap)
            stretched = [np.interp(places, np.arange(length), row) for row in samples]
            samples = np.array(stretched, samples.dtype)
        elif gap > 0:
            yield from silence(channels, gap, self._rate_hz)
        else:
            self._overlap -= gap
        self._applied_lead += gap
        yield samples[:, self._overlap :]
        self._overlap = max(self._overlap - samples.shape[1], 0)


class LivePlacer(Placer):
    """Holds nothing back: the pieces before each one confirm its place, not those after it."""

    def __init__(self, rate_hz: int, first_sample: int) -> None:
        super().__init__(rate_hz)
        self.first_sample = self._applied_lead = first_sample
        self._leads = deque(maxlen=CONFIRMING_PIECES)

    def add(self, time_s: float | None, samples: Floats) -> Iterator[Floats]:
        assert time_s is not None
        lead = round(time_s * self._rate_hz) - self._count
        self._count += samples.shape[1]
        is_jump = abs(lead - self._applied_lead) > MOST_JITTER_S * self._rate_hz
        self._leads.extend([lead] * (CONFIRMING_PIECES if is_jump or not self._leads else 1))
        return self._place(samples)
