"""The backend `search`."""

from localicl_backends.search.session import Search

__all__ = ["Search"]
