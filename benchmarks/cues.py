"""Lips from sound: python -m benchmarks.cues DATA --sources SOURCES --peer-python PYTHON

SOURCES is the folder of public sound that docs/cues.md lists; only its held-out parts are used.
PYTHON has PocketSphinx.
"""

import argparse
import subprocess
import sys
import wave
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import liptrace
from benchmarks.common import run_parts, share, show
from liptrace.core.arrays import Array, Floats
from liptrace.core.clock import SAMPLE_RATE_HZ
from liptrace.cues.job import estimate_lips
from liptrace.cues.rhubarb import Cue
from liptrace.cues.vq import load_lip_model
from liptrace.features.contour import DISTANCE_NAMES
from testkit import sound_sets
from testkit.sound_sets import read_sound

# The shapes, the TIMIT phones that they must be shown for, and the others that allow them.
RULES = {
    "A": ("p b m em", "pcl bcl"),
    "G": ("f v", ""),
    "EF": ("uw w ow oy", "ux uh ao aw er axr r"),
}
WITHIN_S = 0.06
NOISE_DB = 10
SHORT_LINES = 200
LONG_S = 600
LONGEST_S = 3 * 3600
PEER_S = 60
RUNS = 3
# A child's own `ru_maxrss` would start from its parent's.
MEASURED_COMMAND = r"""
import atexit, re, time
from liptrace.cli.main import main
peak_kb = lambda: re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1]
atexit.register(lambda: print(time.process_time(), peak_kb()))
main()
"""


class Mark(NamedTuple):
    """A phone or a word, as people marked it."""

    start_s: float
    end_s: float
    label: str


def read_marks(path: Path) -> list[Mark]:
    rows = map(str.split, path.read_text().splitlines())
    return [Mark(int(a) / SAMPLE_RATE_HZ, int(b) / SAMPLE_RATE_HZ, label) for a, b, label in rows]


def timit(arguments: argparse.Namespace) -> list[Path]:
    return sorted(arguments.data.glob(f"speech/{arguments.split}/timit/*.flac"))


def script_of(path: Path, scratch: Path) -> Path:
    """The sentence, without the two sample numbers before it."""
    (script := scratch / "script.txt").write_text(
        path.with_suffix(".txt").read_text().split(maxsplit=2)[2]
    )
    return script


def held_out(arguments: argparse.Namespace, kind: str) -> list[Path]:
    if not arguments.sources:
        raise SystemExit("this part needs --sources")
    return [source.path for source in getattr(sound_sets, kind)(arguments.sources, held_out=True)]


def mixed(sound: Floats, noise: Floats) -> Floats:
    return sound + noise * sound.std() / noise.std() * 10 ** (-NOISE_DB / 20)


def write_wav(path: Path, samples: Floats) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE_HZ, 0, "NONE", ""))
        file.writeframes((samples / np.abs(samples).max() * 30_000).astype(np.int16).tobytes())
    return path


def lrs3_clips(arguments: argparse.Namespace) -> list[Path]:
    return sorted(arguments.data.glob(f"av/{arguments.split}/lrs3/*"))


