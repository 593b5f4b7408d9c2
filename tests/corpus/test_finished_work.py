"""Finished clips are never lost without --prune, and other people's files never at all."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest

import liptrace
from liptrace import Filters, OutputError, process_corpus
from testkit.corpus_outputs import contents, table_rows, unfiltered

LENIENT = Filters(0, 0, 0, 180, 180, 0, 0, 0, 1)


def clips(folder):
    return {
        name: data
        for name, data in contents(folder).items()
        if "/" in name and "labels" not in name
    }


def kept(folder):
    return [row["clip"] for row in table_rows(folder, "clip") if row["status"] == "kept"]


def test_an_input_that_is_gone_keeps_its_clips_until_pruned(finished):
    talks, out, _ = finished
    before, listed = clips(out), kept(out)
    shutil.rmtree(talks / "s1")
    done = unfiltered(talks, out)
    assert (clips(out), kept(out), done.removed) == (before, listed, 0)
    assert "1, such as s1/a.mp4; --prune" in done.summary["notes"][0]
    (out / "video/s1/mine.mp4").write_text("mine")
    assert unfiltered(talks, out, prune=True).removed == 1
    assert [name for name in contents(out) if "s1/" in name] == ["video/s1/mine.mp4"]


def test_a_listed_file_that_is_out_of_reach_keeps_its_clips(finished, run):
    talks, out, _ = finished
    before, listed = clips(out), kept(out)
    (talks / "list.txt").write_text("b.mp4\nlate.mp4\ns1/a.mp4")
    (talks / "s1").rename(talks / "unmounted")
    status, _, complaint = run("corpus", talks / "list.txt", "-o", out, "--no-filter")
    assert (status, clips(out), kept(out)) == (1, before, listed)
    assert "s1/a.mp4: unreadable: cannot be found; its earlier clips stay" in complaint
    (talks / "unmounted").rename(talks / "s1")
    done = unfiltered(talks / "list.txt", out)
    assert (done.processed, done.summary["errors"]) == (0, {})


def test_an_input_that_now_fails_keeps_its_clips(finished):
    talks, out, _ = finished
    before = clips(out)
    (talks / "late.mp4").write_text("half a download")
    (talks / "b.txt").write_text("")
    assert {"b.mp4", "late.mp4"} < set(unfiltered(talks, out, workers=1).summary["errors"])
    assert clips(out) == before


def test_a_clip_that_lacks_a_file_and_a_source_is_not_listed(finished):
    talks, out, _ = finished
    for path in (talks / "b.mp4", out / "audio/b.wav"):
        path.unlink()
    unfiltered(talks, out)
    assert "b" not in kept(out)
    assert (out / "video/b.mp4").exists()


@pytest.mark.parametrize(
    ("settings", "difference"),
    [
        ({"preset": "av-hubert"}, r"made with --preset plain \(now av-hubert\); use another"),
        ({"size_px": 64}, r"--size 96 \(now 64\)"),
        ({"cut": False}, r"--cut on \(now off\)"),
    ],
)
def test_other_settings_stop_the_run(finished, settings, difference):
    talks, out, before = finished
    with pytest.raises(OutputError, match=difference):
        unfiltered(talks, out, **settings)
    assert contents(out) == before


def test_another_source_stops_the_run(finished):
    talks, out, before = finished
    shutil.copytree(talks, other := talks.with_name("other"))
    shutil.copy(talks / "late.mp4", other / "b.mp4")
    with pytest.raises(OutputError, match=f"made from {talks} .now {other}."):
        unfiltered(other, out)
    with pytest.raises(OutputError, match="made from other recordings"):
        unfiltered(talks / "broken.mp4", out)
    assert contents(out) == before


def test_copies_and_moved_files_are_not_made_twice_and_names_stay(finished):
    talks, out, _ = finished
    before = clips(out)
    shutil.copy(talks / "late.mp4", talks / "late.mov")
    (talks / "s1").rename(talks / "s2")
    for _ in range(2):
        done = process_corpus(talks, out, filters=LENIENT)
        assert (done.processed, done.summary["input_reasons"]["duplicate"]) == (0, 2)
    assert clips(out) == before
    details = {row["input"]: row["detail"] for row in table_rows(out, "input")}
    assert details["s2/a.mp4"] == "is identical to s1/a.mp4"
    assert done.summary["dropped_s"]["duplicate"] > 0


def test_files_that_are_not_ours_stay(sources, tmp_path):
    (tmp_path / "audio").mkdir()
    for name in ("audio/b.wav", "table.csv"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(OutputError, match=r"table\.csv: is in the way"):
        unfiltered(sources / "b.mp4", tmp_path)
    (tmp_path / "table.csv").rename(tmp_path / "mine.csv")
    assert unfiltered(sources / "b.mp4", tmp_path).summary["input_reasons"] == {"name taken": 1}
    assert (tmp_path / "audio/b.wav").read_text() == "mine"
    assert not (tmp_path / "video").exists()
    assert unfiltered(sources / "b.mp4", tmp_path, force=True).altered == 1
    assert kept(tmp_path) == ["b"]


def test_not_even_force_replaces_an_input(sources, tmp_path):
    (listed := tmp_path / "train.txt").write_text(f"{sources}/b.mp4")
    with pytest.raises(OutputError, match="is an input"):
        unfiltered(listed, tmp_path, preset="talking-face", force=True)


def test_a_rewritten_file_keeps_its_permissions_and_its_link(finished, tmp_path):
    talks, out, _ = finished
    (out / "summary.json").chmod(0o600)
    (out / "table.csv").rename(tmp_path / "shared.csv")
    (out / "table.csv").symlink_to(tmp_path / "shared.csv")
    unfiltered(talks, out, filters=Filters(min_face_px=1000))
    assert (out / "summary.json").stat().st_mode & 0o777 == 0o600
    assert (out / "table.csv").is_symlink()
    assert "small face" in (tmp_path / "shared.csv").read_text()


@pytest.fixture
def released(tmp_path):
    """A source, and what release 0.2.0 made of it with `--preset auto-avsr --no-filter`."""
    with zipfile.ZipFile(Path(__file__).parents[1] / "saved/1/corpus.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path / "talks", tmp_path / "clips"


def test_a_folder_of_0_2_0_resumes_and_loses_nothing(released):
    talks, out = released
    before = clips(out)
    assert len(liptrace.load(out / "talks/talks_landmarks_seg16s/a_00.npz")[0]) == 30
    with pytest.raises(OutputError, match=r"--preset auto-avsr \(now plain\)"):
        unfiltered(talks, out)
    unfiltered(talks, out, preset="auto-avsr", workers=1)
    assert {"a_00", "b_00"} <= set(kept(out))
    assert before.keys() <= clips(out).keys()
    assert (out / "talks/talks_text_seg16s/a_00.txt").read_text() == "SET BLUE"
    files = {Path(folder, name).read_bytes() for folder, _, names in os.walk(out) for name in names}
    assert {data for name, data in before.items() if data} <= files
    assert unfiltered(talks, out, preset="auto-avsr").processed == 0


def test_a_release_that_would_drop_clips_keeps_the_earlier_ones(released):
    talks, out = released
    settings = {"preset": "auto-avsr", "filters": Filters(min_face_px=1000), "workers": 1}
    for processed in (2, 0):
        done = process_corpus(talks, out, **settings)
        assert (done.processed, kept(out)) == (processed, ["a_00", "b_00"])
    assert "an earlier release's clips" in done.summary["notes"][0]
    assert len(list(out.glob("talks/*/*.mp4"))) == 2
    assert process_corpus(talks, out, prune=True, **settings).summary["clips"]["kept"] == 0
