import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas
import pytest
import typer
from typer.testing import CliRunner

from liptrace.cli import study as command
from liptrace.core.errors import InputError, OutputError, UsageError
from liptrace.studies import class_tables, extraction
from liptrace.studies.files import STUDY_WRITERS
from liptrace.studies.job import study
from liptrace.sync.matching import NO_FACE
from testkit.synthetic_study import features_of, save, save_corpus, spoken

MARKUP = "<b>$x^$&"


def test_writes_every_file_and_users_text_stays_text(tmp_path):
    folder = save_corpus(tmp_path / "corpus", 24, speakers=["=ann", "bob"], prefix=f"={MARKUP}")
    (folder / "<b>.npz").write_text("no archive")
    own = {f"_{MARKUP}": lambda path, features: features["mfcc"][:, :6]}
    found = study(folder, out := tmp_path / "out", own_features=own, class_counts=[4])
    assert {path.name for path in out.iterdir()} == {*STUDY_WRITERS, "summary.json"}
    assert json.loads((out / "summary.json").read_text()).items() > found.summary.items()
    assert {pick["by_gain"] for pick in found.tables["picks"]} == set(own)
    page = (out / "report.html").read_text(encoding="utf-8")
    assert MARKUP not in page and "<b>.npz" not in page and "&lt;b&gt;.npz" in page
    for figure in out.glob("*.svg"):
        assert f"_{MARKUP}" in "".join(ElementTree.parse(figure).getroot().itertext())
    assert pandas.read_csv(out / "word_matrices.csv").word.str.startswith("'=").all()
    table = pandas.read_csv(out / "table2_distortion.csv")
    assert list(table.gain) == pytest.approx([r["gain"] for r in found.tables["table2_distortion"]])
    assert (table.gain_low < table.gain_high).all()
    assert "approximation" in found.summary["notes"][0]


def test_files_that_cannot_be_used_are_listed_and_the_rest_are_studied(tmp_path):
    folder = save_corpus(tmp_path, 4)
    (a, _), (b, _), (c, _), (d, _), (e, _) = spoken(5, seed=1)
    save(folder / "faceless.npz", {k: v if k == "mfcc" else v * np.nan for k, v in a.items()})
    save(folder / "mute.npz", b | {"mfcc": b["mfcc"] * np.nan})
    save(folder / "native.npz", c, rate_hz=25)
    save(folder / "narrow.npz", d | {"flow": d["flow"][:, :2]})
    save(folder / "short.npz", {name: rows[:9] for name, rows in e.items()})
    shutil.copy(folder / "ann/00.npz", folder / "copy.npz")
    (folder / "text.mp4").write_text("no video")
    (folder / "bob/01.align").write_text("0 2500000 bin")
    summary = study(folder).summary
    assert summary["skipped"].pop("text.mp4")
    assert summary["skipped"] == {
        "faceless.npz": NO_FACE,
        "mute.npz": "has no sound",
        "native.npz": "was not saved at 100 rows a second",
        "narrow.npz": "has other features or units than most files",
        "short.npz": "has under 0.2 s with sound and every lip feature",
        "copy.npz": "has the same sound as ann/00.npz",
    }
    assert "01.align has words until 100.0 s" in summary["remarks"][0]
    assert summary["corpus"].startswith("4 utterances of 2 speakers")
    assert summary["status"] == "undetermined"


def test_the_command_holds_out_the_speakers_of_a_table(tmp_path):
    folder, out = save_corpus(tmp_path / "corpus", 13, speakers=["all"]), tmp_path / "out"
    table = tmp_path / "speakers.csv"
    table.write_text("file,speaker\n" + "\n".join(f"{n:02},p{n % 2}" for n in range(12)))
    out.mkdir()
    (out / "table1_log_rho.csv").write_text("of an earlier run")
    (out / "summary.json").write_text('{"file": "study"}')
    (app := typer.Typer()).command()(command.study)
    arguments = [folder, "-o", out, "--split", "speaker", "--speakers", table, "--force"]
    ran = CliRunner().invoke(app, list(map(str, arguments)))
    assert ran.exit_code == 0
    for words in (
        "by canonical correlations: flow",
        "too little data for tables 1 and 2 at 16 classes",
        "hold for these people",
        "skipped all/12.npz: has no speaker",
    ):
        assert words in ran.stdout
    assert (pandas.read_csv(out / "utterances.csv").groupby("speaker").half.nunique() == 1).all()
    assert not (out / "table1_log_rho.csv").exists()
    with pytest.raises(OutputError, match="is an input"):
        study(folder, out, speakers=out / "utterances.csv")


def test_a_constant_feature_wins_nothing(tmp_path):
    own = {"still": lambda path, features: np.ones(len(features.times))}
    found = study(save_corpus(tmp_path, 14), tmp_path, own_features=own, class_counts=[4])
    assert "still" not in {pick["by_gain"] for pick in found.tables["picks"]}


