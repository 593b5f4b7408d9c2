import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from liptrace.media.placement import CONFIRMING_PIECES, Placer

RATE_HZ = 8000
PIECE = 171


def placed(starts, stamps_s=None):
    """Each sample's value is the index at which it belongs."""
    placer, pieces = Placer(RATE_HZ), []
    stamps_s = np.divide(starts, RATE_HZ) if stamps_s is None else stamps_s
    for start, stamp_s in zip(starts, stamps_s, strict=True):
        pieces += placer.add(stamp_s, start + np.arange(PIECE, dtype=float)[None])
    values = np.concatenate([*pieces, *placer.finish()], axis=1)[0]
    return placer.first_sample + np.arange(len(values)), values


@given(st.lists(st.integers(-600, -50) | st.integers(50, 20_000), max_size=5), st.integers(1, 999))
def test_holes_are_zeros_and_overlaps_are_dropped(jumps, first):
    steps = np.full((len(jumps) + 1, 2 * CONFIRMING_PIECES), PIECE)
    steps[1:, 0] += np.array(jumps, int)
    starts = first + np.cumsum(steps) - PIECE
    indices, values = placed(starts)
    assert np.array_equal(values != 0, np.isin(indices, starts[:, None] + np.arange(PIECE)))
    assert np.array_equal(values[values != 0], indices[values != 0])


@given(st.integers(0, 10**6))
def test_millisecond_rounding_changes_no_sample(first):
    starts = first + PIECE * np.arange(100)
    indices, values = placed(starts, np.round(starts / RATE_HZ, 3))
    assert np.all(np.diff(values) == 1)
    assert abs(values[0] - indices[0]) <= RATE_HZ / 2000


@given(st.floats(0.96, 1.04))
def test_divergence_is_followed_without_holes(speed):
    starts = PIECE * np.arange(300)
    indices, values = placed(starts, starts * speed / RATE_HZ)
    assert np.abs(values * speed - indices).max() < 0.002 * RATE_HZ
    assert np.abs(np.diff(values) - 1).max() < 0.2


def test_jitter_makes_no_holes():
    starts = PIECE * np.arange(300)
    jitter_s = np.resize([0, 0.012, -0.009, 0.004, -0.012], len(starts))
    _, values = placed(starts, starts / RATE_HZ + jitter_s)
    assert np.all(np.diff(values[: -CONFIRMING_PIECES * PIECE]) == 1)


def test_sound_before_zero_is_dropped():
    indices, values = placed(PIECE * np.arange(20) - 400)
    assert indices[0] == 0
    assert np.array_equal(indices, values)
