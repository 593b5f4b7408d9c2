import json
import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import liptrace
from liptrace.jobs.analyze import DEMO_OFFSET_MS
from testkit.programmes import joined, side_by_side, with_sound
from testkit.recordings import read_clip, write_clip


@pytest.fixture
def video(talk, tmp_path):
    return write_clip(tmp_path / "talk.mp4", talk.with_offset(400))


@pytest.fixture
def two_faces(talk, tmp_path):
    """The one on the right speaks; the other's lips run backwards."""
    pair = side_by_side(replace(talk, frames=talk.frames[::-1]), talk, talk.with_offset(-350).sound)
    return write_clip(tmp_path / "two people.mp4", pair)


def test_the_demo_finds_its_offset_and_its_files_open(run, tmp_path):
    status, out, _ = run("demo")
    assert status == 0
    assert "synthetic" in out
    assert re.search(r"audio is \d+ ms late \(\d+ to \d+\)", out)
    summary, tracks, features = (
        liptrace.load(tmp_path / "liptrace-demo" / name)
        for name in ("summary.json", "tracks.npz", "features.npz")
    )
    assert summary["offset_ms"] == pytest.approx(DEMO_OFFSET_MS, abs=60)
    assert tracks[0].landmarks.shape == (summary["frames"], 68, 2)
    assert [features[name].shape[1] for name in ("mfcc", "shape", "intensity", "flow")] == [
        13,
        8,
        50,
        50,
    ]
    assert np.diff(features.times) == pytest.approx(0.01)


@pytest.mark.parametrize("lack", ["face", "sound", "time"])
def test_analyze_reports_on_what_holds_no_answer(run, talk, lack, tmp_path):
    path = tmp_path / "x.mp4"
    if lack == "time":
        Image.fromarray(talk.frames[0]).save(path, "PNG")
    elif lack == "sound":
        write_clip(path, talk.between(0, 2), audio=None)
    else:
        write_clip(path, replace(talk, frames=0 * talk.frames))
    status, out, _ = run("analyze", path, "-o", "out", "--json")
    assert (status, json.loads(out)["status"]) == (0, "undetermined")
    assert "Sync cannot be told" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_json_has_a_line_for_each_input_and_a_failure_costs_only_itself(run, video):
    status, out, err = run("sync", "missing.mp4", video, "--json")
    failed, measured = map(json.loads, out.splitlines())
    assert (status, failed["status"], failed["offset_ms"]) == (1, "error", None)
    assert len(err.splitlines()) == 1
    assert (
        measured["offset_ms"]
        == liptrace.measure_sync(video).offset_ms
        == pytest.approx(400, abs=60)
    )
    assert measured["interval_ms"][0] < measured["offset_ms"] < measured["interval_ms"][1]
    assert measured["segments"][0]["offset_ms"] == measured["offset_ms"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--tolerance", "500"], 0),
        (["--tolerance", "100"], 3),
        (["--tolerance", "500", "--max-offset", "0.2"], 4),
        (["--max-offset", "0.2"], 0),
        (["--max-offset", "-1"], 2),
        (["--tolerance", "nan"], 2),
        (["--method", "guess"], 2),
        (["--audio-track", "3"], 1),
    ],
)
def test_exit_status(run, video, options, expected):
    assert run("sync", video, *options)[0] == expected


@pytest.mark.parametrize("command", ["analyze", "track", "features", "speakers", "repair"])
@pytest.mark.parametrize("kind", ["missing", "empty", "text", "no index", "sound only"])
def test_bad_input_gets_one_line_and_leaves_nothing(run, talk, command, kind, tmp_path):
    bad = tmp_path / "bad.mp4"
    if kind != "missing":
        whole = write_clip(bad, talk.between(0, 1), video=kind != "sound only").read_bytes()
        bad.write_bytes(
            {"empty": b"", "text": b"hello\n" * 99, "no index": whole[:5000]}.get(kind, whole)
        )
    output = {"analyze": "out", "repair": "out.mp4"}.get(command, "out.csv")
    status, out, err = run(command, "bad.mp4", "-o", output)
    assert (status, out) == (1, "")
    assert re.fullmatch(r"liptrace: bad\.mp4: .+\n", err)
    assert set(tmp_path.iterdir()) <= {bad}


def test_an_unwritable_output_is_refused(run, video):
    status, _, err = run("analyze", video, "-o", video / "out")
    assert status == 1
    assert "is not a folder" in err


def test_track_writes_each_format(run, video, talk, tmp_path):
    for name in ("t.npz", "t.csv", "t.mp4"):
        assert run("track", video, "-o", name)[0] == 0
    (track,) = liptrace.load(tmp_path / "t.npz")
    table = pd.read_csv(tmp_path / "t.csv")
    assert table.shape == (len(talk.frames), 141)
    assert table.loc[1, "frame":"timestamp"].tolist() == [2, 0, 0.04]
    assert table.y_57.to_numpy() == pytest.approx(track.landmarks[:, 57, 1], abs=0.051)
    drawn = read_clip(tmp_path / "t.mp4")
    x, y = track.landmarks[0, 57].round().astype(int)
    assert drawn.frames[0, y, x].argmax() == 1
    assert np.array_equal(drawn.sound, read_clip(video).sound)


def test_several_inputs_never_share_an_output(run, talk, tmp_path):
    for name in ("a.png", "a.jpg"):
        Image.fromarray(talk.frames[0]).save(tmp_path / name)
    assert run("track", "a.png", "a.jpg", "-o", "out.npz")[0] == 2
    assert run("track", "a.png", "a.jpg", "-o", "out")[0] == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a-2.npz", "a.npz"]
    assert "is an input" in run("track", "a.jpg", "a.png", "-o", ".", "--format", "png")[2]


