import gzip
import io
import pickle

import numpy as np
import pytest
from PIL import Image

import liptrace
from liptrace.core.urls import shown_url
from testkit.programmes import joined
from testkit.recordings import write_clip


class Pipe(io.RawIOBase):
    """Cannot seek, and gives a little at a time."""

    def __init__(self, data):
        self._data = io.BytesIO(data)

    def read(self, count):
        return self._data.read(min(count, 1000))


@pytest.fixture(scope="module")
def video(talk, tmp_path_factory):
    clip = joined([talk, talk.between(0, 4)]).with_offset(240)
    return write_clip(tmp_path_factory.mktemp("open") / "talk.mp4", clip)


@pytest.mark.parametrize(
    "opened",
    [io.BytesIO, Pipe, lambda data: gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(data)))],
)
def test_an_open_file_gives_what_its_name_does(video, opened):
    file = opened(video.read_bytes())
    found = liptrace.measure_sync(file)
    assert found.to_json() == liptrace.measure_sync(video).to_json() | {"path": "<file>"}
    assert found.offset_ms == pytest.approx(240, abs=60)
    assert not file.closed
    assert pickle.loads(pickle.dumps(found)).path == "<file>"


def test_every_job_takes_an_open_file(video, tmp_path):
    file = io.BytesIO(video.read_bytes())
    (tracks := liptrace.track_faces(file)).save(tmp_path / "drawn.mp4")
    assert len(liptrace.track_faces(tmp_path / "drawn.mp4")[0]) == len(tracks[0]) > 50
    assert liptrace.find_speakers(file, output=tmp_path / "turns.rttm").faces[0].speaking
    assert liptrace.analyze(path=file, output=tmp_path / "report").sync.status == "measured"
    assert liptrace.repair_sync(file, tmp_path / "fixed.mp4", offset_ms=240).output
    assert len(liptrace.find_gestures(file)) == len(liptrace.find_gestures(video)) > 0
    ours, named = (liptrace.extract_features(one, groups=["lips"]) for one in (file, video))
    np.testing.assert_array_equal(ours["lips"], named["lips"])
    assert (
        liptrace.measure_sync(video, audio=file).offset_ms
        == liptrace.measure_sync(video, audio=video).offset_ms
    )


def test_an_open_photo(talk):
    Image.fromarray(talk.frames[0]).save(file := io.BytesIO(), "png")
    assert [len(track) for track in liptrace.track_faces(file)] == [1]


def test_files_that_cannot_be_used(video, tmp_path):
    with pytest.raises(liptrace.UsageError, match="mode 'rb'"):
        liptrace.measure_sync(io.StringIO("text"))
    with pytest.raises(liptrace.InputError, match="<file>: is empty"):
        liptrace.measure_sync(io.BytesIO())
    with pytest.raises(liptrace.InputError, match="playlist"):
        liptrace.measure_sync(io.BytesIO(f"ffconcat version 1.0\nfile {video}".encode()))
    with pytest.raises(liptrace.UsageError, match="Only a lone recording"):
        liptrace.track_faces(video, output=io.BytesIO())
    with video.open("rb") as file:
        tracks = liptrace.track_faces(file)
    with pytest.raises(liptrace.UsageError, match="mode 'rb'"):
        liptrace.track_faces(file)
    tracks.save(tmp_path / "tracks.npz")
    with pytest.raises(liptrace.InputError, match="closed file"):
        tracks.save(tmp_path / "again.mp4")


def test_a_result_keeps_its_input_after_a_change_of_folder(talk, tmp_path, monkeypatch):
    video = write_clip(tmp_path / "a.mp4", talk.between(0, 0.4))
    (tmp_path / "other").mkdir()
    write_clip(tmp_path / "other" / "a.mp4", talk.between(0, 0.2))
    monkeypatch.chdir(tmp_path)
    tracks = liptrace.track_faces("a.mp4")
    monkeypatch.chdir("other")
    tracks.save("drawn.mp4")
    assert len(liptrace.track_faces("drawn.mp4")[0]) == 10
    with pytest.raises(liptrace.OutputError, match="is an input"):
        tracks.save(video, force=True)


@pytest.mark.parametrize("name", [b"a", io.BytesIO(), "a\0"])
def test_names_in_a_list_are_checked(name):
    with pytest.raises(liptrace.UsageError):
        liptrace.ShapeModel.fit([name])


def test_a_name_that_is_too_long(tmp_path):
    for job in (liptrace.study, liptrace.find_gestures):
        with pytest.raises(liptrace.InputError, match="too long"):
            job("a" * 300)
    with pytest.raises(liptrace.InputError, match="too long"):
        liptrace.process_corpus("a" * 300, tmp_path / "corpus")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://ann:secret@cam.test:554/main", "rtsp://cam.test:554"),
        ("rtsp://ann:se@cret@cam.test/main", "rtsp://cam.test"),
        ("rtsp://ann:12/secret@cam.test/main", "rtsp://..."),
        ("rtsp://ann:secret", "rtsp://..."),
        ("rtmp://cam.test/live/secret", "rtmp://cam.test"),
        ("srt://[::1]:9000?passphrase=secret", "srt://[::1]:9000"),
        ("http://cam.test/a?password=my@secret", "http://..."),
        ("ann:secret@cam.test", "the URL"),
    ],
)
def test_urls_are_shown_without_secrets(url, shown):
    assert shown_url(url) == shown
