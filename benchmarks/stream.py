"""Streams, pushed frame by frame: python -m benchmarks.stream DATA"""

import json
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.random import Generator

import liptrace
from benchmarks.common import run_parts, share, show
from benchmarks.faults import MANNERS, RIGHT_MS, TOLERANCE_MS, TRIALS, WRONG_MS, cast
from benchmarks.stream_peer import arrays_of, seconds_each
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.features.mfcc import mel_spectrogram
from liptrace.pipeline.scanner import Scan
from liptrace.pipeline.stream_sync import WINDOW_S, Alarm, current_sync
from testkit import faults
from testkit.programmes import RATE_HZ, joined, with_steps
from testkit.recordings import Clip, read_clip, write_clip
from testkit.streams import pushed

VIDEO_720P = "av/test/wild/video04.mp4"
SPEED_RUNS = 3
SPEAKING_TRIALS = 12
STEP_MS = 200
LEAD_IN_S = 1


def speed(arguments: Namespace, _scratch: Path) -> None:
    """The sound is pushed too, so `push_frame` also tells who speaks."""
    path = arguments.data / VIDEO_720P
    frames, clip = arrays_of(str(path)), read_clip(path)
    edges = np.round(np.append(clip.times, np.inf).clip(max=1e4) * clip.rate_hz).astype(int)
    ours, theirs = [], []
    for _ in range(SPEED_RUNS):
        stream = liptrace.Stream()
        for n in range(len(frames)):
            stream.push_sound(clip.sound[edges[n] : edges[n + 1]], clip.rate_hz, clip.times[n])
            ours += seconds_each(lambda n, s=stream: s.push_frame(frames[n], clip.times[n]), [n])
        if arguments.peer_python:
            command = [arguments.peer_python, "-m", "benchmarks.stream_peer", str(path)]
            theirs += json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    for name, rows in (("push_frame", ours), ("MediaPipe", theirs)):
        for clock, ms in zip(("wall", "processor"), 1000 * np.transpose(rows), strict=False):
            figures = f"{np.median(ms):.2f}, {ms.mean():.2f}, {np.percentile(ms, 99):.2f}"
            show(f"{name}, {clock} ms: median, mean, 99th percentile", figures)


def landmarks(arguments: Namespace, _scratch: Path) -> None:
    errors = []
    clips = sorted((arguments.data / "av" / arguments.split).glob("lrs3/*"))
    for path in [*clips, arguments.data / VIDEO_720P]:
        clip, stream = read_clip(path), liptrace.Stream()
        shown = [stream.push_frame(*frame) for frame in zip(clip.frames, clip.times, strict=True)]
        track = liptrace.track_faces(path, smoothing=False)[0]
        for faces, points in zip(shown[track.first_frame :], track.landmarks, strict=False):
            misses = [np.linalg.norm(f.landmarks - points, axis=1)[48:].mean() for f in faces]
            errors.append(min(misses, default=np.inf) / np.linalg.norm(points[36] - points[45]))
    median, worst = 100 * np.nanpercentile(errors, [50, 95])
    show("Lips against the file's, % of eye distance: median, 95th", f"{median:.3f}, {worst:.3f}")


