from pathlib import Path

from liptrace.formats.folders import VIDEO_SUFFIXES, files_under, media_files


def test_a_search_finds_media_or_names_it(tmp_path, caplog):
    for name in ("a.jfif", "b.VOB", "c.HEIC", "d.braw", "notes.txt", "._e.heic"):
        (tmp_path / name).touch()
    assert [Path(path).name for path in media_files([str(tmp_path)])] == ["a.jfif", "b.VOB"]
    assert files_under(tmp_path, VIDEO_SUFFIXES) == [tmp_path / "b.VOB"]
    assert files_under(tmp_path, {".txt"}) == [tmp_path / "notes.txt"]
    assert [record.levelname for record in caplog.records] == ["WARNING", "WARNING"]
    assert [text.rpartition(": ")[2] for text in caplog.messages] == ["c.HEIC, d.braw", "d.braw"]


def test_many_are_counted(tmp_path, caplog):
    for number in range(9):
        (tmp_path / f"{number}.heic").touch()
    (tmp_path / "talk.mp4").touch()
    media_files([str(tmp_path)])
    assert caplog.messages[0].endswith("4.heic and 4 more (.heic)")
