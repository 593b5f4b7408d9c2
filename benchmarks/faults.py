"""Programmes with faults, and programmes without any, in which none may be found."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.random import Generator

import liptrace
from benchmarks import trials
from benchmarks.run import FIGURES, Run, Table, share
from benchmarks.trials import LISTENERS, RIGHT_MS, TRIALS, cast, measured, miss_ms, written
from testkit import faults
from testkit.programmes import FRAME_SAMPLES, RATE_HZ, fitted, joined, side_by_side
from testkit.recordings import Clip, read_clip, write_clip


def _call(run: Run, rng: Generator, shift_ms: float) -> tuple[Clip, list[float]]:
    """Two to four people take two turns each. Gives each tile's offset too."""
    people = cast(run, rng, rng.integers(2, 5))
    order = [*range(len(people))] * 2
    turns = [(tile, faults.excerpt(people[tile], rng, rng.uniform(2, 7))) for tile in order]
    offsets_ms = rng.permutation([shift_ms] + [0] * (len(people) - 1)).tolist()
    return faults.call(turns, offsets_ms, rng.choice([*LISTENERS, "mouths"])), offsets_ms


def calls(run: Run) -> Table:
    rng, is_right, is_declined, left_ms = np.random.default_rng(0), [], [], []
    for _ in range(TRIALS):
        clip, offsets_ms = _call(run, rng, rng.choice([-1, 1]) * rng.uniform(150, 500))
        video = written(run, clip)
        try:
            done = liptrace.repair_sync(video, run.scratch / "fixed.wav", force=True)
            result = done.before
        except (liptrace.RepairDeclined, liptrace.OutputError):
            done, result = None, liptrace.measure_sync(video)
        for tile, true_ms in enumerate(offsets_ms):
            own = (face for face in result.faces if trials.tile_of(face.box, clip) == tile)
            misses_ms = [face.offset_ms - true_ms for face in own if face.offset_ms is not None]
            is_right.append(max(map(abs, misses_ms), default=np.inf) <= RIGHT_MS)
        is_declined.append(done is None)
        if done:
            sound = fitted(read_clip(done.output or video).sound, len(clip.sound))
            for frames in np.split(clip.frames, len(offsets_ms), axis=2):
                left_ms.append(miss_ms(measured(run, replace(clip, frames=frames, sound=sound)), 0))
    yield FIGURES
    yield "Faces that are given the right offset", share(is_right)
    yield "Calls that `repair` declines", share(is_declined)
    yield f"Faces left over {RIGHT_MS} ms off by a repair", share(np.abs(left_ms) > RIGHT_MS)
    yield "Faces whose offset cannot be told after it", share(np.isnan(left_ms))


def _is_flagged(result: liptrace.SyncResult, start_s: float, end_s: float, true_ms: float) -> bool:
    times = np.arange(start_s, end_s, 0.04)
    is_marked = np.zeros(len(times), bool)
    for span in result.spans:
        is_right = span.offset_ms is not None and abs(span.offset_ms - true_ms) <= RIGHT_MS
        if is_right or span.state == "mismatched":
            is_marked |= (times >= span.start_s) & (times < span.end_s)
    return result.passes(trials.TOLERANCE_MS) is False and is_marked.mean() >= 0.6


def stretches(run: Run) -> Table:
    """A whole shot in half of the trials, and any 4 to 8 s of the programme in the others."""
    rng, flagged, invented = np.random.default_rng(1), {"Dubbed": [], "Silent": []}, []
    for trial in range(TRIALS):
        *shots, first, second = cast(run, rng, 6, 4)
        clip = joined(shots)
        picture = trials.Picture(run, written(run, clip, audio=None))
        start_s, seconds = rng.uniform(2, clip.times[-1] - 10), rng.uniform(4, 8)
        if trial % 2:
            start_s, seconds = len(shots[0].times) / 25, len(shots[1].times) / 25
        voice = np.resize(np.concatenate([first.sound, second.sound]), round(seconds * RATE_HZ))
        for kind, sound in (("Dubbed", voice), ("Silent", 0 * voice)):
            result = picture.measure_with(faults.replaced_sound(clip, start_s, sound).sound)
            flagged[kind].append(_is_flagged(result, start_s, start_s + seconds, np.nan))
            invented.append(result.kind != "constant")
    yield FIGURES
    for kind, hits in flagged.items():
        yield f"{kind} stretches of 4 s or more that are flagged", share(hits)
    yield "Those programmes in which a second offset is invented, or none is found", share(invented)
    rng, is_flagged, has_offset = np.random.default_rng(2), [], []
    for _ in range(TRIALS):
        shots = cast(run, rng, 4, 3)
        shots[2] = faults.excerpt(shots[2], rng, rng.uniform(2, 4))
        offset_ms = rng.choice([-1, 1]) * rng.uniform(200, 500)
        shots[2] = shots[2].with_offset(offset_ms)
        result = measured(run, joined(shots))
        ends_s = np.cumsum([len(shot.times) / 25 for shot in shots])[1:3]
        is_flagged.append(_is_flagged(result, *ends_s, offset_ms))
        has_offset.append(any(abs(ms - offset_ms) <= RIGHT_MS for ms in result.offsets_ms))
    yield "Shots of 2 to 4 s, 200 to 500 ms off, that are flagged", share(is_flagged)
    yield "Those shots that are given their own offset", share(has_offset)


