import weakref
from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

import liptrace
from liptrace.core.frame import Frame
from liptrace.faces.crops import face_sizes_px
from liptrace.faces.learned import LearnedModel
from liptrace.faces.tracker import Tracker
from testkit import scenes
from testkit.lip_error import lip_error, side_lip_error
from testkit.programmes import read_square
from testkit.recordings import write_clip
from testkit.turning import turn_head


class Nothing:
    def push(self, frame, fit):
        pass


def scanned(clip):
    return scenes.tracks_and_cuts(clip.frames, clip.times)


@pytest.fixture(scope="module")
def clip(talk):
    return talk.between(0, 1.2)


@pytest.fixture(scope="module")
def plain(clip):
    return scanned(clip)[0][0]


@pytest.mark.parametrize("side", [1, -1])
def test_one_track_follows_a_turn_to_profile(clip, plain, side):
    degrees = side * np.interp(clip.times, (0.2, 0.8), (0, 80))
    (track,), cuts = scanned(scenes.with_turning_head(clip, plain.landmarks, degrees))
    assert (len(track), cuts) == (len(plain), [])
    assert track.yaw_deg == pytest.approx(plain.yaw_deg + degrees, abs=12)
    assert face_sizes_px(track.landmarks) == pytest.approx(face_sizes_px(plain.landmarks), rel=0.1)
    near, far = (48, 54)[::side]
    assert track.visible[0].all()
    assert track.visible[-1, [near, 51, 57, far]].tolist() == [True, True, True, False]
    known = turn_head(clip.frames[-1], plain.landmarks[-1], degrees[-1]).points
    misses = np.linalg.norm(track.landmarks[-1] - known[:, :2], axis=1)[[near, 51, 62, 66, 57]]
    assert misses.mean() < 0.04 * face_sizes_px(plain.landmarks[-1])


def test_side_views_agree_with_human_labels(data):
    errors = []
    for path in sorted(data.glob("faces/dev/cfp/*.txt"))[::3]:
        tracks = [
            t for t in liptrace.track_faces(path.with_suffix(".jpg")) if not t.is_mouth_hidden
        ]
        errors.append(
            min((side_lip_error(t.landmarks[0], np.loadtxt(path)) for t in tracks), default=99)
        )
    assert np.mean(np.array(errors) < 10) > 0.95
    assert np.median(errors) < 2.6


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_rotated_video_gives_points_as_displayed(tmp_path, clip, plain, quarters):
    wide = np.pad(clip.frames, ((0, 0), (0, 0), (0, 60), (0, 0)))
    rotated = replace(clip, frames=np.ascontiguousarray(np.rot90(wide, quarters, (1, 2))))
    (track,) = liptrace.track_faces(write_clip(tmp_path / "x.mp4", rotated, audio=None))
    assert (track.rotation_deg, len(track)) == (90 * quarters, len(plain))
    x, y = plain.landmarks[10].T
    expected = {1: (y, 269 - x), 2: (269 - x, 209 - y), 3: (209 - y, x)}[quarters]
    assert lip_error(track.landmarks[10], np.column_stack(expected)) < 1


def test_an_upside_down_photo_has_a_face(tmp_path, clip):
    Image.fromarray(clip.frames[0, ::-1, ::-1]).save(tmp_path / "x.png")
    assert [track.rotation_deg for track in liptrace.track_faces(tmp_path / "x.png")] == [180]


def test_upright_faces_are_found_again_after_a_rotated_shot(clip):
    frames = [*np.rot90(clip.frames[:15], 1, (1, 2)), *clip.frames[15:]]
    tracks, _ = scenes.tracks_and_cuts(frames, clip.times)
    assert sorted((t.first_frame, t.rotation_deg, t.person) for t in tracks) == [
        (0, 90, 0),
        (15, 0, 0),
    ]


def test_other_rotations_add_little_to_a_faceless_video():
    class Counting(LearnedModel):
        def find(self, frame, known, *, thorough):
            searched[frame.size] += 1 if thorough else 0.25
            return []

    searched, blank = Counter(), np.zeros((20, 30), np.uint8)
    tracker = Tracker(Counting(), list)
    for index in range(600):
        tracker.push(Frame.from_grey(blank, index / 5))
    assert 0 < searched[20, 30] < 0.16 * searched[30, 20]


def test_a_masked_face_is_a_face_with_its_mouth_hidden(clip, plain):
    (track,), _ = scanned(scenes.with_mask(clip, plain.landmarks, (150, 195, 225)))
    assert track.is_mouth_hidden
    assert not plain.is_mouth_hidden
    assert not track.visible[:, 48:].any()
    assert np.abs(track.landmarks - plain.landmarks)[:, 36:48].mean() < 2


