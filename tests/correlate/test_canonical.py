import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from liptrace.core.errors import UsageError
from liptrace.correlate.canonical import (
    Moments,
    canonical_pairs,
    cross_correlation,
    moments_over_shifts,
    rho_norm_over_shifts,
)
from testkit.known_statistics import principal_cosines

seeds = st.integers(0, 2**32 - 1)


def related(seed, count=300, widths=(4, 6)):
    random = np.random.default_rng(seed)
    shared = random.normal(size=(count, 2))
    return [shared @ random.normal(size=(2, d)) + random.normal(size=(count, d)) for d in widths]


def correlations(x, y, regularization=0.0):
    return canonical_pairs(Moments.of(x, y), regularization=regularization).correlations


@given(seeds, st.integers(1, 13), st.integers(1, 50))
def test_equals_the_principal_angles_whatever_the_units(seed, x_width, y_width):
    x, y = related(seed, widths=(x_width, y_width))
    units = 10.0 ** np.random.default_rng(seed).uniform(-30, 30, x_width)
    found = correlations((x + 1e4) * units, y)
    np.testing.assert_allclose(found, principal_cosines(x, y), atol=1e-8)


def test_repeated_and_constant_columns_add_nothing():
    x, y = related(0, widths=(2, 6))
    padded = np.column_stack([x, x @ [3.0, -2.0], np.full(len(x), 0.1)])
    np.testing.assert_allclose(correlations(padded, y), [*principal_cosines(x, y), 0, 0], atol=1e-8)
    assert not correlations(np.ones_like(x), y).any()


def test_variates_are_white_and_correlate_only_in_pairs():
    x, y = related(1)
    pairs = canonical_pairs(Moments.of(x, y))
    variates = np.hstack([x @ pairs.x_weights, y @ pairs.y_weights])
    expected = np.eye(8) + np.kron([[0, 1], [1, 0]], np.diag(pairs.correlations))
    np.testing.assert_allclose(np.cov(variates.T), expected, atol=1e-10)


def test_regularised_solution_solves_equation_7():
    x, y = related(2)
    c = np.corrcoef(x.T, y.T) + 0.3 * np.eye(10)
    squares = scipy.linalg.eigvalsh(c[:4, 4:] @ np.linalg.solve(c[4:, 4:], c[4:, :4]), c[:4, :4])
    np.testing.assert_allclose(correlations(x, y, 0.3) ** 2, squares[::-1], atol=1e-12)


@given(seeds, st.integers(0, 300))
def test_moments_add_up(seed, cut):
    x, y = related(seed)
    total = Moments.of(x[:cut], y[:cut]) + Moments.of(x[cut:], y[cut:])
    np.testing.assert_allclose(total.scatter / 299, np.cov(x.T, y.T), atol=1e-12)


def test_cross_correlation_skips_missing_rows_and_has_no_answer_for_constants():
    x, y = related(3)
    expected = np.corrcoef(x[1:].T, y[1:].T)[:4, 4:]
    y[0, 2], x[:, 1], expected[1] = np.nan, 7.0, np.nan
    np.testing.assert_allclose(cross_correlation(x, y), expected, atol=1e-12)


@given(
    seeds,
    st.lists(st.integers(-1400, 1400), min_size=1, max_size=6),
    st.sampled_from([0.0, 0.1]),
    st.booleans(),
)
def test_shifted_norms_equal_fresh_fits(seed, shifts, regularization, circular):
    x, y = related(seed, count=1500)
    x = np.column_stack([x * 1e6 + 1e9, x[:, 0] - x[:, 1], np.ones(len(x))])
    x[200:260], y[::17, 1] = np.nan, np.nan
    expected = []
    for shift in shifts:
        source = np.arange(len(y)) - shift
        kept = circular | ((source >= 0) & (source < len(y)))
        expected.append(sum(correlations(x[kept], y[source[kept] % len(y)], regularization) ** 2))
    found = rho_norm_over_shifts(x, y, shifts, regularization=regularization, circular=circular)
    np.testing.assert_allclose(found, expected, atol=1e-8)


def test_a_delayed_copy_peaks_at_a_positive_shift():
    y = np.random.default_rng(0).normal(size=(40_000, 3)).astype(np.float32)
    norms = rho_norm_over_shifts(np.roll(y, 7, axis=0), y, range(-10, 11), regularization=0)
    np.testing.assert_allclose(norms, 3 * (np.arange(-10, 11) == 7), atol=2e-3)


def test_shifts_without_pairs_have_no_answer():
    x, y = related(0)
    assert np.isnan(rho_norm_over_shifts(x, y, [-999, -300, 299, 300], regularization=0)).all()
    assert np.isnan(rho_norm_over_shifts(x * np.nan, y, [0], regularization=0)).all()
    assert np.isnan(rho_norm_over_shifts(x[:0], y[:0], [0], regularization=0)).all()


def test_bad_input_is_refused():
    x, y = related(0)
    with pytest.raises(UsageError, match="must be"):
        Moments.of(x, y[1:])
    with pytest.raises(UsageError, match="2 complete rows"):
        correlations(x[:1], y[:1])
    with pytest.raises(UsageError, match="regularization"):
        correlations(x, y, -1)
    with pytest.raises(UsageError, match="columns"):
        Moments.of(x, y) + Moments.of(y, x)


@given(seeds, st.integers(-40, 40))
def test_moments_at_a_shift_equal_those_of_the_shifted_rows(seed, shift):
    x, y = related(seed)
    x[np.random.default_rng(seed).integers(len(x), size=9)] = np.nan
    x, y = 1e3 * x + 7, y - 2
    found = moments_over_shifts(x, y, np.array([-41, shift, 999]))
    rows = np.arange(max(shift, 0), len(x) + min(shift, 0))
    expected = Moments.of(x[rows], y[rows - shift])
    assert list(found) == [-41, shift]
    assert found[shift].count == expected.count
    np.testing.assert_allclose(found[shift].mean, expected.mean, atol=1e-8)
    np.testing.assert_allclose(found[shift].scatter, expected.scatter, rtol=1e-8, atol=1e-5)
