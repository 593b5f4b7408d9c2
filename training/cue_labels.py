"""Decodes the open sound and labels its phones. The labels are model-labelled.

python -m training.cue_labels SOURCES WORK [SET...] writes WORK/sound-sets/SET.npz.
It needs pocketsphinx, piper-tts (for eSpeak's pronunciations), transformers and the program flite.
"""

import argparse
import random
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import FEATURE_RATE_HZ, SAMPLE_RATE_HZ
from liptrace.core.errors import LiptraceError
from liptrace.cues.phones import PHONES
from liptrace.features.mfcc import HOP_SAMPLES
from testkit import sound_sets
from testkit.sound_sets import Source, read_sound
from training.cue_sets import ANY_PHONE, NO_VOICE, SoundSet
from training.sounds import synthetic_music
from training.voices import Voice

RECOGNISER = "facebook/wav2vec2-base-960h"
FLITE_VOICES = ("slt", "rms", "awb", "kal16")
FLITE_PHONES = {"PAU": "", "AX": "AH", "AXR": "ER"}
# What learners of English often say in place of a phone.
ACCENT = {"V": "W F", "TH": "S", "DH": "D Z", "Z": "S"}
MUSIC_S = 70
KEPT_SILENCE_ROWS = 20
# The nearest English phone to each IPA symbol, by the look of the lips where that differs.
NEAREST_PHONES = {
    "AA": "aɑɒ", "AE": "æ", "AH": "əʌɐ", "AO": "ɔ", "B": "bβ", "D": "dɾ", "DH": "ð", "EH": "ɛ",
    "ER": "øœɜɚɵ", "EY": "e", "F": "f", "G": "ɡɟ", "HH": "hxçɣχʁ", "IH": "ɪɨɯᵻ", "IY": "i",
    "K": "kc", "L": "lɭɫ", "M": "mɱ", "N": "nɲ", "NG": "ŋ", "OW": "o", "P": "p", "R": "rɹ",
    "S": "s", "SH": "ʃɕʂ", "T": "t", "TH": "θ", "UH": "ʊʏ", "UW": "uy", "V": "vʋ", "W": "wɥ",
    "Y": "jʎʝ", "Z": "z", "ZH": "ʒʑʐ",
}  # fmt: skip
PHONE_OF = {symbol: phone for phone, symbols in NEAREST_PHONES.items() for symbol in symbols} | {
    "tʃ": "CH", "dʒ": "JH", "aɪ": "AY", "aʊ": "AW", "ɔɪ": "OY", "ɔø": "OY", "oʊ": "OW", "eɪ": "EY",
}  # fmt: skip
_SYMBOLS = re.compile("|".join(sorted(PHONE_OF, key=len, reverse=True)))

Labelled = tuple[Floats, Array]
_voice = cache(Voice)


@cache
def _espeak() -> Callable[[str, str], list[list[str]]]:
    from piper.phonemize_espeak import EspeakPhonemizer

    return EspeakPhonemizer().phonemize


def pronounce(text: str, language: str) -> list[str]:
    """Each word's phones, with spaces between them."""
    words = " ".join("".join(sentence) for sentence in _espeak()(language, text)).split()
    spelt = (" ".join(PHONE_OF[symbol] for symbol in _SYMBOLS.findall(word)) for word in words)
    return [re.sub(r"\b(\w+)( \1\b)+", r"\1", phones) for phones in spelt if phones]


@cache
def _recogniser() -> tuple[Callable, Callable]:
    from transformers import AutoProcessor, Wav2Vec2ForCTC

    net = Wav2Vec2ForCTC.from_pretrained(RECOGNISER).eval().bfloat16().requires_grad_(False)
    return net, AutoProcessor.from_pretrained(RECOGNISER).batch_decode


def transcribe(sound: Floats) -> str:
    import torch

    net, spell = _recogniser()
    standard = torch.tensor((sound - sound.mean()) / sound.std())[None].bfloat16()
    return spell(net(standard).logits.argmax(-1))[0]


