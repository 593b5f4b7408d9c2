"""The benchmarks' savings must not change what they measure."""

import pytest

import liptrace
from benchmarks.run import Run
from benchmarks.trials import Picture
from liptrace.jobs.analyze import DEMO_CLIP, DEMO_OFFSET_MS
from testkit.programmes import read_square


@pytest.fixture
def bench(tmp_path):
    return Run(tmp_path, "dev", None, None, tmp_path / "cache", "", tmp_path)


def test_a_picture_that_is_tracked_once_gives_the_products_answers(bench):
    clip, picture = read_square(DEMO_CLIP, 8), Picture(bench, DEMO_CLIP)
    for offset_ms in (300, -200):
        result = picture.measure_with(clip.with_offset(offset_ms).sound)
        assert result.offset_ms == pytest.approx(DEMO_OFFSET_MS + offset_ms, abs=60)
        assert result.to_json() == liptrace.measure_sync(picture.file).to_json()


def test_the_cache_is_filled_anew_when_a_source_changes(bench, tmp_path):
    source, made = tmp_path / "source", []

    def write(path):
        made.append(path.write_text(source.read_text()))

    for text in ("a", "a", "b"):
        source.write_text(text)
        assert bench.cached("copy.txt", write, source).read_text() == text
    assert len(made) == 2
