"""Programmes with faults, and without: python -m benchmarks.faults DATA"""

from argparse import Namespace
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.random import Generator

import liptrace
from benchmarks.common import run_parts, share, show
from testkit import faults
from testkit.programmes import RATE_HZ, fitted, joined, read_square, side_by_side, with_sound
from testkit.recordings import Clip, read_clip, write_clip

TRIALS = 40
SIDE_PX = 192
RIGHT_MS, WRONG_MS, TOLERANCE_MS = 60, 80, 80
MANNERS = ("still", "sways", "slowly")


@cache
def _people(folder: Path) -> list[Clip]:
    """Each person's longest clip. Those not known to be in sync lose their measured offset."""
    people: dict[str, Clip] = {}
    for path in sorted([*folder.glob("lrs3/*"), *folder.glob("voxceleb2/*")]):
        clip = read_square(path, SIDE_PX)
        if path.parent.name != "lrs3":
            if (offset_ms := liptrace.measure_sync(path).offset_ms) is None:
                continue
            clip = clip.with_offset(-offset_ms)
        if len(clip.times) > len(people.get(path.stem[:11], clip).times) - 1:
            people[path.stem[:11]] = replace(clip, sound=clip.sound * 0.05 / clip.sound.std())
    return list(people.values())


def cast(arguments: Namespace, rng: Generator, count: int, least_s: float = 2.0) -> list[Clip]:
    clips = [
        c for c in _people(arguments.data / "av" / arguments.split) if len(c.times) >= 25 * least_s
    ]
    return [clips[index] for index in rng.permutation(len(clips))[:count]]


def measure(scratch: Path, clip: Clip) -> liptrace.SyncResult:
    return liptrace.measure_sync(write_clip(scratch / "trial.mp4", clip))


def is_false_alarm(result: liptrace.SyncResult) -> bool:
    return bool(result.mismatched) or result.kind in ("steps", "drift")


def is_flagged(
    result: liptrace.SyncResult, start_s: float, end_s: float, true_ms: float | None
) -> bool:
    times = np.arange(start_s, end_s, 0.04)
    is_marked = np.zeros(len(times), bool)
    for span in result.spans:
        is_right = (
            None not in (span.offset_ms, true_ms) and abs(span.offset_ms - true_ms) <= RIGHT_MS
        )
        if is_right or span.state == "mismatched":
            is_marked |= (times >= span.start_s) & (times < span.end_s)
    return result.passes(TOLERANCE_MS) is False and is_marked.mean() >= 0.6


def some_call(arguments: Namespace, rng: Generator, shift_ms: float) -> tuple[Clip, list[float]]:
    people = cast(arguments, rng, rng.integers(2, 5))
    order = [*range(len(people))] * 2
    turns = [(tile, faults.excerpt(people[tile], rng, rng.uniform(2, 7))) for tile in order]
    offsets_ms = rng.permutation([shift_ms] + [0] * (len(people) - 1)).tolist()
    return faults.call(turns, offsets_ms, rng.choice([*MANNERS, "mouths"])), offsets_ms


