"""Planted mixtures, and canonical correlations by another route."""

import numpy as np
import scipy.linalg
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

CENTROIDS = np.array([[0.0, 0.0], [20.0, 0.0], [40.0, 20.0]])
MEANS = np.array([[[0, 0], [6, 0]], [[0, 6], [6, 6]], [[-6, 3], [12, 3]]], float)
WEIGHTS = np.array([0.3, 0.7])
COVARIANCE = np.array([[1.0, 0.6], [0.6, 1.0]])


def planted(seed, count=12_000):
    """`x`, `y`, the classes, and each row's true log p(x | class)."""
    random = np.random.default_rng(seed)
    classes, components = random.integers(3, size=count), random.choice(2, count, p=WEIGHTS)
    x = MEANS[classes, components] + random.multivariate_normal([0, 0], COVARIANCE, count)
    each = multivariate_normal(cov=COVARIANCE).logpdf(x[:, None] - MEANS[classes])
    y = CENTROIDS[classes] + random.normal(size=(count, 2))
    return x, y, classes, logsumexp(each, b=WEIGHTS, axis=1)


def recovered(model):
    """The centroids, weights and means, in the planted order and in `x`'s units."""
    order = model.centroids_[:, 0].argsort()
    means = model.mixtures_.means[order] @ np.linalg.inv(model.x_whitener_) + model.x_mean_
    within = means[..., 0].argsort(axis=1)
    weights = np.take_along_axis(model.mixtures_.weights[order], within, 1)
    return model.centroids_[order], weights, np.take_along_axis(means, within[..., None], 1)


def principal_cosines(x, y):
    return np.cos(scipy.linalg.subspace_angles(x - x.mean(0), y - y.mean(0)))[::-1]
