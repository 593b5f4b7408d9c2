"""Runs the two networks: from sound to phones, and from phones to the lips' contour."""

from collections.abc import Iterator

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.core.weights import network
from liptrace.cues.mouth import POINT_COUNT, contours_of, typical_contour
from liptrace.cues.phones import CLASSES
from liptrace.features.mfcc import BAND_COUNT, POWER_FLOOR, MelSpectrogram
from liptrace.sync.signals import ROWS_PER_HOP

CHUNK_HOPS = 3000
# How far either network reaches.
CONTEXT_HOPS = 156
# The silence that is put around a recording, which may start or end in mid-word.
MARGIN_HOPS = 10
# Least squares understates movement by about this factor.
MOVEMENT_GAIN = 1.3


def phone_probabilities(spectrogram: MelSpectrogram) -> Floats:
    """(hops, classes) float16, for each 20 ms hop from 0 s on the file's clock."""
    first_row = round(spectrogram.times[0] * FEATURE_RATE_HZ)
    count = max(-(-(first_row + len(spectrogram.times)) // ROWS_PER_HOP), 1)
    probabilities = np.empty((count, len(CLASSES)), np.float16)
    for hops, low, high in _chunks(count, MARGIN_HOPS):
        rows = np.arange(low * ROWS_PER_HOP, high * ROWS_PER_HOP) - first_row
        has_sound = (rows >= 0) & (rows < len(spectrogram.times))
        log_mel = np.full((1, len(rows), BAND_COUNT), np.log(POWER_FLOOR), np.float32)
        log_mel[0, has_sound] = spectrogram.log_mel[rows[has_sound]]
        (output,) = network("cues")(log_mel)
        probabilities[hops] = output[0, hops.start - low : hops.stop - low]
    return probabilities


def lip_contours(probabilities: Floats) -> Floats:
    """(hops, 20, 2): the typical mouth as it says the (hops, classes) phones."""
    contours = np.empty((len(probabilities), POINT_COUNT, 2), np.float32)
    for hops, low, high in _chunks(len(probabilities), 0):
        (output,) = network("cues_lips")(probabilities[None, low:high].astype(np.float32))
        movements = contours_of(output[0, hops.start - low : hops.stop - low])
        contours[hops] = typical_contour() + MOVEMENT_GAIN * movements
    return contours


def _chunks(count: int, margin: int) -> Iterator[tuple[slice, int, int]]:
    """Each chunk's hops, and the bounds of the input that gives them with no seam."""
    for start in range(0, count, CHUNK_HOPS):
        stop = min(start + CHUNK_HOPS, count)
        low, high = max(start - CONTEXT_HOPS, -margin), min(stop + CONTEXT_HOPS, count + margin)
        yield slice(start, stop), low, high
