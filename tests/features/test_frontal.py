from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import liptrace
from liptrace.core.geometry import as_complex
from liptrace.core.scheme import IBUG_68, IBUG_LIPS_20, WEBMORPH_189
from liptrace.faces.shape.layers import SEARCHED_SHARE, Modes
from liptrace.faces.shape.layout import BUILT_IN
from liptrace.features.assemble import FaceSpan, assemble_features
from liptrace.features.frontal import frontal_view, upright_points
from liptrace.features.modes import PartModes
from liptrace.features.pose import head_pose_deg, mean_face
from liptrace.features.settings import FeatureSettings
from liptrace.jobs.analyze import DEMO_CLIP
from testkit.known_faces import head, placed, track_of, turned

GROUPS = ["shape", "lips", "articulators"]


def measured(heads, groups=GROUPS, scheme=IBUG_68, **settings):
    track = replace(
        track_of(np.arange(len(heads)) / 25), landmarks=placed(np.array(heads)), scheme=scheme
    )
    shown, settings = [FaceSpan(track, None, 0, 9)], FeatureSettings(groups, "native", **settings)
    modes = PartModes.of(BUILT_IN[scheme.name], None) if settings.needs_modes else None
    return assemble_features(track.times, None, shown, settings, modes=modes)


@given(st.floats(-59, 59), st.floats(-30, 30), st.floats(-170, 170))
def test_lengths_do_not_change_when_the_head_turns(yaw, pitch, roll):
    front, side = measured([head()]), measured([turned(head(), yaw, pitch, roll)])
    for group in GROUPS:
        np.testing.assert_allclose(side[group][:, :5], front[group][:, :5], atol=0.015)
    assert side["lips"][0, 1] == pytest.approx(0.6, rel=1e-3)


def test_each_articulator_shows_its_own_movement():
    heads = np.array([head(0)] * 5)
    heads[1, 51, 1] += 0.02
    heads[2, [57, 66], 1] += 0.05
    heads[3, 8, 1] += 0.07
    values = measured(heads, eye_distance_mm=100)["articulators"]
    expected = [[2, 0, 0, -2, 2], [0, 5, 0, 5, 0], [0, 0, 7, 0, 0]]
    np.testing.assert_allclose((values - values[0])[1:4, :5], expected, atol=1e-3)
    assert values[0, 0] == pytest.approx(67 - 50) and np.isnan(values[:, 5:]).all()


@pytest.mark.parametrize("yaw", [90, -90, 70])
def test_a_profile_gives_protrusion_and_opening_but_no_width(yaw):
    heads = np.array([head(0.1)] * 2)
    heads[1, [51, 57], 2] -= [0.04, 0.06]
    found = measured([turned(each, yaw, 8) for each in heads], [*GROUPS, "modes"])
    assert np.diff(found["articulators"][:, 5:], axis=0)[0] == pytest.approx([0.04, 0.06], abs=1e-3)
    assert found["lips"][:, 0] == pytest.approx(0.1, abs=0.005)
    assert all(np.isnan(v).all() for v in (found["lips"][:, 1:3], found["shape"], found["modes"]))


def test_the_scale_follows_a_zoom_without_flicker():
    track = track_of(np.arange(200) / 25)
    jitter = np.random.default_rng(0).normal(0, 0.3, track.landmarks.shape)
    jitter[:, 48:] = 0
    track = replace(
        track, landmarks=track.landmarks * (1 + track.times / 8)[:, None, None] + jitter
    )
    points = frontal_view(track).points[13:-13]
    assert points[:, 54, 0] - points[:, 48, 0] == pytest.approx(0.6, rel=0.005)


def test_another_scheme_is_posed_by_its_roles():
    landmarks = placed(turned(mean_face(WEBMORPH_189) * (1, 1, -1), 35, -10, 5))[None]
    assert head_pose_deg(landmarks, WEBMORPH_189)[0] == pytest.approx([35, -10, 5], abs=1e-4)


def test_lips_alone_have_an_aperture_and_the_mouths_modes():
    found = measured([head()[48:]], ["articulators", "modes", "parts"], IBUG_LIPS_20)
    columns = found.by_heading()
    assert columns["articulators_aperture_mouthwidth"] == pytest.approx(0.26 / 0.6)
    assert columns["parts_mouth_scale_mouthwidth"] == pytest.approx(1)
    assert np.isnan(columns["articulators_jaw_mouthwidth"]).all()
    assert all(column.name.startswith("modes_mouth_") for column in found.columns["modes"])


def test_saved_modes_and_parts_rebuild_the_tracked_lips(tmp_path):
    output, groups = tmp_path / "modes.npz", ["modes", "parts"]
    liptrace.extract_features(DEMO_CLIP, output=output, groups=groups, rate="native")
    rebuilt = as_complex(liptrace.load(output).rebuild_shapes())
    misses = np.abs(rebuilt - upright_points(liptrace.track_faces(DEMO_CLIP)[0]))
    assert misses[:, 48:].mean() < 0.01 and np.isnan(misses[:, 17:27]).all()


@given(st.integers(0, 999))
def test_the_leading_modes_are_those_of_a_smaller_fit(seed):
    rows = np.random.default_rng(seed).normal(size=(30, 8)) * 0.5 ** np.arange(8)
    for ours, theirs in zip(
        Modes.fit(rows, 0.999).leading(SEARCHED_SHARE), Modes.fit(rows), strict=True
    ):
        np.testing.assert_allclose(ours, theirs)
