import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from liptrace.faces.shape.energy import ParameterBlock, pyramid_sensor, segmental_simplex
from liptrace.faces.shape.layers import Layers, Modes, normalised, pose_between
from liptrace.faces.shape.layout import BUILT_IN, Part, PartLayout
from liptrace.faces.shape.pyramid import sample, steerable_pyramid, steering
from liptrace.faces.shape.samples import RIDGE, held_out_ridge, mirror_order
from liptrace.faces.shape.spacing import respaced, usual_shares
from liptrace.faces.shape.views import spread_out
from testkit.drawn_lips import lips

seeds = st.integers(0, 10_000)
angles = st.floats(-7, 7)


def layout_of(*parts):
    return PartLayout(BUILT_IN["ibug-68"].scheme, parts)


@pytest.mark.parametrize("scale", range(3))
def test_a_wave_at_a_scales_own_frequency_has_the_known_response(scale):
    x = np.tile(np.arange(64), (32, 1)) * np.pi / 2 ** (scale + 1)
    for other, bands in enumerate(steerable_pyramid(np.sin(x))):
        gains = np.sqrt(0.8) * 4**scale * np.cos(np.pi * np.arange(4) / 4) ** 3 * (other == scale)
        expected = gains[:, None, None] * np.cos(x[:: 2**other, :: 2**other])
        np.testing.assert_allclose(bands, expected, atol=1e-4)


@given(angles, angles)
def test_steering_is_exact_for_any_direction(turn, direction):
    def responses(angle):
        return np.cos(direction - angle - np.pi * np.arange(4) / 4) ** 3

    np.testing.assert_allclose(steering(turn) @ responses(0), responses(turn), atol=1e-12)


def test_evidence_turns_with_the_picture_and_ignores_the_light():
    crop = lips(10)[0][28:92, 48:112].astype(np.float32)
    points = np.array([20 + 24j, 32 + 20j, 40 + 36j])
    upright = pyramid_sensor(crop, 0)(0, points, 0.0)
    # A quarter turn clockwise takes (x, y) to (63 - y, x).
    turned = pyramid_sensor(np.rot90(crop, -1) * 0.6 + 30, 0)(0, 63 + 1j * points, np.pi / 2)
    assert np.corrcoef(upright, turned)[0, 1] > 0.98


@given(seeds)
def test_sampling_agrees_with_scipy_and_stays_in_its_own_map(seed):
    random = np.random.default_rng(seed)
    maps, (x, y) = random.random((3, 6, 9, 8), np.float32), random.uniform(-3, 11, (2, 3, 5))
    expected = [
        map_coordinates(maps[n, ..., 7], (y[n], x[n]), order=1, mode="nearest") for n in range(3)
    ]
    np.testing.assert_allclose(sample(maps, x + 1j * y)[..., 7], expected, atol=0.03)


@given(seeds)
def test_modes_agree_with_scikit_learn(seed):
    rows = np.random.default_rng(seed).normal(size=(30, 8)) * 0.6 ** np.arange(8)
    modes, reference = Modes.fit(rows, 0.9), PCA(0.9).fit(rows)
    np.testing.assert_allclose(np.abs(modes.vectors), np.abs(reference.components_), atol=1e-8)
    centred = rows[0] - reference.mean_
    expected = centred @ reference.get_precision() @ centred * 30 / 29
    assert modes.distance_squared(rows[0]) == pytest.approx(expected, rel=1e-3)


@given(seeds, angles, st.floats(0.1, 50))
def test_normalising_removes_any_similarity(seed, angle, size):
    points = np.random.default_rng(seed).normal(size=12).view(complex)
    factor = size * np.exp(1j * angle)
    moved = factor * points + (7 - 30j)
    np.testing.assert_allclose(normalised(moved), normalised(points), atol=1e-8)
    np.testing.assert_allclose(normalised(moved)[:2], [-0.5, 0.5], atol=1e-8)
    np.testing.assert_allclose(np.hstack(pose_between(points, moved)), [factor, 7 - 30j])


def test_a_moving_part_is_one_global_mode_and_no_local_one():
    layout = layout_of(Part("a", ((0, 1, 2),), (0, 2)), Part("b", ((3, 4, 5),), (3, 5)))
    still = np.array([0, 1 + 1j, 2, 5j, 1 + 6j, 2 + 5j])
    layers = Layers.fit(layout, still + np.outer([-1j, 1j], [0, 0, 0, 1, 1, 1]))
    assert [len(modes.vectors) for modes in (layers.poses, *layers.parts)] == [1, 0, 0]
    factors, centres, _ = layers.part_poses(np.ones(1))
    np.testing.assert_allclose(factors, [2, 2])
    np.testing.assert_allclose(np.abs(centres - [1, 1 + 5j]), [0, 1], atol=1e-12)


@given(st.lists(st.floats(0.6, 1.4), min_size=8, max_size=8))
def test_even_spacing_stays_on_the_curve_and_comes_back(steps):
    layout = layout_of(Part("arc", (tuple(range(9)),), (0, 8), even=True))
    arc = np.exp(2j * np.append(0, np.cumsum(steps)) / sum(steps))
    even = respaced(layout, arc)
    np.testing.assert_allclose(even, np.exp(2j * np.linspace(0, 1, 9)), atol=0.004)
    back = respaced(layout, even, usual_shares(layout, arc[None]))
    np.testing.assert_allclose(back, arc, atol=0.004)


@given(seeds)
def test_held_out_ridge_equals_refitting_without_the_face(seed):
    random = np.random.default_rng(seed)
    inputs, targets = random.random((12, 20), np.float32), random.normal(size=(12, 2))
    ridge = Ridge(RIDGE * inputs.var(axis=0).sum() + 0.01, fit_intercept=False)
    weights, held_out = held_out_ridge(inputs, targets, 3)
    np.testing.assert_allclose(weights, ridge.fit(inputs, targets).coef_.T, atol=1e-3)
    expected = ridge.fit(inputs[:9], targets[:9]).predict(inputs[9:])
    np.testing.assert_allclose(held_out[9:], expected, atol=1e-3)


def test_mirror_pairs_are_found_only_in_symmetric_labels():
    layout = layout_of(Part("mouth", (tuple(range(14)),), (0, 4)))
    shape = lips(8)[1].view(complex)[:, 0]
    assert mirror_order(layout, shape).tolist() == [4, 3, 2, 1, 0, 7, 6, 5, 10, 9, 8, 13, 12, 11]
    assert mirror_order(layout, shape + 0.8 * shape.imag) is None


def test_the_segmental_simplex_moves_only_its_segments():
    lowest = np.array([1.0, -2, 0.5, 3, 9])
    segments = [ParameterBlock(np.array([0, 1]), [0]), ParameterBlock(np.array([2, 3]), [1])]
    found = segmental_simplex(lambda x, _: ((x - lowest) ** 2).sum(), np.zeros(5), segments, 50)
    np.testing.assert_allclose(found, [1, -2, 0.5, 3, 0], atol=0.15)


def test_spreading_starts_in_the_middle_and_heeds_weights():
    rows = np.array([[0.0], [4], [5], [6], [9]])
    assert list(spread_out(rows))[:3] == [2, 0, 4]
    assert list(spread_out(rows, np.array([1, 9, 1, 1, 1])))[:2] == [2, 1]
    assert sorted(spread_out(np.zeros((3, 1)))) == [0, 1, 2]
