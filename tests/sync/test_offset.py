"""The search for offset, drift and steps, on embeddings with a planted answer."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liptrace.core.offsets import OffsetCurve, Segment
from liptrace.sync.anchors import locate
from liptrace.sync.clarity import Peak
from liptrace.sync.evidence import Evidence, peak_of
from liptrace.sync.offset import estimate_offset
from liptrace.sync.result import SyncResult
from liptrace.sync.signals import HopSeries


def wiggles(rng, count):
    values = cv2.GaussianBlur(rng.normal(size=(count, 12)), (1, 0), 0, sigmaY=1.5)
    return values / values.std() / 12**0.5


def planted(seconds, offset_ms_at, seed=0, *, matches=lambda t: t >= 0, sound_s=None):
    rng = np.random.default_rng(seed)
    times = np.arange(seconds * 50) / 50
    sound = wiggles(rng, (sound_s or seconds) * 50)
    heard = (times - offset_ms_at(times) / 1000) * 50
    own = np.transpose([np.interp(heard, range(len(sound)), c, 0, 0) for c in sound.T])
    lips = np.where(matches(times)[:, None], own, wiggles(rng, len(times))) + wiggles(
        rng, len(times)
    )
    return Evidence(
        [HopSeries(0, np.pad(lips, ((0, 0), (0, 1)), constant_values=1))],
        HopSeries(0, np.pad(0.35 * sound, ((0, 0), (0, 1)), constant_values=-0.17)),
    )


def measure(seconds, offset_ms_at, max_offset_s=2.0, **options):
    return estimate_offset(
        planted(seconds, offset_ms_at, **options), (0, seconds), max_offset_s
    ).result


@given(st.floats(-1900, 1900), st.integers(0, 99))
def test_a_constant_offset_is_found_to_a_fraction_of_a_step(offset_ms, seed):
    result = measure(12, lambda _: offset_ms, seed=seed)
    assert result.kind == "constant"
    assert result.offset_ms == pytest.approx(offset_ms, abs=8)
    assert result.parts_agree


@pytest.mark.parametrize(("seconds", "drift"), [(120, 42.7), (120, -40), (400, 1), (1200, -0.1)])
def test_drift_is_followed_out_of_the_range(seconds, drift):
    result = measure(seconds, lambda t: 300 + drift * t)
    assert result.kind == "drift"
    ends_ms = result.curve.offset_ms_at(np.array([0, seconds]))
    assert ends_ms == pytest.approx([300, 300 + drift * seconds], abs=15)


@settings(max_examples=12)
@given(st.floats(80, 500), st.floats(-500, -80), st.sampled_from([0, 0, 4, -40]))
def test_steps_are_placed_in_time_and_size(first_ms, second_ms, drift):
    def truth(t):
        return first_ms * (t >= 20) + second_ms * (t >= 45) + drift * t

    result = measure(80, truth)
    assert [segment.start_s for segment in result.segments] == pytest.approx([0, 20, 45], abs=0.5)
    times = np.array([5, 25, 40, 75])
    assert result.curve.offset_ms_at(times) == pytest.approx(truth(times), abs=15)
    assert bool(result.drift_ms_per_s) == bool(drift)


def test_a_step_out_of_the_range_is_found():
    result = measure(60, lambda t: 100 - 6000 * (t >= 35))
    assert [segment.offset_ms for segment in result.segments] == pytest.approx([100, -5900], abs=8)


def test_a_voice_over_adds_no_evidence_and_no_step():
    result = measure(300, lambda _: -240, matches=lambda t: (t > 200) & (t < 215))
    assert result.kind == "constant"
    assert result.offset_ms == pytest.approx(-240, abs=8)


@pytest.mark.parametrize("seconds", [3, 30, 600])
def test_unrelated_sound_is_undetermined(seconds):
    assert measure(seconds, lambda _: 0, matches=lambda t: t < 0).status == "undetermined"


@pytest.mark.parametrize("offset_ms", [2005, -2200, 5000, -45_000])
def test_beyond_the_range_is_undetermined_until_it_is_widened(offset_ms):
    assert "--max-offset" in measure(100, lambda _: offset_ms).reason
    assert measure(100, lambda _: offset_ms, 60).offset_ms == pytest.approx(offset_ms, abs=8)


def test_a_clip_is_located_in_a_long_sound():
    assert locate(planted(20, lambda _: -321_000, sound_s=600)) == -321 * 50


@given(st.floats(2, 8))
def test_a_parabola_s_peak_is_exact(top):
    assert peak_of(-((np.arange(11) - top) ** 2)) == pytest.approx(top)


@pytest.mark.parametrize(
    ("offset_ms", "verdict", "advice"),
    [
        (
            -118,
            "audio is 118 ms late (105 to 131)",
            "move the audio 3 frames earlier; viewers would not notice",
        ),
        (
            50,
            "audio is 50 ms early (37 to 63)",
            "move the audio 1 frame later; viewers would notice",
        ),
        (-5, "audio is in sync (18 ms late to 8 ms early)", None),
    ],
)
def test_the_sign_is_said_in_words(offset_ms, verdict, advice):
    result = SyncResult(None, OffsetCurve((Segment(0, 9, offset_ms),)), 13, frame_rate_hz=25)
    assert (result.verdict(), result.advice()) == (verdict, advice)


def test_a_peak_that_is_clear_in_a_short_clip_may_be_chance_in_a_long_recording():
    short, long = (Peak(11, 6, 5, seconds).confidence for seconds in (5, 120))
    assert short > 0.95
    assert long < 0.5
