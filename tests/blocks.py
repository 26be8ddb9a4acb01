"""Random problems made of independent blocks, and an oracle that enumerates one block at a time.

The oracle uses nothing of the engines. It works in logarithms, to check floats, and modulo a prime, to check
integers and fractions.
"""

import math
import random
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce

import numpy as np

import localicl as li
from localicl.model.noise import flip_rates
from localicl.testing.oracle import value

PRIME = 2**31 - 1
KINDS = ("xor", "majority", "threshold", "or", "pool", "table", "mixed")
RATES = ("1/10", "1/10", "1/50", "1/3", "1e-12")
CHANCES = ("1/2", "3/10", "2/3", "1/20", "1e-9")


@dataclass(frozen=True)
class Shape:
    """What a problem may have, so that it suits the backend under test."""

    block_bits: int = 22
    bits: int = 80
    blocks: int = 4
    queries: int = 40
    kinds: tuple = KINDS
    #: The examples for each bit.
    densities: tuple = (0.5, 1, 1, 2, 3)
    #: The share of problems with noise, and of the others with a projection.
    noise: float = 0.6
    priors: bool = True
    projection: float = 0


def random_function(rng, kind, bits, width):
    kind = rng.choice(KINDS[:-1]) if kind == "mixed" else kind
    chosen = rng.sample(bits, min(width, len(bits), 5 if kind == "table" else 99))
    literals = [bit * (1 if kind == "pool" else rng.choice((-1, 1))) for bit in chosen]
    k = len(literals)
    if kind == "table":
        return li.Table(literals, rng.choices((0, 1), k=1 << k))
    if kind == "xor":
        return li.Xor(literals, rng.random() < 0.8)
    return li.Threshold(literals, {"majority": (k + 1) // 2, "threshold": rng.randint(0, k + 1)}.get(kind, 1))


def block_size(rng, largest):
    """Large blocks are rare, as the oracle's time doubles with each bit."""
    low, high = rng.choices([(1, 8), (9, 14), (15, 17), (18, 22)], [45, 25, 29, 1])[0]
    return rng.randint(min(low, largest), min(high, largest))


def block_functions(rng, kind, bits, densities):
    if kind == "xor" and rng.random() < 0.3:
        return [li.Xor(bits[:end]) for end in range(1, len(bits) + 1)]
    width = rng.choice([2, 3, 3, 5, 9])
    band = rng.choice([len(bits), min(width + 1, len(bits))])
    firsts = [rng.randint(0, len(bits) - band) for _ in range(round(len(bits) * rng.choice(densities)))]
    widths = [width if rng.random() < 0.9 else rng.randint(0, width) for _ in firsts]
    return [random_function(rng, kind, bits[first : first + band], k) for first, k in zip(firsts, widths)]


def random_noise(rng, count):
    """The common rate, and perhaps one for each example."""
    common = rng.choice(RATES)
    if rng.random() < 0.25:
        common = li.Noise(rng.choice((0, *RATES)), rng.choice((*RATES, "3/5")))
    if rng.random() < 0.8:
        return common, None
    return common, [rng.choice([None, 0, *RATES, Fraction(rng.randint(1, 49), 100)]) for _ in range(count)]


def random_blocks(seed, shape):
    """A problem, and the 1-based bits of each of its blocks."""
    rng = random.Random(seed)
    sizes = [block_size(rng, min(shape.block_bits, shape.bits)) for _ in range(rng.randint(1, shape.blocks))]
    sizes += [1] * rng.choice([0, 0, 1, 3])
    while sum(sizes) > shape.bits:
        sizes.pop()
    n = sum(sizes)
    numbers = rng.sample(range(1, n + 1), n) if rng.random() < 0.5 else list(range(1, n + 1))
    blocks = [numbers[sum(sizes[:i]) : sum(sizes[: i + 1])] for i in range(len(sizes))]
    planted = rng.choices((0, 1), k=n)
    inputs, constraints = [], []
    for bits in blocks:
        kind = rng.choice(shape.kinds)
        if len(bits) > 1 or rng.random() < 0.3:
            inputs += block_functions(rng, kind, bits, shape.densities)
        rules = [
            random_function(rng, kind, bits, rng.choice([2, 3, 22])) for _ in range(rng.choice([0, 0, 0, 4]))
        ]
        constraints += [rule for rule in rules if value(rule, planted)]
    if len(blocks) == 1 and shape.priors and "or" in shape.kinds and rng.random() < 0.3:
        planted = [int(rng.random() < 2 / n) for _ in range(n)]
        constraints = [li.Threshold(range(-n, 0), n - sum(planted))]
    rng.shuffle(inputs)
    is_noisy = rng.random() < shape.noise
    flips = 0.1 if is_noisy else rng.choice([0] * 19 + [0.1])
    labels = [value(function, planted) ^ (rng.random() < flips) for function in inputs]
    chances = None
    if shape.priors and rng.random() < 0.4:
        each = [rng.choice(CHANCES) if rng.random() < 0.95 else bit for bit in planted]
        chances = rng.choice([rng.choice(CHANCES), each])
    visible = numbers
    if not is_noisy and rng.random() < shape.projection:
        visible = [bit for bit in numbers if rng.random() < 0.7]
    count = min(rng.choice([1, 1, 1, 3, 3, 6, 40]), shape.queries)
    queries = [random_function(rng, "mixed", visible, rng.choice([1, 2, 3, 3, 5, 8])) for _ in range(count)]
    if visible is numbers and rng.random() < 0.3:
        queries += inputs[:1]
    prior = li.Prior(chances, constraints=constraints)
    problem = li.Problem.of(li.TruthTable(n), inputs, labels, 0, prior, queries)
    if is_noisy:
        common, own = random_noise(rng, len(inputs))
        problem = problem.assuming(common).assuming(own)
    if visible is not numbers:
        weights = replace(problem, shown=np.isin(np.arange(1, n + 1), visible))
        problem = weights if chances is None else replace(weights, weights=type(problem.weights).uniform(n))
    return problem, blocks


def residue(number):
    return number.numerator * pow(number.denominator, -1, PRIME) % PRIME


def logarithm(number):
    return math.log2(number.numerator) - math.log2(number.denominator) if number else -math.inf


def truth(function, axes):
    """The function's values, with an axis for each bit in `axes`, of length 1 where it does not read that."""
    tally = np.zeros((1,) * len(axes), np.int32)
    for j, literal in enumerate(function.literals):
        step = 1 << j if isinstance(function, li.Table) else 1
        sides = np.array([0, step] if literal > 0 else [step, 0], np.int32)
        tally = tally + sides.reshape([2 if bit == abs(literal) else 1 for bit in axes])
    if isinstance(function, li.Table):
        return np.array(list(map(int, function.table)))[tally]
    is_one = tally >= function.at_least if isinstance(function, li.Threshold) else tally % 2 == function.odd
    return is_one.astype(np.int8)


class Block:
    """Each description's weight as `logs` and as `residues`. A hidden bit's axis has length 1."""

    def __init__(self, bits, factors, hidden):
        self.axes = bits[::-1]
        logs, residues = np.zeros((1,) * len(bits)), np.ones((1,) * len(bits), np.int64)
        # In this order the tables grow by one bit at a time.
        for function, pair in sorted(factors, key=lambda f: max(bits.index(abs(x)) for x in f[0].literals)):
            values = truth(function, self.axes)
            logs = logs + np.array(list(map(logarithm, pair)))[values]
            residues = residues * np.array(list(map(residue, pair)))[values] % PRIME
        gone = tuple(axis for axis, bit in enumerate(self.axes) if bit in hidden)
        self.logs, self.residues = (table.max(axis=gone, keepdims=True) for table in (logs, residues))
        self.residue = int(self.residues.sum() % PRIME)
        top = self.logs.max()
        self.shares = np.exp2(self.logs - top) if top > -math.inf else np.zeros(self.logs.shape)
        self.log = top + math.log2(self.shares.sum() or 1)
        self.shares /= self.shares.sum() or 1

    def on(self, axes):
        """The shares and residues summed over all other bits, shaped for `axes`."""
        kept = [bit for bit in axes if bit in self.axes]
        order = [self.axes.index(bit) for bit in kept]
        shape = [2 if bit in kept else 1 for bit in axes]
        tables = (np.moveaxis(table, order, range(len(kept))) for table in (self.shares, self.residues))
        shares, residues = (table.reshape(1 << len(kept), -1).sum(axis=1).reshape(shape) for table in tables)
        return shares, residues % PRIME


class BlockOracle:
    """The sum of prior times likelihood; or only of the prior; or, if `counting`, of the version space."""

    def __init__(self, problem, blocks, examples=True, counting=False):
        hidden = set(range(1, problem.n + 1)) - set(problem.visible_bits.tolist())
        hard, one = (Fraction(0), Fraction(1)), (Fraction(1), Fraction(1))
        factors = [(rule, hard) for rule in problem.constraints]
        for bit, p in enumerate(problem.weights.probabilities(), 1):
            factors.append((li.Threshold([bit]), one if counting or bit in hidden else (1 - p, p)))
        for row, (function, label) in enumerate(zip(problem.examples, problem.labels) if examples else ()):
            up, down = flip_rates(Fraction(0) if counting else problem.own_noise.get(row, problem.noise))
            factors.append((function, (up, 1 - down) if label else (1 - up, down)))
        constant = math.prod((pair[value(f, [])] for f, pair in factors if not f.literals), start=Fraction(1))
        self.blocks = [
            Block(
                bits, [(f, pair) for f, pair in factors if f.literals and abs(f.literals[0]) in bits], hidden
            )
            for bits in blocks
        ]
        self.visible = problem.visible_bits.tolist()
        self.log = logarithm(constant) + sum(block.log for block in self.blocks)
        self.residue = math.prod((block.residue for block in self.blocks), start=residue(constant)) % PRIME

    def odds(self, function):
        """The shares of 0 and of 1, and the residue of the second."""
        axes = [abs(literal) for literal in function.literals]
        shares, residues, total = np.ones(()), np.ones((), np.int64), 1
        for block in self.blocks:
            if set(axes) & set(block.axes):
                own, own_residues = block.on(axes)
                shares, residues, total = shares * own, residues * own_residues % PRIME, total * block.residue
        values = truth(function, axes)
        ones = int((residues * values).sum())
        return (shares * (1 - values)).sum(), (shares * values).sum(), ones * pow(total, -1, PRIME) % PRIME

    def log_chance(self, description):
        bits = dict(zip(self.visible, description))
        return sum(
            block.logs[tuple(bits.get(bit, 0) for bit in block.axes)] - block.log for block in self.blocks
        )

    def entropy(self):
        chances = (block.shares[block.shares > 0] for block in self.blocks)
        return -sum((p * np.log2(p)).sum() for p in chances)

    def best(self, count):
        """The logarithms of the highest probabilities."""

        def top(logs):
            return -np.sort(-logs[logs > -math.inf])[:count]

        tops = [top(block.logs - block.log) for block in self.blocks]
        return reduce(lambda a, b: top(np.add.outer(a, b)), tops)
