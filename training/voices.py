"""Synthetic speech with the time of each phoneme, from a Piper voice (`rhasspy/piper-voices`)."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from piper import PiperVoice, SynthesisConfig
from scipy.signal import resample_poly

from liptrace.core.arrays import Floats
from liptrace.core.clock import SAMPLE_RATE_HZ

SOUNDLESS = " ˈˌː"
OWN_TAIL_S = 0.01
LONGEST_S = 0.14


class Phoneme(NamedTuple):
    symbol: str
    start_s: float
    end_s: float


class Voice:
    def __init__(self, model: Path) -> None:
        self.piper = PiperVoice.load(model, include_alignments=True)

    def say(self, text: str, slowness: float = 1.0) -> tuple[Floats, list[Phoneme]]:
        """Sound at the project's sample rate, and its phonemes in IPA."""
        pieces, phonemes, now_s = [], [], 0.0
        rate_hz = self.piper.config.sample_rate
        settings = SynthesisConfig(length_scale=slowness)
        for sentence in self.piper.synthesize(text, settings, include_alignments=True):
            pieces.append(sentence.audio_float_array)
            for one in sentence.phoneme_alignments:
                # Spectrograms show each sound ending just after the time that Piper gives as its
                # start: a p or b bursts there.
                if one.phoneme not in SOUNDLESS:
                    end_s = now_s + OWN_TAIL_S
                    start_s = max(phonemes[-1].end_s if phonemes else 0, end_s - LONGEST_S)
                    phonemes.append(Phoneme(one.phoneme, start_s, end_s))
                now_s += one.num_samples / rate_hz
        return resample_poly(np.concatenate(pieces), SAMPLE_RATE_HZ, rate_hz), phonemes
