"""`liptrace-rhubarb`, called as each plug-in calls it."""

import json
import re
import wave

import pytest

from liptrace import estimate_lips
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
    "arguments",
    [
        ["none.wav"],
        ["hi.wav", "-f", "doc"],
        [],
        ["hi.wav", "-f", "dat", "--datFrameRate", "1"],
        ["hi.wav", "--extendedShapes", "Z"],
    ],
)
def test_a_failure_is_the_last_event(call, arguments):
    status, out, err = call("--machineReadable", *arguments)
    last = json.loads(err.splitlines()[-1])
    assert (status, out, last["type"], last["log"]["level"]) == (1, "", "failure", "Fatal")
    assert last["reason"]


@pytest.mark.parametrize("options", [["--datFrameRate", "12"], ["--extendedShapes", "abcDEFGHX"]])
def test_what_rhubarb_accepts_and_ignores_changes_nothing(call, options):
    assert call(*options, "hi.wav") == (0, call("hi.wav")[1], "")


def test_quiet_overrides_json_and_follows_the_console_level(call):
    assert call("-q", "--machineReadable", "hi.wav")[::2] == (0, "")
    assert call("-q", "--machineReadable", "none.wav")[2].startswith("[Fatal] none.wav")
    assert call("-q", "--consoleLevel", "info", "hi.wav")[2].startswith("[Info] Application start")


def keep_samples(count):
    with wave.open("hi.wav") as whole, wave.open("part.wav", "wb") as part:
        part.setparams(whole.getparams())
        part.writeframes(whole.readframes(count(whole.getnframes())))
    return "part.wav"


def test_a_line_that_is_cut_off_ends_at_rest(call):
    path = keep_samples(lambda count: count // 2)
    cues = json.loads(call("-f", "json", path)[1])["mouthCues"]
    assert [tuple(cue.values()) for cue in cues] == estimate_lips(path).cues
    assert cues[-1]["value"] == "X"
    assert cues[-1]["end"] - cues[-1]["start"] < 0.11


def test_a_wav_without_samples_gives_rhubarbs_one_rest(call):
    path = keep_samples(lambda _: 0)
    assert call(path) == (0, "0.00\tX\n", "")
    assert call("-f", "dat", "--extendedShapes", "", path) == (0, "MohoSwitch1\n1 A\n", "")
    cues = json.loads(call("-f", "json", path)[1])["mouthCues"]
    assert cues == [{"start": 0, "end": 0, "value": "X"}]


def test_a_wav_whose_header_was_never_finished_is_not_empty(call, tmp_path):
    whole = (tmp_path / keep_samples(lambda count: count)).read_bytes()
    (tmp_path / "unfinished.wav").write_bytes(whole[:40] + bytes(4) + whole[44:])
    assert call("unfinished.wav") == call("part.wav")


@pytest.mark.parametrize("byte_count", [0, 44])
def test_a_wav_that_lost_its_samples_fails(call, tmp_path, byte_count):
    whole = (tmp_path / keep_samples(lambda count: count)).read_bytes()
    (tmp_path / "cut.wav").write_bytes(whole[:byte_count])
    assert call("cut.wav")[:2] == (1, "")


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
