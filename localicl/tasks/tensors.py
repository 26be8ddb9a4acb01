"""Torch's tensors in and out, without importing torch."""

from __future__ import annotations

import re
from typing import Any

from localicl.arrays import Array
from localicl.model.inputs import numeric


def _floating(tensor: Any) -> Any:
    """In a type that NumPy has, and that can hold a sign or a probability."""
    return tensor if str(getattr(tensor, "dtype", "")).endswith("float64") else tensor.float()


def read_array(data: Any, what: str) -> Array:
    return numeric(_floating(data.detach().cpu()) if hasattr(data, "detach") else data, what)


def signs_like(model: Any, signs: Array) -> Any:
    """As `like`, but in the type of `model` if that can hold -1."""
    can_hold = hasattr(model, "new_tensor") and not re.search("bool|uint", str(getattr(model, "dtype", "")))
    return model.new_tensor(signs) if can_hold else like(model, signs)


def like(model: Any, values: Array) -> Any:
    """A tensor of floats on the same device if `model` is a tensor, and otherwise the array itself."""
    return _floating(model).new_tensor(values) if hasattr(model, "new_tensor") else values
