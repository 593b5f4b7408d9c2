"""MFCCs of a recording with white noise added, at set signal-to-noise ratios."""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import Sound
from liptrace.features.mfcc import (
    HOP_SAMPLES,
    WINDOW_ENERGY,
    MelAnalyser,
    MelSpectrogram,
    mel_power,
    mel_spectrogram,
    mfcc,
)
from liptrace.features.resample import interpolate
from liptrace.features.result import Features

SNRS_DB = (10, 0, -10)
# Windows this far under the mean are pauses, which must not lower the speech level.
_PAUSE_DB = 16


def mfcc_in_noise(
    clean: Features, sound: Iterable[Sound], snrs_db: Sequence[int]
) -> dict[int, Floats]:
    """The (m, 13) MFCCs at the times of `clean`, with noise added to the samples at each SNR."""
    variances, random = _noise_variances(clean["mfcc"], snrs_db), _generator(clean["mfcc"])
    analysers = {snr_db: MelAnalyser() for snr_db in snrs_db}
    for piece in sound:
        noise = random.standard_normal(len(piece.samples), np.float32)
        for snr_db, analyser in analysers.items():
            noisy = piece.samples + noise * variances[snr_db] ** 0.5
            analyser.push(Sound(piece.first_sample, noisy))
    spectrograms = {snr_db: analyser.finish() for snr_db, analyser in analysers.items()}
    return {
        snr_db: interpolate(spectrogram.times, mfcc(spectrogram), clean.times, np.inf)
        for snr_db, spectrogram in spectrograms.items()
    }


def approximate_mfcc_in_noise(clean: Features, snrs_db: Sequence[int]) -> dict[int, Floats]:
    """MFCCs in noise, without the samples: its power is added to their smooth spectrum."""
    cepstra = clean["mfcc"]
    samples = _generator(cepstra).standard_normal(len(cepstra) * HOP_SAMPLES, np.float32)
    noise, power = mel_spectrogram(samples), mel_power(cepstra)
    noisy = {}
    for snr_db, variance in _noise_variances(cepstra, snrs_db).items():
        log_mel = np.log(power + variance * np.exp(noise.log_mel))
        log_energy = np.log(np.exp(cepstra[:, 0]) + variance * np.exp(noise.log_energy))
        noisy[snr_db] = mfcc(MelSpectrogram(clean.times, log_mel, log_energy))
    return noisy


def _noise_variances(cepstra: Floats, snrs_db: Sequence[int]) -> dict[int, float]:
    energies = np.exp(cepstra[np.isfinite(cepstra[:, 0]), 0], dtype=np.float64)
    speech = energies[energies >= energies.mean() * 10 ** (-_PAUSE_DB / 10)].mean()
    return {snr_db: float(speech / WINDOW_ENERGY / 10 ** (snr_db / 10)) for snr_db in snrs_db}


def _generator(cepstra: Floats) -> np.random.Generator:
    """Seeds a recording's noise from its features, so that it is the same in every run."""
    return np.random.default_rng(zlib.crc32(cepstra.tobytes()))
