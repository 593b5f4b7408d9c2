"""Offsets, drift, steps, speakers and repair: python -m benchmarks.sync DATA"""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np

import liptrace
from benchmarks.common import run_parts, share, show
from liptrace.core.arrays import Floats
from liptrace.sync.evidence import peak_of
from testkit import programmes
from testkit.programmes import RATE_HZ, fitted, joined, read_square, with_sound
from testkit.recordings import Clip, read_clip, write_clip

RIGHT_MS, WRONG_MS, CLOSE_MS = 60, 80, 40
LONG_CLIP_S = 2.5
PARTED = 0.015


@cache
def _lrs3(folder: Path) -> dict[Path, Clip]:
    return {path: read_square(path) for path in sorted(folder.iterdir())}


def lrs3(arguments: Namespace) -> dict[Path, Clip]:
    return _lrs3(arguments.data / "av" / arguments.split / "lrs3")


def strangers(arguments: Namespace, count: int) -> list[tuple[Path, Path]]:
    """Seeded pairs of clips from different talks."""
    pairs = [(a, b) for a, b in permutations(lrs3(arguments), 2) if a.name[:11] != b.name[:11]]
    return [pairs[i] for i in np.random.default_rng(0).permutation(len(pairs))[:count]]


def miss_ms(result: liptrace.SyncResult, offset_ms: float) -> float:
    return np.nan if result.offset_ms is None else result.offset_ms - offset_ms


def single_clips(arguments: Namespace, scratch: Path) -> None:
    rng, misses, is_long, worse, left_ms = np.random.default_rng(0), [], [], [], []
    for path, clip in lrs3(arguments).items():
        for offset_ms in rng.uniform(-600, 600, 10):
            file = with_sound(scratch / "trial.mp4", path, clip.with_offset(offset_ms).sound)
            misses.append(miss_ms(liptrace.measure_sync(file), offset_ms))
            is_long.append(len(clip.times) / 25 >= LONG_CLIP_S)
            try:
                repair = liptrace.repair_sync(file, scratch / "repaired.mp4", force=True)
            except liptrace.RepairDeclined:
                continue
            if repair.output:
                worse.append(abs(repair.before.offset_ms - offset_ms) > abs(offset_ms))
                left_ms.append(abs(repair.after.offset_ms))
    sizes = np.abs(misses)
    show("single clips: right, of those of 2.5 s or more", share(sizes[is_long] <= RIGHT_MS))
    show("single clips: wrong, of all", share(sizes > WRONG_MS))
    show("single clips: undetermined, of all", share(np.isnan(sizes)))
    show("single clips: median signed error", f"{np.nanmedian(misses):.1f} ms")
    show("repairs: written", f"{len(worse)} of {len(misses)}")
    show("repairs: further from the truth than before", share(worse))
    show("repairs: largest offset left, by our measure", f"{max(left_ms):.1f} ms")


def wrong_sound(arguments: Namespace, scratch: Path) -> None:
    clips, measured, written = lrs3(arguments), [], []
    for seen, heard in strangers(arguments, 200):
        sound = fitted(clips[heard].sound, len(clips[seen].sound))
        file = with_sound(scratch / "trial.mp4", seen, sound)
        measured.append(liptrace.measure_sync(file).status == "measured")
        try:
            written.append(
                measured[-1] and liptrace.repair_sync(file, scratch / "x.mp4", force=True).output
            )
        except liptrace.RepairDeclined:
            written.append(False)
    show("wrong sound track: measured", share(measured))
    show("wrong sound track: repaired", share(written))


