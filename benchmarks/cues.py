"""Mouth cues and lip curves from sound alone."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.io import wavfile

import liptrace
from benchmarks.lips import correlation
from benchmarks.media import write_script, write_wav
from benchmarks.run import FIGURES, Row, Run, Table, share
from benchmarks.timing import whole_process
from benchmarks.trials import LRS3
from liptrace import Cue, LipEstimate, estimate_lips
from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import SAMPLE_RATE_HZ
from liptrace.cues.vq import load_lip_model
from liptrace.features.contour import DISTANCE_NAMES
from testkit import sound_sets
from testkit.sound_sets import read_sound

TIMIT = "speech/{split}/timit/*.flac"
# The shapes, the TIMIT phones that they must be shown for, and the others that allow them.
RULES = {
    "A": ("p b m em", "pcl bcl"),
    "G": ("f v", ""),
    "EF": ("uw w ow oy", "ux uh ao aw er axr r"),
}
WITHIN_S = 0.06
NOISE_DB = 10
# Seven sentences on, the speaker is often the same, but the words never are.
WRONG_SCRIPT = 7
SHAPE_HEADINGS = ("A: p, b, m", "G: f, v", "E and F: rounded")
REST_HEADING = "X: in silence, in speech"
# The folder that holds each kind of sound in `sound_sets`.
FOLDERS = {
    "music": "free-music",
    "noises": "ESC-10",
    "singing": "turkish-makam-acapella-sections-dataset",
    "commands": "PICO-tinyML-benchmark",
}


class Mark(NamedTuple):
    """A phone or a word, as people marked it."""

    start_s: float
    end_s: float
    label: str


def read_marks(path: Path) -> list[Mark]:
    rows = map(str.split, path.read_text().splitlines())
    return [Mark(int(a) / SAMPLE_RATE_HZ, int(b) / SAMPLE_RATE_HZ, label) for a, b, label in rows]


def _held_out(run: Run, kind: str) -> list[Path]:
    sources = getattr(sound_sets, kind)(run.sources_with(FOLDERS[kind]), held_out=True)
    return [source.path for source in sources]


def _in_noise(run: Run, sound: Floats, noise: Floats) -> Path:
    mixed = sound + noise * sound.std() / noise.std() * 10 ** (-NOISE_DB / 20)
    return write_wav(run.scratch / "noisy.wav", mixed)


def _noises(rng: np.random.Generator, sound: Floats, sounds: list[Floats]) -> dict[str, Floats]:
    """As long as the sound. The babble is five of the other sounds."""
    count, others = len(sound), [other for other in sounds if other is not sound]
    white = rng.standard_normal(count)
    pink = np.fft.irfft(np.fft.rfft(white) / np.sqrt(np.arange(count // 2 + 1) + 50), count)
    voices = [others[index] for index in rng.permutation(len(others))[:5]]
    babble = sum(np.resize(voice / voice.std(), count) for voice in voices)
    return {"white noise": white, "pink noise": pink, "babble": babble}


def shape_scores(paths: Sequence[Path], cues_of_each: Iterable[Sequence[Cue]]) -> dict[str, Floats]:
    """For each rule: F1, the share of the phones that are shown, and that of the right cues."""

    def is_near(one: Cue | Mark, others: Iterable[Cue | Mark]) -> bool:
        return any(max(o.start_s - one.end_s, one.start_s - o.end_s) <= WITHIN_S for o in others)

    shown, right = defaultdict(list), defaultdict(list)
    for path, cues in zip(paths, cues_of_each, strict=True):
        phones = read_marks(path.with_suffix(".phn"))
        for shapes, (needing, allowing) in RULES.items():
            drawn = [cue for cue in cues if cue.shape in shapes]
            needed = [phone for phone in phones if phone.label in needing.split()]
            allowed = needed + [phone for phone in phones if phone.label in allowing.split()]
            shown[shapes] += [is_near(phone, drawn) for phone in needed]
            right[shapes] += [is_near(cue, allowed) for cue in drawn]
    shares = {shapes: (np.mean(shown[shapes]), np.mean(right[shapes] or 0)) for shapes in RULES}
    return {name: np.array([2 * a * b / (a + b or 1), a, b]) for name, (a, b) in shares.items()}


def _scores_row(label: str, paths: Sequence[Path], cues_of_each: Iterable[Sequence[Cue]]) -> Row:
    scores = shape_scores(paths, cues_of_each).values()
    return label, *("{:.3f} ({:.2f}, {:.2f})".format(*each) for each in scores)


def _clean_row(label: str, paths: Sequence[Path], cues_of_each: Sequence[Sequence[Cue]]) -> Row:
    """With the time at rest around the sentences and within them. Short pauses count as neither."""
    in_silence: list[bool] = []
    in_speech: list[bool] = []
    for path, cues in zip(paths, cues_of_each, strict=True):
        for start_s, end_s, phone in read_marks(path.with_suffix(".phn")):
            if phone not in ("pau", "epi"):
                is_rest = _shapes_at(cues, np.arange(start_s, end_s, 0.01)) == "X"
                (in_silence if phone == "h#" else in_speech).extend(is_rest)
    at_rest = f"{np.mean(in_silence):.0%}, {np.mean(in_speech):.1%}"
    return *_scores_row(label, paths, cues_of_each), at_rest


def _with_scripts(run: Run, shift: int) -> list[LipEstimate]:
    """Each sentence with the script of the one that many places before it."""
    paths, script = run.files(TIMIT), run.scratch / "script.txt"
    pairs = zip(paths, np.roll(paths, shift), strict=True)
    return [estimate_lips(path, script=write_script(script, text)) for path, text in pairs]


def _our_cues(path: Path) -> Sequence[Cue]:
    return estimate_lips(path).cues


def _rhubarb_cues(run: Run, wav: Path, *options: object) -> Sequence[Cue]:
    saved = run.scratch / "rhubarb.json"
    whole_process(run.rhubarb_program(), "--threads", 1, "-f", "json", "-o", saved, *options, wav)
    found = json.loads(saved.read_bytes())["mouthCues"]
    return [Cue(cue["start"], cue["end"], cue["value"]) for cue in found]


def shapes(run: Run) -> Table:
    paths = run.files(TIMIT)
    yield "F1 (shown, right)", *SHAPE_HEADINGS, REST_HEADING
    yield _clean_row("The sound alone", paths, list(map(_our_cues, paths)))
    for label, shift in (("With the script", 0), ("With another sentence's script", WRONG_SCRIPT)):
        yield _clean_row(label, paths, [lips.cues for lips in _with_scripts(run, shift)])


def rhubarb_shapes(run: Run) -> Table:
    def cues_of(path: Path, recogniser: str, has_script: bool) -> Sequence[Cue]:
        # At the recording's own level, which `write_wav` would change.
        wavfile.write(wav := run.scratch / "sentence.wav", SAMPLE_RATE_HZ, read_sound(path))
        script = ("-d", write_script(run.scratch / "script.txt", path)) if has_script else ()
        return _rhubarb_cues(run, wav, "-r", recogniser, *script)

    paths = run.files(TIMIT)
    yield "Rhubarb's F1 (shown, right)", *SHAPE_HEADINGS, REST_HEADING
    for name, recogniser in (("Default", "pocketSphinx"), ("Phonetic", "phonetic")):
        for label, has_script in (("the sound alone", False), ("with the script", True)):
            found = [cues_of(path, recogniser, has_script) for path in paths]
            yield _clean_row(f"{name} recogniser, {label}", paths, found)


def _noisy_rows(run: Run, cues_of: Callable[[Path], Sequence[Cue]]) -> Table:
    """Every call mixes the same noises into the same sentences."""
    paths, rng = run.files(TIMIT), np.random.default_rng(0)
    sounds, cues = [read_sound(path) for path in paths], defaultdict(list)
    recorded = {
        "music": cycle(read_sound(path, 60) for path in _held_out(run, "music")),
        "recorded noise": cycle(map(read_sound, rng.permutation(_held_out(run, "noises")))),
    }
    for sound in sounds:
        backgrounds = _noises(rng, sound, sounds)
        for name, sources in recorded.items():
            whole = next(sources)
            backgrounds[name] = np.resize(np.roll(whole, rng.integers(len(whole))), len(sound))
        for name, noise in backgrounds.items():
            # A stretch of a recorded noise can be wholly silent.
            cues[name].append(cues_of(_in_noise(run, sound, noise + 1e-9 * sound)))
    yield from (_scores_row(f"With {name}", paths, each) for name, each in cues.items())


def noisy_shapes(run: Run) -> Table:
    yield f"F1 (shown, right), at {NOISE_DB} dB", *SHAPE_HEADINGS
    yield from _noisy_rows(run, _our_cues)


def rhubarb_noisy_shapes(run: Run) -> Table:
    yield f"Rhubarb's F1 (shown, right), at {NOISE_DB} dB", *SHAPE_HEADINGS
    yield from _noisy_rows(run, partial(_rhubarb_cues, run))


def words(run: Run) -> Table:
    marks = [read_marks(path.with_suffix(".wrd")) for path in run.files(TIMIT)]
    own, others = (_with_scripts(run, shift) for shift in (0, WRONG_SCRIPT))
    is_near = [
        abs(word.start_s - mark.start_s) <= 0.05
        for lips, marked in zip(own, marks, strict=True)
        if len(lips.words) == len(marked)
        for word, mark in zip(lips.words, marked, strict=True)
    ]
    found, false = (sum(len(lips.words) for lips in each) for each in (own, others))
    yield FIGURES
    yield "Words of the script that are found", f"{found} of {sum(map(len, marks))}"
    yield "Words that start within 50 ms of the marked time", share(is_near)
    yield "Words of another sentence's script that are found", f"{false} of {sum(map(len, marks))}"


def curves(run: Run) -> Table:
    """The peak within each phone, and within phones that should leave the curve alone."""
    groups = {
        "bite": ("f v", "s z th dh t d"),
        "rounding": ("uw w", "iy ih eh ae"),
        "closure": ("m bcl pcl", "n tcl dcl kcl gcl"),
    }
    peaks = defaultdict(list)
    for path in run.files(TIMIT):
        lips = estimate_lips(path)
        for start_s, end_s, label in read_marks(path.with_suffix(".phn")):
            within = np.linspace(start_s, end_s, 20)
            for name, pair in groups.items():
                for phones in (phones for phones in pair if label in phones.split()):
                    peaks[phones].append(np.interp(within, lips.times, lips[name]).max())
    yield "Curve", "Its own phones", "Median peak", "Other phones", "Median peak"
    for name, pair in groups.items():
        yield f"`{name}`", *(c for one in pair for c in (one, f"{np.median(peaks[one]):.2f}"))


def _shapes_at(cues: Sequence[Cue], times: Floats) -> Array:
    starts_s, _, letters = zip(*cues, strict=True)
    return np.array(letters)[np.searchsorted(starts_s, times, "right") - 1]


def rest(run: Run) -> Table:
    def cues_of(kind: str) -> dict[Path, Sequence[Cue]]:
        return {path: estimate_lips(path).cues for path in _held_out(run, kind)}

    def part(is_counted: Array) -> str:
        return f"{is_counted.mean():.1%} of {len(is_counted) / 6000:.0f} minutes"

    sung = [
        _shapes_at(cues, np.arange(interval.start_s, interval.end_s, 0.01))
        for path, cues in cues_of("singing").items()
        for interval in sound_sets.sung_intervals(path)
    ]
    yield FIGURES
    for label, shape in (("at rest", "X"), ("with the lips shut", "A")):
        yield f"Singing: time {label}", part(np.concatenate(sung) == shape)
    is_still = [{cue.shape for cue in cues} == {"X"} for cues in cues_of("commands").values()]
    yield "One-word lines with no movement", share(is_still)
    for label, kind in (("Instrumental music", "music"), ("Noises", "noises")):
        each = (_shapes_at(c, np.arange(0, c[-1].end_s, 0.01)) for c in cues_of(kind).values())
        yield f"{label}: time not at rest", part(np.concatenate(list(each)) != "X")


def opening(run: Run) -> Table:
    paths, rng, paper = run.files(LRS3), np.random.default_rng(0), load_lip_model(None)
    sounds, correlations = [read_sound(path) for path in paths], defaultdict(list)
    for path, sound in zip(paths, sounds, strict=True):
        features = liptrace.extract_features(path, groups=("mfcc", "lips"))
        cepstra, tracked = features["mfcc"], features["lips"][:, 0]
        estimates = {"The default method": estimate_lips(path)}
        for name, noise in _noises(rng, sound, sounds).items():
            noisy = _in_noise(run, sound, noise)
            estimates[f"The same, with {name} at {NOISE_DB} dB"] = estimate_lips(noisy)
        estimates["`--method vq`"] = estimate_lips(path, method="vq")
        found = {n: np.interp(features.times, e.times, e["opening"]) for n, e in estimates.items()}
        height = paper.predict(cepstra)[:, DISTANCE_NAMES.index("height_centre")]
        loudness = cv2.GaussianBlur(np.exp(cepstra[:, :1] / 4), (1, 0), 1, sigmaY=3)[:, 0]
        found |= {"The paper's equation 14 alone": height, "Loudness alone": loudness}
        for name, curve in found.items():
            correlations[name].append(np.nan_to_num(correlation(tracked, curve)))
    yield "Estimate", "Median correlation with the tracked opening"
    yield from ((name, f"{np.median(values):.3f}") for name, values in correlations.items())
