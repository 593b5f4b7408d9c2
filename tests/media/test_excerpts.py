import numpy as np
import pytest

from liptrace.media.excerpts import pictures_between, sound_between
from liptrace.media.footage import Footage
from liptrace.media.probe import probe
from testkit.recordings import Clip, write_clip


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".wav", ".mp3"])
def test_an_excerpt_is_that_part_of_the_whole(suffix, tmp_path):
    noise = np.convolve(np.random.default_rng(0).normal(0, 0.01, 36 * 16_000), np.hanning(40))
    frames = np.arange(180, dtype=np.uint8)[:, None, None, None] * np.ones((16, 16, 3), np.uint8)
    clip = Clip(frames, np.arange(180) / 5, noise, 16_000)
    info = probe(write_clip(tmp_path / f"a{suffix}", clip, video_options={"g": "20"}))
    pieces = list(Footage(info, video=False, audio_track=0))
    whole = np.concatenate([np.zeros(pieces[0].first_sample), *(p.samples for p in pieces)])
    for start_s in (2.1, 33.1):
        pieces = list(sound_between(info, 0, start_s, start_s + 1))
        first, skip = round(start_s * 16_000), round(start_s * 16_000) - pieces[0].first_sample
        part = np.concatenate([piece.samples for piece in pieces])[skip : skip + 16_000]
        assert 0 < skip < 16_000
        assert np.corrcoef(part, whole[first : first + 16_000])[0, 1] > 0.95
        if info.video:
            every = [frame for frame in Footage(info, audio_track=None)]
            expected = [(f.time_s, f.luma[0, 0]) for f in every if 0 <= f.time_s - start_s < 1]
            found = pictures_between(info, start_s, start_s + 1)
            assert [(time_s, picture.planes[0][0, 0]) for time_s, picture in found] == expected
