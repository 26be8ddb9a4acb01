"""Exact Bayes-optimal in-context learning of local Boolean classes, by model counting.

Names load on first use, so that the command line and the solver workers start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from localicl.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name.startswith("_") and name != "__all__":
            raise AttributeError(f"module 'localicl' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module("localicl.api"), name)
        return value

    def __dir__() -> list[str]:
        return [*import_module("localicl.api").__all__, "__version__"]
