"""Draws batches for the phone network: many voices, speaking and singing, in many surroundings."""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path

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
    mel_filters,
    mel_power,
    normal,
    on_device,
    ramp,
    smooth_curves,
    sometimes,
    uniform,
)
from training.cue_sets import NO_VOICE, SoundSet
from training.fitting import DEVICE

# How often each set of voices is drawn, against the others.
SHARES = {
    "librispeech": 0.2,
    "mini_librispeech": 0.28,
    "common_voice": 0.32,
    "learners": 0.08,
    "synthetic": 0.03,
    "flite": 0.04,
    "an4": 0.025,
    "commands": 0.045,
    "wake_words": 0.015,
    "english": 0.02,
    "german": 0.03,
    "dutch": 0.025,
    "spanish": 0.01,
    "french": 0.02,
    "italian": 0.025,
    "russian": 0.02,
    "singing": 0.06,
}
BACKGROUNDS = ("music", "notes", "noises", "rooms")
RESYNTHESISED_SHARE = 0.15
VOICELESS_SHARE = 0.2
FASTEST_TEMPO = 1.2
ROWS = int(PIECE_ROWS / FASTEST_TEMPO) // 2 * 2
GLIDE_SHARE = 0.35
ROOM_SAMPLES = SAMPLE_RATE_HZ
PIECES_AT_ONCE = 20
BABBLE_VOICES = 5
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


def load_sets(folder: Path) -> dict[str, SoundSet]:
    paths = [folder / f"{name}.npz" for name in (*SHARES, *BACKGROUNDS)]
    return {path.stem: SoundSet.load(path) for path in paths if path.exists()}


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


