"""Batches through Dask, timelines played back, and the size of the report."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
from scipy.io import wavfile

import liptrace
from benchmarks import media, trials
from benchmarks.run import FIGURES, Run, Table, share
from testkit.edits import heard_with, lags_ms, read_events
from testkit.programmes import RATE_HZ, joined, with_steps
from testkit.recordings import Audio, Clip, read_clip, write_clip

FILE_COUNT = 200
RATES = Fraction(24_000, 1001), Fraction(25), Fraction(30_000, 1001)
SUFFIXES = (".otio", ".xml", ".edl")


def dask(run: Run) -> Table:
    from distributed import LocalCluster

    def rows(**pool: object) -> list[object]:
        return [file.to_json() for file in liptrace.check_sync(folder, tolerance=80, **pool).files]

    folder = media.folder_of(run, "in", run.files(trials.LRS3), FILE_COUNT)
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        pairs = zip(rows(workers=1), rows(scheduler=cluster.scheduler_address), strict=True)
    yield FIGURES
    yield "Files whose result through Dask equals the local one", share([a == b for a, b in pairs])


def _programme(run: Run, length_s: float) -> Clip:
    """The clips end to end, and again if they are too few."""
    once = joined(trials.clips(run, trials.LRS3, side_px=160).values())
    return joined([once] * math.ceil(length_s / once.times[-1])).between(0, length_s)


def _camera(path: Path, clip: Clip, rate: Fraction) -> Path:
    clip = clip.at_frame_rate(rate)
    clip = replace(clip, times=clip.times - clip.times[0])
    return write_clip(path, clip, frame_rate=rate, audio=Audio(codec="pcm_s16le"))


def _frames_off(run: Run, cameras: dict[Path, Fraction], recorder: Path | None) -> Iterator[str]:
    """For each format, the worst second of the timeline's sound against the repaired one's."""
    delivery = liptrace.check_sync(list(cameras), audio=recorder or (), workers=1)
    repaired, fixed = {}, run.scratch / "fixed.wav"
    for camera in cameras:
        liptrace.repair_sync(camera, fixed, audio=recorder, force=True)
        repaired[camera] = wavfile.read(fixed)[1].astype(float)
    # An EDL holds one rate and one picture track.
    for suffix in SUFFIXES[: 2 if recorder else 3]:
        delivery.save_timeline(timeline := run.scratch / f"timeline{suffix}", force=True)
        worst = 0.0
        for camera, rate in cameras.items():
            source, wanted = recorder or camera, repaired[camera]
            events, sound = read_events(timeline, rate), read_clip(source).sound
            heard = heard_with(events, camera, source, sound, RATE_HZ, len(wanted))
            worst = max(worst, np.abs(lags_ms(heard, wanted, RATE_HZ)).max() * float(rate) / 1000)
        yield f"{worst:.2f}"


def timelines(run: Run) -> Table:
    whole = _programme(run, 40)
    stepped = replace(whole, sound=with_steps(whole.sound, [(0, 130), (14, -350), (27, 400)]))
    yield "Largest difference from `repair`, in frames", *(f"`{suffix}`" for suffix in SUFFIXES)
    for name, clip in (("One offset", whole.between(0, 15).with_offset(-187)), ("Steps", stepped)):
        for rate in RATES:
            cameras = {_camera(run.scratch / "camera.mov", clip, rate): rate}
            yield f"{name}, at {float(rate):.5g} frames a second", *_frames_off(run, cameras, None)
    parts = whole.between(4.28, 14), whole.between(1, 11), whole.between(7.4, 17)
    cameras = {
        _camera(run.scratch / f"camera-{number}.mov", part, rate): rate
        for number, (part, rate) in enumerate(zip(parts, RATES, strict=True))
    }
    recorder = write_clip(run.scratch / "recorder.wav", whole.between(0, 17))
    yield "Three cameras, one at each rate, and a recorder", *_frames_off(run, cameras, recorder)


def report(run: Run) -> Table:
    whole = _programme(run, 60)
    steps = [(time_s, 300 * (-1) ** n) for n, time_s in enumerate(range(5, 60, 5))]
    stepped = replace(whole, sound=with_steps(whole.sound, steps))
    yield "Recording", "Size of `analyze`'s report"
    for name, path in {
        "720p": run.files(media.VIDEO_720P)[0],
        "A small minute, late": write_clip(run.scratch / "late.mp4", whole.with_offset(-200)),
        f"The same with {len(steps)} steps": write_clip(run.scratch / "steps.mp4", stepped),
    }.items():
        liptrace.analyze(path, folder := run.scratch / path.stem)
        yield name, f"{(folder / 'report.html').stat().st_size / 1e6:.1f} MB"
