import numpy as np
import pytest

from liptrace.core.offsets import OffsetCurve
from liptrace.features.sound_clock import SoundClock
from liptrace.formats.textgrid import Interval
from liptrace.gestures.gathering import z_scores
from liptrace.gestures.kinematics import Movement
from liptrace.gestures.rows import GestureSettings, tabulate

# "abapa" in the picture: each movement takes 80 ms and is held for 40.
MOVEMENTS = [
    Movement(n % 2 == 0, t, t + 0.04, t + 0.08, t + 0.12, 0.1, 2.0)
    for n, t in enumerate(1 + 0.12 * np.arange(5))
]
# The same, in sound that is 200 ms late.
PHONES = [Interval("phones", p, 1.24 + 0.12 * n, 1.36 + 0.12 * n) for n, p in enumerate("abapa")]
LATE = SoundClock(0, OffsetCurve.constant(-200))


def table(labels, intervals=PHONES, kind=None, movements=MOVEMENTS):
    settings = GestureSettings("aperture", labels, kind, 0.015, 10)
    return tabulate(movements, intervals, LATE, settings, "mm")[0]


def test_each_label_gets_its_own_gesture_on_the_textgrids_clock():
    found = table(("a", "b", "p"))
    assert found["kind"].tolist() == ["opening", "closing"] * 2 + ["opening"]
    for heading, value in {
        "target_lag_ms": 40,
        "onset_lag_ms": -40,
        "release_lag_ms": -40,
        "duration_ms": 80,
        "stiffness_per_s": 20,
        "offset_ms": -200,
    }.items():
        assert found[heading] == pytest.approx([value] * 5)


def test_a_word_gets_its_first_closure_or_that_closures_release():
    word = [Interval("words", " bapa", 1.36, 1.84)]
    assert table(("bapa",), word)["target_s"] == pytest.approx([1.4])
    assert table(("bapa",), word, "opening")["target_s"] == pytest.approx([1.52])


@pytest.mark.parametrize("movements", [MOVEMENTS, []])
def test_a_label_with_no_gesture_near_it_keeps_an_empty_row(movements):
    found = table(("m",), [Interval("bursts", "m", 3, 3)], movements=movements)
    assert found["kind"].tolist() == [None] and np.isnan(found["target_lag_ms"]).all()


def test_without_labels_each_gesture_is_a_row_that_names_its_phone():
    found = table(None, [Interval("words", "abap", 1.24, 1.72), *PHONES[:4]])
    assert found["label"].tolist() == [*"abap", None]


def test_z_scores_are_within_each_speaker():
    columns = {
        "speaker": np.array([*"aaabbbc"], object),
        "x": np.array([1, 2, 3, 10, 30, np.nan, 5]),
    }
    expected = [-1, 0, 1, -(0.5**0.5), 0.5**0.5, np.nan, np.nan]
    np.testing.assert_allclose(z_scores(columns, ["x"])["x_z"], expected, rtol=1e-6)
