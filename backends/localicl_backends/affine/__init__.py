"""The backend `affine`."""

from localicl_backends.affine.session import Affine

__all__ = ["Affine"]
