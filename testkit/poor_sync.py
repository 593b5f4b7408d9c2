"""Clips whose lip sync is made worse in known ways, and changes that should not matter to it."""

from dataclasses import replace

import cv2
import numpy as np

from testkit.programmes import fitted
from testkit.recordings import Clip

WARP_PERIOD_S = 2.5


def warped(clip, most_ms):
    """The sound runs ahead and falls behind by turns, by up to this much."""
    at = np.arange(len(clip.sound))
    moved = most_ms / 1000 * clip.rate_hz * np.sin(2 * np.pi * at / clip.rate_hz / WARP_PERIOD_S)
    return replace(clip, sound=np.interp(at + moved, at, clip.sound).astype(np.float32))


def smoothed(clip, sigma_frames):
    """The pictures are blurred over time."""
    kernel = cv2.getGaussianKernel(2 * round(3 * sigma_frames) + 1, sigma_frames)
    rows = clip.frames.reshape(len(clip.frames), -1)
    blurred = cv2.sepFilter2D(rows, -1, np.ones(1), kernel, borderType=cv2.BORDER_REPLICATE)
    return replace(clip, frames=blurred.reshape(clip.frames.shape))


def frozen(clip):
    return replace(clip, frames=clip.frames[np.full(len(clip.frames), len(clip.frames) // 2)])


def dubbed(clip, sound):
    return replace(clip, sound=fitted(sound, len(clip.sound)))


def with_silence(clip, seconds):
    """The first and the last picture are held, in silence, for this long each."""
    count, length = round(25 * seconds), len(clip.frames)
    frames = clip.frames[np.arange(-count, length + count).clip(0, length - 1)]
    sound = np.pad(clip.sound, count * clip.rate_hz // 25)
    return Clip(frames, np.arange(len(frames)) / 25, sound, clip.rate_hz)


def resized(clip, side_px):
    frames = [cv2.resize(f, (side_px, side_px), interpolation=cv2.INTER_AREA) for f in clip.frames]
    return replace(clip, frames=np.array(frames))