def tile_offsets_ms(result: liptrace.SyncResult, count: int) -> list[list[float]]:
    tiles: list[list[float]] = [[] for _ in range(count)]
    for face in result.faces:
        if face.offset_ms is not None:
            tiles[(face.box[0] + face.box[2]) // (2 * SIDE_PX)].append(face.offset_ms)
    return tiles


def calls(arguments: Namespace, scratch: Path) -> None:
    rng, right, left_off, declined = np.random.default_rng(0), [], [], []
    for _ in range(TRIALS):
        clip, offsets_ms = some_call(arguments, rng, rng.choice([-1, 1]) * rng.uniform(150, 500))
        video = write_clip(scratch / "call.mp4", clip)
        try:
            done = liptrace.repair_sync(video, scratch / "fixed.wav", force=True)
            result = done.before
        except liptrace.LiptraceError:
            done, result = None, liptrace.measure_sync(video)
        for found_ms, true_ms in zip(
            tile_offsets_ms(result, len(offsets_ms)), offsets_ms, strict=True
        ):
            right.append(bool(found_ms) and all(abs(ms - true_ms) <= RIGHT_MS for ms in found_ms))
        declined.append(done is None)
        if done:
            sound = (
                fitted(read_clip(done.output).sound, len(clip.sound)) if done.output else clip.sound
            )
            for frames in np.split(clip.frames, len(offsets_ms), axis=2):
                alone = measure(scratch, replace(clip, frames=frames, sound=sound))
                left_off.append(abs(alone.offset_ms or 0) > RIGHT_MS)
    show("calls: faces right", share(right))
    show("calls: repair declined", share(declined))
    show("calls: faces left off after repair, each tile measured alone", share(left_off))


def stretches(arguments: Namespace, scratch: Path) -> None:
    """A whole shot in half of the trials, and any 4 to 8 s of the programme in the others."""
    rng, flagged, invented = np.random.default_rng(1), {"dubbed": [], "silent": []}, []
    for trial in range(TRIALS):
        *shots, first, second = cast(arguments, rng, 6, 4)
        clip = joined(shots)
        video = write_clip(scratch / "base.mp4", clip)
        start_s = rng.uniform(2, clip.times[-1] - 10)
        seconds = rng.uniform(4, 8)
        if trial % 2:
            start_s, seconds = len(shots[0].times) / 25, len(shots[1].times) / 25
        voice = np.resize(np.concatenate([first.sound, second.sound]), round(seconds * RATE_HZ))
        for kind, sound in (("dubbed", voice), ("silent", 0 * voice)):
            spoilt = faults.replaced_sound(clip, start_s, sound).sound
            result = liptrace.measure_sync(with_sound(scratch / "trial.mp4", video, spoilt))
            flagged[kind].append(is_flagged(result, start_s, start_s + seconds, None))
            invented.append(result.kind != "constant")
    for kind, hits in flagged.items():
        show(f"{kind} stretches of 4 s or more: flagged", share(hits))
    show("those programmes: an offset invented, or none found", share(invented))


def late_shots(arguments: Namespace, scratch: Path) -> None:
    rng, flagged, with_offset = np.random.default_rng(2), [], []
    for _ in range(TRIALS):
        shots = cast(arguments, rng, 4, 3)
        shots[2] = faults.excerpt(shots[2], rng, rng.uniform(2, 4))
        offset_ms = rng.choice([-1, 1]) * rng.uniform(200, 500)
        shots[2] = shots[2].with_offset(offset_ms)
        result = measure(scratch, joined(shots))
        ends_s = np.cumsum([len(shot.times) / 25 for shot in shots])[1:3]
        flagged.append(is_flagged(result, *ends_s, offset_ms))
        with_offset.append(any(abs(ms - offset_ms) <= RIGHT_MS for ms in result.offsets_ms))
    show("shots of 2 to 4 s, 200 to 500 ms off: flagged", share(flagged))
    show("the same: given their own offset", share(with_offset))


def false_alarms(arguments: Namespace, scratch: Path) -> None:
    rng, alarms, seconds = np.random.default_rng(3), {}, 0.0
    files = sorted(arguments.data.glob(f"av/{arguments.split}/*/*"))
    results = {"untouched recordings": [liptrace.measure_sync(path) for path in files]}
    results["calls"] = [
        measure(scratch, some_call(arguments, rng, 0)[0]) for _ in range(TRIALS // 2)
    ]
    results["programmes with B-roll and listeners"] = edits = []
    for _ in range(TRIALS):
        *shots, listener = [
            faults.excerpt(c, rng, rng.uniform(2, 7)) for c in cast(arguments, rng, 6)
        ]
        away = faults.listening(listener, len(shots[1].frames), rng.choice(MANNERS))
        shots[1] = replace(shots[1], frames=away)
        shots[3] = replace(shots[3], frames=np.roll(shots[3].frames[:, ::-1], SIDE_PX // 2, (1, 2)))
        edits.append(measure(scratch, joined(shots).with_offset(rng.uniform(-300, 300))))
    for kind, found in results.items():
        alarms[kind] = [is_false_alarm(result) for result in found]
        seconds += sum(result.spans[-1].end_s for result in found)
        show(f"false alarms: {kind}", share(alarms[kind]))
    every = [alarm for own in alarms.values() for alarm in own]
    show("false alarms: all", f"{share(every)}, in {seconds / 60:.0f} minutes")


def crosstalk(arguments: Namespace, scratch: Path) -> None:
    rng, marked = np.random.default_rng(4), []
    for _ in range(TRIALS):
        pair = cast(arguments, rng, 2, 4)
        count = min(len(clip.times) for clip in pair)
        pair = [clip.between(0, count / 25) for clip in pair]
        both = side_by_side(*pair, faults.at_equal_loudness(pair[0].sound, pair[1].sound))
        speaks = np.zeros((2, count), bool)
        for face in liptrace.find_speakers(write_clip(scratch / "trial.mp4", both)).faces:
            side = speaks[int(face.box[0] + face.box[2] > 2 * SIDE_PX)]
            side[face.track.first_frame :][: len(face.track)] |= face.probability > 0.5
        for clip, side in zip(pair, speaks, strict=True):
            power = np.square(fitted(clip.sound, count * 640)).reshape(count, -1).mean(axis=1)
            marked.append(side[power > power.mean() / 10].mean())
    show("two heard at once: each one's speech that is marked", f"{np.mean(marked):.1%}")


def doubling(arguments: Namespace, scratch: Path) -> None:
    rng, misses, named = np.random.default_rng(5), [], []
    for _ in range(2 * TRIALS):
        offset_ms, delay_ms = rng.uniform(-300, 300), rng.uniform(150, 500)
        clip = joined(cast(arguments, rng, rng.integers(1, 3), 3)).with_offset(offset_ms)
        result = measure(scratch, faults.doubled(clip, delay_ms))
        misses.append(np.nan if result.offset_ms is None else abs(result.offset_ms - offset_ms))
        named.append(abs((result.copy_delay_ms or 0) - delay_ms) <= 20)
    show("doubled sound: right", share(np.less_equal(misses, RIGHT_MS)))
    show("doubled sound: wrong", share(np.greater(misses, WRONG_MS)))
    show("doubled sound: the copy is named", share(named))


def separate_sound(arguments: Namespace, scratch: Path) -> None:
    """The camera's own sound is off, and the recorder started sooner."""
    rng, misses = np.random.default_rng(6), []
    for _ in range(TRIALS):
        before, *shots = cast(arguments, rng, 3, 3)
        clip = joined(shots)
        camera = write_clip(scratch / "camera.mp4", clip.with_offset(rng.uniform(-300, 300)))
        recorder = write_clip(scratch / "recorder.wav", joined([before, clip]))
        offset_ms = liptrace.measure_sync(camera, audio=recorder).offset_ms
        misses.append(np.inf if offset_ms is None else abs(offset_ms + 40 * len(before.times)))
    show("--audio: the take within 40 ms of the lips", share(np.less_equal(misses, 40)))
    show("--audio: largest error", f"{max(misses):.0f} ms")


def calibration(arguments: Namespace, scratch: Path) -> None:
    """Short excerpts, of which a third have another's sound and a third are in a crowd."""
    rng, answers = np.random.default_rng(7), []
    for trial in range(15 * TRIALS):
        clip, other, *crowd = cast(arguments, rng, 8)
        clip, offset_ms = faults.excerpt(clip, rng, rng.uniform(1, 3)), rng.uniform(-400, 400)
        sound = clip.with_offset(offset_ms).sound
        if trial % 3 == 1:
            sound, offset_ms = np.resize(np.roll(other.sound, trial * 999), len(sound)), np.inf
        if trial % 3 == 2:
            sound = faults.at_equal_loudness(
                sound, sum(np.resize(c.sound, len(sound)) for c in crowd)
            )
        if (result := measure(scratch, replace(clip, sound=sound))).offset_ms is not None:
            answers.append((result.confidence, abs(result.offset_ms - offset_ms) <= RIGHT_MS))
    confidence, is_right = np.transpose(answers)
    for low, high in pairwise((0.8, 0.99, 1.0)):
        chosen = (confidence > low) & (confidence <= high)
        mean = f"their mean confidence is {confidence[chosen].mean():.1%}"
        show(f"answers given {low} to {high}: right", f"{share(is_right[chosen])}; {mean}")


if __name__ == "__main__":
    run_parts(
        __doc__,
        [
            calls,
            stretches,
            late_shots,
            false_alarms,
            crosstalk,
            doubling,
            separate_sound,
            calibration,
        ],
    )
