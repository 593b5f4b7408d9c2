"""The lip-sync score: its agreement with viewers, its scale, and what moves it."""

import random
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from benchmarks import trials
from benchmarks.run import FIGURES, Missing, Run, Table, share
from liptrace import MethodComparison, SyncScore, compare_methods, score_sync
from liptrace.core.arrays import Floats
from liptrace.scoring.tables import cells
from testkit import poor_sync
from testkit.programmes import joined
from testkit.recordings import Clip, read_clip, write_clip

SHORTEST_FRAMES = 50
WARPS_MS = (40, 80, 160)
SMOOTHING_FRAMES = (1, 2, 4)
OTHER_VOICES = 2
GENERATORS = ("Wav2Lip", "MakeItTalk", "AD-NeRF", "DFA-NeRF")
STRIPS = "diff2lip/static/website_videos"
PANELS = ("The unmatched source", "Wav2Lip", "PC-AVS", "Diff2Lip")
PANEL_PX = 224


@cache
def _adth_qa(run: Run) -> tuple[Path, np.ndarray, MethodComparison]:
    """Its folder, its votes and its scores. Nothing may be tuned on it, so `dev` leaves it out."""
    if run.split != "test":
        raise Missing("--split test")
    folder = run.sources_with("adthqa") / "adthqa"
    rows = loadmat(folder / "lip_summary.mat", squeeze_me=True)["lip_summary"]
    methods = {name: folder / name.lower().replace("-", "") for name in GENERATORS}
    return folder, rows, compare_methods(methods)


def votes(run: Run) -> Table:
    folder, rows, comparison = _adth_qa(run)
    scores = {Path(result.path): result.score for result in comparison.results}
    by_person = defaultdict(list)
    for first, second, file, *counts in rows:
        pair = np.array([scores[folder / name.lower() / file] for name in (first, second)], float)
        # A tie, or a pair with no score, is a guess.
        lead = np.sign(np.nan_to_num(pair[0] - pair[1]))
        by_person[file].append(0.5 + lead * (counts[0] / sum(counts) - 0.5))
    means = [np.mean(own) for own in by_person.values()]
    agreement, error = np.hstack([*by_person.values()]).mean(), np.std(means, ddof=1)
    counts = rows[:, 3:].astype(float)
    totals = counts.sum(axis=1)
    viewer = (counts * (counts - 1)).sum(axis=1) / (totals * (totals - 1))
    yield "Judge", f"Agreement, over {len(rows)} pairs"
    yield "The score", f"{agreement:.3f}, with a standard error of {error / len(means) ** 0.5:.3f}"
    yield "One viewer, against the others", f"{viewer.mean():.3f}"
    yield "The majority, which is the most possible", f"{(counts.max(axis=1) / totals).mean():.3f}"


def voted_generators(run: Run) -> Table:
    yield from cells(_adth_qa(run)[2])


def sample_strips(run: Run) -> Table:
    """Every fifth of Diff2Lip's strips, cut into its panels."""
    for path in sorted(run.sources_with(STRIPS).glob(f"{STRIPS}/id*.mp4"))[::5]:
        strip = read_clip(path)
        # A white bar follows the first panel.
        starts = 0, *(strip.frames.shape[2] - PANEL_PX * count for count in (3, 2, 1))
        for name, start in zip(PANELS, starts, strict=True):
            (run.scratch / name).mkdir(exist_ok=True)
            frames = strip.frames[:, :, start : start + PANEL_PX]
            write_clip(run.scratch / name / path.name, replace(strip, frames=frames))
    yield from cells(compare_methods([run.scratch / name for name in PANELS]))


def _clips(run: Run) -> dict[Path, Clip]:
    found = trials.clips(run, trials.LRS3, trials.VOXCELEB2)
    return {path: clip for path, clip in found.items() if len(clip.times) >= SHORTEST_FRAMES}


