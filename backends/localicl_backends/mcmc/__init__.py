"""The backend `mcmc`."""

from localicl_backends.mcmc.session import Mcmc

__all__ = ["Mcmc"]
