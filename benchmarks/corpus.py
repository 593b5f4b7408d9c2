"""The figures of docs/corpus.md: python -m benchmarks.corpus DATA --peer-python PYTHON

`grid`, `high_definition` and `two_workers` need a quiet machine, and Linux's taskset.
"""

import csv
import json
import os
import random
import secrets
import shutil
import subprocess
import time
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import run_parts, share, show
from benchmarks.speed import COMMAND, Timer, looped_720p, race, whole_process
from liptrace.batch.messages import JobResult
from liptrace.corpus.job import process_corpus
from liptrace.corpus.layouts import CorpusLayout
from liptrace.corpus.ledger import open_ledger
from liptrace.corpus.task import TaskResult
from liptrace.jobs.sync import measure_sync
from liptrace.media.clips import ENCODER_OPTIONS
from testkit import corpus_outputs as outputs
from testkit import published_crops as published
from testkit.faults import call, excerpt, replaced_sound
from testkit.programmes import fitted, joined, read_square, side_by_side
from testkit.recordings import Audio, write_clip

RACED_CLIPS = 36
RACED_720P_COPIES = 4
SCALED_CLIPS = 90
KILLS = 20
RESUMED_INPUTS = 100_000
CROSSTALK_RECORDINGS = 40
FAULTY_RECORDINGS = 12
# Every frame is cropped, as in the peer's loop. Sync is still measured and corrected.
LIKE_THE_PEER = ("--preset=av-hubert", "--no-cut", "--no-filter")


def grid_subset(arguments: Namespace, scratch: Path, count: int) -> Path:
    (folder := scratch / "grid").mkdir()
    videos = sorted(arguments.data.resolve().glob("av/grid/s1/*.mp4"))
    for video in random.Random(0).sample(videos, count):
        for path in (video, video.with_suffix(".align")):
            (folder / path.name).symlink_to(path)
    return folder


def afresh(output: Path, *command: object) -> Timer:
    def timer() -> tuple[float, float]:
        shutil.rmtree(output, ignore_errors=True)
        return whole_process(*command)[:2]

    return timer


def beside_the_loop(name: str, arguments: Namespace, folder: Path, output: Path) -> None:
    if not arguments.peer_python:
        raise SystemExit("this part needs --peer-python")
    peer = (arguments.peer_python, "-m", "benchmarks.corpus_peer")
    timers = {
        "MediaPipe loop": afresh(output, *peer, folder, output, json.dumps(ENCODER_OPTIONS)),
        "corpus": afresh(output, *COMMAND, "corpus", folder, "-o", output, *LIKE_THE_PEER),
    }
    race(name, timers)


def grid(arguments: Namespace, scratch: Path) -> None:
    folder = grid_subset(arguments, scratch, RACED_CLIPS)
    beside_the_loop(f"{RACED_CLIPS} GRID clips", arguments, folder, scratch / "out")


def high_definition(arguments: Namespace, scratch: Path) -> None:
    (folder := scratch / "in").mkdir()
    for copy in range(RACED_720P_COPIES):
        shutil.copy(arguments.data / "av/test/wild/video04.mp4", folder / f"{copy}.mp4")
    beside_the_loop(f"{RACED_720P_COPIES} 720p files of 19 s", arguments, folder, scratch / "out")


def two_workers(arguments: Namespace, scratch: Path) -> None:
    folder, output = grid_subset(arguments, scratch, SCALED_CLIPS), scratch / "out"
    cores = list(map(str, sorted(os.sched_getaffinity(0))))
    command = (*COMMAND, "corpus", folder, "-o", output, *LIKE_THE_PEER)
    timers = {
        f"{count} on {count} cores": afresh(
            output, "taskset", "-c", ",".join(cores[:count]), *command
        )
        for count in (1, 2)
    }
    race(f"{SCALED_CLIPS} GRID clips, workers", timers)


def geometry(arguments: Namespace, scratch: Path) -> None:
    for preset in published.GEOMETRY:
        process_corpus(
            arguments.data / f"av/{arguments.split}/lrs3",
            scratch / preset,
            preset=preset,
            cut=False,
            filters=None,
        )
        misses_px = []
        for path in (scratch / preset).glob("[!.]*/**/*.npz"):
            with np.load(path) as saved:
                points, matrices = saved["landmarks_0"], saved["crop_to_source"]
            misses_px.append(published.largest_miss_px(preset, points, matrices))
        show(f"{preset}: largest miss in {len(misses_px)} clips", f"{max(misses_px):.4f} px")


