"""Cross-correlation and canonical correlation analysis (Sargin et al., sections 3.1 and 3.2).

Everything works on standardised columns, so no column's unit matters. `regularization` is added to
the diagonal of each side's correlation matrix.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from liptrace.core.arrays import Array, Floats
from liptrace.core.errors import UsageError

# A direction with less variance than this, among standardised columns, is rounding noise.
_LEAST_VARIANCE = 1e-12
# Long recordings are widened to float64 a piece at a time.
_CHUNK_ROWS = 8192
# The most neighbouring shifts that one pass of FFTs covers; its memory grows with this.
_SHIFTS_PER_PASS = 1024


@dataclass(frozen=True, eq=False)
class Moments:
    """Of rows [x, y]: their `count`, (dx + dy,) `mean`, and square `scatter` about that mean.

    `a + b` gives the moments of both sets of rows, so a corpus need not fit in memory.
    """

    x_width: int
    count: int
    mean: Floats
    scatter: Floats

    @classmethod
    def of(cls, x: Floats, y: Floats) -> "Moments":
        """The moments of (n, dx) and (n, dy), without rows that miss a value on either side."""
        _check_paired(x, y)
        width = x.shape[1] + y.shape[1]
        total = cls(x.shape[1], 0, np.zeros(width), np.zeros((width, width)))
        for chunk in chunks(len(x)):
            rows = np.concatenate([x[chunk], y[chunk]], axis=1, dtype=np.float64)
            if not np.isfinite(rows).all():
                rows = rows[complete_rows(rows)]
            if len(rows):
                # Measured from one of the rows, a constant column is exactly zero.
                origin = rows[0].copy()
                rows -= origin
                mean = rows.mean(axis=0)
                rows -= mean
                total += cls(x.shape[1], len(rows), origin + mean, rows.T @ rows)
        return total

    @classmethod
    def of_one_side(cls, x: Floats) -> "Moments":
        return cls.of(x, x[:, :0])

    def __add__(self, other: "Moments") -> "Moments":
        if (self.x_width, len(self.mean)) != (other.x_width, len(other.mean)):
            raise UsageError("moments of different numbers of columns cannot be added")
        count = self.count + other.count
        share = other.count / max(count, 1)
        gap = other.mean - self.mean
        scatter = self.scatter + other.scatter + np.outer(gap, gap) * (self.count * share)
        return Moments(self.x_width, count, self.mean + gap * share, scatter)

    def inverse_deviations(self) -> Floats:
        """(dx + dy,): the factor that standardises each column; 0 for a constant one."""
        deviations = np.sqrt(np.diag(self.scatter) / max(self.count - 1, 1))
        varies = deviations > 4 * np.spacing(np.abs(self.mean))
        return 1 / np.where(varies, deviations, np.inf)

    def correlation(self) -> Floats:
        """Equation 6, standardised. A constant column's row and column are 0."""
        factors = self.inverse_deviations()
        return self.scatter / max(self.count - 1, 1) * factors * factors[:, None]


@dataclass(frozen=True, eq=False)
class CanonicalPairs:
    """(k,) descending `correlations`, with (dx, k) `x_weights` and (dy, k) `y_weights`.

    `(x - x_mean) @ x_weights` are the canonical variates: of unit variance when nothing is
    regularised. k is min(dx, dy); pairs beyond the data's rank have correlation and weights 0.
    """

    correlations: Floats
    x_weights: Floats
    y_weights: Floats
    x_mean: Floats
    y_mean: Floats


def canonical_pairs(moments: Moments, *, regularization: float = 0.0) -> CanonicalPairs:
    """Solves equations 7 to 9, as the singular values of the whitened cross-correlation."""
    _check_regularization(regularization)
    if moments.count < 2:
        raise UsageError(f"CCA needs 2 complete rows or more, and got {moments.count} sample(s)")
    x, y = slice(moments.x_width), slice(moments.x_width, None)
    correlation = moments.correlation()
    whiten_x = whitener(correlation[x, x], regularization)
    whiten_y = whitener(correlation[y, y], regularization)
    left, values, right = np.linalg.svd(
        whiten_x.T @ correlation[x, y] @ whiten_y, full_matrices=False
    )
    weights = np.vstack([whiten_x @ left, whiten_y @ right.T])
    # LAPACK's signs are arbitrary: make each pair's largest standardised weight on x positive.
    weights *= np.sign(weights[np.abs(weights[x]).argmax(axis=0), np.arange(len(values))])
    weights *= moments.inverse_deviations()[:, None]
    missing = min(correlation[x, y].shape) - len(values)
    weights = np.pad(weights, ((0, 0), (0, missing)))
    correlations = np.pad(np.minimum(values, 1.0), (0, missing))
    return CanonicalPairs(correlations, weights[x], weights[y], moments.mean[x], moments.mean[y])


