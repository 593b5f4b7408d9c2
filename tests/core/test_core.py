import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import liptrace
from liptrace.core.archive import Archive, write_archive
from liptrace.core.arrays import runs_of
from liptrace.core.files import OutputFile, atomic_output
from liptrace.core.frame import Frame
from liptrace.core.geometry import crop_matrix, transform
from liptrace.core.offsets import OffsetCurve, Segment


@given(st.floats(0.3, 7), st.floats(-3.2, 3.2))
def test_a_crop_reads_the_picture_where_its_matrix_says(scale, angle):
    y, x = np.indices((400, 400))
    ramp = Frame(0, (100 * x + 50 * y).astype(np.uint16), (400, 400))
    matrix = crop_matrix(200 + 190j, 16 * scale * np.exp(1j * angle), (16, 12))
    read_at = transform(matrix, np.stack(np.meshgrid(range(16), range(12)), 2))
    assert ramp.crop(matrix, (16, 12)) == pytest.approx(read_at @ (100, 50), abs=4)


@given(st.floats(0.3, 5), st.floats(-3.2, 3.2), st.sampled_from([(1, 1), (2, 1), (2, 2)]))
def test_colours_lie_where_the_grey_crop_does(scale, angle, shrinks):
    y, x = np.indices((400, 400))
    ramp = (100 * x + 50 * y).astype(np.uint16)
    plane = ramp.reshape(-1, shrinks[1], 400 // shrinks[0], shrinks[0]).mean((1, 3))
    frame = Frame(0, ramp, (400, 400), chroma=(plane.astype(np.uint16),) * 2)
    matrix = crop_matrix(200 + 190j, 16 * scale * np.exp(1j * angle), (16, 12))
    halved = frame.crop(matrix, (16, 12)).reshape(6, 2, 8, 2).mean((1, 3))
    assert frame.colours(matrix, (16, 12))[1] == pytest.approx(halved, abs=10)


@given(st.lists(st.booleans()))
def test_runs_rebuild_their_mask(values):
    rebuilt = np.zeros(len(values), bool)
    for start, stop in runs_of(np.array(values, bool)):
        assert not rebuilt[max(start - 1, 0)]
        rebuilt[start:stop] = True
    assert rebuilt.tolist() == values


def test_offsets_follow_steps_and_drift():
    curve = OffsetCurve((Segment(0, 10, 100), Segment(10, 30, -50)), 2)
    assert curve.offset_ms_at(np.array([0, 5, 10, 40])).tolist() == [90, 100, -70, -10]
    assert curve.sound_times_s(np.array([5.0])) == pytest.approx(4.9)
    assert curve.extremes_ms() == (-70, 110)


def test_a_failed_write_leaves_the_old_file_and_no_new_folder(tmp_path):
    (tmp_path / "old.txt").write_text("old")
    for name in ("old.txt", "new/deeper/file.txt"):
        with pytest.raises(KeyboardInterrupt), atomic_output(tmp_path / name) as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_input_is_not_overwritten_under_another_name(tmp_path):
    (tmp_path / "talk.mp4").touch()
    (tmp_path / "link.mp4").symlink_to("talk.mp4")
    with pytest.raises(liptrace.OutputError, match="is an input"):
        OutputFile(tmp_path / "link.mp4", None, inputs=[tmp_path / "talk.mp4"])


def test_load_refuses_pickles_foreign_files_and_newer_formats(tmp_path, monkeypatch):
    np.savez(tmp_path / "pickle.npz", header=np.array({}, object))
    (tmp_path / "other.json").write_text("[1]")
    (tmp_path / "empty.npz").touch()
    for name in ("pickle.npz", "other.json", "empty.npz"):
        with pytest.raises(liptrace.InputError, match="not a file saved by liptrace"):
            liptrace.load(tmp_path / name)
    with monkeypatch.context() as patch:
        patch.setattr("liptrace.core.archive.FORMAT_VERSION", 99)
        write_archive(tmp_path / "new.npz", Archive("tracks", {}, {}))
    with pytest.raises(liptrace.InputError, match="newer liptrace"):
        liptrace.load(tmp_path / "new.npz")


def test_every_public_name_resolves():
    assert all(getattr(liptrace, name).__name__ == name for name in liptrace.__all__)
