"""The figures of docs/score.md: python -m benchmarks.score DATA --sources FOLDER

`generators` and `votes` need the public videos that the page lists. `votes` is a test set: run it
on finished weights, and never tune on it.
"""

import os
import random
from argparse import Namespace
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from benchmarks.common import run_parts, share, show
from benchmarks.speed import COMMAND, whole_process
from liptrace import compare_methods, score_sync
from liptrace.scoring.result import SyncScore
from testkit import poor_sync
from testkit.programmes import joined, read_square
from testkit.recordings import Clip, read_clip, write_clip

SHORTEST_FRAMES = 50
WARPS_MS = (40, 80, 160)
SMOOTHING_FRAMES = (1, 2, 4)
OTHER_VOICES = 2
PANELS = ("unmatched source", "Wav2Lip", "PC-AVS", "Diff2Lip")
PANEL_PX = 224
TIMED_CLIPS, DISTINCT_TIMED_CLIPS = 1000, 20


def real_clips(arguments: Namespace, side_px: int = 224) -> dict[Path, Clip]:
    folders = (arguments.data / "av" / arguments.split / name for name in ("lrs3", "voxceleb2"))
    clips = {path: read_square(path, side_px) for f in folders for path in sorted(f.glob("*.mp4"))}
    return {path: clip for path, clip in clips.items() if len(clip.frames) >= SHORTEST_FRAMES}


def scored(clip: Clip, scratch: Path) -> SyncScore:
    return score_sync(write_clip(scratch / "clip.mp4", clip))


def scores_of(clips: list[Clip], scratch: Path) -> np.ndarray:
    """NaN stands for no score, which fails every comparison."""
    return np.array([scored(clip, scratch).score for clip in clips], float)


def spread(scores: np.ndarray) -> str:
    low, middle, high = np.nanpercentile(scores, [5, 50, 95])
    unscored = np.isnan(scores).sum()
    return f"median {middle:.2f}, 90% from {low:.2f} to {high:.2f}; {unscored} with no score"


def scale(arguments: Namespace, scratch: Path) -> None:
    clips, chance = real_clips(arguments), random.Random(0)
    real = scores_of(list(clips.values()), scratch)
    others = []
    for path, clip in clips.items():
        # A name starts with its video's or its speaker's id.
        voices = [each.sound for p, each in clips.items() if p.stem[:11] != path.stem[:11]]
        dubs = (np.resize(voice, len(clip.sound)) for voice in chance.sample(voices, OTHER_VOICES))
        others.append(scores_of([poor_sync.dubbed(clip, sound) for sound in dubs], scratch))
    show(f"{len(real)} real clips", spread(real))
    show("with another's sound", spread(np.ravel(others)))
    show("frozen", spread(scores_of(list(map(poor_sync.frozen, clips.values())), scratch)))
    show("a real clip above itself with another's sound", share(np.ravel(real[:, None] > others)))
    show(
        "any real clip above any with another's sound",
        share(np.ravel(real > np.c_[np.ravel(others)])),
    )


def degradation(arguments: Namespace, scratch: Path) -> None:
    clips = list(real_clips(arguments).values())
    real = scores_of(clips, scratch)
    for spoil, amounts in ((poor_sync.warped, WARPS_MS), (poor_sync.smoothed, SMOOTHING_FRAMES)):
        ladder = [real, *(scores_of([spoil(c, by) for c in clips], scratch) for by in amounts)]
        falls = [after < before for before, after in pairwise(ladder)]
        for amount, scores, fell in zip(amounts, ladder[1:], falls, strict=True):
            below = f"below the last {share(fell)}, the original {share(scores < real)}"
            show(f"{spoil.__name__} by {amount}: median {np.nanmedian(scores):.2f}", below)
        show(f"{spoil.__name__}: falls at every step", share(np.all(falls, axis=0)))


def invariance(arguments: Namespace, scratch: Path) -> None:
    clips = list(real_clips(arguments).values())
    real = scores_of(clips, scratch)
    changes = {
        "repeated": lambda clip: joined([clip, clip]),
        "with 1.5 s of silence at each end": lambda clip: poor_sync.with_silence(clip, 1.5),
        "at half the size": lambda clip: poor_sync.resized(clip, 112),
        "at 30 frames a second": lambda clip: clip.at_frame_rate(30),
        "26 dB quieter": lambda clip: replace(clip, sound=clip.sound / 20),
        "with the audio 200 ms late": lambda clip: clip.with_offset(-200),
    }
    for name, change in changes.items():
        errors = scores_of(list(map(change, clips)), scratch) / real - 1
        worst = errors[np.nanargmax(abs(errors))]
        sizes = f"median {np.nanmedian(errors):+.1%}, worst {worst:+.1%}"
        show(name, f"within 10%: {share(abs(errors) <= 0.1)}; {sizes}")


