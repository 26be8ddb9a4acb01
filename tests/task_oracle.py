"""The ten tasks by brute force, from their definitions in the manual. It shares no code with localicl."""

from itertools import combinations, product

import numpy as np

PLANTING = {"conjunction": 0.3, "disjunction": 0.3, "sparse_disjunction": 0.3, "dnf": 0.35, "cnf": 0.3}
#: A size at which each can be listed at once.
SMALL = {
    "conjunction": 5,
    "disjunction": 5,
    "sparse_disjunction": 7,
    "dnf": 2,
    "cnf": 2,
    "sparse_thres": 4,
    "int_halfspace": 3,
    "majority": 6,
    "parity": 5,
    "sparse_parity": 6,
}


def independent(chances, count):
    targets = np.array(list(product(chances, repeat=count)), float)
    return targets, np.prod(list(product(chances.values(), repeat=count)), axis=1)


def prior(task, n):
    """Every target, and its probability."""
    if task in ("sparse_disjunction", "sparse_parity"):
        sets = list(combinations(range(n), 4 if task == "sparse_disjunction" else 2))
        return np.array([[i in own for i in range(n)] for own in sets], float), np.full(
            len(sets), 1 / len(sets)
        )
    if task in ("dnf", "cnf"):
        targets, chances = independent({0: 0.8, 1: 0.1, -1: 0.1}, 3 * n)
        return targets.reshape(-1, 3, n), chances
    own = {
        "int_halfspace": dict.fromkeys(range(-3, 4), 1 / 7),
        "majority": {0: 0.7, 1: 0.3},
        "parity": {0: 0.5, 1: 0.5},
    }
    targets, chances = independent(own.get(task, {0: 0.7, 1: 0.15, -1: 0.15}), n)
    if task == "sparse_thres":
        return np.array([[*w, b - 2.5] for w in targets for b in range(6)]), chances.repeat(6) / 6
    return targets, chances


def is_positive(task, w, x):
    """For many targets and one input."""
    if task == "sparse_thres":
        return w[:, :-1] @ x > w[:, -1]
    if task in ("int_halfspace", "majority"):
        return w @ x >= 1
    if "parity" in task:
        return w @ (x > 0) % 2 == 1
    if task in ("conjunction", "dnf"):
        holds = (w * x >= 0).all(axis=-1)
        return holds.any(axis=1) if task == "dnf" else holds
    holds = (w * x > 0).any(axis=-1)
    return holds.all(axis=1) if task == "cnf" else holds


def masses(task, xs, ys, noise=(0, 0), pool=None):
    """(steps, 2): the probability of all that came before a step's label, and of -1 or +1 for it."""
    targets, weights = prior(task, xs.shape[1]) if pool is None else (pool, np.full(len(pool), 1 / len(pool)))
    terms = targets.reshape(len(targets), -1, targets.shape[-1])
    # A column for each term that may be the planted one.
    weights = np.repeat(weights[:, None], terms.shape[1], axis=1) / terms.shape[1]
    found = []
    for x, y in zip(xs, ys):
        if q := PLANTING.get(task):
            sign = 1 if task in ("conjunction", "dnf") else -1
            is_shown = (sign * terms * x >= 0).all(axis=2)
            weights = weights * (1 - q + q * is_shown * 2 ** abs(terms).sum(axis=2))
        plus = np.where(is_positive(task, targets, x), 1 - noise[1], noise[0])[:, None]
        found.append([(weights * (1 - plus)).sum(), (weights * plus).sum()])
        weights = weights * (plus if y > 0 else 1 - plus)
    return np.array(found)


def predictives(task, xs, ys, noise=(0, 0), pool=None):
    found = np.array([masses(task, x, y, noise, pool) for x, y in zip(xs, ys)])
    return found[..., 1] / found.sum(axis=2)
