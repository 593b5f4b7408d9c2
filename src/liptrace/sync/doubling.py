"""Sound that holds a delayed copy of itself, as when a microphone is captured twice."""

from dataclasses import dataclass

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.features.mfcc import MelSpectrogram
from liptrace.sync.model import SyncModel, logistic
from liptrace.sync.signals import HOP_RATE_HZ, HopSeries

WINDOW_ROWS = 8 * FEATURE_RATE_HZ
# A shorter delay merges with its original in the lips' evidence.
DELAY_ROWS = np.arange(9, FEATURE_RATE_HZ + 1)
# A spectrum's detail counts down to this far under the window's loudest. Natural log of power.
DETAIL_RANGE = 10.0


@dataclass(frozen=True, eq=False)
class Copy:
    """The likeliest copy. `features` is (windows, 2): how clearly each window of sound holds it."""

    delay_s: float
    middles_s: Floats
    features: Floats

    def probabilities(self, model: SyncModel) -> Floats:
        return logistic(self.features, model.copy_weights)

    def folded(self, sound: HopSeries, model: SyncModel) -> HopSeries:
        """The embedding with the copy added to its original, so that the first arrival peaks."""
        delay = round(self.delay_s * HOP_RATE_HZ)
        times = np.arange(sound.first, sound.stop) / HOP_RATE_HZ
        weights = np.interp(times, self.middles_s, self.probabilities(model)).astype(np.float32)
        later = sound.between(sound.first + delay, sound.stop + delay)
        return HopSeries(sound.first, sound.values + weights[:, None] * later)


def likeliest_copy(sound: MelSpectrogram) -> Copy:
    """Speech never repeats its fine detail exactly, so a copy shows in the autocorrelation."""
    count = max(round(len(sound.times) / WINDOW_ROWS), 1)
    heights = np.array([_peak_heights(rows) for rows in np.array_split(sound.log_mel, count)])
    best = int((heights.clip(0) ** 3).sum(axis=0).argmax())
    spreads = np.median(np.abs(heights), axis=1) + 1e-6
    features = np.column_stack([100 * heights[:, best], heights[:, best] / spreads])
    middles_s = np.array([times.mean() for times in np.array_split(sound.times, count)])
    return Copy(float(DELAY_ROWS[best]) / FEATURE_RATE_HZ, middles_s, features)


def _peak_heights(log_mel: Floats) -> Floats:
    """For each delay, how far the autocorrelation stands above that of the delays around it."""
    detail = np.diff(np.diff(np.maximum(log_mel, log_mel.max() - DETAIL_RANGE), axis=0), axis=1)
    size = 1 << (len(detail) + DELAY_ROWS[-1] + 3).item().bit_length()
    spectra = np.fft.rfft(detail.T, size)
    correlation = np.fft.irfft((spectra.real**2 + spectra.imag**2).sum(axis=0), size)
    correlation /= correlation[0] + 1e-9
    return correlation[DELAY_ROWS] - (correlation[DELAY_ROWS - 3] + correlation[DELAY_ROWS + 3]) / 2
