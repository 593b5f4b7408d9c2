"""Time and memory beside MediaPipe: python -m benchmarks.speed DATA --peer-python PYTHON"""

import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

import liptrace
from benchmarks.common import ask_peer, run_parts, show
from benchmarks.peer import decoded
from liptrace.media.decode import Decoder
from liptrace.media.probe import probe
from testkit.programmes import RATE_HZ, fitted, joined, read_square, with_sound
from testkit.recordings import read_clip, write_clip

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


def peer_script(arguments: Namespace, task: str, path: Path) -> Timer:
    return as_command(arguments.peer_python, "-m", "benchmarks.peer", task, 1, path)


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
    script = peer_script(arguments, "timed", clip)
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


def inputs_of_every_kind(arguments: Namespace, scratch: Path) -> dict[str, tuple[Path, int]]:
    """Each with its number of faces. The made ones are 10 s of x264 at its default quality."""
    wild, options = arguments.data / "av/test/wild", {"preset": "veryfast", "crf": "23"}
    talk = read_clip(wild / "video04.mp4").between(0, 10)
    large = write_clip(scratch / "4k.mp4", talk, stored_size=(3840, 2160), video_options=options)
    lrs3 = sorted(arguments.data.glob("av/test/lrs3/*"))
    voxceleb2 = sorted(arguments.data.glob("av/test/voxceleb2/*"))
    seats = [joined([read_square(path, 360)] * 3).between(0, 10) for path in voxceleb2[:6]]
    rows = [np.concatenate([s.frames for s in row], axis=2) for row in (seats[:3], seats[3:])]
    grid = replace(seats[0], frames=np.concatenate(rows, axis=1))
    return {
        "3 s clip": (min(lrs3, key=lambda path: abs(probe(path).duration_s - 3)), 1),
        "720p, 19 s": (wild / "video04.mp4", 1),
        "1080x1920, 10 s": (wild / "demo1_video.mp4", 1),
        "4K, 10 s": (large, 1),
        "two faces, 18 s": (wild / "interview.mp4", 2),
        "six faces, 10 s": (write_clip(scratch / "six.mp4", grid, video_options=options), 6),
    }


def jobs_on(scratch: Path) -> dict[str, tuple[Callable[[Path], object], list[object]]]:
    """By command: its Python call, and its further arguments."""
    folder, saved, copy = scratch / "out", scratch / "out.npz", scratch / "copy.mp4"
    table = scratch / "features.npz"
    return {
        "track": (partial(liptrace.track_faces, output=saved), ["-o", saved]),
        "sync": (liptrace.measure_sync, []),
        "speakers": (liptrace.find_speakers, []),
        "features": (partial(liptrace.extract_features, output=table), ["-o", table]),
        "analyze": (partial(liptrace.analyze, output=folder), ["-o", folder]),
        "repair": (
            partial(liptrace.repair_sync, output=copy, offset_ms=200, force=True),
            ["-o", copy, "--offset", 200, "--force"],
        ),
        "cues": (liptrace.estimate_lips, []),
    }


def every_command(arguments: Namespace, scratch: Path) -> None:
    for name, (path, faces) in inputs_of_every_kind(arguments, scratch).items():
        timers = dict(islice(tracking_timers(arguments, [path], faces).items(), 2))
        for command, (call, more) in jobs_on(scratch).items():
            timers[f"{command}, in Python"] = in_python(call, [path])
            timers[f"{command}, whole process"] = as_command(*COMMAND, command, path, *more)
        race(name, timers)


def photos(arguments: Namespace, scratch: Path) -> None:
    paths = sorted(arguments.data.glob("faces/test/helen/*.jpg"))[:100]
    timers = {
        "MediaPipe": lambda: ask_peer(arguments, "timed_photos", paths, 1),
        "track_faces": in_python(liptrace.track_faces, paths),
    }
    race("100 photos", timers)
    timers = {
        "MediaPipe": peer_script(arguments, "photos", paths[0]),
        "track": as_command(*COMMAND, "track", paths[0], "-o", scratch / "out.npz"),
    }
    race("one photo, whole process", timers)


def long_files(arguments: Namespace, scratch: Path) -> None:
    """Run once each: they take many minutes."""
    commands = ["sync"], ["sync", "--quick"], ["cues"], ["analyze", "-o", scratch / "out"]
    for minutes in (10, 60):
        path = looped_720p(arguments, scratch, 60 * minutes)
        for command in commands:
            wall_s, _, peak_mb = whole_process(*COMMAND, *command, path)
            name = " ".join(word for word in map(str, command[:2]) if word != "-o")
            show(f"720p, {minutes} minutes: {name}", f"{wall_s:.1f} s, {peak_mb:.0f} MB")


if __name__ == "__main__":
    run_parts(__doc__, [small_clips, a_minute_of_720p, photos, every_command, long_files])
