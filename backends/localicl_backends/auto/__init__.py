"""The backend `auto`."""

from localicl_backends.auto.session import Auto

__all__ = ["Auto"]