def _scored(run: Run, clip: Clip) -> SyncScore:
    return score_sync(trials.written(run, clip))


def _scores(run: Run, clips: Iterable[Clip]) -> Floats:
    """NaN stands for no score, which fails every comparison."""
    return np.array([_scored(run, clip).score for clip in clips], float)


@cache
def _real_scores(run: Run) -> Floats:
    return _scores(run, _clips(run).values())


def scale(run: Run) -> Table:
    def spread(scores: Floats) -> str:
        text = "{1:z.2f} ({0:z.2f} to {2:z.2f})".format(*np.nanpercentile(scores, [5, 50, 95]))
        return f"{text}; {np.isnan(scores).sum()} of {scores.size} have none"

    clips, real, chance, others = _clips(run), _real_scores(run), random.Random(0), []
    for path, clip in clips.items():
        voices = [
            c.sound for p, c in clips.items() if trials.person_of(p) != trials.person_of(path)
        ]
        dubs = (np.resize(voice, len(clip.sound)) for voice in chance.sample(voices, OTHER_VOICES))
        others.append(_scores(run, (poor_sync.dubbed(clip, sound) for sound in dubs)))
    dubbed = np.array(others)
    yield FIGURES
    yield "Real clips: the median score, and the middle 90%", spread(real)
    yield "With another person's sound", spread(dubbed)
    yield "Frozen", spread(_scores(run, map(poor_sync.frozen, clips.values())))
    above_own, above_any = real[:, None] > dubbed, real[:, None] > dubbed.ravel()
    yield "A real clip scores above itself with another's sound", share(above_own.ravel())
    yield "A real clip scores above any clip with another's sound", share(above_any.ravel())
    agree, widths = [], []
    for clip in clips.values():
        if (half_s := len(clip.times) // 2 / 25) >= 2:
            halves = [_scored(run, clip.between(s, s + half_s)) for s in (0, half_s)]
            if all(half.interval for half in halves):
                widths += [np.ptp(half.interval) for half in halves]
                agree.append(abs(halves[0].score - halves[1].score) <= np.hypot(*widths[-2:]) / 2)
    yield "A clip's two halves differ by no more than their intervals allow", share(agree)
    yield "The median width of those intervals", f"{np.median(widths):.2f}"


def degradation(run: Run) -> Table:
    yield "Change", "Median score", "Lower than the step before"
    for name, unit, spoil, amounts in (
        ("Sound warped", "ms", poor_sync.warped, WARPS_MS),
        ("Picture smoothed", "frames", poor_sync.smoothed, SMOOTHING_FRAMES),
    ):
        ladder = [_scores(run, (spoil(c, by) for c in _clips(run).values())) for by in amounts]
        falls = [after < before for before, after in pairwise([_real_scores(run), *ladder])]
        for amount, scores, fell in zip(amounts, ladder, falls, strict=True):
            yield f"{name}, {unit}: {amount}", f"{np.nanmedian(scores):.2f}", share(fell)
        yield f"{name}: at every step", "", share(np.all(falls, axis=0))


def invariance(run: Run) -> Table:
    yield "Change", "Clips within 10%", "Median change", "Largest change"
    for name, change in {
        "Played twice": lambda clip: joined([clip, clip]),
        "1.5 s of silence added at each end": lambda clip: poor_sync.with_silence(clip, 1.5),
        "Half the size": lambda clip: poor_sync.resized(clip, 112),
        "30 frames a second, by repeating frames": lambda clip: clip.at_frame_rate(30),
        "26 dB quieter": lambda clip: replace(clip, sound=clip.sound / 20),
        "The audio 200 ms late": lambda clip: clip.with_offset(-200),
    }.items():
        errors = _scores(run, map(change, _clips(run).values())) / _real_scores(run) - 1
        sizes = np.nanmedian(errors), errors[np.nanargmax(abs(errors))]
        yield name, share(abs(errors) <= 0.1), *(f"{size:+z.1%}" for size in sizes)
