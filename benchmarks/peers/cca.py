"""Canonical correlation analysis in other libraries."""

import numpy as np

from benchmarks.timing import Cost, timed


def correlations(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    from statsmodels.multivariate.cancorr import CanCorr

    return CanCorr(x, y).cancorr


def time_fits(x: np.ndarray, y: np.ndarray) -> dict[str, Cost]:
    """The cost of each library's second fit."""
    import cca_zoo.linear
    import sklearn.cross_decomposition
    from statsmodels.multivariate.cancorr import CanCorr

    fits = {
        "cca-zoo": lambda: cca_zoo.linear.CCA(x.shape[1]).fit([x, y]),
        "statsmodels": lambda: CanCorr(x, y),
        "scikit-learn": lambda: sklearn.cross_decomposition.CCA(x.shape[1]).fit(x, y),
    }
    return {name: [timed(fit), timed(fit)][1] for name, fit in fits.items()}
