import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.core.geometry import crop_matrix
from liptrace.corpus.alignment import UnalignableError, crop_matrices, filled
from liptrace.corpus.clip import resampled
from liptrace.corpus.crops import sharpness
from liptrace.corpus.settings import ClipSettings
from liptrace.media.footage import Footage
from liptrace.media.probe import probe
from testkit import published_crops as published
from testkit.recordings import Clip, write_clip


def wandering_face(seed, count):
    """(count, 68, 2): the mean face, turned, scaled, moved and jittered."""
    random = np.random.default_rng(seed)
    shape = random.normal((129, 158), 8, (68, 2))
    shape[list(published.MEAN_FACE)] = list(published.MEAN_FACE.values())
    poses = np.exp(random.normal(0, 0.02, (count, 2)).cumsum(axis=0) @ (1, 1j) + 0.3 + 0.2j)
    z = poses[:, None] * (shape @ (1, 1j)) + random.normal(0, 2, (count, 1)).cumsum(axis=0)
    return np.dstack([z.real, z.imag]) + random.normal(0, 1, (count, 68, 2))


@pytest.mark.parametrize(("preset", "fewest"), [("auto-avsr", 12), ("av-hubert", 1)])
@given(seed=st.integers(0, 999), more=st.integers(0, 25))
def test_presets_match_the_published_geometry(preset, fewest, seed, more):
    landmarks = wandering_face(seed, fewest + more)
    matrices = crop_matrices(landmarks, ClipSettings(preset))
    assert published.largest_miss_px(preset, landmarks, matrices) < 0.01


def test_auto_avsr_refuses_what_the_original_skips():
    with pytest.raises(UnalignableError, match="too short"):
        crop_matrices(wandering_face(0, 11), ClipSettings("auto-avsr"))
    landmarks = wandering_face(0, 12)
    landmarks[:, 55:68, 1] += 80
    with pytest.raises(UnalignableError, match="off centre"):
        crop_matrices(landmarks, ClipSettings("auto-avsr"))


def test_plain_crops_follow_a_moving_mouth_with_no_lag():
    landmarks = wandering_face(0, 1) + np.arange(30)[:, None, None] * (3.0, -1.0)
    matrices = crop_matrices(landmarks, ClipSettings(size_px=64))
    assert np.allclose((matrices @ (31.5, 31.5, 1))[:, :2], landmarks[:, 48:].mean(axis=1))


def test_gaps_are_filled_by_time_and_ends_repeat():
    landmarks = np.array([np.nan, 0, np.nan, 8, np.nan])[:, None, None] * np.ones((68, 2))
    assert filled(np.array([0, 1, 2, 5, 6]), landmarks)[:, 0, 0].tolist() == [0, 0, 2, 8, 8]


@given(st.floats(10, 120), st.floats(5, 60), st.integers(1, 200), st.floats(0, 1e4))
def test_each_crop_is_the_nearest_frame(source_hz, rate_hz, count, start_s):
    times = start_s + np.arange(count) / source_hz
    even, nearest = resampled(times, 1 / source_hz, rate_hz)
    assert np.abs(times[nearest] - even).max() <= 0.5 / source_hz + 1e-9
    assert abs(len(even) / rate_hz - count / source_hz) < 1 / rate_hz + 0.5 / source_hz


@pytest.mark.parametrize(
    "stored",
    [
        {},
        {"rotation": 90},
        {"pixel_aspect": 2},
        {"full_range": True},
        {"pixel_format": "yuv444p10le"},
        {"video_codec": "ffv1", "pixel_format": "bgr0"},
    ],
    ids=str,
)
def test_colour_crops_show_the_displayed_picture(tmp_path, stored):
    picture = cv2.resize(
        np.random.default_rng(0).integers(30, 220, (3, 4, 3), np.uint8), (160, 120)
    )
    clip = Clip(np.array([picture] * 2), np.array([0, 0.04]), np.zeros(1), 16_000)
    suffix = "mkv" if "video_codec" in stored else "mp4"
    _, colour = next(
        Footage(
            probe(write_clip(tmp_path / f"a.{suffix}", clip, audio=None, **stored)),
            audio_track=None,
        ).in_colour()
    )
    matrix = crop_matrix(135 + 61j, 70 + 20j, (48, 48))
    expected = cv2.warpAffine(picture, matrix[:2], (48, 48), flags=cv2.WARP_INVERSE_MAP + 1)
    for antialias in (False, True):
        crop = colour.crop(matrix, 48, antialias=antialias)
        assert np.abs(crop.astype(int) - expected).mean() < 3
        assert not crop[0, -1].any()
        part = colour.part(crop_matrix(130 + 60j, 120, (1, 1)), 1)
        assert part.holds(matrix, 48)
        assert np.array_equal(part.crop(matrix, 48, antialias=antialias), crop)
    assert not colour.part(crop_matrix(130 + 60j, 40, (1, 1)), 1).holds(matrix, 48)


def test_sharpness_falls_with_blur_but_not_with_light(talk):
    crop = talk.frames[0][90:186, 57:153]
    assert sharpness(cv2.GaussianBlur(crop, (0, 0), 4)) < sharpness(crop) / 2
    assert sharpness(crop // 2) == pytest.approx(sharpness(crop), rel=0.15)
