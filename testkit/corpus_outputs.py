"""Reads an output folder as a user would, and measures what the benchmark also reports."""

import csv
import wave
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from liptrace.corpus.job import process_corpus
from testkit.recordings import read_clip

# For tests of the machinery, which must not hang on what the networks make of a synthetic clip.
unfiltered = partial(process_corpus, filters=None)

TINT_COUNT = 8
# Two colours with no luma, so that a tint changes nothing that is tracked.
TINT_AXES = np.array([[1, -0.299 / 0.587, 0], [0, -0.114 / 0.587, 1]])


def table_rows(folder, level=None):
    with Path(folder, "table.csv").open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file) if level in (None, row["level"])]


def contents(folder):
    """The bytes of each file, and None for each folder, but for liptrace's own records."""
    paths = {path.relative_to(folder).as_posix(): path for path in Path(folder).rglob("*")}
    return {
        name: path.read_bytes() if path.is_file() else None
        for name, path in paths.items()
        if name.split("/")[0] != ".liptrace"
    }


def read_wav(path):
    with wave.open(str(path)) as wav:
        assert wav.getparams()[:3] == (1, 2, 16_000)
        return np.frombuffer(wav.readframes(wav.getnframes()), np.int16) / 32768


def found_at_s(piece, sound):
    """Where in `sound` a piece of it starts."""
    size = len(sound) + len(piece)
    match = np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(piece, size).conj(), size)
    return int(match.argmax()) / 16_000


def at_rate(clip, rate_hz):
    """A rate of None is variable: 60 a second with frames missing, and ever more of them."""
    if rate_hz:
        return clip.at_frame_rate(rate_hz)
    clip = clip.at_frame_rate(60)
    is_dropped = np.random.default_rng(0).random(len(clip.times)) < clip.times / clip.times[-1]
    return clip.keeping(~is_dropped | (np.arange(len(clip.times)) % 2 == 0))


def stamped(clip):
    """Each frame's tint tells its index, and noise makes every moment of the sound unique."""
    turns = 2 * np.pi * np.arange(len(clip.frames)) / TINT_COUNT
    tints = 25 * np.column_stack([np.cos(turns), np.sin(turns)]) @ TINT_AXES
    frames = [
        (30 + 0.75 * frame.mean(axis=2, keepdims=True) + tint).astype(np.uint8)
        for frame, tint in zip(clip.frames, tints, strict=True)
    ]
    noise = np.random.default_rng(0).normal(0, 0.03, len(clip.sound)).astype(np.float32)
    return replace(clip, frames=np.array(frames), sound=clip.sound + noise)


def sync_errors_ms(source, video, audio):
    """For the last ten crops of a stamped clip: when each was filmed, less when its sound was."""
    crops, sound = read_clip(video), read_wav(audio)
    assert np.allclose(np.diff(crops.times), 0.04)
    assert len(sound) == 640 * len(crops.frames)
    heard_s = found_at_s(np.diff(sound[-6400:]), np.diff(source.sound)) + np.arange(10) / 25
    colours = crops.frames[-10:].mean(axis=(1, 2))
    red, blue = (colours - (colours @ (0.299, 0.587, 0.114))[:, None]).T[::2]
    tints = np.round(np.arctan2(blue, red) * TINT_COUNT / (2 * np.pi)).astype(int) % TINT_COUNT
    errors_s = [
        source.times[tint::TINT_COUNT] - at for tint, at in zip(tints, heard_s, strict=True)
    ]
    return np.array([1000 * min(each, key=abs) for each in errors_s])
