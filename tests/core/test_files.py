"""The one rule for writing."""

import io
import json
import stat
import zipfile

import av
import numpy as np
import pytest
from PIL import Image

import liptrace
from liptrace.core.archive import Archive, stamp, write_archive, write_json
from liptrace.core.files import OutputFile
from liptrace.core.marks import is_own
from liptrace.formats.table import write_table
from testkit.recordings import read_clip, write_clip

ONE = {"x": np.ones(1)}


@pytest.fixture
def video(talk, tmp_path):
    return write_clip(tmp_path / "t.mp4", talk.between(0, 2))


@pytest.mark.parametrize(
    ("command", "output", "name"),
    [
        ("track", "a.mp4", "a.mp4"),
        ("track", "a.npz", "a.npz"),
        ("track", "out --format csv", "out/t.csv"),
        ("speakers", "out", "out/t.rttm"),
        ("speakers", "a.json", "a.json"),
        *(
            ("analyze", "out", f"out/{name}")
            for name in ("report.html", "summary.json", "tracks.npz")
        ),
    ],
)
def test_a_user_s_file_goes_only_by_force(run, video, tmp_path, command, output, name):
    mine = tmp_path / name
    mine.parent.mkdir(exist_ok=True)
    mine.write_text('{"file": "summary"}')
    before = set(tmp_path.rglob("*"))
    status, out, err = run(command, video, "-o", *output.split())
    assert (status, out, mine.read_text()) == (1, "", '{"file": "summary"}')
    assert "--force" in err
    assert set(tmp_path.rglob("*")) == before
    assert run(command, video, "-o", *output.split(), "--force")[0] == 0
    assert mine.read_bytes() != b'{"file": "summary"}'


@pytest.mark.parametrize("name", ["t.mp4", "nope/../t.mp4", "link.mp4", "hard.mp4"])
def test_an_input_is_never_written(run, video, tmp_path, name):
    (tmp_path / "link.mp4").symlink_to(video)
    (tmp_path / "hard.mp4").hardlink_to(video)
    before = video.read_bytes()
    assert "is an input" in run("track", video, "-o", name, "--force")[2]
    assert video.read_bytes() == before


@pytest.mark.parametrize("suffix", [".npz", ".mp4", ".mov", ".mkv", ".webm", ".avi"])
def test_an_own_output_is_replaced_and_still_opens(run, video, tmp_path, suffix):
    path = tmp_path / f"o{suffix}"
    assert [run("track", video, "-o", path)[0] for _ in range(2)] == [0, 0]
    if suffix != ".npz":
        assert len(read_clip(path).frames) == 50
        assert not liptrace.measure_sync(path).notes
        assert "--force" in run("speakers", video, "-o", path)[2], "another kind"


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_marked_picture_opens_and_an_edited_one_is_the_user_s(talk, tmp_path, suffix):
    Image.fromarray(talk.frames[0]).save(tmp_path / "in.png")
    path = tmp_path / f"o{suffix}"
    liptrace.track_faces(tmp_path / "in.png", output=path)
    assert is_own(path, "tracks")
    assert np.array(Image.open(path)).shape == talk.frames[0].shape
    edited = bytearray(path.read_bytes())
    edited[500] ^= 1
    path.write_bytes(edited)
    assert not is_own(path, "tracks")


def _edit_json(path):
    assert json.loads(path.read_text())["x"] == 1
    path.write_text(path.read_text().replace('"x": 1', '"x": 2'))


def _edit_npz(path):
    with np.load(path) as saved:
        assert saved["x"].tolist() == [1]
    with zipfile.ZipFile(path, "a") as archive:
        assert archive.comment.startswith(b"liptrace table")
        archive.writestr("notes.txt", "mine")


def _edit_parquet(path):
    from pyarrow import parquet

    table = parquet.read_table(path)
    assert table["x"].to_pylist() == [1]
    parquet.write_table(table.append_column("y", [[2]]), path)


@pytest.mark.parametrize(
    ("name", "write", "edit"),
    [
        ("a.json", lambda path: write_json(path, stamp("table") | {"x": 1}), _edit_json),
        ("a.npz", lambda path: write_archive(path, Archive("table", {}, ONE)), _edit_npz),
        ("a.parquet", lambda path: write_table(path, ONE, "table"), _edit_parquet),
    ],
)
def test_marked_data_opens_and_edited_data_is_the_user_s(tmp_path, name, write, edit):
    for _ in range(2):
        with OutputFile(path := tmp_path / name, "table").writing() as scratch:
            write(scratch)
    assert not is_own(path, "other")
    edit(path)
    with pytest.raises(liptrace.OutputError, match="already exists"):
        OutputFile(path, "table")


def test_a_copy_of_an_overlay_is_a_recording(video, tmp_path):
    liptrace.track_faces(video, output=tmp_path / "o.mp4")
    liptrace.repair_sync(tmp_path / "o.mp4", tmp_path / "kept.mp4", offset_ms=100)
    with av.open(str(tmp_path / "kept.mp4")) as container:
        assert container.streams.video
    assert not is_own(tmp_path / "kept.mp4", "tracks")


def test_analyze_runs_twice_but_spares_an_edited_report(run, video, tmp_path):
    assert [run("analyze", video, "-o", "out")[0] for _ in range(2)] == [0, 0]
    page = tmp_path / "out/report.html"
    page.write_bytes(page.read_bytes().replace(b"Timeline", b"My notes"))
    assert "report.html: already exists" in run("analyze", video, "-o", "out")[2]


def test_a_link_is_followed_and_permissions_stay(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    OutputFile(link, "table", force=True).write_text("new")
    assert (link.is_symlink(), real.read_text()) == (True, "new")
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


@pytest.mark.parametrize("name", ["link.npz", "drive/a.npz", "nope/../a.npz"])
def test_a_path_that_leads_nowhere_is_not_made(tmp_path, name):
    (tmp_path / "link.npz").symlink_to(tmp_path / "unmounted/a.npz")
    (tmp_path / "drive").symlink_to(tmp_path / "unmounted")
    with pytest.raises(liptrace.OutputError, match="leads nowhere"):
        OutputFile(tmp_path / name, "tracks")


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    file = OutputFile(tmp_path / "a.csv", "table")
    (tmp_path / "a.csv").write_text("mine")
    with pytest.raises(liptrace.OutputError, match="already exists"):
        file.write_text("ours")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("job", ["analyze", "track_faces", "measure_sync", "find_speakers", "load"])
@pytest.mark.parametrize("path", [b"t.mp4", io.StringIO(), "a\0b"])
def test_what_is_no_file_name_is_refused_in_one_line(job, path):
    with pytest.raises(liptrace.LiptraceError):
        getattr(liptrace, job)(path)


@pytest.mark.parametrize("error", [OSError(28, "mine"), ValueError("mine"), KeyError("mine")])
def test_a_callback_s_exception_passes_through(video, tmp_path, error):
    def on_progress(*_):
        if list(tmp_path.glob(".liptrace-*")):
            raise error

    with pytest.raises(type(error)) as raised:
        liptrace.track_faces(video, output=tmp_path / "o.mp4", on_progress=on_progress)
    assert raised.value is error
    assert list(tmp_path.iterdir()) == [video]
