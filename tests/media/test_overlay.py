from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from liptrace.media.overlay import PICTURE_SUFFIXES, VIDEO_SUFFIXES, write_overlay
from liptrace.media.probe import probe
from liptrace.media.stills import read_rgb
from testkit.recordings import write_clip
from tests.media.cases import B_FRAMES, SAME_ANSWER
from tests.media.signals import MARKER, decode, marker_position

PAINT = (200, 40, 90)


def paint(index, time_s, pixels):
    pixels[40:60, 4:36] = PAINT


@pytest.mark.parametrize(
    ("name", "suffix"),
    [
        *(("variable rate mp4", suffix) for suffix in sorted(VIDEO_SUFFIXES)),
        ("ts far from zero", ".avi"),
        ("ts far from zero", ".mp4"),
        ("avi h264 b-frames", ".mp4"),
        ("first track silent", ".avi"),
        ("sound starts later mkv", ".mov"),
        ("channels change", ".mkv"),
        ("size changes", ".mp4"),
        ("rotated and mirrored", ".mp4"),
        ("wide pixels", ".mkv"),
        ("odd size", ".mp4"),
        ("mov pcm", ".webm"),
        ("5.1 centre", ".webm"),
    ],
)
def test_frames_are_painted_and_stay_in_sync(name, suffix, clip, tmp_path):
    source, target = SAME_ANSWER[name](clip, tmp_path), tmp_path / f"out{suffix}"
    calls, progress = [], []

    def draw(index, time_s, pixels):
        calls.append((index, time_s))
        paint(index, time_s, pixels)

    write_overlay(probe(source), target, draw, progress.append)
    before, after = decode(source), decode(target)
    assert calls == list(enumerate(before.times))
    # AVI always shows its first frame at zero.
    assert after.times[1:] == pytest.approx(before.times[1:], abs=0.001)
    assert after.click_s == pytest.approx(before.click_s, abs=0.001)
    assert progress == sorted(progress) and progress[-1] > 1.8
    pixels = read_rgb(probe(target), 2.0)
    assert pixels[50, 20].tolist() == pytest.approx(PAINT, abs=6)
    assert marker_position(pixels.mean(2)) == pytest.approx(MARKER, abs=0.3)


@pytest.mark.parametrize("suffix", [*sorted(PICTURE_SUFFIXES), ".mp4", ".avi"])
def test_a_photo(suffix, clip, tmp_path):
    Image.fromarray(clip.frames[0]).save(tmp_path / "in.bmp")
    write_overlay(probe(tmp_path / "in.bmp"), tmp_path / f"out{suffix}", paint)
    assert read_rgb(probe(tmp_path / f"out{suffix}"), 0)[50, 20].tolist() == pytest.approx(
        PAINT, abs=6
    )


def test_errors(clip, tmp_path):
    info = probe(write_clip(tmp_path / "in.mp4", clip))
    with pytest.raises(ZeroDivisionError):
        write_overlay(info, tmp_path / "out.mp4", lambda index, *_: 1 / (index - 30))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".avi"])
def test_one_frame_by_its_time(suffix, clip, tmp_path):
    """Frame n, at n / 4 seconds, shows n as eight stripes."""
    stripes = 255 * np.unpackbits(np.arange(250, dtype=np.uint8)[:, None], 1).repeat(8, 1)
    frames = np.broadcast_to(stripes[:, None, :, None], (250, 16, 64, 3))
    counting = replace(clip, frames=frames, times=np.arange(250) / 4)
    options = {"video_options": {**B_FRAMES, "g": "20"}}
    info = probe(write_clip(tmp_path / f"a{suffix}", counting, audio=None, **options))
    for time_s, index in [
        (-1, 0),
        (0, 0),
        (7.3, 29),
        (39.9, 159),
        (40, 160),
        (52.3, 209),
        (99, 249),
    ]:
        assert np.packbits(read_rgb(info, time_s)[8, 4::8, 0] > 128) == index
