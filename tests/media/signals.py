"""A clip with known answers: one flash, one click at the same time, and a marker."""

from dataclasses import dataclass

import numpy as np

from liptrace.core.clock import SAMPLE_RATE_HZ
from liptrace.core.frame import Frame
from liptrace.media.decode import Decoder
from liptrace.media.footage import Damage
from liptrace.media.probe import probe
from testkit.recordings import Clip

SIZE = (96, 64)
MARKER = (19.5, 11.5)
GREY = 60
FLASH_S = 1.4


def clicks(times_s, duration_s, rate_hz):
    """Tone bursts about 2 ms long, which every codec keeps."""
    since_s = np.arange(round(duration_s * rate_hz)) / rate_hz - np.reshape(times_s, (-1, 1))
    bursts = np.exp(-((since_s / 0.001) ** 2)) * np.cos(2 * np.pi * 1500 * since_s)
    return (0.7 * bursts.sum(0)).astype(np.float32)


def flash_and_click(duration_s=2.4, rate_hz=48_000):
    """The right half brightens smoothly, so its time can be read to less than a frame."""
    times = np.arange(round(duration_s * 25)) / 25
    frames = np.full((len(times), SIZE[1], SIZE[0], 3), GREY, np.uint8)
    flash = 160 * np.exp(-(((times - FLASH_S) / 0.12) ** 2))
    frames[:, :, 48:] += flash.astype(np.uint8)[:, None, None, None]
    frames[:, 8:16, 16:24] = 255
    return Clip(frames, times, clicks(FLASH_S, duration_s, rate_hz), rate_hz)


def click_time_s(samples, rate_hz):
    """The centre of the loudest burst."""
    peak = np.argmax(np.abs(samples))
    near = np.arange(max(peak - rate_hz // 400, 0), min(peak + rate_hz // 400 + 1, len(samples)))
    return np.average(near, weights=samples[near] ** 2) / rate_hz


def marker_position(grey):
    rows, columns = np.nonzero(grey[:, :44] > 160)
    return columns.mean(), rows.mean()


@dataclass
class Decoded:
    frames: list
    sound: np.ndarray  # From clock time 0.
    damage: Damage

    @property
    def times(self):
        return np.array([frame.time_s for frame in self.frames])

    @property
    def click_s(self):
        return click_time_s(self.sound, SAMPLE_RATE_HZ)

    @property
    def flash_s(self):
        light = [frame.resized(frame.size)[20:44, 60:84].mean() - GREY for frame in self.frames]
        grid = np.arange(0, self.times[-1], 0.001)
        return np.average(grid, weights=(np.interp(grid, self.times, light) - 10).clip(0))


def decode(path, *, track=None, video=True):
    info = probe(path)
    track = info.default_audio_track if track is None else track
    with Decoder(info, video=video, audio_track=track) as decoder:
        items = list(decoder)
    frames = [item for item in items if isinstance(item, Frame)]
    pieces = [item for item in items if not isinstance(item, Frame)]
    sound = np.zeros(pieces[0].first_sample if pieces else 0, np.float32)
    for piece in pieces:
        assert piece.first_sample == len(sound)
        assert piece.samples.dtype == np.float32
        assert 0 < len(piece.samples) <= 1.05 * SAMPLE_RATE_HZ
        sound = np.concatenate([sound, piece.samples])
    return Decoded(frames, sound, decoder.damage)