def speaking(arguments: Namespace, scratch: Path) -> None:
    """Single clips, and calls of two who take turns, at an offset of up to 300 ms."""
    rng = np.random.default_rng(0)

    def call() -> Clip:
        pair = cast(arguments, rng, 2, least_s=4)
        turns = [(tile, faults.excerpt(pair[tile], rng, rng.uniform(3, 6))) for tile in (0, 1) * 2]
        return faults.call(turns, [rng.uniform(-300, 300)] * 2, rng.choice(MANNERS))

    calls = (call() for _ in range(SPEAKING_TRIALS))
    alone = (c.with_offset(rng.uniform(-300, 300)) for c in cast(arguments, rng, 100, least_s=4))
    for name, clips in (("calls", calls), ("single clips", alone)):
        pairs = [pair for clip in clips for pair in _speaking_states(clip, scratch)]
        delays_s = [
            np.append(ours[change:] == theirs[change], True).argmax() / 25
            for ours, theirs in pairs
            for change in np.flatnonzero(np.diff(theirs)) + 1
        ]
        median_s, late_s = np.percentile(delays_s, [50, 90])
        show(f"Speaking, {name}: delay in s: median, 90th", f"{median_s:.2f}, {late_s:.2f}")
        for what, frames in (("at the same moment", 0), ("at the median delay", 25 * median_s)):
            late = round(frames)
            same = np.hstack([ours[late:] == theirs[: len(ours) - late] for ours, theirs in pairs])
            show(f"  agreement with the file's, {what}", share(same.tolist()))
    people = cast(arguments, rng, 100, least_s=4)
    dubbed = (replace(a, sound=np.resize(b.sound, len(a.sound))) for a, b in pairwise(people))
    faces = (face for clip in dubbed for shown in pushed(liptrace.Stream(), clip) for face in shown)
    show("Speaking, with another's sound: frames", share([face.speaking > 0.5 for face in faces]))


