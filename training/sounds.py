"""Made-up music, for simulated programmes."""

import numpy as np
from numpy.random import Generator

from liptrace.core.arrays import Floats
from liptrace.core.clock import SAMPLE_RATE_HZ

MUSIC_S = 8


def synthetic_music(rng: Generator) -> Floats:
    """(MUSIC_S seconds,) of notes, chords and drums, with a new tempo and tone each time."""
    sound = np.zeros((MUSIC_S + 2) * SAMPLE_RATE_HZ, np.float32)
    beat_s = rng.uniform(0.12, 0.7)
    for _ in range(rng.integers(1, 4)):
        beats, decay, attack = rng.choice([1, 1, 2, 4]), rng.uniform(0, 12), rng.uniform(10, 400)
        t = (
            np.arange(int(min(beats * beat_s, 2) * SAMPLE_RATE_HZ), dtype=np.float32)
            / SAMPLE_RATE_HZ
        )
        envelope = np.exp(-decay * t) * np.minimum(t * attack, 1) * np.minimum(t[::-1] * 100, 1)
        overtones = np.arange(1, rng.integers(2, 12), dtype=np.float32)
        tone = overtones ** -rng.uniform(0.5, 2.5) * rng.uniform(0.3, 1)
        root_hz, is_drum = 80 * 2 ** rng.uniform(0, 3), rng.random() < 0.25
        for start_s in np.arange(0, MUSIC_S, beats * beat_s):
            pitch_hz = float(root_hz * 2 ** (rng.integers(13) / 12))
            note = tone @ np.sin(np.outer(overtones, 2 * np.pi * pitch_hz * t))
            if is_drum:
                note = rng.standard_normal(len(t)) * np.exp(-25 * t)
            sound[int(start_s * SAMPLE_RATE_HZ) :][: len(t)] += note * envelope
    return sound[: MUSIC_S * SAMPLE_RATE_HZ]
