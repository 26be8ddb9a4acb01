"""The optimal predictions on the ten tasks: against brute force when small, and by calibration when not."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import localicl as li
import task_oracle
from localicl.runtime import kernels
from localicl.tasks.definitions import ESTIMATED
from task_oracle import SMALL

NOISES = [(0, 0), (0.1, 0.1), (0.2, 0), (0, 0.15)]


@pytest.fixture(autouse=True)
def compiled():
    with kernels.tier("compiled"):
        yield


def assert_zero_mean(differences):
    """Within four standard errors, over the episodes."""
    assert abs(differences.mean()) < 4 * differences.std() / np.sqrt(len(differences))


def surprise(optimum):
    """Each episode's log loss less its entropy, which is 0 on average for the true predictive alone."""
    p = optimum.p.clip(1e-12, 1 - 1e-12)
    return (((optimum.ys > 0) - p) * np.log((1 - p) / p)).sum(axis=1)


@pytest.mark.parametrize("task", SMALL)
@pytest.mark.parametrize("noise", NOISES)
def test_exact_answers_against_brute_force(task, noise):
    xs, ys, _ = li.episodes(task, SMALL[task], 4, 12, 1, noise=li.Noise(*noise))
    optimum = li.BayesBaseline(task, noise=li.Noise(*noise)).optimum(xs, ys)
    assert optimum.guarantee == "exact"
    assert not optimum.standard_error.any()
    assert np.allclose(optimum.p, task_oracle.predictives(task, xs, ys, noise), rtol=1e-9, atol=0)


@pytest.mark.parametrize("task", ["conjunction", "dnf"])
def test_kernels_give_the_same_when_interpreted(task):
    xs, ys, _ = li.episodes(task, 2, 1, 4, 2)
    baselines = [li.BayesBaseline(task), li.BayesBaseline(task, method="estimate", particles=8)]
    wanted = [baseline.predict_proba(xs, ys) for baseline in baselines]
    with kernels.tier("interpreted"):
        assert np.allclose([baseline.predict_proba(xs, ys) for baseline in baselines], wanted)


@pytest.mark.parametrize(("noise", "n", "steps"), [(0, 8, 150), (0.1, 9, 70), (0.01, 4, 500)])
def test_terms_across_words_and_growing_tables(noise, n, steps):
    xs, ys, _ = li.episodes("conjunction", n, 2, steps, 3, noise=noise)
    wanted = task_oracle.predictives("conjunction", xs, ys, (noise, noise))
    assert np.allclose(li.BayesBaseline("conjunction", noise=noise).predict_proba(xs, ys), wanted, 1e-9, 0)


def test_a_target_comes_back_from_far_below_the_smallest_float():
    ys = np.array([[-1] * 400 + [1] * 401])
    logits = li.BayesBaseline("parity", noise=0.01, pool=[[0], [1]]).logits(np.ones((1, 801, 1)), ys)
    assert logits[0, [400, 800]] == pytest.approx([-np.log(99), 0], abs=1e-9)


@pytest.mark.parametrize(
    ("task", "n", "count", "steps"),
    [("conjunction", 28, 400, 40), ("disjunction", 50, 60, 150), ("sparse_disjunction", 28, 400, 40)],
)
def test_exact_tasks_are_calibrated_at_full_size(task, n, count, steps):
    optimum = li.BayesBaseline(task).optimum(*li.episodes(task, n, count, steps, 4)[:2])
    assert optimum.routes == {task: "extents"}
    assert_zero_mean(surprise(optimum))


@pytest.mark.parametrize("task", ESTIMATED)
def test_estimated_tasks_are_calibrated_at_full_size(task):
    optimum = li.BayesBaseline(task, particles=512).optimum(*li.episodes(task, 28, 16, 24, 5)[:2])
    assert (optimum.guarantee, optimum.routes) == ("estimate", {task: "particles"})
    assert optimum.standard_error.min() > 0
    assert_zero_mean(surprise(optimum))


@pytest.mark.parametrize(
    ("task", "n", "noise"),
    [
        ("dnf", 3, (0, 0)),
        ("cnf", 3, (0.2, 0.05)),
        ("sparse_thres", 8, (0, 0)),
        ("sparse_thres", 6, (0, 0.1)),
        ("int_halfspace", 5, (0.1, 0.1)),
        ("majority", 12, (0, 0)),
        ("disjunction", 14, (0.05, 0.05)),
    ],
)
def test_estimates_against_exact_answers(task, n, noise):
    noise = li.Noise(*noise)
    xs, ys, _ = li.episodes(task, n, 3, 25, 6, noise=noise)
    exact = li.BayesBaseline(task, noise=noise, method="exact").predict_proba(xs, ys)
    estimate = li.BayesBaseline(task, noise=noise, method="estimate").optimum(xs, ys)
    errors = abs(estimate.p - exact)
    assert estimate.guarantee == "estimate"
    assert errors.mean() < 0.01
    assert (errors < 4 * estimate.standard_error).mean() > 0.95


