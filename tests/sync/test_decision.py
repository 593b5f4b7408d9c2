"""The sync model's decisions, on embeddings with a planted answer."""

from itertools import pairwise, product

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liptrace.core.offsets import OffsetCurve, Segment
from liptrace.core.track import Track
from liptrace.sync.activity import Cells, FaceSignals, state_probabilities
from liptrace.sync.anchors import locate
from liptrace.sync.coverage import covering
from liptrace.sync.doubling import Copy
from liptrace.sync.embedding import SoundEmbedding
from liptrace.sync.evidence import peak_of
from liptrace.sync.matching import Signals, decide
from liptrace.sync.model import fitted_model
from liptrace.sync.result import SyncResult
from liptrace.sync.signals import HopSeries
from liptrace.sync.spans import Span

MODEL = fitted_model()
NO_COPY = Copy(0.3, np.zeros(1), np.zeros((1, 2)))


def wiggles(rng, count):
    values = cv2.GaussianBlur(rng.normal(size=(count, 12)), (1, 0), 0, sigmaY=1.5)
    return values / values.std() / 12**0.5


def planted(seconds, *offsets_ms_at, seed=0, matches=lambda t, face: t >= 0, sound_s=None):
    """A face for each function of time, side by side. All talk, and are heard where `matches`."""
    rng, times = np.random.default_rng(seed), np.arange(seconds * 50) / 50
    sound, faces = wiggles(rng, (sound_s or seconds) * 50), []
    for index, offset_ms_at in enumerate(offsets_ms_at):
        heard = (times - (offset_ms_at(times) + MODEL.zero_ms) / 1000) * 50
        own = np.transpose([np.interp(heard, range(len(sound)), c, 0, 0) for c in sound.T])
        lips = np.where(matches(times, index)[:, None], own, wiggles(rng, len(times)))
        lips = np.pad(lips + wiggles(rng, len(times)), ((0, 0), (0, 1)), constant_values=1)
        corners = np.tile([[200.0 * index, 0], [200.0 * index + 120, 120]], (len(times) // 2, 1, 1))
        track = Track(index, times[::2], corners, np.ones(len(corners)))
        talking, speed = (HopSeries(0, np.full((len(times), 1), value)) for value in (0.9, 0.3))
        faces.append(FaceSignals(track, HopSeries(0, lips), talking, speed, track.times))
    embedding = HopSeries(0, np.pad(0.35 * sound, ((0, 0), (0, 1)), constant_values=-0.17))
    speech, overlap = (HopSeries(0, np.full((len(sound), 1), value)) for value in (1.0, 0.0))
    heard = SoundEmbedding(embedding, speech, overlap, speech)
    return Signals([face.track for face in faces], faces, heard, NO_COPY, (0, seconds))


def measure(seconds, *offsets_ms_at, max_offset_s=2.0, **options):
    return decide(planted(seconds, *offsets_ms_at, **options), MODEL, max_offset_s).sync


@given(st.floats(-1900, 1900), st.integers(0, 99))
def test_a_constant_offset_is_found_to_a_fraction_of_a_hop(offset_ms, seed):
    result = measure(12, lambda _: offset_ms, seed=seed)
    assert result.kind == "constant"
    assert result.offset_ms == pytest.approx(offset_ms, abs=8)
    assert result.is_confirmed


@pytest.mark.parametrize(("seconds", "drift"), [(120, 42.7), (120, -40), (400, 1), (1200, -0.1)])
def test_drift_is_followed_out_of_the_range(seconds, drift):
    result = measure(seconds, lambda t: 300 + drift * t)
    assert result.kind == "drift"
    ends_ms = result.curve.offset_ms_at(np.array([0, seconds]))
    assert ends_ms == pytest.approx([300, 300 + drift * seconds], abs=15)


@settings(max_examples=12)
@given(st.floats(80, 500), st.floats(-500, -80), st.sampled_from([0, 0, 4, -40]))
def test_steps_are_placed_in_time_and_size(first_ms, second_ms, drift):
    def truth(t):
        return first_ms * (t >= 20) + second_ms * (t >= 45) + drift * t

    result = measure(80, truth)
    assert [segment.start_s for segment in result.segments] == pytest.approx([0, 20, 45], abs=0.5)
    times = np.array([5, 25, 40, 75])
    assert result.curve.offset_ms_at(times) == pytest.approx(truth(times), abs=15)
    assert bool(result.drift_ms_per_s) == bool(drift)


def test_a_step_out_of_the_range_is_found():
    result = measure(60, lambda t: 100 - 6000 * (t >= 35))
    assert [segment.offset_ms for segment in result.segments] == pytest.approx([100, -5900], abs=8)


def test_a_voice_over_adds_no_evidence_and_no_step():
    result = measure(300, lambda _: -240, matches=lambda t, _: (t > 200) & (t < 215))
    assert result.kind == "constant"
    assert result.offset_ms == pytest.approx(-240, abs=8)


@pytest.mark.parametrize("seconds", [3, 30, 600])
def test_unrelated_sound_is_undetermined(seconds):
    assert measure(seconds, lambda _: 0, matches=lambda t, _: t < 0).status == "undetermined"


@pytest.mark.parametrize("offset_ms", [2005, -2200, 5000, -45_000])
def test_beyond_the_range_is_undetermined_until_it_is_widened(offset_ms):
    assert "--max-offset" in measure(100, lambda _: offset_ms).reason
    assert measure(100, lambda _: offset_ms, max_offset_s=60).offset_ms == pytest.approx(
        offset_ms, abs=8
    )


def test_a_clip_is_located_in_a_long_sound():
    assert (
        locate(planted(20, lambda _: -321_000 - MODEL.zero_ms, sound_s=600).evidence(MODEL))
        == -321 * 50
    )


@given(st.floats(2, 8))
def test_a_parabola_s_peak_is_exact(top):
    assert peak_of(-((np.arange(11) - top) ** 2)) == pytest.approx(top)


@pytest.mark.parametrize(
    ("offset_ms", "verdict", "advice"),
    [
        (
            -118,
            "audio is 118 ms late (105 to 131)",
            "move the audio 3 frames earlier; viewers would not notice",
        ),
        (
            50,
            "audio is 50 ms early (37 to 63)",
            "move the audio 1 frame later; viewers would notice",
        ),
        (-5, "audio is in sync (18 ms late to 8 ms early)", None),
    ],
)
def test_the_sign_is_said_in_words(offset_ms, verdict, advice):
    result = SyncResult(None, OffsetCurve((Segment(0, 9, offset_ms),)), 13, frame_rate_hz=25)
    assert (result.verdict(), result.advice()) == (verdict, advice)


@settings(max_examples=8)
@given(st.integers(2, 4), st.floats(150, 500), st.sampled_from([-1, 1]), st.integers(0, 99))
def test_each_person_in_a_call_has_their_own_offset(count, size_ms, sign, seed):
    true_ms = [0] * (count - 1) + [sign * size_ms]
    result = measure(
        12 * count,
        *(lambda _, ms=ms: ms for ms in true_ms),
        seed=seed,
        matches=lambda t, face: t // 4 % count == face,
    )
    assert [face.offset_ms for face in result.faces] == pytest.approx(true_ms, abs=15)
    middles_s = np.arange(2, 12 * count, 4)
    assert result.curve.offset_ms_at(middles_s) == pytest.approx(true_ms * 3, abs=15)
    assert (result.kind, result.passes(80), result.is_in_sync) == ("steps", False, False)
    assert not result.mismatched


def test_people_who_agree_share_one_offset():
    result = measure(60, lambda _: -115, lambda _: -85, matches=lambda t, face: t // 5 % 2 == face)
    assert result.kind == "constant"
    assert result.faces[0].offset_ms == result.faces[1].offset_ms == pytest.approx(-100, abs=12)


@pytest.mark.parametrize("true_ms", [(-100, 0), (90, 10), (0, -55)])
def test_nobody_is_pooled_far_from_their_own_offset(true_ms):
    offsets = (lambda _, ms=ms: ms for ms in true_ms)
    result = measure(32, *offsets, matches=lambda t, face: t // 4 % 2 == face)
    assert [face.offset_ms for face in result.faces] == pytest.approx(true_ms, abs=35)


def test_an_offset_that_vouches_for_no_speech_does_not_pass():
    curve = OffsetCurve((Segment(0, 9, 0),))
    assert SyncResult(None, curve, 24, verified_share=0.0).passes(45) is None


def test_a_call_is_described_by_its_people():
    result = measure(24, lambda _: 0, lambda _: -210, matches=lambda t, face: t // 4 % 2 == face)
    assert result.verdict().startswith(
        "the person on the left is in sync; the person on the right is 2"
    )


def test_a_dubbed_stretch_is_never_in_sync():
    result = measure(90, lambda _: 0, matches=lambda t, _: (t < 72) | (t > 87))
    (span,) = result.mismatched
    assert (span.start_s, span.end_s) == pytest.approx((72, 87), abs=1)
    assert (result.kind, result.is_in_sync, result.passes(500)) == ("constant", False, False)
    assert result.verified_share == pytest.approx(75 / 90, abs=0.02)
    assert "does not match the lips" in result.verdict()


def test_a_crowd_of_moving_faces_invents_nothing():
    result = measure(20, *[lambda _: 120] * 49, matches=lambda t, face: (t >= 0) & (face == 7))
    assert (result.kind, result.offset_ms) == ("constant", pytest.approx(120, abs=10))
    assert result.faces[7].offset_ms == result.offset_ms


@given(st.lists(st.tuples(st.floats(0, 9), st.floats(0.1, 4)), max_size=5), st.integers(0, 99))
def test_the_spans_cover_the_picture(turns, seed):
    own = [
        Span(a, min(a + length, 10), "matched", face, 0) for face, (a, length) in enumerate(turns)
    ]
    speech = HopSeries(0, np.random.default_rng(seed).random((10, 1)).repeat(50, axis=0))
    spans, _ = covering(own, speech, None, (0, 10))
    reached_s = np.maximum.accumulate([span.end_s for span in spans])
    assert (spans[0].start_s, reached_s[-1]) == (0, 10)
    assert all(span.start_s <= end_s for span, end_s in zip(spans[1:], reached_s, strict=False))
    assert sum(span.is_matched for span in spans) == len(own)


@given(st.integers(1, 6), st.integers(0, 99))
def test_state_probabilities_equal_a_sum_over_all_paths(count, seed):
    log_odds, expected = np.random.default_rng(seed).normal(0, 3, (count, 3)), np.zeros((count, 3))
    for path in product(range(3), repeat=count):
        moves = sum(MODEL.state_transitions[a][b] for a, b in pairwise(path))
        expected[range(count), path] += np.exp(log_odds[range(count), path].sum() + moves)
    expected /= expected.sum(axis=1, keepdims=True)
    assert state_probabilities(log_odds, MODEL) == pytest.approx(expected)


@pytest.mark.parametrize("late_s", [0.5, 1.2])
def test_a_late_guest_is_spliced_in_the_pause_that_is_heard(late_s):
    """The host answers 0.3 s after the guest's last word is heard, long after it is seen."""
    answer_s = 6 + late_s + 0.3
    signals = planted(
        14,
        lambda _: -1000 * late_s,
        lambda _: 0,
        matches=lambda t, face: t >= answer_s if face else t < 6,
    )
    signals.sound.speech.values[round((6 + late_s) * 50) : round(answer_s * 50)] = 0
    guest, _ = decide(signals, MODEL, 2.0).sync.segments
    assert 6 + late_s <= guest.end_s - guest.offset_ms / 1000 <= answer_s


def test_a_late_face_that_mostly_mouths_is_never_passed_over():
    result = measure(
        40, lambda _: 0, lambda _: -240, matches=lambda t, face: (abs(t - 11) < 2) == face
    )
    assert [face.offset_ms for face in result.faces] == pytest.approx([0, -240], abs=20)
    assert result.passes(80) is False


def test_people_who_share_a_side_are_named_by_their_pixels():
    offsets = (lambda _, ms=ms: ms for ms in (0, 0, 0, -300))
    result = measure(32, *offsets, matches=lambda t, face: t // 4 % 4 == face)
    assert "the person at x=600, y=0 is 3" in result.verdict()


def test_a_run_of_evidence_does_not_reach_into_unheard_talking():
    heard, ones = np.arange(30) < 10, np.ones(30)
    cells = Cells(None, ones, ones, 0.2 * heard + 1e-3, ones, 1.0 * heard, *[ones] * 4)
    assert cells.best_run(ones > 0) == slice(0, 10)


def test_lips_that_talk_in_a_noise_are_unverified_and_not_quiet():
    speech = HopSeries(0, 1.0 * (np.arange(500) < 250)[:, None])
    spans, share = covering([Span(0, 5, "matched", 0, 0)], speech, None, (0, 10), [(5, 10)])
    assert ([span.state for span in spans], share) == (["matched", "unverified"], 0.5)
