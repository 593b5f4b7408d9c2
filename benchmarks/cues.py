"""Lips from sound: python -m benchmarks.cues DATA --peer-python PYTHON_WITH_POCKETSPHINX"""

import argparse
import subprocess
import sys
import wave
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

import liptrace
from benchmarks.common import run_parts, share, show
from liptrace.core.arrays import Floats
from liptrace.core.clock import SAMPLE_RATE_HZ
from liptrace.correlate.conditional import ConditionalModel
from liptrace.cues.job import SHIPPED_VQ_MODEL, estimate_lips
from liptrace.features.contour import DISTANCE_NAMES
from liptrace.formats.alignment import read_words
from training.cue_teacher import read_sound
from training.sounds import synthetic_music

SHUT_WORDS = ("bin", "blue", "by", "place", "please")
OPEN_WORDS = ("a", "e", "i", "o", "r")
WITHIN_S = 0.08
NOISE_DB = 10
LONG_S = 600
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
    paper = ConditionalModel.load(SHIPPED_VQ_MODEL)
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
            noisy = sound + noise * sound.std() / noise.std() * 10 ** (-NOISE_DB / 20)
            label = f"default, {name} noise at {NOISE_DB} dB"
            estimates[label] = estimate_lips(write_wav(scratch / "noisy.wav", noisy))
        for name, lips in estimates.items():
            curves[name] = np.interp(features.times, lips.times, lips["opening"])
        for name, curve in curves.items():
            is_known = np.isfinite(tracked + curve)
            r = np.corrcoef(tracked[is_known], curve[is_known])[0, 1]
            correlations.setdefault(name, []).append(np.nan_to_num(r))
    for name, values in correlations.items():
        show(f"Opening, median r of {len(paths)}: {name}", f"{np.median(values):.3f}")


def closures(arguments: argparse.Namespace, scratch: Path) -> None:
    hits: dict[str, list[bool]] = {word: [] for word in SHUT_WORDS + OPEN_WORDS}
    shut_s: Counter[bool] = Counter()
    for alignment in sorted(arguments.data.glob("av/grid/s1/*.align")):
        cues = estimate_lips(alignment.with_suffix(".mp4")).cues
        for start_s, end_s, shape in cues:
            shut_s[shape == "A"] += (end_s - start_s) * (shape != "X")
        for word in read_words(alignment):
            if word.label in hits:
                at_s, reach_s = word.start_s, WITHIN_S
                if word.label in OPEN_WORDS:
                    at_s, reach_s = (word.start_s + word.end_s) / 2, 0
                near = (c for c in cues if c.start_s - reach_s <= at_s <= c.end_s + reach_s)
                hits[word.label].append(any(cue.shape == "A" for cue in near))
    for figure, words in (("near the onsets", SHUT_WORDS), ("at the midpoints", OPEN_WORDS)):
        show(f"A {figure} of {', '.join(words)}", share([h for w in words for h in hits[w]]))
        for word in words:
            show(f"  {word}", share(hits[word]))
    show("A, as a share of the time not at rest", f"{shut_s[True] / shut_s.total():.1%}")


def rest(arguments: argparse.Namespace, scratch: Path) -> None:
    rng = np.random.default_rng(1234)
    music = np.concatenate([synthetic_music(rng) for _ in range(15)])
    cues = estimate_lips(write_wav(scratch / "music.wav", music)).cues
    resting_s = sum(cue.end_s - cue.start_s for cue in cues if cue.shape == "X")
    show("At rest, in two minutes of synthetic music", f"{resting_s / cues[-1].end_s:.1%}")


def speed(arguments: argparse.Namespace, scratch: Path) -> None:
    """Ours is the whole command. The peer decodes the first `PEER_S`, and its time is scaled."""
    if not arguments.peer_python:
        raise SystemExit("this part needs --peer-python")
    speech = np.concatenate([read_sound(path) for path in lrs3_clips(arguments)])
    long, short = (
        write_wav(scratch / f"{length_s}.wav", np.resize(speech, length_s * SAMPLE_RATE_HZ))
        for length_s in (LONG_S, PEER_S)
    )
    ours_s, peer_s, peaks_mb = [], [], []
    for _ in range(RUNS):
        ours = subprocess.run(
            [sys.executable, "-c", MEASURED_COMMAND, "cues", long, "-qo", scratch / "cues.tsv"],
            capture_output=True,
            check=True,
        )
        processor_s, peak_kb = map(float, ours.stdout.split())
        ours_s.append(processor_s)
        peaks_mb.append(peak_kb * 1.024 / 1000)
        command = [arguments.peer_python, "-m", "benchmarks.cues_peer", short]
        peer_s.append(float(subprocess.check_output(command)) * LONG_S / PEER_S)
    show("Ten minutes: processor seconds, the whole command", f"{np.median(ours_s):.2f}")
    show(f"PocketSphinx, scaled from {PEER_S} s", f"{np.median(peer_s):.1f}")
    show("Times as fast", f"{np.median(peer_s) / np.median(ours_s):.1f}")
    show("Peak memory, MB", f"{max(peaks_mb):.0f}")


if __name__ == "__main__":
    run_parts(__doc__, [opening, closures, rest, speed])
