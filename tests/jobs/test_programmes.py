"""Recordings with several people, dubbing and other faults, through the command."""

import json
from dataclasses import replace

import numpy as np
import pytest

import liptrace
from testkit import faults
from testkit.programmes import RATE_HZ, joined
from testkit.recordings import Audio, read_clip, write_clip


@pytest.fixture
def failing(data):
    return data.parent / "failing"


def marked_share(spans, start_s, end_s, **wanted):
    chosen = [s for s in spans if all(s[key] == value for key, value in wanted.items())]
    inside = [max(min(s["end_s"], end_s) - max(s["start_s"], start_s), 0) for s in chosen]
    return sum(inside) / (end_s - start_s)


def left_to_right_ms(result):
    return [
        f.offset_ms for f in sorted(result.faces, key=lambda f: f.box) if f.offset_ms is not None
    ]


def test_a_call_is_repaired_turn_by_turn(run, talk, tmp_path):
    path = write_clip(tmp_path / "call.mp4", faults.call([(0, talk), (1, talk)] * 2, [0, -250]))
    status, out, _ = run("sync", path, "--tolerance", "80")
    assert status == 3
    assert "the person on the left is in sync; the person on the right is 2" in out
    done = liptrace.repair_sync(path, tmp_path / "fixed.mp4")
    assert np.abs(left_to_right_ms(liptrace.measure_sync(done.output))).max() < 40


def test_sound_that_stops_fails_and_shows_in_the_report(run, talk, tmp_path):
    clip = faults.replaced_sound(joined([talk] * 3), 8, np.zeros(5 * RATE_HZ))
    path = write_clip(tmp_path / "x.mp4", clip)
    status, out, _ = run("sync", path, "--tolerance", "80", "--json")
    told = json.loads(out)
    assert (status, told["passed"], told["kind"]) == (3, False, "constant")
    assert marked_share(told["spans"], 8, 13, state="mismatched") > 0.6
    assert "no shift can fix it" in run("repair", path, "-o", "y.mp4")[2]
    run("analyze", path, "-o", "out")
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "What is wrong" in page
    assert 'class="good"' not in page


def test_the_first_of_two_arrivals_is_the_answer(talk, tmp_path):
    result = liptrace.measure_sync(write_clip(tmp_path / "x.mp4", faults.doubled(talk, 300)))
    assert (result.offset_ms, result.copy_delay_ms) == (pytest.approx(0, abs=60), 300)
    assert "a copy of the sound follows 300 ms later" in result.verdict()


def test_the_lips_overrule_a_camera_whose_sound_is_off(talk, tmp_path):
    camera = write_clip(tmp_path / "camera.mp4", talk.with_offset(200))
    take = replace(talk, sound=np.pad(talk.sound, 3 * RATE_HZ))
    recorder = write_clip(tmp_path / "recorder.wav", take)
    done = liptrace.repair_sync(camera, tmp_path / "take.mp4", audio=recorder)
    assert done.before.offset_ms == pytest.approx(-3000, abs=40)
    assert liptrace.measure_sync(done.output).is_in_sync
    assert liptrace.find_speakers(camera, audio=recorder).faces[0].speaking


def test_without_lips_a_take_is_said_to_follow_the_camera_only(talk, tmp_path):
    camera = write_clip(tmp_path / "camera.mp4", replace(talk, frames=0 * talk.frames))
    take = replace(talk, sound=np.pad(talk.sound, 3 * RATE_HZ))
    done = liptrace.repair_sync(
        camera, tmp_path / "y.mp4", audio=write_clip(tmp_path / "r.wav", take)
    )
    assert (done.before.method, done.before.offset_ms) == ("sound", pytest.approx(-3000, abs=5))
    assert "camera's sound only" in done.before.verdict()


def test_another_track_is_tried_unless_one_was_chosen(talk, tmp_path):
    tracks = [Audio(0 * talk.sound, disposition="default"), Audio(talk.with_offset(-300).sound)]
    path = write_clip(tmp_path / "x.mkv", talk, audio=tracks)
    result = liptrace.measure_sync(path)
    assert (result.audio_track, result.offset_ms) == (1, pytest.approx(-300, abs=60))
    assert "track 1" in result.notes[-1]
    assert liptrace.measure_sync(path, audio_track=0).reason_code == "no_speech"
    fixed = liptrace.repair_sync(path, tmp_path / "fixed.wav")
    assert read_clip(fixed.output).sound.any()


def test_a_real_call(failing, tmp_path):
    done = liptrace.repair_sync(failing / "call.mp4", tmp_path / "fixed.mp4")
    offsets_ms = left_to_right_ms(done.before)
    assert (offsets_ms[0], offsets_ms[-1]) == pytest.approx((0, -200), abs=60)
    assert done.before.passes(80) is False
    assert np.abs(left_to_right_ms(liptrace.measure_sync(done.output))).max() < 60


@pytest.mark.parametrize(
    ("name", "start_s", "end_s", "wanted"),
    [
        ("part-dubbed", 10, 18, {"state": "mismatched"}),
        ("sound-stops", 10, 16, {"state": "mismatched"}),
        ("late-shot", 10, 12, {"offset_ms": pytest.approx(-400, abs=60)}),
    ],
)
def test_a_real_fault_is_marked(run, failing, name, start_s, end_s, wanted):
    status, out, _ = run("sync", failing / f"{name}.mp4", "--tolerance", "80", "--json")
    spans = json.loads(out)["spans"]
    assert status == 3
    assert marked_share(spans, start_s, end_s, **wanted) > 0.7
    assert marked_share(spans, 0, start_s - 1, **wanted) == 0


def test_real_crosstalk_marks_both(failing):
    faces = liptrace.find_speakers(failing / "crosstalk.mp4").faces
    assert [face.probability.mean() > 0.6 for face in faces] == [True, True]


def test_real_doubled_sound_and_a_real_take(failing):
    doubled = liptrace.measure_sync(failing / "doubled.mp4")
    assert (doubled.offset_ms, doubled.copy_delay_ms) == (pytest.approx(0, abs=60), 300)
    take = liptrace.measure_sync(failing / "camera.mp4", audio=failing / "recorder.m4a")
    assert take.offset_ms == pytest.approx(-3000, abs=40)


@pytest.mark.parametrize(("name", "frames"), [("trimmed-end", 225), ("trimmed-middle", 250)])
def test_trimmed_footage_stays_trimmed(failing, name, frames, tmp_path):
    done = liptrace.repair_sync(failing / f"{name}.mp4", tmp_path / "fixed.mp4")
    assert (done.before.kind, done.before.offset_ms) == ("constant", pytest.approx(-300, abs=40))
    assert liptrace.analyze(done.output).summary["frames"] == frames


@pytest.mark.parametrize("held", [3, 5])
def test_repeated_frames_are_no_fault(talk, tmp_path, held):
    clip = joined([talk] * 2)
    rows = (np.arange(len(clip.frames)) // held * held + held // 2).clip(max=len(clip.frames) - 1)
    path = write_clip(tmp_path / "x.mp4", replace(clip, frames=clip.frames[rows]))
    result = liptrace.measure_sync(path)
    assert (result.kind, result.mismatched) == ("constant", [])
    assert abs(result.offset_ms) < 80
