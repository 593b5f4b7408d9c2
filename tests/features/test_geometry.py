from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.core.scheme import IBUG_68
from liptrace.features.contour import Cubic, fit_contour
from liptrace.features.measures import lip_measures_px
from liptrace.features.pose import eye_axis, head_pose_deg
from testkit.known_faces import MOUTH_ONLY, head, placed, track_of, turned


@given(st.floats(10, 500), st.floats(-np.pi, np.pi))
def test_distances_and_measures_are_the_known_ones_at_any_angle(size, angle):
    landmarks = placed(head(0.1), size * np.exp(1j * angle))[None]
    expected = [0.6, 0.2, 0.175, 0.26, 0.26, 0.26, 0.175, 0.18]
    distances = fit_contour(landmarks, IBUG_68).distances_px()[0]
    assert distances / size == pytest.approx(expected, abs=1e-6)
    measures = lip_measures_px(replace(track_of([0.0]), landmarks=landmarks))[0]
    assert measures / [size, size, size**2] == pytest.approx([0.1, 0.6, 0.025])


def test_a_cubic_is_recovered_from_its_points():
    x = np.linspace(0, 10, 7)[None]
    points = x + 1j * (0.05 * x**2 - 0.002 * x**3)
    cubic = Cubic.through(points[:, :1], points[:, -1:], points)
    assert cubic.at(x / 10) == pytest.approx(points, abs=1e-3)


@pytest.mark.parametrize("scheme", [IBUG_68, MOUTH_ONLY])
def test_the_outline_passes_through_the_lip_points(scheme):
    landmarks = placed(head(), 70 + 30j)[None]
    outline = fit_contour(landmarks, scheme).outline(7)[0]
    assert outline[0] == pytest.approx(outline[-1])
    assert np.linalg.norm(outline[:, None] - landmarks[0, 48:60], axis=2).min(axis=0).max() < 1e-6


def test_a_mouth_seen_from_the_side_has_no_spike():
    landmarks = placed(head())[None]
    landmarks[0, [48, 49], 0] = landmarks[0, 50, 0] - [2, 0.1]
    landmarks[0, 49, 1] -= 7
    assert fit_contour(landmarks, IBUG_68).outline()[0, :, 1].min() > landmarks[0, 50, 1] - 1


@given(st.floats(-65, 65), st.floats(-40, 40), st.floats(-170, 170))
def test_pose_is_recovered(yaw, pitch, roll):
    landmarks = placed(turned(head(), yaw, pitch, roll))[None]
    assert head_pose_deg(landmarks, IBUG_68)[0] == pytest.approx([yaw, pitch, roll], abs=1e-4)
    assert abs(eye_axis(landmarks, IBUG_68)) == pytest.approx(80, rel=0.06)


@pytest.mark.parametrize(("yaw", "roll"), [(90, 0), (-90, 0), (80, 90), (-100, 0)])
def test_a_profile_has_a_pose_and_a_size(yaw, roll):
    landmarks = placed(turned(head(), yaw, 10, roll))[None]
    assert head_pose_deg(landmarks, IBUG_68)[0] == pytest.approx([yaw, 10, roll], abs=0.5)
    assert abs(eye_axis(landmarks, IBUG_68)) == pytest.approx(80, rel=0.07)


def test_pose_signs_follow_the_nose():
    landmarks = placed(head())[None]
    landmarks[0, 31:36] += [6, -6]
    yaw, pitch, _ = head_pose_deg(landmarks, IBUG_68)[0]
    assert yaw > 0 and pitch > 0
    assert np.isnan(head_pose_deg(landmarks, MOUTH_ONLY)).all()
