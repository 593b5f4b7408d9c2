import cmath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from liptrace.core.frame import Frame
from liptrace.core.geometry import transform
from liptrace.faces.crops import face_sizes_px, pose_of, yaw_deg_of
from liptrace.faces.mean_face import MEAN_FACE, MIRROR_68, facing_camera


@given(st.floats(-100, 100), st.floats(-170, 170), st.floats(10, 500))
def test_size_yaw_and_tilt_hold_at_any_turn(yaw_deg, tilt_deg, size_px):
    turned = Rotation.from_euler("yz", (yaw_deg, tilt_deg), degrees=True).apply(MEAN_FACE)
    points = size_px * turned[:, :2] + 300
    assert pose_of(points).across == pytest.approx(cmath.rect(size_px, np.radians(tilt_deg)))
    points[48:] = np.nan
    assert yaw_deg_of(points[None]) == pytest.approx([yaw_deg], abs=1e-6)
    assert face_sizes_px(points[None]) == pytest.approx([size_px])


@given(st.floats(-60, 60), st.floats(-90, 90))
def test_size_holds_when_the_head_also_nods(pitch_deg, yaw_deg):
    turned = Rotation.from_euler("xy", (pitch_deg, yaw_deg), degrees=True).apply(MEAN_FACE)
    assert face_sizes_px(turned[:, :2]) == pytest.approx(1)


@given(st.floats(0, 100))
def test_a_turn_hides_only_the_far_half(yaw_deg):
    assert facing_camera(yaw_deg)[MEAN_FACE[:, 0] <= 0].all()
    assert np.array_equal(facing_camera(-yaw_deg), facing_camera(yaw_deg)[MIRROR_68])


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_rotated_frame_is_the_rotated_array(degrees):
    grey = np.random.default_rng(0).integers(0, 255, (5, 8), np.uint8)
    rotated, back = Frame.from_grey(grey).rotated(degrees)
    expected = np.rot90(grey, -degrees // 90)
    assert np.array_equal(rotated.resized(rotated.size), expected)
    x, y = transform(back, np.array([2, 1])).round().astype(int)
    assert grey[y, x] == expected[1, 2]
