"""Results as pandas data frames."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from localicl.errors import BackendNotInstalled


def data_frame(data: Any, **options: Any) -> Any:
    try:
        pandas = import_module("pandas")
    except ImportError:
        raise BackendNotInstalled("data frames need pandas; run: pip install pandas") from None
    return pandas.DataFrame(data, **options)
