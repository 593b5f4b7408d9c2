"""Class-conditional models of one side given the other (Sargin et al., section 3.3)."""

import warnings
from numbers import Integral
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, check_random_state

from liptrace.core.archive import Archive, read_archive, reading_saved, write_archive
from liptrace.core.arrays import Array, Floats
from liptrace.core.calls import entry_point
from liptrace.core.errors import AnyPath, InputError, UsageError
from liptrace.core.files import OutputFile, check_suffix
from liptrace.correlate.canonical import Moments, complete_rows, whitener
from liptrace.correlate.estimator import PairedEstimator, as_columns
from liptrace.correlate.mixtures import Mixtures, fit_mixtures, nearest

ARCHIVE_KIND = "conditional_model"
# More rows than this barely move a centroid.
_QUANTISER_ROWS_PER_CLASS = 256
_QUANTISER_ITERATIONS = 50
_SAVED_ARRAYS = ("centroids_", "class_counts_", "x_mean_", "x_whitener_", "log_jacobian_")


class ConditionalModel(PairedEstimator):
    """A vector quantiser on `y`, and a Gaussian mixture of `X` for each of its classes.

    ``fit(sound, lips)`` is the paper's p(audio | lip class), and `predict` then estimates lips
    (equation 14). ``fit(lips, sound)`` is the other direction, and estimates audio (equation 15).
    `X` is (n, dx) and `y` (n, dy). Rows with NaN are left out of fits and totals.

    Parameters
    ----------
    n_classes : int
        How many classes `y` is divided into, by Euclidean distance in its own units. A class
        without rows is dropped.
    n_components : int
        The Gaussians in each class's mixture. A small class gets fewer.
    covariance : "full" or "diagonal"
        The form of their covariances. They are diagonal along the whitened axes of `X`.
    random_state : int, RandomState or None
        Seeds the quantiser and the mixtures.

    Attributes
    ----------
    centroids_ : ndarray
        (classes, dy), in the units of `y`.
    class_counts_ : ndarray
        (classes,) rows in each class.
    mixtures_ : Mixtures
        The weights, means and covariances that describe ``(X - x_mean_) @ x_whitener_``.

    Raises
    ------
    UsageError
        From `fit`, if a setting is out of range, or the sides have no complete row in common.

    Examples
    --------
    >>> lips = np.repeat([0.0, 1.0], 100)
    >>> sound = 10 * lips[:, None] + np.random.default_rng(0).normal(size=(200, 3))
    >>> model = liptrace.ConditionalModel(n_classes=2, n_components=1).fit(sound, lips)
    >>> model.predict([[9, 10, 11], [0, 1, 0]]).round().tolist()
    [1.0, 0.0]
    """

    centroids_: Floats
    class_counts_: Array
    x_mean_: Floats
    x_whitener_: Floats
    log_jacobian_: Floats
    mixtures_: Mixtures

    def __init__(
        self,
        n_classes: int = 32,
        n_components: int = 4,
        covariance: Literal["full", "diagonal"] = "full",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_classes = n_classes
        self.n_components = n_components
        self.covariance = covariance
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the quantiser to (n, dy) `y`, and the mixtures to (n, dx) `X`."""
        self._check_settings()
        x_rows, y_rows = _complete_pairs(*self._pair(X, y, reset=True))
        random = check_random_state(self.random_state)
        centroids = _find_centroids(y_rows, self.n_classes, random)
        occupied, classes, self.class_counts_ = np.unique(
            nearest(centroids, y_rows), return_inverse=True, return_counts=True
        )
        self.centroids_ = centroids[occupied]
        self._is_y_flat = np.asarray(y).ndim == 1
        moments = Moments.of_one_side(x_rows)
        factors, axes = moments.inverse_deviations(), whitener(moments.correlation())
        self.x_mean_, self.x_whitener_ = moments.mean, axes * factors[:, None]
        stretches = np.concatenate([factors[factors > 0], np.linalg.norm(axes, axis=0)])
        self.log_jacobian_ = np.log(stretches).sum(keepdims=True)
        self.mixtures_ = fit_mixtures(
            (x_rows - self.x_mean_) @ self.x_whitener_,
            classes,
            self.n_components,
            is_diagonal=self.covariance == "diagonal",
            random=random,
        )
        return self

    def quantize(self, y: ArrayLike) -> Array:
        """(n,): the class of each row of `y` (equation 10), or -1 for a row with NaN."""
        check_is_fitted(self)
        rows = as_columns(y, self.centroids_.shape[1])
        return np.where(complete_rows(rows), nearest(self.centroids_, rows), -1)

    def log_densities(self, X: ArrayLike) -> Floats:
        """(n, classes): the natural log of p(row | class), in `X`'s units (equation 11)."""
        check_is_fitted(self)
        rows = self._rows(X)
        densities = self.mixtures_.log_densities((rows - self.x_mean_) @ self.x_whitener_)
        densities[~complete_rows(rows)] = np.nan
        densities += self.log_jacobian_
        return densities

    def predict_class(self, X: ArrayLike) -> Array:
        """(n,): the class under which each row is likeliest, or -1. The paper uses no prior."""
        densities = self.log_densities(X)
        return np.where(np.isnan(densities[:, 0]), -1, densities.argmax(axis=1))

    def predict(self, X: ArrayLike) -> Floats:
        """The estimate of `y`: the centroid of each row's likeliest class (equations 14 and 15)."""
        classes = self.predict_class(X)
        estimates = np.where(classes[:, None] < 0, np.nan, self.centroids_[classes])
        return estimates[:, 0] if self._is_y_flat else estimates

    def log_rho(self, X: ArrayLike, y: ArrayLike) -> float:
        """The sum over rows of log p(row of `X` | class of the row of `y`) (equation 12)."""
        return float(self._own_log_densities(X, y).sum())

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """log ρ per row, which model selection can compare between folds."""
        return float(self._own_log_densities(X, y).mean())

    def distortion(self, X: ArrayLike, y: ArrayLike) -> float:
        """D: the mean Euclidean distance from `y` to its estimate from `X` (equation 16)."""
        check_is_fitted(self)
        width = self.centroids_.shape[1]
        _, y_rows = self._pair(X, y, reset=False)
        estimates, y_rows = _complete_pairs(as_columns(self.predict(X)), as_columns(y_rows, width))
        return float(np.linalg.norm(estimates - y_rows, axis=1).mean())

    @entry_point
    def save(self, path: AnyPath, *, force: bool = False) -> None:
        """Write the fitted model as an ``.npz`` of plain arrays.

        Parameters
        ----------
        path : str or path-like
            A name that ends in ``.npz``.
        force : bool
            Replace a file that is not a conditional model saved by liptrace.

        Raises
        ------
        OutputError
            If the file is someone else's, or cannot be written.
        """
        check_suffix(path, (".npz",))
        with OutputFile(path, ARCHIVE_KIND, force=force).writing() as scratch:
            write_archive(scratch, self.to_archive())

    @classmethod
    @entry_point
    def load(cls, path: AnyPath) -> Self:
        """Open a saved model. Raises `InputError` if the file holds anything else."""
        archive = read_archive(path)
        if archive.kind != ARCHIVE_KIND:
            raise InputError(path, f"holds {archive.kind}, not a conditional model")
        with reading_saved(path):
            return cls.from_archive(archive)

    def to_archive(self) -> Archive:
        check_is_fitted(self)
        seed = self.random_state
        settings = {
            "n_classes": int(self.n_classes),
            "n_components": int(self.n_components),
            "covariance": self.covariance,
            "random_state": int(seed) if isinstance(seed, Integral) else None,
        }
        columns = list(getattr(self, "feature_names_in_", []))
        meta = {"settings": settings, "is_y_flat": self._is_y_flat, "x_columns": columns}
        arrays = {name: getattr(self, name) for name in _SAVED_ARRAYS} | vars(self.mixtures_)
        return Archive(ARCHIVE_KIND, meta, arrays)

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        model, arrays = cls(**archive.meta["settings"]), archive.arrays
        for name in _SAVED_ARRAYS:
            setattr(model, name, arrays[name])
        model.mixtures_ = Mixtures(arrays["weights"], arrays["means"], arrays["covariances"])
        model._is_y_flat = archive.meta["is_y_flat"]
        model.n_features_in_ = len(model.x_mean_)
        if columns := archive.meta["x_columns"]:
            model.feature_names_in_ = np.array(columns, object)
        return model

    def _own_log_densities(self, X: ArrayLike, y: ArrayLike) -> Floats:
        check_is_fitted(self)
        _, y_rows = self._pair(X, y, reset=False)
        densities, y_rows = _complete_pairs(self.log_densities(X), y_rows)
        return densities[np.arange(len(y_rows)), self.quantize(y_rows)]

    def _check_settings(self) -> None:
        for name in ("n_classes", "n_components"):
            if not isinstance(count := getattr(self, name), Integral) or count < 1:
                raise UsageError(f"{name} must be a whole number, 1 or more, not {count!r}")
        if self.covariance not in ("full", "diagonal"):
            raise UsageError(f"covariance must be 'full' or 'diagonal', not {self.covariance!r}")


def _complete_pairs(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    complete = complete_rows(x) & complete_rows(y)
    if not complete.any():
        raise UsageError("no row is without NaN on both sides")
    return (x, y) if complete.all() else (x[complete], y[complete])


def _find_centroids(rows: Floats, count: int, random: np.random.RandomState) -> Floats:
    sample = rows[random.permutation(len(rows))[: _QUANTISER_ROWS_PER_CLASS * count]]
    count = min(count, len(sample))
    quantiser = KMeans(count, n_init=1, max_iter=_QUANTISER_ITERATIONS, random_state=random)
    with warnings.catch_warnings():
        # It warns of classes that stay empty, which the caller drops.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return quantiser.fit(sample).cluster_centers_.astype(np.float64)
