from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import localicl as li
from conftest import cli, need
from localicl.testing import Oracle


def episodes(family, count, steps, noise=0, w=None, seed=0):
    rng = np.random.default_rng(seed)
    xs, ys = rng.integers(-1, 2, (count, steps, family.n)), []
    for x in xs:
        hidden = rng.integers(2, size=family.n) if w is None else np.array(w)
        ys.append(
            li.Problem.of(family, x, [1] * steps).examples.evaluate(hidden[None])[0]
            ^ (rng.random(steps) < noise)
        )
    return xs, np.array(ys)


def one_by_one(family, xs, ys, noise, prior, steps, ask):
    return [
        [float(ask(li.Problem.of(family, x[:t], y[:t], noise, prior, x[t : t + 1]))[0]) for t in steps]
        for x, y in zip(xs, ys)
    ]


@pytest.mark.parametrize(
    "kind", [li.BinarizedPerceptron, li.LiteralDisjunction, li.Parity, li.SubsetMajority]
)
@pytest.mark.parametrize("noise", [0, 0.2])
@pytest.mark.parametrize("prior", [None, 0.3, [0.1, 0.2, 0.3, 0.4, 1], li.Prior(0.4, size=2)])
def test_against_brute_force(kind, noise, prior):
    xs, ys = episodes(kind(5), 2, 6, noise, w=[0, 1, 0, 0, 1])
    wanted = one_by_one(kind(5), xs, ys, noise, prior, range(6), lambda problem: Oracle(problem).predictives)
    for backend in ("auto", "sweep", "elimination"):
        assert np.allclose(
            li.predictive_curves(kind(5), xs, ys, noise, prior, backend), wanted, rtol=1e-9, atol=0
        )


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize(
    "prior", [None, 0.3, np.linspace(0.1, 0.9, 16).round(2), li.Prior(0.3, clauses=[[1, -2, 16]])]
)
def test_across_blocks(noise, prior):
    family, steps = li.BinarizedPerceptron(16), [0, 3, 11]
    xs, ys = episodes(family, 2, 12, noise, w=[1, 0] * 8)
    wanted = one_by_one(
        family, xs, ys, noise, prior, steps, lambda problem: li.Posterior(problem, "search").fractions()
    )
    assert np.allclose(
        li.predictive_curves(family, xs, ys, noise, prior)[:, steps], wanted, rtol=1e-9, atol=0
    )


def test_long_noisy_episodes_do_not_underflow():
    family, steps = li.BinarizedPerceptron(12), [500, 1499]
    xs, ys = episodes(family, 1, 1500, noise=0.5)
    wanted = one_by_one(family, xs, ys, 0.05, None, steps, lambda problem: li.Posterior(problem).predict().p)
    assert np.allclose(li.predictive_curves(family, xs, ys, 0.05)[:, steps], wanted, rtol=1e-9, atol=1e-150)


@pytest.mark.parametrize("family", [li.Parity(1), li.BinarizedPerceptron(1)])
def test_an_impossible_episode_is_named(family):
    with pytest.raises(li.Inconsistent, match=r"episode 1 .*examples 1, 2"):
        li.predictive_curves(family, np.ones((2, 3, 1)), [[1, 1, 1], [1, 0, 1]])


def test_an_executor_changes_nothing():
    xs, ys = episodes(li.BinarizedPerceptron(13), 5, 9, 0.1)
    with ThreadPoolExecutor(3) as executor:
        shared_out = li.predictive_curves(li.BinarizedPerceptron(13), xs, ys, 0.1, executor=executor)
    assert (shared_out == li.predictive_curves(li.BinarizedPerceptron(13), xs, ys, 0.1)).all()


def test_npz_in_and_npy_out(tmp_path):
    xs, ys = episodes(li.Parity(4), 3, 5)
    np.savez(tmp_path / "e.npz", xs=xs, ys=ys)
    assert cli("curves", tmp_path / "e.npz", "--class", "parity", "--out", tmp_path / "p.npy").code == 0
    assert (np.load(tmp_path / "p.npy") == li.predictive_curves(li.Parity(4), xs, ys)).all()


@pytest.mark.parametrize("backend", ["auto", "ganak"])
def test_cubes_sum_to_the_count(backend):
    problem = li.generate("perceptron", 16, 3, 8)
    assert li.count_by_cubes(problem, 3, need(backend)) == li.Posterior(problem).count()


@pytest.mark.parametrize(("noise", "prior"), [(0.1, None), (0, 0.3), (0.3, 0.7)])
def test_a_true_tie_is_exactly_one_half(noise, prior):
    xs, ys = episodes(li.Parity(5), 6, 7, noise)
    exact = one_by_one(
        li.Parity(5), xs, ys, noise, prior, range(7), lambda problem: Oracle(problem).predictives
    )
    for exact_ties in (True, False):
        p = li.predictive_curves(li.Parity(5), xs, ys, noise, prior, exact_ties=exact_ties)
        assert ((p == 0.5) == (np.array(exact) == 0.5)).all()


@pytest.mark.parametrize(
    ("backend", "guarantee"), [("auto", "exact"), ("prune", "bounds"), ("mcmc", "estimate")]
)
def test_curves_say_what_they_guarantee(backend, guarantee):
    family = li.BinarizedPerceptron(6)
    xs, ys = episodes(family, 1, 5, 0.1)
    exact = li.predictive_curves(family, xs, ys, 0.1, backend="search")
    curves = li.detailed_curves(family, xs, ys, 0.1, backend=backend)
    room = 3 * curves.standard_error + 1e-12
    assert curves.guarantee == guarantee and curves.routes and len(curves.to_frame()) == 5
    assert ((curves.low - room <= exact) & (exact <= curves.high + room)).all()
