import csv
import re
from dataclasses import replace
from fractions import Fraction
from html import unescape

import pytest
from junitparser import Error, Failure, JUnitXml, Skipped

from liptrace import OutputError, SyncResult, UsageError
from liptrace.checking.delivery import Delivery
from liptrace.checking.limits import Limits
from liptrace.checking.reports import lines_on
from liptrace.checking.result import FileCheck
from liptrace.core.text import printable
from testkit.verdicts import made_up

EBU = Limits.of("ebu-r37")
ODD_NAMES = ["<script>alert(1)</script>.mp4", "=1+1.mp4", 'a"b,\n]]>&amp;\x1b\udcff{{1}}.mp4']


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (80, (80, 80)),
        ("0", (0, 0)),
        ("45ms / 125ms", (45, 125)),
        ((15, 45), (15, 45)),
        ("EBU R37", (40, 60)),
        ("ATSC IS-191", (15, 45)),
        ("ITU-R BT.1359", (90, 185)),
        ("itu-bt1359-detectable", (45, 125)),
    ],
)
def test_limits(given, expected):
    assert Limits.of(given).sides_ms == expected


@pytest.mark.parametrize("given", ["", "nan", "-1", "45/-125", "12,5", "1/2/3", "ebu", (), {}])
def test_what_is_no_limit_is_refused(given):
    with pytest.raises(UsageError, match="ebu-r37"):
        Limits.of(given)


@pytest.mark.parametrize(
    ("result", "outcome", "finding", "is_borderline"),
    [
        (made_up((0, 9, 5)), "PASS", "in_sync", False),
        (made_up((0, 9, -50)), "PASS", "late", True),
        (made_up((0, 9, 50)), "FAIL", "early", True),
        (made_up((0, 9, -200)), "FAIL", "late", False),
        (made_up((0, 9, 0), drift=20), "FAIL", "varying", False),
        (made_up((0, 9, 0), (9, 11, -400)), "FAIL", "varying", False),
        (made_up((0, 9, 0), (9, 14, None)), "FAIL", "mismatched", False),
        (made_up((0, 9, None)), "FAIL", "dubbed", False),
        (SyncResult("no face", reason_code="no_face"), "UNVERIFIED", "undetermined", False),
    ],
)
def test_outcomes(checked, result, outcome, finding, is_borderline):
    file = checked("a.mp4", result, limits=EBU)
    found = file.to_json()
    assert (found["finding"], found["borderline"]) == (finding, is_borderline)
    assert found["passed"] is {"PASS": True, "FAIL": False, "UNVERIFIED": None}[outcome]
    assert lines_on(file, with_spans=True)[0].startswith(f"{outcome}: ")
    assert checked("a.mp4", result).to_json()["passed"] is None


def test_the_worst_track_decides_but_a_dub_beside_the_original_does_not(checked):
    good, late, dub = (
        made_up((0, 9, 0)),
        made_up((0, 9, -300), audio_track=1),
        made_up((0, 9, None)),
    )
    file = checked("a.mp4", good, late, limits=EBU)
    assert (file.outcome, file.to_json()["audio_track"]) == ("FAIL", 1)
    assert [track["passed"] for track in file.to_json()["tracks"]] == [True, False]
    file = checked("a.mp4", dub, replace(good, audio_track=1), limits=EBU)
    file = replace(file, sounds=(replace(file.sounds[0], is_aside=True), file.sounds[1]))
    assert (file.outcome, file.verdict()) == ("PASS", "2 audio tracks: 1 dubbed, 1 in sync")
    assert "players choose track 0" in file.notes[0]


def test_positions_count_from_the_files_drop_frame_timecode(checked):
    result = made_up((0, 1.001, 0), (1.001, 601.001, None))
    file = checked("a.mov", result, rate=Fraction(30_000, 1001), timecode="00:59:59;00")
    (span,) = file.to_json()["bad_spans"]
    assert (span["start_timecode"], span["end_timecode"]) == ("01:00:00;00", "01:10:00;00")