def frame_rates(arguments: Namespace, scratch: Path) -> None:
    (folder := scratch / "in").mkdir()
    paths = sorted(arguments.data.glob(f"av/{arguments.split}/lrs3/*"))[:6]
    programme = joined([read_square(path, 160) for path in paths])
    for rate_hz in (24, 29.97, 60, None):
        clip = outputs.stamped(outputs.at_rate(programme, rate_hz))
        source = write_clip(folder / "a.mov", clip, audio=Audio(codec="pcm_s16le"))
        process_corpus(source, out := scratch / f"{rate_hz}", cut=False, sync=False, filters=None)
        errors_ms = outputs.sync_errors_ms(clip, out / "video/a.mp4", out / "audio/a.wav")
        errors = f"{errors_ms.mean():+.1f} ms on average, {np.abs(errors_ms).max():.1f} at most"
        show(f"{rate_hz or 'variable'} a second, the end of {clip.times[-1]:.0f} s", errors)


def crosstalk(arguments: Namespace, scratch: Path) -> None:
    """Two voices, equally loud throughout, against the same clips alone."""
    folders = (arguments.data / "av" / arguments.split / name for name in ("lrs3", "voxceleb2"))
    clips = [read_square(path, 160) for folder in folders for path in sorted(folder.glob("*.mp4"))]
    clips = [clip for clip in clips if len(clip.frames) >= 50]
    for kind in ("clean", "seen", "unseen"):
        (scratch / kind).mkdir()
    for number, clip in enumerate(clips):
        write_clip(scratch / f"clean/{number}.mp4", clip)
    # Neighbours in the list may be one speaker.
    pairs = [(a, b) for a in range(len(clips)) for b in range(len(clips)) if abs(a - b) > 2]
    for a, b in random.Random(0).sample(pairs, CROSSTALK_RECORDINGS):
        count = min(len(clips[a].frames), len(clips[b].frames))
        voices = [fitted(clips[each].sound, 640 * count) for each in (a, b)]
        sound = sum(0.05 * voice / voice.std() for voice in voices)
        write_clip(scratch / f"seen/{a}-{b}.mp4", side_by_side(clips[a], clips[b], sound))
        write_clip(
            scratch / f"unseen/{a}-{b}.mp4", replace(clips[a].keeping(slice(count)), sound=sound)
        )
    labels = {
        "clean": "clean speech",
        "seen": "crosstalk, both seen",
        "unseen": "crosstalk, one seen",
    }
    for kind, label in labels.items():
        summary = process_corpus(scratch / kind, scratch / f"{kind}-clips").summary
        kept_s = summary["input_s"] - sum(summary["dropped_s"].values())
        show(f"{label}: kept of {summary['input_s']:.0f} s", f"{kept_s / summary['input_s']:z.1%}")


def faults(arguments: Namespace, scratch: Path) -> None:
    """Calls with one person late, and programmes with a dubbed stretch: what gets into clips?"""
    rng, paths = np.random.default_rng(0), arguments.data.glob(f"av/{arguments.split}/voxceleb2/*")
    clips = [
        read_square(path, 160).with_offset(-offset_ms)
        for path in sorted(paths)
        if (offset_ms := measure_sync(path).offset_ms) is not None
    ]
    # For each recording, the start, end and offset of each stretch with the lips' own voice.
    truths: dict[str, list[tuple[float, float, float]]] = {}
    for number in range(FAULTY_RECORDINGS):
        a, b, other = (clips[index] for index in rng.permutation(len(clips))[:3])
        late_ms = -rng.uniform(150, 500)
        turns = [(n % 2, excerpt((a, b)[n % 2], rng, rng.uniform(2, 5))) for n in range(4)]
        edges_s = np.cumsum([0, *(len(clip.frames) / 25 for _, clip in turns)])
        truths[f"call{number}.mp4"] = [(*edges_s[n : n + 2], n % 2 * late_ms) for n in range(4)]
        write_clip(scratch / f"call{number}.mp4", call(turns, [0, late_ms]))
        whole, start_s = joined([a, b]), rng.uniform(2, 4)
        voice = excerpt(other, rng, 4).sound
        truths[f"dub{number}.mp4"] = [(0, start_s, 0), (start_s + len(voice) / 16_000, np.inf, 0)]
        write_clip(scratch / f"dub{number}.mp4", replaced_sound(whole, start_s, voice))
    with process_corpus(scratch, scratch / "out").table.open() as file:
        kept = [r for r in csv.DictReader(file) if (r["level"], r["status"]) == ("clip", "kept")]
    for kind in ("call", "dub"):
        outside_s, errors_ms = [], []
        for row in (row for row in kept if row["input"].startswith(kind)):
            start_s, length_s = float(row["start_s"]), float(row["duration_s"])
            inside_s, offset_ms = max(
                (min(high_s, start_s + length_s) - max(low_s, start_s), offset_ms)
                for low_s, high_s, offset_ms in truths[row["input"]]
            )
            outside_s.append(length_s - max(inside_s, 0))
            errors_ms.append(abs(float(row["shift_ms"]) - offset_ms))
        show(f"{kind}: kept clips over 60 ms off", share(np.greater(errors_ms, 60)))
        wrong = f"{share(np.greater(outside_s, 0.25))}; {max(outside_s):.2f} s at most"
        show(f"{kind}: kept clips with over 0.25 s of another's turn", wrong)


