import json
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import liptrace
from liptrace.features.measures import lip_measures_px
from liptrace.formats.labels.reading import read_labels
from testkit.drawn_lips import lips, random_lips
from testkit.recordings import Clip, write_clip

OPENINGS_PX = np.array([4.0] * 8 + [8, 12, 16, 20, 16, 12, 8] + [4] * 5)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    greys = [lips(opening, 78 + row / 4 + 56j)[0] for row, opening in enumerate(OPENINGS_PX)]
    frames = np.repeat(np.array(greys)[..., None], 3, axis=3)
    path = tmp_path_factory.mktemp("video") / "drawn.mp4"
    write_clip(path, Clip(frames, np.arange(20) / 25, np.zeros(12800, np.float32), 16000))
    return path


def opening(track):
    return lip_measures_px(track)[:, 0]


def test_train_writes_a_model_and_a_page_in_which_names_stay_text(run, labelled, tmp_path):
    folder = shutil.copytree(labelled, tmp_path / "labels")
    for path in folder.glob("lips3.*"):
        path.rename(path.with_stem("a&b"))
    status, out, _ = run("train", folder, "--scheme", folder / "scheme.toml", "-o", "m.npz")
    assert status == 0
    assert "12 faces" in out and "cross-validated error" in out and "look wrong" not in out
    assert liptrace.load("m.npz").scheme.name == "drawn-lips"
    page = Path("m.report.html").read_text()
    assert "a&amp;b.png" in page and page.count("<img") > 12


def test_a_model_serves_track_features_and_analyze(run, video, model_file):
    for command, output in (("track", "t.npz"), ("features", "f.npz"), ("analyze", "all")):
        assert run(command, video, "--model", model_file, "-o", output)[0] == 0
    for path in ("t.npz", "all/tracks.npz"):
        np.testing.assert_allclose(opening(*liptrace.load(path)), OPENINGS_PX, atol=2)
    features = liptrace.load("f.npz")
    assert features.settings["model"] == str(model_file)
    assert np.nanmax(features["lips"][:, 0]) == pytest.approx(20 / 80, abs=0.03)


@pytest.mark.parametrize("kind", ["pts", "dlib", "coco", "cvat"])
def test_a_folder_is_labelled_in_each_format(run, labelled, model_file, tmp_path, kind):
    for name in ("lips1.png", "lips2.png"):
        (tmp_path / "images").mkdir(exist_ok=True)
        shutil.copy(labelled / name, tmp_path / "images")
    (tmp_path / "images/broken.jpg").write_text("not a picture")
    command = ["track", "images", "--model", model_file, "-o", "out", "--format", kind]
    status, _, errors = run(*command, "--sheet", "sheet.html")
    assert status == 1 and "broken.jpg" in errors
    for number, face in zip((1, 2), read_labels(["out"]), strict=True):
        np.testing.assert_allclose(face.points, random_lips(number)[1], atol=1.6)
    assert Path("sheet.html").read_text().count("<img") == 2
    assert "--force" in run(*command)[2]
    assert "--force" not in run(*command, "--force")[2]


@pytest.mark.parametrize("seek_cost", [1, 100])
def test_suggest_picks_the_extremes_and_writes_their_frames(
    run, video, model_file, monkeypatch, seek_cost
):
    monkeypatch.setattr("liptrace.labelling.export.SEEK_COST_FRAMES", seek_cost)
    status, out, _ = run("suggest", video, "-n", "3", "--model", model_file, "--json")
    frames = [one["frame"] for one in json.loads(out)["frames"]]
    assert status == 0 and {4, 20} < set(OPENINGS_PX[frames])
    for frame, face in zip(frames, read_labels(["to-label"]), strict=True):
        grey, points = lips(OPENINGS_PX[frame], 78 + frame / 4 + 56j)
        np.testing.assert_allclose(face.points, points, atol=2.5)
        assert np.abs(cv2.imread(str(face.picture), 0) - grey.astype(int)).mean() < 3


def test_suggest_gathers_several_files_and_a_bad_one_costs_only_itself(run, labelled, model_file):
    Path("broken.png").write_text("not a picture")
    photos = labelled / "lips1.png", "broken.png", labelled / "lips2.png"
    options = "--model", model_file, "--format", "coco", "--workers", 1, "--json"
    status, out, errors = run("suggest", *photos, *options)
    statuses = [json.loads(line)["status"] for line in out.splitlines()]
    assert (status, statuses, errors.count("\n")) == (1, ["measured", "error", "measured"], 1)
    assert [face.picture.name for face in read_labels(["to-label"])] == ["lips1.jpg", "lips2.jpg"]


def test_a_close_up_needs_a_box_and_then_trains_a_model(run, talk, tmp_path):
    clip = talk.keeping(slice(10, 50))
    write_clip(tmp_path / "face.mp4", clip)
    (face,) = liptrace.track_faces("face.mp4")
    x, y = face.landmarks[:, 48:].mean(axis=(0, 1)).astype(int)
    reach = int(0.75 * lip_measures_px(face)[:, 1].mean())
    cut = clip.frames[:, y - 2 * reach // 3 : y + 2 * reach // 3, x - reach : x + reach]
    write_clip(
        tmp_path / "lips.mp4",
        replace(clip, frames=np.array([cv2.resize(f, (180, 120)) for f in cut])),
    )
    assert "no face" in run("track", "lips.mp4", "-o", "none.npz")[1]
    assert run("suggest", "lips.mp4", "--box", "20,20,160,100", "-n", "10")[0] == 0
    assert run("train", "to-label", "--scheme", "ibug-lips-20", "-o", "m.npz")[0] == 0
    own = sorted(liptrace.track_faces("lips.mp4", model="m.npz"), key=lambda t: t.first_frame)
    assert np.corrcoef(np.hstack([opening(track) for track in own]), opening(face))[0, 1] > 0.85


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("--box 1,2,3 -o t.npz", 2, "four numbers"),
        ("--box 90,20,30,80 -o t.npz", 2, "corners"),
        ("--box 900,20,990,80 -o t.npz", 1, "outside its 160x120"),
        ("--model absent.npz -o t.npz", 1, "absent.npz"),
        ("--model m.npz -o m.npz", 1, "never overwritten"),
        ("-o one.pts", 2, "holds one photo"),
        ("-o a.json --format cvat", 2, "ending in .xml"),
    ],
)
def test_wrong_usage_gets_one_line(run, video, model_file, arguments, status, words):
    shutil.copy(model_file, "m.npz")
    ended, _, errors = run("track", video, *arguments.split())
    assert (ended, errors.count("\n")) == (status, 1) and words in errors


def test_train_and_suggest_leave_the_users_files_alone(run, labelled, video, model_file):
    Path("m.report.html").write_text("mine")
    train = ["train", labelled, "--scheme", labelled / "scheme.toml", "-o", "m.npz"]
    status, _, errors = run(*train)
    assert status == 1 and "--force" in errors and not Path("m.npz").exists()
    assert run(*train, "--force")[0] == run(*train)[0] == 0
    Path("to-label").mkdir()
    (corrected := Path("to-label/drawn_000003.pts")).write_text("mine")
    assert run("suggest", video, "--model", model_file)[0] == 1
    assert list(Path("to-label").iterdir()) == [corrected] and corrected.read_text() == "mine"
