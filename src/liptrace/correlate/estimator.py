"""What the scikit-learn estimators share: two sides with a row each per time, NaN for missing."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from liptrace.core.arrays import Floats
from liptrace.core.errors import UsageError


class PairedEstimator(BaseEstimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    def _rows(self, X: ArrayLike, *, reset: bool = False) -> Floats:
        return validate_data(self, X, reset=reset, ensure_all_finite="allow-nan")

    def _pair(self, X: ArrayLike, y: ArrayLike | None, *, reset: bool) -> tuple[Floats, Floats]:
        if y is None:
            name = type(self).__name__
            raise UsageError(f"{name} requires y to be passed, but the target y is None")
        x_rows, y_rows = self._rows(X, reset=reset), as_columns(y)
        if len(x_rows) != len(y_rows):
            raise UsageError(f"X has {len(x_rows)} rows, but y has {len(y_rows)}")
        return x_rows, y_rows


def as_columns(y: ArrayLike, fitted_width: int | None = None) -> Floats:
    """Checks (n, dy) or (n,) values, and gives them as (n, dy)."""
    kinds = (np.float64, np.float32)
    rows = check_array(y, ensure_2d=False, dtype=kinds, ensure_all_finite="allow-nan")
    rows = rows.reshape(len(rows), -1)
    if fitted_width not in (None, rows.shape[1]):
        raise UsageError(f"y has {rows.shape[1]} columns, not {fitted_width} as fitted")
    return rows
