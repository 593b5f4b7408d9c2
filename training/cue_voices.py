"""Draws batches for the phone network: many voices, speaking and singing, in many surroundings."""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from liptrace.core.arrays import Array
from liptrace.core.clock import FEATURE_RATE_HZ, SAMPLE_RATE_HZ
from liptrace.cues.phones import CLASSES, GLIDES, PHONES
from liptrace.features.mfcc import BAND_COUNT, FFT_SAMPLES, HOP_SAMPLES, WINDOW_SAMPLES
from training.acoustics import (
    PIECE_ROWS,
    PIECE_SAMPLES,
    Bank,
    amplitude,
    in_rooms,
    mel_power,
    normal,
    on_device,
    ramp,
    smooth_curves,
    sometimes,
    uniform,
)
from training.cue_sets import NO_VOICE, SoundSet

# The share of the examples that each set of voices gives.
SHARES = {
    "librispeech": 0.42,
    "synthetic": 0.1,
    "an4": 0.06,
    "commands": 0.05,
    "wake_words": 0.03,
    "english": 0.06,
    "german": 0.05,
    "dutch": 0.04,
    "spanish": 0.01,
    "french": 0.04,
    "italian": 0.05,
    "russian": 0.03,
    "singing": 0.06,
}
BACKGROUNDS = ("music", "notes", "noises", "rooms")
RESYNTHESISED_SHARE = 0.15
VOICELESS_SHARE = 0.11
FASTEST_TEMPO = 1.2
ROWS = int(PIECE_ROWS / FASTEST_TEMPO) // 2 * 2
GLIDE_SHARE = 0.35
ROOM_SAMPLES = SAMPLE_RATE_HZ
_LEAD_SAMPLES = WINDOW_SAMPLES // 2


def bits(classes: str) -> int:
    return sum(1 << CLASSES.index(one) for one in classes.split(" "))


VOWELS = bits("AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW AW+ AY+ OY+")
UNVOICED = bits("CH F HH K P S SH T TH") | NO_VOICE
BUZZING = bits("DH JH V Z ZH")


def with_glides(allowed: Array) -> Array:
    """Labels over `CLASSES`, from labels over `PHONES`."""
    labels = allowed.copy()
    for phone, glide in GLIDES.items():
        bit = 1 << PHONES.index(phone)
        labels[(allowed & bit > 0) & (allowed != bit)] |= bits(glide)
        edges = np.flatnonzero(np.diff(allowed == bit, prepend=False, append=False))
        for start, stop in edges.reshape(-1, 2):
            labels[stop - round(GLIDE_SHARE * (stop - start)) : stop] = bits(glide)
    return labels


def recordings(sounds: SoundSet) -> list[Array]:
    return [sounds.samples[a:b] for a, b in pairwise(sounds.bounds * HOP_SAMPLES)]


def at_rows(values: Tensor, rows: Tensor) -> Tensor:
    """(n, m, d): the (n, time, d) values at (n, m) fractional rows."""
    rows = rows.clamp(0, values.shape[1] - 1.001)[..., None]
    before = rows.long().expand(-1, -1, values.shape[2])
    return values.gather(1, before).lerp(values.gather(1, before + 1), rows.frac())


def for_each_sample(rows: Tensor) -> Tensor:
    return functional.interpolate(rows[:, None], PIECE_SAMPLES, mode="linear")[:, 0]


def melodies(is_sung: Tensor) -> Tensor:
    """(n, PIECE_SAMPLES) in hertz: held notes with vibrato, or the glides of speech."""
    count = len(is_sung)
    notes = (3 * smooth_curves(count, 4, 9) + normal(count, 9)).round()
    notes = notes.gather(1, (ramp(PIECE_ROWS) * uniform(count, 3, 9) / PIECE_ROWS).long())
    notes = functional.avg_pool1d(notes[:, None], 9, 1, 4, count_include_pad=False)[:, 0]
    vibrato = (2 * math.pi * ramp(PIECE_ROWS) * uniform(count, 4.5, 7) / FEATURE_RATE_HZ).sin()
    sung = notes + vibrato * uniform(count, 0, 0.8) + 0.2 * smooth_curves(count, 40, PIECE_ROWS)
    semitones = torch.where(is_sung, sung, 2.5 * smooth_curves(count, 14, PIECE_ROWS))
    semitones = semitones + 0.06 * normal(count, PIECE_ROWS) + uniform(count, 0, 30)
    return for_each_sample(100 * (semitones / 12).exp2())


