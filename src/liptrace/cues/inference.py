"""Runs the networks: from a stream of sound to phones, and from phones to the lips' contour."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import FEATURE_RATE_HZ, SAMPLE_RATE_HZ, Sound
from liptrace.core.weights import network
from liptrace.cues.mouth import contours_of, typical_contour
from liptrace.features.mfcc import BAND_COUNT, POWER_FLOOR, MelAnalyser, MelSpectrogram
from liptrace.sync.signals import HOP_RATE_HZ, ROWS_PER_HOP

CHUNK_HOPS = 1500
# How far the phone network reaches, and further than the lip network and the curves' filters.
CONTEXT_HOPS = 156
# The silence that is put around a recording, which may start or end in mid-word.
MARGIN_HOPS = 10
# Room is reserved for no more than this, whatever a file claims.
MOST_EXPECTED_S = 6 * 3600
# Least squares understates movement by about this factor.
MOVEMENT_GAIN = 1.3


class Chunk(NamedTuple):
    """Some hops, the wider `context` that gives them with no seam, and the sound in that."""

    hops: range
    context: range
    spectrogram: MelSpectrogram


class Speech(NamedTuple):
    """A row for each 20 ms hop from 0 s on the file's clock, and the end of the sound.

    `probabilities` is (hops, classes) float16. `descriptors` is what the mouth is estimated from.
    """

    probabilities: Floats
    descriptors: Array
    end_s: float


# Gives a row for each of a chunk's hops, from the chunk and the phone network's hidden layer.
Describer = Callable[[Chunk, Floats], Array]


def describe_voice(_: Chunk, hidden: Floats) -> Floats:
    """How the phones were said, in the few numbers that the lip network reads."""
    return network("cues_voice")(hidden[None])[0][0].astype(np.float16)


def recognise(sounds: Iterable[Sound], expected_s: float, describe: Describer) -> Speech | None:
    """None if there is no sound. Only about half a minute of the spectrogram is held at a time.

    The results get room for `expected_s` at once: arrays that grow leave holes in the heap.
    """
    room = round((min(expected_s, MOST_EXPECTED_S) + 1) * HOP_RATE_HZ)
    probabilities = descriptors = None
    for chunk in _chunks(sounds):
        hops, context, spectrogram = chunk
        rows = np.rint(spectrogram.times * FEATURE_RATE_HZ).astype(int)
        rows -= context.start * ROWS_PER_HOP
        log_mel = np.full((len(context) * ROWS_PER_HOP, BAND_COUNT), np.log(POWER_FLOOR), "f4")
        is_within = (rows >= 0) & (rows < len(log_mel))
        log_mel[rows[is_within]] = spectrogram.log_mel[is_within]
        own = slice(hops.start - context.start, hops.stop - context.start)
        outputs = network("cues", reuses_buffers=True)(log_mel[None])
        phones, hidden = (output[0, own] for output in outputs)
        probabilities = _stored(probabilities, hops, phones.astype(np.float16), room)
        descriptors = _stored(descriptors, hops, describe(chunk, hidden), room)
    if probabilities is None or descriptors is None:
        return None
    return Speech(probabilities[: hops.stop], descriptors[: hops.stop], spectrogram.end_s)


def _stored(store: Array | None, hops: range, rows: Array, room: int) -> Array:
    """`store`, or a longer one, with the rows at those hops."""
    if store is None or len(store) < hops.stop:
        longer = np.empty((max(room, 2 * hops.start, hops.stop), *rows.shape[1:]), rows.dtype)
        if store is not None:
            longer[: hops.start] = store[: hops.start]
        store = longer
    store[hops.start : hops.stop] = rows
    return store


def _chunks(sounds: Iterable[Sound]) -> Iterator[Chunk]:
    def context(start: int, stop: int) -> range:
        return range(max(start - CONTEXT_HOPS, -MARGIN_HOPS), stop)

    analyser, start = MelAnalyser(), 0
    for sound in sounds:
        analyser.push(sound)
        # A window reaches less than a hop past its time.
        whole_hops = (sound.first_sample + len(sound.samples)) * HOP_RATE_HZ // SAMPLE_RATE_HZ - 1
        while (stop := start + CHUNK_HOPS + CONTEXT_HOPS) <= whole_hops:
            wide = context(start, stop)
            heard = analyser.between(wide.start / HOP_RATE_HZ, stop / HOP_RATE_HZ)
            yield Chunk(range(start, start + CHUNK_HOPS), wide, heard)
            start += CHUNK_HOPS
            analyser.forget_before((start - CONTEXT_HOPS) / HOP_RATE_HZ)
    if len((rest := analyser.finish()).times):
        count = max(round(rest.times[-1] * FEATURE_RATE_HZ) // ROWS_PER_HOP + 1, 1)
        yield Chunk(range(start, count), context(start, count + MARGIN_HOPS), rest)


def lip_contours(probabilities: Floats, voice: Floats) -> Floats:
    """(hops, 20, 2): the typical mouth as it says the phones in that voice."""
    (shapes,) = network("cues_lips")(np.hstack([probabilities, voice], dtype=np.float32)[None])
    return typical_contour() + MOVEMENT_GAIN * contours_of(shapes[0])
