import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import liptrace
from liptrace.core.errors import DamageWarning, OutputError, UsageError
from liptrace.correlate.conditional import ConditionalModel
from liptrace.cues.job import estimate_lips
from liptrace.formats.textgrid import read_textgrid
from testkit.recordings import Audio, read_clip, write_clip

SAID = (
    "Maybe my lips and my voice are a bit apart. "
    "Watch me form a few more words, and we may find by how much."
)


@pytest.fixture(scope="module")
def speech(talk, tmp_path_factory):
    path = tmp_path_factory.mktemp("cues") / "speech.wav"
    write_clip(path, talk, video=False)
    return path


@pytest.fixture(scope="module")
def lips(speech):
    lips = estimate_lips(speech)
    assert lips.curves  # Before any test changes how they are computed.
    return lips


def test_speech_starts_at_rest_and_shuts_on_its_lip_sounds(lips):
    shapes = "".join(cue.shape for cue in lips.cues)
    assert shapes[0] == shapes[-1] == "X"
    # "Maybe my..." opens with three closures, and the whole text has eleven.
    assert shapes[:9].count("A") == 3
    assert 9 <= shapes.count("A") <= 15
    assert lips["opening"][0] == pytest.approx(0, abs=1e-3)
    assert lips["contour"].shape == (len(lips.times), 20, 2)


def test_both_methods_follow_the_filmed_lips(talk, lips, speech, tmp_path):
    write_clip(tmp_path / "talk.mp4", talk)
    features = liptrace.extract_features(tmp_path / "talk.mp4", groups=("mfcc", "shape", "lips"))
    ConditionalModel(8, 1).fit(features["mfcc"], features["shape"]).save(tmp_path / "mine.npz")
    filmed = np.interp(lips.times, features.times, np.nan_to_num(features["lips"][:, 0]))
    for estimate in (lips, estimate_lips(speech, method="vq", model=tmp_path / "mine.npz")):
        assert np.corrcoef(estimate["opening"], filmed)[0, 1] > 0.5
    assert len(estimate_lips(speech, method="vq").cues) > 10
    with pytest.raises(UsageError, match="must be fitted on"):
        estimate_lips(speech, method="vq", model=ConditionalModel())


