"""Builds long and awkward recordings out of short clips, all at 25 frames a second."""

import itertools
from dataclasses import replace
from fractions import Fraction

import av
import cv2
import numpy as np

from testkit.recordings import Clip, read_clip

RATE_HZ = 16_000
FRAME_SAMPLES = RATE_HZ // 25


def read_square(path, side_px=224):
    """The clip at one size, cut to whole frames with sound of equal length."""
    clip = read_clip(path)
    sound = resampled(clip.sound, RATE_HZ / clip.rate_hz)
    count = min(len(clip.frames), len(sound) // FRAME_SAMPLES)
    frames = np.array([cv2.resize(frame, (side_px, side_px)) for frame in clip.frames[:count]])
    return Clip(frames, np.arange(count) / 25, sound[: count * FRAME_SAMPLES], RATE_HZ)


def resampled(sound, stretch):
    if stretch == 1:
        return sound
    from scipy.signal import resample_poly

    ratio = Fraction(stretch).limit_denominator(10_000)
    return resample_poly(sound, ratio.numerator, ratio.denominator).astype(np.float32)


def fitted(sound, length):
    return np.pad(sound, (0, max(length - len(sound), 0)))[:length]


def joined(clips):
    frames = np.concatenate([clip.frames for clip in clips])
    sound = np.concatenate([clip.sound for clip in clips])
    return Clip(frames, np.arange(len(frames)) / 25, sound, RATE_HZ)


def side_by_side(left, right, sound):
    count = min(len(left.frames), len(right.frames))
    frames = np.concatenate([left.frames[:count], right.frames[:count]], axis=2)
    return replace(
        left, frames=frames, times=left.times[:count], sound=fitted(sound, count * FRAME_SAMPLES)
    )


def with_steps(sound, steps):
    """At each (time_s, ms), that much sound is dropped, or silence inserted if negative."""
    pieces, start = [], 0
    for time_s, ms in steps:
        at, size = round(time_s * RATE_HZ), round(ms * RATE_HZ / 1000)
        pieces += [sound[start:at], np.zeros(max(-size, 0), np.float32)]
        start = at + max(size, 0)
    return fitted(np.concatenate([*pieces, sound[start:]]), len(sound))


def with_sound(target, video, sound, rate_hz=RATE_HZ):
    """The packets of `video`, looped or cut to the length of `sound`: (n,) or (channels, n)."""
    sound = np.atleast_2d(sound).astype(np.float32, copy=False)
    layout, length = f"{len(sound)}c", sound.shape[1]
    with av.open(str(video)) as source, av.open(str(target), "w") as output:
        stream = source.streams.video[0]
        copy = output.add_stream_from_template(stream)
        audio, written = output.add_stream("aac", rate_hz, layout=layout), 0
        for packet in _looped_packets(source, stream, length / rate_hz):
            while written < length and written / rate_hz <= packet.dts * packet.time_base + 1:
                piece = np.ascontiguousarray(sound[:, written : written + rate_hz])
                frame = av.AudioFrame.from_ndarray(piece, "fltp", layout)
                frame.sample_rate, frame.time_base = rate_hz, Fraction(1, rate_hz)
                frame.pts, written = written, written + rate_hz
                output.mux(audio.encode(frame))
            packet.stream = copy
            output.mux(packet)
        output.mux(audio.encode(None))
    return target


def _looped_packets(source, stream, seconds):
    packets = [packet for packet in source.demux(stream) if packet.size]
    loop = round(len(packets) / stream.average_rate / stream.time_base)
    for shift in itertools.count(0, loop):
        for own in packets:
            if (own.dts - packets[0].dts + shift + own.duration / 2) * stream.time_base > seconds:
                return
            packet = av.Packet(bytes(own))
            packet.pts, packet.dts, packet.duration = own.pts + shift, own.dts + shift, own.duration
            packet.time_base, packet.is_keyframe = stream.time_base, own.is_keyframe
            yield packet
