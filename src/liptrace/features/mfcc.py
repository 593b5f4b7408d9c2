"""Log-mel spectra and MFCCs (Sargin et al., section 2.1), from a stream of sound."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from liptrace.core.arrays import Floats, Rows
from liptrace.core.clock import FEATURE_RATE_HZ, SAMPLE_RATE_HZ, Sound
from liptrace.features.dct import cosine_basis

BAND_COUNT = 40
MFCC_COUNT = 13
WINDOW_SAMPLES = SAMPLE_RATE_HZ * 25 // 1000
HOP_SAMPLES = SAMPLE_RATE_HZ // FEATURE_RATE_HZ
FFT_SAMPLES = 512
# 80 dB under the rounding noise of 16-bit sound: only digital silence reaches it.
POWER_FLOOR = 1e-16
# Natural log of a window's energy: about 100 dB under full scale, and less than 16 bits can hold.
SILENT_LOG_ENERGY = -18.0

# Batches of one fixed shape round alike however the sound was cut. Stacks of 16 windows keep each
# matrix product too small for BLAS to wake its threads.
_BATCH_SHAPE = (6, 16)
_BATCH_WINDOWS = _BATCH_SHAPE[0] * _BATCH_SHAPE[1]
_BATCH_SAMPLES = (_BATCH_WINDOWS - 1) * HOP_SAMPLES + WINDOW_SAMPLES
# The periodic Hann window is symmetric about a whole sample, so its centre lies on the grid.
_WINDOW = np.hanning(WINDOW_SAMPLES + 1)[:-1].astype(np.float32)
# What one window of white noise with variance 1 holds.
WINDOW_ENERGY = float(_WINDOW @ _WINDOW)
_MEL_KNEE_HZ = 700


@dataclass(frozen=True, eq=False)
class MelSpectrogram:
    """`times` is (m,) window centres, k/100 s. `log_mel` is (m, 40) and `log_energy` (m,).

    Both are natural logs of power, for samples from -1 to 1. The sound itself lasts from
    `start_s` to `end_s`.
    """

    times: Floats
    log_mel: Floats
    log_energy: Floats
    end_s: float = math.nan
    start_s: float = math.nan


class MelAnalyser:
    """Takes sound piece by piece, and holds under a second of it at a time.

    There is one window for each grid time at which there is sound. Beyond its ends lies silence.
    """

    def __init__(self) -> None:
        self._first_hop: int | None = None
        self._first_sample = self._end_sample = 0
        self._waiting: Floats = np.zeros(0, np.float32)
        self._log_mel = Rows((BAND_COUNT,))
        self._log_energy = Rows()

    def push(self, sound: Sound) -> None:
        if self._first_hop is None:
            self._first_sample = sound.first_sample
            self._first_hop = _hop_at_or_after(sound.first_sample)
            window_start = self._first_hop * HOP_SAMPLES - WINDOW_SAMPLES // 2
            self._waiting = np.zeros(sound.first_sample - window_start, np.float32)
        self._end_sample = sound.first_sample + len(sound.samples)
        self._analyse(sound.samples)

    def finish(self) -> MelSpectrogram:
        if self._first_hop is not None:
            self._analyse(np.zeros(_BATCH_SAMPLES + WINDOW_SAMPLES, np.float32))
        hops = np.arange(self._first_hop or 0, _hop_at_or_after(self._end_sample))
        return MelSpectrogram(
            hops / FEATURE_RATE_HZ,
            self._log_mel.array()[: len(hops)],
            self._log_energy.array()[: len(hops)],
            self._end_sample / SAMPLE_RATE_HZ,
            self._first_sample / SAMPLE_RATE_HZ,
        )

    def between(self, start_s: float, end_s: float) -> MelSpectrogram:
        """The whole windows so far that lie between two times. More sound may follow."""
        done, first_hop = (self._log_mel.array(), self._log_energy.array()), self._first_hop or 0
        padded = np.pad(self._waiting, (0, _BATCH_SAMPLES - len(self._waiting)))
        whole = max((len(self._waiting) - WINDOW_SAMPLES) // HOP_SAMPLES + 1, 0)
        start, stop = (
            min(max(round(time_s * FEATURE_RATE_HZ) - first_hop, 0), len(done[0]) + whole)
            for time_s in (start_s, end_s)
        )
        waiting = slice(max(start - len(done[0]), 0), max(stop - len(done[0]), 0))
        log_mel, log_energy = (
            np.concatenate([old[start:stop], new[waiting]], dtype=old.dtype)
            for old, new in zip(done, _batch_logs(padded), strict=True)
        )
        times = (first_hop + np.arange(start, stop)) / FEATURE_RATE_HZ
        return MelSpectrogram(times, log_mel, log_energy)

    def forget_before(self, time_s: float) -> None:
        if self._first_hop is None:
            return
        count = len(self._log_energy.array())
        dropped = min(max(round(time_s * FEATURE_RATE_HZ) - self._first_hop, 0), count)
        self._first_hop += dropped
        self._log_mel.keep_last(count - dropped)
        self._log_energy.keep_last(count - dropped)

    def _analyse(self, samples: Floats) -> None:
        waiting = np.concatenate([self._waiting, samples], dtype=np.float32)
        while len(waiting) >= _BATCH_SAMPLES:
            log_mel, log_energy = _batch_logs(waiting[:_BATCH_SAMPLES])
            self._log_mel.append(log_mel)
            self._log_energy.append(log_energy)
            waiting = waiting[_BATCH_WINDOWS * HOP_SAMPLES :]
        self._waiting = waiting.copy()


def _batch_logs(samples: Floats) -> tuple[Floats, Floats]:
    """The log mel bands and the log energy of one batch's windows."""
    windows = sliding_window_view(samples, WINDOW_SAMPLES)[::HOP_SAMPLES]
    # A microphone's constant offset would drown the energy of a quiet recording.
    windows = (windows - windows.mean(axis=1, keepdims=True)) * _WINDOW
    spectra = np.fft.rfft(windows, FFT_SAMPLES).reshape(*_BATCH_SHAPE, -1)
    bands = ((spectra.real**2 + spectra.imag**2) @ _filters()).reshape(-1, BAND_COUNT)
    return _floored_log(bands), _floored_log(np.einsum("ij,ij->i", windows, windows))


