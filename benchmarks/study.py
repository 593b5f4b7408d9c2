"""The correlation study on GRID beside its paper, and its statistics against known answers."""

from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np

import liptrace
from benchmarks.run import FIGURES, Run, Table, share
from liptrace.correlate.canonical import Moments, canonical_pairs, rho_norm_over_shifts
from liptrace.studies.results import run_study
from testkit.known_statistics import MEANS, WEIGHTS, planted, principal_cosines, recovered
from testkit.synthetic_study import INDEPENDENT, utterances

PLANTED_CORRELATIONS = np.linspace(0.9, 0.1, 13)
NULL_CORPORA = 20
# Sargin et al.'s tables 1 and 2 at 16, 32 and 64 classes, with totals divided by their frames.
PAPER = {
    "log_rho_per_frame": {
        "intensity": (-25.25, -30.93, -40.50),
        "shape": (-19.60, -20.60, -22.21),
        "flow": (-18.96, -19.57, -21.44),
    },
    "correct_percent": {
        "intensity": (11.7, 7.8, 4.2),
        "shape": (18.9, 10.9, 7.6),
        "flow": (17.6, 11.6, 7.6),
    },
    "distortion": {"intensity": (None, 24.73), "shape": (None, 24.70), "flow": (None, 24.47)},
}


@cache
def _grid(run: Run) -> liptrace.Study:
    # The study's own cache would not notice a change to the code within one version.
    return liptrace.study(*run.files("av/grid/s1"), also=("modes", "parts"), cache=False)


def _shown(rows: Iterable[Mapping], digits: int, columns: Mapping[str, str]) -> Table:
    """Some columns of one of the study's tables, under new headings. Gains get their interval."""

    def cell(row: Mapping, key: str) -> object:
        if not isinstance(value := row[key], float):
            return "" if value is None else value
        if not key.endswith("gain"):
            return f"{value:z.{digits}f}"
        value, low, high = (f"{row[key + end]:z.{digits}f}" for end in ("", "_low", "_high"))
        return f"{value} ({low} to {high})"

    yield "Feature", *columns.values()
    yield from ([cell(row, key) for key in ("feature", *columns)] for row in rows)


def _beside_paper(
    rows: Iterable[Mapping], key: str, heading: str, digits: int, **controls: str
) -> Table:
    def with_paper(row: Mapping) -> Mapping:
        figures = dict(zip((16, 32, 64), PAPER[key].get(row["feature"], ()), strict=False))
        return {**row, "paper": figures.get(row["classes"])}

    columns = {"classes": "Classes", "paper": "In the paper", key: heading, **controls}
    return _shown(map(with_paper, rows), digits, columns | {"gain": "Gain"})


def conclusions(run: Run) -> Table:
    summary = _grid(run).summary
    yield (summary["corpus"],)
    yield from ((sentence,) for sentence in summary["conclusions"])


def log_rho(run: Run) -> Table:
    rows = _grid(run).tables["table1_log_rho"]
    return _beside_paper(rows, "log_rho_per_frame", "log ρ a frame", 2)


def correct(run: Run) -> Table:
    rows, control = _grid(run).tables["table1_correct"], "Guessing the commonest"
    return _beside_paper(rows, "correct_percent", "Correct, %", 1, commonest_class=control)


def distortion(run: Run) -> Table:
    rows = (row for row in _grid(run).tables["table2_distortion"] if row["classes"] == 32)
    controls = {"mean_sound": "Guessing the mean", "at_equal_dimensions": "At equal dimensions"}
    return _beside_paper(rows, "distortion", "Distortion", 2, **controls)


def correlations(run: Run) -> Table:
    tables = _grid(run).tables
    words = {row["feature"]: row for row in tables["word_similarity"]}
    columns = {
        "columns": "Dimensions",
        "rho_norm": "‖ρ‖²",
        "shuffled": "Shuffled",
        "at_equal_dimensions": "At equal dimensions",
        "peak_shift_ms": "Peaks at, ms",
        "same_word": "Matrices of one word",
        "other_words": "Of different words",
    }
    return _shown((row | words[row["feature"]] for row in tables["cca"]), 2, columns)


def words_in_noise(run: Run) -> Table:
    rows = [
        r for r in _grid(run).tables["fusion"] if r["feature"] == "intensity" or r["snr_db"] == 0
    ]
    levels = ("clean" if row["snr_db"] is None else f"{row['snr_db']} dB" for row in rows)
    columns = {
        "level": "Noise",
        "sound_alone": "Sound alone",
        "lips_alone": "Lips alone",
        "concatenated": "Concatenated",
        **{method: method.upper() for method in ("pca", "lda", "cca")},
        "cca_gain": "CCA's gain over sound",
    }
    return _shown((r | {"level": level} for r, level in zip(rows, levels, strict=True)), 1, columns)


def planted_pair() -> tuple[np.ndarray, np.ndarray]:
    """20,000 x (13, 50), with known canonical correlations behind a random mixing of each side."""
    random = np.random.default_rng(0)
    x, y = random.normal(size=(20_000, 13)), random.normal(size=(20_000, 50))
    y[:, :13] = PLANTED_CORRELATIONS * x + np.sqrt(1 - PLANTED_CORRELATIONS**2) * y[:, :13]
    return x @ random.normal(size=(13, 13)), y @ random.normal(size=(50, 50))


def refitted_over_shifts(x: np.ndarray, y: np.ndarray, shifts: Iterable[int]) -> list[float]:
    """What `rho_norm_over_shifts` gives, by one fit for each shift."""

    def refit(shift: int) -> float:
        rows = slice(max(shift, 0), len(x) + min(shift, 0))
        moments = Moments.of(x[rows], y[rows.start - shift : rows.stop - shift])
        return (canonical_pairs(moments).correlations ** 2).sum()

    return list(map(refit, shifts))


def known_answers(run: Run) -> Table:
    (x, y), shifts = planted_pair(), range(-100, 101)
    found = liptrace.CCA(13).fit(x, y).correlations_
    norms = rho_norm_over_shifts(x, y, shifts, regularization=0)
    model = liptrace.ConditionalModel(3, 2).fit(*planted(0)[:2])
    _, weights, means = recovered(model)
    yield "Against a known answer", "Largest difference"
    for name, misses in {
        "Canonical correlations, against SciPy's principal angles": found - principal_cosines(x, y),
        "The same, against statsmodels": found - run.ask_peer("cca.correlations", x, y),
        "The same, against those that were planted": found - PLANTED_CORRELATIONS,
        "‖ρ‖² over shifts, against a fit at each": norms - refitted_over_shifts(x, y, shifts),
        "The means of planted mixtures, in standard deviations": means - MEANS,
        "Their weights": weights - WEIGHTS,
    }.items():
        yield name, f"{np.abs(misses).max():.2g}"


def false_findings(_: Run) -> Table:
    gains, alike, helped = [], [], []
    for seed in range(NULL_CORPORA):
        corpus = utterances(60, strengths=INDEPENDENT, seed=seed)
        found = run_study(corpus, class_counts=[16], seed=seed)
        gains += [score.gain.is_above_zero for score in found.scores]
        alike += [each.difference.is_above_zero for each in found.words.values()]
        for each in found.fusion.results:
            helped += [(fused - each.sound_alone).is_above_zero for fused in each.fused.values()]
    yield FIGURES
    yield "Scores that are said to gain over their controls", share(gains)
    yield "Features in which a word's repeats are said to be alike", share(alike)
    yield "Fusions that are said to beat the sound alone", share(helped)
