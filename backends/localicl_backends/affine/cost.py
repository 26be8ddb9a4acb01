"""What linear algebra will take."""

from localicl.compile.gf2 import gauss_steps
from localicl.model.functions import Functions
from localicl_backends.shared.timings import SECONDS


def gauss_seconds(xors: Functions) -> float:
    return SECONDS["gauss"] + SECONDS["gauss.step"] * gauss_steps(xors)