def _with_cutaways(run: Run, rng: Generator) -> Clip:
    """Five shots, of which the second shows a listener and the fourth no upright face."""
    *shots, listener = [faults.excerpt(c, rng, rng.uniform(2, 7)) for c in cast(run, rng, 6)]
    away = faults.listening(listener, len(shots[1].frames), rng.choice(LISTENERS))
    scrambled = np.roll(shots[3].frames[:, ::-1], trials.TILE_PX // 2, (1, 2))
    shots[1], shots[3] = replace(shots[1], frames=away), replace(shots[3], frames=scrambled)
    return joined(shots).with_offset(rng.uniform(-300, 300))


def false_alarms(run: Run) -> Table:
    rng = np.random.default_rng(3)
    results = {
        "Untouched recordings": list(map(liptrace.measure_sync, run.files("av/{split}/*/*"))),
        "Calls": [measured(run, _call(run, rng, 0)[0]) for _ in range(TRIALS)],
        "Programmes with cutaways and listeners": [
            measured(run, _with_cutaways(run, rng)) for _ in range(TRIALS)
        ],
    }
    results["All"] = [result for found in results.values() for result in found]
    yield "With no fault", "Files with a false alarm", "Minutes"
    for kind, found in results.items():
        alarms = [one.mismatched or one.kind in ("steps", "drift") for one in found]
        yield kind, share(alarms), f"{sum(one.spans[-1].end_s for one in found) / 60:.0f}"


def _crosstalk(run: Run) -> Table:
    rng, marked = np.random.default_rng(4), []
    for _ in range(TRIALS):
        pair = cast(run, rng, 2, 4)
        count = min(len(clip.times) for clip in pair)
        voices = [clip.sound[: count * FRAME_SAMPLES] for clip in pair]
        both = side_by_side(*pair, faults.at_equal_loudness(*voices))
        for voice, speaks in zip(voices, trials.speaking_by_tile(run, both), strict=True):
            power = np.square(voice).reshape(count, -1).mean(axis=1)
            marked.append(speaks[power > power.mean() / 10].mean())
    yield "Two seen and heard at once: each one's speech that is marked", f"{np.mean(marked):.1%}"


def _doubling(run: Run) -> Table:
    rng, misses_ms, is_named = np.random.default_rng(5), [], []
    for _ in range(2 * TRIALS):
        offset_ms, delay_ms = rng.uniform(-300, 300), rng.uniform(150, 500)
        clip = joined(cast(run, rng, rng.integers(1, 3), 3)).with_offset(offset_ms)
        result = measured(run, faults.doubled(clip, delay_ms))
        misses_ms.append(miss_ms(result, offset_ms))
        is_named.append(abs((result.copy_delay_ms or 0) - delay_ms) <= 20)
    yield "Doubled sound: right", trials.right(misses_ms)
    yield "Doubled sound: wrong", trials.wrong(misses_ms)
    yield "Doubled sound: the copy's delay is given within 20 ms", share(is_named)


def _separate_sound(run: Run) -> Table:
    """The camera's own sound is off, and the recorder started sooner."""
    rng, misses_ms = np.random.default_rng(6), []
    for _ in range(TRIALS):
        before, *shots = cast(run, rng, 3, 3)
        clip = joined(shots)
        camera = written(run, clip.with_offset(rng.uniform(-300, 300)))
        recorder = write_clip(run.scratch / "recorder.wav", joined([before, clip]))
        result = liptrace.measure_sync(camera, audio=recorder)
        misses_ms.append(abs(miss_ms(result, -40 * len(before.times))))
    yield "`--audio`: the take is within 40 ms of the lips", share(np.less_equal(misses_ms, 40))
    yield "`--audio`: the largest error", f"{np.nanmax(misses_ms):.0f} ms"


def two_sounds(run: Run) -> Table:
    yield FIGURES
    for rows in (_crosstalk, _doubling, _separate_sound):
        yield from rows(run)


def calibration(run: Run) -> Table:
    """Short excerpts, of which a third have another's sound and a third are in a crowd."""
    rng, answers = np.random.default_rng(7), []
    for trial in range(15 * TRIALS):
        clip, other, *crowd = cast(run, rng, 8)
        clip, offset_ms = faults.excerpt(clip, rng, rng.uniform(1, 3)), rng.uniform(-400, 400)
        sound = clip.with_offset(offset_ms).sound
        if trial % 3 == 1:
            sound, offset_ms = np.resize(np.roll(other.sound, trial * 999), len(sound)), np.inf
        if trial % 3 == 2:
            babble = sum(np.resize(one.sound, len(sound)) for one in crowd)
            sound = faults.at_equal_loudness(sound, babble)
        if (result := measured(run, replace(clip, sound=sound))).offset_ms is not None:
            answers.append((result.confidence, miss_ms(result, offset_ms)))
    confidences, misses_ms = np.transpose(answers)
    yield "Answers with a confidence of", "Their mean confidence", "Right"
    for low, high in pairwise((0.8, 0.99, 1)):
        chosen = (confidences > low) & (confidences <= high)
        yield (
            f"{low} to {high}",
            f"{confidences[chosen].mean():.1%}",
            trials.right(misses_ms[chosen]),
        )