@pytest.mark.parametrize("name", ["problems.csv", "utterances.csv", "summary.json", "report.html"])
def test_a_second_study_replaces_and_deletes_only_the_firsts_files(tmp_path, name, monkeypatch):
    folder, out = save_corpus(tmp_path / "corpus", 2), tmp_path / "out"
    monkeypatch.setattr("liptrace.studies.files.study_figures", lambda _: {})
    monkeypatch.setattr("liptrace.studies.files.render_study_page", lambda *_: "<p>page</p>")
    (folder / "broken.npz").write_text("no archive")
    study(folder, out)
    assert (out / "problems.csv").exists()
    (folder / "broken.npz").unlink()
    found = study(folder, out)
    assert not (out / "problems.csv").exists()
    (out / name).write_text("mine")
    before = {path: path.read_bytes() for path in out.iterdir()}
    monkeypatch.setattr("liptrace.studies.job.DatasetReader", None)
    for again in (lambda: study(folder, out), lambda: found.save(out)):
        with pytest.raises(OutputError, match=f"{name}: already exists"):
            again()
    assert before == {path: path.read_bytes() for path in out.iterdir()}


@pytest.mark.parametrize(
    ("settings", "error", "why"),
    [
        ({"split": "speaker"}, InputError, "one speaker"),
        ({"split": "frame"}, UsageError, "split"),
        ({"own_features": {"flow": print}}, UsageError, "another name"),
        ({"own_features": {"mine": lambda *_: [1.0]}}, UsageError, "each of the 120 times"),
        ({"own_features": {"mine": lambda *_: [np.nan] * 120}}, InputError, "no recording of 1"),
    ],
)
def test_what_cannot_be_done_is_refused_and_nothing_is_written(tmp_path, settings, error, why):
    with pytest.raises(error, match=why):
        study(save_corpus(tmp_path / "corpus", 1), tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()


def test_videos_are_read_once(data, tmp_path, monkeypatch):
    (folder := tmp_path / "corpus").mkdir()
    for path in sorted((data / "av/grid/s1").iterdir())[:4]:
        shutil.copy(path, folder)
    first = study(folder)
    monkeypatch.setattr(extraction, "extract_features", None)
    monkeypatch.setattr("liptrace.batch.pool.run_guarded", None)
    assert study(folder).tables == first.tables
    assert [row["words"] for row in first.tables["utterances"]] == [6, 6]
    assert list(first.results.halves.test.utterances[0].noisy_sound) == [10, 0, -10]


def test_a_second_run_fits_only_the_new_feature_and_gives_the_same_tables(tmp_path, monkeypatch):
    folder, fitted = save_corpus(tmp_path / "corpus", 12), []
    first, fit = study(folder, class_counts=[4]), class_tables.ConditionalModel.fit

    def counted(model, x, y):
        fitted.extend([x.shape[1]] * (model.covariance == "diagonal"))
        return fit(model, x, y)

    monkeypatch.setattr(class_tables.ConditionalModel, "fit", counted)
    own = {"mine": lambda _, features: features["mfcc"][:, :3]}
    second = study(folder, class_counts=[4], own_features=own)
    assert fitted == [3, 3]
    for name in ("table1_log_rho", "table1_correct", "table2_distortion"):
        assert second.tables[name][:3] == first.tables[name]


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    (file := tmp_path / "file").write_text("")
    summary = study(save_corpus(tmp_path / "corpus", 12), cache=file, class_counts=[2]).summary
    assert summary["status"] == "measured"
    assert any("cannot be written" in note for note in summary["notes"])


@pytest.mark.parametrize(
    ("early_rows", "settings", "words_late_s"),
    [
        (12, {"measured_offset_ms": 118.0}, -0.12),
        (-9, {"measured_offset_ms": -90.0}, 0.09),
        (0, {"measured_offset_ms": 30.0}, 0),
        (0, {"measured_offset_ms": -200.0, "sound_offset": {"drift_ms_per_s": 0}}, 0.2),
        (0, {"sound_span_s": [0.2, 1.2]}, -0.2),
    ],
)
def test_sound_and_words_are_put_on_the_pictures_time(tmp_path, early_rows, settings, words_late_s):
    ((groups, _),), ((recorded, _),) = spoken(1), spoken(1, early_rows=early_rows)
    features = features_of(recorded)
    features.settings.update(settings)
    features.save(tmp_path / "a.npz")
    ticks = [round(25_000 * (time_s + words_late_s)) for time_s in (0.48, 0.72)]
    (tmp_path / "a.align").write_text("{} {} bin".format(*ticks))
    (found,) = study(tmp_path).results.halves.train.utterances
    np.testing.assert_array_equal(found.sound, groups["mfcc"][found.hops])
    assert [found.hops[rows][[0, -1]].tolist() for _, rows in found.words(3)] == [[48, 71]]
    (unmoved,) = study(tmp_path, align=False).results.halves.train.utterances
    np.testing.assert_array_equal(unmoved.sound, recorded["mfcc"])


def test_modes_are_ranked_only_when_asked_for(tmp_path):
    for index, (groups, _) in enumerate(spoken(14)):
        save(tmp_path / f"{index}.npz", groups | {"modes": groups["mfcc"][:, :4]})
    assert "modes" not in study(tmp_path, class_counts=[]).results.matrices
    assert study(tmp_path, also=["modes"], class_counts=[]).tables["picks"][0]["best"] == "modes"
    with pytest.raises(InputError, match="was saved without parts"):
        study(tmp_path, also=["parts"])
