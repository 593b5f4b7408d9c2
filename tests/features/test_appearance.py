import cv2
import numpy as np
import pytest

from liptrace.core.frame import Frame
from liptrace.core.geometry import similarity, transform
from liptrace.core.scheme import IBUG_68
from liptrace.features.appearance import LipAppearance
from liptrace.features.assemble import FaceSpan, assemble_features
from liptrace.features.settings import FeatureSettings
from testkit.known_faces import MOUTH_ONLY, head, placed, texture, track_of

SKIN = texture((220, 200), blur_px=4)
POINTS = placed(head())
X, Y = np.meshgrid(np.arange(200, dtype=np.float32), np.arange(220, dtype=np.float32))
JAW = np.clip((Y - 128) / 10, 0, 1)


def film(times, *, sway=0.0, jaw=0.0, zoom=1.0, scheme=IBUG_68, hidden=(), **settings):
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
        appearance.push(Frame.from_grey(picture.clip(0, 255).astype(np.uint8), time), points)
    return appearance.finish()


@pytest.mark.parametrize("scheme", [IBUG_68, MOUTH_ONLY])
def test_head_motion_and_key_frames_leave_no_flow(scheme):
    flow = film(np.arange(75) / 25, sway=1, scheme=scheme).flow
    # The head itself moves by about a pixel a frame.
    px_per_frame = np.hypot(flow[:, 0], flow[:, 25]) * (48 if scheme is IBUG_68 else 28) / 25
    assert px_per_frame.mean() < 0.07
    assert px_per_frame.max() < 0.2


def test_the_lip_region_does_not_drift():
    intensity = film(np.arange(600) / 5, sway=1, groups=["intensity"]).intensity
    early, late = intensity[10:100].mean(axis=0), intensity[-90:].mean(axis=0)
    assert np.linalg.norm(late - early) < 0.05 * np.linalg.norm(early[1:])


@pytest.mark.parametrize(
    ("fps", "zoom", "rate"), [(25, 1, 100), (29.97, 2, 100), (120, 1, 100), (25, 1, "native")]
)
def test_flow_is_the_jaws_speed_on_time_at_any_rate_and_size(fps, zoom, rate):
    found = film(np.arange(int(fps) + 1) / fps, jaw=0.05, zoom=zoom, sway=0.5, rate=rate)
    phases = 6 * np.pi * found.flow_times
    waves = np.column_stack([np.sin(phases), np.cos(phases)])
    (along, across), *_ = np.linalg.lstsq(waves, found.flow[:, 25])
    share_of_region = JAW[102:169, 0].mean()
    assert along == pytest.approx(0.05 * 3 * np.pi * share_of_region, rel=0.15)
    assert abs(across / along) / (6 * np.pi) < 0.002


@pytest.mark.parametrize("rate", [100, "native"])
def test_a_hidden_mouth_and_a_stall_are_missing_and_no_more(rate):
    times = np.append(np.arange(20) / 25, 1.2 + np.arange(10) / 25)
    track = track_of(times)
    track.landmarks[8:11, 48:] = np.nan
    shown = [FaceSpan(track, film(times, hidden=range(8, 11), rate=rate), 0, 2)]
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
    assert (len(found.intensity), found.flow.shape) == (0, (5, 6))
    assert len(film([0, 0.04], groups=["shape"]).times) == 0


def test_repeated_timestamps_and_long_gaps_have_no_flow():
    found = film([0, 0, 0.02, 900, 900.02])
    assert found.flow_times.tolist() == [0, 0.01, 0.02, 900, 900.01, 900.02]
    assert np.isfinite(found.flow).all()


@pytest.mark.parametrize("shift", [0, 150, 5000])
def test_noise_and_faces_off_the_picture_give_finite_values(shift):
    random = np.random.default_rng(0)
    appearance = LipAppearance(IBUG_68, FeatureSettings())
    for index in range(10):
        noise = random.integers(0, 256, (200, 200), np.uint8)
        appearance.push(Frame.from_grey(noise, index / 25), POINTS + shift)
    found = appearance.finish()
    assert np.isfinite(found.intensity).all() and np.isfinite(found.flow).all()