def cross_correlation(x: Floats, y: Floats) -> Floats:
    """(dx, dy): the correlation of each column of (n, dx) `x` with each of (n, dy) `y`.

    This is the block of section 3.1's matrix that figure 3 shows. Rows with NaN are left out, and
    a constant column gives NaN.
    """
    correlation = Moments.of(x, y).correlation()
    constant = np.diag(correlation) == 0
    correlation[constant] = correlation[:, constant] = np.nan
    return correlation[: x.shape[1], x.shape[1] :]


def rho_norm_over_shifts(
    x: Floats,
    y: Floats,
    shifts: Sequence[int] | Array,
    *,
    regularization: float,
    circular: bool = False,
) -> Floats:
    """(shifts,): the sum of the squared canonical correlations when x[t] pairs with y[t - shift].

    `x` is (n, dx) and `y` (n, dy). Each value equals that of a fresh fit to the pairs that have no
    NaN, and is NaN where fewer than two are left. `circular` wraps `y` around, as the paper does.
    """
    _check_regularization(regularization)
    distinct, positions = np.unique(np.asarray(shifts, np.int64), return_inverse=True)
    norms = np.full(len(distinct), np.nan)
    for index, x_side, y_side, cross in _paired_at_shifts(x, y, distinct, circular):
        # The trace of equation 7's matrix is the sum of its eigenvalues.
        norms[index] = np.vdot(
            np.linalg.solve(x_side.regularised(regularization), cross),
            np.linalg.solve(y_side.regularised(regularization), cross.T).T,
        )
    return norms[positions]


def moments_over_shifts(x: Floats, y: Floats, shifts: Array) -> dict[int, Moments]:
    """The moments of x[t] with y[t - shift], for each plain shift that leaves two pairs or more."""
    distinct, found = np.unique(shifts), {}
    for index, x_side, y_side, cross in _paired_at_shifts(x, y, distinct, circular=False):
        factors = np.concatenate([x_side.factors, y_side.factors])
        deviations = 1 / np.where(factors > 0, factors, np.inf)
        covariance = np.block([[x_side.covariance(), cross], [cross.T, y_side.covariance()]])
        mean = np.concatenate([x_side.mean(), y_side.mean()]) * deviations
        # Rounding can leave a column that has become constant just below zero.
        np.fill_diagonal(covariance, np.maximum(np.diag(covariance), 0))
        found[int(distinct[index])] = Moments(
            x_side.width,
            x_side.count,
            mean + np.concatenate([x_side.centre, y_side.centre]),
            covariance * x_side.count * np.outer(deviations, deviations),
        )
    return found


def _paired_at_shifts(
    x: Floats, y: Floats, shifts: Array, circular: bool
) -> Iterator[tuple[int, "_Side", "_Side", Floats]]:
    """For each ascending shift with two pairs: its index, the sides, and their cross-covariance."""
    _check_paired(x, y)
    x_side, y_side = _Side(x, circular), _Side(y, circular)
    if not (x_side.complete.any() and y_side.complete.any()):
        return
    for index, products in enumerate(_cross_products(x_side, y_side, shifts)):
        x_side.pair_with(y_side, int(shifts[index]))
        y_side.pair_with(x_side, -int(shifts[index]))
        if x_side.count >= 2:
            cross = products / x_side.count - np.outer(x_side.mean(), y_side.mean())
            yield index, x_side, y_side, cross


