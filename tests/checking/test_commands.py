import json
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from liptrace.batch.messages import HangError, JobResult
from liptrace.checking.delivery import check_sync
from testkit.edits import read_events, read_timeline
from testkit.recordings import Audio, write_clip


@pytest.fixture(scope="module")
def folder(talk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("delivery")
    write_clip(folder / "a good.mp4", talk)
    write_clip(folder / "b late.mp4", talk.with_offset(-400))
    write_clip(folder / "c faceless.mp4", replace(talk, frames=0 * talk.frames))
    (folder / "d broken.mp4").write_text("not a video")
    return folder


def test_a_folder_is_judged_file_by_file_in_workers(run, folder, tmp_path):
    (tmp_path / "empty").mkdir()
    options = "--tolerance", "itu-bt1359", "--report", "r.html", "--workers", 1
    status, out, err = run("sync", folder, "empty", *options)
    outcomes = [line.split(": ")[1] for line in out.splitlines() if line.startswith(str(folder))]
    assert (status, outcomes) == (1, ["PASS", "FAIL", "UNVERIFIED"])
    assert len(err.splitlines()) == 2
    assert out.splitlines()[-1].startswith("5 files: 1 passed, 1 failed, 1 unverified, 2 could not")
    assert (tmp_path / "r.html").read_text("utf-8").count('<div class="strip">') == 3


def test_a_hung_file_is_named_and_costs_only_itself(folder):
    class HangsOnOne(ThreadPoolExecutor):
        def submit(self, function, call):
            if "good" in call.argument:
                return super().submit(function, call)
            (future := Future()).set_result(JobResult(error=HangError("made no progress")))
            return future

    paths = [folder / "b late.mp4", folder / "a good.mp4"]
    with HangsOnOne(1) as executor:
        delivery = check_sync(paths, tolerance=150, executor=executor)
    assert [file.outcome for file in delivery.files] == ["ERROR", "PASS"]
    assert (delivery.files[0].error, delivery.passed) == (f"{paths[0]}: made no progress", None)


def test_all_tracks_tells_late_ones_from_one_with_no_speech(run, talk, tmp_path):
    far = np.pad(talk.sound, (3 * talk.rate_hz, 0))
    sounds = talk.sound, talk.with_offset(-400).sound, 0 * talk.sound, far
    write_clip(tmp_path / "a.mp4", talk, audio=[Audio(sound) for sound in sounds])
    status, out, _ = run("sync", "a.mp4", "--tolerance", 150, "--json")
    assert (status, json.loads(out)["unchecked_tracks"]) == (0, [1, 2, 3])
    assert "not checked: track 1" in json.loads(out)["notes"][-1]
    status, out, _ = run("sync", "a.mp4", "--tolerance", 150, "--json", "--all-tracks")
    tracks = json.loads(out)["tracks"]
    assert (status, [track["passed"] for track in tracks]) == (3, [True, False, None, False])
    assert [track["finding"] for track in tracks[1:]] == ["late", "no_speech", "late"]
    assert tracks[3]["offset_ms"] == pytest.approx(-3000, abs=60)


def test_every_recorder_is_lined_up(run, talk, folder, tmp_path):
    for name, lead_s in (("one.wav", 7), ("two.wav", 3)):
        write_clip(tmp_path / name, replace(talk, sound=np.pad(talk.sound, (lead_s * 16_000, 0))))
    write_clip(tmp_path / "other.wav", replace(talk, sound=0 * talk.sound))
    audio = "--audio", "other.wav", "--audio", "one.wav", "--audio", "two.wav"
    status, out, _ = run("sync", folder / "a good.mp4", *audio, "--timeline", "t.otio")
    assert (status, out.count(".wav: the recorder started"), "notice" in out) == (0, 2, False)
    assert ("2 of 3 separate recordings" in out, "other.wav is left out" in out) == (True, True)
    starts = {e.path.name: e.source_s for e in read_events(tmp_path / "t.otio")}
    assert starts == pytest.approx({"a good.mp4": 0, "one.wav": 7, "two.wav": 3}, abs=0.06)


def test_speakers_takes_a_list_and_marks_the_turns(run, folder, tmp_path):
    (tmp_path / "list.txt").write_text(f"{folder}/b late.mp4\n{folder}/d broken.mp4\n")
    options = "-o", "turns/", "--timeline", "t.otio", "--json", "--workers", 1
    status, out, _ = run("speakers", "list.txt", *options)
    assert [json.loads(line)["status"] for line in out.splitlines()] == ["measured", "error"]
    assert (status, [path.name for path in (tmp_path / "turns").iterdir()]) == (1, ["b late.rttm"])
    names = {marker.name for marker in read_timeline(tmp_path / "t.otio").tracks.markers}
    assert "b late.mp4: person 0 speaks" in names


@pytest.mark.parametrize("command", ["analyze", "features", "gestures", "speakers", "repair"])
def test_the_last_of_several_recorders_never_wins_silently(run, command):
    status, _, err = run(command, "a.mp4", "--audio", "1.wav", "--audio", "2.wav", "-o", "out.csv")
    assert (status, err) == (2, f"liptrace: {command} takes --audio only once\n")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--report r.pdf", 2),
        ("--max-offset 0", 2),
        ("--timeline t.aaf", 2),
        ("--report r.xml --timeline ./r.xml", 2),
        ("--quick --report r.csv", 2),
        ("--all-tracks --audio-track 1", 2),
        ("b.mp4 --audio r.wav --timeline t.edl", 2),
        ("--report mine.csv", 1),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_any_work(run, options, expected, tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    status, out, err = run("sync", "a.mp4", *options.split())
    assert (status, out, len(err.splitlines())) == (expected, "", 1)
    assert "a.mp4" not in err
