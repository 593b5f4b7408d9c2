"""Reads an editing timeline back with OpenTimelineIO, and plays its sound."""

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlparse

import numpy as np
import opentimelineio as otio
from scipy.signal import correlate


class Event(NamedTuple):
    """A clip, from `start_s` to `end_s` on the timeline. `source_s` is a time in its file."""

    path: Path
    is_picture: bool
    start_s: float
    end_s: float
    source_s: float
    speed: float


def read_timeline(path, rate_hz=None):
    """An EDL does not say its rate."""
    options = {"rate": float(rate_hz)} if Path(path).suffix == ".edl" else {}
    return otio.adapters.read_from_file(str(path), **options)


def read_events(path, rate_hz=None, first_frames=None):
    """`first_frames` gives the files' start timecodes by name, which an EDL does not say."""
    events, timeline = [], read_timeline(path, rate_hz)
    for track in timeline.tracks:
        # The EDL reader keeps a track's place in its source range.
        time_s = -track.source_range.start_time.to_seconds() if track.source_range else 0.0
        for item in track:
            start_s, time_s = time_s, time_s + item.source_range.duration.to_seconds()
            if not isinstance(item, otio.schema.Clip):
                continue
            reference, source = item.media_reference, item.source_range.start_time
            file = Path(os.fsdecode(unquote_to_bytes(urlparse(reference.target_url).path)))
            if reference.available_range:
                first_s = reference.available_range.start_time.to_seconds()
            else:
                first_s = (first_frames or {}).get(file.name, 0) / source.rate
            speed = item.effects[0].time_scalar if item.effects else 1.0
            source_s = source.to_seconds() - first_s
            events.append(Event(file, track.kind == "Video", start_s, time_s, source_s, speed))
    return events


def heard_with(events, camera, recorder, sound, rate_hz, count):
    """The recorder's `sound` as it plays under each of the camera's first `count` sample times."""
    own_s, at_s = np.arange(count) / rate_hz, np.full(count, np.nan)
    for e in (e for e in events if e.is_picture and e.path.samefile(camera)):
        placed_s = e.start_s + (own_s - e.source_s) / e.speed
        at_s = np.where((placed_s >= e.start_s) & (placed_s < e.end_s), placed_s, at_s)
    heard = np.zeros(count)
    for e in (e for e in events if not e.is_picture and e.path.samefile(recorder)):
        inside = (at_s >= e.start_s) & (at_s < e.end_s)
        source = (e.source_s + (at_s[inside] - e.start_s) * e.speed) * rate_hz
        heard[inside] = np.interp(source, np.arange(len(sound)), sound, 0, 0)
    return heard


def lags_ms(heard, reference, rate_hz, window_s=1.0):
    """How much later one sound is than the other, in each window where the second is not silent."""
    size, reach, lags = round(window_s * rate_hz), rate_hz // 2, []
    padded = np.pad(heard, (reach, reach + size))
    for start in range(0, len(reference) - size + 1, size):
        part = reference[start : start + size]
        if part.std() > 0.2 * reference.std():
            scores = correlate(padded[start : start + size + 2 * reach], part, "valid")
            lags.append(1000 * (int(scores.argmax()) - reach) / rate_hz)
    return np.array(lags)
