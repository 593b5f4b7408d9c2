"""Canonical correlation analysis as a scikit-learn estimator."""

from numbers import Integral
from typing import Self

from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from liptrace.core.arrays import Floats
from liptrace.core.errors import UsageError
from liptrace.correlate.canonical import Moments, canonical_pairs
from liptrace.correlate.estimator import PairedEstimator, as_columns


class CCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, PairedEstimator):  # type: ignore[misc]
    """Canonical correlation analysis between (n, dx) `X` and (n, dy) `y`, in closed form.

    Rows with NaN, which is how liptrace marks what is missing, are left out of the fit, and
    transform to NaN.

    Parameters
    ----------
    n_components : int, optional
        How many pairs of variates to keep. The default is min(dx, dy).
    regularization : float
        Added to the diagonal of each side's correlation matrix, so it does not depend on units.

    Attributes
    ----------
    correlations_ : ndarray
        (k,) canonical correlations, largest first.
    x_weights_, y_weights_ : ndarray
        (dx, k) and (dy, k). They take centred rows to their variates.
    x_mean_, y_mean_ : ndarray
        (dx,) and (dy,).

    Raises
    ------
    UsageError
        From `fit`, if the sides differ in length or cannot give `n_components` pairs.

    Examples
    --------
    >>> features = liptrace.extract_features(demo_clip, groups=["shape", "mfcc"], align=True)
    >>> cca = liptrace.CCA(n_components=2).fit(features["shape"], features["mfcc"])
    >>> bool(cca.correlations_[0] > 0.5), cca.transform(features["shape"]).shape[1]
    (True, 2)
    """

    moments_: Moments
    correlations_: Floats
    x_weights_: Floats
    y_weights_: Floats
    x_mean_: Floats
    y_mean_: Floats

    def __init__(self, n_components: int | None = None, regularization: float = 0.0) -> None:
        self.n_components = n_components
        self.regularization = regularization

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Find the canonical pairs of (n, dx) `X` and (n, dy) `y`."""
        return self._solve(Moments.of(*self._pair(X, y, reset=True)))

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Add rows to those already seen. The result is that of one fit to them all."""
        started = hasattr(self, "moments_")
        moments = Moments.of(*self._pair(X, y, reset=not started))
        if started:
            moments += self.moments_
        if moments.count >= 2:
            return self._solve(moments)
        self.moments_ = moments
        return self

    def transform(self, X: ArrayLike, y: object = None) -> Floats:
        """Give the (n, k) canonical variates of `X`. `y` is ignored, as a `Pipeline` needs."""
        check_is_fitted(self, "correlations_")
        return (self._rows(X) - self.x_mean_) @ self.x_weights_

    def transform_y(self, y: ArrayLike) -> Floats:
        """Give the (n, k) canonical variates of `y`."""
        check_is_fitted(self, "correlations_")
        return (as_columns(y, len(self.y_mean_)) - self.y_mean_) @ self.y_weights_

    def _solve(self, moments: Moments) -> Self:
        pairs = canonical_pairs(moments, regularization=self.regularization)
        most = len(pairs.correlations)
        count = most if self.n_components is None else self.n_components
        if not isinstance(count, Integral) or not 1 <= count <= most:
            raise UsageError(f"n_components must be from 1 to {most} here, not {count!r}")
        self.moments_ = moments
        self.correlations_ = pairs.correlations[:count]
        self.x_weights_, self.y_weights_ = pairs.x_weights[:, :count], pairs.y_weights[:, :count]
        self.x_mean_, self.y_mean_ = pairs.x_mean, pairs.y_mean
        self._n_features_out = count
        return self
