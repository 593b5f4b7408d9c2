"""How far a peak of the match score can be trusted."""

import math
from dataclasses import dataclass

import numpy as np

from liptrace.core.arrays import Floats, sigmoid
from liptrace.core.weights import calibration
from liptrace.sync.signals import HOP_RATE_HZ

# Lags nearer than this belong to the peak itself.
PEAK_LAGS = 6
# Scores of a few seconds' unrelated sound spread about this much; longer ones are scaled to it.
USUAL_SPREAD = 1.5
LONGEST_CALIBRATED_S = 8.0
# Beyond that, a longer recording still holds more stretches that match by chance.
LOG_ODDS_PER_LOG_LENGTH = 3.0
ZERO_DOUBT_MS = 12.0


@dataclass(frozen=True)
class Peak:
    """`height` is over the typical lag and `margin` over the best other one, both in log odds."""

    height: float
    margin: float
    curvature: float
    seconds: float

    @classmethod
    def at(cls, curve: Floats, index: int, seconds: float) -> "Peak":
        index = min(max(index, 1), len(curve) - 2)
        rivals = curve[np.abs(np.arange(len(curve)) - index) > PEAK_LAGS]
        typical = np.median(rivals)
        scale = max(1.48 * float(np.median(np.abs(rivals - typical))) / USUAL_SPREAD, 1)
        before, top, after = curve[index - 1 : index + 2].tolist()
        height, margin = float(top - typical) / scale, float(top - rivals.max()) / scale
        return cls(height, margin, 2 * top - before - after, seconds)

    def signs(self) -> list[float]:
        """What the confidence is a logistic function of."""
        length = math.log(min(max(self.seconds, 1), LONGEST_CALIBRATED_S))
        return [1.0, self.height, self.margin, length]

    @property
    def confidence(self) -> float:
        """The probability that the lips and the sound belong together, at this lag."""
        logit = float(np.dot(calibration("sync")["confidence"], self.signs()))
        logit -= LOG_ODDS_PER_LOG_LENGTH * math.log(max(self.seconds / LONGEST_CALIBRATED_S, 1))
        # With two equal peaks it is a toss-up, however high they are.
        return float(sigmoid(min(logit, 2 * self.margin, 7)))

    @property
    def half_interval_ms(self) -> float:
        """Half the 95% interval: the peak's sharpness, and our doubt about where zero lies."""
        deviation_ms = 1000 / HOP_RATE_HZ / math.sqrt(max(self.curvature, 0.05))
        return 1.96 * math.hypot(calibration("sync")["spread"] * deviation_ms, ZERO_DOUBT_MS)
