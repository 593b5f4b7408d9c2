"""Batches, timelines and the report's clips: python -m benchmarks.delivery DATA [--only PART].

`workers` is timed, so run it alone on an idle machine.
"""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from fractions import Fraction
from itertools import cycle
from pathlib import Path

import numpy as np
from scipy.io import wavfile

import liptrace
from benchmarks.common import run_parts, show
from liptrace.checking.delivery import check_sync
from liptrace.report.comparisons import comparisons
from testkit.edits import heard_with, lags_ms, read_events
from testkit.programmes import RATE_HZ, joined, read_square, with_steps
from testkit.recordings import Audio, Clip, read_clip, write_clip

FILE_COUNT = 200
RATES = Fraction(24_000, 1001), Fraction(25), Fraction(30_000, 1001)


def _clips(arguments: argparse.Namespace) -> list[Path]:
    return sorted((arguments.data / "av" / arguments.split / "lrs3").rglob("*.mp4"))


def _folder(arguments: argparse.Namespace, scratch: Path) -> Path:
    for number, clip in zip(range(FILE_COUNT), cycle(_clips(arguments))):
        shutil.copy(clip, scratch / f"{number:03}.mp4")
    return scratch


def _rows(folder: Path, *options: str) -> tuple[list[object], float, float]:
    """What the command prints, and its wall and processor seconds."""
    command = [sys.executable, "-m", "liptrace", "sync", str(folder), "--tolerance", "80", "--json"]
    before = os.times()
    printed = subprocess.run([*command, *options], capture_output=True, check=False).stdout
    spent = np.subtract(os.times(), before)
    rows = [json.loads(line) for line in printed.splitlines()]
    assert len(rows) == FILE_COUNT
    return rows, spent[4], spent[2] + spent[3]


def workers(arguments: argparse.Namespace, scratch: Path) -> None:
    """One worker is given one core, as each of the two has; and then both cores."""
    folder, cores = _folder(arguments, scratch), sorted(os.sched_getaffinity(0))
    runs = {}
    for name, count, allowed in (("two", 2, 2), ("one", 1, 1), ("one, on two cores", 1, 2)):
        os.sched_setaffinity(0, cores[:allowed])
        runs[name] = _rows(folder, "--workers", str(count))
        show(f"workers: {name} (wall, processor)", "{:.1f} s, {:.1f} s".format(*runs[name][1:]))
    os.sched_setaffinity(0, cores)
    for name in list(runs)[1:]:
        show(f"two workers against {name}", f"{runs[name][1] / runs['two'][1]:.2f}x")
    show("the same rows", all(run[0] == runs["two"][0] for run in runs.values()))


def dask(arguments: argparse.Namespace, scratch: Path) -> None:
    from distributed import LocalCluster

    folder = _folder(arguments, scratch)
    local = _rows(folder, "--workers", "1")[0]
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        rows = _rows(folder, "--scheduler", cluster.scheduler_address)[0]
    same = sum(ours == theirs for ours, theirs in zip(local, rows, strict=True))
    show("rows through Dask that equal the local ones", f"{same} of {len(rows)}")


def _programme(arguments: argparse.Namespace, length_s: float) -> Clip:
    """The clips end to end, and again if they are too few."""
    once = joined([read_square(path, 160) for path in _clips(arguments)])
    return joined([once] * math.ceil(length_s / once.times[-1])).between(0, length_s)


def _write(path: Path, clip: Clip, rate: Fraction) -> Path:
    clip = clip.at_frame_rate(rate)
    clip = replace(clip, times=clip.times - clip.times[0])
    return write_clip(path, clip, frame_rate=rate, audio=Audio(codec="pcm_s16le"))


def timelines(arguments: argparse.Namespace, scratch: Path) -> None:
    """Each case is measured, repaired and written as a timeline, which is read back and played."""
    whole = _programme(arguments, 40)
    cases: list[tuple[str, dict[Path, Fraction], Path | None]] = []
    for rate in RATES:
        for name, clip in (
            ("constant", whole.between(0, 15).with_offset(-187)),
            (
                "steps",
                replace(whole, sound=with_steps(whole.sound, [(0, 130), (14, -350), (27, 400)])),
            ),
        ):
            camera = _write(scratch / f"{name}-{float(rate):.0f}.mov", clip, rate)
            cases.append((f"{name}, {float(rate):.5g} a second", {camera: rate}, None))
    parts = whole.between(4.28, 14), whole.between(1, 11), whole.between(7.4, 17)
    cameras = {
        _write(scratch / f"cam-{number}.mov", part, rate): rate
        for number, (part, rate) in enumerate(zip(parts, RATES, strict=True))
    }
    recorded = write_clip(scratch / "recorder.wav", whole.between(0, 17))
    cases.append(("three cameras, one at each", cameras, recorded))
    for name, cameras, recorder in cases:
        delivery = check_sync(list(cameras), audio=recorder or (), workers=1)
        suffixes = [".otio", ".xml", ".edl"][: 2 if recorder else 3]
        errors: dict[str, list[float]] = {suffix: [] for suffix in suffixes}
        for camera, rate in cameras.items():
            liptrace.repair_sync(camera, scratch / "fixed.wav", audio=recorder, force=True)
            repaired = wavfile.read(scratch / "fixed.wav")[1].astype(float)
            source = whole.between(0, 17).sound if recorder else read_clip(camera).sound
            for suffix in suffixes:
                delivery.save_timeline(path := scratch / f"timeline{suffix}", force=True)
                events = read_events(path, rate)
                heard = heard_with(
                    events, camera, recorder or camera, source, RATE_HZ, len(repaired)
                )
                errors[suffix] += list(
                    np.abs(lags_ms(heard, repaired, RATE_HZ)) * float(rate) / 1000
                )
        worst = ", ".join(f"{suffix} {max(frames):.2f}" for suffix, frames in errors.items())
        kinds = {file.sync.kind for file in delivery.files if file.sync}
        show(f"{name}: frames from the repair, at most", f"{worst} (measured as {kinds})")


def clips(arguments: argparse.Namespace, scratch: Path) -> None:
    """Processor time, with the models loaded."""
    whole = _programme(arguments, 60)
    late = write_clip(scratch / "late.mp4", whole.with_offset(-200))
    steps = [(time_s, 300 * (-1) ** n) for n, time_s in enumerate(range(5, 60, 5))]
    broken = write_clip(scratch / "steps.mp4", replace(whole, sound=with_steps(whole.sound, steps)))
    paths = {"a minute, late": late, "a minute with 11 steps": broken}
    paths["720p"] = arguments.data / "av/test/wild/video04.mp4"
    liptrace.analyze(late, scratch / "out")
    for name, path in paths.items():
        started_s = time.process_time()
        analysis = liptrace.analyze(path, scratch / "out")
        whole_s, clips_s = time.process_time() - started_s, []
        for _ in range(3):
            started_s = time.process_time()
            count = sum(len(one.clips) for one in comparisons(analysis._findings))
            clips_s.append(time.process_time() - started_s)
        size_mb = (scratch / "out/report.html").stat().st_size / 1e6
        spent = f"{statistics.median(clips_s):.2f} s of analyze's {whole_s:.2f} s"
        show(f"clips in the report on {name}", f"{count}: {spent}; the page is {size_mb:.1f} MB")


if __name__ == "__main__":
    run_parts(__doc__, (workers, dask, timelines, clips))
