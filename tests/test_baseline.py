import numpy as np
import pytest

import localicl as li
from localicl.tasks.definitions import TASKS


class Tensor:
    """As much of a torch tensor as the baseline touches. Like torch, `new_tensor` keeps the type."""

    def __init__(self, data, dtype):
        self.data = np.array(data).astype(dtype)
        self.dtype = self.data.dtype

    def detach(self):
        return self

    def cpu(self):
        return self

    def float(self):
        return Tensor(self.data, np.float32)

    def new_tensor(self, data):
        return Tensor(data, self.data.dtype)

    def __array__(self, dtype=None, copy=None):
        return self.data


@pytest.mark.parametrize("dtype", [np.int64, np.float16])
def test_other_labels_keep_their_type(dtype):
    xs = Tensor([[[1], [1], [-1]]], np.float32)
    baseline = li.BayesBaseline("parity")
    assert baseline(xs, Tensor([[1, 1, -1]], dtype)).dtype == dtype
    assert baseline.predict_proba(xs, Tensor([[1, 1, -1]], dtype), inds=0).data.tolist() == [[0.5]]


@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_labels_that_cannot_hold_minus_one_get_float_signs(dtype):
    xs = Tensor([[[1], [1], [-1]]], np.float32)
    signs = li.BayesBaseline("parity")(xs, Tensor([[1, 1, 0]], dtype)).data
    assert signs.dtype == np.float32
    assert signs.tolist() == [[1, 1, -1]]


class Bfloat16(Tensor):
    """NumPy cannot read it until it has been detached and made float."""

    def detach(self):
        return Bfloat16(self.data, np.float32)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Got unsupported ScalarType BFloat16")


def test_signs_probabilities_and_logits_agree():
    xs, ys, _ = li.episodes("conjunction", 8, 5, 12, 0, noise=0.1)
    baseline = li.BayesBaseline("conjunction", noise=0.1)
    p = baseline.predict_proba(xs, ys)
    assert np.allclose(baseline.logits(xs, ys), np.log(p / (1 - p)))
    assert (baseline(xs, ys) == np.where(p >= 0.5, 1, -1)).all()
    assert (baseline(xs, ys > 0, inds=[7, 2]) == baseline(xs, ys)[:, [7, 2]]).all()
    assert np.allclose(baseline.predict_proba(Bfloat16(xs, np.float32), Bfloat16(ys, np.float32)).data, p)


@pytest.mark.parametrize("task", ["parity", "sparse_parity", "majority"])
def test_it_learns_a_fixed_target(task):
    xs = np.random.default_rng(1).choice((-1, 1), (4, 60, 6))
    ys = 2 * (xs[..., :2].sum(axis=2) >= 1 if task == "majority" else (xs[..., :2] > 0).sum(axis=2) % 2) - 1
    assert (li.BayesBaseline(task)(xs, ys)[:, -10:] == ys[:, -10:]).all()


def test_a_tie_is_one_half_and_gives_plus_one():
    pool = [[1, 0], [0, 1]]
    xs = np.tile([1, -1], (1, 7, 1))
    optimum = li.BayesBaseline("parity", noise=0.1, pool=pool).optimum(xs, [[1, 1, -1, 1, -1, -1, 1]])
    assert (optimum.p[0, 6], optimum.predictions[0, 6]) == (0.5, 1)


def test_the_harnesss_own_form_of_a_pool():
    xs, ys, targets = li.episodes("disjunction", 9, 4, 6, 1)
    plain, theirs = (
        li.BayesBaseline("disjunction", pool=pool) for pool in (targets, {"w": targets[..., None]})
    )
    assert (plain.predict_proba(xs, ys) == theirs.predict_proba(xs, ys)).all()


def test_names_tell_settings_apart():
    baselines = [
        *map(li.BayesBaseline, TASKS),
        li.BayesBaseline("sparse_parity", 3),
        li.BayesBaseline("parity", noise=0.1),
        li.BayesBaseline("parity", pool=[[1]]),
        li.BayesBaseline("majority", method="estimate"),
        li.BayesBaseline(["parity", "majority"]),
        li.BayesBaseline({"parity": 3, "majority": 1}),
    ]
    assert len({baseline.name for baseline in baselines}) == len(baselines)
    assert li.BayesBaseline("dnf", noise=0.1).name == "Bayes-optimal dnf (noise=0.1, estimated)"


@pytest.mark.parametrize("shape", [(0, 5, 4), (3, 0, 4)])
@pytest.mark.parametrize("task", ["conjunction", "dnf", "parity"])
def test_no_episodes_or_no_steps(task, shape):
    assert li.BayesBaseline(task)(np.ones(shape), np.ones(shape[:2])).shape == shape[:2]


ONES = (np.ones((1, 2, 3)), np.ones((1, 2)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: li.BayesBaseline("conjunctions"), "valid: conjunction, disjunction"),
        (lambda: li.BayesBaseline({"dnf": 0}), "weight of dnf must be positive"),
        (lambda: li.BayesBaseline("dnf", noise=0.5), "noise must lie"),
        (lambda: li.BayesBaseline("dnf", method="fast"), "valid: auto, exact, estimate"),
        (lambda: li.BayesBaseline(["dnf", "cnf"], pool=[[1]]), "one task"),
        (lambda: li.BayesBaseline(["dnf", "cnf"], backend="sweep"), "one task"),
        (lambda: li.BayesBaseline("conjunction")(ONES[0] * 0, ONES[1]), r"xs\[0, 0, 0\] is 0.*2 \* xs - 1"),
        (lambda: li.BayesBaseline("conjunction")(ONES[0], [[1]]), r"ys must have shape \(1, 2\)"),
        (lambda: li.BayesBaseline("conjunction")(*ONES, inds=[2]), r"inds must lie in 0\.\.1"),
        (lambda: li.BayesBaseline("sparse_disjunction")(*ONES), "chooses 4 coordinates"),
        (lambda: li.BayesBaseline("dnf", pool=[[1, 0, 0]])(*ONES), r"shape \(targets, 3, 3\)"),
        (lambda: li.BayesBaseline("majority", pool=[[1, 0, 0], [0, 2, 0]])(*ONES), r"pool\[1\].*column 1"),
        (lambda: li.task_model("dnf", 28), "only up to n = 6"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(li.InputError, match=message):
        call()