def intervals(arguments: Namespace, scratch: Path) -> None:
    """Two halves of a clip should differ by no more than their intervals allow, 19 times in 20."""
    agree, widths = [], []
    for clip in real_clips(arguments).values():
        if (half_s := len(clip.frames) // 2 / 25) >= 2:
            halves = [scored(clip.between(s, s + half_s), scratch) for s in (0, half_s)]
            if all(half.interval for half in halves):
                widths += [np.ptp(half.interval) for half in halves]
                agree.append(abs(halves[0].score - halves[1].score) <= np.hypot(*widths[-2:]) / 2)
    show(f"halves agree, with a median width of {np.median(widths):.2f}", share(agree))


def sources(arguments: Namespace) -> Path:
    if not arguments.sources:
        raise SystemExit("this part needs --sources")
    return arguments.sources


def generators(arguments: Namespace, scratch: Path) -> None:
    """Every fifth of Diff2Lip's strips, cut into its panels."""
    strips = sorted(sources(arguments).glob("diff2lip/static/website_videos/id*.mp4"))[::5]
    for path in strips:
        strip = read_clip(path)
        # A white bar follows the first panel.
        starts = 0, *(strip.frames.shape[2] - PANEL_PX * count for count in (3, 2, 1))
        for name, start in zip(PANELS, starts, strict=True):
            (scratch / name).mkdir(exist_ok=True)
            frames = np.ascontiguousarray(strip.frames[:, :, start : start + PANEL_PX])
            write_clip(scratch / name / path.name, replace(strip, frames=frames))
    print(compare_methods([scratch / name for name in PANELS]))


def votes(arguments: Namespace, scratch: Path) -> None:
    folder = sources(arguments) / "adthqa"
    rows = loadmat(folder / "lip_summary.mat", squeeze_me=True)["lip_summary"]
    methods = sorted({name.lower() for name in rows[:, :2].ravel()})
    comparison = compare_methods([folder / method for method in methods])
    scores = {Path(result.path): result.score for result in comparison.results}
    agreements, by_person = [], defaultdict(list)
    for first, second, file, *counts in rows:
        pair = np.array([scores[folder / name.lower() / file] for name in (first, second)], float)
        # A tie, or a pair with no score, is a guess.
        lead = np.sign(np.nan_to_num(pair[0] - pair[1]))
        agreements.append(0.5 + lead * (counts[0] / sum(counts) - 0.5))
        by_person[file].append(agreements[-1])
    means = np.array([np.mean(own) for own in by_person.values()])
    error = means.std(ddof=1) / np.sqrt(len(means))
    print(comparison)
    show(
        f"agreement on {len(rows)} pairs", f"{np.mean(agreements):.3f} (standard error {error:.3f})"
    )
    counts = rows[:, 3:].astype(float)
    totals = counts.sum(axis=1)
    viewer = (counts * (counts - 1)).sum(axis=1) / (totals * (totals - 1))
    best = counts.max(axis=1) / totals
    show("one viewer with the others; the most possible", f"{viewer.mean():.3f}; {best.mean():.3f}")


def speed(arguments: Namespace, scratch: Path) -> None:
    """Needs a quiet machine with two cores. LIPTRACE_CLIPS sets a smaller count."""
    clips = [clip for clip in real_clips(arguments, 256).values() if len(clip.frames) >= 100]
    options = {"preset": "medium", "crf": "23"}
    files = [
        write_clip(scratch / f"{number}.mp4", clip.between(0, 4), video_options=options)
        for number, clip in enumerate(clips[:DISTINCT_TIMED_CLIPS])
    ]
    (folder := scratch / "in").mkdir()
    for number in range(count := int(os.environ.get("LIPTRACE_CLIPS", TIMED_CLIPS))):
        os.link(files[number % len(files)], folder / f"{number}.mp4")
    wall_s, processor_s, peak_mb = whole_process(*COMMAND, "score", folder, "-o", scratch / "out")
    cost = f"{wall_s:.0f} s ({processor_s:.1f} s of processor), {peak_mb:.0f} MB"
    show(f"{count} clips of 4 s at 256 px, with all outputs", cost)


if __name__ == "__main__":
    run_parts(__doc__, [scale, degradation, invariance, intervals, generators, votes, speed])
