"""Time and memory beside MediaPipe: python -m benchmarks.speed DATA --peer-python PYTHON"""

import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import numpy as np

import liptrace
from benchmarks.common import ask_peer, run_parts, show
from benchmarks.peer import decoded
from liptrace.media.decode import Decoder
from liptrace.media.probe import probe
from tests.programmes import RATE_HZ, fitted, with_sound

RUNS = 3
COMMAND = (sys.executable, "-m", "liptrace")
Timer = Callable[[], tuple[float, float]]


def in_python(work: Callable[[Path], object], paths: list[Path]) -> Timer:
    def timer() -> tuple[float, float]:
        wall_s, processor_s = time.perf_counter(), time.process_time()
        for path in paths:
            work(path)
        return time.perf_counter() - wall_s, time.process_time() - processor_s

    return timer


def whole_process(*command: object) -> tuple[float, float, float]:
    """Wall seconds, processor seconds and peak megabytes."""
    # A child's peak starts at its parent's size, so a small parent stands between.
    watcher = (
        "import os, subprocess, sys, time; start = time.perf_counter();"
        "child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL);"
        "_, status, used = os.wait4(child.pid, 0); assert not status;"
        "print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
    )
    done = subprocess.run(
        [sys.executable, "-c", watcher, *map(str, command)], capture_output=True, check=True
    )
    wall_s, processor_s, peak_mb = map(float, done.stdout.split())
    return wall_s, processor_s, peak_mb


def as_command(*command: object) -> Timer:
    return lambda: whole_process(*command)[:2]


def race(name: str, timers: dict[str, Timer]) -> None:
    """Interleaved runs; each median is set against the first timer's."""
    medians = np.median([[timer() for timer in timers.values()] for _ in range(RUNS)], axis=0)
    for label, (wall_s, processor_s) in zip(timers, medians, strict=True):
        ratio = f"{medians[0, 0] / wall_s:.2f}x"
        show(f"{name}: {label}", f"{wall_s:.2f} s ({processor_s:.2f} s of processor), {ratio}")


def tracking_timers(arguments: Namespace, paths: list[Path], faces: int) -> dict[str, Timer]:
    liptrace.measure_sync(paths[0])
    return {
        "MediaPipe": lambda: ask_peer(arguments, "timed", paths, faces),
        "decoding alone": in_python(lambda path: sum(1 for _ in decoded(str(path))), paths),
        "track_faces": in_python(liptrace.track_faces, paths),
        "measure_sync": in_python(liptrace.measure_sync, paths),
    }


def looped_720p(arguments: Namespace, scratch: Path, seconds: float) -> Path:
    source = arguments.data / "av/test/wild/video04.mp4"
    info = probe(source)
    with Decoder(info, video=False, audio_track=0) as decoder:
        sound = np.concatenate([piece.samples for piece in decoder])
    loop_s = sum(1 for _ in decoded(str(source))) / info.video.rate_hz
    sound = np.resize(fitted(sound, round(loop_s * RATE_HZ)), round(seconds * RATE_HZ))
    return with_sound(scratch / f"{seconds}.mp4", source, sound)


def small_clips(arguments: Namespace, _: Path) -> None:
    paths = sorted(arguments.data.glob("av/test/lrs3/*"))
    race("small clips", tracking_timers(arguments, paths, 1))
    clip = min(paths, key=lambda path: abs(probe(path).duration_s - 3))
    script = as_command(arguments.peer_python, "-m", "benchmarks.peer", "timed", 1, clip)
    race(
        "3 s clip, whole process", {"MediaPipe": script, "sync": as_command(*COMMAND, "sync", clip)}
    )
    race("start-up", {"--help": as_command(*COMMAND, "--help")})


def a_minute_of_720p(arguments: Namespace, scratch: Path) -> None:
    path = looped_720p(arguments, scratch, 60)
    timers = tracking_timers(arguments, [path], 1) | {
        "analyze, in Python": in_python(lambda p: liptrace.analyze(p, scratch / "out"), [path]),
        "analyze, whole process": as_command(*COMMAND, "analyze", path, "-o", scratch / "out"),
    }
    race("720p, one minute", timers)


def other_pictures(arguments: Namespace, _: Path) -> None:
    for name, faces in (("interview.mp4", 2), ("demo1_video.mp4", 1)):
        path = arguments.data / "av/test/wild" / name
        size = "x".join(map(str, probe(path).video.size))
        race(f"{size}, {faces} on screen", tracking_timers(arguments, [path], faces))


def long_files(arguments: Namespace, scratch: Path) -> None:
    """Run once each: they take many minutes."""
    for minutes in (6, 60):
        path = looped_720p(arguments, scratch, 60 * minutes)
        for command in (("sync", path), ("analyze", path, "-o", scratch / "out")):
            wall_s, _, peak_mb = whole_process(*COMMAND, *command)
            cost = f"{wall_s / minutes:.2f} s a minute, {peak_mb:.0f} MB"
            show(f"720p, {minutes} minutes: {command[0]}", cost)


def ten_minutes(arguments: Namespace, scratch: Path) -> None:
    path = looped_720p(arguments, scratch, 600)
    _, _, peak_mb = whole_process(*COMMAND, "analyze", path, "-o", scratch / "out")
    show("720p, 10 minutes: analyze", f"{peak_mb:.0f} MB")


if __name__ == "__main__":
    run_parts(__doc__, [small_clips, a_minute_of_720p, other_pictures, ten_minutes, long_files])
