import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.io import wavfile

import liptrace
from liptrace.pipeline import stream_faces
from testkit.programmes import joined, read_square, resampled, side_by_side, with_steps
from testkit.recordings import write_clip
from testkit.streams import pushed

BLACK = np.zeros((48, 64, 3), np.uint8)


def test_a_history_gives_what_the_file_does(talk, tmp_path):
    clip, stream = talk.with_offset(240), liptrace.Stream(history=True)
    shown = list(pushed(stream, clip))
    found = stream.finish()
    video = write_clip(tmp_path / "talk.mkv", clip, video_options={"crf": "4"})
    filed = liptrace.analyze(video)
    assert found.sync.offset_ms == pytest.approx(filed.sync.offset_ms, abs=25)
    assert found.sync.offset_ms == pytest.approx(240, abs=60)
    assert np.abs(found.tracks[0].landmarks - filed.tracks[0].landmarks)[:, 48:].mean() < 0.2
    assert found.speakers.faces[0].speaking_s == pytest.approx(
        filed.speakers.faces[0].speaking_s, abs=0.5
    )
    assert {face.id for (face,) in shown} == {0}
    (face,) = shown[50]
    assert face.width_px == pytest.approx(np.linalg.norm(face.landmarks[48] - face.landmarks[54]))
    assert 0 <= face.opening_px < face.width_px
    assert stream.finish() is found
    found.speakers.save(tmp_path / "speakers.csv")
    found.tracks.save(tmp_path / "tracks.npz")
    for result in (found.tracks, found.speakers):
        with pytest.raises(liptrace.UsageError, match="not kept"):
            result.save(tmp_path / "drawn.mp4")
    with pytest.raises(liptrace.UsageError, match="finished"):
        stream.push_frame(BLACK, 99)


def test_sound_in_any_form_and_on_any_clock(talk):
    """A reused buffer, a change of rate, jittery stamps, and the time of day."""
    clip, stream, start_s = talk.with_offset(-160), liptrace.Stream(), 1.8e9
    rng, buffer = np.random.default_rng(0), np.empty_like(talk.frames[0])
    fast = np.round(resampled(clip.sound, 3) * 20_000).astype(np.int16)
    for index, frame in enumerate(clip.frames):
        buffer[:] = frame[..., ::-1]
        stream.push_frame(buffer[..., ::-1], start_s + index / 25)
        time_s = start_s + index / 25 + rng.uniform(0, 0.01)
        if index < 50:
            stream.push_sound(clip.sound[index * 640 :][:640] * 0.6, 16_000, time_s)
        else:
            piece = fast[index * 1920 :][:1920]
            stream.push_sound(np.column_stack([piece, -piece]), 48_000, time_s)
    found = stream.sync()
    assert found.offset_ms == pytest.approx(-160, abs=50)
    assert found.spans[0].start_s == pytest.approx(start_s, abs=0.1)


@pytest.mark.parametrize("is_sound_first", [True, False])
def test_all_of_the_sound_at_once(talk, is_sound_first):
    clip, stream = talk.with_offset(300), liptrace.Stream()
    if is_sound_first:
        stream.push_sound(clip.sound, clip.rate_hz, 0)
    for frame, time_s in zip(clip.frames, clip.times, strict=True):
        stream.push_frame(frame, time_s)
    if not is_sound_first:
        assert stream.sync().reason_code == "no_sound"
        stream.push_sound(clip.sound, clip.rate_hz, 0)
    assert stream.sync().offset_ms == pytest.approx(300, abs=60)


def test_a_step_is_followed_and_the_listener_is_silent(data):
    paths = sorted((data / "av/dev/voxceleb2").iterdir())
    talker, other = joined([read_square(paths[0], 160)] * 4), read_square(paths[-1], 160)
    talker = talker.between(0, 14.1)
    still = replace(other, frames=other.frames[[0] * len(talker.frames)])
    clip = side_by_side(talker, still, with_steps(talker.sound, [(9, 300)]))
    stream, offsets_ms, speaking = liptrace.Stream(), [], []
    for index, faces in enumerate(pushed(stream, clip)):
        speaking.append([face.speaking > 0.5 for face in sorted(faces, key=lambda f: f.box[0])])
        if index in (9 * 25, 14 * 25):
            offsets_ms.append(stream.sync().offset_ms)
    assert offsets_ms[1] - offsets_ms[0] == pytest.approx(300, abs=60)
    talker_share, listener_share = np.mean([row for row in speaking if len(row) == 2], axis=0)
    assert talker_share > 0.6
    assert listener_share < 0.05


def test_ids_stay_while_the_past_is_forgotten(talk):
    gap = replace(talk.between(0, 1), frames=np.zeros_like(talk.frames[:25]))
    stream = liptrace.Stream(window_s=5)
    ids = [face.id for faces in pushed(stream, joined([talk, gap, talk])) for face in faces]
    assert ids == sorted(ids)
    assert set(ids) == {0, 1}
    assert [face.id for face in stream.sync().faces] == [1]
    found = stream.finish()
    assert len(found.tracks[0]) == pytest.approx(5 * 25, abs=1)
    assert found.sync.notes == ("only the last 5 s were kept",)


