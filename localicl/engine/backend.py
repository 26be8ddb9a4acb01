"""What every backend declares. This module imports no NumPy, so that workers start quickly."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal, get_args

Guarantee = Literal["exact", "bounds", "pac", "estimate"]
#: From the strongest to the weakest, and those that cannot be wrong.
GUARANTEES: tuple[Guarantee, ...] = get_args(Guarantee)
CERTAIN = GUARANTEES[:2]
#: How far apart certain bounds may be, unless the user says.
DEFAULT_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Capabilities:
    """What a backend can do. The planner, `localicl backends` and the contract suite all read this."""

    #: The strongest that it gives. Each answer states its own.
    guarantee: Guarantee = "exact"
    #: It takes weights itself. A counter without them gets noise and priors as plain counts.
    weights: bool = False
    projection: bool = False
    #: It gives totals: counts, evidence and error profiles.
    totals: bool = True
    samples: bool = True
    #: It takes any problem, given the time. Otherwise it may refuse one as unsuitable.
    general: bool = True


@dataclass(frozen=True)
class Backend:
    """A frozen dataclass whose fields are its options.

    A subclass that adds none needs no decorator, and loads the sooner for it.
    """

    #: The name in answers and messages.
    name: ClassVar[str]
    capabilities: ClassVar[Capabilities] = Capabilities()
    #: The modules that must be installed, each with the distribution that provides it.
    requires: ClassVar[dict[str, str]] = {}

    @property
    def uses_seed(self) -> bool:
        """Whether another seed may give another answer."""
        return self.capabilities.guarantee not in CERTAIN

    def version(self) -> str:
        """The version of its solver, or ours if it has none."""
        return installed_version(type(self))


def installed_version(kind: type[Backend]) -> str:
    from importlib import metadata

    try:
        return metadata.version(next(iter(kind.requires.values()), "localicl"))
    except metadata.PackageNotFoundError:
        return "unknown"
