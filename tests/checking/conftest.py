from fractions import Fraction
from pathlib import Path

import pytest

from liptrace.checking.result import FileCheck, SoundCheck
from liptrace.media.info import AudioTrack, MediaInfo, VideoInfo
from liptrace.media.timecode import Timecode


@pytest.fixture
def checked():
    """Makes the check of a file that does not exist, from one result for each audio track."""

    def checked(path, *results, limits=None, rate=Fraction(25), timecode=None, **fields):
        tracks = tuple(AudioTrack(n, None, None, "aac", 2, 48_000) for n in range(len(results)))
        start = timecode and Timecode.parse(timecode, rate)
        end_s = results[0].spans[-1].end_s if results[0].spans else 10.0
        video = VideoInfo((64, 48), float(rate), "h264")
        info = MediaInfo(Path(path), end_s, video, tracks, 0, False, rate, start)
        sounds = tuple(SoundCheck(r, f"track {n}", limits) for n, r in enumerate(results))
        return FileCheck(path, sounds, None, info, (0.0, end_s), **fields)

    return checked
