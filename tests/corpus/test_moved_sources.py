"""A source or a recording that has moved is recognised, and one that only resembles it is not."""

import shutil

import pytest

from liptrace import OutputError
from testkit.corpus_outputs import contents, table_rows, unfiltered


@pytest.mark.parametrize(
    ("names", "does_source_stay", "difference"),
    [
        (["b.mp4"], True, "lacks 2 of the 3 finished recordings, such as late.mp4"),
        (["b.mp4"], False, "lacks 2 of the 3"),
        (["b.mp4", "late.mp4"], True, "lacks 1 of the 3 finished recordings, such as s1/a.mp4"),
    ],
)
def test_a_source_that_shares_some_files_stops_the_run(
    finished, names, does_source_stay, difference
):
    talks, out, before = finished
    (other := talks.with_name("other")).mkdir()
    for name in names:
        shutil.copy(talks / name, other)
    if not does_source_stay:
        shutil.rmtree(talks)
    with pytest.raises(OutputError, match=difference):
        unfiltered(other, out)
    assert contents(out) == before


def test_a_moved_source_may_have_lost_a_recording(finished):
    talks, out, _ = finished
    (talks / "late.mp4").unlink()
    done = unfiltered(talks.rename(talks.with_name("moved")), out)
    assert (done.processed, done.summary["clips"]["kept"]) == (0, 3)


@pytest.mark.parametrize("names", [["b.mp4", "b.txt"], ["b.mp4"]])
def test_a_moved_recording_is_kept_once_without_filters(finished, names):
    talks, out, _ = finished
    before = table_rows(out, "clip")
    for name in names:
        (talks / name).rename(talks / "s1" / name)
    for _ in range(2):
        assert unfiltered(talks, out).processed == 0
        assert table_rows(out, "clip") == before
    details = {row["input"]: row["detail"] for row in table_rows(out, "input")}
    assert details["s1/b.mp4"] == "is identical to b.mp4"
