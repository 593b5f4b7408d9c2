"""Pushes clips into a `Stream`. As a script, it prints the memory after each hour of a long one."""

import json
import os
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

import liptrace
from liptrace.jobs.analyze import DEMO_CLIP
from liptrace.pipeline import stream_faces
from testkit.programmes import RATE_HZ, read_square


def sound_pieces(clip, start_s=0.0):
    """For each frame, the arguments of `push_sound` with the sound that lasts until the next."""
    edges = [0, *np.round(clip.times[1:] * clip.rate_hz).astype(int), len(clip.sound)]
    for first, stop in pairwise(edges):
        yield clip.sound[first:stop], clip.rate_hz, start_s + first / clip.rate_hz


def pushed(stream, clip, start_s=0.0):
    """Each frame's faces. Its sound is pushed before it."""
    pieces = sound_pieces(clip, start_s)
    for frame, time_s, sound in zip(clip.frames, clip.times, pieces, strict=True):
        stream.push_sound(*sound)
        yield stream.push_frame(frame, start_s + time_s)


def resident_mb_by_hour(hours):
    """One small frame a second, with all the sound. The face leaves for a second every minute."""
    stream_faces.SPEAKING_INTERVAL_S = 20
    clip, stream, sizes_mb = read_square(DEMO_CLIP, 128), liptrace.Stream(), []
    for time_s in range(3600 * hours):
        second = time_s % (len(clip.times) // 25)
        stream.push_sound(clip.sound[second * RATE_HZ :][:RATE_HZ], RATE_HZ, time_s)
        faces = stream.push_frame(clip.frames[25 * second] * np.uint8(time_s % 60 > 0), time_s)
        if time_s % 60 == 59:
            assert faces
            stream.sync()
        if time_s % 3600 == 3599:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            sizes_mb.append(pages * os.sysconf("SC_PAGE_SIZE") / 1e6)
    return sizes_mb


if __name__ == "__main__":
    print(json.dumps(resident_mb_by_hour(int(sys.argv[1]))))
