import numpy as np
import pytest

import localicl as li


class Tensor:
    """As much of a torch tensor as the baseline touches. Like torch, `new_tensor` keeps the type."""

    def __init__(self, data, dtype):
        self.data = np.array(data).astype(dtype)

    def detach(self):
        return self

    def cpu(self):
        return self

    def float(self):
        return Tensor(self.data, np.float32)

    def new_tensor(self, data):
        return Tensor(data, self.data.dtype)

    def __array__(self, dtype=None, copy=None):
        return self.data


@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_labels_that_cannot_hold_minus_one_get_float_signs(dtype):
    xs = Tensor([[[1], [1], [-1]]], np.float32)
    signs = li.BayesBaseline("parity")(xs, Tensor([[1, 1, 0]], dtype)).data
    assert signs.dtype == np.float32
    assert signs.tolist() == [[1, 1, -1]]