def kills(arguments: Namespace, scratch: Path) -> None:
    folder, output = grid_subset(arguments, scratch, 6), scratch / "out"
    min(folder.glob("*.align")).unlink()
    command = [*COMMAND, "corpus", str(folder), "-o", str(output), "--preset=av-hubert"]
    wall_s = afresh(output, *command)()[0]
    unbroken, chance = outputs.contents(output), random.Random(0)
    same: list[bool] = []
    while len(same) < KILLS:
        shutil.rmtree(output)
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        time.sleep(chance.uniform(0.1, 1) * wall_s)
        process.kill()
        if process.wait() != 0:
            whole_process(*command)
            same.append(outputs.contents(output) == unbroken)
    show("killed and resumed, with every byte the same", share(same))


class Copier(Executor):
    """TaskResults for every input with one real clip's rows, and one-byte files."""

    def __init__(self, rows: list[dict[str, Any]], thumbnail: str) -> None:
        self._rows, self._thumbnail = rows, thumbnail

    def submit(self, _: Callable[..., Any], call: Any) -> Future[JobResult]:
        stem = call.argument.stem
        names = CorpusLayout("av-hubert").files(stem)[:4]
        files = {name: str(call.settings["run_folder"] / secrets.token_hex(8)) for name in names}
        for draft in files.values():
            Path(draft).write_bytes(b".")
        rows = [self._rows[0], self._rows[1] | {"clip": stem}]
        future: Future[JobResult] = Future()
        future.set_result(JobResult(TaskResult(rows, files, {stem: self._thumbnail})))
        return future


def resuming(arguments: Namespace, scratch: Path) -> None:
    (video,) = grid_subset(arguments, scratch, 1).glob("*.mp4")
    process_corpus(video, scratch / "one", preset="av-hubert")
    with open_ledger(scratch / "one") as ledger:
        copier = Copier(ledger.rows(video.name), ledger.thumbnails(video.name)[video.stem])
    folder, output = scratch / "in", scratch / "out"
    for number in range(RESUMED_INPUTS):
        (speaker := folder / f"speaker{number // 100}").mkdir(parents=True, exist_ok=True)
        for suffix in (".mp4", ".txt"):
            (speaker / f"{number}{suffix}").touch()
    process_corpus(folder, output, preset="av-hubert", executor=copier)
    command = (*COMMAND, "corpus", folder, "-o", output, "--preset=av-hubert")
    for case, options in (("nothing changed", ()), ("a threshold changed", ("--min-face=50",))):
        wall_s, processor_s, peak_mb = whole_process(*command, *options)
        cost = f"{wall_s:.1f} s ({processor_s:.1f} s of processor), {peak_mb:.0f} MB"
        show(f"resuming {RESUMED_INPUTS:,} inputs, {case}", cost)


def cost(arguments: Namespace, scratch: Path) -> None:
    """With the defaults, in processor time: a long recording is decoded twice."""
    sources = {
        "GRID clips of 3 s": grid_subset(arguments, scratch, RACED_CLIPS),
        "three minutes of 720p": looped_720p(arguments, scratch, 180),
    }
    os.environ["LIPTRACE_THREADS"] = "1"
    for number, (name, source) in enumerate(sources.items()):
        output = scratch / f"out{number}"
        _, processor_s, peak_mb = whole_process(*COMMAND, "corpus", source, "-o", output)
        input_s = json.loads((output / "summary.json").read_bytes())["input_s"]
        size_bytes = sum(path.stat().st_size for path in output.rglob("*") if path.is_file())
        rates = f"{processor_s / input_s:.3f} core-hours and {size_bytes / input_s * 3.6e-6:.2f} GB"
        show(f"an hour as {name}", f"{rates}; a worker takes {peak_mb:.0f} MB")
    del os.environ["LIPTRACE_THREADS"]


if __name__ == "__main__":
    timed = [grid, high_definition, two_workers]
    run_parts(__doc__, [*timed, geometry, frame_rates, crosstalk, faults, kills, resuming, cost])
