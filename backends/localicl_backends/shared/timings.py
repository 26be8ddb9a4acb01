"""The seconds that each operation takes on one core. `benchmarks/timings.py` fits them afresh.

Cost models count operations and multiply by these, so every estimate is linear in this table.
"""

SECONDS = {
    # Presolving, and outside solvers.
    "stage": 1e-3,  # Any stage of presolving, or opening the routes of one more part.
    "stage.literal": 5e-8,
    "stage.query": 1e-6,
    "stage.dense_xor": 1e-8,  # For each assignment of the bits that XORs leave free.
    "route": 2e-4,  # Opening one route, and asking for its estimates.
    "query": 2e-6,  # Handing one query to its parts, and reading its answer.
    "gates.literal": 6e-6,
    "backbone": 2e-2,
    "backbone.pair": 2e-8,  # For each pair of bits, as each model found is compared with the candidates.
    "worker": 3e-2,  # Handing a CNF to a solver in another process.
    "clause": 5e-6,
    # Orders of the bits.
    "order": 2e-4,
    "order.step": 2e-9,
    "order.literal": 1e-7,  # Fetching its clique, as those are visited in no order.
    "order.pair": 3e-8,  # For each pair of literals in one function.
    "order.edge": 1e-6,
    "order.bit": 1e-5,
    # affine
    "gauss": 2e-4,
    "gauss.row": 1e-7,  # Fetching an equation, as they are not taken in their own order.
    "gauss.step": 1.5e-9,
    "affine.literal": 1e-8,
    "affine.step": 6e-10,
    "affine.sum": 1e-4,
    "affine.state": 1.5e-9,  # For each syndrome and example, when seeking the likeliest errors.
    # sweep
    "sweep": 3e-4,
    "sweep.block": 4e-6,
    "sweep.row": 5e-9,  # Adding one function's row of errors to a block.
    "sweep.table": 7e-8,  # Making that row.
    "sweep.count": 2e-11,  # For each description, to count those with no error.
    "sweep.profile": 6e-10,  # For each description, to count its errors.
    "sweep.weigh": 2e-10,
    "sweep.cell": 1.2e-9,
    "sweep.curve": 1.4e-10,  # For each description at each step of a noisy episode.
    "sweep.function": 2e-9,  # Finding a function's rows for a block, or placing an XOR in its spectrum.
    "census.cell": 3e-8,  # Weighing one count of a census, in Python's integers.
    "census.prime": 1.5e-4,  # Setting up a pass for one prime.
    # sieve
    "sieve.step": 1.6e-10,
    # listing
    "listing": 3e-4,
    "listing.step": 6e-10,
    "listing.bin": 6e-9,  # Folding one bin into its label, or else reading one literal of one description.
    "listing.rank": 1.4e-8,  # For each member of each subset that is listed.
    "listing.model": 5e-5,  # One model from the SAT solver.
    # elimination
    "elimination": 2e-4,
    "elimination.step": 3.2e-10,
    "elimination.byte": 2.5e-10,  # Touching fresh memory.
    "elimination.literal": 4e-8,  # Laying out the buckets.
    "elimination.pass": 4e-5,  # Setting up a pass for one prime.
    "support.bucket": 1e-4,  # Finding the entries that have weight.
    "support.entry": 8e-8,
    "support.literal": 1.3e-5,  # A probe on those entries.
    "support.product": 8e-7,
    "support.lane": 1.5e-9,
    "decimal.product": 1e-7,  # With its share of the sums.
    "transfer": 4e-2,
    "transfer.residue": 1.5e-7,  # One residue of one entry of a block's matrix.
    "transfer.word": 3e-9,  # One product of words, as those matrices are multiplied.
    "ranking": 5e-5,  # Queueing one of the most probable descriptions.
    "conditioned": 2e-4,
    # contraction
    "contraction": 3e-4,
    "contraction.step": 6e-10,
    "contraction.try": 3e-9,  # One move of the annealing, for each word of a set of bits.
    # search, and questions on any circuit
    "search": 4e-4,
    "search.bit": 1e-6,
    "search.literal": 1e-7,
    "search.step": 2.5e-9,
    "circuit.item": 3e-9,
    "circuit.probe": 4.5e-9,  # For each item, in one pass of a probe.
    # bdd
    "bdd": 3e-3,
    "bdd.literal": 4e-6,
    "bdd.step": 1.2e-8,
    # prune
    "prune": 1e-3,
    "prune.literal": 1e-7,
    "prune.step": 2e-9,
}