@pytest.mark.parametrize("has_frames", [True, False])
def test_memory_stays_flat(talk, monkeypatch, has_frames):
    monkeypatch.setattr(stream_faces, "SPEAKING_INTERVAL_S", 60)
    monkeypatch.setattr("liptrace.jobs.stream.MOST_SOUND_LEAD_S", 20)
    stream, frame, sizes = liptrace.Stream(), cv2.resize(talk.frames[0], (128, 128)), []
    tracemalloc.start()
    for time_s in range(240):
        stream.push_sound(talk.sound[:16_000], 16_000, time_s)
        if has_frames:
            assert len(stream.push_frame(frame * np.uint8(time_s % 6 > 0), time_s)) == (
                time_s % 6 > 0
            )
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert np.mean(sizes[180:]) - np.mean(sizes[60:120]) < 60_000


def test_a_long_pause_costs_nothing_or_is_refused():
    stream, kept = liptrace.Stream(), liptrace.Stream(history=True)
    assert stream.sync().reason_code == "too_short"
    for time_s in (0, 1e9):
        stream.push_frame(BLACK, time_s)
        stream.push_sound(np.zeros(800), 8000, time_s)
    assert stream.sync().status == "undetermined"
    kept.push_sound(np.zeros(800), 8000, 0)
    with pytest.raises(liptrace.UsageError, match="pause"):
        kept.push_sound(np.zeros(800), 8000, 1e9)
    with pytest.raises(liptrace.UsageError, match="no frames"):
        kept.finish()


@pytest.mark.parametrize(
    ("method", "arguments", "expected"),
    [
        ("push_frame", (BLACK[..., 0], 2), r"\(height, width, 3\).*not \(48, 64\) of uint8"),
        ("push_frame", (BLACK / 255, 2), "uint8.*float64"),
        ("push_frame", (None, 2), "not NoneType"),
        ("push_frame", (BLACK[:0], 2), "side"),
        ("push_frame", (BLACK, 0.5), "backwards"),
        ("push_frame", (BLACK, np.nan), "finite"),
        ("push_frame", (BLACK, "2"), "finite"),
        ("push_sound", (np.zeros((2, 800)), 8000, 2), r"\(n, channels\).*not \(2, 800\)"),
        ("push_sound", (b"\0\0", 8000, 2), "not bytes"),
        ("push_sound", (np.zeros(8, complex), 8000, 2), "int16"),
        ("push_sound", (np.full(8, np.nan), 8000, 2), "finite"),
        ("push_sound", (np.zeros(8), 16, 2), "sample rate"),
        ("push_sound", (np.zeros(8), 8000, 0.5), "backwards"),
    ],
)
def test_mistakes_say_what_was_expected_and_change_nothing(method, arguments, expected):
    stream = liptrace.Stream()
    stream.push_frame(BLACK, 1)
    stream.push_sound(np.zeros(80), 8000, 1)
    with pytest.raises(liptrace.UsageError, match=expected):
        getattr(stream, method)(*arguments)
    assert stream.push_frame(BLACK[1:, 1:], 1.04) == []
    for channels in range(1, 9):
        stream.push_sound(np.zeros((80, channels)), 8000, 1 + channels / 100)


def test_track_faces_takes_a_picture_or_a_stack(talk, tmp_path):
    cv2.imwrite(str(photo := tmp_path / "photo.png"), talk.frames[0, ..., ::-1])
    np.testing.assert_array_equal(
        liptrace.track_faces(talk.frames[0])[0].landmarks, liptrace.track_faces(photo)[0].landmarks
    )
    (track,) = liptrace.track_faces(talk.frames[:12], frame_rate_hz=30, output=tmp_path / "a.npz")
    np.testing.assert_allclose(track.times, np.arange(12) / 30)
    assert len(liptrace.load(tmp_path / "a.npz")[0]) == 12
    assert len(liptrace.track_faces(list(talk.frames[:12]))[0]) == 12
    for wrong in (talk.frames[:3, ..., 0], talk.frames[:3] / 255, talk.frames[:0], None):
        with pytest.raises(liptrace.UsageError, match=r"\(n, height, width, 3\)"):
            liptrace.track_faces(wrong)


def test_lips_that_match_nothing_stop_speaking(data):
    paths = sorted((data / "av/dev/voxceleb2").iterdir())
    clip, other = read_square(paths[0], 160), read_square(paths[-1], 160)
    dubbed = replace(clip, sound=np.resize(other.sound, len(clip.sound)))
    speaking = [face.speaking for faces in pushed(liptrace.Stream(), dubbed) for face in faces]
    assert np.mean(speaking[4 * 25 :]) < 0.3


def test_estimate_lips_takes_samples_or_an_open_file(talk, tmp_path):
    sound = write_clip(tmp_path / "talk.wav", talk.between(0, 3))
    rate_hz, samples = wavfile.read(sound)
    cues = liptrace.estimate_lips(sound).cues
    assert len(cues) > 5
    assert liptrace.estimate_lips(samples, rate_hz).cues == cues
    assert liptrace.estimate_lips(np.column_stack([samples] * 2) / 32768, rate_hz).cues == cues
    with sound.open("rb") as file:
        assert liptrace.estimate_lips(file).cues == cues
    for arguments in ((samples,), (sound, rate_hz), (samples[None], rate_hz), (samples[:0], 8000)):
        with pytest.raises(liptrace.UsageError, match="samples"):
            liptrace.estimate_lips(*arguments)
