"""Programmes with known faults, as pictures and sound, from clips that are in sync."""

from dataclasses import replace

import cv2
import numpy as np

from testkit.programmes import FRAME_SAMPLES, RATE_HZ, fitted, joined
from testkit.recordings import Clip


def excerpt(clip, rng, seconds):
    count = min(round(25 * seconds), len(clip.frames))
    first = int(rng.integers(len(clip.frames) - count + 1))
    sound = clip.sound[first * FRAME_SAMPLES : (first + count) * FRAME_SAMPLES]
    return Clip(clip.frames[first : first + count], np.arange(count) / 25, sound, RATE_HZ)


def listening(clip, count, manner):
    """Frames of a listener, who holds "still", "sways", moves the lips "slowly", or "mouths"."""
    length, at = len(clip.frames), np.arange(count)
    speed = {"slowly": 0.1, "mouths": -1}.get(manner, 0)
    if speed:
        return clip.frames[
            np.abs((speed * at + length // 2) % (2 * length - 2) - length + 1).astype(int)
        ]
    quietest = int(np.square(clip.sound).reshape(length, -1).mean(axis=1)[:-1].argmin())
    frames = clip.frames[quietest + at // 2 % 2]
    if manner == "still":
        return frames
    size = frames.shape[2], frames.shape[1]
    moved = []
    for frame, time_s in zip(frames, at / 25, strict=True):
        turn = cv2.getRotationMatrix2D((size[0] / 2, size[1]), 4 * np.sin(2.3 * time_s), 1)
        turn[1, 2] += 0.02 * size[1] * np.sin(9 * time_s)
        moved.append(cv2.warpAffine(frame, turn, size, borderMode=cv2.BORDER_REPLICATE))
    return np.array(moved)


def call(turns, offsets_ms, manner="still"):
    """Tiles side by side. `turns` are (tile, clip), and each tile's sound has its own offset."""
    own = {tile: clip for tile, clip in reversed(turns)}
    tiles = [
        np.concatenate(
            [
                c.frames if tile == who else listening(own[tile], len(c.frames), manner)
                for who, c in turns
            ]
        )
        for tile in sorted(own)
    ]
    voices = [
        joined([replace(c, sound=c.sound * (tile == who)) for who, c in turns])
        .with_offset(ms)
        .sound
        for tile, ms in zip(sorted(own), offsets_ms, strict=True)
    ]
    whole = joined([clip for _, clip in turns])
    return replace(whole, frames=np.concatenate(tiles, axis=2), sound=np.sum(voices, axis=0))


def replaced_sound(clip, start_s, sound):
    """The clip with other sound from `start_s` on, for as long as that lasts."""
    new, first = clip.sound.copy(), round(start_s * RATE_HZ)
    new[first:][: len(sound)] = sound[: len(new) - first]
    return replace(clip, sound=new)


def at_equal_loudness(first, second):
    second = fitted(second, len(first))
    return 0.6 * (first + second * first.std() / second.std())


def doubled(clip, delay_ms):
    return replace(clip, sound=0.6 * (clip.sound + clip.with_offset(-delay_ms).sound))
