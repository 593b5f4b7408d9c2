import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.core.errors import UsageError
from liptrace.core.offsets import OffsetCurve, Segment
from liptrace.media.splice import FADE_S, splice

RATE_HZ = 8000
TIMES_S = np.arange(4 * RATE_HZ) / RATE_HZ


def spliced(samples, curve, *, first=0, block=3001, **limits):
    blocks = [(first + at, samples[None, at : at + block]) for at in range(0, len(samples), block)]
    limits = {"start": 0, "pad_to": 0, **limits}
    return np.concatenate(list(splice(blocks, curve, rate_hz=RATE_HZ, channels=1, **limits)), 1)[0]


def steps(offsets_ms, drift_ms_per_s=0.0):
    segments = [Segment(at, at + 1, offset) for at, offset in enumerate(offsets_ms)]
    return OffsetCurve(tuple(segments), drift_ms_per_s)


@given(st.integers(-20_000, 20_000), st.integers(0, 5000), st.integers(100, 9000))
def test_a_constant_offset_keeps_every_sample(shift, first, block):
    noise = np.random.default_rng(0).normal(size=len(TIMES_S))
    moved = spliced(noise, OffsetCurve.constant(shift / 8), first=first, block=block)
    start = first + shift
    assert np.array_equal(moved, np.pad(noise, (max(start, 0), 0))[max(-start, 0) :])


@given(st.lists(st.floats(-400, 400), min_size=1, max_size=3), st.just(0.0) | st.floats(-45, 45))
def test_new_sound_comes_from_where_the_curve_says(offsets_ms, drift_ms_per_s):
    curve = steps(offsets_ms, drift_ms_per_s)
    heard_s = spliced(1 + TIMES_S, curve, pad_to=len(TIMES_S))[: len(TIMES_S)] - 1
    wanted_s = curve.sound_times_s(TIMES_S)
    is_new = wanted_s >= np.maximum.accumulate(wanted_s)
    is_plain = is_new & (wanted_s > 0) & (wanted_s < 4) & (TIMES_S % 1 > 0)
    margin = np.ones(round(4 * FADE_S * RATE_HZ))
    inside = np.convolve(~is_plain, margin, "same") == 0
    assert np.abs(heard_s - wanted_s)[inside].max() < 1.1 / RATE_HZ
    assert np.all(heard_s[np.convolve(is_new, margin, "same") == 0] == -1)


@pytest.mark.parametrize("offsets_ms", [(0, 123.4), (0, -123.4), (0, 1), (0, 1500, 1200)])
def test_steps_do_not_click(offsets_ms):
    tone = np.sin(2 * np.pi * 110 * TIMES_S)
    moved = spliced(tone, steps(offsets_ms))
    assert np.abs(np.diff(moved)).max() < 1.1 * np.abs(np.diff(tone)).max()


@pytest.mark.parametrize("drift_ms_per_s", [-42.7, 0.05, 40.0])
def test_drift_keeps_a_high_tone_clean(drift_ms_per_s):
    curve = OffsetCurve((Segment(0, 0, 0),), drift_ms_per_s)
    moved = spliced(np.sin(2 * np.pi * 3000 * TIMES_S), curve)[500:24_000]
    wanted = np.sin(2 * np.pi * 3000 * curve.sound_times_s(TIMES_S))[500:24_000]
    assert np.std(moved - wanted) < 1e-3


def test_length_can_be_fixed():
    for offset_ms in (-60_000, 0, 60_000):
        curve = OffsetCurve.constant(offset_ms)
        assert len(spliced(TIMES_S, curve, start=100, pad_to=9000, cut_at=9000)) == 8900


def test_an_absurd_drift_is_refused():
    with pytest.raises(UsageError):
        spliced(TIMES_S, steps([0], 1000))


def test_hundreds_of_turns_each_get_their_own_offset():
    rng, rate_hz, fade = np.random.default_rng(0), 1000, 5
    edges = np.cumsum([0, *rng.integers(1200, 3000, 600)])
    offsets = rng.integers(-500, 501, 600)
    turns = list(zip(edges, edges[1:], offsets, strict=False))
    curve = OffsetCurve(tuple(Segment(a / rate_hz, b / rate_hz, ms) for a, b, ms in turns))
    # Each sample's value is its own index, plus one.
    old = np.arange(1.0, edges[-1] + 1000)[None]
    blocks = ((first, old[:, first : first + 500]) for first in range(0, old.size, 500))
    options = {"start": 0, "pad_to": edges[-1], "cut_at": edges[-1]}
    new = np.hstack(list(splice(blocks, curve, rate_hz=rate_hz, channels=1, **options)))[0]
    assert len(new) == edges[-1]
    for (start, stop, offset), before in zip(turns, [0, *offsets], strict=False):
        resumed = start + max(offset - before, 0)
        assert not new[start:resumed].any()
        inside = np.arange(resumed + fade, stop - fade)
        assert np.array_equal(new[inside], inside - offset + 1)