class _Side:
    """One of two shifted series, with the moments of the rows that have a partner just now."""

    def __init__(self, values: Floats, circular: bool) -> None:
        self.length, self.width = values.shape
        self.complete = complete_rows(values)
        self._values = values
        self._circular = circular
        overall = Moments.of_one_side(values)
        self.centre, self.factors = overall.mean, overall.inverse_deviations()
        self._paired = self.complete
        self.count = overall.count
        self._sum = np.zeros(self.width)
        self._products = overall.scatter * self.factors * self.factors[:, None]

    def rows(self, indices: Array) -> Floats:
        """Standardised rows; zeros, which add nothing to a sum, for those that do not exist."""
        wrapped = indices % self.length
        rows = self._values[wrapped] - self.centre
        rows[~(self.complete[wrapped] & (self._circular | (wrapped == indices)))] = 0
        rows *= self.factors
        return rows

    def pair_with(self, other: "_Side", shift: int) -> None:
        """Updates the moments for the next shift, in which only rows beside a gap or end change."""
        paired = np.roll(other.complete, shift) & self.complete
        if not self._circular:
            paired[slice(shift) if shift >= 0 else slice(shift, None)] = False
        changed = np.flatnonzero(paired != self._paired)
        for chunk in chunks(len(changed)):
            rows = self.rows(changed[chunk])
            signs = np.where(paired[changed[chunk]], 1.0, -1.0)
            self.count += int(signs.sum())
            self._sum += signs @ rows
            self._products += (rows.T * signs) @ rows
        self._paired = paired

    def mean(self) -> Floats:
        return self._sum / self.count

    def covariance(self) -> Floats:
        mean = self.mean()
        return self._products / self.count - np.outer(mean, mean)

    def regularised(self, regularization: float) -> Floats:
        covariance = self.covariance()
        # The small ridge drops empty directions at a tenth of an eigendecomposition's cost.
        return covariance + np.diag(regularization * np.diag(covariance) + _LEAST_VARIANCE)


def _cross_products(x: _Side, y: _Side, shifts: Array) -> Iterator[Floats]:
    """The (dx, dy) sum over t of x[t] y[t - shift]', for each of the ascending shifts."""
    while len(shifts):
        near, shifts = np.split(shifts, [np.searchsorted(shifts, shifts[0] + _SHIFTS_PER_PASS)])
        spread = int(near[-1] - near[0])
        fft_length = max(256, 1 << (2 * spread).bit_length())
        block_length = fft_length - spread
        starts = np.arange(0, x.length, block_length)
        spectrum = np.zeros((fft_length // 2 + 1, x.width, y.width), np.complex128)
        # Overlap-save, with the blocks summed as spectra so that one inverse FFT serves them all.
        for chunk in chunks(len(starts), 2 * _CHUNK_ROWS // fft_length):
            x_indices = np.arange(block_length)[:, None] + starts[chunk]
            x_blocks = x.rows(x_indices)
            x_blocks[x_indices >= x.length] = 0
            y_blocks = y.rows(np.arange(fft_length)[:, None] + starts[chunk] - near[-1])
            x_spectra = np.fft.rfft(x_blocks, fft_length, axis=0)
            spectrum += x_spectra.conj().mT @ np.fft.rfft(y_blocks, axis=0)
        yield from np.fft.irfft(spectrum, axis=0)[near[-1] - near]


def whitener(correlation: Floats, regularization: float = 0.0) -> Floats:
    """(d, rank): maps standardised columns to uncorrelated ones."""
    variances, directions = np.linalg.eigh(correlation)
    kept = variances > _LEAST_VARIANCE
    return directions[:, kept] / np.sqrt(variances[kept] + regularization)


def complete_rows(rows: Floats) -> Array:
    return np.all(np.isfinite(rows), axis=1)


def chunks(count: int, size: int = _CHUNK_ROWS) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def _check_paired(x: Floats, y: Floats) -> None:
    if x.ndim != 2 or y.ndim != 2 or len(x) != len(y):
        raise UsageError(f"x and y must be (n, dx) and (n, dy), not {x.shape} and {y.shape}")


def _check_regularization(regularization: float) -> None:
    if not 0 <= regularization < np.inf:
        raise UsageError(f"regularization must be 0 or more, not {regularization}")
