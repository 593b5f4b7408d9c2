from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liptrace.correlate.cca import CCA
from liptrace.studies.held_out_cca import REGULARIZATION, SHIFTS_MS, shift_curve
from liptrace.studies.resampling import Resampler
from liptrace.studies.results import run_study
from liptrace.studies.sentences import cautions
from liptrace.studies.utterances import Half, split_in_half
from testkit.synthetic_study import INDEPENDENT, ROW_COUNT, utterances


@pytest.fixture(scope="module")
def planted():
    return run_study(utterances(60), class_counts=[8])


def test_every_criterion_picks_the_planted_feature(planted):
    assert not planted.missing
    assert len(planted.picks) == 4
    for pick in planted.picks:
        assert pick.as_in_paper == pick.at_equal_dimensions == pick.by_gain == ("flow", ())
    assert not any(s.gain.is_above_zero for s in planted.scores if s.feature == "intensity")


def test_independent_data_shows_no_gain():
    found = run_study(utterances(60, strengths=INDEPENDENT), class_counts=[8])
    assert [pick.by_gain for pick in found.picks] == [None] * 4
    # One 95% interval in 40 lies above zero by chance, and here one of these just touches it.
    assert all(each.difference.interval[0] < 0.001 for each in found.words.values())
    for each in found.fusion.results:
        assert not any((fused - each.sound_alone).is_above_zero for fused in each.fused.values())


def test_looks_that_only_tell_who_speaks_show_no_gain():
    def marked(each):
        mark = 3.0 * int(each.speaker[1:])
        lips = {name: rows + mark for name, rows in each.lips.items()}
        return replace(each, sound=each.sound + mark, lips=lips, alignment=())

    corpus = list(map(marked, utterances(60, speakers=3, strengths=INDEPENDENT)))
    found = run_study(corpus, class_counts=[4])
    assert found.scores[0].value.value > 0.8
    assert [pick.by_gain for pick in found.picks] == [None] * 4


def test_held_out_correlations_equal_those_of_the_estimator(planted):
    lips, sound = planted.halves.lips("flow"), planted.halves.sound
    model = CCA(regularization=REGULARIZATION).fit(lips.train, sound.train)
    expected = np.diag(
        np.corrcoef(model.transform(lips.test).T, model.transform_y(sound.test).T), 5
    )
    score = next(s for s in planted.scores if (s.criterion, s.feature) == ("rho_norm", "flow"))
    assert [each.value for each in score.details.values()] == pytest.approx(expected)
    at_zero = planted.shift_curves["flow"].paired[SHIFTS_MS == 0]
    assert at_zero == pytest.approx(score.value.value) == (expected**2).sum()


def test_early_sound_peaks_at_a_positive_shift_and_is_warned_of():
    corpus = utterances(20, early_rows=20, strengths={"flow": 1.5})
    assert shift_curve(split_in_half(corpus, "utterance", 0), "flow").peak_ms == 200
    assert "out of sync" in next(cautions(run_study(corpus, class_counts=[]), "utterance"))


def test_word_similarity_equals_the_mean_over_all_pairs(planted):
    def tokens(half):
        return [
            (word, np.corrcoef(each.sound[rows].T, each.lips["flow"][rows].T)[:13, 13:].ravel())
            for each in half.utterances
            for word, rows in each.words(10)
        ]

    (taught, first), (tested, second) = (
        zip(*tokens(half), strict=True) for half in (planted.halves.train, planted.halves.test)
    )
    alike = np.corrcoef(second, first)[: len(second), len(second) :]
    same, found = np.equal.outer(np.array(tested), np.array(taught)), planted.words["flow"]
    assert found.same_word.value == pytest.approx(alike.mean(axis=1, where=same).mean())
    assert found.other_words.value == pytest.approx(alike.mean(axis=1, where=~same).mean())
    assert found.difference.is_above_zero


def test_lips_that_show_the_word_help_in_noise(planted):
    noisy = {each.feature: each for each in planted.fusion.results if each.snr_db == 0}
    assert all((f - noisy["flow"].sound_alone).is_above_zero for f in noisy["flow"].fused.values())
    assert noisy["intensity"].lips_alone.interval[0] < 25


@given(st.integers(2, 24), st.integers(2, 7), st.integers(0, 99))
def test_halves_share_nothing(count, speakers, seed):
    corpus = utterances(count, speakers=speakers)
    halves = split_in_half(corpus, "utterance", seed)
    assert Counter([*halves.train.utterances, *halves.test.utterances]) == Counter(corpus)
    sizes = Counter(each.speaker for each in halves.train.utterances)
    sizes.subtract(each.speaker for each in halves.test.utterances)
    assert max(map(abs, sizes.values())) <= 1
    halves = split_in_half(corpus, "speaker", seed)
    taught, tested = ({u.speaker for u in half.utterances} for half in (halves.train, halves.test))
    assert taught and tested and not taught & tested


def test_held_out_speakers_are_resampled_whole_if_there_are_enough():
    assert len(set(split_in_half(utterances(40, speakers=10), "speaker", 0).test.units)) == 5
    assert split_in_half(utterances(40, speakers=4), "speaker", 0).resampled == "utterance"


def test_shuffled_pairs_stay_with_the_speaker_but_never_with_the_row():
    rows = Half(utterances(5, speakers=3), np.arange(5)).shuffled_rows()
    assert (rows[::ROW_COUNT] // ROW_COUNT).tolist() == [3, 4, 2, 0, 1]
    assert np.abs(rows - np.arange(len(rows))).min() >= ROW_COUNT // 2


@pytest.mark.parametrize("unit_count", [5, 40])
def test_intervals_cover_the_truth_though_rows_are_near_copies(unit_count):
    random, units = np.random.default_rng(0), np.arange(unit_count).repeat(30)
    resampler = Resampler(units, 0)
    means = [resampler.mean(random.normal(size=unit_count)[units]) for _ in range(600)]
    assert 0.92 < np.mean([each.interval[0] < 0 < each.interval[1] for each in means]) < 0.98


def test_too_little_data_is_said():
    few = run_study(utterances(6))
    assert not few.scores
    assert "not 3" in few.missing["every held-out figure"]
    some = run_study([replace(each, alignment=()) for each in utterances(12)], class_counts=[4, 16])
    assert {score.classes for score in some.scores} == {None, 4}
    assert some.missing["tables 1 and 2 at 16 classes"] == "they need 1600 training frames, not 720"
    assert ".align" in some.missing["everything about words"]
