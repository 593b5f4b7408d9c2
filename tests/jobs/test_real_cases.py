"""Recordings as people really have them, built from the dev clips, through the whole product."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import liptrace
from liptrace.faces.crops import face_sizes_px
from testkit.programmes import RATE_HZ, fitted, joined, read_square, side_by_side
from testkit.recordings import Audio, write_clip
from tests.media.cases import SAME_ANSWER

OFFSET_MS = -160


@pytest.fixture(scope="module")
def clips(data):
    return [read_square(path) for path in sorted(data.glob("av/dev/lrs3/*"))]


@pytest.fixture(scope="module")
def clip(clips):
    return clips[1].with_offset(OFFSET_MS)


@pytest.fixture(scope="module")
def clean(clip, tmp_path_factory):
    found = liptrace.analyze(write_clip(tmp_path_factory.mktemp("clean") / "clean.mp4", clip))
    assert found.sync.offset_ms == pytest.approx(OFFSET_MS, abs=60)
    return found


@pytest.fixture
def measure(tmp_path):
    return lambda clip, **options: liptrace.measure_sync(
        write_clip(tmp_path / "x.mp4", clip, **options)
    )


@pytest.fixture
def same(clean):
    return pytest.approx(clean.sync.offset_ms, abs=20)


@pytest.mark.parametrize("case", SAME_ANSWER)
def test_the_answer_is_the_same(case, clip, clean, same, tmp_path):
    path = SAME_ANSWER[case](clip, tmp_path)
    result = liptrace.measure_sync(path)
    assert result.offset_ms == same
    assert result.kind == "constant"
    ours, expected = liptrace.track_faces(path)[0], clean.tracks[0]
    if len(ours) == len(expected):
        misses = np.linalg.norm(ours.landmarks - expected.landmarks, axis=2)
        shares = misses / face_sizes_px(expected.landmarks)[:, None]  # this head is turned
        assert shares[:, 48:].mean() < 0.01
        # The other points are placed in only some frames, and a broken clock changes which.
        assert shares.mean() < 0.015


@pytest.mark.parametrize("start_s", [0.3, -0.3])
def test_a_stream_s_start_time_counts(measure, clip, clean, start_s):
    moved = measure(clip, audio=Audio(start_s=max(start_s, 0)), video_start_s=max(-start_s, 0))
    assert moved.offset_ms == pytest.approx(clean.sync.offset_ms - 1000 * start_s, abs=20)


@pytest.mark.parametrize("gap", [slice(0, 40), slice(50, 100)])
def test_a_face_may_be_absent(gap, clip, same, tmp_path):
    frames = clip.frames.copy()
    frames[gap] = 40
    found = liptrace.analyze(write_clip(tmp_path / "x.mp4", replace(clip, frames=frames)))
    assert found.sync.offset_ms == same
    inside = slice(4 * gap.start + 1, 4 * gap.stop - 1)
    assert np.isnan(found.features["shape"][inside]).all()
    assert found.summary["missing"][0].startswith("no face")


def test_evidence_is_pooled_over_quick_cuts(measure, clips):
    shots = [
        clips[i].between(start_s, start_s + 0.8) for start_s in (0, 0.8) for i in (1, 2, 4, 0, 5)
    ]
    assert measure(joined(shots).with_offset(OFFSET_MS)).offset_ms == pytest.approx(
        OFFSET_MS, abs=40
    )


@pytest.mark.parametrize("is_portrait", [True, False])
def test_the_speaker_is_used_beside_a_larger_face(is_portrait, clips, clip, same, tmp_path):
    other = np.resize(clips[5].frames[:1] if is_portrait else clips[5].frames, clip.frames.shape)
    larger = replace(
        clip, frames=np.array([cv2.resize(f[10:200, 17:207], (224, 224)) for f in other])
    )
    found = liptrace.analyze(write_clip(tmp_path / "x.mp4", side_by_side(larger, clip, clip.sound)))
    assert found.sync.offset_ms == same
    (speaker,) = [face for face in found.speakers.faces if face.speaking]
    assert speaker.box[0] > 224
    assert np.nanmin(found.features["face"]) == np.nanmax(found.features["face"]) == speaker.id


def music(clip):
    times = np.arange(len(clip.sound)) / RATE_HZ
    pitch_hz = 220 * 2 ** (np.array([0, 4, 7, 12, 9, 5, 2])[(times * 3).astype(int) % 7] / 12)
    notes = sum(np.sin(2 * np.pi * k * pitch_hz * times) / k for k in range(1, 6))
    return replace(clip, sound=0.2 * notes * np.exp(-3 * (times * 3 % 1)))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (music, "no speech"),
        (lambda clip: replace(clip, sound=0 * clip.sound), "silent"),
        (lambda clip: replace(clip, frames=clip.frames[[9] * len(clip.frames)]), "frozen"),
        (lambda clip: replace(clip, sound=clip.sound[::-1]), "dubbed"),
        (lambda clip: replace(clip, frames=clip.frames[:, 120:180, 70:150]), "no face"),
        (lambda clip: clip.with_offset(2600), "--max-offset"),
        (lambda clip: clip.between(1, 1.5), "too short"),
        (lambda clip: clip.between(1, 1.03), "too short"),
    ],
)
def test_what_holds_no_answer_says_why(measure, clip, change, reason):
    result = measure(change(clip))
    assert (result.status, result.offset_ms) == ("undetermined", None)
    assert reason in result.reason


def test_a_voice_over_has_no_speaker(clips, clip, tmp_path):
    sound = fitted(np.concatenate([clips[4].sound, clips[5].sound]), len(clip.sound))
    found = liptrace.find_speakers(write_clip(tmp_path / "x.mp4", replace(clip, sound=sound)))
    assert found.status == "measured"
    assert [face.speaking for face in found.faces] == [[]]


@pytest.mark.parametrize("is_truncated", [True, False])
def test_damage_is_worked_around_and_told(is_truncated, clip, same, tmp_path):
    options = {"container_options": {"movflags": "faststart"}, "video_options": {"g": "12"}}
    path = write_clip(tmp_path / "x.mp4", clip, **options)
    whole = path.read_bytes()
    at, size = 3 * len(whole) // 4, len(whole) // 20
    path.write_bytes(whole[:at] + (b"" if is_truncated else bytes(size) + whole[at + size :]))
    result = liptrace.measure_sync(path)
    assert result.offset_ms == same
    assert "s of picture" in result.notes[0]
    with pytest.warns(UserWarning, match="could not be read"):
        liptrace.track_faces(path)


def test_the_paper_s_method_on_half_a_minute_of_grid(data, tmp_path):
    clip = joined([read_square(path) for path in sorted(data.glob("av/grid/s1/*.mp4"))[::50]])
    result = liptrace.measure_sync(
        write_clip(tmp_path / "x.mp4", clip.with_offset(310)), method="cca"
    )
    assert result.offset_ms == pytest.approx(310, abs=60)
