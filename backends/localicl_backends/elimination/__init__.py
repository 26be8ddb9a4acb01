"""The backend `elimination`."""

from localicl_backends.elimination.session import Elimination

__all__ = ["Elimination"]
