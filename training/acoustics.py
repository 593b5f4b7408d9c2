"""Draws batches of sound as it is really heard: in rooms, with other voices, noise and music.

Everything is done to waves, on `DEVICE`, with PyTorch's generator, so that a run can be resumed.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import FEATURE_RATE_HZ, SAMPLE_RATE_HZ
from liptrace.features import mfcc
from liptrace.features.mfcc import BAND_COUNT, FFT_SAMPLES, HOP_SAMPLES, WINDOW_SAMPLES
from liptrace.sync.signals import HEARD_RANGE, ROWS_PER_HOP, RUNNING_MEAN_S
from training.fitting import DEVICE

PIECE_HOPS = 180
PIECE_ROWS = PIECE_HOPS * ROWS_PER_HOP
PIECE_SAMPLES = (PIECE_ROWS - 1) * HOP_SAMPLES + WINDOW_SAMPLES
ECHO_SAMPLES = 81920 - PIECE_SAMPLES  # the sum is a quick length for the FFT
UNLABELLED = -1
# Another voice counts as heard above the first level, and as absent below the second.
HEARD_DB, UNHEARD_DB = -11.0, -18.0
# A crowd's murmur is more like noise, and must be this much louder to count.
MURMUR_DB = 5.0
BABBLE_PIECES = 400


def uniform(count: int, low: float, high: float) -> Tensor:
    return torch.empty(count, 1, device=DEVICE).uniform_(low, high)


def normal(*shape: int) -> Tensor:
    return torch.randn(shape, device=DEVICE)


def sometimes(count: int, share: float | Tensor) -> Tensor:
    return torch.rand(count, 1, device=DEVICE) < share


def smooth_curves(count: int, knots: int, length: int) -> Tensor:
    curves = functional.interpolate(
        normal(count, 1, knots), length, mode="linear", align_corners=True
    )
    return curves[:, 0]


def choose(count: int, cumulative_weights: Tensor) -> Tensor:
    at = uniform(count, 0, 1) * cumulative_weights[-1]
    return torch.searchsorted(cumulative_weights, at).clamp(max=len(cumulative_weights) - 1)


@cache
def ramp(length: int) -> Tensor:
    return torch.arange(length, device=DEVICE, dtype=torch.float32)


def on_device(values: Sequence[float] | Array, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.from_numpy(np.array(values)).to(DEVICE, dtype)


def closed(is_on: Array, rows: int) -> Array:
    """With the gaps shorter than `rows` filled."""
    return cv2.morphologyEx(np.uint8(is_on)[:, None], cv2.MORPH_CLOSE, np.ones((rows, 1)))[:, 0] > 0


def row_power(samples: Floats) -> Floats:
    """Of each 10 ms, with little of the hum below a voice."""
    rows = np.diff(samples, prepend=samples[:1]) * 0.9 + samples * 0.1
    return np.square(np.roll(rows, HOP_SAMPLES // 2).reshape(-1, HOP_SAMPLES)).mean(axis=1)


def is_loud(samples: Floats) -> Array:
    """Speech told by its loudness, which serves for clean recordings of one speaker."""
    loudness = np.log(cv2.blur(row_power(samples)[:, None], (1, 3))[:, 0].clip(1e-12))
    quiet, loud = np.percentile(loudness, (3, 97))
    return loudness > max(loud - 6, (2 * quiet + loud) / 3)


class Place(NamedTuple):
    """Where pieces lie in a bank: (n, 1) the sample at the first row's centre, and the speed."""

    start: Tensor
    speed: Tensor


