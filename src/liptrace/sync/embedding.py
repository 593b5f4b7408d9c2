"""Runs the two towers, which put lips and sound where a product measures their match."""

from dataclasses import dataclass

import numpy as np

from liptrace.core.arrays import Floats
from liptrace.core.clock import FEATURE_RATE_HZ
from liptrace.core.weights import calibration, network
from liptrace.features.mfcc import MelSpectrogram
from liptrace.sync.signals import STEP_RATE_HZ, Steps, heard_bands, less_running_mean, lip_steps

CHUNK_STEPS = 3000
CONTEXT_STEPS = 16
ROWS_PER_STEP = FEATURE_RATE_HZ // STEP_RATE_HZ
# Two microphones in one room: evidence per step for a correlation of 1, and the break-even one.
ECHO_GAIN = 0.8
ECHO_BREAK_EVEN = 0.15


@dataclass(frozen=True, eq=False)
class Heard:
    """The sound's embedding, and (n, 1) the probability of speech at each step."""

    embedding: Steps
    speech: Steps


def embed_lips(times: Floats, described: Floats) -> Steps:
    """The last column is 1 where the lips were seen. All of a row is 0 where they were not."""
    steps, is_seen = lip_steps(times, described)
    embedding = _run("sync_lips", steps.values, 1)
    embedding[:, -1] = 1
    embedding *= is_seen[:, None]
    return Steps(steps.first, embedding)


def embed_sound(spectrogram: MelSpectrogram) -> Heard:
    """Scaled so that its product with a lip embedding is the log odds of a match, per step."""
    first, log_mel = _from_first_step(spectrogram)
    embedding = _run("sync_sound", heard_bands(log_mel), ROWS_PER_STEP)
    speech = (1 + np.tanh(embedding[:, -1:] / 2)) / 2
    constants = calibration("sync")
    embedding *= constants["gain"]
    embedding[:, -1] = constants["bias"]
    return Heard(Steps(first, embedding), Steps(first, speech))


def embed_onsets(spectrogram: MelSpectrogram, *, as_reference: bool) -> Steps:
    """For sound against sound: the reference stands where a face would."""
    first, log_mel = _from_first_step(spectrogram)
    bands = heard_bands(log_mel).reshape(len(log_mel), -1, 4).mean(axis=2)
    padded = np.pad(bands, ((2, 2), (0, 0)), mode="edge")
    changes = (padded[4:] + padded[3:-1] - padded[1:-3] - padded[:-4])[::ROWS_PER_STEP]
    power = (changes**2).sum(axis=1, keepdims=True)
    changes /= np.sqrt((power - less_running_mean(power, STEP_RATE_HZ)).clip(0) + 0.05)
    gain, last = (1.0, 1.0) if as_reference else (ECHO_GAIN, -ECHO_GAIN * ECHO_BREAK_EVEN)
    return Steps(first, np.pad(changes * np.float32(gain), ((0, 0), (0, 1)), constant_values=last))


def _from_first_step(spectrogram: MelSpectrogram) -> tuple[int, Floats]:
    first_row = round(spectrogram.times[0] * FEATURE_RATE_HZ)
    skipped = -first_row % ROWS_PER_STEP
    return (first_row + skipped) // ROWS_PER_STEP, spectrogram.log_mel[skipped:]


def _run(name: str, rows: Floats, rows_per_step: int) -> Floats:
    """In overlapping chunks, so that memory does not grow with the recording."""
    count = -(-len(rows) // rows_per_step)
    result = np.zeros((count, calibration("sync")["width"] + 1), np.float32)
    for start in range(0, count, CHUNK_STEPS):
        low, high = max(start - CONTEXT_STEPS, 0), start + CHUNK_STEPS + CONTEXT_STEPS
        output = network(name)(rows[None, low * rows_per_step : high * rows_per_step])[0][0]
        result[start : start + CHUNK_STEPS, : output.shape[1]] = output[start - low :][:CHUNK_STEPS]
    return result
