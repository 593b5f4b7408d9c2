"""Cuts and verdicts, on surveys whose answer is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.core.clock import Sound
from liptrace.core.offsets import OffsetCurve, Segment
from liptrace.core.track import Track
from liptrace.corpus.clip import make_clip
from liptrace.corpus.cutting import plan_cuts
from liptrace.corpus.doubts import without_doubts
from liptrace.corpus.gaps import gap_rows
from liptrace.corpus.rows import why_rejected
from liptrace.corpus.settings import ClipSettings, Filters
from liptrace.corpus.subtitles import CONTINUED
from liptrace.corpus.survey import MeasuredSync, SpeakerTrack, Survey, rejoined
from liptrace.corpus.transcripts import Transcript
from liptrace.formats.textgrid import Interval
from liptrace.media.clips import WholeSound
from testkit.corpus_outputs import read_wav
from tests.corpus.test_geometry import wandering_face

TIMES = np.arange(500) / 25
ANY_POSE = Filters(min_face_px=0, max_yaw_deg=180, max_pitch_deg=180)
UNTIMED = Transcript("all of it")


def face(start_s, end_s, speaking=((0, 20),), x=0):
    first, stop = round(start_s * 25), round(end_s * 25)
    times = TIMES[first:stop]
    landmarks = np.repeat(wandering_face(0, 1) + np.array([x, 0]), len(times), axis=0)
    speaks = np.zeros(len(times)) + sum((times >= a) & (times < b) for a, b in speaking)
    return SpeakerTrack(
        Track(first + x, times, landmarks, speaks * 0 + 1, first_frame=first), speaks, speaks
    )


def survey(*faces, cuts=(), curve=None, quiet_s=0, voice=(0, 20), two_voices=(0, 0), dubbed=(0, 0)):
    cuts = np.array(cuts, int)
    sync = MeasuredSync(curve or OffsetCurve.constant(0), 0.0, 20.0, 0.99)
    joined = rejoined(faces, TIMES, 0.04, cuts)
    has_face = np.isin(TIMES, np.concatenate([[], *(face.track.times for face in faces)]))
    heard = (1.0 * (start_s <= TIMES) * (end_s > TIMES) for start_s, end_s in (voice, two_voices))
    loudness = abs(TIMES - quiet_s)
    is_dubbed = (dubbed[0] <= TIMES) & (dubbed[1] > TIMES)
    return Survey(
        TIMES, 0.04, joined, has_face, cuts, *heard, loudness, is_dubbed, sync, (0, 20), None
    )


def rows(found, transcript=None, **settings):
    settings = ClipSettings(**settings)
    cuts = plan_cuts(found, transcript, settings)
    return [make_clip(found, cut, (640, 480), settings).row for cut in cuts]


def spans(*arguments, **settings):
    found = rows(*arguments, **settings)
    return [(row["start_s"], round(row["start_s"] + row["duration_s"], 2)) for row in found]


def timed(*entries, is_aligned=False):
    return Transcript(None, tuple(Interval("", *entry) for entry in entries), is_aligned)


def test_cuts_at_long_pauses_with_a_margin():
    assert spans(survey(face(0, 20, [(1, 3), (3.4, 5), (7, 9)]))) == [(0.8, 5.2), (6.8, 9.2)]


def test_what_no_clip_covers_has_a_row_with_its_reason():
    hidden = face(2, 18, [(6, 9)])
    hidden.track.landmarks[-50:, 48:] = np.nan
    found = survey(hidden, voice=(6, 14))
    assert [tuple(row.values()) for row in gap_rows(found, rows(found), is_transcribed=False)] == [
        (0, 2, "no face"),
        (2, 3.8, "no speech"),
        (9.2, 6.8, "not the speaker"),
        (16, 2, "mouth hidden"),
        (18, 2, "no face"),
    ]


def test_a_second_voice_off_screen_is_cut_out():
    drowned = replace(face(0, 12), scores=np.full(300, 0.4))
    found = rows(survey(drowned, two_voices=(4, 8)))
    assert [why_rejected(row, ANY_POSE) for row in found] == [None, "others speak", None]
    # Its ends are uncertain, so it costs about half a second on each side.
    assert [row["start_s"] for row in found] == pytest.approx([0, 3.5, 8.5], abs=0.2)


@pytest.mark.parametrize(
    ("two_voices", "score"),
    [(0.8, 0.5), (abs(TIMES - 10) < 0.15, 0.5), (1, 1.1)],
    ids=["echo", "a moment", "crowd"],
)
def test_one_voice_that_seems_two_is_kept(two_voices, score):
    shown = replace(face(0, 12), scores=np.full(300, score))
    found = replace(survey(shown, voice=(0, 12)), two_voices=two_voices * np.ones(len(TIMES)))
    assert [why_rejected(row, ANY_POSE) for row in rows(found)] == [None]


def test_voices_that_overlap_only_in_bursts_are_crosstalk_from_the_first_to_the_last():
    bursts = 0.99 * ((TIMES % 2 < 0.6) & (TIMES >= 4) & (TIMES < 13))
    shown = replace(face(0, 16), scores=1.3 - 0.7 * bursts[:400])
    found = rows(replace(survey(shown), two_voices=bursts))
    assert [why_rejected(row, ANY_POSE) for row in found] == [None, "others speak", None]
    assert [row["start_s"] for row in found] == pytest.approx([0, 3.5, 13.1], abs=0.2)


def test_answers_to_an_interviewer_off_screen_are_no_crosstalk():
    found = rows(survey(face(0, 20, [(6, 8), (14, 16)])))
    assert [why_rejected(row, ANY_POSE) for row in found] == [None, None]


def test_a_second_of_poor_scores_is_no_reason_for_doubt():
    mumbled = replace(face(0, 20), scores=np.where(abs(TIMES - 10) < 0.5, 0.25, 1))
    assert not without_doubts([mumbled], TIMES, [])[1].any()


def test_a_dubbed_stretch_is_cut_out_with_no_margin_into_it():
    found = survey(face(0, 20, [(0, 8), (12, 20)]), dubbed=(8, 12))
    assert spans(found) == [(0, 8), (12, 20)]
    (gap,) = gap_rows(found, rows(found), is_transcribed=False)
    assert tuple(gap.values()) == (8, 4, "sound mismatched")


def test_speech_that_scores_like_anothers_is_left_out_but_a_listener_costs_nothing():
    noise = np.repeat(np.random.default_rng(0).normal(0, 0.4, 100), 5)
    own, none = replace(face(0, 20), scores=1 + noise), replace(face(0, 20, x=300), scores=noise)
    (speaker, listener), is_mismatched = without_doubts([own, none], TIMES, [])
    assert (speaker.speaking.min(), is_mismatched.any()) == (1, False)
    assert listener.speaking.mean() < 0.1
    dubbed = replace(own, scores=noise + (abs(TIMES - 10) > 1.5))
    _, is_mismatched = without_doubts([dubbed], TIMES, [])
    assert TIMES[is_mismatched][[0, -1]] == pytest.approx([8.2, 11.8], abs=0.35)


def test_a_clip_keeps_clear_of_the_turn_of_a_caller_who_is_late():
    curve = OffsetCurve((Segment(0, 10, -200), Segment(10, 20, 0)))
    found = survey(face(0, 20, [(0, 10)]), face(0, 20, [(10, 20)], x=300), curve=curve)
    clips = [(row["start_s"], row["duration_s"], row["shift_ms"]) for row in rows(found)]
    # The first voice is heard until 10.2 s.
    assert clips == [(0, 9.6, -200), (10.4, 9.6, 0)]


@pytest.mark.parametrize(
    ("score", "least", "reason"),
    [(0.4, 0.5, "low score"), (0.6, 0.5, None), (np.nan, 0.5, "low score"), (-0.1, 0, None)],
)
def test_a_clip_has_the_score_of_its_own_frames(score, least, reason):
    shown = replace(face(0, 20, [(12, 18)]), scores=np.where(TIMES > 10, score, 9))
    (row,) = rows(survey(shown))
    assert row.get("score", np.nan) == pytest.approx(score, nan_ok=True)
    assert why_rejected(row, replace(ANY_POSE, min_score=least)) == reason


def test_rolling_captions_are_not_cut_at_every_line():
    lines = Interval("subtitles", "a", 1, 3), Interval(CONTINUED, "b", 3, 5)
    assert spans(survey(face(0, 20)), Transcript(None, lines)) == [(1, 5)]


def test_cuts_long_speech_where_it_is_quietest():
    assert spans(survey(face(0, 20), quiet_s=9)) == [(0, 9), (9, 20)]


def test_a_gap_splits_only_beyond_a_fifth_of_a_second():
    assert spans(survey(face(0, 4), face(4.2, 8))) == [(0, 8)]
    assert spans(survey(face(0, 4), face(4.24, 8))) == [(0, 4), (4.24, 8)]


def test_no_gap_is_bridged_across_a_cut_or_to_another_face():
    assert len(spans(survey(face(0, 4), face(4.08, 8), cuts=[101]))) == 2
    assert len(spans(survey(face(0, 4), face(4.08, 8, x=300)))) == 2


@pytest.mark.parametrize(
    ("found", "reason"),
    [
        (survey(face(0, 4), face(4.2, 20)), None),
        (survey(face(0, 4), face(4.24, 20)), "face lost"),
        (survey(face(0, 19)), "face lost"),
        (survey(face(0, 4), face(4, 20), cuts=[100]), "shot change"),
        (survey(face(0, 20, [(0, 5)])), "not the speaker"),
        (survey(face(0, 20), face(0, 20, x=300)), "others speak"),
        (survey(face(0, 20, [(0, 18)]), face(0, 20, [(18, 20)], x=300)), "not the speaker"),
        (survey(face(0, 20), dubbed=(9, 11)), "sound mismatched"),
        (survey(face(0, 20), curve=OffsetCurve.constant(900)), "sound missing"),
    ],
)
def test_an_untimed_transcript_is_never_cut(found, reason):
    (row,) = rows(found, UNTIMED)
    assert (row["frames"], row["text"], why_rejected(row, ANY_POSE)) == (500, "all of it", reason)
    assert why_rejected(row, None) is None


def test_only_av_hubert_keeps_a_faceless_recording_and_only_unfiltered():
    (whole,), (none,) = (rows(survey(), UNTIMED, preset=p) for p in ("av-hubert", "auto-avsr"))
    assert [why_rejected(whole, None), why_rejected(whole, ANY_POSE)] == [None, "no face"]
    assert why_rejected(none, None) == "no face"


def test_the_speaker_is_shown_and_crosstalk_is_cut_out():
    found = survey(face(0, 20, [(0, 8)]), face(0, 20, [(6, 12)], x=300))
    kept = [row for row in rows(found) if not why_rejected(row, ANY_POSE)]
    assert [(row["start_s"], row["duration_s"]) for row in kept] == [(0, 6), (8, 4.2)]
    cuts = plan_cuts(found, timed(("left", 1, 3), ("right", 9, 11)), ClipSettings())
    left, right = (make_clip(found, cut, (640, 480), ClipSettings()).track for cut in cuts)
    assert np.allclose(right.landmarks - left.landmarks, (300, 0))


def test_subtitles_keep_their_own_text_and_overlaps_stay_together():
    entries = timed(("one", 1, 3), ("two", 3, 5), ("three", 4, 7), ("late", 19, 22), ("no", 30, 32))
    found = rows(survey(face(0, 20)), entries)
    assert [(row["text"], row["start_s"], why_rejected(row, ANY_POSE)) for row in found] == [
        ("one", 1, None),
        ("two three", 3, None),
        ("late", 19, "face lost"),
        ("no", 30, "outside the recording"),
    ]


def test_words_are_grouped_and_a_word_across_a_cut_costs_only_itself():
    words = timed(*((str(n), n / 2, n / 2 + 0.4) for n in range(2, 14)), is_aligned=True)
    found = rows(survey(face(0, 4.2), face(4.2, 20), cuts=[105]), words)
    assert [(row["text"], why_rejected(row, ANY_POSE)) for row in found] == [
        ("2 3 4 5 6 7", None),
        ("8", "shot change"),
        ("9 10 11 12 13", None),
    ]


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0.05, 0.9)), min_size=1, max_size=20))
def test_every_word_is_in_one_clip_that_spans_it(steps):
    edges = np.cumsum(steps).reshape(-1, 2)
    words = timed(*((str(n), *edge) for n, edge in enumerate(edges)), is_aligned=True)
    cuts = plan_cuts(survey(face(0, 20)), words, ClipSettings(longest_s=3))
    assert " ".join(cut.text for cut in cuts) == " ".join(map(str, range(len(edges))))
    for cut in cuts:
        own = edges[list(map(int, cut.text.split()))]
        assert cut.start_s <= own.min() <= own.max() <= cut.end_s <= cut.start_s + 3 + 1e-9


@pytest.mark.parametrize(
    ("offset_ms", "sync", "shift_ms"), [(19, 1, 0), (200, 1, 200), (200, 0, 0)]
)
def test_sound_and_subtitles_move_only_if_the_interval_excludes_zero(offset_ms, sync, shift_ms):
    found = survey(face(0, 20), curve=OffsetCurve.constant(offset_ms))
    (row,) = rows(found, timed(("one", 1, 3)), sync=bool(sync))
    assert (row["offset_ms"], row["shift_ms"]) == (offset_ms, shift_ms)
    assert row["start_s"] == 1 + shift_ms / 1000


def test_a_step_in_the_sync_is_a_cut():
    curve = OffsetCurve((Segment(0, 10, 0), Segment(10, 20, -120)))
    assert [row["shift_ms"] for row in rows(survey(face(0, 20), curve=curve))] == [0, -120]


@pytest.mark.parametrize("drift_ms_per_s", [0, 10])
def test_sound_follows_the_curve_to_the_last_sample(tmp_path, drift_ms_per_s):
    sound = WholeSound()
    sound.push(Sound(8000, np.sin(np.arange(8000, 320_000) / 50).astype(np.float32) / 2))
    curve = OffsetCurve((Segment(0, 20, 100),), drift_ms_per_s)
    sound.write(tmp_path / "a.wav", 12.0, 64_000, curve)
    heard_s = curve.sound_times_s(12 + np.arange(64_000) / 16_000)
    assert np.abs(read_wav(tmp_path / "a.wav") - np.sin(heard_s * 320) / 2).max() < 0.02
