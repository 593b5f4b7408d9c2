"""Offsets, drift, steps, speakers and repair, with one person speaking at a time."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np

import liptrace
from benchmarks import trials
from benchmarks.run import FIGURES, Row, Run, Table, share
from benchmarks.trials import LRS3, VOXCELEB2, Picture, clips, miss_ms, right, written, wrong
from liptrace.core.arrays import Floats
from testkit import programmes
from testkit.programmes import FRAME_SAMPLES, RATE_HZ, fitted, joined, with_sound
from testkit.recordings import Clip, read_clip

CLOSE_MS = 40
WRONG_SOUND_TRIALS, SPEAKER_TRIALS, TURN_TRIALS = 200, 100, 15
TEN_SECOND_PROGRAMMES, STEP_PROGRAMMES, CCA_PROGRAMMES = 20, 6, 10
CONSTANT_S = (60, 60, 60, 60, 600)
WRONG_SOUND_S = (15, 30, 60) * 7
# By how much the sound is too long, and over how many seconds.
DRIFTS = ((0.04, 60), (-0.04, 60), (0.001, 600), (0.0001, 3600))
Truth = Callable[[Floats], Floats | float]


def _strangers(run: Run) -> list[tuple[Path, Path]]:
    """The pairs of clips from different talks, in a seeded order."""
    pairs = [p for p in permutations(clips(run, LRS3), 2) if len({*map(trials.person_of, p)}) == 2]
    return [pairs[index] for index in np.random.default_rng(0).permutation(len(pairs))]


def _repair(run: Run, path: Path) -> liptrace.Repair | None:
    """None unless a copy is written."""
    with suppress(liptrace.RepairDeclined, liptrace.OutputError):
        repair = liptrace.repair_sync(path, run.scratch / "repaired.mp4", force=True)
        return repair if repair.output else None
    return None


def single_clips(run: Run) -> Table:
    misses_ms, is_worse, left_ms = [], [], []
    for path, clip, offsets_ms in trials.clip_offsets_ms(run):
        for offset_ms in offsets_ms:
            file = with_sound(run.scratch / "trial.mp4", path, clip.with_offset(offset_ms).sound)
            misses_ms.append(miss_ms(liptrace.measure_sync(file), offset_ms))
            if repair := _repair(run, file):
                is_worse.append(abs(repair.before.offset_ms - offset_ms) > abs(offset_ms))
                left_ms.append(abs(repair.after.offset_ms))
    yield FIGURES
    yield from zip(trials.OFFSET_HEADINGS, trials.right_and_wrong(run, misses_ms), strict=True)
    yield "Undetermined, on all clips", share(np.isnan(misses_ms))
    yield "Median signed error", f"{np.nanmedian(misses_ms):+.1f} ms"
    yield "Repairs written; the rest are declined or in sync", f"{len(left_ms)} of {len(misses_ms)}"
    yield "Repairs that are further from the truth than before", share(is_worse)
    yield "Largest offset left by a repair, as liptrace measures it", f"{max(left_ms):.0f} ms"


def _programme(run: Run, seed: int, seconds: float) -> tuple[Picture, Floats]:
    """The clips in a seeded order, and their sound looped to a length."""
    parts = list(clips(run, LRS3).values())
    clip = joined([parts[i] for i in np.random.default_rng(seed).permutation(len(parts))])
    video = written(run, clip.between(0, seconds), audio=None)
    return Picture(run, video), np.resize(clip.sound, round(seconds * RATE_HZ))


def wrong_sound(run: Run) -> Table:
    parts, is_measured, is_written = clips(run, LRS3), [], []
    pictures = {path: Picture(run, path) for path in parts}
    for seen, heard in _strangers(run)[:WRONG_SOUND_TRIALS]:
        result = pictures[seen].measure_with(fitted(parts[heard].sound, len(parts[seen].sound)))
        is_measured.append(result.status == "measured")
        is_written.append(is_measured[-1] and _repair(run, pictures[seen].file))
    yield "With another speaker's sound", "Result"
    yield "Clips that are given an offset", share(is_measured)
    yield "Clips that are repaired", share(is_written)
    voices, is_measured = [clip.sound for clip in clips(run, VOXCELEB2).values()], []
    for seed, seconds in enumerate(WRONG_SOUND_S):
        picture, own = _programme(run, seed, seconds)
        order = np.random.default_rng(seed).permutation(len(voices))
        sound = np.resize(np.concatenate([voices[index] for index in order]), len(own))
        is_measured.append(picture.measure_with(sound).status == "measured")
    yield "Programmes of 15 to 60 s that are given an offset", share(is_measured)


def intervals(run: Run) -> Table:
    widths_ms, overlaps, paths = [], [], run.files(VOXCELEB2)
    for path in paths:
        if whole := liptrace.measure_sync(path).interval_ms:
            widths_ms.append(whole[1] - whole[0])
        clip = read_clip(path)
        middle_s = clip.times[len(clip.times) // 2]
        halves = clip.between(0, middle_s), clip.between(middle_s, 2 * middle_s)
        if all(found := [trials.measured(run, half).interval_ms for half in halves]):
            overlaps.append(max(low for low, _ in found) <= min(high for _, high in found))
    yield FIGURES
    yield "Clips in which both halves are measured", f"{len(overlaps)} of {len(paths)}"
    yield "Those whose two intervals overlap", share(overlaps)
    yield "Median width of a whole clip's interval", f"{np.median(widths_ms):.0f} ms"


def ten_seconds(run: Run) -> Table:
    rng, parts, misses_ms, invented = np.random.default_rng(0), [*clips(run, LRS3).values()], [], []
    for _ in range(TEN_SECOND_PROGRAMMES):
        clip = joined([parts[i] for i in rng.permutation(len(parts))[:8]]).between(0, 10)
        picture = Picture(run, written(run, clip, audio=None))
        for offset_ms in rng.uniform(-600, 600, 5):
            result = picture.measure_with(clip.with_offset(offset_ms).sound)
            misses_ms.append(miss_ms(result, offset_ms))
            invented.append(result.kind in ("drift", "steps"))
    yield "", "Right", "Wrong", "Drift or steps invented"
    yield "Programmes of 10 s", right(misses_ms), wrong(misses_ms), share(invented)


def long_programmes(run: Run) -> Table:
    def followed(picture: Picture, sound: Floats, truth_ms: Truth) -> tuple[float, str]:
        result, times = picture.measure_with(sound), np.arange(0, len(sound) / RATE_HZ, 0.1)
        found_ms = result.curve.offset_ms_at(times) if result.curve else np.nan
        return np.mean(np.abs(found_ms - truth_ms(times)) <= CLOSE_MS), result.kind

    def row(name: str, kind: str, found: list[tuple[float, str]]) -> Row:
        shares, kinds = zip(*found, strict=True)
        return name, f"{min(shares):.1%}", f"{kinds.count(kind)} of {len(kinds)}"

    yield "Programmes", f"Length within {CLOSE_MS} ms, in the worst", "The right kind is reported"
    found = []
    for seed, seconds in enumerate(CONSTANT_S):
        picture, sound = _programme(run, seed, seconds)
        offset_ms = np.random.default_rng(seed).uniform(-600, 600)
        moved = programmes.with_steps(sound, [(0, offset_ms)])
        found.append(followed(picture, moved, lambda _, ms=offset_ms: ms))
    yield row("One offset, over one minute or ten", "constant", found)
    found = []
    for seed in range(20, 20 + STEP_PROGRAMMES):
        rng, (picture, sound) = np.random.default_rng(seed), _programme(run, seed, 90)
        at_s = rng.uniform(15, 25, 3).cumsum()
        sizes_ms = rng.uniform(80, 500, 3) * rng.choice((-1, 1), 3)
        moved = programmes.with_steps(sound, zip(at_s, sizes_ms, strict=True))
        found.append(followed(picture, moved, lambda t, a=at_s, s=sizes_ms: (t[:, None] >= a) @ s))
    yield row("Three steps of 80 to 500 ms, in 90 s", "steps", found)
    for longer, seconds in DRIFTS:
        picture, sound = _programme(run, 10, seconds)
        moved = fitted(programmes.resampled(sound, 1 + longer), len(sound))
        found = [followed(picture, moved, lambda times, by=longer: -1000 * by * times)]
        yield row(f"Drift of {100 * longer:+g}% over {seconds / 60:g} min", "drift", found)


def _taking_turns(first: Clip, second: Clip, is_still: bool) -> Clip:
    """Left speaks, and then right. Whoever listens repeats two frames, or mouths backwards."""
    counts = len(first.times), len(second.times)
    away = np.arange(max(counts)) // 2 % 2 if is_still else np.arange(max(counts))
    left = np.concatenate([first.frames, first.frames[::-1][away[: counts[1]] % counts[0]]])
    right = np.concatenate([second.frames[away[: counts[0]] % counts[1]][::-1], second.frames])
    return replace(joined([first, second]), frames=np.concatenate([left, right], axis=2))


def speakers(run: Run) -> Table:
    parts, is_chosen, is_blamed = clips(run, LRS3), [], []
    pairs = [(parts[first], parts[second]) for first, second in _strangers(run)]
    for trial, (heard, other) in enumerate(pairs[:SPEAKER_TRIALS]):
        both = programmes.side_by_side(*(heard, other)[:: -1 if trial % 2 else 1], heard.sound)
        faces = liptrace.find_speakers(written(run, both)).faces
        own = [face for face in faces if trials.tile_of(face.box, both) == trial % 2]
        rest = [face for face in faces if face not in own]
        best_own, best_other = (max((f.score for f in side), default=0) for side in (own, rest))
        is_chosen.append(best_own > best_other)
        is_blamed.append(any(face.speaking for face in rest))
    yield FIGURES
    yield "Both talk: the one who is heard scores higher", share(is_chosen)
    yield "Both talk: the other is said to speak at some point", share(is_blamed)
    pairs = [pair for pair in pairs if min(len(c.times) for c in pair) >= 25 * trials.LONG_CLIP_S]
    for manner in ("still", "mouthing"):
        marked = []
        for first, second in pairs[:TURN_TRIALS]:
            speaks = trials.speaking_by_tile(run, _taking_turns(first, second, manner == "still"))
            turn = (np.arange(speaks.shape[1]) >= len(first.times)).astype(int)
            marked.append([np.choose(side, speaks).mean() for side in (turn, 1 - turn)])
        for who, part in zip(("speaker", "listener"), np.mean(marked, axis=0), strict=True):
            yield f"Turns, with a {manner} listener: time that the {who} is marked", f"{part:.1%}"


def cca(run: Run) -> Table:
    """GRID has no split: dev takes the first half of its sentences, and test the second."""
    paths = run.files("av/grid/s1/*.mp4")
    half = paths[len(paths) // 2 :] if run.split == "test" else paths[: len(paths) // 2]
    rng, misses_ms, is_measured = np.random.default_rng(0), [], []

    def by_cca(video: Path, sound: Floats) -> liptrace.SyncResult:
        file = with_sound(run.scratch / "trial.mp4", video, sound)
        return liptrace.measure_sync(file, method="cca")

    for chosen in rng.permutation(half)[: 20 * CCA_PROGRAMMES].reshape(-1, 20):
        parts = [read_clip(path) for path in chosen]
        parts = [replace(c, sound=fitted(c.sound, FRAME_SAMPLES * len(c.times))) for c in parts]
        video = written(run, clip := joined(parts), audio=None)
        for offset_ms in rng.uniform(-600, 600, 2):
            misses_ms.append(miss_ms(by_cca(video, clip.with_offset(offset_ms).sound), offset_ms))
        is_measured.append(by_cca(video, joined(parts[7:] + parts[:7]).sound).status == "measured")
    yield "`--method cca`", "Result"
    yield "Right", right(misses_ms)
    yield "Wrong", wrong(misses_ms)
    yield "Median signed error", f"{np.nanmedian(misses_ms):+.1f} ms"
    yield "Given an offset, with other sentences' sound", share(is_measured)
