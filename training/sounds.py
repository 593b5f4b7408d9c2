"""Spoils speech, as mel power: other voices, rooms, noise and music."""

import cv2
import numpy as np
from numpy.random import Generator

from liptrace.core.arrays import Floats
from liptrace.core.clock import SAMPLE_RATE_HZ
from liptrace.features.mfcc import BAND_COUNT, mel_spectrogram

BANDS = np.arange(BAND_COUNT, dtype=np.float32)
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


def resample(rows: Floats, at: Floats, columns: Floats) -> Floats:
    """Bilinear values of (n, d) rows at fractional rows and columns; the ends repeat."""
    x, y = np.meshgrid(columns.astype(np.float32), at.astype(np.float32))
    return cv2.remap(rows, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def smooth_curve(rng: Generator, knots: int, length: int) -> Floats:
    return np.interp(np.linspace(0, knots - 1, length), range(knots), rng.normal(0, 1, knots))


def other_voice(rng: Generator, log_mel: Floats, at: Floats) -> Floats:
    """The mel power at fractional rows, as if from a longer or shorter throat."""
    bands = BANDS + (rng.normal(0, 1.3) + 0.4 * smooth_curve(rng, 5, BAND_COUNT)) * np.minimum(
        BANDS / 8 + 0.4, 1
    )
    return np.exp(resample(log_mel, at, bands))


class Surroundings:
    """Noises to mix in. `voices` are log-mel spectrograms to make babble from."""

    def __init__(self, rng: Generator, voices: list[Floats]) -> None:
        self._rng = rng
        self._voices = [voice for voice in voices if len(voice) > 400]
        hiss = rng.standard_normal(MUSIC_S * 4 * SAMPLE_RATE_HZ).astype(np.float32)
        self._hiss = mel_spectrogram(hiss).log_mel
        self._music = [mel_spectrogram(synthetic_music(rng)).log_mel for _ in range(80)]

    def _piece(self, sources: list[Floats], length: int) -> Floats:
        source = sources[self._rng.integers(len(sources))]
        at = (self._rng.integers(len(source)) + np.arange(length)) % len(source)
        power = other_voice(self._rng, source, at)
        return power / (power.mean() + 1e-20)

    def hiss(self, length: int) -> Floats:
        colour = np.exp(smooth_curve(self._rng, 6, BAND_COUNT) - self._rng.uniform(0, 0.25) * BANDS)
        power = self._piece([self._hiss], length) * colour
        if self._rng.random() < 0.3:
            power *= np.exp(1.3 * smooth_curve(self._rng, self._rng.integers(3, 40), length))[
                :, None
            ]
        return power / power.mean()

    def not_speech(self, length: int) -> Floats:
        if self._rng.random() < 0.25:
            return self.hiss(length)
        return self._piece(self._music, length) + self.hiss(length) * 10 ** self._rng.uniform(
            -7, -1
        )

    def babble(self, length: int, voices: int = 4) -> Floats:
        return np.mean([self._piece(self._voices, length) for _ in range(voices)], axis=0)

    def in_a_crowd(self, power: Floats, snr_db: float) -> Floats:
        babble = self.babble(len(power), self._rng.integers(3, 9))
        # Waves add with their phases, so their powers add only on average.
        swing = self._rng.normal(0, 0.35, power.shape) * np.sqrt(np.linspace(4, 0.4, BAND_COUNT))
        noise = babble * power.mean() * 10 ** (-snr_db / 10)
        return power + noise + swing.clip(-1.9, 1.9) * np.sqrt(power * noise)

    def spoil(self, power: Floats) -> Floats:
        """Log mel of (n, 40) speech power, heard in some room through some channel."""
        rng, length = self._rng, len(power)
        power = power * np.exp(0.5 * smooth_curve(rng, 8, length))[:, None]
        if rng.random() < 0.35:
            tail = np.exp(-np.arange(40) * 0.138 / rng.uniform(0.15, 0.9))
            tail *= rng.uniform(0.05, 0.8) / tail.sum()
            tail[0] = 1
            power = cv2.filter2D(power, -1, tail[::-1, None], anchor=(0, len(tail) - 1))
        level = power.mean()
        for share, noise, least_db in (
            (0.4, self.hiss, 5),
            (0.2, self.not_speech, 3),
            (0.2, self.babble, 0),
        ):
            if rng.random() < share:
                power = power + noise(length) * level * 10 ** (-rng.uniform(least_db, 30) / 10)
        power = power * np.exp(0.9 * smooth_curve(rng, 6, BAND_COUNT))
        if rng.random() < 0.15:
            power[:, rng.integers(27, 38) :] *= 1e-7
        return np.log(np.maximum(power, 1e-16)).astype(np.float32)
