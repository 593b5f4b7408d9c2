from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import liptrace
from liptrace.core.frame import Frame
from liptrace.core.geometry import as_complex, crop_matrix
from liptrace.core.track import Track
from liptrace.faces.smoothing import smooth
from liptrace.media.footage import Footage
from liptrace.media.probe import probe
from testkit.lip_error import eye_distance, lip_error, read_pts
from testkit.programmes import joined, read_square, side_by_side
from testkit.recordings import write_clip


def track(tmp_path, clip):
    return liptrace.track_faces(write_clip(tmp_path / "clip.mp4", clip, audio=None))


def faces_in(tmp_path, rgb):
    Image.fromarray(rgb).save(tmp_path / "photo.png", compress_level=1)
    return liptrace.track_faces(tmp_path / "photo.png")


@pytest.mark.parametrize(
    ("size", "eye_distance_px", "degrees"),
    [((1920, 1080), 28, 0), ((240, 240), 125, 0), ((640, 360), 70, 30), ((640, 360), 70, -30)],
    ids=["48 px in 1080p", "filling the frame", "tilted left", "tilted right"],
)
def test_points_move_with_the_face(tmp_path, talk, size, eye_distance_px, degrees):
    (plain,) = faces_in(tmp_path, talk.frames[0])
    points = plain.landmarks[0].astype(float)
    matrix = cv2.getRotationMatrix2D(
        points.mean(0), degrees, eye_distance_px / eye_distance(points)
    )
    matrix[:, 2] += np.array(size) / 2 - points.mean(0)
    (moved,) = faces_in(
        tmp_path, cv2.warpAffine(talk.frames[0], matrix, size, borderValue=(90,) * 3)
    )
    assert lip_error(moved.landmarks[0], cv2.transform(points[None], matrix)[0]) < 2


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (200, 200)])
def test_noise_has_no_face(tmp_path, shape):
    assert (
        faces_in(tmp_path, np.random.default_rng(0).integers(0, 255, (*shape, 3), np.uint8)) == []
    )


def test_lips_alone_are_no_face(tmp_path, talk):
    assert faces_in(tmp_path, cv2.resize(talk.frames[0, 105:145, 75:135], (480, 320))) == []


def test_each_face_has_its_own_track(tmp_path, talk):
    clip = talk.between(0, 2)
    tracks = track(tmp_path, side_by_side(clip, clip, clip.sound))
    assert [len(one) for one in tracks] == [50, 50]
    assert np.abs(tracks[0].landmarks - tracks[1].landmarks).mean((0, 1)) == pytest.approx(
        (210, 0), abs=0.5
    )


def test_a_gap_ends_the_track_and_invents_nothing(tmp_path, talk):
    clip = talk.between(0, 3)
    frames = clip.frames.copy()
    frames[:10] = frames[30:45] = 70
    tracks = track(tmp_path, replace(clip, frames=frames))
    assert [(one.first_frame, len(one)) for one in tracks] == [(45, 30), (10, 20)]
    assert tracks[0].times == pytest.approx(clip.times[45:], abs=1e-3)


def test_a_hidden_mouth_is_missing_and_not_trusted(tmp_path, talk):
    clip = talk.between(0, 2)
    frames = clip.frames.copy()
    frames[20:35, 108:150, 70:140] = (200, 160, 130)
    confidence, lips = np.zeros(50), np.full(50, np.nan)
    for one in track(tmp_path, replace(clip, frames=frames)):
        rows = slice(one.first_frame, one.first_frame + len(one))
        confidence[rows], lips[rows] = one.confidence, one.landmarks[:, 48, 0]
    assert confidence[:20].min() > 0.8
    assert confidence[20:35].max() < 0.3
    assert np.flatnonzero(np.isnan(lips)).tolist() == list(range(20, 35))


