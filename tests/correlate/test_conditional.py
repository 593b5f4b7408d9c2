import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from liptrace.core.archive import Archive, write_archive
from liptrace.core.errors import InputError, UsageError
from liptrace.correlate.conditional import ConditionalModel
from testkit.known_statistics import CENTROIDS, MEANS, WEIGHTS, planted, recovered
from tests.correlate.test_canonical import related, seeds


@parametrize_with_checks([ConditionalModel(4), ConditionalModel(4, covariance="diagonal")])
def test_follows_scikit_learns_conventions(estimator, check):
    check(estimator)


def test_recovers_planted_mixtures():
    model = ConditionalModel(3, 2).fit(*planted(0)[:2])
    centroids, weights, means = recovered(model)
    np.testing.assert_allclose(centroids, CENTROIDS, atol=0.2)
    np.testing.assert_allclose(weights, np.tile(WEIGHTS, (3, 1)), atol=0.03)
    np.testing.assert_allclose(means, MEANS, atol=0.12)
    x, y, classes, truth = planted(1)
    assert model.log_rho(x, y) / len(x) == pytest.approx(truth.mean(), abs=0.02)
    assert np.mean(np.abs(model.predict(x) - CENTROIDS[classes]).max(axis=1) < 1) > 0.99
    assert model.distortion(x, y) == np.linalg.norm(model.predict(x) - y, axis=1).mean()


def test_fits_as_well_as_scikit_learns_mixture():
    x, fresh = planted(0)[0], planted(1)[0]
    ours = ConditionalModel(1, 6).fit(x, np.zeros(len(x))).score(fresh, np.zeros(len(x)))
    assert ours > GaussianMixture(6, random_state=0).fit(x).score(fresh) - 0.03


@given(seeds, st.integers(1, 5), st.sampled_from(["full", "diagonal"]))
def test_densities_equal_scipys_in_the_units_of_x(seed, width, covariance):
    x, y = related(seed, widths=(width, 2))
    x *= 10.0 ** np.random.default_rng(seed).uniform(-1, 1, width)
    model = ConditionalModel(2, 2, covariance).fit(x, y)
    mixtures, back = model.mixtures_, np.linalg.inv(model.x_whitener_)
    for label, found in enumerate(model.log_densities(x).T):
        spreads = mixtures.covariances[label]
        each = [
            multivariate_normal(mean @ back + model.x_mean_, back.T @ spread @ back).logpdf(x)
            for mean, spread in zip(
                mixtures.means[label],
                map(np.diag, spreads) if covariance == "diagonal" else spreads,
                strict=True,
            )
        ]
        expected = logsumexp(each, b=mixtures.weights[label][:, None], axis=0)
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_empty_classes_are_dropped_and_a_class_of_one_row_stays_broad():
    x, _ = related(0)
    y = np.r_[np.zeros(150), np.ones(149), 50.0]
    model = ConditionalModel(16).fit(x, y)
    assert sorted(model.class_counts_) == [1, 149, 150]
    assert model.log_densities(x).min() > -40
    assert model.predict(x).shape == (300,)


def test_repeated_constant_and_badly_scaled_columns_change_no_estimate():
    x, y, _, _ = planted(0, 900)
    awkward = np.column_stack([x * [1e-9, 1e9], x.sum(axis=1), np.ones(len(x))])
    plain, padded = (ConditionalModel(3, 1).fit(rows, y).predict(rows) for rows in (x, awkward))
    np.testing.assert_array_equal(plain, padded)


def test_missing_rows_are_left_out_and_estimate_nothing():
    x, y = related(0)
    whole = ConditionalModel(3).fit(x[2:], y[2:])
    x[0, 0] = y[1, 0] = np.nan
    model = ConditionalModel(3).fit(x, y)
    assert model.log_rho(x, y) == pytest.approx(whole.log_rho(x[2:], y[2:]))
    assert model.distortion(x, y) == pytest.approx(whole.distortion(x[2:], y[2:]))
    assert np.isnan(model.predict(x)[0]).all()
    assert model.predict_class(x)[0] == model.quantize(y)[1] == -1


def test_works_in_a_pipeline():
    x, y, _, _ = planted(0, 900)
    piped = make_pipeline(StandardScaler(), ConditionalModel(3, 1)).fit(x, y)
    np.testing.assert_array_equal(piped.predict(x), ConditionalModel(3, 1).fit(x, y).predict(x))


def test_a_saved_model_gives_the_same_answers(tmp_path):
    x, y = related(0)
    x = pandas.DataFrame(x, columns=list("abcd"))
    model = ConditionalModel(3, covariance="diagonal").fit(x, y)
    model.save(tmp_path / "model.npz")
    loaded = ConditionalModel.load(tmp_path / "model.npz")
    assert loaded.get_params() == model.get_params()
    assert loaded.log_rho(x, y) == model.log_rho(x, y)
    np.testing.assert_array_equal(loaded.predict(x), model.predict(x))


@pytest.mark.parametrize(
    ("kind", "why"), [("tracks", "holds tracks"), ("conditional_model", "dam")]
)
def test_another_file_is_refused(tmp_path, kind, why):
    write_archive(tmp_path / "other.npz", Archive(kind, {}, {}))
    with pytest.raises(InputError, match=why):
        ConditionalModel.load(tmp_path / "other.npz")


@pytest.mark.parametrize("settings", [{"n_classes": 0}, {"n_components": 1.5}, {"covariance": "x"}])
def test_wrong_settings_are_named(settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        ConditionalModel(**settings).fit(*related(0))
