"""The alternatives, each used directly. Each takes a job and returns a generator function, or None.

Whatever happens before the generator starts, such as encoding to CNF, is not charged to the peer.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
import py_d4
import pyagrum
import pyganak

import localicl as li
from localicl.compile.encode import Encoder
from localicl.formats.export import compiled
from localicl.model.functions import Functions
from localicl.model.inputs import read_functions
from localicl.model.noise import flip_rates, label_chances
from localicl.runtime.limits import Limits, core_count
from localicl_backends.external.d4 import SMALL_PAGES

#: The draws, the most probable descriptions, and the examples that come one at a time.
DRAWS, BEST, UPDATES = 100, 10, 10


@dataclass
class Job:
    """`question` is the name of a command: predict, marginals, sample, count, most-probable or update."""

    problem: li.Problem
    question: str = "predict"
    exact: bool = False
    updates: int = UPDATES

    @property
    def queries(self):
        if self.question == "marginals":
            return Functions.units(np.arange(1, self.problem.n + 1))
        return self.problem.queries if self.question in ("predict", "update") else Functions.join([])

    @property
    def expected(self):
        return {"most-probable": BEST, "update": self.updates + 1}.get(self.question, len(self.queries) or 1)

    @property
    def is_basic(self):
        """Whether it is one sum or a few. Only enumeration takes the other questions."""
        return self.question not in ("most-probable", "update")

    @cached_property
    def cnf(self):
        """None past millions of clauses, which no counter could even read within its limit."""
        with suppress(li.OutOfMemory), Limits(memory="2G").applied():
            return compiled(self.problem)
        return None

    def ours(self, backend="auto", timeout=None):
        posterior = li.Posterior(self.problem, backend, timeout=timeout)
        if self.question == "most-probable":
            return posterior.most_probable(BEST)[1].tolist()
        if self.question == "update":
            return list(self._after_each_example(posterior))
        if self.question in ("count", "sample"):
            return [posterior.count() if self.question == "count" else len(posterior.sample(DRAWS))]
        answer = (posterior.predict if self.question == "predict" else posterior.marginals)(
            fractions=self.exact
        )
        return answer.fractions or answer.p.tolist()

    def _after_each_example(self, settings):
        rows = np.arange(len(self.problem.labels))
        posterior = settings.of(self.problem.take(rows[: -self.updates]))
        yield float(posterior.predict().p[0])
        for row in rows[-self.updates :]:
            posterior = posterior.updated(self.problem.take(rows[row : row + 1]))
            yield float(posterior.predict().p[0])

    def ratio(self, a, b):
        return Fraction(a, b) if self.exact else a / b


def _no_answer():
    yield from ()


def _with_query(cnf, query):
    encoder = Encoder(cnf.n)
    encoder.require(query)
    return encoder.n, cnf.clauses + encoder.clauses


def _weights(job, cnf):
    """Scaled so that a typical description weighs about 1, which keeps doubles in range for longer."""
    weights = {}
    for variable, pair in cnf.weights.items():
        wrong, right = (weight / sum(pair) for weight in pair)
        scale = (wrong**wrong * right**right) ** -0.5 * 2 ** (-job.problem.n / len(cnf.weights) / 2)
        weights |= {-variable: wrong * scale, variable: right * scale}
    return weights


def ganak(job):
    """One count for the context and one for each query, on all cores."""
    if job.question == "sample" or not job.is_basic or (job.exact and job.problem.noise):
        return None
    if not job.cnf:
        return _no_answer
    cnf, queries = job.cnf, list(job.queries)
    weights = _weights(job, cnf)

    def count(query):
        n, clauses = (cnf.n, cnf.clauses) if query is None else _with_query(cnf, query)
        counter = pyganak.WeightedCounter() if weights else pyganak.Counter()
        counter.new_vars(n)
        counter.add_clauses(clauses)
        for literal, weight in weights.items():
            counter.set_lit_weight(literal, weight)
        return counter.count()

    def answers():
        counts = ThreadPoolExecutor(core_count()).map(count, [None, *queries])
        total = next(counts)
        if 0 < total < math.inf or not weights:
            yield from (job.ratio(part, total) for part in counts) if queries else [total]

    return answers


def _cubes(function):
    """Disjoint sets of assumptions on which the function is 1, or 0 if that takes fewer; and which."""
    literals, found = function.literals, ([], [])
    values = read_functions([function], 10**7, "query").values
    steps = [1 << j if isinstance(function, li.Table) else 1 for j in range(len(literals))]

    def walk(j, tally, cube):
        room = sum(steps[: j + 1])
        if values[tally : tally + room + 1].min() == values[tally : tally + room + 1].max():
            found[values[tally]].append(cube)
        else:
            walk(j - 1, tally, [*cube, -literals[j]])
            walk(j - 1, tally + steps[j], [*cube, literals[j]])

    walk(len(literals) - 1, 0, [])
    side = int(len(found[1]) <= len(found[0]))
    return found[side], side


def d4(job):
    """Compiled once and queried. Its weighted queries are wrong, so with noise each is compiled anew.

    It has no sampler, so draws are taken to be free once the circuit is there.
    """
    if not job.is_basic or (job.exact and job.problem.noise):
        return None
    if not job.cnf:
        return _no_answer
    cnf, queries = job.cnf, list(job.queries)
    weights = {literal: f"{weight:.17f}" for literal, weight in _weights(job, cnf).items()}

    def solver(n, clauses):
        made = py_d4.Solver(clauses, n, py_d4.load_options_from_dict(SMALL_PAGES))
        if weights:
            made.setWeights(weights)
        return made

    def answers():
        if job.question == "count":
            yield int(solver(cnf.n, cnf.clauses).count().getResult())
            return
        circuit = solver(cnf.n, cnf.clauses).compile()
        if job.question == "sample":
            yield DRAWS
            return
        total = Fraction(circuit.count([]))
        for query in queries:
            if weights or (isinstance(query, li.Xor) and len(query.literals) > 9):
                part = Fraction(solver(*_with_query(cnf, query)).compile().count([])) / total
            else:
                cubes, side = _cubes(query)
                part = sum(int(circuit.count(cube)) for cube in cubes) / total
                part = part if side else 1 - part
            yield part if job.exact else float(part)

    return answers


def agrum(job):
    """A Bayesian network with the labels as evidence, on pyAgrum's junction tree.

    It has no exact sampler, so draws are taken to be free once one marginal is known.
    """
    problem, queries = job.problem, job.queries
    if job.exact or job.question == "count" or not job.is_basic or problem.examples.widths.max() > 16:
        return None
    up, down = map(float, flip_rates(problem.noise))

    def add(network, name, functions, i):
        one = functions.take([i])
        k = len(one.bits)
        truth = one.renamed(_ranks(one.bits, problem.n)).evaluate(
            np.arange(1 << k)[:, None] >> np.arange(k) & 1
        )
        network.add(name, 2)
        for bit in one.bits.tolist():
            network.addArc(f"w{bit}", name)
        return name, np.where(truth, [down, 1 - down], [1 - up, up]).ravel().tolist()

    def answers():
        pyagrum.setNumberOfThreads(core_count())
        for i in range(len(queries)) if job.question == "predict" else [None]:
            if not i:
                network = pyagrum.BayesNet()
                for bit in range(problem.n):
                    network.cpt(network.add(f"w{bit}", 2)).fillWith(0.5)
                for j in range(len(problem.examples)):
                    name, cpt = add(network, f"y{j}", problem.examples, j)
                    network.cpt(name).fillWith(cpt)
                # Each is the faster of the two at its job.
                engine = pyagrum.ShaferShenoyInference if i is None else pyagrum.LazyPropagation
                inference = engine(network)
                inference.setEvidence({f"y{j}": int(y) for j, y in enumerate(problem.labels)})
            if job.question == "sample":
                inference.setTargets({f"w{problem.examples.bits[0]}"})
                inference.posterior(f"w{problem.examples.bits[0]}")
                yield DRAWS
                return
            if i is None:
                inference.setTargets({f"w{bit}" for bit in range(problem.n)})
                yield from (inference.posterior(f"w{bit}")[1] for bit in range(problem.n))
                return
            one = queries.take([i])
            names = [f"w{bit}" for bit in one.bits.tolist()]
            inference.eraseAllTargets()
            inference.addJointTarget(set(names))
            joint = inference.jointPosterior(set(names)).reorganize(names).toarray().ravel()
            rows = np.arange(len(joint))[:, None] >> np.arange(len(names)) & 1
            yield float(joint @ one.renamed(_ranks(one.bits, problem.n)).evaluate(rows)[:, 0])

    return answers


def _ranks(bits, n):
    ranks = np.zeros(n, int)
    ranks[bits] = np.arange(len(bits))
    return ranks


class Cube:
    """All 2^n descriptions as a matrix: the high bits number the rows and the low bits the columns."""

    def __init__(self, n):
        self.n, self.low = n, (n + 1) // 2
        self.bits = (np.arange(1 << self.low) >> np.arange(self.low)[:, None] & 1).astype(np.int32)

    def tallies(self, functions, i):
        """A function's tally is that of its row plus that of its column. Also gives its values."""
        own, steps = slice(*functions.starts[i : i + 2]), np.zeros(2 * self.low, np.int32)
        steps[functions.bits[own]] = functions.steps[own] * np.sign(functions.literals[own])
        rows, columns = (
            steps[self.low :] @ self.bits[:, : 1 << self.n - self.low],
            steps[: self.low] @ self.bits,
        )
        rows, columns = rows - rows.min(), columns - columns.min()
        return rows, columns, functions.values[slice(*functions.offsets[i : i + 2])]

    def truth(self, functions, i, label=0):
        """Where the function differs from the label."""
        rows, columns, values = self.tallies(functions, i)
        return (values ^ label)[np.arange(rows.max() + 1)[:, None] + columns][rows]

    def at(self, functions, i, high, low):
        rows, columns, values = self.tallies(functions, i)
        return values[rows[high] + columns[low]]


