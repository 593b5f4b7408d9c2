import numpy as np
import pytest

import liptrace
from liptrace.features.settings import FeatureSettings
from liptrace.features.stabilise import LipStabiliser
from liptrace.pipeline import scanner
from liptrace.pipeline.recording import scan_file
from testkit.programmes import side_by_side
from testkit.recordings import write_clip


@pytest.fixture(scope="module")
def pair(talk, tmp_path_factory):
    part = talk.between(0, 2)
    return write_clip(
        tmp_path_factory.mktemp("pair") / "2.mp4", side_by_side(part, part, part.sound)
    )


@pytest.fixture
def measured(monkeypatch):
    """The times of the crops whose appearance has been worked out."""
    times, views = [], LipStabiliser.views

    def counting(self, crops):
        times.extend(crop.time_s for crop in crops[1:])
        return views(self, crops)

    monkeypatch.setattr(LipStabiliser, "views", counting)
    return times


@pytest.mark.parametrize("face", [0, 1])
def test_only_the_chosen_face_is_measured_and_waiting_changes_nothing(
    pair, face, measured, monkeypatch
):
    waited = liptrace.extract_features(pair, face=face)
    assert len(measured) == len(set(measured)) == 49
    monkeypatch.setattr(scanner, "MOST_WAITING_CROPS", 30)
    hurried = liptrace.extract_features(pair, face=face)
    assert len(measured) > 2 * 49
    for group in ("intensity", "flow"):
        assert np.isfinite(waited[group][:196]).all()
        np.testing.assert_array_equal(waited[group], hurried[group])


def test_a_lone_face_keeps_no_more_than_half_a_second_of_crops(talk, tmp_path, measured):
    path = write_clip(
        tmp_path / "1.mp4", talk.between(0, 2), video_options={"g": "20", "sc_threshold": "0"}
    )
    recording = scan_file(path, features=FeatureSettings())
    assert max(measured) > 1.4
    assert recording.key_times == pytest.approx([0, 0.8, 1.6])
