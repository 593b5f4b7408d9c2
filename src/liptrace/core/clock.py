"""The one clock: seconds as a player shows them, 0 at the start of the file's earliest stream."""

from dataclasses import dataclass

import numpy as np

from liptrace.core.arrays import Floats

SAMPLE_RATE_HZ = 16_000
FEATURE_RATE_HZ = 100
# Times closer than this are one time, rounded differently.
SAME_TIME_S = 1e-6


@dataclass(frozen=True, slots=True)
class Sound:
    """A piece of mono float32 sound at `SAMPLE_RATE_HZ`. Each piece starts where the last ended.

    Sample `first_sample + i` is heard at `(first_sample + i) / SAMPLE_RATE_HZ` on the clock.
    """

    first_sample: int
    samples: Floats


def usual_period_s(times: Floats) -> float:
    """The median step of (n,) frame times, or 0 for a single frame."""
    return float(np.median(np.diff(times))) if len(times) > 1 else 0.0
