"""The sweep, the list and affine, beside NumPy: python benchmarks/enumeration.py [few-positives.csv].

The file holds pooled tests, which are timed from the command line.
"""

import subprocess
import sys
from fractions import Fraction
from statistics import fmean

import numpy as np

import localicl as li
from harness import SEEDS, agree, best_time, report, start, timed

NOISE = Fraction(1, 10)
#: NumPy's transform is timed on so many bits, and scaled by bits times 2^bits.
NUMPY_BITS = 24
#: A name, the backend, the class, N, k, m, the noise and the prior.
GROWING = [
    ("BP(28, 5, 90)", "sweep", "perceptron", 28, 5, 90, 0, None),
    ("Parity(1500, 700, 1400)", "auto", "parity", 1500, 700, 1400, 0, None),
    (
        "LD(360, 48, 45), size 0-2, noise",
        "auto",
        "disjunction",
        360,
        48,
        45,
        0.05,
        li.Prior(0.01, size=(0, 2)),
    ),
    (
        "LD(120, 20, 60), size 0-3, noise",
        "auto",
        "disjunction",
        120,
        20,
        60,
        0.05,
        li.Prior(0.01, size=(0, 3)),
    ),
]


def numpy_walsh_marginals(problem):
    """The errors of all descriptions by one Walsh-Hadamard transform, and then each bit's share."""
    xors = problem.examples.agreeing(problem.labels)
    at_zero = xors.evaluate(np.zeros((1, problem.n), np.uint8))[0]
    spectrum = np.zeros(1 << problem.n, np.int32)
    np.add.at(spectrum, np.add.reduceat(1 << xors.bits, xors.starts[:-1]), 2 * at_zero.astype(np.int32) - 1)
    for _ in range(problem.n):
        spectrum = np.concatenate([spectrum[::2] + spectrum[1::2], spectrum[::2] - spectrum[1::2]])
    extra_errors = (spectrum.max() - spectrum) // 2
    weights = (float(NOISE / (1 - NOISE)) ** np.arange(len(xors) + 1))[extra_errors]
    marginals = []
    for _ in range(problem.n):
        zero, one = weights.reshape(2, -1)
        weights = zero + one
        marginals.append(one.sum() / weights.sum())
    return marginals[::-1]


def numpy_fractions(problem):
    """Counts the descriptions by their errors, once in all and once for each query."""
    n, m = problem.n, len(problem.labels)
    bits = (np.arange(1 << n) >> np.arange(n)[:, None] & 1).astype(np.uint8)

    def values(function):
        true = sum(bits[abs(literal) - 1] ^ (literal < 0) for literal in function.literals)
        return true >= function.at_least

    def weight(errors):
        counts = np.bincount(errors).tolist()
        right = NOISE.denominator - NOISE.numerator
        return sum(count * NOISE.numerator**j * right ** (m - j) for j, count in enumerate(counts) if count)

    errors = np.zeros(1 << n, np.uint8)
    for function, label in zip(problem.examples, problem.labels.tolist()):
        errors += values(function) != label
    total = weight(errors)
    return [Fraction(weight(errors[values(query)]), total) for query in problem.queries]


def marginals(problem, **limits):
    return li.Posterior(problem, **limits).marginals().p


def dense_parity():
    rows = []
    for m in (500, 5_000, 50_000, 500_000):
        small = li.generate("parity", NUMPY_BITS, NUMPY_BITS // 2, m, noise=NOISE, seed=SEEDS[0])
        peer, theirs = timed(numpy_walsh_marginals, small)
        assert agree(marginals(small).tolist(), theirs)
        problem = li.generate("parity", 28, 14, m, noise=NOISE, seed=SEEDS[0])
        memory = "100M" if m <= 50_000 else "1G"
        ours = timed(lambda: marginals(problem, memory=memory))[0]  # noqa: B023 (it is called at once)
        peer *= 28 / NUMPY_BITS * 2 ** (28 - NUMPY_BITS)
        rows.append([m, memory, ours, peer, peer / ours])
    header = ["m", "memory", "localicl", "NumPy, scaled", "ratio"]
    report("All marginals of dense noisy parity on 28 bits, in seconds (target: under 3)", header, rows)


def exact_noise():
    rows = []
    for n in (12, 16, 20):
        pairs = []
        for seed in SEEDS:
            problem = li.generate("perceptron", n, 5, 5 * n, queries=10, noise=NOISE, seed=seed)
            ours, answers = best_time(lambda problem: li.Posterior(problem).fractions(), problem)
            peer, theirs = best_time(numpy_fractions, problem)
            assert answers == theirs
            pairs.append((ours, peer))
        ours, peer = map(fmean, zip(*pairs))
        rows.append([f"BP({n}, 5, {5 * n})", ours, peer, peer / ours])
    report("Ten exact fractions under noise, in seconds", ["problem", "localicl", "NumPy", "ratio"], rows)


def one_more_example():
    def fitted(problem, backend):
        posterior = li.Posterior(problem, backend)
        posterior.predict()
        return posterior

    rows = []
    for name, backend, family, n, k, m, noise, prior in GROWING:
        pairs = []
        for seed in SEEDS:
            problem = li.generate(family, n, k, m, queries=1, noise=noise, seed=seed).assuming(prior=prior)
            before = fitted(problem.take(np.arange(m - 1)), backend)
            last = problem.take(np.array([m - 1]))
            again, posterior = best_time(fitted, problem, backend)
            update, answer = best_time(lambda before, last: before.updated(last).predict(), before, last)
            assert agree(answer.p.tolist(), posterior.predict().p.tolist())
            pairs.append((update, again))
        update, again = map(fmean, zip(*pairs))
        rows.append([name, posterior.routes[-1], update, again, again / update])
    header = ["problem", "route", "update", "fit again", "ratio"]
    report("One more example and a prediction, in seconds (target: a ratio of 5)", header, rows)


def few_positives(path):
    options = ["--class", "disjunction", "--noise", "0.05", "--prior", "0.01", "--size", "0-2"]
    command = [sys.executable, "-m", "localicl", "marginals", path, *options]
    seconds = best_time(lambda: subprocess.run(command, check=True, capture_output=True))[0]
    report("Pooled tests from the command line (target: under 1)", ["file", "seconds"], [[path, seconds]])


if __name__ == "__main__":
    start()
    dense_parity()
    exact_noise()
    one_more_example()
    for path in sys.argv[1:]:
        few_positives(path)
