"""The one clock: seconds as a player shows them, 0 at the start of the file's earliest stream."""

from dataclasses import dataclass

from liptrace.core.arrays import Floats

SAMPLE_RATE_HZ = 16_000
FEATURE_RATE_HZ = 100


@dataclass(frozen=True, slots=True)
class Sound:
    """A piece of mono float32 sound at `SAMPLE_RATE_HZ`. Each piece starts where the last ended.

    Sample `first_sample + i` is heard at `(first_sample + i) / SAMPLE_RATE_HZ` on the clock.
    """

    first_sample: int
    samples: Floats
