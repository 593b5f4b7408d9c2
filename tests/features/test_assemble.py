import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.core.archive import read_archive, write_archive
from liptrace.core.errors import UsageError
from liptrace.core.offsets import OffsetCurve
from liptrace.features.assemble import FaceSpan, assemble_features
from liptrace.features.intervals import interval_table
from liptrace.features.mfcc import mel_spectrogram
from liptrace.features.resample import interpolate
from liptrace.features.result import Features
from liptrace.features.settings import FeatureSettings
from liptrace.features.sound_clock import SoundClock
from liptrace.formats.table import write_table
from liptrace.formats.textgrid import Interval
from testkit.known_faces import MOUTH_ONLY, track_of

TIMES = np.arange(31) / 15


def features_of(track, spectrogram=None, sound_offset=None, **settings):
    shown = [FaceSpan(track, None, track.times[0], track.times[-1])]
    return assemble_features(
        track.times, spectrogram, shown, FeatureSettings(**settings), sound_offset=sound_offset
    )


def test_equation_4_at_the_papers_rate():
    openings = np.random.default_rng(0).uniform(0, 0.2, len(TIMES))
    features = features_of(track_of(TIMES, openings))
    np.testing.assert_array_equal(features.times, np.arange(201) / 100)
    index, alpha = np.divmod(3 * np.arange(200), 20)
    expected = (1 - alpha / 20) * openings[index] + alpha / 20 * openings[index + 1]
    np.testing.assert_allclose(features["lips"][:200, 0], expected, atol=1e-6)


@given(st.lists(st.floats(0.001, 0.2), min_size=1, max_size=30))
def test_interpolation_agrees_with_numpy_at_any_timestamps(intervals):
    times, at = np.cumsum([3.0, *intervals]), np.linspace(2.5, 9.5, 101) + np.pi / 1000
    expected = np.interp(at, times, np.sin(times), left=np.nan, right=np.nan)
    found = interpolate(times, np.sin(times)[:, None], at, 0.25)[:, 0]
    np.testing.assert_allclose(found, expected, atol=2e-6)


def test_millimetres_and_velocities():
    features = features_of(track_of(TIMES, 0.1 * TIMES), eye_distance_mm=90)
    assert features["lips"][100] == pytest.approx([9, 54, 202.5, 9, 0, 202.5], 1e-4, 1e-3)
    units = [column.unit for column in features.columns["lips"]]
    assert units == ["mm", "mm", "mm2", "mm_per_s", "mm_per_s", "mm2_per_s"]


def test_a_slow_recording_is_not_one_long_stall():
    assert np.isfinite(features_of(track_of(np.arange(5.0)))["shape"]).all()


def test_each_span_shows_its_own_face():
    first, second = track_of(TIMES, 0.1), track_of(TIMES, 0.2, id=1)
    first.landmarks[3, 48:] = np.nan
    spans = [(first, 0, 0.5), (second, 0.5, 1), (first, 1.5, 2)]
    shown = [FaceSpan(track, None, start, end) for track, start, end in spans]
    features = assemble_features(TIMES, None, shown, FeatureSettings())
    rows = [10, 20, 49, 50, 100, 101, 150]
    np.testing.assert_array_equal(features["face"][rows, 0], [0, 0, 0, 1, 1, np.nan, 0])
    expected = [0.1, np.nan, 0.1, 0.2, 0.2, np.nan, 0.1]
    np.testing.assert_allclose(features["lips"][rows, 0], expected, atol=1e-6)
    assert features["confidence"][20] == pytest.approx(0.9)


def test_the_grid_covers_both_streams_and_an_offset_delays_early_sound():
    click = np.zeros(32_000)
    click[8000] = 1
    sound, track = mel_spectrogram(click, first_sample=8000), track_of(TIMES)
    plain, moved = features_of(track, sound), features_of(track, sound, OffsetCurve.constant(120))
    assert (plain.times[0], plain.times[-1]) == (0, 2.49)
    assert np.isnan(plain["mfcc"][:50]).all() and np.isnan(plain["shape"][201:]).all()
    assert (np.nanargmax(plain["mfcc"][:, 0]), np.nanargmax(moved["mfcc"][:, 0])) == (100, 112)


def test_native_rate_has_one_row_per_frame():
    features = features_of(track_of(TIMES, 0.1 * TIMES), rate="native", groups=["lips"])
    np.testing.assert_array_equal(features.times, TIMES)
    np.testing.assert_allclose(features["lips"][:, 0], 0.1 * TIMES, atol=1e-6)
    with pytest.raises(KeyError, match="there are: lips"):
        features["flow"]


def test_no_face_no_frames_and_one_photo():
    assert np.isnan(assemble_features(TIMES, None, [], FeatureSettings())["flow"]).all()
    assert assemble_features(np.zeros(0), None, [], FeatureSettings())["mfcc"].shape == (0, 13)
    assert features_of(track_of([0.0]))["shape"][0, 0] == pytest.approx(0.6)


def test_a_scheme_without_eyes_measures_in_mouth_widths_and_says_what_it_lacks():
    track = track_of(TIMES, scheme=MOUTH_ONLY)
    features = features_of(track)
    assert features.by_heading()["shape_width_mouthwidth"] == pytest.approx(1)
    assert features.settings["missing_roles"]["pose"] == ["eye_corners", "nose", "chin"]
    with pytest.raises(UsageError, match="eye corners"):
        features_of(track, eye_distance_mm=90)


def test_saved_features_load_unchanged(tmp_path):
    features = features_of(track_of(TIMES), sound_offset=OffsetCurve.constant(40))
    write_archive(tmp_path / "features.npz", features.to_archive())
    loaded = Features.from_archive(read_archive(tmp_path / "features.npz"))
    assert (loaded.columns, loaded.settings) == (features.columns, features.settings)
    assert loaded.to_pandas().equals(features.to_pandas())


@pytest.mark.parametrize(
    "bad",
    [
        {"groups": ["nose"]},
        {"groups": []},
        {"rate": 50},
        {"flow_count": 0},
        {"intensity_count": 2.5},
        {"eye_distance_mm": float("nan")},
    ],
)
def test_bad_settings_are_refused(bad):
    with pytest.raises(UsageError):
        FeatureSettings(**bad)


def test_values_per_interval(tmp_path):
    features = features_of(track_of(TIMES, 0.1 * TIMES))
    intervals = [Interval("phones", "=ə", 0.5, 1.0), Interval("phones", "", 5.0, 6.0)]
    intervals.append(Interval("bursts", "p", 0.805, 0.805))
    write_table(tmp_path / "phones.csv", interval_table(features, intervals, SoundClock()), "")
    inside, beyond, point = csv.DictReader(
        (tmp_path / "phones.csv").read_text("utf-8").splitlines()
    )
    assert list(inside.values())[:4] == ["phones", "'=ə", "0.5", "1"]
    found = [float(inside[f"lips_opening_eyedist_{s}"]) for s in ("mean", "mid", "min", "max")]
    assert found == pytest.approx([0.0745, 0.075, 0.05, 0.099])
    assert inside["face_mid"] == "0"
    assert not any(list(beyond.values())[4:])
    assert float(point["lips_opening_eyedist_mean"]) == pytest.approx(0.0805)
    assert interval_table(features, [], SoundClock())["confidence_mean"].shape == (0,)
