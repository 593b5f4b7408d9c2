"""CCA, the conditional model and the study: python -m benchmarks.study DATA --peer-python PATH

The peers' Python needs scikit-learn, statsmodels and cca-zoo. Times are processor seconds.
"""

import json
import subprocess
import time
from argparse import Namespace
from pathlib import Path

import numpy as np

from benchmarks.common import run_parts, share, show
from benchmarks.study_peer import processor_s
from liptrace.correlate.canonical import Moments, canonical_pairs, rho_norm_over_shifts
from liptrace.correlate.cca import CCA
from liptrace.correlate.conditional import ConditionalModel
from liptrace.media.probe import probe
from liptrace.studies.fusion import compare_fusions
from liptrace.studies.inputs import find_corpus_files
from liptrace.studies.job import study
from liptrace.studies.loading import EXTRA_FEATURES
from liptrace.studies.noise import SNRS_DB, approximate_mfcc_in_noise
from liptrace.studies.results import run_study
from testkit.known_statistics import MEANS, WEIGHTS, planted, principal_cosines, recovered
from testkit.synthetic_study import INDEPENDENT, features_of, utterances

ROUNDS = 3
PLANTED_CORRELATIONS = np.linspace(0.9, 0.1, 13)
NULL_CORPORA = 20
SHOWN_TABLES = ("picks", "cca", "table1_log_rho", "table1_correct", "table2_distortion")


def planted_pair() -> tuple[np.ndarray, np.ndarray]:
    """20,000 x (13, 50), with known canonical correlations behind a random mixing of each side."""
    random = np.random.default_rng(0)
    x, y = random.normal(size=(20_000, 13)), random.normal(size=(20_000, 50))
    y[:, :13] = PLANTED_CORRELATIONS * x + np.sqrt(1 - PLANTED_CORRELATIONS**2) * y[:, :13]
    return x @ random.normal(size=(13, 13)), y @ random.normal(size=(50, 50))


def cca(arguments: Namespace, scratch: Path) -> None:
    if not arguments.peer_python:
        raise SystemExit("this part needs --peer-python")
    x, y = planted_pair()
    np.savez(scratch / "pair.npz", x=x, y=y)
    command = [arguments.peer_python, "-m", "benchmarks.study_peer", scratch / "pair.npz"]
    found, rounds_s, peers = CCA(13).fit(x, y).correlations_, [], []
    for _ in range(ROUNDS):
        rounds_s += [processor_s(lambda: CCA(13).fit(x, y)) for _ in range(5)]
        peers.append(json.loads(subprocess.run(command, capture_output=True, check=True).stdout))
    others = {"SciPy's angles": principal_cosines(x, y), "statsmodels": peers[0]["correlations"]}
    for name, correlations in others.items():
        show(f"CCA against {name}, largest difference", f"{np.abs(found - correlations).max():.1e}")
    ours_s = np.median(rounds_s)
    show("CCA, one fit", f"{1000 * ours_s:.1f} ms")
    for name in peers[0]["seconds"]:
        theirs_s = np.median([peer["seconds"][name] for peer in peers])
        show(f"  {name}", f"{1000 * theirs_s:.1f} ms, {theirs_s / ours_s:.1f}x ours")


def shifts(_: Namespace, __: Path) -> None:
    (x, y), steps, norms = planted_pair(), range(-100, 101), {}

    def refit(shift: int) -> float:
        rows = slice(max(shift, 0), len(x) + min(shift, 0))
        moments = Moments.of(x[rows], y[rows.start - shift : rows.stop - shift])
        return (canonical_pairs(moments).correlations ** 2).sum()

    tasks = (
        lambda: norms.update(ours=rho_norm_over_shifts(x, y, steps, regularization=0)),
        lambda: norms.update(refitted=[refit(shift) for shift in steps]),
    )
    ours_s, refit_s = np.median([list(map(processor_s, tasks)) for _ in range(ROUNDS)], axis=0)
    show("‖ρ‖² over 201 shifts", f"{1000 * ours_s:.0f} ms, {refit_s / ours_s:.1f}x refitting")
    show("  largest difference", f"{np.abs(norms['ours'] - norms['refitted']).max():.1e}")


