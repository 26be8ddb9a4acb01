import math
from fractions import Fraction

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import localicl as li
from localicl.linear import rational
from localicl.runtime.worker import isolated
from localicl.testing import Oracle, random_problem
from localicl.testing.oracle import value


@pytest.mark.parametrize("seed", range(30))
def test_features_reproduce_the_class(seed):
    problem = random_problem(seed, bits=9)
    features, w = (
        li.fourier_features(problem.family, problem.queries),
        np.random.default_rng(seed).integers(2, size=problem.n),
    )
    assert features.times(features.phi(w)).tolist() == [
        features.denominator * value(f, w) for f in problem.queries
    ]
    for row, function in enumerate(problem.queries):
        psi, size = features.psi(row), 2 ** len(function.literals)
        assert len(psi) <= size and all(x and (x * size).denominator == 1 for x in psi.values())


def test_only_features_that_occur_get_a_column():
    features = li.fourier_features(li.Parity(100_000), li.literals([range(1, 257)]))
    assert features.psi(0) == {(): Fraction(1, 2), tuple(range(1, 257)): Fraction(-1, 2)}


@pytest.mark.parametrize("family", ["perceptron", "disjunction"])
@pytest.mark.parametrize("k", [1, 2, 4, 5])
def test_the_halfspace_fits_its_context(family, k):
    for m in (0, 10, 400):
        problem = li.generate(family, 12, k, m, seed=k)
        model = li.HalfspaceLP(problem.family).fit_problem(problem)
        assert model.feasible_ and (model.predict(problem.examples) == problem.labels).all()


def test_infeasibility_is_decided_without_the_box():
    # v1 <= -1 and v2 - v1 <= -1 force v2 <= -2.
    rows, labels = [[1, 0], [-1, 1]], [0, 0]
    model = li.HalfspaceLP(li.BinarizedPerceptron(2)).fit(rows, labels)
    assert model.feasible_ and model.coef_[1] <= -2 + 1e-6 and model.predict(rows).tolist() == labels


@pytest.mark.parametrize("learner", [li.HalfspaceLP, li.FourierSolve])
@pytest.mark.parametrize(("rows", "labels"), [([[1], [1]], [1, -1]), ([[0], [1]], [1, -1])])
def test_no_solution_predicts_zero_and_says_so(learner, rows, labels):
    with pytest.warns(li.LocalICLWarning, match="nothing fits"):
        model = learner(li.LiteralDisjunction(1)).fit(rows, labels)
    assert not model.feasible_ and model.predict([[1], [-1], [0]]).tolist() == [-1] * 3


@pytest.mark.parametrize("family", ["perceptron", "disjunction", "parity", "table"])
def test_the_residual_is_exactly_zero(family):
    problem = li.generate(family, 9, 3, 150)
    model = li.FourierSolve(problem.family).fit_problem(problem)
    assert (
        model.features_.times(np.array(model.coef_))
        == problem.labels.astype(int) * model.features_.denominator
    ).all()


@pytest.mark.parametrize("fill", [-1, 4, 600])
def test_sparse_elimination_against_ranks(monkeypatch, fill):
    monkeypatch.setattr(rational, "MAX_FILL", fill)
    for rng in map(np.random.default_rng, range(60)):
        matrix = rng.integers(-2, 3, (rng.integers(1, 9), 7)) * (rng.random(7) < 0.7)
        rows = [{j - 1: int(x) for j, x in enumerate(row) if x} for row in matrix]
        solution = rational.solve_exactly(rows, 6)
        assert bool(solution) == (np.linalg.matrix_rank(matrix) == np.linalg.matrix_rank(matrix[:, 1:]))
        assert not solution or (matrix[:, 1:] @ solution[0] == matrix[:, 0] * solution[1]).all()


@pytest.mark.parametrize("seed", range(12))
def test_l1_errs_no_more_than_the_best_description(seed):
    problem = li.generate(
        ["perceptron", "disjunction", "parity", "table"][seed % 4], 5, 2, 90, noise=0.25, seed=seed
    )
    model = li.FourierL1(problem.family).fit_problem(problem)
    assert (model.predict(problem.examples) != problem.labels).sum() <= np.flatnonzero(
        Oracle(problem).profile
    )[0]
    assert 0 <= model.threshold_ <= 1


def test_refusals():
    with pytest.raises(li.BackendUnsuitable, match="not Parity"):
        li.HalfspaceLP(li.Parity(1)).fit([[1]], [1])
    with pytest.raises(li.InputError, match="1,099,511,627,776"):
        li.FourierL1(li.BinarizedPerceptron(40)).fit([[1] * 40], [1])
    with pytest.raises(li.BackendUnsuitable, match="linear programs"):
        li.FourierL1(li.Parity(1), backend="sweep")


@pytest.mark.parametrize(
    "learner", [li.Bayes, li.Gibbs, li.HalfspaceLP, li.FourierSolve, li.FourierL1, li.FewestErrors]
)
def test_scikit_learn(learner):
    X = np.random.default_rng(0).choice((-1, 1), (90, 3))
    model = clone(learner(li.BinarizedPerceptron(3), timeout=60)).set_params(timeout=50)
    assert model.timeout == 50 and cross_val_score(model, X, X @ [1, -1, 1] >= 0, cv=3).min() == 1


def optimum(path):
    import highspy

    solver = highspy.Highs()
    solver.readModel(path)
    solver.run()
    return solver.modelStatusToString(solver.getModelStatus()), solver.getObjectiveValue()


def test_exported_programs_solve_alike(tmp_path):
    problem, path = li.generate("perceptron", 5, 3, 80, noise=0.2), tmp_path / "p.mps"
    path.write_text(li.to_mps(problem, "l1"))
    assert isolated("highs", optimum, str(path))[1] == pytest.approx(
        -li.FourierL1(problem.family).fit_problem(problem).objective_
    )
    for each, status in ((problem, "Infeasible"), (li.generate("disjunction", 5, 3, 80), "Optimal")):
        path.write_text(li.to_mps(each))
        assert " N  COST " in path.read_text() and "Obj" not in path.read_text()
        assert isolated("highs", optimum, str(path))[0] == status


def test_bounds():
    assert (li.bayes_risk_bound(10, 99), li.gibbs_risk_bound(10, 99)) == (0.1, 0.2)
    assert li.bayes_risk_bound(10, 99, 0.1) == pytest.approx(0.1 + 0.08 / (1 - 0.4689955936))
    assert li.fourier_dimension(24, 3) == 2325
    assert li.m_vc(10, 0.1, 0.05) == math.ceil(800 * math.log2(130))
    assert li.m_uc(1, 0.5, 0.5) == math.ceil(256 * (2 * math.log(24) + math.log(8)))


def test_risk_keeps_the_theorem():
    points = li.risk_curves(
        li.Recipe("perceptron", 6, 3, 40), ["bayes", "gibbs"], [0, 5, 15, 40], episodes=300
    )
    bayes, gibbs = points[:4], points[4:]
    assert [p.risk for p in bayes] == sorted((p.risk for p in bayes), reverse=True)
    assert all(p.low <= p.risk <= min(p.high, p.bound) for p in points)
    assert all(g.low <= 2 * b.high for b, g in zip(bayes, gibbs))