def _speaking_states(clip: Clip, scratch: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each square tile, whether it speaks in each frame: as a stream, and as a file."""
    height, width = clip.frames.shape[1:3]
    live, filed = np.zeros((2, width // height, len(clip.times)), bool)
    for frame, faces in enumerate(pushed(liptrace.Stream(), clip)):
        for face in faces:
            live[sum(face.box[::2]) // (2 * height), frame] |= face.speaking > 0.5
    for one in liptrace.find_speakers(write_clip(scratch / "call.mp4", clip)).faces:
        row = filed[sum(one.box[::2]) // (2 * height), one.track.first_frame :]
        row[: len(one.track)] |= one.probability > 0.5
    return list(zip(live, filed, strict=True))


def readings(clip: Clip, from_s: float) -> Iterator[tuple[float, liptrace.SyncResult]]:
    """The verdict at each whole second from a time on, as the monitor takes it."""
    stream = liptrace.Stream()
    for frame, _ in enumerate(pushed(stream, clip), 1):
        if frame % 25 == 0 and frame / 25 > from_s:
            yield frame / 25, stream.sync()


def programme(arguments: Namespace, rng: Generator, seconds: float) -> list[Clip]:
    clips: list[Clip] = []
    while sum(len(clip.times) for clip in clips) < 25 * seconds:
        clips += cast(arguments, rng, 100)
    ends_s = np.cumsum([len(clip.times) / 25 for clip in clips])
    return clips[: int(np.searchsorted(ends_s, seconds)) + 1]


def first_offset(arguments: Namespace, _scratch: Path) -> None:
    """A still face in a quiet room starts to talk, at an offset of up to 600 ms."""
    rng, right, wrong = np.random.default_rng(1), [], []
    for _ in range(TRIALS):
        talk = faults.excerpt(cast(arguments, rng, 1, least_s=4)[0], rng, 4)
        quiet = rng.normal(0, 1e-3, LEAD_IN_S * RATE_HZ).astype(np.float32)
        waiting = replace(talk, frames=talk.frames[[0] * 25 * LEAD_IN_S], sound=quiet)
        clip = joined([waiting, talk]).with_offset(offset_ms := rng.uniform(-600, 600))
        found = (sync.offset_ms for _, sync in readings(clip, LEAD_IN_S))
        miss_ms = next((abs(ms - offset_ms) for ms in found if ms is not None), np.nan)
        right.append(miss_ms <= RIGHT_MS)
        wrong.append(miss_ms > WRONG_MS)
    show("First offset: right, within 4 s of speech", share(right))
    show("First offset: wrong", share(wrong))


def steps(arguments: Namespace, _scratch: Path) -> None:
    rng, shown, alarmed, early = np.random.default_rng(2), [], [], []
    for _ in range(TRIALS):
        step_s, step_ms = WINDOW_S - rng.uniform(0, 1), rng.choice([-1, 1]) * STEP_MS
        clip = joined(programme(arguments, rng, WINDOW_S + 6))
        clip = replace(clip, sound=with_steps(clip.sound, [(step_s, step_ms)]))
        alarm, is_shown, alarm_s = Alarm(TOLERANCE_MS, TOLERANCE_MS), False, np.inf
        for time_s, sync in readings(clip.between(0, step_s + 5), step_s - 1):
            is_shown |= abs((sync.offset_ms or np.inf) - step_ms) <= RIGHT_MS
            if alarm.update(sync):
                alarm_s = min(alarm_s, time_s)
        shown.append(is_shown)
        alarmed.append(step_s < alarm_s < np.inf)
        early.append(alarm_s <= step_s)
    show("Step of 200 ms: the new offset is shown within 5 s", share(shown))
    show("Step of 200 ms: the alarm is raised within 5 s", share(alarmed))
    show("Step of 200 ms: the alarm is raised before it", share(early))


@cache
def _tracked(clip: Clip) -> Scan:
    stream = liptrace.Stream(history=True)
    for frame in zip(clip.frames, clip.times, strict=True):
        stream.push_frame(*frame)
    return stream._scanner.recent(0, 0)


def replayed(clips: list[Clip], sound: np.ndarray) -> Scan:
    """The scan of the joined clips, each of which is tracked only once."""
    faces, first = [], 0
    people = {clip: number for number, clip in enumerate(clips)}
    for clip in clips:
        for face in _tracked(clip).faces:
            times, frame = face.track.times + first / 25, face.track.first_frame + first
            track = replace(
                face.track, id=len(faces), person=people[clip], times=times, first_frame=frame
            )
            faces.append(replace(face, track=track))
        first += len(clip.times)
    return Scan(np.arange(first) / 25, [], faces, mel_spectrogram(sound), is_smoothed=False)


def verdict_at(scan: Scan, time_s: float) -> liptrace.SyncResult:
    """What `Stream.sync` would say then."""
    whole, start_s = scan.spectrogram, time_s - WINDOW_S
    assert whole
    rows = slice(*np.searchsorted(whole.times, [start_s - DEFAULT_MAX_OFFSET_S, time_s]))
    sound = type(whole)(whole.times[rows], whole.log_mel[rows], whole.log_energy[rows])
    recent = replace(scan.between(start_s, time_s), spectrogram=sound)
    return current_sync(recent, DEFAULT_MAX_OFFSET_S)


def false_alarms(arguments: Namespace, _scratch: Path, seconds: int = 3600) -> None:
    """An hour of clips in ever new orders, with their tracks replayed."""
    clips = programme(arguments, np.random.default_rng(3), seconds)
    scan = replayed(clips, np.concatenate([clip.sound for clip in clips]))
    alarm, events, offsets_ms = Alarm(TOLERANCE_MS, TOLERANCE_MS), [], []
    for time_s in range(1, seconds + 1):
        events.append(alarm.update(sync := verdict_at(scan, time_s)))
        offsets_ms.append(np.nan if sync.offset_ms is None else sync.offset_ms)
    show(f"False alarms in {seconds} s, at a tolerance of 80 ms", events.count("out_of_tolerance"))
    show("  seconds with an offset", share(np.isfinite(offsets_ms).tolist()))
    show("  seconds with a wrong offset", share((np.abs(offsets_ms) > WRONG_MS).tolist()))


def memory(_arguments: Namespace, _scratch: Path) -> None:
    """In a process of its own, which holds nothing else."""
    command = [sys.executable, "-m", "testkit.streams", "8"]
    sizes_mb = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    show("Resident memory after each hour, MB", ", ".join(f"{mb:.1f}" for mb in sizes_mb))
    show("  the eighth against the first", f"{sizes_mb[-1] / sizes_mb[0] - 1:+.1%}")


if __name__ == "__main__":
    run_parts(__doc__, [speed, landmarks, speaking, first_offset, steps, false_alarms, memory])