class Voices:
    """Draws pieces of speech and song. Labels are bit masks of `CLASSES`, as in `SoundSet`."""

    def __init__(self, sets: Mapping[str, SoundSet]) -> None:
        voices = {name: sounds for name, sounds in sets.items() if name in SHARES}
        self._bank = Bank(
            [sound for sounds in voices.values() for sound in recordings(sounds)],
            [SHARES[name] / len(s.allowed) for name, s in voices.items() for _ in s.names],
        )
        allowed = np.concatenate([sounds.allowed for sounds in voices.values()])
        self._labels = on_device(with_glides(allowed), torch.int64)
        tails = [room[np.abs(room).argmax() :] for room in recordings(sets["rooms"])]
        tails = on_device([np.pad(tail, (0, ROOM_SAMPLES))[:ROOM_SAMPLES] for tail in tails])
        self._rooms = tails / tails.norm(dim=1, keepdim=True)

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """(count, PIECE_SAMPLES) waves, and (count, PIECE_ROWS) labels."""
        place = self._bank.draw(count, 0.09)
        # Cartoon voices are often played much faster.
        place.speed.mul_(1 + sometimes(count, 0.05) * uniform(count, 0.1, 0.6))
        at = place.start + (ramp(PIECE_ROWS) * HOP_SAMPLES * place.speed).long()
        labels = self._labels[(at + HOP_SAMPLES // 2) // HOP_SAMPLES % len(self._labels)]
        waves = self._bank.read(place)
        some = math.ceil(RESYNTHESISED_SHARE * count)
        waves[:some], labels[:some] = resynthesise(waves[:some], labels[:some])
        echoing = torch.randperm(count)[: count // 5]
        waves[echoing] = self._reverberate(waves[echoing])
        drive = uniform(count, 0.1, 1)
        return torch.where(sometimes(count, 0.05), (waves * drive).tanh() / drive, waves), labels

    def _reverberate(self, waves: Tensor) -> Tensor:
        count, length = len(waves), PIECE_SAMPLES + ROOM_SAMPLES
        length += -length % 8192
        rooms = self._rooms[torch.randint(len(self._rooms), (count,))]
        spectra = torch.fft.rfft(waves, length) * torch.fft.rfft(rooms, length)
        echoes = torch.fft.irfft(spectra)[:, :PIECE_SAMPLES] * amplitude(uniform(count, -20, -3))
        return torch.where(sometimes(count, 0.5), waves + echoes, in_rooms(waves, 1.0))


def hiss(count: int) -> Tensor:
    """(count, PIECE_SAMPLES): from white noise to a rumble."""
    spectra = torch.fft.rfft(normal(count, 65536))
    tilt = (1 + ramp(spectra.shape[1]) / 200) ** -uniform(count, -0.2, 1.0)
    waves = torch.fft.irfft(spectra * tilt)[:, :PIECE_SAMPLES]
    return waves / waves.std(1, keepdim=True)


def shuffled(power: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Half of them are cut between phones and reordered, so that none is learnt by heart."""
    count = len(labels)
    is_cut = torch.rand_like(power[..., 0]) < uniform(count, -0.25, 0.25)
    parts = (is_cut & (labels != labels.roll(1, 1))).cumsum(1)
    order = normal(count, PIECE_ROWS + 1).gather(1, parts).argsort(dim=1, stable=True)
    return power.gather(1, order[..., None].expand_as(power)), labels.gather(1, order)


class Sampler:
    """Mixes each batch from a stock of spectrograms, which is ten times as fast as from waves."""

    def __init__(self, sets: Mapping[str, SoundSet], voice_pieces: int) -> None:
        def stock(draw: Callable[[int], Tensor], pieces: int) -> Tensor:
            groups = range(math.ceil(pieces / PIECES_AT_ONCE))
            return torch.cat([mel_power(draw(PIECES_AT_ONCE)).bfloat16() for _ in groups])

        def voice(count: int) -> Tensor:
            waves, their_labels = voices.draw(count)
            labels.append(their_labels)
            return waves

        def recorded(*names: str) -> Callable[[int], Tensor]:
            bank = Bank([sound for name in names for sound in recordings(sets[name])])
            return lambda count: bank.read(bank.draw(count, 0.25))

        voices, labels = Voices(sets), []
        self._voices = stock(voice, voice_pieces)
        self._labels = torch.cat(labels)
        self._music = stock(recorded("music", "notes"), voice_pieces // 4)
        self._noises = stock(recorded("noises"), voice_pieces // 8)
        self._hiss = stock(hiss, voice_pieces // 16)
        # Two sounds add with random phases. The fewer a band's bins, the more its power varies.
        self._phase_spread = (2 + mel_filters().sum(0)).rsqrt()

    def sample(self, count: int) -> tuple[Tensor, Tensor]:
        """(count, ROWS, 40) log mel, and (count, ROWS / 2) labels."""
        chosen = torch.randint(len(self._voices), (count,), device=DEVICE)
        power, labels = shuffled(self._voices[chosen].float(), self._labels[chosen])
        has_voice = ~sometimes(count, VOICELESS_SHARE)
        power, background = power * has_voice[..., None], self._background(has_voice)
        coherence = (normal(*power.shape) * self._phase_spread).clamp(-0.9, 0.9)
        power = power + background + 2 * coherence * (power * background).sqrt()
        # A line that was cut out of a recording has digital silence around it.
        away = (ramp(PIECE_ROWS) - uniform(count, 80, 200)).abs() / uniform(count, 15, 150)
        is_kept = (away < 1) | sometimes(count, 0.85)
        log_mel = (power * is_kept[..., None] + 1e-12).log()
        return _through_channel(log_mel, torch.where(has_voice & is_kept, labels, NO_VOICE))

    def _background(self, has_voice: Tensor) -> Tensor:
        count = len(has_voice)

        def some(stock: Tensor, level: Tensor) -> Tensor:
            chosen = torch.randint(len(stock), (count,), device=DEVICE)
            return stock[chosen].float() * level.square()[..., None]

        loud = amplitude(uniform(count, -19, -6)) * sometimes(count, 0.3)
        power = some(self._hiss, loud + amplitude(uniform(count, -70, -25)))
        for stock, share, share_alone in ((self._music, 0.22, 0.5), (self._noises, 0.15, 0.6)):
            is_there = sometimes(count, torch.where(has_voice, share, share_alone))
            power += some(stock, amplitude(uniform(count, -18, -4)) * is_there)
        level = amplitude(uniform(count, -18, -7)) * (has_voice & sometimes(count, 0.14))
        babble = sum(some(self._voices, level) for _ in range(BABBLE_VOICES))
        return power + babble / BABBLE_VOICES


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
