"""What every backend declares. This module imports no NumPy, so that workers start quickly."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal

Guarantee = Literal["exact", "bounds", "pac", "estimate"]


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
    """A frozen dataclass whose fields are its options."""

    #: The name in answers and messages.
    name: ClassVar[str]
    capabilities: ClassVar[Capabilities] = Capabilities()
    #: The modules that must be installed, each with the distribution that provides it.
    requires: ClassVar[dict[str, str]] = {}
