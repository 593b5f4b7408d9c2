from dataclasses import replace

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import liptrace
from liptrace.core.errors import InputError, OutputError
from liptrace.media import passthrough
from liptrace.media.boxes import Box, sample_entry, tracks_of
from liptrace.media.edit_lists import read_edits
from liptrace.media.overlay import write_overlay
from liptrace.media.probe import probe
from liptrace.media.stills import read_rgb
from testkit.recordings import Audio, write_clip
from tests.media.cases import B_FRAMES
from tests.media.mp4_surgery import change_box, show_only
from tests.media.signals import clicks, decode
from tests.media.test_retime import retimed

CLICKS_S = np.arange(0.05, 2.4, 0.1)
EDITS = {
    "end": [(0, 1.32)],
    "start": [(0.52, 2.4)],
    "both ends": [(0.52, 1.72)],
    "middle": [(0, 0.72), (1.24, 2.4)],
    "three parts": [(0.2, 0.6), (0.84, 1.32), (1.88, 2.2)],
    "two frames": [(0, 1.0), (1.08, 2.4)],
    "reordered": [(1.32, 2.2), (0.12, 0.92)],
    "repeated": [(0, 1.0), (0.52, 1.52)],
    "pause": [(0, 0.72), 0.4, (1.24, 2.4)],
}


@pytest.fixture(scope="module")
def numbered(clip):
    """Each frame's brightness tells its number, and there is a click every 0.1 s."""
    levels = 10 + 4 * np.arange(len(clip.times), dtype=np.uint8)
    frames = np.broadcast_to(levels[:, None, None, None], clip.frames.shape)
    return replace(clip, frames=frames, sound=clicks(CLICKS_S, 2.4, clip.rate_hz))


def edited(clip, path, name, **options):
    write_clip(path, clip, video_options={**B_FRAMES, "g": "25"}, **options)
    return show_only(path, EDITS[name])


def as_edited(name, stored_s):
    """The (shown, stored) times of those events that the edit list shows."""
    pairs, start_s = [], 0
    for span in EDITS[name]:
        if not isinstance(span, tuple):
            start_s += span
            continue
        inside = [s for s in stored_s if span[0] - 1e-6 <= s < span[1] - 1e-6]
        pairs += [(start_s + s - span[0], s) for s in inside]
        start_s += span[1] - span[0]
    return np.array(pairs).T


def stored_time_s(grey):
    return round((grey.mean() - 10) / 4) / 25


def assert_shows(path, name, clip, delay_s=0.0):
    decoded = decode(path)
    shown_s, stored_s = as_edited(name, clip.times)
    assert decoded.times == pytest.approx(shown_s, abs=1e-4)
    assert [stored_time_s(f.resized((4, 4))) for f in decoded.frames] == pytest.approx(stored_s)
    wanted_s = as_edited(name, CLICKS_S)[0] + delay_s
    loud_s = np.flatnonzero(np.abs(decoded.sound) > 0.4) / 16_000
    distances_s = np.abs(loud_s[:, None] - wanted_s[wanted_s > 0])
    assert max(distances_s.min(0).max(), distances_s.min(1).max()) < 0.002
    assert decoded.damage.describe() is None


@pytest.mark.parametrize(("suffix", "codec"), [(".mp4", "aac"), (".mov", "pcm_s16le")])
@pytest.mark.parametrize("name", EDITS)
def test_a_source_and_its_copies_show_what_the_edit_list_says(
    name, suffix, codec, numbered, tmp_path
):
    source = edited(numbered, tmp_path / f"in{suffix}", name, audio=Audio(codec=codec))
    assert_shows(source, name, numbered)
    for offset_ms in (130, -120):
        target, result = retimed(source, offset_ms)
        assert_shows(target, name, numbered, offset_ms / 1000)
        assert result.left_out == ()


@pytest.mark.parametrize("name", ["end", "middle"])
def test_ffmpeg_alone_sees_the_same_frames_in_a_copy(name, numbered, tmp_path):
    def frames(path):
        with av.open(path) as file:
            return [(f.time, f.to_ndarray().tobytes()) for f in file.decode(video=0)]

    source = edited(numbered, tmp_path / "in.mp4", name)
    assert frames(retimed(source, -100, ".mov")[0]) == frames(source)


@pytest.mark.parametrize("name", ["three parts", "reordered"])
def test_cuts_in_hevc_with_open_gops(name, numbered, tmp_path):
    path = tmp_path / "in.mp4"
    write_clip(path, numbered, video_codec="libx265", video_options={"g": "20"})
    assert_shows(show_only(path, EDITS[name]), name, numbered)


def test_overlays_stills_and_unmoved_tracks_follow_a_cut(numbered, tmp_path):
    source = write_clip(tmp_path / "in.mp4", numbered, audio=[Audio(), Audio()])
    info = probe(show_only(source, EDITS["middle"], tracks=(0, 1, 2)))
    write_overlay(info, tmp_path / "overlay.mp4", lambda *_: None)
    assert_shows(tmp_path / "overlay.mp4", "middle", numbered)
    assert_shows(retimed(source, 100, tracks=[1])[0], "middle", numbered)
    assert [stored_time_s(read_rgb(info, s)) for s in (0.71, 0.72)] == [0.68, 1.24]


@pytest.mark.parametrize("name", ["start", "middle"])
def test_a_container_with_no_edit_lists_is_refused(name, numbered, tmp_path):
    with pytest.raises(OutputError, match=r"cannot hold .*; try \.mp4"):
        retimed(edited(numbered, tmp_path / "in.mp4", name), 100, ".mkv")


def test_a_trimmed_end_is_simply_left_out_of_another_container(numbered, tmp_path):
    source = show_only(write_clip(tmp_path / "in.mp4", numbered), EDITS["end"])
    assert_shows(retimed(source, 130, ".mkv")[0], "end", numbered, 0.13)


def test_a_copy_that_shows_hidden_frames_is_caught(numbered, tmp_path, monkeypatch):
    monkeypatch.setattr(passthrough, "restore_boxes", lambda *_: None)
    with pytest.raises(OutputError, match="same frames at the same times"):
        retimed(edited(numbered, tmp_path / "in.mp4", "end"), 100)


def test_slow_motion_is_refused(numbered, tmp_path):
    source = write_clip(tmp_path / "in.mp4", numbered)
    change_box(source, "trak/edts/elst", lambda old: old[:-4] + (1 << 15).to_bytes(4))
    with pytest.raises(InputError, match="speed"):
        retimed(source, 100)
    with pytest.raises(InputError, match="speed"):
        liptrace.track_faces(source)


def test_rotation_is_found_when_the_only_key_frame_is_hidden(clip, tmp_path):
    path = show_only(write_clip(tmp_path / "in.mov", clip, rotation=90), EDITS["start"])
    assert probe(path).video.size == (96, 64)


@pytest.fixture(scope="module")
def movie_bytes(numbered, tmp_path_factory):
    content = edited(numbered, tmp_path_factory.mktemp("edits") / "a.mp4", "middle").read_bytes()
    return content[content.rindex(b"moov") + 4 :]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), max_size=8))
def test_a_damaged_index_is_read_without_a_crash(movie_bytes, changes):
    content = bytearray(movie_bytes)
    for position, value in changes:
        content[position] = value
    movie = Box("moov", bytes(content)).open()
    assert all(e.start_s < e.end_s for edits in read_edits(movie).values() for e in edits)
    assert all(len(sample_entry(track).kind) in (0, 4) for track in tracks_of(movie).values())