def known(_: Namespace, __: Path) -> None:
    misses = CCA().fit(*planted_pair()).correlations_ - PLANTED_CORRELATIONS
    show("planted correlations, largest error", f"{np.abs(misses).max():.3f}")
    model = ConditionalModel(3, 2).fit(*planted(0)[:2])
    _, weights, means = recovered(model)
    x, y, _, truth = planted(1)
    show("planted mixtures, means", f"{np.abs(means - MEANS).max():.3f} sd")
    show("  weights", f"{np.abs(weights - WEIGHTS).max():.3f}")
    show("  held-out log ρ under the true model's", f"{truth.mean() - model.score(x, y):.4f} a row")
    gains, alike, helped = [], [], []
    for seed in range(NULL_CORPORA):
        corpus = utterances(60, strengths=INDEPENDENT, seed=seed)
        found = run_study(corpus, class_counts=[16], seed=seed)
        gains += [score.gain.is_above_zero for score in found.scores]
        alike += [each.difference.is_above_zero for each in found.words.values()]
        for each in found.fusion.results:
            helped += [(fused - each.sound_alone).is_above_zero for fused in each.fused.values()]
    show("independent data: clear gains over the controls", share(gains))
    show("  repeats clearly alike", share(alike))
    show("  fusion clearly better than sound", share(helped))


def grid(arguments: Namespace, scratch: Path) -> None:
    folder = arguments.data / "av/grid/s1"
    files = find_corpus_files(folder, None)
    duration_s = sum(probe(file.path).duration_s for file in files)
    study(folder, also=EXTRA_FEATURES, class_counts=[])  # This caches the features alone.
    wall_s, used_s = time.perf_counter(), time.process_time()
    found = study(folder, scratch, also=EXTRA_FEATURES)
    wall_s, used_s = time.perf_counter() - wall_s, time.process_time() - used_s
    part = f"{used_s / duration_s:.3f} of the recordings' {duration_s:.0f} s"
    show("the whole study from cached features", f"{used_s:.1f} s ({wall_s:.1f} s wall), {part}")
    print(found.summary["corpus"], *found.summary["conclusions"], sep="\n")
    for name in (*SHOWN_TABLES, "word_similarity", "fusion"):
        print(f"\n{name}\n{(scratch / f'{name}.csv').read_text(encoding='utf-8')}")


def steadiness(arguments: Namespace, _: Path) -> None:
    """What on GRID depends on the seed, and on approximating the noise for saved features."""
    folder = arguments.data / "av/grid/s1"
    for seed in (1, 2):
        found = study(folder, also=EXTRA_FEATURES, seed=seed)
        print(f"seed {seed}", *found.summary["conclusions"], sep="\n  ")
        for criterion, classes, *choices in found.results.picks:
            show(f"  {criterion} {classes or ''}", " | ".join(map(str, choices)))
    halves = found.results.halves
    for each in (*halves.train.utterances, *halves.test.utterances):
        each.noisy_sound.update(
            approximate_mfcc_in_noise(features_of({"mfcc": each.sound}), SNRS_DB)
        )
    approximate = compare_fusions(halves, seed).results
    for real, near in zip(found.results.fusion.results, approximate, strict=True):
        if real.feature == "intensity" and real.snr_db is not None:
            alone, fused = (
                near.sound_alone - real.sound_alone,
                near.fused["lda"] - real.fused["lda"],
            )
            changes = f"sound alone {alone.value:+.1f} points, LDA {fused.value:+.1f}"
            show(f"approximate noise at {real.snr_db} dB", changes)


if __name__ == "__main__":
    run_parts(__doc__, [cca, shifts, known, grid, steadiness])
