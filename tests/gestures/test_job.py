import json
import shutil
from pathlib import Path

import numpy as np
import pandas
import pytest
from praatio.textgrid import openTextgrid

import liptrace
from liptrace.formats.textgrid import Interval, TextGrid, Tier, textgrid_text
from liptrace.gestures.job import find_gestures
from liptrace.gestures.sources import find_sources
from testkit.planted_gestures import Planted, planted_clip
from testkit.recordings import write_clip

TRUTH = Planted(0.4 + 0.25 * np.arange(6), np.full(6, 0.16), np.tile([0.16, -0.16], 3))
CLOSED_S = (TRUTH.starts_s + TRUTH.durations_s)[1::2]


@pytest.fixture(scope="module")
def video(tmp_path_factory, talk):
    folder = tmp_path_factory.mktemp("planted")
    write_clip(folder / "still.mp4", talk.keeping(slice(0, 2)))
    points = liptrace.track_faces(folder / "still.mp4")[0].landmarks[0]
    write_clip(folder / "ama.mp4", planted_clip(talk.frames[0], points, TRUTH, 30))
    phones = [
        Interval("phones", p, t - 0.02, t + 0.04) for p, t in zip("m@b", CLOSED_S, strict=True)
    ]
    end_s = TRUTH.frame_times(30)[-1]
    grid = TextGrid(0, end_s, [Tier.filled("phones", phones, end_s)])
    (folder / "ama.TextGrid").write_text(textgrid_text(grid))
    return folder / "ama.mp4"


def test_gestures_planted_in_a_portrait_come_back(video):
    found = find_gestures(video)
    times = (found[name] for name in ("onset_s", "peak_s", "target_s"))
    errors, missed, extra = TRUTH.errors(
        found["kind"] == "opening", *times, found["peak_velocity_eyedist_per_s"]
    )
    assert (missed, extra) == (0, 0) and (np.median(abs(errors), axis=0) < [20, 20, 35]).all()


def test_the_command_writes_a_table_a_point_tier_and_a_plot(run, video, caplog):
    command = ["gestures", video, "--labels", "m,b,P", "-o", "g.csv", "--plot", "g.svg"]
    status, out, errors = run(*command, "--points", "g.TextGrid")
    assert status == 0 and "2 gestures for 2 labels" in out
    assert "has the label P" in errors + caplog.text and "as they are" in errors + caplog.text
    table = pandas.read_csv("g.csv")
    assert table.target_s.tolist() == pytest.approx(CLOSED_S[::2], abs=0.03)
    assert set(table.kind) == {"closing"} and set(table.file) == {str(video)}
    grid = openTextgrid("g.TextGrid", includeEmptyIntervals=False)
    targets = [at for at, mark in grid.getTier("gestures").entries if "closing target" in mark]
    assert grid.tierNames == ("phones", "gestures") and targets == table.target_s.tolist()
    assert "“m”, n = 1" in Path("g.svg").read_text("utf-8")
    assert "g.csv: already exists" in run(*command)[2]
    status, _, errors = run(*command, "--force", "--points", video.with_suffix(".TextGrid"))
    assert status == 1 and "is an input" in errors


def test_no_output_appears_unless_all_do(video, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("liptrace.gestures.result.textgrid_text", full_disk)
    with pytest.raises(liptrace.OutputError, match="No space"):
        find_gestures(video, output=tmp_path / "g.csv", points=tmp_path / "points")
    assert not list(tmp_path.iterdir())


def test_folders_make_one_table_and_a_bad_video_costs_only_itself(run, video):
    for name in ("ann/a", "bob/a", "bob/unlabelled", "bob/broken"):
        Path("all", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(video, f"all/{name}.mp4")
        shutil.copy(video.with_suffix(".TextGrid"), f"all/{name}.TextGrid")
    Path("all/bob/unlabelled.TextGrid").unlink()
    Path("all/bob/broken.mp4").write_text("no video")
    options = ["--only", "lips", "--zscore", "--workers", "1", "--json"]
    status, out, _ = run("features", "all", "-o", "t.parquet", *options)
    statuses = [each["status"] for each in json.loads(out)["recordings"]]
    assert (status, statuses) == (1, ["measured", "measured", "error", "error"])
    table = pandas.read_parquet("t.parquet")
    assert table.speaker.tolist() == ["ann"] * 7 + ["bob"] * 7 and "@" in set(table.label)
    assert table.groupby("speaker").lips_opening_eyedist_mean_z.std().tolist() == pytest.approx(
        [1, 1]
    )


def test_speakers_and_textgrids_are_found_as_corpora_lay_them_out(tmp_path):
    for name in ("s1/video/a.mp4", "s2/video/a.mp4", "s1/x.mp4", "mfa/s1/x.TextGrid"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()

    def sources(*names, textgrid=None):
        paths = [str(tmp_path / name) for name in names]
        return find_sources(paths, textgrid, None, None, needs_textgrid=False)

    assert [each.speaker for each in sources("s1/video", "s2/video")] == ["s1/video", "s2/video"]
    assert [each.speaker for each in sources("s1/x.mp4")] == ["s1"]
    paired = sources("s1", textgrid=tmp_path / "mfa")
    assert [each.textgrid for each in paired] == [None, tmp_path / "mfa/s1/x.TextGrid"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"measure": "tongue"}, "must be one of"),
        ({"labels": ","}, "one or more labels"),
        ({"labels": "p", "textgrid": False}, "need a TextGrid"),
        ({"measure": "jaw", "box": (0, 0, 50, 50)}, "has no points for"),
        ({"cutoff_hz": 0}, "cutoff"),
        ({"output": "g.csv", "points": "g.csv"}, "or a folder"),
        ({"output": "g.png"}, "must end in"),
    ],
)
def test_what_cannot_be_done_is_refused_before_the_work(options, words):
    with pytest.raises(liptrace.UsageError, match=words):
        find_gestures("absent.mp4", **options)
