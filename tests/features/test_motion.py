import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.features.flow import flow_between_frames, lucas_kanade
from liptrace.features.head_motion import estimate_motion
from testkit.known_features import GRID, motion_error_px, warped_pair

seeds = st.integers(0, 2**32 - 1)


@given(seeds)
def test_head_motion_recovers_a_quadratic_warp(seed):
    first, second, shift = warped_pair(seed, [4, 2, 2, 1, 1, 1])
    assert motion_error_px(estimate_motion(first, second), shift).max() < 0.1


def test_head_motion_ignores_an_occluder_a_change_of_light_and_what_is_masked():
    first, second, shift = warped_pair(1, [3, 1, 1, 1, 1, 1])
    second[15:40, 20:50] = 20
    second[55:85, 25:70] = np.roll(second, 1, axis=0)[55:85, 25:70]
    mask = np.ones(first.shape, bool)
    mask[50:90, 20:75] = False
    assert motion_error_px(estimate_motion(first, second * 0.85 + 9, mask), shift).max() < 0.1


def test_blank_images_do_not_move():
    blank = np.full((40, 48), 90, np.float32)
    np.testing.assert_allclose(estimate_motion(blank, blank), 0, atol=1e-3)
    assert not estimate_motion(blank, blank, blank < 0).any()
    assert not lucas_kanade(blank, blank + 5).any()


@given(seeds)
def test_flow_recovers_a_smooth_warp(seed):
    first, second, shift = warped_pair(seed, [3, 1, 1, 0.5, 0.5, 0.5])
    errors = np.linalg.norm(lucas_kanade(first, second) - shift, axis=-1)
    assert errors[10:-10, 10:-10].mean() < 0.1


def test_interpolated_flow_travels_with_its_pixels():
    flow = 0.1 * (np.moveaxis(GRID, -1, 0)[:, None] - 48)
    for fraction in (0, 0.5, 1):
        found = flow_between_frames(flow, fraction)
        assert found == pytest.approx(flow / (1 + 0.1 * fraction), abs=0.01)
