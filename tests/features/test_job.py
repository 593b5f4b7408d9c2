from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest

import liptrace
from liptrace.core.track import Track
from liptrace.features.settings import FeatureSettings
from liptrace.formats.textgrid import Interval, TextGrid, Tier, textgrid_text
from liptrace.pipeline.extraction import features_of
from liptrace.pipeline.recording import scan_file
from testkit.recordings import Audio, write_clip


@pytest.fixture(scope="module")
def folder(tmp_path_factory, talk):
    """The same speech in sync and 240 ms late, each with a TextGrid made for its own sound."""
    folder = tmp_path_factory.mktemp("talks")
    for name, late_s in (("clean", 0), ("late", 0.24)):
        write_clip(folder / f"{name}.mp4", talk.with_offset(-1000 * late_s))
        phones = [Interval("phones", "@", t, t + 0.1) for t in np.arange(5, 30) / 10 + late_s]
        grid = TextGrid(0, len(talk.sound) / talk.rate_hz, [Tier("phones", False, phones)])
        (folder / f"{name}.TextGrid").write_text(textgrid_text(grid))
    return folder


def test_the_textgrid_moves_with_the_sound(folder, tmp_path):
    def table(name, **options):
        output, grid = tmp_path / "t.parquet", folder / f"{name}.TextGrid"
        options |= {"output": output, "textgrid": grid, "groups": ["lips", "mfcc"], "force": True}
        liptrace.extract_features(folder / f"{name}.mp4", **options)
        return pandas.read_parquet(output)

    clean, late, unaligned = table("clean"), table("late"), table("late", align=False)
    assert (late.offset_ms - clean.offset_ms).tolist() == pytest.approx([-240] * 25, abs=10)
    assert late.start_s[0] == pytest.approx(0.74) and unaligned.offset_ms.isna().all()
    for column in ("lips_opening_eyedist_mean", "mfcc_energy_ln_mean"):
        assert late[column].corr(clean[column]) > 0.98
    assert unaligned.lips_opening_eyedist_mean.corr(clean.lips_opening_eyedist_mean) < 0.5


def test_only_its_own_earlier_output_is_replaced(run, folder):
    command = ["features", folder / "clean.mp4", "--only", "lips", "-o"]
    for name in ("t.csv", "t.npz"):
        Path(name).write_text("mine")
        status, _, errors = run(*command, name)
        assert (status, Path(name).read_text()) == (1, "mine") and "--force" in errors
    assert run(*command, "t.npz", "--force")[0] == 0
    features = liptrace.load("t.npz")
    features.save("t.npz")
    with pytest.raises(liptrace.OutputError):
        features.save("t.csv")


def test_a_person_is_chosen_by_number(folder):
    with pytest.raises(liptrace.InputError, match="has no person 1: its people are 0 to 0"):
        liptrace.extract_features(folder / "clean.mp4", groups=["face"], person=1)
    with pytest.raises(liptrace.UsageError, match="not both"):
        liptrace.extract_features(folder / "clean.mp4", face=0, person=0)


def test_a_textgrid_counts_from_the_first_sample_of_a_late_stream(folder, talk, tmp_path):
    write_clip(tmp_path / "late.mkv", talk, audio=Audio(start_s=0.304))
    tables = []
    for video in (folder / "clean.mp4", tmp_path / "late.mkv"):
        options = {"textgrid": folder / "clean.TextGrid", "groups": ["lips"], "force": True}
        liptrace.extract_features(video, output=tmp_path / "t.csv", **options)
        tables.append(pandas.read_csv(tmp_path / "t.csv").lips_opening_eyedist_mean)
    assert tables[0].corr(tables[1]) > 0.98


def test_one_person_is_followed_across_cuts(folder):
    recording = scan_file(folder / "clean.mp4", until_s=1)
    (face,), times = recording.scan.faces, recording.scan.frame_times
    faces = []
    for number, person in enumerate((0, 1, 0)):
        rows = slice(8 * number, 8 * number + 8)
        arrays = {name: getattr(face.track, name)[rows] for name in ("landmarks", "confidence")}
        track = Track(number, times[rows], **arrays, first_frame=rows.start, person=person)
        faces.append(replace(face, track=track, descriptors=face.descriptors[rows]))
    recording = replace(recording, scan=replace(recording.scan, faces=faces))
    settings = FeatureSettings(["face"], "native")
    features = features_of(recording, recording.match(2), settings, None, False, person=0)
    np.testing.assert_array_equal(features["face"][:24, 0], np.repeat([0, np.nan, 2], 8))
