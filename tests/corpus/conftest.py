import shutil

import pytest

from testkit.corpus_outputs import contents, unfiltered
from testkit.recordings import write_clip


@pytest.fixture(scope="session")
def sources(tmp_path_factory, talk):
    """A folder that no test changes: two recordings with text, one without, and a broken one."""
    folder = tmp_path_factory.mktemp("corpus") / "talks"
    (folder / "s1").mkdir(parents=True)
    write_clip(folder / "s1/a.mp4", talk)
    shutil.copy(folder / "s1/a.mp4", folder / "b.mp4")
    write_clip(folder / "late.mp4", talk.with_offset(-200))
    (folder / "s1/a.txt").write_text("Text:  SET BLUE\nConf:  4\n")
    (folder / "b.txt").write_text("set red\nnow\n")
    (folder / "broken.mp4").write_text("not a video")
    return folder


@pytest.fixture(scope="session")
def unbroken(sources):
    """The output of one plain run over `sources`."""
    unfiltered(sources, folder := sources.with_name("unbroken"), workers=1)
    return folder


@pytest.fixture
def finished(sources, unbroken, tmp_path):
    """Copies of the inputs and the output, for a test to change; and the output's contents."""
    shutil.copytree(sources, tmp_path / "talks")
    shutil.copytree(unbroken, tmp_path / "out")
    unfiltered(tmp_path / "talks", tmp_path / "out")  # Both are known at their new places.
    return tmp_path / "talks", tmp_path / "out", contents(unbroken)


@pytest.fixture
def named(tmp_path, monkeypatch):
    """Makes a folder of empty recordings, for a worker that goes by their names."""
    monkeypatch.setattr("liptrace.corpus.job.WORKER", "tests.corpus.misbehaving:work")

    def named(*names):
        for name in names:
            (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        return tmp_path / "in"

    return named
