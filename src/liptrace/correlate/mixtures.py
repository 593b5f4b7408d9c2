"""Gaussian mixtures over whitened rows, one for each class (Sargin et al., equation 11).

A Gaussian's log density is linear in the terms 1, x_i and x_i x_j of a row. So one matrix product
scores every component of every class, and one more gathers all that a step of EM needs.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import kmeans_plusplus

from liptrace.core.arrays import Array, Floats
from liptrace.correlate.canonical import chunks

# A class has as many components as it can give this many rows for each column.
_ROWS_PER_COLUMN = 10
_MOST_STEPS = 100
_LEAST_GAIN_NATS = 0.01
_SEEDING_ROWS = 400
# Small enough for the scores of all components to stay in the processor's cache.
_SCORED_ROWS = 512
_UNUSED_LOG_WEIGHT = -1e30


@dataclass(frozen=True, eq=False)
class Mixtures:
    """(..., m) `weights`, (..., m, d) `means`, and `covariances`: (..., m, d, d), or diagonals.

    The leading axis, where there is one, counts classes. An unused component has weight 0.
    """

    weights: Floats
    means: Floats
    covariances: Floats

    @property
    def is_diagonal(self) -> bool:
        return self.covariances.ndim == self.means.ndim

    def log_densities(self, rows: Floats) -> Floats:
        """The (n, classes) log densities of (n, d) rows."""
        class_count, component_count = self.weights.shape
        factors = self.factors().swapaxes(0, 1).reshape(class_count * component_count, -1)
        densities = np.empty((len(rows), class_count))
        for chunk in chunks(len(rows), _SCORED_ROWS):
            scores = factors @ _terms(rows[chunk], self.is_diagonal)
            densities[chunk] = log_sum_exp(scores.reshape(component_count, class_count, -1)).T
        return densities

    def factors(self) -> Floats:
        """(..., m, terms): times a row's terms, the log of each weighted component's density."""
        width = self.means.shape[-1]
        if self.is_diagonal:
            log_determinants = np.log(self.covariances).sum(axis=-1)
            linear, quadratic = self.means / self.covariances, -0.5 / self.covariances
        else:
            log_determinants = np.linalg.slogdet(self.covariances).logabsdet
            precisions = np.linalg.inv(self.covariances)
            linear = (precisions @ self.means[..., None])[..., 0]
            quadratic = (precisions * (np.eye(width) / 2 - 1))[..., _upper(width)]
        unused = np.full_like(self.weights, _UNUSED_LOG_WEIGHT)
        spread = width * np.log(2 * np.pi) + log_determinants + (linear * self.means).sum(axis=-1)
        constant = np.log(self.weights, out=unused, where=self.weights > 0) - spread / 2
        return np.concatenate([constant[..., None], linear, quadratic], axis=-1)


def fit_mixtures(
    rows: Floats,
    classes: Array,
    component_count: int,
    *,
    is_diagonal: bool,
    random: np.random.RandomState,
) -> Mixtures:
    """Fits a mixture by EM to each class of (n, d) whitened rows. (n,) `classes` count from 0."""
    fitted = [
        _fit_class(rows[classes == label], component_count, is_diagonal, random)
        for label in range(classes.max() + 1)
    ]
    return Mixtures(
        np.stack([mixture.weights for mixture in fitted]),
        np.stack([mixture.means for mixture in fitted]),
        np.stack([mixture.covariances for mixture in fitted]),
    )


def log_sum_exp(scores: Floats) -> Floats:
    """Log-sum-exp over the first axis, in single precision, which is several times as fast."""
    top = scores.max(axis=0)
    return top + np.log(np.exp(scores - top, dtype=np.float32).sum(axis=0))


def _fit_class(
    rows: Floats, component_count: int, is_diagonal: bool, random: np.random.RandomState
) -> Mixtures:
    count, width = rows.shape
    terms = _terms(rows, is_diagonal)
    used = min(component_count, count // (_ROWS_PER_COLUMN * max(width, 1)))
    shares = np.zeros((component_count, count))
    if used <= 1 or not width:
        shares[0] = 1
        return _from_sums(shares @ terms.T, width, is_diagonal)
    sample = rows[random.permutation(count)[: max(_SEEDING_ROWS, used)]]
    seeds, _ = kmeans_plusplus(sample, used, random_state=random)
    shares[nearest(seeds, rows), np.arange(count)] = 1
    reached = -np.inf
    for _ in range(_MOST_STEPS):
        mixture = _from_sums(shares @ terms.T, width, is_diagonal)
        scores = mixture.factors() @ terms
        densities = log_sum_exp(scores)
        if densities.mean() - reached < _LEAST_GAIN_NATS:
            break
        reached = densities.mean()
        shares[:] = np.exp(scores - densities, dtype=np.float32)
    return mixture


def nearest(centres: Floats, rows: Floats) -> Array:
    """(n,): the index of the one among (k, d) centres that is closest to each of (n, d) rows."""
    origin = centres.mean(axis=0)
    centred = centres - origin
    halves = (centred**2).sum(axis=1) / 2
    closest = np.empty(len(rows), np.intp)
    for chunk in chunks(len(rows), _SCORED_ROWS):
        closest[chunk] = ((rows[chunk] - origin) @ centred.T - halves).argmax(axis=1)
    return closest


def _from_sums(sums: Floats, width: int, is_diagonal: bool) -> Mixtures:
    """Each component also gets d rows' worth of the whole data, so that none can collapse."""
    counts, borrowed = sums[:, :1], max(width, 1)
    means, products = np.split(sums[:, 1:] / (counts + borrowed), [width], axis=1)
    floors = borrowed / (counts + borrowed)
    if is_diagonal:
        covariances = products - means**2 + floors
    else:
        covariances = np.empty((len(sums), width, width))
        covariances[:, _upper(width)] = covariances.mT[:, _upper(width)] = products
        covariances += floors[..., None] * np.eye(width) - means[:, None] * means[..., None]
    return Mixtures(counts[:, 0] / counts.sum(), means, covariances)


def _terms(rows: Floats, is_diagonal: bool) -> Floats:
    """(terms, n): 1, the d columns, then their squares or all products of two."""
    count, width = rows.shape
    terms = np.empty((1 + width + (width if is_diagonal else width * (width + 1) // 2), count))
    terms[0] = 1
    columns, products = terms[1 : 1 + width], terms[1 + width :]
    columns[:] = rows.T
    if is_diagonal:
        np.square(columns, out=products)
    else:
        for first in range(width):
            np.multiply(columns[first], columns[first:], out=products[: width - first])
            products = products[width - first :]
    return terms


def _upper(width: int) -> Array:
    return np.arange(width) >= np.arange(width)[:, None]
