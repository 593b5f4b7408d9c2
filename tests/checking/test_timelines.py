from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import wavfile

from liptrace import OutputError, SyncResult, UsageError
from liptrace.checking.delivery import Delivery
from liptrace.checking.pieces import Piece, chained, in_whole_frames, pieces_of
from liptrace.checking.result import FileCheck, SoundCheck
from liptrace.core.offsets import OffsetCurve, Segment
from liptrace.core.text import printable
from liptrace.media.probe import probe
from liptrace.media.retime import write_retimed
from testkit.edits import heard_with, lags_ms, read_events, read_timeline
from testkit.recordings import Audio, Clip, write_clip
from testkit.verdicts import made_up

RATE_HZ, LENGTH_S = 8000, 6
FILM, PAL, NTSC = Fraction(24_000, 1001), Fraction(25), Fraction(30_000, 1001)
TIMECODES = {FILM: "01:00:00:00", PAL: "10:00:00:05", NTSC: "00:59:58;10"}
NOISE = np.random.default_rng(0).normal(0, 0.1, 20 * RATE_HZ).astype(np.float32)
CURVES = {
    "late": [(0, 6, -187)],
    "early": [(0, 6, 419)],
    "steps": [(0, 2, -100), (2, 4, 231), (4, 6, -260)],
}


def camera(path, rate, timecode):
    count = round(LENGTH_S * rate)
    sound = NOISE[: round(count / rate * RATE_HZ)]
    clip = Clip(
        np.zeros((count, 16, 16, 3), np.uint8), np.arange(count) / float(rate), sound, RATE_HZ
    )
    tags = {"timecode": timecode}
    write_clip(path, clip, frame_rate=rate, audio=Audio(codec="pcm_s16le"), video_metadata=tags)
    return FileCheck(str(path), info=probe(path), span_s=(0.0, float(count / rate)))


