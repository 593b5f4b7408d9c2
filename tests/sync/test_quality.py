"""The score's arithmetic, on embeddings whose covariance is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

from liptrace.core.offsets import OffsetCurve
from liptrace.core.weights import calibration
from liptrace.sync.embedding import SoundEmbedding
from liptrace.sync.quality import TOLERANCE_LAGS, score_cells, towers_digest
from liptrace.sync.signals import HopSeries

WIDTH, SIGMA_HOPS = 24, 2.0
# The share of a Gaussian peak's height that is left after the tolerance has widened it.
KEPT = (1 + TOLERANCE_LAGS**2 / (2 * SIGMA_HOPS**2)) ** -0.5


def wave(rng, hops):
    values = gaussian_filter1d(rng.normal(size=(hops, WIDTH)), SIGMA_HOPS, axis=0)
    return values / values.std() * np.sqrt(calibration("score")["typical"] / KEPT / WIDTH)


def score(lips, sound, speech=1.0, expected_ms=0):
    def series(values):
        return HopSeries(0, np.pad(values, ((0, 0), (0, 1)), constant_values=1).astype(np.float32))

    heard = HopSeries(0, np.zeros((len(sound), 1)) + np.reshape(speech, (-1, 1)))
    embedding = SoundEmbedding(series(sound), heard, heard, heard)
    return score_cells([series(lips)], embedding, OffsetCurve.constant(expected_ms))


@given(st.floats(0.3, 2), st.integers(-15, 15), st.integers(0, 99))
def test_the_score_is_the_share_that_follows_the_sound_at_any_lag(share, lag, seed):
    rng = np.random.default_rng(seed)
    sound = wave(rng, 7000)
    lips = share * np.roll(sound, lag, axis=0) + wave(rng, 7000) + 3
    assert score(lips, sound - 1).mean == pytest.approx(share, abs=0.04, rel=0.04)


@pytest.mark.parametrize("hops", [75, 200, 1000])
def test_the_search_for_a_lag_gives_no_credit_for_luck(hops):
    rng = np.random.default_rng(0)
    scores = [score(wave(rng, hops), wave(rng, hops)).mean for _ in range(100)]
    assert abs(np.mean(scores)) < 0.02


def test_a_large_offset_counts_only_where_it_is_expected():
    sound = wave(np.random.default_rng(0), 2000)
    lips = np.roll(sound, 60, axis=0)
    assert abs(score(lips, sound).mean) < 0.1
    assert score(lips, sound, expected_ms=1200).mean == pytest.approx(1, abs=0.1)


def test_only_speech_counts():
    rng = np.random.default_rng(0)
    sound, is_speech = wave(rng, 2000), np.arange(2000) < 1000
    scored = score(np.where(is_speech[:, None], sound, wave(rng, 2000)), sound, is_speech)
    assert (scored.speech_s.sum(), scored.mean) == pytest.approx((20, 1), abs=0.1)
    assert not len(score(sound, sound, 0).cells)


def test_the_scale_was_fitted_for_these_towers():
    assert calibration("score")["towers"] == towers_digest(), "run training.fit_score"
