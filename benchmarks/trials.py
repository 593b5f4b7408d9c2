"""What the benchmarks of sync share: their clips, and how an offset is tried and judged."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator

import liptrace
from benchmarks.run import Run, share
from liptrace.core.arrays import Array, Floats
from liptrace.core.defaults import DEFAULT_MAX_OFFSET_S
from liptrace.media.probe import probe
from liptrace.pipeline.recording import Recording, read_spectrogram, scan_file
from testkit.programmes import read_square, with_sound
from testkit.recordings import Clip, write_clip

RIGHT_MS, WRONG_MS, TOLERANCE_MS = 60, 80, 80
LONG_CLIP_S = 2.5
OFFSETS_A_CLIP = 10
TRIALS = 40
TILE_PX = 192
LISTENERS = ("still", "sways", "slowly")
LRS3, VOXCELEB2 = "av/{split}/lrs3/*", "av/{split}/voxceleb2/*"
OFFSET_HEADINGS = (f"Right, on clips of {LONG_CLIP_S} s or more", "Wrong, on all clips")


@cache
def clips(run: Run, *patterns: str, side_px: int = 224) -> dict[Path, Clip]:
    return {path: read_square(path, side_px) for path in run.files(*patterns)}


def person_of(path: Path) -> str:
    """A clip's name starts with the id of its talk or its speaker."""
    return path.stem[:11]


@cache
def in_sync(run: Run, pattern: str, side_px: int) -> dict[Path, Clip]:
    """The clips without their own offsets. Those whose offset cannot be told are left out."""
    return {
        path: clip.with_offset(-offset_ms)
        for path, clip in clips(run, pattern, side_px=side_px).items()
        if (offset_ms := liptrace.measure_sync(path).offset_ms) is not None
    }


@cache
def _people(run: Run) -> list[Clip]:
    """Each person's longest clip, in sync and at one loudness."""
    people: dict[str, Clip] = {}
    found = clips(run, LRS3, side_px=TILE_PX) | in_sync(run, VOXCELEB2, TILE_PX)
    for path, clip in found.items():
        if len(clip.times) >= len(people.get(person_of(path), clip).times):
            people[person_of(path)] = replace(clip, sound=clip.sound * 0.05 / clip.sound.std())
    return list(people.values())


def cast(run: Run, rng: Generator, count: int | None, least_s: float = 2.0) -> list[Clip]:
    """Clips of that many different people, or of all, in a seeded order."""
    long = [clip for clip in _people(run) if len(clip.times) >= 25 * least_s]
    return [long[index] for index in rng.permutation(len(long))[:count]]


def written(run: Run, clip: Clip, **settings: object) -> Path:
    return write_clip(run.scratch / "clip.mp4", clip, **settings)


def measured(run: Run, clip: Clip) -> liptrace.SyncResult:
    return liptrace.measure_sync(written(run, clip))


class Picture:
    """Gives what `measure_sync` would for a video with one sound after another.

    Each trial is written as a file, but the faces are tracked only in the first, since every such
    file has the same packets of picture. The sounds must be equally long.
    """

    def __init__(self, run: Run, video: Path) -> None:
        self._video, self.file = video, run.scratch / "trial.mp4"
        self._first: Recording | None = None

    def measure_with(self, sound: Floats) -> liptrace.SyncResult:
        with_sound(self.file, self._video, sound)
        if self._first is None:
            recording = self._first = scan_file(self.file, smoothing=False)
        else:
            scan = replace(self._first.scan, spectrogram=read_spectrogram(probe(self.file)))
            recording = replace(self._first, scan=scan)
        return recording.answer(DEFAULT_MAX_OFFSET_S)[1].sync


def miss_ms(result: liptrace.SyncResult, offset_ms: float) -> float:
    """NaN where it is undetermined, which is neither right nor wrong."""
    return np.nan if result.offset_ms is None else result.offset_ms - offset_ms


def right(misses_ms: Sequence[float]) -> str:
    return share(np.abs(misses_ms) <= RIGHT_MS)


def wrong(misses_ms: Sequence[float]) -> str:
    return share(np.abs(misses_ms) > WRONG_MS)


def clip_offsets_ms(run: Run) -> list[tuple[Path, Clip, Floats]]:
    """Each LRS3 clip with its seeded offsets."""
    rng = np.random.default_rng(0)
    return [(*pair, rng.uniform(-600, 600, OFFSETS_A_CLIP)) for pair in clips(run, LRS3).items()]


def right_and_wrong(run: Run, misses_ms: Sequence[float]) -> tuple[str, str]:
    """The cells under `OFFSET_HEADINGS`, from a miss for each offset of `clip_offsets_ms`."""
    is_long = [len(clip.times) >= 25 * LONG_CLIP_S for clip in clips(run, LRS3).values()]
    return right(np.extract(np.repeat(is_long, OFFSETS_A_CLIP), misses_ms)), wrong(misses_ms)


def tile_of(box: Sequence[float], clip: Clip) -> int:
    """Which of the square tiles that stand side by side a face is in."""
    return int(box[0] + box[2]) // (2 * clip.frames.shape[1])


def speaking_by_tile(run: Run, clip: Clip) -> Array:
    """(tiles, frames): whether `find_speakers` marks someone there."""
    height, width = clip.frames.shape[1:3]
    speaks = np.zeros((width // height, len(clip.times)), bool)
    for face in liptrace.find_speakers(written(run, clip)).faces:
        row = speaks[tile_of(face.box, clip), face.track.first_frame :]
        row[: len(face.track)] |= face.probability > 0.5
    return speaks