def enumeration(job):
    """NumPy over all descriptions; without noise it soon keeps only the survivors."""
    problem, queries = job.problem, job.queries
    if problem.n > 28:
        return None
    examples, labels = problem.examples, problem.labels
    m = len(labels) - job.updates if job.question == "update" else len(labels)

    def clean():
        cube, dense = Cube(problem.n), min(m, 6)
        wrong = cube.truth(examples, 0, labels[0])
        for i in range(1, m):
            if i >= dense and wrong[::16].mean() > 0.98:
                break
            wrong |= cube.truth(examples, i, labels[i])
            dense = max(dense, i + 1)
        high, low = np.divmod(np.flatnonzero(wrong.ravel() == 0), wrong.shape[1])
        for i in range(dense, m):
            keep = cube.at(examples, i, high, low) == labels[i]
            high, low = high[keep], low[keep]
        if job.question == "update":
            for i in range(m, len(labels) + 1):
                yield float(cube.at(queries, 0, high, low).mean())
                if i < len(labels):
                    keep = cube.at(examples, i, high, low) == labels[i]
                    high, low = high[keep], low[keep]
            return
        if not len(queries):
            yield len(high) if job.question == "count" else len(np.random.default_rng(0).choice(high, DRAWS))
        for i in range(len(queries)):
            yield job.ratio(int(np.count_nonzero(cube.at(queries, i, high, low))), len(high))

    def noisy():
        cube, noise = Cube(problem.n), problem.noise

        def errors_among(rows):
            errors = cube.truth(examples, rows[0], labels[rows[0]]).astype(np.min_scalar_type(m))
            for i in rows[1:]:
                errors += cube.truth(examples, i, labels[i])
            return errors

        def odds(label):
            return float(Fraction(*label_chances(noise, label)))

        def weights_among(rows, label):
            errors = errors_among(rows)
            return (odds(label) ** (np.arange(m + 1.0) - errors.min()).clip(0))[errors]

        if job.exact:
            errors = errors_among(range(m))
            powers = [
                noise.numerator**j * (noise.denominator - noise.numerator) ** (m - j) for j in range(m + 1)
            ]

            def mass(counted):
                return sum(a * b for a, b in zip(np.bincount(counted).tolist(), powers))

            total = mass(errors.ravel())
            yield from (
                Fraction(mass(errors[cube.truth(queries, i).view(bool)]), total) for i in range(len(queries))
            )
            return
        if isinstance(noise, li.Noise):
            weights = weights_among(np.flatnonzero(labels == 0), 0) * weights_among(np.flatnonzero(labels), 1)
        else:
            weights = weights_among(range(m), 1)
        if job.question == "most-probable":
            yield from (np.sort(np.partition(weights.ravel(), -BEST)[-BEST:])[::-1] / weights.sum()).tolist()
        elif job.question == "update":
            is_one = cube.truth(queries, 0).ravel().astype(float)
            for i in range(m, len(labels) + 1):
                yield float(weights.ravel() @ is_one / weights.sum())
                if i < len(labels):
                    weights *= np.array([1, odds(labels[i])])[cube.truth(examples, i, labels[i])]
        elif job.question == "sample":
            running = weights.ravel().cumsum()
            yield len(running.searchsorted(np.random.default_rng(0).random(DRAWS) * running[-1]))
        elif job.question == "marginals":
            by_column, by_row = weights.sum(axis=0), weights.sum(axis=1)
            both = np.append(cube.bits @ by_column, cube.bits[:, : len(by_row)] @ by_row)
            yield from (both[: problem.n] / by_row.sum()).tolist()
        else:
            total = weights.sum()
            for i in range(len(queries)):
                rows, columns, values = cube.tallies(queries, i)
                seen, inverse = np.unique(rows, return_inverse=True)
                grouped = (inverse == np.arange(len(seen))[:, None]).astype(float) @ weights
                yield float((grouped * values[seen[:, None] + columns]).sum() / total)

    return noisy if problem.noise else clean


#: Each with the module that a cold start has to import.
PEERS = {
    "NumPy": (enumeration, "numpy"),
    "d4": (d4, "py_d4"),
    "Ganak": (ganak, "pyganak"),
    "pyAgrum": (agrum, "pyagrum"),
}
