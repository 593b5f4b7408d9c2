"""A set of recordings, joined end to end, as the cue network's trainer reads it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from liptrace.core.arrays import Array
from liptrace.cues.phones import PHONES

NO_VOICE = 1
ANY_PHONE = 2 ** len(PHONES) - 1 - NO_VOICE


@dataclass(frozen=True, eq=False)
class SoundSet:
    """`samples` is int16 at 16 kHz. `allowed` has a row for each 10 ms, centred on its time.

    Bit n of a row is set if the phone there may be `PHONES[n]`. Recording k has the rows from
    `bounds[k]` to `bounds[k + 1]`.
    """

    samples: Array
    allowed: Array
    bounds: Array
    names: Array
    speakers: Array

    def save(self, path: Path) -> None:
        np.savez(path, **vars(self))

    @classmethod
    def load(cls, path: Path) -> "SoundSet":
        return cls(**np.load(path))
