"""Sync from little evidence: python -m benchmarks.sync_limits DATA"""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

import liptrace
from benchmarks.common import run_parts, share, show
from benchmarks.sync import LONG_CLIP_S, RIGHT_MS, WRONG_MS, lrs3, miss_ms
from liptrace.core.arrays import Floats
from liptrace.pipeline.recording import scan_file
from liptrace.sync.embedding import embed_lips, embed_sound
from liptrace.sync.signals import HOP_RATE_HZ, HopSeries
from testkit.programmes import read_square, with_sound
from testkit.recordings import Clip, write_clip

WINDOW_FRAMES = REACH_FRAMES = 15
STEPS_PER_FRAME = HOP_RATE_HZ // 25
BABBLE_VOICES = 6
SMALL_FACE_PX, LOW_RATE_HZ = 64, 15


def is_placed(lips: Floats, first: int, sound: HopSeries) -> bool:
    """Whether the best of the shifts by whole frames is within one of the truth."""
    shifts = range(-REACH_FRAMES, REACH_FRAMES + 1)
    starts = (first + shift * STEPS_PER_FRAME for shift in shifts)
    scores = [np.vdot(lips, sound.between(start, start + len(lips))) for start in starts]
    return abs(shifts[int(np.argmax(scores))]) <= 1


def short_windows(arguments: Namespace, _: Path) -> None:
    """Every 15 frames in a row. Those in which the lips are not read count as wrong."""
    alone, in_context = [], []
    for path in lrs3(arguments):
        recording = scan_file(path)
        face, times = recording.scan.faces[0], recording.scan.frame_times
        described = np.full((len(times), face.descriptors.shape[1]), np.nan, np.float32)
        for one in reversed(recording.scan.faces):
            described[one.track.first_frame :][: len(one.track)] = one.descriptors
        sound, whole = embed_sound(recording.sound).embedding, embed_lips(times, described)
        for start in range(len(times) - WINDOW_FRAMES + 1):
            window = slice(start, start + WINDOW_FRAMES)
            lips = embed_lips(times[window], described[window])
            alone.append(is_placed(lips.values, lips.first, sound))
            in_context.append(is_placed(whole.between(lips.first, lips.stop), lips.first, sound))
    show("short windows: right", share(alone))
    show("short windows, cut after the lips' embedding: right", share(in_context))


def spoilt_trials(
    arguments: Namespace, scratch: Path, name: str, spoil: Callable[[Path, Clip], tuple[Path, Clip]]
) -> None:
    """As the single clips. `spoil` gives a file with the picture, and a clip with the sound."""
    rng, misses, is_long = np.random.default_rng(0), [], []
    for path, clean in lrs3(arguments).items():
        video, clip = spoil(path, clean)
        for offset_ms in rng.uniform(-600, 600, 10):
            file = with_sound(scratch / "trial.mp4", video, clip.with_offset(offset_ms).sound)
            misses.append(miss_ms(liptrace.measure_sync(file), offset_ms))
            is_long.append(len(clean.times) / 25 >= LONG_CLIP_S)
    show(f"{name}: right, of 2.5 s or more", share(np.abs(misses)[is_long] <= RIGHT_MS))
    show(f"{name}: wrong, of all", share(np.abs(misses) > WRONG_MS))


def babble(arguments: Namespace, scratch: Path) -> None:
    """Six VoxCeleb2 speakers, equally loud, and together as loud as the clip."""
    paths = sorted(arguments.data.glob(f"av/{arguments.split}/voxceleb2/*"))
    voices, rng = [read_square(path).sound for path in paths], np.random.default_rng(1)

    def spoil(path: Path, clip: Clip) -> tuple[Path, Clip]:
        noise = np.zeros_like(clip.sound)
        for index in rng.permutation(len(voices))[:BABBLE_VOICES]:
            voice = np.roll(voices[index], rng.integers(len(voices[index])))
            noise += np.resize(voice, len(noise)) / voice.std()
        mixed = clip.sound + noise * clip.sound.std() / noise.std()
        return path, replace(clip, sound=mixed / max(np.abs(mixed).max(), 1))

    spoilt_trials(arguments, scratch, "babble at 0 dB", spoil)


def small_slow_face(arguments: Namespace, scratch: Path) -> None:
    """Shrunk until the 68 points span 64 pixels across, and encoded at x264's default quality."""

    def spoil(path: Path, clip: Clip) -> tuple[Path, Clip]:
        x0, _, x1, _ = np.median(liptrace.track_faces(path)[0].boxes, axis=0)
        size = (2 * round(clip.frames.shape[2] * SMALL_FACE_PX / (x1 - x0) / 2),) * 2
        slow = clip.at_frame_rate(LOW_RATE_HZ)
        frames = [cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in slow.frames]
        options = {"preset": "medium", "crf": "23"}
        small = replace(slow, frames=np.array(frames))
        return write_clip(scratch / "small.mp4", small, video_options=options), clip

    spoilt_trials(arguments, scratch, "15 frames a second, 64 px face", spoil)


if __name__ == "__main__":
    run_parts(__doc__, [short_windows, babble, small_slow_face])
