"""The backend `contraction`."""

from localicl_backends.contraction.session import Contraction

__all__ = ["Contraction"]