@pytest.mark.parametrize("kind", ["silence", "hiss", "notes", "instant"])
def test_what_is_not_speech_rests(talk, tmp_path, kind):
    times = np.arange(4 * talk.rate_hz) / talk.rate_hz
    phases = 2 * np.pi * 220 * 2 ** (times // 0.4 * 5 % 12 / 12) * times
    sound = {
        "silence": 0 * times,
        "hiss": np.random.default_rng(0).normal(0, 0.1, len(times)),
        "notes": sum(np.sin(n * phases) / n for n in range(1, 6)) * np.exp(-(times % 0.4) * 6) / 4,
        "instant": np.full(talk.rate_hz // 50, 0.1),
    }[kind]
    write_clip(tmp_path / "a.wav", replace(talk, sound=sound), video=False)
    lips = estimate_lips(tmp_path / "a.wav")
    assert [cue.shape for cue in lips.cues] == ["X"]
    assert lips["opening"].max() < 1e-3


@pytest.mark.parametrize("method", ["learned", "vq"])
def test_chunks_leave_no_seam(talk, tmp_path, monkeypatch, method):
    # The sound starts after several whole chunks.
    late = [Audio(codec="flac", start_s=7.013)]
    write_clip(tmp_path / "a.mkv", talk.keeping(slice(110)), audio=late)

    def results():
        lips = estimate_lips(tmp_path / "a.mkv", method=method, rate_hz=30)
        return lips.cues, np.hstack([lips["contour"].ravel(), *lips.visemes().values()])

    cues, curves = results()
    monkeypatch.setattr("liptrace.cues.inference.CHUNK_HOPS", 70)
    monkeypatch.setattr("liptrace.cues.inference.MOST_EXPECTED_S", 1)
    assert results() == (cues, pytest.approx(curves, abs=2e-3))


@pytest.mark.parametrize("export_format", ["csv", "arkit", "oculus"])
def test_blocks_leave_no_seam_in_a_file(lips, tmp_path, monkeypatch, export_format):
    lips.save(tmp_path / "whole", export_format=export_format)
    monkeypatch.setattr("liptrace.cues.files.BLOCK_FRAMES", 300)
    lips.save(tmp_path / "blocks", export_format=export_format)
    assert (tmp_path / "blocks").read_bytes() == (tmp_path / "whole").read_bytes()


def test_cues_saved_beside_a_recording_are_not_its_script(run, speech, tmp_path):
    shutil.copy(speech, tmp_path / "a.wav")
    for _ in range(2):
        status, out, err = run("cues", "a.wav", "-o", "a.txt", "--force")
        assert (status, "script" in out + err) == (0, False)


def test_a_folder_with_no_sound_files_gives_its_videos(run, talk, tmp_path):
    (tmp_path / "takes").mkdir()
    write_clip(tmp_path / "takes/1.mp4", talk.keeping(slice(5)))
    assert run("cues", "takes", "-o", "out")[0] == 0
    assert (tmp_path / "out/1.tsv").exists()


def test_sound_that_starts_late_keeps_the_files_clock(talk, lips, tmp_path):
    write_clip(
        tmp_path / "late.mkv", talk.keeping(slice(75)), audio=[Audio(codec="flac", start_s=2)]
    )
    late = estimate_lips(tmp_path / "late.mkv")
    assert late.cues[1].start_s == pytest.approx(lips.cues[1].start_s + 2, abs=0.05)


def test_a_truncated_file_warns(talk, tmp_path):
    write_clip(path := tmp_path / "cut.flac", talk, video=False, audio=[Audio(codec="flac")])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.warns(DamageWarning):
        estimate_lips(path)


def test_rhubarbs_command_line(run, speech, lips):
    status, out, err = run("cues", "-r", "phonetic", "-f", "json", "--extendedShapes", "X", speech)
    assert (status, err) == (
        0,
        "liptrace: --recognizer is ignored: one model serves every language\n",
    )
    assert {cue["value"] for cue in json.loads(out)["mouthCues"]} <= set("ABCDEFX")
    assert run("cues", speech)[1].startswith(f"0.00\tX\n{lips.cues[1].start_s:.2f}\t")
    assert run("cues", "-q", "--threads", 2, "-o", "a.dat", speech) == (0, "", "")
    assert len(json.loads(run("cues", "--json", speech)[1])["cues"]) == len(lips.cues)


def test_curves_at_any_rate(run, speech, lips, tmp_path):
    run("cues", speech, "-o", "a.csv", "--rate", 25)
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    openings = [float(row["opening_eyedist"]) for row in rows]
    assert openings == pytest.approx(lips["opening"][::4], abs=1e-6)
    read = json.loads(run("cues", speech, "-f", "arkit", "--rate", 60)[1])
    assert read["times"][60] == 1
    for values in read["blendShapes"].values():
        assert len(values) == len(read["times"])
        assert 0 <= min(values) < max(values) <= 1


def test_the_preview_moves_and_has_the_sound(run, talk, tmp_path):
    write_clip(tmp_path / "a.wav", replace(talk, sound=talk.sound[: talk.rate_hz]), video=False)
    assert run("cues", "a.wav", "--preview", "a.mp4")[0] == 0
    shown = read_clip(tmp_path / "a.mp4")
    assert shown.times == pytest.approx(np.arange(50) / 50)
    assert np.corrcoef(shown.sound[: talk.rate_hz], talk.sound[: talk.rate_hz])[0, 1] > 0.9
    teeth = (shown.frames[:, :, :320].min(axis=3) > 220).sum(axis=(1, 2))
    assert teeth[0] < 50 < 500 < teeth.max()


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["mute.mp4", "-o", "a.tsv"], 1, "has no sound"),
        (["mute.mp4", "-q"], 1, "has no sound"),
        (["mute.mp4", "--preview", "mute.mp4"], 1, "never overwritten"),
        (["mute.mp4", "--preview", "a.gif"], 2, "must end in"),
        (["mute.mp4", "--preview", "a.mp4", "-o", "a.mp4"], 2, "a name each"),
        (["mute.mp4", "--extendedShapes", "Q"], 2, "G, H and X"),
        (["mute.mp4", "--datFrameRate", "12"], 2, "24 to 100"),
        (["mute.mp4", "--rate", "nan"], 2, "the rate must"),
        (["mute.mp4", "-f", "doc"], 2, "the formats are"),
        (["mute.mp4", "-f", "csv"], 2, "needs a file"),
        (["mute.mp4", "--model", "a.npz"], 2, "needs the method"),
        (["mute.mp4", "-o", "a.pgo"], 2, "must end in"),
        (["mute.mp4", "-o", "a.TextGrid"], 1, "needs the script"),
        (["mute.mp4", "-f", "textgrid"], 2, "needs the script"),
        (["mute.mp4", "-d", "none.txt"], 1, "cannot be read"),
        (["mute.mp4", "b.wav"], 2, "need a folder"),
        (["mute.mp4", "b.wav", "-o", "a.json"], 2, "need a folder"),
        (["mute.mp4", "b.wav", "-o", "out", "-d", "a.txt"], 2, "NAME.txt"),
        (["."], 1, "has no sound"),
        (["mute.mp4", "--machineReadable"], 2, "not supported"),
    ],
)
def test_bad_input_gets_one_line(run, talk, tmp_path, arguments, status, words):
    write_clip(tmp_path / "mute.mp4", talk.keeping([0]), audio=[])
    ended, out, err = run("cues", *arguments)
    assert (ended, out, err.count("\n")) == (status, "", 1)
    assert words in err
    assert [path.name for path in tmp_path.iterdir()] == ["mute.mp4"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--preview", "talk.mp4"],
        ["-o", "talk.json"],
        ["-d", "talk.txt", "-o", "talk.txt", "--force"],
        ["--method", "vq", "--model", "talk.json", "-o", "nope/../talk.json", "--force"],
    ],
)
def test_the_users_files_are_never_lost(run, speech, tmp_path, arguments):
    files = [tmp_path / f"talk.{suffix}" for suffix in ("mp4", "json", "txt")]
    for file in files:
        file.write_text("mine")
    assert run("cues", speech, *arguments)[0] == 1
    assert [file.read_text() for file in files] == ["mine"] * 3