def mel_spectrogram(samples: Floats, first_sample: int = 0) -> MelSpectrogram:
    """The spectrogram of (n,) mono samples at 16 kHz, the first at `first_sample` on the clock."""
    analyser = MelAnalyser()
    analyser.push(Sound(first_sample, samples))
    return analyser.finish()


def mfcc(spectrogram: MelSpectrogram) -> Floats:
    """(m, 13) float32: the log energy, then cepstral coefficients 1 to 12."""
    cepstra = spectrogram.log_mel @ cosine_basis(BAND_COUNT)[:MFCC_COUNT].T.astype(np.float32)
    cepstra[:, 0] = spectrogram.log_energy
    return cepstra


def mel_power(cepstra: Floats) -> Floats:
    """(m, 40): the smooth band powers that (m, 13) MFCCs describe."""
    shape = np.exp(cepstra[:, 1:] @ cosine_basis(BAND_COUNT)[1:MFCC_COUNT].astype(np.float32))
    # The triangles add up to 1, so by Parseval's theorem the bands add up to the energy.
    return shape / shape.sum(axis=1, keepdims=True) * np.exp(cepstra[:, :1]) * (FFT_SAMPLES / 2)


def band_centres_hz() -> Floats:
    """(40,): where each band's triangle peaks."""
    return _MEL_KNEE_HZ * np.expm1(_band_spacing() * np.arange(1, BAND_COUNT + 1))


def _band_spacing() -> float:
    """On HTK's mel scale, less its constant factor."""
    return np.log1p(SAMPLE_RATE_HZ / 2 / _MEL_KNEE_HZ) / (BAND_COUNT + 1)


@cache
def _filters() -> Floats:
    """(FFT bins, 40): triangles of height 1 on the mel scale."""
    bins_hz = np.fft.rfftfreq(FFT_SAMPLES, 1 / SAMPLE_RATE_HZ)
    in_bands = np.log1p(bins_hz / _MEL_KNEE_HZ) / _band_spacing()
    distances = np.abs(in_bands[:, None] - np.arange(1, BAND_COUNT + 1))
    return np.maximum(1 - distances, 0).astype(np.float32)


def _floored_log(power: Floats) -> Floats:
    return np.log(np.maximum(power, POWER_FLOOR))


def _hop_at_or_after(sample: int) -> int:
    return -(-sample // HOP_SAMPLES)
