"""Joins the trained pairs of towers into the shipped nets, and calibrates them on held-out clips.

python -m training.finish_sync DATA WORK
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import torch
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression

from liptrace.core.weights import WEIGHTS_FOLDER, calibration, network
from liptrace.features.mfcc import BAND_COUNT, POWER_FLOOR, MelSpectrogram
from liptrace.sync.clarity import Peak
from liptrace.sync.embedding import embed_lips, embed_sound
from liptrace.sync.evidence import BLOCK_S, BLOCK_STEPS, Evidence, peak_of
from liptrace.sync.offset import LAG_MS, LEAST_CONFIDENCE, RIVAL_LAGS
from liptrace.sync.signals import HOP_RATE_HZ, LIP_INPUT_WIDTH, HopSeries
from training.fitting import export, parse_arguments
from training.sounds import Surroundings
from training.sync_clips import Clip, load_clips
from training.towers import Ensemble, Pair
from training.train_sync import is_held_out

TRIALS = 6000
CROWDED_SHARE = 0.25
WRONG_SOUND_SHARE = 0.5
RIGHT_LAGS = 3
# Blocks' errors are not independent, and some speakers match less well than the average one.
TEMPERING = 0.46
ALLOWANCE_PER_BLOCK = 1.0


def save(constants: dict[str, object]) -> None:
    (WEIGHTS_FOLDER / "sync.json").write_text(json.dumps(constants, indent=1) + "\n")
    calibration.cache_clear()


@dataclass(frozen=True)
class Excerpt:
    """Part of a clip, as a file of its own would give it; `early_rows` moves its sound."""

    clip: Clip
    start_s: float = 0.0
    seconds: float = np.inf

    def lips(self, version: int = 0) -> HopSeries:
        times = self.clip.times - self.start_s
        kept = (times >= 0) & (times < self.seconds)
        return embed_lips(times[kept], self.clip.lips[version, kept])

    def sound(self, early_rows: int = 0, crowd: Surroundings | None = None) -> HopSeries:
        rows = self.clip.log_mel[round(self.start_s * 100) :][: round(min(self.seconds, 1e4) * 100)]
        if crowd:
            rows = np.log(crowd.in_a_crowd(np.exp(rows), 0) + POWER_FLOOR).astype(np.float32)
        padded = np.pad(rows, ((abs(early_rows),) * 2, (0, 0)), constant_values=-36)
        moved = padded[abs(early_rows) + early_rows :][: len(rows)]
        return embed_sound(MelSpectrogram(np.arange(len(rows)) / 100, moved, moved[:, 0])).embedding


def own_lag(clip: Clip) -> float:
    whole = Excerpt(clip)
    return peak_of(Evidence([whole.lips()], whole.sound()).total(0, 25)) - 25


def log_odds_line(clips: list[Clip], lags: list[float]) -> tuple[float, float]:
    """The gain and bias per step that turn a block's summed products into log odds."""
    sums, is_match = [], []
    for clip, lag in zip(clips, lags, strict=True):
        lips, sound = Excerpt(clip).lips(), Excerpt(clip).sound()
        steps = np.arange(lips.first, lips.stop)
        for away in (0, *range(-60, -6, 6), *range(7, 60, 6)):
            scores = Evidence([lips], sound).step_scores(
                lips, steps, np.full(len(steps), lag + away)
            )
            blocks = scores[: len(scores) // BLOCK_STEPS * BLOCK_STEPS].reshape(-1, BLOCK_STEPS)
            sums += blocks[blocks.all(1)].sum(1).tolist()
            is_match += [away == 0] * blocks.all(1).sum()
    line = LogisticRegression(class_weight="balanced").fit(np.c_[sums], is_match)
    bias = TEMPERING * line.intercept_.item() + ALLOWANCE_PER_BLOCK
    return TEMPERING * line.coef_.item(), bias / BLOCK_STEPS


def excerpt(rng: Generator, clips: list[Clip], index: int, seconds: float) -> Excerpt:
    return Excerpt(clips[index], rng.uniform(0, max(clips[index].times[-1] - seconds, 0)), seconds)


def trials(
    rng: Generator, clips: list[Clip], lags: list[float]
) -> Iterator[tuple[Peak, float, bool]]:
    """A peak; its lags from the truth, infinite for another's sound; and whether in a crowd."""
    surroundings = Surroundings(rng, [clip.log_mel for clip in clips])
    chances = np.array([clip.times[-1] ** 0.5 for clip in clips])
    for _ in range(TRIALS):
        index, other = rng.choice(len(clips), 2, False, chances / chances.sum())
        seen = excerpt(rng, clips, index, np.exp(rng.uniform(np.log(1), np.log(9))))
        is_wrong = rng.random() < WRONG_SOUND_SHARE
        heard = excerpt(rng, clips, other, seen.seconds) if is_wrong else seen
        early_rows = int(rng.integers(-60, 61))
        crowd = surroundings if rng.random() < CROWDED_SHARE else None
        evidence = Evidence([seen.lips(int(rng.random() < 0.2))], heard.sound(early_rows, crowd))
        curve = evidence.total(0, RIVAL_LAGS)
        miss = peak_of(curve) - RIVAL_LAGS - lags[index] - early_rows * HOP_RATE_HZ / 100
        yield (
            Peak.at(curve, int(curve.argmax()), len(evidence) * BLOCK_S),
            np.inf if is_wrong else miss,
            bool(crowd),
        )


def main() -> None:
    arguments = parse_arguments(__doc__, 0)
    pairs = []
    for checkpoint in sorted(arguments.work.glob("sync-*.pt")):
        pairs.append(Pair())
        pairs[-1].load_state_dict(torch.load(checkpoint))
    gains = [pair.log_gain.exp().item() / len(pairs) for pair in pairs]
    lips = Ensemble([pair.lips for pair in pairs], gains)
    sound = Ensemble([pair.sound for pair in pairs], [1.0] * len(pairs))
    export(lips, "sync_lips", torch.zeros(1, 100, LIP_INPUT_WIDTH), free_axes=(1,))
    export(sound, "sync_sound", torch.zeros(1, 100, BAND_COUNT), free_axes=(1,))
    network.cache_clear()

    constants: dict[str, object] = {"gain": 0.3, "bias": 0.0}
    save(constants)
    every_clip = load_clips(arguments.work)
    clips = [clip for clip in every_clip if is_held_out(clip)]
    gain, bias = log_odds_line(clips, [own_lag(clip) for clip in clips])
    save(constants := constants | {"gain": round(0.3 * gain, 4), "bias": round(bias, 4)})
    in_sync_ms = [own_lag(clip) * LAG_MS for clip in every_clip if clip.group.endswith("lrs3")]
    print(f"LRS3 reads {np.percentile(in_sync_ms, (10, 25, 50, 75, 90)).round()} ms")

    rng = np.random.default_rng(arguments.seed)
    peaks, misses, is_crowded = zip(
        *trials(rng, clips, [own_lag(clip) for clip in clips]), strict=True
    )
    is_right = np.abs(misses) <= RIGHT_LAGS
    model = LogisticRegression(C=10, fit_intercept=False).fit([p.signs() for p in peaks], is_right)
    sharpness = np.sqrt(np.maximum([peak.curvature for peak in peaks], 0.05))
    # Excerpts share evidence with their whole clip, so the short ones give the honest spread.
    is_short = np.array([peak.seconds <= 4 for peak in peaks])
    spread = np.percentile(np.abs(misses * sharpness)[is_right & is_short], 95) / 1.96
    found = {"confidence": model.coef_[0].round(4).tolist(), "spread": round(spread, 3)}
    save(constants | found | {"zero_ms": round(float(np.median(in_sync_ms)), 1)})

    is_told = np.array([peak.confidence >= LEAST_CONFIDENCE for peak in peaks])
    seconds, is_own = np.array([peak.seconds for peak in peaks]), np.isfinite(misses)
    for crowded, (low_s, high_s) in product((False, True), pairwise((1, 2.5, 4, 6, 10))):
        chosen = (seconds > low_s) & (seconds <= high_s) & np.equal(is_crowded, crowded)
        own = chosen & is_own
        print(
            f"{low_s} to {high_s} s{' in a crowd' * crowded}: "
            f"best peak right {is_right[own].mean():.1%}, "
            f"told right {(is_told & is_right)[own].mean():.1%}, "
            f"told wrong {(is_told & ~is_right)[own].mean():.1%}, "
            f"wrong sound told {is_told[chosen & ~is_own].mean():.1%}"
        )
    print(calibration("sync"))


if __name__ == "__main__":
    main()