def test_features_stay_unshifted_unless_asked(video):
    as_is, aligned = (liptrace.extract_features(video, align=align) for align in (False, True))
    early, moved = (
        np.nan_to_num(f["mfcc"][:800, 1] - np.nanmean(f["mfcc"][:, 1])) for f in (as_is, aligned)
    )
    assert 10 * (np.correlate(moved, early, "full").argmax() - 799) == pytest.approx(400, abs=40)
    np.testing.assert_array_equal(as_is["flow"][:800], aligned["flow"][:800])


def test_features_for_a_phonetician(run, video, talk, tmp_path):
    options = ["--rate", "native", "--eye-distance", "90", "--no-smoothing", "--only", "lips,pose"]
    assert run("features", video, "-o", "f.csv", *options)[0] == 0
    table = pd.read_csv(tmp_path / "f.csv")
    assert table.time_s.to_numpy() == pytest.approx(talk.times)
    assert table.filter(like="pose").median().abs().max() < 12  # the portrait faces the camera
    assert 45 < table.lips_width_mm.median() < 75
    grid = (
        'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n2\n<exists>\n1\n"IntervalTier"\n'
    )
    (tmp_path / "w.TextGrid").write_text(grid + '"words"\n0\n2\n2\n0\n1\n"one"\n1\n2\n"two"\n')
    assert run("features", video, "-o", "w.csv", "--textgrid", "w.TextGrid", *options)[0] == 0
    words = pd.read_csv(tmp_path / "w.csv")
    assert words.lips_opening_mm_max[1] == pytest.approx(table.lips_opening_mm[25:50].max())


def test_the_speaker_is_found_out_of_sync_and_exported(run, two_faces, tmp_path):
    faces = json.loads(run("speakers", two_faces, "--json", "-o", "s.rttm")[1])["faces"]
    other, speaker = sorted(faces, key=lambda face: face["box"][0])
    assert speaker["score"] > 0.8 > 0.2 > other["score"]
    assert not other["speaking"]
    turns = [line.split() for line in (tmp_path / "s.rttm").read_text().splitlines()]
    assert {(turn[1], turn[7], len(turn)) for turn in turns} == {
        ("two_people", f"person_{speaker['person']}", 10)
    }
    assert float(turns[0][3]) == speaker["speaking"][0][0] == pytest.approx(0.5, abs=0.3)
    run("speakers", two_faces, "-o", "s.csv")
    ava = pd.read_csv(tmp_path / "s.csv", header=None)
    assert set(ava[6]) == {"SPEAKING_AUDIBLE"}
    assert ava[ava[2] > 0.5][8].median() > 0.8 > 0.2 > ava[ava[2] < 0.5][8].median()
    run("speakers", two_faces, "-o", "s.mp4")
    red, green, _ = np.moveaxis(read_clip(tmp_path / "s.mp4").frames[30].astype(int), 2, 0)
    assert np.nonzero(green > red + 80)[1].min() > 210
    chosen = [
        liptrace.extract_features(two_faces, face=face, groups=["face"])
        for face in (None, other["id"])
    ]
    assert [features["face"][100, 0] for features in chosen] == [speaker["id"], other["id"]]


def test_a_face_that_rests_while_the_voice_goes_on_is_not_speaking(talk, tmp_path):
    frames = talk.frames.copy()
    frames[100:160] = frames[100]
    (face,) = liptrace.find_speakers(
        write_clip(tmp_path / "x.mp4", replace(talk, frames=frames))
    ).faces
    assert face.probability[110:150].max() < 0.2
    assert face.probability[25:90].mean() > 0.7


def test_quick_stops_once_a_constant_offset_is_clear(run, video, talk, tmp_path):
    sound = np.tile(talk.with_offset(400).sound, 8)
    long = with_sound(tmp_path / "long.mp4", video, sound)
    found = json.loads(run("sync", long, "--quick", "--json")[1])
    assert found["offset_ms"] == pytest.approx(400, abs=40)
    assert found["segments"][0]["end_s"] == pytest.approx(22, abs=0.1)
    assert "only the first 22 s" in found["notes"][-1]
    assert run("sync", long, "--quick", "--tolerance", "80")[0] == 2


def test_quick_reads_on_until_it_hears_speech(talk, tmp_path):
    waiting = replace(talk, frames=talk.frames[:1].repeat(600, 0), sound=np.zeros(600 * 640, "f4"))
    clip = joined([waiting, talk]).with_offset(400)
    found = liptrace.measure_sync(write_clip(tmp_path / "long.mp4", clip), quick=True)
    assert found.offset_ms == pytest.approx(400, abs=40)
    assert found.segments[-1].end_s == pytest.approx(clip.times[-1], abs=0.2)


def test_help_and_sync_import_nothing_heavy(video):
    def imported(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "liptrace", *arguments]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        return {line.split("|")[-1].strip() for line in lines.splitlines()}

    assert "numpy" not in imported("--help")
    assert not {"scipy", "sklearn", "matplotlib", "pandas"} & imported("sync", video)


def test_onnx_runtime_keeps_no_device_id_or_events_to_send(video, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_"))}
    command = [sys.executable, "-m", "liptrace", "sync", video]
    subprocess.run(command, env=variables | {"HOME": str(home)}, capture_output=True, check=True)
    assert list(home.iterdir()) == []