@pytest.fixture
def delivery(checked):
    files = (
        checked("good.mp4", made_up((0, 9, 0)), limits=EBU),
        checked("unseen.mp4", SyncResult("no face"), limits=EBU),
        checked("briefly.mp4", made_up((0, 9, 0), (9, 11, -400)), limits=EBU),
        FileCheck("lost.mp4", error="lost.mp4: does not exist"),
        checked("late.mp4", made_up((0, 9, -100)), limits=EBU),
    )
    return Delivery(files, EBU, ["list.csv"])


def test_junit_as_an_independent_reader_sees_it(delivery, tmp_path):
    for _ in range(2):
        delivery.save(tmp_path / "r.xml")
    (suite,) = JUnitXml.fromfile(str(tmp_path / "r.xml"))
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (5, 2, 1, 1)
    kinds = [[type(result) for result in case.result] for case in suite]
    assert kinds == [[], [Skipped], [Failure], [Error], [Failure]]
    assert "00:00:09:00 to 00:00:11:00: audio is 400 ms late" in list(suite)[2].result[0].text


def test_the_page_puts_the_worst_first_and_the_table_keeps_the_order(delivery, tmp_path):
    delivery.save(tmp_path / "r.html")
    delivery.save(tmp_path / "r.csv")
    names = re.findall(r"</b>(\w+)\.mp4</h2>", (tmp_path / "r.html").read_text("utf-8"))
    assert names == ["late", "briefly", "lost", "unseen", "good"]
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text("utf-8").splitlines()))
    assert [row["outcome"] for row in rows] == ["PASS", "UNVERIFIED", "FAIL", "ERROR", "FAIL"]
    assert [rows[4][key] for key in ("offset_ms", "low_ms", "late_limit_ms")] == [
        "-100",
        "-120",
        "60",
    ]
    assert delivery.passed is False
    assert delivery.summary().startswith("5 files: 1 passed, 2 failed, 1 unverified, 1 could not")


def test_a_report_replaces_neither_a_list_nor_a_strangers_file(delivery, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, force in (("list.csv", True), ("mine.html", False)):
        (tmp_path / name).write_text("mine")
        with pytest.raises(OutputError):
            delivery.save(name, force=force)
        assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("name", ODD_NAMES, ids=range(3))
def test_names_stay_text_in_every_report(checked, name, tmp_path):
    file = checked(name, made_up((0, 9, 0), notes=(name,)), made_up((0, 9, 300)), limits=EBU)
    file = replace(file, sounds=tuple(replace(sound, name=name) for sound in file.sounds))
    delivery = Delivery((file, FileCheck(name, error=f"{name}: is empty")), EBU)
    for suffix in ("html", "csv", "xml"):
        delivery.save(tmp_path / f"r.{suffix}")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "<script" not in page
    assert list(map(unescape, re.findall(r"</b>([^<]*)</h2>", page))) == [printable(name)] * 2
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text("utf-8").splitlines()))
    assert [row["path"].removeprefix("'") for row in rows] == [printable(name)] * 3
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    (suite,) = JUnitXml.fromfile(str(tmp_path / "r.xml"))
    assert [case.name for case in suite] == [printable(name)] * 2


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (made_up((0, 9, -7296)), "the recorder started 7.296 s earlier than the camera (±20 ms)"),
        (made_up((0, 9, 1500)), "the recorder started 1.500 s later than the camera"),
        (made_up((0, 9, 4)), "the recorder started with the camera"),
        (
            made_up((0, 100, -6950), drift=1),
            "7.000 s earlier than the camera (±20 ms); it loses 1 ms",
        ),
        (made_up((0, 20, -7000), (20, 30, -7200)), "its sound jumps 200 ms later at 0:20"),
    ],
)
def test_a_recorder_is_not_called_late(result, words):
    result = replace(result, is_separate=True)
    assert words in result.verdict()
    assert "notice" not in (result.advice() or "")
    assert result.is_noticeable is None
