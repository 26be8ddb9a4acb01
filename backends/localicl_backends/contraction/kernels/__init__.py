"""The formula as a tensor network, with a tensor for each function and one for each bit's weights.

Those and the number 1 are the leaves of a contraction tree, whose step i multiplies the nodes `pairs[i]`
to give the next node. A node's *legs* are the open bits that are read both under it and elsewhere, and its
*rank* is their number.
"""