def test_no_track_crosses_a_cut_between_real_people(tmp_path, data):
    clips = [read_square(p).between(0, 0.8) for p in sorted(data.glob("av/dev/voxceleb2/*"))]
    tracks = track(tmp_path, joined(clips))
    assert all(t.first_frame // 20 == (t.first_frame + len(t) - 1) // 20 for t in tracks)
    assert sum(len(t) == 20 for t in tracks) >= len(clips) - 1


def test_lips_agree_with_human_labels(data):
    errors = []
    for path in sorted(data.glob("faces/dev/helen/*.pts"))[::3]:
        tracks = liptrace.track_faces(path.with_suffix(".jpg"))
        errors.append(min((lip_error(t.landmarks[0], read_pts(path)) for t in tracks), default=99))
    assert np.mean(np.array(errors) < 10) > 0.97
    assert np.median(errors) < 0.98


def synthetic_track(times, opening_px):
    points = np.tile(np.random.default_rng(0).uniform(0, 60, (68, 2)), (len(times), 1, 1))
    points[:, 55:68, 1] += opening_px[:, None]
    return Track(0, times, points, np.ones(len(times)))


def test_smoothing_removes_jitter_and_keeps_a_one_frame_closure():
    opening = np.full(100, 8.0)
    opening[50] = 0
    clean = synthetic_track(np.arange(100) / 25, opening)
    noise = np.random.default_rng(1).normal(0, 0.12, clean.landmarks.shape)
    noisy = replace(clean, landmarks=clean.landmarks + noise)
    smoothed = smooth(noisy).landmarks
    assert (smoothed - clean.landmarks)[5:40].std() < 0.5 * noise.std()
    assert smoothed[50, 48:] == pytest.approx(noisy.landmarks[50, 48:])


@given(st.integers(0, 1000))
def test_smoothing_is_the_same_backwards(seed):
    rng = np.random.default_rng(seed)
    times, opening = rng.uniform(0.01, 0.06, 40).cumsum(), rng.normal(0, 0.4, 40)
    opening[rng.integers(40)] = np.nan
    forwards = smooth(synthetic_track(times, opening)).landmarks
    backwards = smooth(synthetic_track(-times[::-1], opening[::-1])).landmarks
    np.testing.assert_allclose(forwards, backwards[::-1], atol=1e-9)


def test_points_between_placings_do_not_lag_a_turning_head(tmp_path, talk):
    times = np.arange(41) / 25
    degrees = 14 * np.sin(2 * np.pi * times / 1.6)
    (still,) = faces_in(tmp_path, talk.frames[0])
    nose = still.landmarks[0, 33].astype(float)
    turns = [cv2.getRotationMatrix2D(nose, angle, 1) for angle in degrees]
    frames = np.array([cv2.warpAffine(talk.frames[0], turn, (210, 210)) for turn in turns])
    path = write_clip(tmp_path / "x.mp4", replace(talk, frames=frames, times=times), audio=None)
    (found,) = liptrace.track_faces(path, smoothing=False)
    roll = -np.degrees(np.angle(as_complex(found.landmarks[:, 45] - found.landmarks[:, 36])))
    basis = np.column_stack([degrees, -np.gradient(degrees, times), np.ones(41)])
    (gain, lag_s, _), *_ = np.linalg.lstsq(basis, roll)
    assert gain == pytest.approx(1, abs=0.12)
    assert abs(lag_s) < 0.015


def test_the_face_moves_with_the_head_in_every_frame(tmp_path, talk):
    shifts = np.random.default_rng(0).integers(-2, 3, (30, 2))
    frames = np.array([np.roll(talk.frames[0], shift[::-1], (0, 1)) for shift in shifts])
    clip = replace(talk, frames=frames, times=np.arange(30) / 25)
    (found,) = liptrace.track_faces(write_clip(tmp_path / "x.mp4", clip), smoothing=False)
    assert (found.landmarks[:, 36:48].mean(1) - shifts).std(0).max() < 0.5


def test_a_grey_picture_gives_nearly_the_same_lips(tmp_path, talk):
    (coloured,) = faces_in(tmp_path, talk.frames[0])
    (grey,) = faces_in(tmp_path, cv2.cvtColor(talk.frames[0], cv2.COLOR_RGB2GRAY))
    assert lip_error(grey.landmarks[0], coloured.landmarks[0]) < 1.2


@pytest.mark.parametrize(
    "pixel_format", ["yuv420p", "yuv422p", "yuv444p", "yuv411p", "yuv420p10le", "bgr0"]
)
def test_every_pixel_format_gives_the_same_colours(tmp_path, talk, pixel_format):
    clip, matrix = talk.between(0, 0.1), crop_matrix(105 + 125j, 120 + 10j, (32, 24))
    path = write_clip(tmp_path / "x.mkv", clip, video_codec="ffv1", pixel_format=pixel_format)
    decoded = next(iter(Footage(probe(path), audio_track=None))).colours(matrix, (32, 24))
    misses = decoded - Frame.from_rgb(clip.frames[0]).colours(matrix, (32, 24))
    assert misses.std(axis=(1, 2)).max() < 1
