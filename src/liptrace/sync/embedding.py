"""Runs the two towers, which put lips and sound where a product measures their match."""

from dataclasses import dataclass

import numpy as np

from liptrace.core.arrays import Floats, sigmoid
from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.core.weights import calibration, network
from liptrace.features.mfcc import MelSpectrogram
from liptrace.sync.signals import (
    HOP_RATE_HZ,
    ROWS_PER_HOP,
    HopSeries,
    hops_within,
    in_chunks,
    less_running_mean,
    lip_input,
    sound_input,
)

# Two microphones in one room: evidence per hop for a correlation of 1, and the break-even one.
ECHO_GAIN = 0.8
ECHO_BREAK_EVEN = 0.15
# A sound this far below the speech is quiet. Natural log of power.
LOUDNESS_RANGE = 2.0


@dataclass(frozen=True, eq=False)
class SoundEmbedding:
    """What is heard at each hop.

    `speech` is (n, 1), the probability of speech; `overlap` is (n, 1), the probability that two or
    more voices are heard at once. `loudness` is (n, 1): from 0 for a sound far below the speech of
    this recording, to 1 for one that is as loud and could drown it.
    """

    embedding: HopSeries
    speech: HopSeries
    overlap: HopSeries
    loudness: HopSeries


@dataclass(frozen=True, eq=False)
class LipEmbedding:
    """What one face's lips show at each hop. All is 0 where they are not seen.

    The embedding's last column is 1 where they are. `talking` is (n, 1): the probability, from the
    lips alone and at even odds beforehand, that the face is speaking.
    """

    embedding: HopSeries
    talking: HopSeries


def read_lips(times: Floats, descriptors: Floats) -> LipEmbedding:
    """Embeds one track's (n, LIP_WIDTH) descriptors, whose (n,) times span at least one hop."""
    hops = hops_within(times)

    def embed(start: int, stop: int) -> Floats:
        values = lip_input(times, descriptors, hops[start:stop])
        outputs, is_seen = network("sync_lips")(values[None])[0][0], values[:, -1:]
        return np.hstack([outputs[:, :-1], is_seen, sigmoid(outputs[:, -1:])]) * is_seen

    rows = in_chunks(len(hops), embed)
    return LipEmbedding(HopSeries(hops.start, rows[:, :-1]), HopSeries(hops.start, rows[:, -1:]))


def embed_sound(spectrogram: MelSpectrogram) -> SoundEmbedding:
    """Scaled so that its product with a lip embedding is the log odds of a match, per hop."""
    first, log_mel = _from_first_hop(spectrogram)

    def embed(start: int, stop: int) -> Floats:
        bands = sound_input(log_mel[start * ROWS_PER_HOP : stop * ROWS_PER_HOP])
        outputs = network("sync_sound")(bands[None])[0][0]
        embedding = calibration("sync")["gain"] * outputs[:, :-2]
        embedding[:, -1] += calibration("sync")["bias"]
        return np.hstack([embedding, sigmoid(outputs[:, -2:])])

    rows = in_chunks(-(-len(log_mel) // ROWS_PER_HOP), embed)
    embedding, speech, overlap = np.split(rows, [-2, -1], axis=1)
    # The bands' mean lets a hum or a rumble, which drowns nothing, count for little.
    levels = log_mel[::ROWS_PER_HOP].mean(axis=1, keepdims=True)
    usual = np.median(levels[speech > 0.5]) if (speech > 0.5).any() else np.inf
    loudness = (1 + (levels - usual) / LOUDNESS_RANGE).clip(0, 1).astype(np.float32)
    return SoundEmbedding(
        *(HopSeries(first, one) for one in (embedding, speech, overlap, loudness))
    )


def embed_onsets(spectrogram: MelSpectrogram, *, as_reference: bool) -> HopSeries:
    """For sound against sound: the reference stands where a face would."""
    first, log_mel = _from_first_hop(spectrogram)
    bands = sound_input(log_mel).reshape(len(log_mel), -1, 4).mean(axis=2)
    padded = np.pad(bands, ((2, 2), (0, 0)), mode="edge")
    changes = (padded[4:] + padded[3:-1] - padded[1:-3] - padded[:-4])[::ROWS_PER_HOP]
    changes /= np.sqrt(_running_power(changes) + 0.05)
    gain, last = (1.0, 1.0) if as_reference else (ECHO_GAIN, -ECHO_GAIN * ECHO_BREAK_EVEN)
    rows = np.pad(changes * np.float32(gain), ((0, 0), (0, 1)), constant_values=last)
    return HopSeries(first, rows)


def _from_first_hop(spectrogram: MelSpectrogram) -> tuple[int, Floats]:
    first_row = round(spectrogram.times[0] * FEATURE_RATE_HZ)
    skipped = -first_row % ROWS_PER_HOP
    return (first_row + skipped) // ROWS_PER_HOP, spectrogram.log_mel[skipped:]


def _running_power(values: Floats) -> Floats:
    power = (values**2).sum(axis=1, keepdims=True)
    return (power - less_running_mean(power, HOP_RATE_HZ)).clip(0)