def intervals(arguments: Namespace, scratch: Path) -> None:
    widths, overlaps, undetermined = [], [], 0
    for path in sorted(arguments.data.glob(f"av/{arguments.split}/voxceleb2/*")):
        if whole := liptrace.measure_sync(path).interval_ms:
            widths.append(whole[1] - whole[0])
        clip = read_clip(path)
        middle_s = clip.times[len(clip.times) // 2]
        halves = [clip.between(0, middle_s), clip.between(middle_s, 2 * middle_s)]
        found = [
            liptrace.measure_sync(write_clip(scratch / "x.mp4", h)).interval_ms for h in halves
        ]
        if all(found):
            overlaps.append(max(low for low, _ in found) <= min(high for _, high in found))
        else:
            undetermined += 1
    show("intervals: halves overlap", f"{share(overlaps)}; {undetermined} with a half undetermined")
    show("intervals: median width", f"{np.median(widths):.0f} ms ({len(widths)} measured)")


def speakers(arguments: Namespace, scratch: Path) -> None:
    clips, chosen, blamed = lrs3(arguments), [], []
    for trial, (heard, other) in enumerate(strangers(arguments, 100)):
        pair = (clips[heard], clips[other])[:: -1 if trial % 2 else 1]
        file = write_clip(scratch / "x.mp4", programmes.side_by_side(*pair, clips[heard].sound))
        faces = liptrace.find_speakers(file).faces
        own = [face for face in faces if (face.box[0] + face.box[2] > 448) == trial % 2]
        rest = [face for face in faces if face not in own]
        best_own, best_other = (max((f.score for f in side), default=0) for side in (own, rest))
        chosen.append(best_own > best_other)
        blamed.append(any(face.speaking for face in rest))
    show("two faces: the speaker scores higher", share(chosen))
    show("two faces: the other is said to speak", share(blamed))


def turns(arguments: Namespace, scratch: Path) -> None:
    """Left speaks, then right. Whoever listens repeats two frames, or mouths backwards."""
    clips = lrs3(arguments)
    pairs = [(clips[a], clips[b]) for a, b in strangers(arguments, 400)]
    pairs = [pair for pair in pairs if min(len(clip.times) for clip in pair) >= 25 * LONG_CLIP_S][
        :15
    ]
    for manner in ("still", "mouthing"):
        rights = []
        for first, second in pairs:
            counts = len(first.times), len(second.times)
            away = np.arange(max(counts)) // 2 % 2 if manner == "still" else np.arange(max(counts))
            left = np.concatenate([first.frames, first.frames[::-1][away[: counts[1]] % counts[0]]])
            right = np.concatenate(
                [second.frames[away[: counts[0]] % counts[1]][::-1], second.frames]
            )
            both = joined([first, second])
            file = write_clip(
                scratch / "x.mp4", replace(both, frames=np.concatenate([left, right], 2))
            )
            speaks = np.zeros((2, len(both.times)), bool)
            for face in liptrace.find_speakers(file).faces:
                side = speaks[int(face.box[0] + face.box[2] > 448)]
                side[face.track.first_frame :][: len(face.track)] |= face.probability > 0.5
            turn = (np.arange(len(both.times)) >= counts[0]).astype(int)
            rights.append([np.choose(side, speaks).mean() for side in (turn, 1 - turn)])
        speaker, listener = np.mean(rights, axis=0)
        marked = f"the speaker {speaker:.1%} of the time, pauses included; the other {listener:.1%}"
        show(f"turns with a {manner} listener: marked as speaking", marked)


def ten_seconds(arguments: Namespace, scratch: Path) -> None:
    rng, clips, misses, invented = np.random.default_rng(0), list(lrs3(arguments).values()), [], []
    for _ in range(20):
        clip = joined([clips[i] for i in rng.permutation(len(clips))[:8]]).between(0, 10)
        video = write_clip(scratch / "base.mp4", clip)
        for offset_ms in rng.uniform(-600, 600, 5):
            file = with_sound(scratch / "trial.mp4", video, clip.with_offset(offset_ms).sound)
            result = liptrace.measure_sync(file)
            misses.append(miss_ms(result, offset_ms))
            invented.append(result.kind in ("drift", "steps"))
    show("10 s programmes: right", share(np.abs(misses) <= RIGHT_MS))
    show("10 s programmes: drift or steps invented", share(invented))


def programme(arguments: Namespace, scratch: Path, seed: int, seconds: float) -> tuple[Path, Clip]:
    """The clips in a seeded order, and their sound looped to a length."""
    clips = list(lrs3(arguments).values())
    clip = joined([clips[i] for i in np.random.default_rng(seed).permutation(len(clips))])
    sound = np.resize(clip.sound, round(seconds * RATE_HZ))
    return write_clip(scratch / "base.mp4", clip), replace(clip, sound=sound)


def follows(name: str, file: Path, truth_ms: Callable[[Floats], Floats], seconds: float) -> None:
    result, times = liptrace.measure_sync(file), np.arange(0, seconds, 0.1)
    close = (
        np.abs(result.curve.offset_ms_at(times) - truth_ms(times)) <= CLOSE_MS
        if result.curve
        else 0
    )
    account = f"{result.kind}, {len(result.segments)} segments, {result.drift_ms_per_s} ms/s"
    show(f"{name}: length within {CLOSE_MS} ms", f"{np.mean(close):.1%} ({account})")


def constant(arguments: Namespace, scratch: Path) -> None:
    for seed, seconds in enumerate((60, 60, 60, 60, 600)):
        video, clip = programme(arguments, scratch, seed, seconds)
        offset_ms = np.random.default_rng(seed).uniform(-600, 600)
        file = with_sound(scratch / "trial.mp4", video, clip.with_offset(offset_ms).sound)
        follows(f"constant over {seconds} s", file, lambda _, ms=offset_ms: ms, seconds)


def wrong_sound_for_long(arguments: Namespace, scratch: Path) -> None:
    paths = sorted(arguments.data.glob(f"av/{arguments.split}/voxceleb2/*"))
    voices, measured = [read_square(path).sound for path in paths], []
    for seed, seconds in enumerate((15, 30, 60) * 7):
        video, clip = programme(arguments, scratch, seed, seconds)
        order = np.random.default_rng(seed).permutation(len(voices))
        sound = np.resize(np.concatenate([voices[i] for i in order]), len(clip.sound))
        result = liptrace.measure_sync(with_sound(scratch / "trial.mp4", video, sound))
        measured.append(result.status == "measured")
    show("wrong sound track of 15 to 60 s: measured", share(measured))


def drifting(arguments: Namespace, scratch: Path, share_longer: float, seconds: float) -> None:
    video, clip = programme(arguments, scratch, 10, seconds)
    sound = fitted(programmes.resampled(clip.sound, 1 + share_longer), len(clip.sound))
    file = with_sound(scratch / "trial.mp4", video, sound)
    name = f"drift of {share_longer:.2%} over {seconds} s"
    follows(name, file, lambda times: -1000 * share_longer * times, seconds)


def drift(arguments: Namespace, scratch: Path) -> None:
    for share_longer, seconds in ((0.04, 60), (-0.04, 60), (0.001, 600)):
        drifting(arguments, scratch, share_longer, seconds)


def drift_over_an_hour(arguments: Namespace, scratch: Path) -> None:
    drifting(arguments, scratch, 0.0001, 3600)


def steps(arguments: Namespace, scratch: Path) -> None:
    for seed in range(20, 26):
        rng, (video, clip) = np.random.default_rng(seed), programme(arguments, scratch, seed, 90)
        at_s = rng.uniform(15, 25, 3).cumsum()
        sizes_ms = rng.uniform(80, 500, 3) * rng.choice((-1, 1), 3)
        sound = programmes.with_steps(clip.sound, zip(at_s, sizes_ms, strict=True))
        follows(
            f"steps of {sizes_ms.round()} ms",
            with_sound(scratch / "trial.mp4", video, sound),
            lambda times, at_s=at_s, sizes_ms=sizes_ms: (times[:, None] >= at_s) @ sizes_ms,
            90,
        )


def zero_against_physics(arguments: Namespace, _: Path) -> None:
    """Where lips part quickly, as at a p, b or m, the sound should swell at the same moment."""
    gaps_ms = []
    for path in lrs3(arguments):
        found = liptrace.analyze(path)
        if found.sync.offset_ms is None:
            continue
        opening = found.features["lips"][:, 0]
        swell = np.gradient(found.features["mfcc"][:, 0])
        for row in np.flatnonzero((opening[:-1] < PARTED) & (opening[1:] >= PARTED)):
            if 10 <= row < len(opening) - 11 and opening[row + 6] > 4 * PARTED:
                swell_ms = 10 * (peak_of(swell[row - 10 : row + 12]) - 10.5)
                gaps_ms.append(swell_ms + found.sync.offset_ms)
    quartiles = np.nanpercentile(gaps_ms, (25, 50, 75)).round()
    show("sound's swell after the lips part, at our offset", f"{quartiles} ms, of {len(gaps_ms)}")


def cca(arguments: Namespace, scratch: Path) -> None:
    """GRID has no split: dev takes the first half of its sentences, and test the second."""
    paths = sorted(arguments.data.glob("av/grid/s1/*.mp4"))
    half = paths[len(paths) // 2 :] if arguments.split == "test" else paths[: len(paths) // 2]
    rng, misses, measured = np.random.default_rng(0), [], []
    for chosen in rng.permutation(half)[:200].reshape(10, 20):
        clips = [read_clip(path) for path in chosen]
        clips = [replace(c, sound=fitted(c.sound, 640 * len(c.frames))) for c in clips]
        clip = joined(clips)
        video = write_clip(scratch / "base.mp4", clip)
        for offset_ms in rng.uniform(-600, 600, 2):
            file = with_sound(scratch / "trial.mp4", video, clip.with_offset(offset_ms).sound)
            misses.append(miss_ms(liptrace.measure_sync(file, method="cca"), offset_ms))
        file = with_sound(scratch / "trial.mp4", video, joined(clips[7:] + clips[:7]).sound)
        measured.append(liptrace.measure_sync(file, method="cca").status == "measured")
    show("--method cca, GRID minutes: right", share(np.abs(misses) <= RIGHT_MS))
    show("--method cca, GRID minutes: wrong", share(np.abs(misses) > WRONG_MS))
    show("--method cca, GRID minutes: median signed error", f"{np.nanmedian(misses):.1f} ms")
    show("--method cca, other sentences' sound: measured", share(measured))


if __name__ == "__main__":
    short = [
        single_clips,
        wrong_sound,
        intervals,
        speakers,
        turns,
        ten_seconds,
        zero_against_physics,
    ]
    run_parts(
        __doc__, [*short, wrong_sound_for_long, constant, drift, steps, cca, drift_over_an_hour]
    )