def noises(rng: np.random.Generator, count: int, others: list[Floats]) -> dict[str, Floats]:
    white = rng.standard_normal(count)
    pink = np.fft.irfft(np.fft.rfft(white) / np.sqrt(np.arange(count // 2 + 1) + 50), count)
    voices = [others[index] for index in rng.permutation(len(others))[:5]]
    babble = sum(np.resize(voice / voice.std(), count) for voice in voices)
    return {"white": white, "pink": pink, "babble": babble}


def opening(arguments: argparse.Namespace, scratch: Path) -> None:
    paths, rng = lrs3_clips(arguments), np.random.default_rng(0)
    sounds = [read_sound(path) for path in paths]
    paper = load_lip_model(None)
    correlations: dict[str, list[float]] = {}
    for path, sound in zip(paths, sounds, strict=True):
        features = liptrace.extract_features(path, groups=("mfcc", "lips"))
        cepstra, tracked = features["mfcc"], features["lips"][:, 0]
        loudness = cv2.GaussianBlur(np.exp(cepstra[:, :1] / 4), (1, 0), 1, sigmaY=3)
        curves = {
            "loudness alone": loudness[:, 0],
            "equation 14 alone": paper.predict(cepstra)[:, DISTANCE_NAMES.index("height_centre")],
        }
        estimates = {
            "--method vq": estimate_lips(path, method="vq"),
            "default": estimate_lips(path),
        }
        for name, noise in noises(rng, len(sound), [s for s in sounds if s is not sound]).items():
            label = f"default, {name} noise at {NOISE_DB} dB"
            estimates[label] = estimate_lips(write_wav(scratch / "noisy.wav", mixed(sound, noise)))
        for name, lips in estimates.items():
            curves[name] = np.interp(features.times, lips.times, lips["opening"])
        for name, curve in curves.items():
            is_known = np.isfinite(tracked + curve)
            r = np.corrcoef(tracked[is_known], curve[is_known])[0, 1]
            correlations.setdefault(name, []).append(np.nan_to_num(r))
    for name, values in correlations.items():
        show(f"Opening, median r of {len(paths)}: {name}", f"{np.median(values):.3f}")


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


def show_scores(label: str, paths: Sequence[Path], cues: Iterable[Sequence[Cue]]) -> None:
    scores = shape_scores(paths, cues).items()
    show(label, "  ".join("{} {:.3f} ({:.2f}, {:.2f})".format(name, *row) for name, row in scores))


def shapes(arguments: argparse.Namespace, scratch: Path) -> None:
    paths = timit(arguments)
    plain = [estimate_lips(path).cues for path in paths]
    show_scores("F1 (shown, right): the sound alone", paths, plain)
    moving = [cue for cues in plain for cue in cues if cue.shape != "X"]
    show("Cues a second of speech", f"{len(moving) / sum(c.end_s - c.start_s for c in moving):.1f}")
    # Seven sentences on, the speaker is often the same, but the words never are.
    for label, texts in (("with the script", paths), ("with a wrong script", np.roll(paths, 7))):
        pairs = zip(paths, texts, strict=True)
        estimates = [estimate_lips(path, script=script_of(text, scratch)) for path, text in pairs]
        show_scores(label, paths, (lips.cues for lips in estimates))
        marks = [read_marks(text.with_suffix(".wrd")) for text in texts]
        found = sum(len(lips.words) for lips in estimates)
        show("  words found", f"{found} of {sum(map(len, marks))}")
        if texts is paths:
            misses_s = [
                abs(word.start_s - mark.start_s)
                for lips, words in zip(estimates, marks, strict=True)
                if len(lips.words) == len(words)
                for word, mark in zip(lips.words, words, strict=True)
            ]
            show("  their starts within 50 ms", share([miss_s <= 0.05 for miss_s in misses_s]))


def noisy_shapes(arguments: argparse.Namespace, scratch: Path) -> None:
    paths, rng = timit(arguments), np.random.default_rng(0)
    sounds = [read_sound(path) for path in paths]
    recorded = {
        "music": cycle(read_sound(path, 60) for path in held_out(arguments, "music")),
        "recorded noise": cycle(map(read_sound, rng.permutation(held_out(arguments, "noises")))),
    }
    cues = defaultdict(list)
    for sound in sounds:
        backgrounds = noises(rng, len(sound), [other for other in sounds if other is not sound])
        for name, sources in recorded.items():
            whole = next(sources)
            backgrounds[name] = np.resize(np.roll(whole, rng.integers(len(whole))), len(sound))
        for name, noise in backgrounds.items():
            path = write_wav(scratch / "noisy.wav", mixed(sound, noise + 1e-9 * sound))
            cues[name].append(estimate_lips(path).cues)
    for name, each in cues.items():
        show_scores(f"F1 (shown, right): {name} at {NOISE_DB} dB", paths, each)


def curves(arguments: argparse.Namespace, scratch: Path) -> None:
    """The peak within each phone, and within phones that should leave the curve alone."""
    groups = {
        "bite": ("f v", "s z th dh t d"),
        "rounding": ("uw w", "iy ih eh ae"),
        "closure": ("m bcl pcl", "n tcl dcl kcl gcl"),
    }
    peaks = defaultdict(list)
    for path in timit(arguments):
        lips = estimate_lips(path)
        for start_s, end_s, label in read_marks(path.with_suffix(".phn")):
            within = np.linspace(start_s, end_s, 20)
            for name, pair in groups.items():
                for phones in (phones for phones in pair if label in phones.split()):
                    peaks[name, phones].append(np.interp(within, lips.times, lips[name]).max())
    for (name, phones), values in sorted(peaks.items()):
        show(f"Median peak of {name} on {phones}", f"{np.median(values):.2f} of {len(values)}")


def shapes_at(cues: Sequence[Cue], times: Floats) -> Array:
    starts_s, _, letters = zip(*cues, strict=True)
    return np.array(letters)[np.searchsorted(starts_s, times, "right") - 1]


def rest(arguments: argparse.Namespace, scratch: Path) -> None:
    sung = [
        shapes_at(cues, np.arange(interval.start_s, interval.end_s, 0.01))
        for path in held_out(arguments, "singing")
        for cues in [estimate_lips(path).cues]
        for interval in sound_sets.sung_intervals(path)
    ]
    for label, shape in (("at rest", "X"), ("with the lips shut", "A")):
        show(f"Sung time {label}, in 10 ms", share(np.concatenate(sung) == shape))
    words = (estimate_lips(path).cues for path in held_out(arguments, "commands"))
    show("One-word lines with no movement", share([{c.shape for c in w} == {"X"} for w in words]))
    for kind in ("music", "noises"):
        each = (estimate_lips(path).cues for path in held_out(arguments, kind))
        letters = [shapes_at(cues, np.arange(0, cues[-1].end_s, 0.01)) for cues in each]
        show(f"Time not at rest, in 10 ms: {kind}", share(np.concatenate(letters) != "X"))


def measure(*arguments: object) -> tuple[float, float]:
    """The processor seconds and the peak megabytes of the whole command."""
    command = [
        sys.executable,
        "-c",
        MEASURED_COMMAND,
        "cues",
        "-q",
        "--force",
        *map(str, arguments),
    ]
    processor_s, peak_kb = map(float, subprocess.check_output(command).split())
    return processor_s, peak_kb * 1.024 / 1000


def repeated_speech(arguments: argparse.Namespace, scratch: Path, length_s: int) -> Path:
    speech = np.concatenate([read_sound(path) for path in timit(arguments)])
    return write_wav(scratch / f"{length_s}.wav", np.resize(speech, length_s * SAMPLE_RATE_HZ))


def speed(arguments: argparse.Namespace, scratch: Path) -> None:
    """Ours is the whole command. The peer decodes the first `PEER_S`, and its time is scaled."""
    if not arguments.peer_python:
        raise SystemExit("this part needs --peer-python")
    long, short = (repeated_speech(arguments, scratch, length_s) for length_s in (LONG_S, PEER_S))
    (lines := scratch / "lines").mkdir()
    for number, path in zip(range(SHORT_LINES), cycle(timit(arguments))):
        write_wav(lines / f"{number}.wav", read_sound(path))
        script_of(path, scratch).rename(lines / f"{number}.txt")
    times_s = defaultdict(list)
    for _ in range(RUNS):
        times_s["ten minutes"].append(measure(long, "-o", scratch / "cues.tsv")[0])
        peer_s = subprocess.check_output(
            [arguments.peer_python, "-m", "benchmarks.cues_peer", short]
        )
        times_s["PocketSphinx"].append(float(peer_s) * LONG_S / PEER_S)
        for label, more in (("", ["--no-script"]), (" with scripts", [])):
            processor_s, _ = measure(lines, "-o", scratch / "cues", *more)
            times_s[f"{SHORT_LINES} sentences{label}"].append(processor_s)
    for label, values in times_s.items():
        show(f"Processor seconds: {label}", f"{np.median(values):.2f}")
    ratio = np.median(times_s["PocketSphinx"]) / np.median(times_s["ten minutes"])
    show("Times as fast as PocketSphinx", f"{ratio:.1f}")


def memory(arguments: argparse.Namespace, scratch: Path) -> None:
    path = repeated_speech(arguments, scratch, LONGEST_S)
    processor_s, peak_mb = measure(path, "-o", scratch / "cues.tsv")
    show("Three hours", f"{processor_s:.0f} processor seconds, {peak_mb:.0f} MB at the peak")


if __name__ == "__main__":
    run_parts(__doc__, [shapes, noisy_shapes, curves, rest, opening, speed, memory])
