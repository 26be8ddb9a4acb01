"""The backend `sweep`."""

from localicl_backends.sweep.session import Sweep

__all__ = ["Sweep"]