def test_covered_lip_points_are_not_visible(clip, plain):
    frames, (x, y) = clip.frames.copy(), plain.landmarks[:, 48].mean(0).astype(int)
    frames[:, y - 14 : y + 14, x - 20 : x + 11] = (200, 160, 130)
    (track,), _ = scanned(replace(clip, frames=frames))
    assert track.visible[:, [48, 54]].mean(0) == pytest.approx((0, 1), abs=0.1)


def test_a_passing_hand_is_no_cut(clip, plain):
    tracks, cuts = scanned(scenes.with_passing_hand(clip, plain.landmarks[15], 0.3, 0.6))
    assert ([len(track) for track in tracks], cuts) == ([len(plain)], [])


def test_a_cut_to_a_closer_shot_is_one(clip):
    frames = [*clip.frames[:15], *scenes.reframed(clip.frames[15:], 1.4, 1, mirrored=False)]
    tracks, cuts = scenes.tracks_and_cuts(frames, clip.times)
    assert ([(len(track), track.person) for track in tracks], cuts) == ([(15, 0), (15, 0)], [15])


def test_a_still_head_that_is_suddenly_elsewhere_is_a_cut(clip):
    frames = [*clip.frames[:15], *np.roll(clip.frames[15:, :, ::-1], 35, axis=2)]
    tracks, cuts = scenes.tracks_and_cuts(frames, clip.times)
    assert ([len(track) for track in tracks], cuts) == ([15, 15], [15])


def test_a_stalled_picture_that_catches_up_is_no_cut(clip):
    frames = [np.roll(frame, 2 * row - 30, 1) for row, frame in enumerate(clip.frames)]
    frames[12:18] = [frames[12]] * 6
    tracks, cuts = scenes.tracks_and_cuts(frames, clip.times)
    assert ([len(track) for track in tracks], cuts) == ([len(frames)], [])


def test_about_half_of_real_jump_cuts_in_one_framing_end_the_track(data):
    counts = []
    for path in sorted(data.glob("av/dev/voxceleb2/*")):
        frames = read_square(path).frames
        for stop in (12, 36, 60):
            shown = [*frames[stop - 10 : stop], *frames[stop + 37 :][:3]]
            tracks, _ = scenes.tracks_and_cuts(shown, np.arange(len(shown)) / 25)
            counts.append(max(map(len, tracks)))
    assert np.mean(np.array(counts) <= 10) > 0.45


def test_a_lively_face_at_five_frames_a_second_is_one_track(talk):
    clip = talk.between(0, 3).at_frame_rate(5)
    wide = np.pad(clip.frames, ((0, 0), (0, 0), (60, 60), (0, 0)), "edge")
    shifts = np.round(55 * np.sin(4 * clip.times)).astype(int)
    frames = [np.roll(frame, shift, 1) for frame, shift in zip(wide, shifts, strict=True)]
    tracks, cuts = scenes.tracks_and_cuts(frames, clip.times)
    assert ([len(track) for track in tracks], cuts) == ([len(frames)], [])


def test_a_face_is_followed_when_the_picture_changes_shape(clip, plain):
    tracker = Tracker(LearnedModel(), Nothing)
    for index, (rgb, time_s) in enumerate(zip(clip.frames, clip.times, strict=True)):
        frame = Frame.from_rgb(rgb)
        if index >= 15:  # six times as wide, so the face shows smaller than any that is looked for
            wide = Frame.from_rgb(cv2.copyMakeBorder(rgb, 0, 0, 525, 525, cv2.BORDER_REPLICATE))
            to_stored = np.array([[6, 0, 2.5], [0, 6, -522.5], [0, 0, 1]])
            frame = replace(wide, size=frame.size, to_stored=to_stored)
        tracker.push(replace(frame, time_s=time_s))
    ((track, _),) = tracker.finish()
    assert (len(track), tracker.cuts) == (len(plain), [])
    assert lip_error(6 * track.landmarks[-1] - 522.5, plain.landmarks[-1]) < 1.5


@pytest.mark.parametrize(
    ("name", "rotation_deg", "seconds"),
    [
        ("sideways.mp4", 270, 8),
        ("upside-down.mp4", 180, 8),
        ("reshaped.ts", 0, 8),
        ("five-a-second.mp4", 0, 14),
    ],
)
def test_real_awkward_recordings_give_one_whole_track(data, name, rotation_deg, seconds):
    (track,) = liptrace.track_faces(data.parent / "failing" / name)
    assert track.rotation_deg == rotation_deg
    assert np.ptp(track.times) == pytest.approx(seconds, abs=0.25)


def test_a_track_that_has_ended_keeps_no_picture(clip, plain):
    masked = scenes.with_mask(clip, plain.landmarks, (150, 195, 225)).frames[:3]
    tracker, planes = Tracker(LearnedModel(), Nothing), []
    for row, rgb in enumerate([*masked, *0 * masked]):
        frame = replace(Frame.from_rgb(rgb), time_s=row / 25)
        planes.append(weakref.ref(frame.luma))
        tracker.push(frame)
    assert [plane() for plane in planes[:3]] == [None] * 3
