"""Synthetic corpora whose right answers are known."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from liptrace.features.result import Column, Features
from liptrace.formats.textgrid import Interval
from liptrace.studies.utterances import Utterance

WORDS = ("bin", "lay", "place", "set")
WORD_ROWS, WORD_COUNT = 24, 5
ROW_COUNT = WORD_ROWS * WORD_COUNT
WIDTHS = {"mfcc": 13, "intensity": 6, "shape": 3, "flow": 5}
# How much of what is said each lip feature shows.
PLANTED = {"intensity": 0.0, "shape": 0.4, "flow": 1.5}
INDEPENDENT = dict.fromkeys(PLANTED, 0.0)


def wander(random, count, width):
    """Of unit variance, and with neighbouring rows alike, as in real features."""
    return 2.7 * gaussian_filter1d(random.normal(size=(count, width)), 2, axis=0, mode="wrap")


def spoken(count, *, strengths=PLANTED, seed=0, early_rows=0):
    """Yields each utterance's groups of features, and its words."""
    random = np.random.default_rng(seed)
    gestures = {word: wander(random, WORD_ROWS, 3) for word in WORDS}
    mixes = {name: np.linalg.qr(random.normal(size=(d, 3))).Q.T for name, d in WIDTHS.items()}
    for _ in range(count):
        words = random.choice(WORDS, WORD_COUNT).tolist()
        said = np.vstack([gestures[word] for word in words]) + wander(random, ROW_COUNT, 3) / 2
        groups = {
            name: strength * said @ mixes[name] + wander(random, ROW_COUNT, WIDTHS[name])
            for name, strength in {"mfcc": 2.0, **strengths}.items()
        }
        groups["mfcc"] = np.roll(groups["mfcc"], -early_rows, axis=0)
        edges_s = np.arange(WORD_COUNT + 1) * WORD_ROWS / 100
        yield groups, [Interval("words", w, *edges_s[i : i + 2]) for i, w in enumerate(words)]


def utterances(count, *, speakers=1, **settings):
    random, made = np.random.default_rng(count), []
    for index, (lips, words) in enumerate(spoken(count, **settings)):
        sound = lips.pop("mfcc")
        noisy = {0: sound + 5 * wander(random, *sound.shape)}
        hops = np.arange(ROW_COUNT)
        made.append(Utterance(f"{index}", f"s{index % speakers}", hops, sound, lips, words, noisy))
    return made


def features_of(groups, rate_hz=100):
    columns = {
        name: tuple(Column(f"{name}_{index}") for index in range(rows.shape[1]))
        for name, rows in groups.items()
    }
    return Features(np.arange(len(groups["mfcc"])) / rate_hz, groups, columns)


def save(path, groups, rate_hz=100):
    features_of(groups, rate_hz).save(path)


def save_corpus(folder, count, *, speakers=("ann", "bob"), prefix=""):
    for index, (groups, words) in enumerate(spoken(count)):
        path = folder / speakers[index % len(speakers)] / f"{index:02}.npz"
        save(path, groups)
        lines = [f"{w.start_s * 25000:.0f} {w.end_s * 25000:.0f} {prefix}{w.label}" for w in words]
        path.with_suffix(".align").write_text("\n".join(lines), encoding="utf-8")
    return folder
