"""Probes in decimals of any precision, for the few whose floats are not enough.

Exact integers grow with the tree, so on a long one they take time in the square of its length. Decimals take
linear time. Each message is sent only towards the probes, and kept only if it will be read again.
"""

from localicl_backends.elimination.decimals.itinerary import Itinerary
from localicl_backends.elimination.decimals.passes import Decimals

__all__ = ["Decimals", "Itinerary"]
