"""Names for the array types, and small array helpers that every layer needs."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]


def runs_of(mask: Array) -> list[tuple[int, int]]:
    """Start and stop indices of each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))


def sigmoid(logits: Any) -> Any:
    """The probabilities of these log odds, with no overflow."""
    return (1 + np.tanh(logits / 2)) / 2


class Rows:
    """A growing array. A list of small arrays would cost several times the memory."""

    def __init__(self, row_shape: tuple[int, ...] = (), dtype: type = np.float32) -> None:
        self._row_shape = row_shape
        self._dtype: np.dtype[Any] = np.dtype(dtype)
        self._bytes = bytearray()

    def append(self, rows: Array | float) -> None:
        """Adds one row, or a block of rows."""
        data = np.asarray(rows, self._dtype).tobytes()
        try:
            self._bytes += data
        except BufferError:  # An earlier `array` is still in use, and keeps the old bytes.
            self._bytes = self._bytes + data

    def keep_last(self, count: int) -> None:
        """Forgets all but that many rows."""
        self._bytes = bytearray(self.array()[max(len(self.array()) - count, 0) :].tobytes())

    def array(self) -> Array:
        """All rows, without a copy."""
        return np.frombuffer(self._bytes, self._dtype).reshape(-1, *self._row_shape)
