"""Every question from one compiled circuit, whoever compiled it.

The circuits are smooth, deterministic and decomposable (Darwiche and Marquis, "A knowledge compilation map",
2002), so that each question takes one pass over them.
"""
