"""A recording is decoded once, and its clips are the same whether or not the cache held it."""

import errno
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest

from liptrace.corpus import crops, picture_cache
from liptrace.corpus.layouts import CorpusLayout
from liptrace.corpus.settings import ClipSettings
from liptrace.corpus.task import Recipe, Task
from liptrace.corpus.worker import work
from testkit.recordings import write_clip


@pytest.fixture
def made(talk, tmp_path, monkeypatch):
    """Gives a clip's files, and the passes after the first. The face is twice missing briefly."""
    clip = talk.between(0, 2)
    frames = clip.frames.copy()
    frames[:2] = frames[25:27] = 128
    video = write_clip(tmp_path / "a.mp4", replace(clip, frames=frames))
    recipe = Recipe(CorpusLayout("plain"), ClipSettings(cut=False), None)
    monkeypatch.setattr(picture_cache, "MOST_MEMORY_BYTES", 70_000)
    monkeypatch.setattr(crops, "Footage", passes := Mock(wraps=crops.Footage))

    def made(key):
        task = Task(str(video), (), "a", str(tmp_path / "survey.npz"), key)
        result = work(task, recipe=recipe, run_folder=tmp_path, on_progress=lambda *_: None)
        assert 0 < result.rows[1]["gap_s"] <= 0.2
        files = {name: Path(draft).read_bytes() for name, draft in result.files.items()}
        return (files, result.rows, result.thumbnails), passes.call_count

    return made


@pytest.mark.parametrize("obstacle", ["limit", "disk"])
def test_one_pass_is_enough_unless_the_cache_is_full(made, monkeypatch, obstacle):
    cached, passes = made("first")
    assert passes == 0
    if obstacle == "limit":
        monkeypatch.setattr(picture_cache, "MOST_DISK_BYTES", 300_000)
    else:
        monkeypatch.setattr("tempfile.TemporaryFile", Mock(side_effect=OSError(errno.ENOSPC, "")))
    assert made("second") == (cached, 1)
