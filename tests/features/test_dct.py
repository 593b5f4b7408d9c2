import numpy as np
import pytest
import scipy.fft
from hypothesis import given
from hypothesis import strategies as st

from liptrace.core.errors import UsageError
from liptrace.features.dct import zigzag_dct, zigzag_order


def test_order_is_jpegs():
    assert [8 * y + x for y, x in zigzag_order(8, 8)[:11]] == [0, 1, 8, 16, 9, 2, 3, 10, 17, 24, 32]


@given(st.integers(1, 12), st.integers(1, 12))
def test_agrees_with_scipy(height, width):
    images = np.random.default_rng(0).normal(size=(2, 3, height, width))
    rows, columns = np.array(zigzag_order(height, width)).T
    expected = scipy.fft.dctn(images, axes=(-2, -1), norm="ortho")[..., rows, columns]
    np.testing.assert_allclose(zigzag_dct(images, height * width), expected, atol=1e-5)


def test_too_many_coefficients_are_refused():
    with pytest.raises(UsageError, match="1 to 6"):
        zigzag_dct(np.zeros((2, 3)), 7)