@pytest.mark.parametrize(
    ("name", "export_format"),
    [("a.json", None), ("a.xml", None), ("a.json", "arkit"), ("a.json", "oculus")],
)
def test_a_marked_output_is_replaced_only_by_its_own_kind(lips, tmp_path, name, export_format):
    for _ in range(2):
        lips.save(tmp_path / name, export_format=export_format)
    with pytest.raises(OutputError, match="already exists"):
        lips.save(tmp_path / name, export_format="tsv")
    with pytest.raises(OutputError, match="is an input"):
        lips.save(lips.path, export_format="tsv", force=True)


def test_a_format_under_another_suffix_is_not_spoilt_by_a_mark(lips, tmp_path):
    lips.save(tmp_path / "a.xml", export_format="json")
    assert list(json.loads((tmp_path / "a.xml").read_text())) == ["metadata", "mouthCues"]


def test_the_script_is_aligned_and_shuts_the_lips_once_for_each_closure(run, speech, tmp_path):
    (tmp_path / "said.txt").write_text(SAID, encoding="utf-16")
    assert run("cues", speech, "-d", "said.txt", "-qo", "a.TextGrid") == (0, "", "")
    words, phones = (
        [interval.label for interval in tier.intervals if interval.label]
        for tier in read_textgrid(tmp_path / "a.TextGrid").tiers
    )
    assert words == SAID.replace(".", "").replace(",", "").split()
    assert phones[:6] == ["M", "EY", "B", "IY", "M", "AY"]
    shapes = [cue.shape for cue in estimate_lips(speech, script=tmp_path / "said.txt").cues]
    assert (shapes.count("A"), shapes.count("G")) == (13, 4)


@pytest.mark.parametrize("text", ["", "Shall Jessica sell these old shoes?", "Привет, как дела?"])
def test_a_script_that_does_not_fit_changes_nothing(speech, lips, tmp_path, text):
    (tmp_path / "a.txt").write_text(text, encoding="utf-8")
    scripted = estimate_lips(speech, script=tmp_path / "a.txt")
    assert (scripted.cues, scripted.words, bool(scripted.notes)) == (lips.cues, [], bool(text))


def test_a_folder_of_lines(run, speech, tmp_path):
    for folder in ("hero", "villain"):
        (tmp_path / "lines" / folder).mkdir(parents=True)
        shutil.copy(speech, tmp_path / "lines" / folder / "1.wav")
    (tmp_path / "lines/hero/1.txt").write_text(SAID)
    (tmp_path / "lines/broken.ogg").write_text("not sound")
    for _ in range(2):
        status, out, _ = run("cues", "lines", "-o", "out", "-f", "oculus", "--json")
        results = [json.loads(line) for line in out.splitlines()]
        assert (status, [len(one.get("words", "")) for one in results]) == (1, [0, 24, 0])
    for folder in ("hero", "villain"):
        assert len(json.loads((tmp_path / f"out/{folder}/1.json").read_text())["blendShapes"]) == 15
    status, out, _ = run("cues", "lines/hero/1.wav", "--no-script", "--json")
    assert json.loads(out)["words"] == []
