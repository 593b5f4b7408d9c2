"""Files saved in each format version must open in every release. Never remake them."""

from pathlib import Path

import numpy as np
import pytest

import liptrace
from testkit.drawn_lips import random_lips
from tests.faces.shape.test_model import find, miss_px

SAVED = Path(__file__).parents[1] / "saved" / "1"
BY_0_2_0 = SAVED.with_name("0.2.0")


def test_an_analysis():
    (track,) = liptrace.load(SAVED / "tracks.npz")
    assert track.times == pytest.approx(np.arange(10) / 25)
    assert track.points("outer_lower_lip")[3, 3] == pytest.approx([102.51864, 130.17848])
    features = liptrace.load(SAVED / "features.npz")
    assert features.by_heading()["lips_width_eyedist"][10] == pytest.approx(0.7277031)
    assert features["flow"].shape == (45, 50)
    summary = liptrace.load(SAVED / "summary.json")
    assert (summary["status"], summary["frames"]) == ("undetermined", 10)


def test_the_files_of_0_2_0():
    (track,) = liptrace.load(BY_0_2_0 / "tracks.npz")
    assert track.landmarks[3, 57] == pytest.approx([117.5587, 139.9879])
    assert (track.visible.all(), track.is_mouth_hidden) == (True, False)
    features = liptrace.load(BY_0_2_0 / "features.npz")
    assert features["lips"][10, :2] == pytest.approx([0.00434036, 0.68188816], abs=1e-7)
    native = liptrace.load(BY_0_2_0 / "native.npz").to_pandas()
    assert native.loc[3, ["time_s", "lips_width_mm"]].tolist() == pytest.approx([0.12, 62.739849])
    model = liptrace.load(BY_0_2_0 / "conditional_model.npz")
    assert model.predict([[-4.0], [4.0]]).ravel() == pytest.approx([-7.68785803, 7.43483054])
    assert liptrace.load(BY_0_2_0 / "summary.json")["liptrace"] == "0.2.0"


def test_a_conditional_model():
    model = liptrace.load(SAVED / "conditional_model.npz")
    assert model.predict([[-5.0], [5.0]]).ravel() == pytest.approx([-9.951342, 9.969658])


def test_a_shape_model():
    grey, points = random_lips(100)
    (fit,) = find(liptrace.load(SAVED / "shape_model.npz"), grey)
    assert miss_px(fit, points) < 1.2
