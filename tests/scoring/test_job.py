"""One video's score, on the synthetic clip and spoilt copies of it."""

import io
import json
from dataclasses import replace

import numpy as np
import pytest

import liptrace
from liptrace.faces.mean_face import MEAN_FACE
from liptrace.scoring.job import score_sync
from liptrace.scoring.reference import lip_distance
from testkit import poor_sync
from testkit.faults import call, replaced_sound
from testkit.programmes import joined
from testkit.recordings import write_clip


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    def scored(clip, *, audio=True, **options):
        path = tmp_path_factory.mktemp("score") / "a.mp4"
        write_clip(path, clip, **({} if audio else {"audio": ()}))
        return score_sync(path, **options)

    return scored


@pytest.fixture(scope="module")
def whole(scored, talk):
    return scored(talk)


def test_the_offset_is_kept_apart_from_the_score(scored, talk, whole):
    late = scored(talk.with_offset(-300))
    assert whole.interval[0] > 0.2
    assert late.score == pytest.approx(whole.score, rel=0.12)
    assert late.offset_ms - whole.offset_ms == pytest.approx(-300, abs=25)


def test_pauses_and_loudness_do_not_count(scored, talk, whole):
    padded = scored(poor_sync.with_silence(replace(talk, sound=talk.sound / 10), 1))
    assert (padded.score, padded.speech_s) == pytest.approx((whole.score, whole.speech_s), rel=0.1)


def test_a_short_clip_scores_as_it_does_played_twice(scored, talk):
    short = talk.between(0, 3)
    assert scored(short).score == pytest.approx(scored(joined([short, short])).score, rel=0.1)


def test_worse_sync_scores_lower(scored, talk, whole):
    assert whole.score > scored(poor_sync.warped(talk, 120)).score + 0.15
    assert abs(scored(poor_sync.dubbed(talk, np.roll(talk.sound, 50_000))).score) < 0.25
    assert abs(scored(poor_sync.frozen(talk)).score) < 0.05


def test_the_worst_moment_is_where_the_sound_is_wrong(scored, talk):
    result = scored(replaced_sound(talk, 3, talk.sound[8000:40_000]))
    assert 2.5 < result.worst[0].start_s < result.worst[0].end_s < 5.5
    assert result.worst[0].score < 0.3 * result.over_time.max()


def test_a_listener_does_not_lower_the_score(scored, talk, whole):
    still = poor_sync.frozen(talk).frames
    result = scored(replace(talk, frames=np.concatenate([still, talk.frames], axis=2)))
    listener, speaker = sorted(result.faces, key=lambda face: face.box)
    assert result.score == speaker.score == pytest.approx(whole.score, rel=0.15)
    assert (round(listener.score, 1), listener.offset_ms) == (0, None)


def test_each_caller_is_scored_in_their_own_turns_at_their_own_offset(scored, talk, whole):
    result = scored(call([(0, talk), (1, talk)], [0, -300]))
    left, right = sorted(result.faces, key=lambda face: face.box)
    assert right.offset_ms - whole.offset_ms == pytest.approx(-300, abs=40)
    assert [left.score, right.score, result.score] == pytest.approx([whole.score] * 3, rel=0.25)


def test_what_cannot_be_scored_says_why(scored, talk):
    short = talk.between(0, 2)
    results = {
        "no_face": scored(replace(short, frames=short.frames * 0)),
        "no_sound": scored(short, audio=False),
        "no_speech": scored(replace(short, sound=short.sound * 0)),
        "too_short": scored(talk.between(1, 1.5)),
    }
    for code, result in results.items():
        data = json.loads(json.dumps(result.to_json(), allow_nan=False))
        assert (data["status"], data["reason_code"]) == ("undetermined", code)
        assert data["score"] is data["interval"] is None


def test_a_reference_is_compared_by_time_and_at_its_own_size(scored, talk, whole):
    other = poor_sync.resized(talk, 300).at_frame_rate(50)
    same, still = (
        scored(c, reference=whole.path).distance for c in (other, poor_sync.frozen(talk))
    )
    assert same.opening_correlation > 0.95
    assert same.lmd_px < still.lmd_px / 2
    assert still.opening_correlation is None


def test_the_landmark_distance_ignores_the_pose_and_measures_the_lips():
    real = np.tile(100 * MEAN_FACE[:, :2], (3, 1, 1))
    real[:, 66, 1] += [0, 5, 10]
    own = real.copy()
    own[:, 48:58, 0] += 4  # Each point is then 2 pixels from its place in the centred mouth.
    turn = 1.7 * np.array([[0.8, 0.6], [-0.6, 0.8]])
    distance = lip_distance(own @ turn + 30, real)
    assert (distance.lmd_px, distance.opening_correlation) == (2, 1)


def test_a_result_is_saved_and_an_open_file_is_read(whole, tmp_path):
    whole.save(tmp_path / "a.json")
    whole.save(tmp_path / "a.csv")
    assert liptrace.load(tmp_path / "a.json")["interval"] == list(whole.interval)
    assert len((tmp_path / "a.csv").read_text().splitlines()) == len(whole.times) + 1
    with io.FileIO(whole.path) as file:
        assert score_sync(file).score == whole.score
