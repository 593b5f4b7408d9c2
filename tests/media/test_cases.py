import shutil
import subprocess

import numpy as np
import pytest

from liptrace.media.probe import probe
from liptrace.media.stills import read_rgb
from testkit.recordings import read_clip, write_clip
from tests.media.cases import SAME_ANSWER
from tests.media.signals import FLASH_S, GREY, MARKER, SIZE, decode, marker_position


@pytest.mark.parametrize("name", SAME_ANSWER)
def test_flash_click_and_marker_are_where_a_player_shows_them(name, clip, tmp_path):
    path = SAME_ANSWER[name](clip, tmp_path)
    decoded = decode(path)
    assert decoded.click_s == pytest.approx(decoded.flash_s, abs=0.002)
    assert np.all(np.diff(decoded.times) > 0)
    assert decoded.times[0] >= 0
    assert decoded.damage.describe() is None
    last = decoded.frames[-1]
    assert last.size == ((97, 65) if name == "odd size" else SIZE)
    for grey in (last.resized(last.size), read_rgb(probe(path), last.time_s).mean(2)):
        assert grey.shape[::-1] == last.size
        assert marker_position(grey) == pytest.approx(MARKER, abs=0.3)
        assert grey[40, 20] == pytest.approx(GREY, abs=3)


def test_a_written_clip_reads_back(clip, tmp_path):
    again = read_clip(write_clip(tmp_path / "clip.mov", clip.with_offset(100)))
    assert again.times == pytest.approx(clip.times)
    assert np.abs(again.frames.astype(int) - clip.frames).mean() < 2
    assert np.argmax(again.sound) / again.rate_hz == pytest.approx(FLASH_S - 0.1, abs=1e-4)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        (".avi", "-c:v libx264 -bf 3 -c:a pcm_s16le"),
        (".avi", "-c:v mpeg4 -bf 2 -q:v 2 -c:a pcm_s16le"),
        (".mkv", "-c:v libx264 -c:a aac"),
        (".flv", "-c:v libx264 -c:a aac"),
        (".ogv", "-c:v libtheora -q:v 8 -c:a libvorbis"),
    ],
)
def test_files_from_another_writer(suffix, options, clip, tmp_path):
    source, target = write_clip(tmp_path / "a.mov", clip), tmp_path / f"b{suffix}"
    subprocess.run(["ffmpeg", "-v", "error", "-i", source, *options.split(), target], check=True)
    decoded = decode(target)
    assert decoded.click_s == pytest.approx(decoded.flash_s, abs=0.002)
    assert decoded.damage.describe() is None
