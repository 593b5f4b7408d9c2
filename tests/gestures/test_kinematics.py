import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, sosfiltfilt

from liptrace.gestures.kinematics import find_movements, smooth_curves
from testkit.planted_gestures import Planted


def movements(times, values, cutoff_hz=10):
    curves = smooth_curves(times, values, cutoff_hz)
    return [each for curve in curves for each in find_movements(curve, 0.015)]


def planted(*moves):
    return Planted(*np.transpose(moves))


@given(st.integers(0, 999), st.sampled_from([25, 30, 60]))
def test_planted_gestures_are_found_in_noise_and_uneven_frames(seed, rate_hz):
    truth, random = Planted.random(seed), np.random.default_rng(seed)
    times = truth.frame_times(rate_hz)
    times += random.uniform(0, 0.1 / rate_hz, len(times))
    found = np.array(movements(times, truth.at(times) + random.normal(0, 0.0015, len(times))))
    errors, missed, extra = truth.errors(*found[:, [0, 1, 2, 3, 6]].T)
    assert (np.median(np.abs(errors), axis=0) < 10).all() and (missed, extra) == (0, 0)


def test_the_landmarks_of_a_slow_cosine_are_exact():
    times = np.arange(0, 3, 0.01)
    opening, closing = movements(times, planted((0.5, 0.5, 0.1), (1.5, 0.5, -0.1)).at(times), 40)
    edge_s = 0.5 * np.arcsin(0.2) / np.pi
    expected = (True, 0.5 + edge_s, 0.75, 1 - edge_s, 1.5 + edge_s, 0.1 * 0.96**0.5, np.pi / 10)
    assert opening == pytest.approx(expected, abs=1e-3)
    assert not closing.is_rising and np.isnan(closing.release_s)


def test_a_movement_in_two_stages_is_two_gestures():
    times = np.arange(0, 2, 0.02)
    found = movements(times, planted((0.5, 0.2, -0.05), (0.72, 0.2, -0.1)).at(times))
    assert [each.peak_s for each in found] == pytest.approx([0.6, 0.82], abs=0.01)


def test_noise_gaps_and_cut_movements_give_nothing():
    times = np.arange(0, 20, 0.04)
    assert movements(times, np.random.default_rng(0).normal(0, 0.002, len(times))) == []
    values = planted((-0.2, 0.4, 0.1), (5, 0.6, -0.1), (19.8, 0.4, 0.1)).at(times)
    values[(times > 5.2) & (times < 5.4)] = np.nan
    assert movements(times, values) == []
    assert movements(times[:1], values[:1]) == movements(times, values * np.nan) == []


def test_the_low_pass_is_scipys_butterworth_run_both_ways():
    times = np.arange(1000) / 500
    values = np.random.default_rng(0).normal(size=1000).cumsum()
    (curve,) = smooth_curves(times, values)
    expected = sosfiltfilt(butter(3, 10, fs=500, output="sos"), values[:999], padlen=250)
    assert curve.values == pytest.approx(expected, abs=0.002 * np.ptp(values))
