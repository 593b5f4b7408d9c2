from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liptrace.media.probe import probe
from liptrace.media.timecode import Timecode
from testkit.recordings import write_clip

NTSC = Fraction(30000, 1001)


@pytest.mark.parametrize(
    ("rate", "frame", "label"),
    [
        (NTSC, 1799, "00:00:59;29"),
        (NTSC, 1800, "00:01:00;02"),
        (NTSC, 17_982, "00:10:00;00"),
        (NTSC, 107_892, "01:00:00;00"),
        (NTSC, 108_000, "01:00:00:00"),
        (2 * NTSC, 3600, "00:01:00;04"),
        (Fraction(25), 90_001, "01:00:00:01"),
    ],
)
def test_known_labels(rate, frame, label):
    timecode = Timecode.parse(label, rate)
    assert (timecode.first_frame, str(timecode)) == (frame, label)


@settings(derandomize=True)
@given(st.sampled_from([NTSC, 2 * NTSC]), st.integers(0, 2_000_000), st.booleans())
def test_labels_read_back(rate, frame, is_drop_frame):
    timecode = Timecode(rate, frame, is_drop_frame)
    assert Timecode.parse(str(timecode), rate) == timecode


@pytest.mark.parametrize("suffix", [".mov", ".mp4", ".mkv"])
def test_a_files_own_timecode_counts_from_its_first_frame(suffix, clip, tmp_path):
    options = {"frame_rate": NTSC, "video_metadata": {"timecode": "23:58:59;28"}}
    late = clip.at_frame_rate(NTSC).keeping(slice(9, None))
    info = probe(write_clip(tmp_path / f"a{suffix}", late, **options))
    assert info.frame_rate == NTSC
    labels = [info.timecode_at(time_s + 0.01) for time_s in late.times[:3]]
    assert labels == ["23:58:59;28", "23:58:59;29", "23:59:00;02"]


def test_without_one_it_counts_from_zero(clip, tmp_path):
    info = probe(write_clip(tmp_path / "a.mp4", clip))
    assert (info.timecode, info.timecode_at(61.08)) == (None, "00:01:01:02")
