"""The improper learners against SciPy, scikit-learn and dense FLINT, in total over five seeds."""

import numpy as np
from flint import fmpz_mat
from scipy.optimize import linprog
from scipy.sparse import csr_array, eye_array, hstack
from sklearn.linear_model import QuantileRegressor

import localicl as li
from harness import SEEDS, report, start, timed


def matrix(functions, n):
    return csr_array((np.sign(functions.literals), functions.bits, functions.starts), (len(functions), n))


def halfspace(seed):
    problem, planted = li.Recipe("perceptron", 1000, 9, 4000, queries=4000, seed=seed).draw()
    X, Q, y = matrix(problem.examples, 1000), matrix(problem.queries, 1000), problem.labels
    truth, rows = problem.queries.evaluate(planted[None])[0], X * (1 - 2.0 * y)[:, None]
    ours, model = timed(li.HalfspaceLP(problem.family).fit, X, y)
    theirs, result = timed(lambda: linprog(np.zeros(1000), rows, y - 1.0, bounds=(None, None)))
    return ours, theirs, (model.predict(Q) != truth).mean() / 5, ((Q @ result.x >= 0) != truth).mean() / 5


def features(problem):
    f = li.fourier_features(problem.family, problem.examples)
    return csr_array((f.numerators, f.columns, f.starts), (len(problem.labels), len(f.keys))), f.denominator


def solve(seed):
    problem = li.generate("disjunction", 24, 3, 4000, seed=seed)
    ours, model = timed(li.FourierSolve(problem.family).fit, problem.examples, problem.labels)
    psi, scale = features(problem)
    dense = fmpz_mat(np.column_stack([psi.toarray(), scale * problem.labels.astype(int)]).tolist())
    theirs, (echelon, _, rank) = timed(dense.rref)
    assert model.feasible_ and any(echelon[rank - 1, j] for j in range(psi.shape[1]))
    assert (model.predict(problem.examples) == problem.labels).all()
    return ours, theirs


def regress(seed):
    problem = li.generate("disjunction", 24, 3, 4000, noise=0.1, seed=seed)
    y, m = problem.labels.astype(float), len(problem.labels)

    def primal():
        psi, scale = features(problem)
        rows, d = hstack([psi / scale, eye_array(m), -eye_array(m)]), psi.shape[1]
        bounds = [(None, None)] * d + [(0, None)] * (2 * m)
        return linprog(np.repeat([0, 1], [d, 2 * m]), A_eq=rows, b_eq=y, bounds=bounds).fun

    def quantile():
        psi, scale = features(problem)
        return abs(
            QuantileRegressor(alpha=0, fit_intercept=False).fit(psi / scale, y).predict(psi / scale) - y
        ).sum()

    ours, model = timed(li.FourierL1(problem.family).fit, problem.examples, problem.labels)
    peers = [timed(primal), timed(quantile)]
    assert np.allclose([objective for _, objective in peers], model.objective_, rtol=1e-6)
    return ours, *(seconds for seconds, _ in peers)


if __name__ == "__main__":
    start()
    for learner in (li.HalfspaceLP, li.FourierSolve):
        learner(li.LiteralDisjunction(1)).fit([[1]], [1])
    lp, exact, l1 = (
        np.sum([job(seed) for seed in SEEDS], axis=0).tolist() for job in (halfspace, solve, regress)
    )
    rows = [
        ["HalfspaceLP, BP(1000, 9, 4000)", lp[0], "linprog", lp[1], lp[1] / lp[0], 10],
        ["  its test error", lp[2], "linprog", lp[3], lp[3] / lp[2], 2],
        ["FourierSolve, LD(24, 3, 4000)", exact[0], "dense FLINT", exact[1], exact[1] / exact[0], 10],
        ["FourierL1, the same with noise", l1[0], "linprog", l1[1], l1[1] / l1[0], 2],
        ["", l1[0], "QuantileRegressor", l1[2], l1[2] / l1[0], 2],
    ]
    report("Seconds to fit", ["job", "ours", "peer", "theirs", "ratio", "target"], rows)
    large = li.generate("perceptron", 10_000, 9, 100_000, seed=SEEDS[0])
    seconds, model = timed(li.HalfspaceLP(large.family).fit_problem, large)
    report("HalfspaceLP on BP(10000, 9, 100000)", ["seconds", "feasible"], [[seconds, model.feasible_]])
