"""Makes synthetic speech in which the group of each sound is known, for the cue model.

python -m training.cue_speech WORK VOICE.onnx... writes WORK/cue-speech/VOICE-N.npz.
"""

import re
import sys
from collections import Counter
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter, resample_poly

from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import FEATURE_RATE_HZ, SAMPLE_RATE_HZ
from liptrace.cues.phones import PHONE_SHAPES
from liptrace.features.mfcc import mel_spectrogram
from training.train_sync import speech_activity
from training.voices import Phoneme, Voice

PIECES_PER_VOICE = 11
PIECE_S = 30
GROUP_OF = {symbol: group for group, symbols in enumerate(PHONE_SHAPES) for symbol in symbols}
ONSETS = "b b b p p p m m br bl pl pr sp f v w l d t g k n s sh ch j th r h y z fl gl cl".split()  # noqa: SIM905
RHYMES = "ah ee oo ow oy ay igh aw er at et it ot ut am eb ip oom ob all ace een ove ine".split()  # noqa: SIM905


class Babbler:
    """Random phrases: the words of Python's own manual, and made-up ones rich in lip sounds."""

    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        counts = Counter(re.findall(r"\b[a-z]{1,9}\b", " ".join(topics.values())))
        self._words = list(counts)
        weights = np.array(list(counts.values())) ** 0.6
        self._chances = weights / weights.sum()

    def phrase(self) -> str:
        rng = self._rng
        words = [
            rng.choice(ONSETS) + rng.choice(RHYMES) if rng.random() < 0.45 else word
            for word in rng.choice(self._words, rng.integers(2, 8), p=self._chances)
        ]
        return " ".join(words) + rng.choice(list("..?"))


def phone_groups(sound: Floats, phonemes: list[Phoneme], stretch: float, lead_s: float) -> Array:
    """(m,) at 100 a second: the nearest phoneme's group, or 0 in a pause."""
    spectrogram = mel_spectrogram(sound)
    spoken = [one for one in phonemes if one.symbol in GROUP_OF]
    starts, ends = np.array([(one.start_s, one.end_s) for one in spoken]).T * stretch + lead_s
    times = spectrogram.times[:, None]
    away_s = np.maximum(starts - times, times - ends)
    groups = np.array([GROUP_OF[one.symbol] for one in spoken])[away_s.argmin(1)]
    return groups * ((away_s.min(1) <= 0) | (speech_activity(spectrogram.log_mel)[:, 0] > 0))


def utterance(rng: Generator, voice: Voice, text: str) -> tuple[Floats, Array]:
    """Played faster or slower, which also makes another throat, after a pause."""
    hop = SAMPLE_RATE_HZ // FEATURE_RATE_HZ
    twentieths, lead = int(rng.integers(17, 25)), int(rng.integers(3, 40)) * hop
    sound, phonemes = voice.say(text, rng.uniform(0.8, 1.2) * 20 / twentieths)
    sound = resample_poly(sound, twentieths, 20) * rng.uniform(0.2, 0.8)
    sound = np.pad(sound, (lead, -len(sound) % hop))
    groups = phone_groups(sound, phonemes, twentieths / 20, lead / SAMPLE_RATE_HZ)
    noise = lfilter([1], [1, -rng.uniform(0, 0.98)], rng.standard_normal(len(sound)))
    return sound + noise * sound.std() / noise.std() * 10 ** -rng.uniform(1, 2.5), groups


def main() -> None:
    work, *models = map(Path, sys.argv[1:])
    (work / "cue-speech").mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    babbler = Babbler(rng)
    for model in models:
        voice = Voice(model)
        for piece in range(PIECES_PER_VOICE):
            said: list[tuple[Floats, Array]] = []
            while sum(len(groups) for _, groups in said) < PIECE_S * FEATURE_RATE_HZ:
                said.append(utterance(rng, voice, babbler.phrase()))
            sound, groups = map(np.concatenate, zip(*said, strict=True))
            target = work / "cue-speech" / f"{model.stem}-{piece}.npz"
            np.savez(target, sound=sound.astype(np.float32), groups=groups)


if __name__ == "__main__":
    main()
