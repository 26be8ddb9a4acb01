"""Bucket elimination, after Dechter, "Bucket elimination: a unifying framework for reasoning" (1999).

Bits are numbered in the order of their elimination, and bucket v sums out bit v. Its *inputs* are its
children's messages and the functions whose first bit is v. Its *message* is the product of those and of
bit v's weight, summed over bit v: a table over the later bits that they read, which are its *scope*.
Scopes list the latest bit first, and that bit has the lowest *place* in the table's index.
"""