@pytest.fixture(scope="module")
def cameras(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shoot")
    return {r: camera(folder / f"cam {float(r):.0f}.mov", r, code) for r, code in TIMECODES.items()}


@pytest.fixture(scope="module")
def recorder(tmp_path_factory):
    path = tmp_path_factory.mktemp("sound") / "recorder.wav"
    wavfile.write(path, RATE_HZ, NOISE)
    return probe(path)


def measured(file, result, recorder=None):
    sync = replace(result, is_separate=recorder is not None)
    sound = SoundCheck(sync, str(recorder.path) if recorder else "track 0", None, recorder)
    return replace(file, sounds=(*file.sounds, sound))


def errors_ms(timeline, file, sound, folder, rate):
    """How far the timeline's sound is from the one that a repair writes, in each second."""
    write_retimed(file.info, folder / "repaired.wav", sound.sync.curve, external=sound.recorder)
    repaired = wavfile.read(folder / "repaired.wav")[1].astype(float)
    events = read_events(timeline, rate, {file.info.path.name: file.info.timecode.first_frame})
    source = (sound.recorder or file.info).path
    heard = heard_with(events, file.info.path, source, NOISE, RATE_HZ, len(repaired))
    lags = np.abs(lags_ms(heard, repaired, RATE_HZ))
    assert len(lags) >= LENGTH_S - 1
    return lags


@pytest.mark.parametrize("suffix", [".otio", ".xml", ".edl"])
@pytest.mark.parametrize("rate", TIMECODES, ids=str)
@pytest.mark.parametrize("curve", CURVES)
def test_read_back_it_plays_what_a_repair_writes(cameras, suffix, rate, curve, tmp_path):
    file = measured(cameras[rate], made_up(*CURVES[curve]))
    Delivery((file,)).save_timeline(path := tmp_path / f"t{suffix}")
    most_ms = 0.2 if suffix == ".otio" else 500 / rate + 0.2
    assert errors_ms(path, file, file.sounds[0], tmp_path, rate).max() <= most_ms
    (picture,) = (event for event in read_events(path, rate) if event.is_picture)
    assert picture.end_s - picture.start_s == pytest.approx(file.span_s[1])


@pytest.mark.parametrize("suffix", [".otio", ".xml"])
@pytest.mark.parametrize("step_ms", [0, 240])
def test_three_cameras_line_up_with_one_uncut_recorder(
    cameras, recorder, suffix, step_ms, tmp_path
):
    files = [
        measured(file, made_up((0, 3, ms), (3, 6, ms + step_ms)), recorder)
        for file, ms in zip(cameras.values(), (-7296, -4011, -9583), strict=True)
    ]
    Delivery(tuple(files)).save_timeline(path := tmp_path / f"t{suffix}")
    for file, rate in zip(files, cameras, strict=True):
        assert errors_ms(path, file, file.sounds[0], tmp_path, rate).max() <= 500 / rate + 0.2
    timeline = read_timeline(path)
    assert [track.kind for track in timeline.tracks] == ["Video"] * 3 + ["Audio"]
    assert sum(not event.is_picture for event in read_events(path)) == 1


def test_each_recorder_gets_a_track_and_a_stray_one_is_named(cameras, recorder, tmp_path):
    wavfile.write(tmp_path / "boom.wav", RATE_HZ, NOISE)
    file = measured(cameras[PAL], made_up((0, 6, -3000)), recorder)
    file = measured(file, made_up((0, 6, 500)), probe(tmp_path / "boom.wav"))
    file = measured(file, SyncResult("not there"), replace(recorder, path=tmp_path / "stray.wav"))
    notes = Delivery((file,)).save_timeline(path := tmp_path / "t.xml")
    sounds = {e.path.name: e[2:5] for e in read_events(path) if not e.is_picture}
    assert sounds["recorder.wav"] == pytest.approx((0, 6, 3))
    assert sounds["boom.wav"] == pytest.approx((0.5, 6, 0), abs=0.021)
    assert "stray.wav is left out" in notes[0]
    with pytest.raises(UsageError, match="one picture and one sound"):
        Delivery((file,)).save_timeline(tmp_path / "t.edl")


@pytest.mark.parametrize("suffix", [".otio", ".xml", ".edl"])
def test_drift_is_a_change_of_speed_or_slips_of_a_frame(checked, suffix, tmp_path):
    result = made_up((0, 600, -250), drift=-0.8)
    notes = Delivery((checked("a.mov", result),)).save_timeline(path := tmp_path / f"t{suffix}")
    sounds = [event for event in read_events(path, 25) if not event.is_picture]
    ends_s = np.array([(e.start_s, e.end_s - 1e-6) for e in sounds])
    played_s = [
        e.source_s + (ends - e.start_s) * e.speed for e, ends in zip(sounds, ends_s, strict=True)
    ]
    error_s = np.abs(played_s - result.curve.sound_times_s(ends_s)).max()
    assert error_s <= (1e-4 if suffix == ".otio" else 0.0201)
    assert np.ptp(ends_s, axis=1).sum() > 599
    assert any("cannot hold drift" in note for note in notes) == (suffix != ".otio")


@pytest.mark.parametrize("suffix", [".otio", ".xml"])
def test_files_follow_one_another_with_markers_on_their_bad_spans(checked, suffix, tmp_path):
    files = (
        checked("a.mov", made_up((0, 4, 0), (4, 6, -400), (6, 10, 0)), timecode="10:00:00:00"),
        FileCheck("lost.mov", error="lost.mov: is empty"),
        checked("b.mov", made_up((0, 5, 8), (5, 9, None))),
        checked("c.mov", SyncResult("no face")),
    )
    Delivery(files).save_timeline(path := tmp_path / f"t{suffix}")
    timeline = read_timeline(path)
    assert timeline.global_start_time.to_timecode() == "10:00:00:00"
    ranges = {marker.name: marker.marked_range for marker in timeline.tracks.markers}
    assert {k: (v.start_time.to_seconds(), v.duration.to_seconds()) for k, v in ranges.items()} == {
        "a.mov: audio is 400 ms late as recorded": (4, 2),
        "b.mov: the lips talk, but the sound is another's or is missing": (15, 4),
        "c.mov: its own sound is left as recorded (no face)": (19, 10),
    }
    assert [e[1:5] for e in read_events(path) if e.path.name == "b.mov"] == [
        (True, 10, 19, 0),
        (False, 10, 19, 0),
    ]


def test_turns_are_marked_through_short_pauses(checked, tmp_path):
    file = checked("a.mov", made_up((0, 9, 0)), turns=((0, 1, 0), (2, 3, 0), (3, 5, 1), (6, 9, 0)))
    Delivery((file,)).save_timeline(tmp_path / "t.edl", turns=True)
    (clip,) = read_timeline(tmp_path / "t.edl", 25).tracks[0]
    assert [(m.marked_range.start_time.to_seconds(), m.name, m.color) for m in clip.markers] == [
        (0, "A.MOV: PERSON 0 SPEAKS", "BLUE"),
        (3, "A.MOV: PERSON 1 SPEAKS", "GREEN"),
        (6, "A.MOV: PERSON 0 SPEAKS", "BLUE"),
    ]


def test_each_audio_track_moves_by_its_own_offset(checked, tmp_path):
    file = checked("a.mov", made_up((0, 9, 0)), made_up((0, 9, -200), audio_track=1))
    Delivery((file,)).save_timeline(tmp_path / "t.xml")
    items = ElementTree.parse(tmp_path / "t.xml").findall(".//sequence/media/audio/track/clipitem")
    found = [(item.findtext("sourcetrack/trackindex"), item.findtext("in")) for item in items]
    assert found == [("1", "0"), ("3", "5")]


@pytest.mark.parametrize(
    ("timecode", "mode"), [("01:00:00;00", "DROP"), ("01:00:00:00", "NON-DROP")]
)
def test_an_edl_labels_frames_as_the_camera_does(checked, timecode, mode, tmp_path):
    file = checked("a.mov", made_up((0, 9, 0)), rate=NTSC, timecode=timecode)
    Delivery((file,)).save_timeline(tmp_path / "t.edl")
    lines = (tmp_path / "t.edl").read_text().splitlines()
    assert lines[1] == f"FCM: {mode} FRAME"
    assert lines[3].split()[4::2] == [timecode, timecode]
    with pytest.raises(OutputError, match="one kind of timecode"):
        Delivery((file, checked("b.mov", made_up((0, 9, 0))))).save_timeline(tmp_path / "u.edl")


@pytest.mark.parametrize("suffix", [".otio", ".xml", ".edl"])
@pytest.mark.parametrize("rate", [15, 120, Fraction(2983, 100)], ids=str)
def test_rates_that_timecode_cannot_count(checked, suffix, rate, tmp_path):
    file = checked("a.mov", made_up((0, 9, -500)), rate=Fraction(rate), timecode="00:00:00:00")
    Delivery((file,)).save_timeline(path := tmp_path / f"t{suffix}")
    picture, sound = read_events(path, {15: 30, 120: 60}.get(rate, NTSC))
    assert (picture.end_s, sound.source_s) == pytest.approx((9, 0.5), abs=0.034)


@pytest.mark.parametrize("suffix", [".otio", ".xml", ".edl"])
@pytest.mark.parametrize(
    "name", ["BL.mov", "<a> &amp; #1%20.mov", "a\n002  AX V C\x1b\udcff.mov"], ids=range(3)
)
def test_names_stay_text_and_still_lead_to_the_file(checked, suffix, name, tmp_path):
    file = checked(str(tmp_path / name), made_up((0, 5, -200), (5, 9, None)))
    Delivery((file,)).save_timeline(path := tmp_path / f"t{suffix}")
    assert [event.path for event in read_events(path, 25)] == [tmp_path / name] * 2
    assert {clip.name for clip in read_timeline(path, 25).find_clips()} == {printable(name)}


@given(
    st.lists(st.floats(-900, 900), min_size=1, max_size=5),
    st.sampled_from([0, 0, 0.7, -30]),
    st.sampled_from([FILM, PAL, NTSC]),
)
def test_whole_frames_stay_near_the_curve_and_play_no_sound_twice(offsets_ms, drift, rate):
    curve = OffsetCurve(
        tuple(Segment(3 * n, 3 * n + 3, ms) for n, ms in enumerate(offsets_ms)), drift
    )
    pieces = chained([Piece(0, 3 * len(offsets_ms), 0)], pieces_of(curve))
    cuts = in_whole_frames(pieces, float(rate), 10**6, may_repeat=False)
    for before, after in pairwise(cuts):
        assert before.end <= after.start
        assert before.source_at(before.end) <= after.source
    for cut in cuts:
        middles = np.arange(cut.start, cut.end) + 0.5
        exact = curve.sound_times_s(middles / float(rate)) * float(rate)
        assert np.abs(cut.source_at(middles) - exact).max() <= 0.501
