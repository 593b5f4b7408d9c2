"""`liptrace-rhubarb`, called as each plug-in calls it."""

import json
import re

import pytest

from liptrace.cli import rhubarb
from testkit.recordings import write_clip


@pytest.fixture
def call(capsys, monkeypatch, tmp_path, talk):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "hi.wav", talk, video=False)
    (tmp_path / "hi.txt").write_text("Shall Jessica sell these old shoes?")
    return lambda *arguments: (rhubarb.run(arguments), *capsys.readouterr())


def test_the_version_names_both_programs(call):
    status, out, _ = call("--version")
    assert (status, re.search(r"version\s+(\d+\.\d+\.\d+)", out)[1]) == (0, "1.14.0")
    assert "Rhubarb Lip Sync version 1.14.0" in out
    assert "liptrace" in out


def test_every_line_of_standard_error_is_an_event(call):
    flags = ("-f", "json", "--machineReadable", "--extendedShapes", "", "-r", "pocketSphinx")
    status, out, err = call(*flags, "hi.wav", "--dialogFile", "hi.txt", "--consoleLevel", "Warn")
    events = [json.loads(line) for line in err.splitlines()]
    assert re.fullmatch(
        "start( progress)+ log( progress)? success", " ".join(e["type"] for e in events)
    )
    values = [event["value"] for event in events if event["type"] == "progress"]
    # Spine's parser takes no integer for a number with a point.
    assert (status, repr(values[0]), repr(values[-1])) == (0, "0.0", "1.0")
    assert list(result := json.loads(out)) == ["metadata", "mouthCues"]
    assert {cue["value"] for cue in result["mouthCues"]} <= set("ABCDEF")


@pytest.mark.parametrize(
    "arguments", [["none.wav"], ["hi.wav", "-f", "doc"], [], ["hi.wav", "--datFrameRate", "1"]]
)
def test_a_failure_is_the_last_event(call, arguments):
    status, out, err = call("--machineReadable", *arguments)
    last = json.loads(err.splitlines()[-1])
    assert (status, out, last["type"], last["log"]["level"]) == (1, "", "failure", "Fatal")
    assert last["reason"]


def test_the_output_and_the_log_are_replaced_and_the_log_holds_only_its_level(call, tmp_path):
    flags = ("--logFile", "log.txt", "--logLevel", "fatal", "--output", "a.json")
    assert call(*flags, "none.wav")[0] == 1
    assert "[Fatal] none.wav" in (tmp_path / "log.txt").read_text()
    (tmp_path / "a.json").write_text("old")
    assert call(*flags, "hi.wav") == (0, "", "")
    assert (tmp_path / "log.txt").read_text() == ""
    assert (tmp_path / "a.json").read_text().startswith("0.00\tX\n")


@pytest.mark.parametrize("flag", ["-o", "--logFile"])
@pytest.mark.parametrize("name", ["hi.wav", "hi.txt"])
def test_an_input_is_never_replaced(call, tmp_path, flag, name):
    before = (tmp_path / name).read_bytes()
    assert call("hi.wav", "-d", "hi.txt", flag, name)[0] == 1
    assert (tmp_path / name).read_bytes() == before