def test_estimates_depend_on_the_seed_alone():
    xs, ys, _ = li.episodes("dnf", 8, 3, 6, 7)
    p = li.BayesBaseline("dnf", particles=64, jobs=1).predict_proba(xs, ys)
    with ThreadPoolExecutor(3) as executor:
        assert (li.BayesBaseline("dnf", executor=executor, particles=64).predict_proba(xs, ys) == p).all()
    assert (li.BayesBaseline("dnf", particles=64).predict_proba(xs, ys, [3]) == p[:, [3]]).all()
    assert (li.BayesBaseline("dnf", particles=64, seed=1).predict_proba(xs, ys) != p).any()


@pytest.mark.parametrize("task", SMALL)
def test_a_pool_as_the_prior(task):
    pool = li.episodes(task, 30, 9, 0, 8).targets
    xs, ys, targets = li.episodes(task, 30, 3, 8, 9, pool=pool, noise=0.1)
    optimum = li.BayesBaseline(task, noise=0.1, pool=pool).optimum(xs, ys)
    assert optimum.guarantee == "exact"
    assert np.allclose(optimum.p, task_oracle.predictives(task, xs, ys, (0.1, 0.1), pool), rtol=1e-9, atol=0)
    assert set(map(bytes, targets.reshape(-1, pool.shape[-1]))) <= set(
        map(bytes, pool.reshape(-1, pool.shape[-1]))
    )


@pytest.mark.parametrize(
    ("noise", "method", "tolerance"), [(0, "auto", 1e-9), (0.1, "auto", 1e-9), (0, "estimate", 0.05)]
)
def test_a_mixture_and_the_posterior_over_its_tasks(noise, method, tolerance):
    weights = {
        "conjunction": 2,
        "disjunction": 1,
        "parity": 1,
        "sparse_parity": 1,
        "majority": 1,
        "sparse_thres": 3,
        "sparse_disjunction": 2,
    }
    xs, ys, _ = li.episodes(weights, 5, 5, 10, 10, noise=noise)
    optimum = li.BayesBaseline(weights, noise=noise, method=method).optimum(xs, ys)
    joint = np.array(
        [
            [weight * task_oracle.masses(task, x, y, (noise, noise)) for x, y in zip(xs, ys)]
            for task, weight in weights.items()
        ]
    )
    total = joint.sum(axis=(0, 3))
    assert np.allclose(optimum.p, joint[..., 1].sum(axis=0) / total, rtol=0, atol=tolerance)
    assert np.allclose(
        list(optimum.task_posterior.values()), joint.sum(axis=3) / total, rtol=0, atol=tolerance
    )


@pytest.mark.parametrize("task", SMALL)
def test_episodes_follow_the_definitions(task):
    n = SMALL[task]
    xs, ys, targets = li.episodes(task, n, 3000, 1, 11)
    assert all(
        task_oracle.is_positive(task, w[None], x[0])[0] == (y[0] > 0)
        for w, x, y in zip(targets[:200], xs, ys)
    )
    listed, chances = task_oracle.prior(task, n)
    assert np.allclose(abs(targets).mean(axis=0), np.tensordot(chances, abs(listed), 1), atol=0.06)
    # The share of +1 tells whether inputs are planted at the right rate.
    inputs = task_oracle.independent({-1: 0.5, 1: 0.5}, n)[0]
    positive = np.mean([task_oracle.masses(task, x[None], [1])[0, 1] for x in inputs])
    assert (ys > 0).mean() == pytest.approx(positive, abs=0.03)


def test_episodes_are_reproducible():
    first, again, other = (li.episodes("cnf", 6, 5, 7, seed) for seed in (1, 1, 2))
    assert [array.shape for array in first] == [(5, 7, 6), (5, 7), (5, 3, 6)]
    assert all(map(np.array_equal, first, again))
    assert not np.array_equal(first.xs, other.xs)


def test_contradictory_labels_are_never_a_confident_number():
    xs = np.ones((2, 3, 20))
    ys = [[1, 1, 1], [1, -1, 1]]
    with pytest.raises(li.Inconsistent, match=r"first 2 examples of episode 1 .*noise=0.05"):
        li.BayesBaseline("conjunction")(xs, ys)
    with pytest.warns(li.LocalICLWarning, match="no particle fits"):
        optimum = li.BayesBaseline("int_halfspace", particles=64).optimum(xs, ys)
    assert (optimum.p[1, 2], optimum.standard_error[1, 2]) == (0.5, 0.5)


def test_limits():
    xs, ys, _ = li.episodes("conjunction", 50, 2, 150, 12, noise=0.1)
    with pytest.raises(li.OutOfReach, match="method='estimate'"):
        li.BayesBaseline("dnf", method="exact")(xs, ys)
    with pytest.raises(li.OutOfMemory):
        li.BayesBaseline("conjunction", noise=0.1, memory="50M")(xs, ys)
    with pytest.raises(li.OutOfTime):
        li.BayesBaseline("dnf", timeout=0.05)(xs, ys)
