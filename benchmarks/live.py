"""`Stream`, which is given frames and sound as they come."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.random import Generator

import liptrace
from benchmarks import trials
from benchmarks.media import VIDEO_720P
from benchmarks.run import FIGURES, Run, Table, share
from benchmarks.trials import RIGHT_MS, TOLERANCE_MS, TRIALS, cast, miss_ms
from liptrace.core.arrays import Array
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.features.mfcc import mel_spectrogram
from liptrace.pipeline.scanner import Scan
from liptrace.pipeline.stream_sync import WINDOW_S, Alarm, current_sync
from testkit import faults
from testkit.lip_error import eye_distance
from testkit.programmes import RATE_HZ, joined, with_steps
from testkit.recordings import Clip, read_clip
from testkit.streams import pushed

CALLS = 12
STEP_MS = 200
LEAD_IN_S = 1
CLEAN_S = 3600


def landmarks(run: Run) -> Table:
    errors = []
    for path in run.files(trials.LRS3, VIDEO_720P):
        clip, stream = read_clip(path), liptrace.Stream()
        shown = [stream.push_frame(*frame) for frame in zip(clip.frames, clip.times, strict=True)]
        track = liptrace.track_faces(path, smoothing=False)[0]
        for faces, points in zip(shown[track.first_frame :], track.landmarks, strict=False):
            misses = [np.linalg.norm(f.landmarks - points, axis=1)[48:].mean() for f in faces]
            errors.append(min(misses, default=np.inf) / eye_distance(points))
    yield "In percent of the eye distance", "Median", "95th percentile"
    percents = 100 * np.nanpercentile(errors, [50, 95])
    yield "Distance of the lip points from the file's", *(f"{one:.2f}" for one in percents)


def _speaking_states(run: Run, clip: Clip) -> Iterator[tuple[Array, Array]]:
    """For each tile, whether it speaks in each frame: as a stream, and as a file."""
    filed = trials.speaking_by_tile(run, clip)
    live = np.zeros_like(filed)
    for frame, faces in enumerate(pushed(liptrace.Stream(), clip)):
        for face in faces:
            live[trials.tile_of(face.box, clip), frame] |= face.speaking > 0.5
    return zip(live, filed, strict=True)


def speaking(run: Run) -> Table:
    rng = np.random.default_rng(0)

    def call() -> Clip:
        pair = cast(run, rng, 2, least_s=4)
        turns = [(tile, faults.excerpt(pair[tile], rng, rng.uniform(3, 6))) for tile in (0, 1) * 2]
        return faults.call(turns, [rng.uniform(-300, 300)] * 2, rng.choice(trials.LISTENERS))

    calls = (call() for _ in range(CALLS))
    alone = (c.with_offset(rng.uniform(-300, 300)) for c in cast(run, rng, None, least_s=4))
    yield FIGURES
    for name, clips in (("Two who take turns", calls), ("One face", alone)):
        pairs = [pair for clip in clips for pair in _speaking_states(run, clip)]
        delays_s = [
            np.append(live[change:] == filed[change], True).argmax() / 25
            for live, filed in pairs
            for change in np.flatnonzero(np.diff(filed)) + 1
        ]
        yield f"{name}: frames that agree with the file", share(np.equal(*np.hstack(pairs)))
        delays = "{:.2f} s; {:.2f} s".format(*np.percentile(delays_s, [50, 90]))
        yield f"{name}: delay of a change, median and 90th percentile", delays
    people = cast(run, rng, None, least_s=4)
    dubbed = (replace(a, sound=np.resize(b.sound, len(a.sound))) for a, b in pairwise(people))
    faces = (face for clip in dubbed for shown in pushed(liptrace.Stream(), clip) for face in shown)
    is_speaking = [face.speaking > 0.5 for face in faces]
    yield "With another's sound: frames wrongly called speaking", share(is_speaking)


def _readings(clip: Clip, from_s: float) -> Iterator[tuple[float, liptrace.SyncResult]]:
    """The verdict at each whole second from a time on, as the monitor takes it."""
    stream = liptrace.Stream()
    for frame, _ in enumerate(pushed(stream, clip), 1):
        if frame % 25 == 0 and frame / 25 > from_s:
            yield frame / 25, stream.sync()


def _shots(run: Run, rng: Generator, seconds: float) -> list[Clip]:
    clips: list[Clip] = []
    while sum(len(clip.times) for clip in clips) < 25 * seconds:
        clips += cast(run, rng, None)
    ends_s = np.cumsum([len(clip.times) / 25 for clip in clips])
    return clips[: int(np.searchsorted(ends_s, seconds)) + 1]


def _first_offset(run: Run) -> Table:
    """A still face in a quiet room starts to talk."""
    rng, misses_ms = np.random.default_rng(1), []
    for _ in range(TRIALS):
        talk = faults.excerpt(cast(run, rng, 1, least_s=4)[0], rng, 4)
        quiet = rng.normal(0, 1e-3, LEAD_IN_S * RATE_HZ).astype(np.float32)
        waiting = replace(talk, frames=talk.frames[[0] * 25 * LEAD_IN_S], sound=quiet)
        clip = joined([waiting, talk]).with_offset(offset_ms := rng.uniform(-600, 600))
        each = (miss_ms(sync, offset_ms) for _, sync in _readings(clip, LEAD_IN_S))
        misses_ms.append(next(filter(np.isfinite, each), np.nan))
    yield "The first offset comes within 4 s of speech, and is right", trials.right(misses_ms)
    yield "The first offset is wrong", trials.wrong(misses_ms)


def _steps(run: Run) -> Table:
    rng, shown, alarms_after_s = np.random.default_rng(2), [], []
    for _ in range(TRIALS):
        step_s, step_ms = WINDOW_S - rng.uniform(0, 1), rng.choice([-1, 1]) * STEP_MS
        clip = joined(_shots(run, rng, WINDOW_S + 6))
        clip = replace(clip, sound=with_steps(clip.sound, [(step_s, step_ms)]))
        alarm = Alarm(TOLERANCE_MS, TOLERANCE_MS)
        readings = list(_readings(clip.between(0, step_s + 5), step_s - 1))
        shown.append(any(abs(miss_ms(sync, step_ms)) <= RIGHT_MS for _, sync in readings))
        alarms_after_s.append(
            next((s - step_s for s, one in readings if alarm.update(one)), np.nan)
        )
    yield f"A step of {STEP_MS} ms: the new offset is shown within 5 s", share(shown)
    yield "The alarm is raised within 5 s", share(np.greater(alarms_after_s, 0))
    yield "The alarm is raised before the step", share(np.less_equal(alarms_after_s, 0))


def changes(run: Run) -> Table:
    yield FIGURES
    yield from _first_offset(run)
    yield from _steps(run)


@cache
def _tracked(clip: Clip) -> Scan:
    stream = liptrace.Stream(history=True)
    for frame in zip(clip.frames, clip.times, strict=True):
        stream.push_frame(*frame)
    return stream._scanner.recent(0, 0)


def _replayed(clips: list[Clip]) -> Scan:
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
    sound = mel_spectrogram(np.concatenate([clip.sound for clip in clips]))
    whole = {"frame_times": np.arange(first) / 25, "faces": faces, "spectrogram": sound}
    return replace(_tracked(clips[0]), **whole)


def _verdict_at(scan: Scan, time_s: float) -> liptrace.SyncResult:
    """What `Stream.sync` would say then."""
    whole, start_s = scan.spectrogram, time_s - WINDOW_S
    rows = slice(*np.searchsorted(whole.times, [start_s - DEFAULT_MAX_OFFSET_S, time_s]))
    sound = type(whole)(whole.times[rows], whole.log_mel[rows], whole.log_energy[rows])
    recent = replace(scan.between(start_s, time_s), spectrogram=sound)
    return current_sync(recent, DEFAULT_MAX_OFFSET_S)


def false_alarms(run: Run) -> Table:
    scan = _replayed(_shots(run, np.random.default_rng(3), CLEAN_S))
    alarm, events, misses_ms = Alarm(TOLERANCE_MS, TOLERANCE_MS), [], []
    for time_s in range(1, CLEAN_S + 1):
        events.append(alarm.update(sync := _verdict_at(scan, time_s)))
        misses_ms.append(miss_ms(sync, 0))
    yield f"{CLEAN_S / 60:g} minutes with no fault", "Result"
    yield "False alarms", events.count("out_of_tolerance")
    yield "Seconds with an offset", share(np.isfinite(misses_ms))
    yield "Seconds with a wrong offset", trials.wrong(misses_ms)
