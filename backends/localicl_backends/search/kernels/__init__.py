"""Search with propagation, learning, splitting into components and caching, which leaves a circuit behind.

This is the method of the counters Cachet and sharpSAT, with its trace kept as in Huang and Darwiche, "DPLL
with a trace" (2005). Sang and others (2004) show how learned clauses and a cache can be used together.
The recursion lives in arrays, so that it can stop at any decision and go on later.
"""
