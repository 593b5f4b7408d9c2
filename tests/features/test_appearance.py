import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.core.frame import Frame
from liptrace.core.geometry import similarity, transform
from liptrace.core.scheme import IBUG_68
from liptrace.features.appearance import Appearance, LipAppearance
from liptrace.features.assemble import FaceSpan, assemble_features
from liptrace.features.settings import FeatureSettings
from testkit.known_faces import MOUTH_ONLY, head, placed, texture, track_of

SKIN = texture((220, 200), blur_px=4)
POINTS = placed(head())
X, Y = np.meshgrid(np.arange(200, dtype=np.float32), np.arange(220, dtype=np.float32))
JAW = np.clip((Y - 128) / 10, 0, 1)


def follow(times, *, sway=0.0, jaw=0.0, zoom=1.0, scheme=IBUG_68, hidden=(), **settings):
    """A swaying head, whose jaw drops by `jaw` eye distances three times a second."""
    random = np.random.default_rng(0)
    appearance = LipAppearance(scheme, FeatureSettings(**settings))
    for index, time in enumerate(times):
        drop = 80 * jaw * np.sin(3 * np.pi * time) ** 2
        face = cv2.remap(SKIN, X, (Y - drop * JAW).astype(np.float32), cv2.INTER_CUBIC)
        factor = zoom * np.exp(sway * (0.05 * np.sin(2 * time) + 0.1j * np.sin(3 * time)))
        to_picture = similarity(factor, sway * 8 * np.exp(4j * time))
        picture = cv2.warpAffine(face, to_picture[:2], (int(200 * zoom), int(220 * zoom)))
        points = transform(to_picture, POINTS + random.normal(0, 0.4, POINTS.shape))
        if index in hidden:
            points[48:] = np.nan
        frame = Frame.from_grey(picture.clip(0, 255).astype(np.uint8), time)
        # A pose jitters, and its size need not be the eye distance.
        appearance.push(frame, points, 70 * factor * complex(*random.normal((1, 0), 0.005)))
    return appearance


def film(times, **options):
    return follow(times, **options).during([(times[0], times[-1])])


@pytest.mark.parametrize("scheme", [IBUG_68, MOUTH_ONLY])
def test_head_motion_and_key_frames_leave_no_flow(scheme):
    flow = film(np.arange(75) / 25, sway=1, scheme=scheme).flow[1:].mean(axis=1)
    # The head itself moves by about a pixel a frame.
    px_per_frame = np.hypot(flow[:, 0], flow[:, 25]) * (48 if scheme is IBUG_68 else 28) / 25
    assert px_per_frame.mean() < 0.07
    assert px_per_frame.max() < 0.2


def test_the_lip_region_does_not_drift():
    intensity = film(np.arange(600) / 5, sway=1, groups=["intensity"]).intensity
    early, late = intensity[10:100].mean(axis=0), intensity[-90:].mean(axis=0)
    assert np.linalg.norm(late - early) < 0.05 * np.linalg.norm(early[1:])


@pytest.mark.parametrize(("fps", "zoom"), [(25, 1), (29.97, 2), (120, 1)])
def test_flow_is_the_jaws_speed_on_time_at_any_rate_and_size(fps, zoom):
    times = np.arange(100) / 100
    flow = film(np.arange(round(fps) + 1) / fps, jaw=0.05, zoom=zoom, sway=0.5).flow_around(times)
    phases = 6 * np.pi * times
    waves = np.column_stack([np.sin(phases), np.cos(phases)])
    (along, across), *_ = np.linalg.lstsq(waves, flow[:, 25])
    share_of_region = JAW[102:169, 0].mean()
    assert along == pytest.approx(0.05 * 3 * np.pi * share_of_region, rel=0.15)
    assert abs(across / along) / (6 * np.pi) < 0.002


@pytest.mark.parametrize("rate", [100, "native"])
def test_a_hidden_mouth_and_a_stall_are_missing_and_no_more(rate):
    times = np.append(np.arange(20) / 25, 1.2 + np.arange(10) / 25)
    track = track_of(times)
    track.landmarks[8:11, 48:] = np.nan
    shown = [FaceSpan(track, follow(times, hidden=range(8, 11), rate=rate), 0, 2)]
    features = assemble_features(times, None, shown, FeatureSettings(rate=rate))
    at = features.times
    missing = ((at > 0.281) & (at < 0.439)) | ((at > 0.761) & (at < 1.199))
    np.testing.assert_array_equal(np.isnan(features["intensity"]).any(axis=1), missing)
    if rate == "native":
        missing[[0, 7, 11, 19, 20, 29]] = True
    np.testing.assert_array_equal(np.isnan(features["flow"]).any(axis=1), missing)


def test_only_what_is_asked_for_is_kept():
    found = film([0, 0.04], groups=["intensity"], intensity_count=7)
    assert (found.intensity.shape, len(found.flow)) == ((2, 7), 0)
    assert found.intensity[0, 0] == pytest.approx(SKIN[102:169, 60:140].mean(), abs=2)
    found = film([0, 0.04], groups=["flow"], flow_count=3)
    assert (len(found.intensity), found.flow.shape) == (0, (2, 2, 6))


def test_repeated_timestamps_and_long_gaps_have_no_flow():
    found = film([0, 0, 0.02, 900, 900.02])
    flow = found.flow_around(np.array([0, 0.02, 0.03, 450, 899.99, 900, 900.02, 900.03]))
    assert np.isfinite(flow).all(axis=1).tolist() == [1, 1, 0, 0, 0, 1, 1, 0]


def test_only_the_spans_that_are_asked_for_are_measured():
    times = np.arange(75) / 25
    whole, appearance = film(times, jaw=0.05, sway=0.5), follow(times, jaw=0.05, sway=0.5)
    part = appearance.during([(1.2, 1.8)])
    assert np.isnan(part.intensity[:20]).all() and np.isnan(part.flow[-15:]).all()
    assert part.flow[30:46] == pytest.approx(whole.flow[30:46], abs=0.02)
    assert np.isfinite(appearance.during([(0, 3)]).flow[1:]).all()


@given(st.lists(st.floats(0.002, 0.1), min_size=1, max_size=12), st.integers(0, 99))
def test_a_row_of_flow_is_the_mean_over_its_10_ms(intervals_s, seed):
    times = np.cumsum([0, *intervals_s])
    flow = np.random.default_rng(seed).normal(size=(len(times), 2, 1)).astype(np.float32)
    at = np.arange(0, times[-1], 0.01)
    fine = at[:, None] + np.linspace(-0.005, 0.005, 2001)
    values = np.interp(fine, np.repeat(times, 2)[1:-1], flow[1:].ravel(), np.nan, np.nan)
    found = Appearance(times, flow[:0], flow).flow_around(at)
    assert found[:, 0] == pytest.approx(np.nanmean(values, axis=1), abs=0.01)


@pytest.mark.parametrize("shift", [0, 150, 5000])
def test_noise_and_faces_off_the_picture_give_finite_values(shift):
    random = np.random.default_rng(0)
    appearance = LipAppearance(IBUG_68, FeatureSettings())
    for index in range(10):
        noise = random.integers(0, 256, (200, 200), np.uint8)
        appearance.push(Frame.from_grey(noise, index / 25), POINTS + shift, 80)
    found = appearance.during([(0, 1)])
    assert np.isfinite(found.intensity).all() and np.isfinite(found.flow[1:]).all()
