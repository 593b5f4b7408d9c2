"""Pairing, statistics and the tables."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import liptrace
from liptrace.batch import pool
from liptrace.scoring import comparison as scoring
from liptrace.scoring.comparison import MethodComparison
from liptrace.scoring.inputs import find_entries
from liptrace.scoring.result import SyncScore
from liptrace.scoring.statistics import Estimate
from testkit import poor_sync
from testkit.recordings import write_clip

ODD_NAME = "=<b>50%_a|b & $x^"


def comparison(**methods):
    def clips(scores):
        return {
            n: SyncScore(path=n, score=s, reason=None if s else "no face")
            for n, s in scores.items()
        }

    return MethodComparison({method: clips(scores) for method, scores in methods.items()})


@pytest.mark.parametrize("count", [6, 200])
def test_the_interval_agrees_with_students_on_normal_scores(count):
    values = np.random.default_rng(1).normal(1, 0.3, count)
    estimate, (low, high) = Estimate.of(values), stats.ttest_1samp(values, 0).confidence_interval()
    assert estimate.high - estimate.low == pytest.approx(high - low, rel=0.08)
    assert estimate.low < values.mean() < estimate.high


def test_differences_are_paired_and_clips_with_no_score_are_counted():
    found = comparison(
        a={"1": 0.1, "2": 0.9, "3": 0.5, "4": 2.0, "5": 1.0},
        b={"3": 0.7, "2": 1.1, "1": 0.3, "4": None},
    )
    first, second = found.methods
    assert first.difference is None
    assert (second.clips, second.no_score, second.missing, second.score.mean) == (4, 1, 1, 0.7)
    assert second.difference == Estimate(0.2, 0.2, 0.2, 3)


def test_a_methods_name_stays_text_in_every_output(tmp_path):
    comparison(**{ODD_NAME: {"1": 0.5, "2": 0.7}, "b": {"1": None}}).save(tmp_path)
    assert "\n'=<b>50%" in (tmp_path / "table.csv").read_text()
    assert r"| =\<b\>50%\_a\|b \& \$x^ | 0.60" in (tmp_path / "table.md").read_text()
    latex = r"=\textless{}b\textgreater{}50\%\_a\textbar{}b \& \$x\textasciicircum{} & 0.60"
    assert latex in (tmp_path / "table.tex").read_text()
    assert "<b>50" not in (tmp_path / "report.html").read_text()


def test_videos_pair_by_their_path_without_suffix_or_case(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a/out/s1/X.mp4", "b/out/s1/x.avi", "b/out/y.mp4", "b/out/y.mov", "real/s1/x.mov"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    entries = find_entries(["a/out", "b/out"], "real")
    assert [(entry.method, entry.name, bool(entry.reference)) for entry in entries] == [
        ("a/out", "s1/x", True),
        ("b/out", "s1/x", True),
        ("b/out", "y.mov", False),
        ("b/out", "y.mp4", False),
    ]
    with pytest.raises(liptrace.InputError, match="holds no video with the name"):
        find_entries(["a/out/s1"], "real")


def test_a_shared_reference_is_tracked_once_and_gives_the_same_distance(
    talk, tmp_path, monkeypatch
):
    clips = talk.between(0, 1), poor_sync.frozen(talk).between(0, 1)
    paths = [write_clip(tmp_path / f"{n}.mp4", clip) for n, clip in enumerate(clips)]
    real, scanned, scan = write_clip(tmp_path / "real.mp4", clips[0]), [], scoring.scan_file
    monkeypatch.setattr(scoring, "scan_file", lambda p, **k: scanned.append(p) or scan(p, **k))
    monkeypatch.setattr(
        pool, "run_guarded", lambda c: pool._run_here(c.job, c.argument, c.settings, float)
    )
    found = liptrace.compare_methods(paths, reference=real, workers=1)
    assert scanned == list(map(str, [real, *paths]))
    assert found.results[1].distance == liptrace.score_sync(paths[1], reference=real).distance


def test_the_command_compares_folders_and_a_bad_file_costs_only_itself(run, talk, tmp_path):
    for method, clip in (("good", talk), ("still", poor_sync.frozen(talk))):
        (tmp_path / method).mkdir()
        write_clip(tmp_path / method / "a.mp4", clip.between(0, 4))
    write_clip(tmp_path / "good/b.mp4", replace(talk, frames=talk.frames * 0).between(0, 2))
    (tmp_path / "still/b.mp4").write_text("not a video")
    command = "score", "good", "still", "--reference", "good", "-o", "out", "--workers", 1
    status, printed, errors = run(*command, "--json")
    statuses = [json.loads(line)["status"] for line in printed.splitlines()]
    assert (status, statuses) == (1, ["measured", "undetermined", "measured", "error"])
    assert errors.count("\n") == 1
    good, still = csv.DictReader((tmp_path / "out/table.csv").read_text().splitlines())
    assert (good["no_score"], still["no_score"], good["lmd_px"]) == ("1", "1", "0")
    assert float(still["difference"]) == pytest.approx(-float(good["score"]), abs=0.05)
    assert (tmp_path / "out/report.html").read_text().count("data:image/jpeg") >= 8
    assert len((tmp_path / "out/clips.csv").read_text().splitlines()) == 5
    status, printed, errors = run(*command)
    assert (status, printed) == (1, "")
    assert "table.csv: already exists" in errors