class Aligner:
    """PocketSphinx's English model, which aligns other languages through their nearest phones."""

    def __init__(self) -> None:
        from pocketsphinx import Decoder

        self._decoder = Decoder(lm=None, bestpath=False, loglevel="FATAL")

    def _entries(self, text: str, language: str) -> Iterator[str]:
        is_english = language == "en-us"
        for word in re.findall(r"[\w']+", text.lower()) if is_english else [text]:
            if is_english and self._decoder.lookup_word(word):
                yield word
                continue
            for phones in pronounce(word, language):
                if not self._decoder.lookup_word(entry := "_" + phones.replace(" ", "_")):
                    self._decoder.add_word(entry, phones, update=False)
                yield entry

    def align(self, sound: Floats, text: str, language: str) -> Array | None:
        """The index in `PHONES` for each 10 ms, or None if the text does not fit."""
        decoder, entries = self._decoder, list(self._entries(text, language))
        # Digital silence is unlike anything that the model knows.
        dither = np.random.default_rng(0).normal(0, 1.5, len(sound))
        data = (sound / (np.abs(sound).max() + 1e-9) * 20_000 + dither).astype(np.int16).tobytes()
        try:
            for prepare in (
                partial(decoder.set_align_text, " ".join(entries)),
                decoder.set_alignment,
            ):
                prepare()
                decoder.start_utt()
                decoder.process_raw(data, full_utt=True)
                decoder.end_utt()
        except RuntimeError:
            return None
        phones, word_count = np.zeros(len(sound) // HOP_SAMPLES, np.int64), 0
        for word in decoder.get_alignment() or ():
            word_count += word.name[0] not in "<["
            for phone in word:
                if phone.name in PHONES:
                    # Its frames are stamped at their starts, and ours at their centres.
                    phones[phone.start + 1 :][: phone.duration] = PHONES.index(phone.name)
        return phones if word_count == len(entries) > 0 else None


def whole_rows(sound: Floats) -> Floats:
    return np.pad(sound, (0, -len(sound) % HOP_SAMPLES))


def spoken(source: Source, aligner: Aligner, language: str = "en-us") -> Labelled | None:
    return aligned(read_sound(source.path), source.text, aligner, language)


def accented(source: Source, aligner: Aligner) -> Labelled | None:
    if not (labelled := spoken(source, aligner)):
        return None
    sound, allowed = labelled
    for meant, said in ACCENT.items():
        others = sum(1 << PHONES.index(phone) for phone in said.split())
        allowed[allowed == 1 << PHONES.index(meant)] |= others
    return sound, allowed


def aligned(sound: Floats, text: str, aligner: Aligner, language: str) -> Labelled | None:
    sound = whole_rows(sound)
    phones = aligner.align(sound, text or transcribe(sound), language)
    if phones is None:
        return None
    first, last = np.flatnonzero(phones)[[0, -1]]
    start, stop = max(first - KEPT_SILENCE_ROWS, 0), last + KEPT_SILENCE_ROWS
    return sound[start * HOP_SAMPLES : stop * HOP_SAMPLES], 1 << phones[start:stop]


def random_phrases(voices: Iterable[Path]) -> Iterator[Source]:
    """Words drawn by their frequency, for synthetic voices to say."""
    from pocketsphinx import Decoder, get_model_path

    language_model = (decoder := Decoder(loglevel="FATAL")).get_lm()
    entries = Path(get_model_path("en-us/cmudict-en-us.dict")).read_text(encoding="utf-8")
    words = re.findall(r"^[a-z']+(?= )", entries, re.MULTILINE)
    probabilities = np.array([decoder.logmath.exp(language_model.prob([word])) for word in words])
    weights, rng = probabilities**0.9, np.random.default_rng(0)
    for voice in voices:
        for phrase in rng.choice(words, (1000, 12), p=weights / weights.sum()):
            yield Source(voice, voice.stem, " ".join(phrase))


def synthesised(source: Source, aligner: Aligner) -> Labelled | None:
    sound, _ = _voice(source.path).say(source.text + ".", slowness=0.85)
    return aligned(sound, source.text, aligner, "en-us")


def said_by_flite(source: Source) -> Labelled:
    """Flite tells when each phone ends, so nothing is aligned."""
    with tempfile.TemporaryDirectory() as folder:
        wave = Path(folder, "phrase.wav")
        command = ["flite", "-voice", source.speaker, "-psdur", "-t", source.text, "-o", wave]
        said = re.findall(r"(\w+):(\S+)", subprocess.check_output(command, text=True).upper())
        sound = whole_rows(wavfile.read(wave)[1] / np.float32(2**15))
    phones = np.array([PHONES.index(FLITE_PHONES.get(phone, phone)) for phone, _ in said])
    times = np.arange(len(sound) // HOP_SAMPLES) / FEATURE_RATE_HZ
    return sound, 1 << phones[np.searchsorted([float(end_s) for _, end_s in said[:-1]], times)]


def sung(source: Source) -> Labelled:
    """Only the words' times are known, so each row allows any phone of its word."""
    sound = whole_rows(read_sound(source.path))
    power = np.square(sound).reshape(-1, HOP_SAMPLES).mean(axis=1)
    is_loud = power > np.percentile(power, 90) / 1000
    allowed = np.where(is_loud, ANY_PHONE | NO_VOICE, NO_VOICE)
    for _, text, start_s, end_s in sound_sets.sung_intervals(source.path):
        rows = slice(round(start_s * FEATURE_RATE_HZ), round(end_s * FEATURE_RATE_HZ))
        phones = set(" ".join(pronounce(text, "tr")).split())
        mask = sum(1 << PHONES.index(phone) for phone in phones) or ANY_PHONE
        allowed[rows] = np.where(is_loud[rows], mask, mask | NO_VOICE)
    return sound, allowed


def voiceless(source: Source) -> Labelled:
    sound = whole_rows(read_sound(source.path, MUSIC_S))
    return sound, np.full(len(sound) // HOP_SAMPLES, NO_VOICE)


def synthesised_notes(source: Source) -> Labelled:
    """Bare tones, which look more like a voice than most instruments do. The name is the seed."""
    sound = synthetic_music(np.random.default_rng(int(source.path.name)))
    return sound, np.full(len(sound) // HOP_SAMPLES, NO_VOICE)


def gather(
    sources: Iterable[Source], label: Callable[[Source], Labelled | None], most_minutes: float
) -> SoundSet:
    """A seeded choice of the recordings, each scaled to the same peak."""
    shuffled, kept, left, failed = list(sources), [], most_minutes * 60 * SAMPLE_RATE_HZ, 0
    random.Random(0).shuffle(shuffled)
    for source in shuffled:
        try:
            labelled = label(source)
        except LiptraceError:
            labelled = None
        if labelled is None:
            failed += 1
            continue
        sound, allowed = labelled
        samples = (sound / (np.abs(sound).max() + 1e-9) * 25_000).astype(np.int16)
        kept.append((samples, allowed, source.path.stem, source.speaker))
        if (left := left - len(sound)) < 0:
            break
    sounds, labels, names, speakers = zip(*kept, strict=True)
    bounds = np.cumsum([0, *map(len, labels)])
    print(f"{len(kept)} kept, {failed} unusable, {bounds[-1] / 6000:.0f} minutes", flush=True)
    return SoundSet(
        np.concatenate(sounds), np.concatenate(labels), bounds, np.array(names), np.array(speakers)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("sets", nargs="*")
    arguments = parser.parse_args()
    root, aligner = arguments.sources, Aligner()
    speech = partial(spoken, aligner=aligner)
    piper_voices = sorted(root.glob("piper/*.onnx"))
    recipes = {
        "music": (sound_sets.music(root), voiceless, 70),
        "notes": ((Source(Path(str(seed))) for seed in range(90)), synthesised_notes, 12),
        "noises": (sound_sets.noises(root), voiceless, 30),
        "rooms": (sound_sets.rooms(root), voiceless, 10),
        "singing": (sound_sets.singing(root), sung, 20),
        "librispeech": (sound_sets.librispeech(root), speech, 70),
        "mini_librispeech": (sound_sets.mini_librispeech(root), speech, 240),
        "common_voice": (sound_sets.common_voice(root), speech, 260),
        "learners": (sound_sets.learners(root), partial(accented, aligner=aligner), 180),
        "an4": (sound_sets.an4(root), speech, 35),
        "commands": (sound_sets.commands(root), speech, 25),
        "wake_words": (sound_sets.wake_words(root), speech, 20),
        "english": (sound_sets.asterisk(root, "en"), speech, 20),
        "synthetic": (random_phrases(piper_voices), partial(synthesised, aligner=aligner), 36),
        "flite": (random_phrases(map(Path, FLITE_VOICES)), said_by_flite, 200),
        "german": (sound_sets.rhasspy_voice(root, "kerstin"), partial(speech, language="de"), 25),
        "dutch": (sound_sets.rhasspy_voice(root, "nathalie"), partial(speech, language="nl"), 25),
        "spanish": (sound_sets.asterisk(root, "es"), partial(speech, language="es-419"), 10),
        "french": (sound_sets.asterisk(root, "fr"), partial(speech, language="fr"), 12),
        "italian": (sound_sets.asterisk(root, "it"), partial(speech, language="it"), 15),
        "russian": (sound_sets.asterisk(root, "ru"), partial(speech, language="ru"), 12),
    }
    (folder := arguments.work / "sound-sets").mkdir(parents=True, exist_ok=True)
    for name in arguments.sets or recipes:
        print(name, end=": ")
        gather(*recipes[name]).save(folder / f"{name}.npz")


if __name__ == "__main__":
    main()
