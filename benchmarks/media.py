"""The inputs whose time and memory are measured. All are built from the test data."""

import random
import shutil
import wave
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np

from benchmarks.peers.face_mesh import decoded
from benchmarks.run import ROOT, Run
from liptrace.media.probe import probe
from testkit.programmes import RATE_HZ, fitted, joined, read_square, with_sound
from testkit.recordings import USUAL_ENCODING, read_clip, write_clip
from testkit.sound_sets import read_sound

VIDEO_720P = "av/test/wild/video04.mp4"
PORTRAIT = "av/test/wild/demo1_video.mp4"
SMALL_CLIPS = "av/test/lrs3/*"
SENTENCES = "speech/test/timit/*.flac"
QUICK_ENCODING = {"preset": "veryfast", "crf": "23"}
BUILDERS = Path(__file__), ROOT / "testkit/programmes.py", ROOT / "testkit/recordings.py"


def _built(run: Run, name: str, write: Callable[[Path], object], sources: Iterable[Path]) -> Path:
    return run.cached(name, write, *BUILDERS, *sources)


def three_seconds(run: Run) -> Path:
    return min(run.files(SMALL_CLIPS), key=lambda path: abs(probe(path).duration_s - 3))


def looped(run: Run, source: Path, seconds: float | None = None, offset_ms: float = 0) -> Path:
    """The source's own packets of picture, for that long, with its sound moved by the offset."""

    def write(path: Path) -> None:
        clip, channels = read_clip(source), probe(source).audio_tracks[0].channels
        once = fitted(clip.sound, round(len(clip.times) * clip.period_s * clip.rate_hz))
        sound = np.resize(once, round(seconds * clip.rate_hz)) if seconds else once
        moved = replace(clip, sound=sound).with_offset(offset_ms).sound
        with_sound(path, source, np.tile(moved, (channels, 1)), clip.rate_hz)

    return _built(run, f"{seconds}s{offset_ms:+}ms.mp4", write, [source])


def long_720p(run: Run, seconds: int) -> Path:
    """With mono sound of 16 kHz, which is quick to encode."""
    (source,) = run.files(VIDEO_720P)

    def write(path: Path) -> None:
        loop_s = sum(1 for _ in decoded(source)) / probe(source).require_video().rate_hz
        once = fitted(read_sound(source), round(loop_s * RATE_HZ))
        with_sound(path, source, np.resize(once, seconds * RATE_HZ))

    return _built(run, f"{seconds}s.mp4", write, [source])


def in_4k(run: Run) -> Path:
    def write(path: Path) -> None:
        clip = read_clip(*run.files(VIDEO_720P)).between(0, 10)
        write_clip(path, clip, stored_size=(3840, 2160), video_options=QUICK_ENCODING)

    return _built(run, "4k.mp4", write, run.files(VIDEO_720P))


def six_faces(run: Run) -> Path:
    """Two rows of three who all talk, for 10 s. The first is heard."""
    paths = run.files("av/test/voxceleb2/*")[:6]

    def write(path: Path) -> None:
        seats = [joined([read_square(one, 360)] * 3).between(0, 10) for one in paths]
        rows = [np.concatenate([s.frames for s in row], axis=2) for row in (seats[:3], seats[3:])]
        grid = replace(seats[0], frames=np.concatenate(rows, axis=1))
        write_clip(path, grid, video_options=QUICK_ENCODING)

    return _built(run, "six-faces.mp4", write, paths)


def four_second_clips(run: Run) -> list[Path]:
    """Of 256 px, as talking-head generators write them."""

    def cut(source: Path) -> Path:
        def write(path: Path) -> None:
            write_clip(path, read_square(source, 256).between(0, 4), video_options=USUAL_ENCODING)

        return _built(run, "4s.mp4", write, [source])

    paths = run.files(SMALL_CLIPS, "av/test/voxceleb2/*")
    return [cut(path) for path in paths if probe(path).duration_s >= 4]


def write_wav(path: Path, samples: np.ndarray) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE_HZ, 0, "NONE", ""))
        file.writeframes((samples / np.abs(samples).max() * 30_000).astype(np.int16).tobytes())
    return path


def speech(run: Run, seconds: int) -> Path:
    """TIMIT's sentences, end to end and over again."""
    once = np.concatenate([read_sound(path) for path in run.files(SENTENCES)])
    return write_wav(run.scratch / f"{seconds}.wav", np.resize(once, seconds * RATE_HZ))


def write_script(path: Path, sentence: Path) -> Path:
    """A TIMIT sentence's text, without the two sample numbers before it."""
    path.write_text(sentence.with_suffix(".txt").read_text().split(maxsplit=2)[2])
    return path


def folder_of(run: Run, name: str, paths: Iterable[Path], count: int) -> Path:
    """That many numbered copies of the files, which come round again if they are too few."""
    (folder := run.scratch / name).mkdir()
    for number, path in zip(range(count), cycle(paths)):
        shutil.copyfile(path, folder / f"{number:04}{path.suffix}")
    return folder


def grid_sentences(run: Run, count: int) -> Path:
    """A seeded draw of GRID's videos, with their words."""
    videos = random.Random(0).sample(run.files("av/grid/s1/*.mp4"), count)
    folder = folder_of(run, f"grid-{count}", videos, count)
    for copy, video in zip(sorted(folder.iterdir()), videos, strict=True):
        shutil.copyfile(video.with_suffix(".align"), copy.with_suffix(".align"))
    return folder
