import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from liptrace.core.errors import UsageError
from liptrace.correlate.cca import CCA
from tests.correlate.test_canonical import principal_cosines, related


@parametrize_with_checks([CCA()])
def test_follows_scikit_learns_conventions(estimator, check):
    check(estimator)


def test_variates_have_the_stated_correlations():
    x, y = related(0)
    model = CCA(n_components=2).fit(x, y)
    assert model.correlations_ == pytest.approx(principal_cosines(x, y)[:2], abs=1e-10)
    u, v = model.transform(x), model.transform_y(y)
    assert np.diag(np.corrcoef(u.T, v.T), 2) == pytest.approx(model.correlations_)


def test_partial_fits_equal_one_fit_and_skip_missing_rows():
    x, y = related(1)
    whole, model = CCA().fit(x[:-1], y[:-1]), CCA()
    y[-1, 0] = np.nan
    for rows in np.split(np.arange(len(x)), [1, 100]):
        model.partial_fit(x[rows], y[rows])
    np.testing.assert_allclose(model.x_weights_, whole.x_weights_, atol=1e-9)


def test_works_in_a_pipeline():
    x, y = related(2)
    predicted = make_pipeline(CCA(), LinearRegression()).fit(x, y).predict(x)
    np.testing.assert_allclose(predicted, LinearRegression().fit(x, y).predict(x), atol=1e-9)


def test_too_many_components_are_refused():
    with pytest.raises(UsageError, match="from 1 to 4"):
        CCA(n_components=5).fit(*related(0))