class Bank:
    """Sounds at 16 kHz, end to end and equally loud. A piece may run on into the next sound."""

    def __init__(self, sounds: Sequence[Array], weights: Sequence[float] | None = None) -> None:
        levelled = []
        for sound in sounds:
            wave = np.pad(sound.astype(np.float32), (0, -len(sound) % HOP_SAMPLES))
            power = np.square(wave.reshape(-1, HOP_SAMPLES)).mean(axis=1)
            # Weighted by amplitude, so that pauses do not count.
            level = np.sqrt(0.6 * (power**1.5).sum() / (np.sqrt(power).sum() + 1e-12)) + 1e-9
            levelled.append(torch.from_numpy(wave / level).to(DEVICE, torch.float16))
        lengths = np.array([len(wave) for wave in levelled])
        self.samples = torch.cat(levelled)
        self.starts = on_device(lengths.cumsum() - lengths, torch.int64)
        self._lengths = on_device(lengths)
        self._weights = on_device(np.cumsum(lengths * np.array(weights or 1.0) / lengths.sum()))

    def draw(self, count: int, speed_spread: float = 0.12) -> Place:
        index = choose(count, self._weights)
        middle = self.starts[index] + (self._lengths[index] * uniform(count, 0, 1)).long()
        return Place(middle - PIECE_SAMPLES // 2, (speed_spread * normal(count, 1)).exp())

    def read(self, place: Place) -> Tensor:
        """(n, PIECE_SAMPLES). Another speed also makes another pitch and another throat."""
        at = (ramp(PIECE_SAMPLES) - WINDOW_SAMPLES // 2) * place.speed
        whole = at.floor()
        index = (place.start + whole.long()) % (len(self.samples) - 1)
        return self.samples[index].float().lerp(self.samples[1:][index].float(), at - whole)


class Labels(NamedTuple):
    """(n, PIECE_HOPS) each. A turn is speech with its pauses of up to half a second."""

    phones: Tensor
    is_speech: Tensor
    is_turn: Tensor


class SpeechBank(Bank):
    """Utterances of one voice each. `phones` has an index in `PHONES` for each 10 ms, or None."""

    def __init__(
        self,
        sounds: Sequence[Array],
        phones: Sequence[Array | None],
        weights: Sequence[float] | None = None,
    ) -> None:
        super().__init__(sounds, weights)
        rows = []
        for sound, known in zip(sounds, phones, strict=True):
            wave = np.pad(sound.astype(np.float32), (0, -len(sound) % HOP_SAMPLES))
            groups = np.full(len(wave) // HOP_SAMPLES, UNLABELLED, np.int8)
            if known is not None:
                groups[: len(known)] = known[: len(groups)]
            is_said = np.where(groups == UNLABELLED, is_loud(wave), groups > 0)
            rows.append(np.stack([groups, closed(is_said, 15), closed(is_said, 51)]))
        self._labels = on_device(np.hstack(rows), torch.int8)

    def labels(self, place: Place) -> Labels:
        at = place.start + (ramp(PIECE_HOPS) * ROWS_PER_HOP * HOP_SAMPLES * place.speed).long()
        rows = (at + HOP_SAMPLES // 2) // HOP_SAMPLES % self._labels.shape[1]
        phones, is_speech, is_turn = self._labels[:, rows]
        return Labels(phones.long(), is_speech > 0, is_turn > 0)


def less_running_mean(values: Tensor, neighbours: Tensor) -> Tensor:
    """(n, time, d) less their mean over the neighbours, which are (n or none, time, time)."""
    weights = neighbours.float()
    return values - (weights / weights.sum(-1, keepdim=True).clamp(min=1)) @ values


@cache
def nearby(length: int, rate_hz: float) -> Tensor:
    return (ramp(length)[:, None] - ramp(length)).abs() <= round(RUNNING_MEAN_S * rate_hz) // 2


@cache
def mel_filters() -> Tensor:
    """(FFT bins, 40)."""
    return on_device(mfcc._filters())


def mel_power(waves: Tensor) -> Tensor:
    """(n, rows, 40), as `mel_spectrogram` has it before the logarithm."""
    window = torch.hann_window(WINDOW_SAMPLES, device=DEVICE)
    windows = waves.unfold(1, WINDOW_SAMPLES, HOP_SAMPLES)
    spectra = torch.fft.rfft((windows - windows.mean(2, keepdim=True)) * window, FFT_SAMPLES)
    return (spectra.real.square() + spectra.imag.square()) @ mel_filters()


def network_input(power: Tensor) -> Tensor:
    """`sound_input` for a batch of mel powers."""
    log_mel, neighbours = power.clamp(min=1e-16).log(), nearby(power.shape[1], FEATURE_RATE_HZ)
    loudest = torch.where(neighbours, log_mel.amax(2)[:, None], -math.inf).amax(2, keepdim=True)
    return less_running_mean(log_mel.logaddexp(loudest - HEARD_RANGE), neighbours) / 2


def through_channel(waves: Tensor) -> Tensor:
    """The network's input for waves that pass some microphone, amplifier and codec."""
    count = len(waves)
    drive = uniform(count, 0.1, 1) / (waves.std(1, keepdim=True) + 1e-6)
    power = mel_power(torch.where(sometimes(count, 0.1), (waves * drive).tanh(), waves))
    bands = ramp(BAND_COUNT)
    is_cut = sometimes(count, 0.15) & (bands > uniform(count, 26, 38))
    is_cut |= sometimes(count, 0.1) & (bands < uniform(count, 0, 5))
    colour = 0.9 * smooth_curves(count, 6, BAND_COUNT) - 14 * is_cut
    loudness = 0.4 * smooth_curves(count, 8, PIECE_ROWS)
    values = network_input(power * (colour[:, None] + loudness[..., None]).exp())
    is_masked = (bands - uniform(count, 0, BAND_COUNT)).abs() < uniform(count, -2, 3)
    return values * ((0.12 * normal(count, 1)).exp() * ~is_masked)[:, None]


def room_echoes(responses: Sequence[Array]) -> Tensor:
    """(n, ECHO_SAMPLES) of recorded impulse responses, each from its first arrival on."""
    waves = [response / np.abs(response).max() for response in responses]
    trimmed = (wave[(np.abs(wave) > 0.3).argmax() :] for wave in waves)
    return on_device([np.pad(wave, (0, ECHO_SAMPLES))[:ECHO_SAMPLES] for wave in trimmed])


def in_rooms(waves: Tensor, share: float | Tensor, recorded: Tensor | None = None) -> Tensor:
    """Some of the waves get sparse early echoes, and a tail whose treble dies first.

    With `recorded`, from `room_echoes`, half of those get a real room's echoes instead.
    """
    count, time_s = len(waves), ramp(ECHO_SAMPLES) / SAMPLE_RATE_HZ
    decay = (-6.9 * time_s / uniform(count, math.log(0.15), math.log(2)).exp()).exp()
    density = (time_s / uniform(count, 0.03, 0.3)).square().clamp(0.002, 1)
    echoes = normal(count, ECHO_SAMPLES) * density.rsqrt()
    echoes *= torch.rand_like(echoes) < density
    dull = functional.avg_pool1d(echoes[:, None], 5, 1, 2)[:, 0]
    tail = dull.lerp(echoes, decay.sqrt() * uniform(count, 0, 1)) * decay
    if recorded is not None:
        real = recorded[torch.randint(len(recorded), (count,), device=DEVICE)]
        tail = torch.where(sometimes(count, 0.5), real * decay ** uniform(count, 0, 0.2), tail)
    tail *= time_s > 0.002
    tail *= amplitude(uniform(count, -18, 4)) * sometimes(count, share) / tail.norm(dim=1)[:, None]
    tail[:, 0] = 1
    length = PIECE_SAMPLES + ECHO_SAMPLES
    spectra = torch.fft.rfft(waves, length) * torch.fft.rfft(
        tail / tail.norm(dim=1)[:, None], length
    )
    return torch.fft.irfft(spectra, length)[:, :PIECE_SAMPLES]


def amplitude(level_db: Tensor) -> Tensor:
    return (level_db * (math.log(10) / 20)).exp()


class Heard(NamedTuple):
    """A network's input, and (n, PIECE_HOPS) truths. Overlap is 0.5 where it could be either."""

    values: Tensor
    is_speech: Tensor
    overlap: Tensor


class Surroundings:
    """What else may be heard while somebody speaks."""

    def __init__(self, voices: SpeechBank, music: Bank, noises: Bank, rooms: Tensor) -> None:
        self._voices, self._music, self._noises, self._rooms = voices, music, noises, rooms
        crowds = []
        for size in (3, 4, 5, 6, 6, 7, 8, 12):
            count = min(BABBLE_PIECES, 1 + len(voices.samples) // PIECE_SAMPLES)
            crowd = sum(voices.read(voices.draw(count)) for _ in range(size))
            crowds += list(crowd.cpu().numpy())
        self._babble = Bank(crowds)

    def _hiss(self, count: int) -> Tensor:
        spectra = torch.fft.rfft(normal(count, 65536))
        bins = ramp(spectra.shape[1])
        # Flat up to a corner, then falling: from a rumble to the colour of speech, and white.
        tilt = (1 + bins / uniform(count, 5, 8.5).exp()) ** -uniform(count, 0, 2)
        ripples = 0.5 * (bins.sqrt() * uniform(count, 0, 0.3) + uniform(count, 0, 7)).sin()
        swell = smooth_curves(count, 12, PIECE_SAMPLES) * uniform(count, -0.5, 0.5).clamp(min=0)
        hiss = torch.fft.irfft(spectra * tilt * ripples.exp())[:, :PIECE_SAMPLES] * swell.exp()
        return hiss / hiss.std(1, keepdim=True)

    def lightly(self, waves: Tensor, labels: Labels) -> Heard:
        """As a good recording has the speech."""
        hiss = self._hiss(len(waves)) * amplitude(uniform(len(waves), -70, -25))
        return Heard(through_channel(waves + hiss), labels.is_speech, 0.0 * labels.is_speech)

    def badly(self, waves: Tensor, labels: Labels) -> Heard:
        """With a second voice, or in a crowd, or with neither; and with noise, music and echoes."""
        count = len(waves)
        kind = uniform(count, 0, 1)
        # Alone, a voice must stand up to more noise and echo: that is what overlap is told from.
        is_alone = (kind > 0.25) & (kind < 0.58)
        second_db = torch.where(
            sometimes(count, 0.75), uniform(count, -7, 5), uniform(count, -30, -7)
        )
        babble_db = torch.where(
            sometimes(count, 0.75), uniform(count, -6, 3), uniform(count, -30, -6)
        )
        second_db, babble_db = second_db - 200 * (kind > 0.25), babble_db - 200 * (kind < 0.58)
        place = self._voices.draw(count)
        second = self._voices.labels(place)
        waves = waves + self._voices.read(place) * amplitude(second_db)
        waves = in_rooms(waves, 0.25 + 0.3 * is_alone, self._rooms)
        waves += self._babble.read(self._babble.draw(count, 0.05)) * amplitude(babble_db)
        for bank in (self._music, self._noises):
            level_db = uniform(count, -22, -6) + 9 * is_alone
            is_there = uniform(count, 0, 1) < 0.12 + 0.3 * is_alone
            waves += bank.read(bank.draw(count, 0.25)) * amplitude(level_db) * is_there
        hiss_db = torch.where(
            is_alone, -1 - 50 * uniform(count, 0, 1) ** 1.3, uniform(count, -60, -12)
        )
        waves += self._hiss(count) * amplitude(hiss_db)

        def audible(level_db: Tensor) -> Tensor:
            return 0.5 * (level_db > HEARD_DB) + 0.5 * (level_db > UNHEARD_DB)

        both = 0.5 * (labels.is_turn & second.is_turn) + 0.5 * (labels.is_speech & second.is_speech)
        overlap = torch.minimum(both, audible(second_db)) + audible(babble_db - MURMUR_DB)
        is_speech = labels.is_speech | (second.is_speech & (second_db > UNHEARD_DB))
        # Edits leave digital silence, which pulls the input's running mean far down.
        middle, reach = uniform(count, -0.1, 1.1), uniform(count, 0, 0.15) * sometimes(count, 0.2)
        waves *= (ramp(PIECE_SAMPLES) / PIECE_SAMPLES - middle).abs() >= reach
        is_kept = (ramp(PIECE_HOPS) / PIECE_HOPS - middle).abs() >= reach
        return Heard(through_channel(waves), is_speech & is_kept, overlap * is_kept)

    def without_speech(self, count: int) -> Heard:
        """Music, noise, both, hiss alone, or silence."""
        waves = self._hiss(count) * amplitude(uniform(count, -60, -10)) * sometimes(count, 0.8)
        for bank, share in ((self._music, 0.6), (self._noises, 0.4)):
            waves += bank.read(bank.draw(count, 0.25)) * sometimes(count, share)
        nothing = torch.zeros(count, PIECE_HOPS, device=DEVICE)
        return Heard(through_channel(in_rooms(waves, 0.2)), nothing > 0, nothing)