def resynthesise(waves: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The same words from a source-filter vocoder: sung with long vowels, or at any pitch."""
    count, window = len(waves), torch.hann_window(WINDOW_SAMPLES, device=waves.device)

    def analyse(sound: Tensor) -> Tensor:
        settings = (FFT_SAMPLES, HOP_SAMPLES, WINDOW_SAMPLES, window)
        spectra = torch.stft(sound[:, _LEAD_SAMPLES:], *settings, return_complex=True)
        return spectra.mT[:, :PIECE_ROWS]

    is_sung = sometimes(count, 0.5)
    vowel_stretch = (uniform(count, 0.5, 2.2) + 0.5 * smooth_curves(count, 12, PIECE_ROWS)).exp()
    stretch = torch.where(labels & VOWELS > 0, vowel_stretch, uniform(count, 1, 1.5))
    stretch = torch.where(is_sung, stretch, uniform(count, 0.9, 1.3))
    ends, times = stretch.cumsum(1), ramp(PIECE_ROWS).repeat(count, 1) + 0.5
    source = torch.searchsorted(ends, times).clamp(max=PIECE_ROWS - 1)
    rows = source + 0.5 - ((ends.gather(1, source) - times) / stretch.gather(1, source)).clamp(0, 1)
    labels = labels.gather(1, source)

    envelope = analyse(waves).abs().square()
    for width in (7, 5):
        envelope = functional.avg_pool1d(envelope, width, 1, width // 2)
    bins = ramp(envelope.shape[2])
    envelope = at_rows(at_rows(envelope, rows).mT, bins / uniform(count, 0.92, 1.25)).mT

    pitch_hz = melodies(is_sung)
    turns = (pitch_hz.double() / SAMPLE_RATE_HZ).cumsum(1).frac().float().clamp(1e-4, 1 - 1e-4)
    harmonics = (SAMPLE_RATE_HZ / 2 / pitch_hz).floor()
    # The sum of that many cosines, in closed form.
    pulses = ((2 * harmonics + 1) * math.pi * turns).sin() / (2 * (math.pi * turns).sin()) - 0.5
    voicing = (labels & ~UNVOICED > 0) * (1 - 0.7 * (labels & ~BUZZING == 0))
    voicing = functional.avg_pool1d((voicing * sometimes(count, 0.94))[:, None], 3, 1, 1).mT
    voicing = voicing * 0.995 / (1 + (bins / uniform(count, 90, 400)) ** 4)[:, None]
    excitation = analyse(pulses * (2 / harmonics).sqrt()) * voicing.sqrt()
    excitation += analyse(normal(count, PIECE_SAMPLES)) * (1 - voicing).sqrt()
    frames = torch.fft.irfft(excitation * (envelope / window.square().sum()).sqrt())
    frames = frames[..., (FFT_SAMPLES - WINDOW_SAMPLES) // 2 :][..., :WINDOW_SAMPLES] * window
    # Overlap and add: `torch.istft` cannot be replayed on a GPU.
    sound = functional.fold(frames.mT, (1, PIECE_SAMPLES), (1, WINDOW_SAMPLES), stride=HOP_SAMPLES)
    return sound[:, 0, 0], labels


class Sampler:
    """Labels are bit masks of the `CLASSES` that each row may be, as in `SoundSet`."""

    def __init__(self, sets: Mapping[str, SoundSet]) -> None:
        voices = {name: sounds for name, sounds in sets.items() if name in SHARES}
        self._voices = Bank(
            [sound for sounds in voices.values() for sound in recordings(sounds)],
            [SHARES[name] / len(s.allowed) for name, s in voices.items() for _ in s.names],
        )
        allowed = np.concatenate([sounds.allowed for sounds in voices.values()])
        self._labels = on_device(with_glides(allowed), torch.int64)
        self._music = Bank(recordings(sets["music"]) + recordings(sets["notes"]))
        self._noises = Bank(recordings(sets["noises"]))
        tails = [room[np.abs(room).argmax() :] for room in recordings(sets["rooms"])]
        tails = on_device([np.pad(tail, (0, ROOM_SAMPLES))[:ROOM_SAMPLES] for tail in tails])
        self._rooms = tails / tails.norm(dim=1, keepdim=True)

    def sample(self, count: int) -> tuple[Tensor, Tensor]:
        """(count, ROWS, 40) log mel, and (count, ROWS / 2) labels."""
        waves, labels = self._spliced(count)
        some = math.ceil(RESYNTHESISED_SHARE * count)
        waves[:some], labels[:some] = resynthesise(waves[:some], labels[:some])
        has_voice = ~sometimes(count, VOICELESS_SHARE)
        waves = self._reverberate(waves) * has_voice + self._background(has_voice)
        drive = uniform(count, 0.1, 1) / (waves.std(1, keepdim=True) + 1e-6)
        power = mel_power(torch.where(sometimes(count, 0.05), (waves * drive).tanh(), waves))
        # A line that was cut out of a recording has digital silence around it.
        away = (ramp(PIECE_ROWS) - uniform(count, 80, 200)).abs() / uniform(count, 15, 150)
        is_kept = (away < 1) | sometimes(count, 0.85)
        log_mel = (power * is_kept[..., None] + 1e-12).log()
        return _through_channel(log_mel, torch.where(has_voice & is_kept, labels, NO_VOICE))

    def _voice(self, count: int) -> tuple[Tensor, Tensor]:
        place = self._voices.draw(count, 0.09)
        # Cartoon voices are often played much faster.
        place.speed.mul_(1 + sometimes(count, 0.05) * uniform(count, 0.1, 0.6))
        at = place.start + (ramp(PIECE_ROWS) * HOP_SAMPLES * place.speed).long()
        rows = (at + HOP_SAMPLES // 2) // HOP_SAMPLES % len(self._labels)
        return self._voices.read(place), self._labels[rows]

    def _spliced(self, count: int) -> tuple[Tensor, Tensor]:
        """Some examples switch between two recordings, so that no sentence is learnt by heart."""
        waves, labels = self._voice(count)
        is_other = (smooth_curves(count, 12, PIECE_ROWS) > 0) & sometimes(count, 0.4)
        waves = waves.lerp(waves.roll(1, 0), for_each_sample(is_other.float()))
        return waves, torch.where(is_other, labels.roll(1, 0), labels)

    def _reverberate(self, waves: Tensor) -> Tensor:
        count, length = len(waves), PIECE_SAMPLES + ROOM_SAMPLES
        length += -length % 8192
        rooms = self._rooms[torch.randint(len(self._rooms), (count,), device=waves.device)]
        spectra = torch.fft.rfft(waves, length) * torch.fft.rfft(rooms, length)
        level = amplitude(uniform(count, -20, -3)) * sometimes(count, 0.12)
        return in_rooms(waves, 0.1) + torch.fft.irfft(spectra)[:, :PIECE_SAMPLES] * level

    def _background(self, has_voice: Tensor) -> Tensor:
        count = len(has_voice)
        spectra = torch.fft.rfft(normal(count, 65536))
        tilt = (1 + ramp(spectra.shape[1]) / 200) ** -uniform(count, -0.1, 1.2)
        hiss = torch.fft.irfft(spectra * tilt)[:, :PIECE_SAMPLES]
        level = amplitude(torch.where(sometimes(count, 0.27), uniform(count, -20, -6), -60.0))
        level = level + amplitude(uniform(count, -70, -25))
        sound = hiss / hiss.std(1, keepdim=True) * level
        for bank, share, share_alone in ((self._music, 0.25, 0.5), (self._noises, 0.15, 0.6)):
            is_there = uniform(count, 0, 1) < torch.where(has_voice, share, share_alone)
            level = amplitude(uniform(count, -20, -3)) * is_there
            sound += bank.read(bank.draw(count, 0.25)) * level
        other = self._voice(count)[0]
        babble = sum(other.roll(shift, 0) for shift in range(5)) / math.sqrt(5)
        is_crowded = has_voice & sometimes(count, 0.1)
        return sound + babble * amplitude(uniform(count, -20, -7)) * is_crowded


def _through_channel(log_mel: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """At another tempo, from another vocal tract, and through some microphone."""
    count, bands = len(log_mel), ramp(BAND_COUNT)
    tempo = 0.1 * normal(count, 1) + 0.15 * smooth_curves(count, 30, ROWS) + 0.03
    rows = tempo.exp().cumsum(1) - 1
    rows *= ((PIECE_ROWS - 1) / rows[:, -1:]).clamp(max=1)
    warped = bands + 0.5 * smooth_curves(count, 5, BAND_COUNT) * (bands / 8).clamp(max=1)
    log_mel = at_rows(at_rows(log_mel, rows).mT, warped).mT
    is_cut = sometimes(count, 0.1) & (bands > uniform(count, 27, 39))
    is_cut |= sometimes(count, 0.1) & (bands < uniform(count, 0, 5))
    colour = 0.75 * smooth_curves(count, 6, BAND_COUNT) + 0.3 * smooth_curves(count, 20, BAND_COUNT)
    loudness = 0.5 * smooth_curves(count, 10, ROWS)
    log_mel = log_mel + (colour - 14 * is_cut)[:, None] + loudness[..., None]
    return log_mel, labels.gather(1, rows[:, ::2].round().long().clamp(0, PIECE_ROWS - 1))
