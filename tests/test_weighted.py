"""Weighted counts, and the command `count`."""

import json
import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import localicl as li
from conftest import cli, need
from localicl.compile.cnf import Cnf
from localicl.compile.formula import posterior_formula
from localicl.compile.probes import probes_of
from localicl.engine.opening import open_session
from localicl.engine.profiles import weighed
from localicl.engine.session import Precision
from localicl.formats.dimacs.problems import parse_dimacs
from localicl.numbers import rounded
from localicl.testing import Oracle

OR = "p cnf 2 1\n1 2 0\n"


def weights(*pairs):
    return "".join(f"c p weight -{v} {a} 0\nc p weight {v} {b} 0\n" for v, (a, b) in enumerate(pairs, 1))


@pytest.fixture
def no_gadgets(monkeypatch):
    def unweighted(cnf):
        assert not cnf.weights
        return cnf

    monkeypatch.setattr(Cnf, "unweighted", unweighted)
    monkeypatch.setattr(type(need("ganak")), "run", None)


@pytest.fixture
def count(tmp_path):
    def run(text, *flags):
        (tmp_path / "f.cnf").write_text(text)
        return cli("count", tmp_path / "f.cnf", *flags)

    return run


@pytest.mark.parametrize(
    "text",
    [
        OR + weights(("0.7", "0.3"), ("1/3", "1e300")),
        "p cnf 30 30\n" + "".join(f"{v} 0\n" for v in range(1, 31)) + weights(*[(1, "1e-140")] * 30),
        "p cnf 2 2\n1 0\n-1 2 0\n" + weights((1, "1e-900"), ("1e900", 1)),
        "p cnf 5000 1\n1 2 0\n" + weights((3, 7)),
        "p cnf 3 2\nc p show 1 2 0\n1 2 0\n3 0\n" + weights((3, 7)),
        "p cnf 2 4\n1 2 0\n-1 2 0\n1 -2 0\n-1 -2 0\n" + weights((3, 7)),
    ],
    ids=["plain", "vanishing", "past a double", "overflowing", "projected", "unsatisfiable"],
)
def test_ganak_takes_weights_natively(text, no_gadgets):
    problem = parse_dimacs(text)
    got = li.Posterior(problem, "ganak").decimal_count()
    wanted = rounded(li.Posterior(problem, "pysat" if problem.is_projected else "search").weighted_count())
    assert got.error < 1e-14 and abs(got.value - wanted) <= wanted * Decimal(got.error)


@pytest.mark.parametrize("seed", range(12))
def test_ganak_takes_negative_weights_natively(seed, no_gadgets):
    rng = random.Random(seed)
    near_one = f"1.{'0' * 60}1"
    choices = [(1, -1), ("-" + near_one, 1), ("1/3", "-0.12345678901234567891"), (-2, 3), (1, "1e-300")]
    pairs = [rng.choice(choices[:2]), *rng.choices(choices, k=3)]
    problem = parse_dimacs("p cnf 5 2\n2 3 5 0\n-3 4 0\n" + weights(*pairs))
    got = open_session(need("ganak"), posterior_formula(problem), 0).signed_total(list(problem.negative))
    wanted = rounded(li.Posterior(problem, "search").weighted_count() / problem.unit.exact())
    assert got.error < 1e-15 and abs(got.value - wanted) <= abs(wanted) * Decimal(got.error)


def test_a_signed_count_goes_to_ganak_whole(no_gadgets):
    problem = parse_dimacs(OR + weights(("-2." + "0" * 40 + "1", "1.00000000000000000001")))
    assert float(li.Posterior(problem, "ganak").decimal_count().value) == pytest.approx(2e-20, abs=0)


def test_both_sides_of_a_lopsided_query_keep_their_digits(no_gadgets):
    problem = li.generate("perceptron", 6, 3, 12, queries=6, noise="1e-20", prior=0.3)
    oracle = Oracle(problem)
    posterior = li.Posterior(problem, "ganak")
    answer = posterior.predict()
    assert min(answer.complement) < 1e-15
    assert answer.p == pytest.approx(list(map(float, oracle.predictives)), rel=1e-12, abs=0)
    assert answer.complement == pytest.approx([float(1 - p) for p in oracle.predictives], rel=1e-9, abs=0)
    assert 2 ** posterior.log_evidence() == pytest.approx(float(oracle.evidence), rel=1e-9, abs=0)


@pytest.mark.parametrize("family", ["perceptron", "parity", "table"])
def test_float_tallies_need_no_gadgets(family, no_gadgets):
    problem = li.generate(family, 4, 3, 2, queries=1, noise=0.1, prior=0.3)
    sessions = [open_session(need(name), posterior_formula(problem), 0) for name in ("ganak", "sweep")]
    ours, theirs = (session.tally(probes_of(problem.queries), Precision.FLOAT) for session in sessions)
    assert ours == pytest.approx(theirs, rel=1e-12)


@pytest.mark.parametrize("entries", [1, 2, 33, 500])
@pytest.mark.parametrize("rate", [Fraction(3, 10), Fraction(7, 10**200)])
def test_a_profile_is_weighed(entries, rate):
    formula = posterior_formula(li.generate("parity", 2, 1, 1, noise=rate))
    wrong, right = rate.numerator, rate.denominator - rate.numerator
    profile = random.Random(entries).choices(range(1000), k=entries)
    modulus = 2**89 - 1
    terms = (n * pow(wrong, j, modulus) * pow(right, entries - 1 - j, modulus) for j, n in enumerate(profile))
    assert weighed(formula, profile) % modulus == sum(terms) % modulus


@pytest.mark.parametrize(
    ("text", "flags", "status", "lines"),
    [
        (OR + weights((0.7, 0.3), (0.6, 0.4)), [], "SAT", ["type wmc", "exact double prec-sci 0.58"]),
        (OR + weights((0.7, 0.3), (0.6, 0.4)), ["--fractions"], "SAT", ["exact arb frac 29/50"]),
        (OR + weights((0.7, 0.3), (0.6, 0.4)), ["--cubes", 1], "SAT", ["exact double prec-sci 0.58"]),
        (OR + weights((0.7, 0.3)), ["--assume", "-1"], "SAT", ["exact double prec-sci 0.7"]),
        (OR + weights((40, 30)), [], "SAT", ["log10-estimate 2", "exact double prec-sci 100"]),
        (OR + weights((1, 0), (1, 0)), [], "SAT", ["log10-estimate -inf", "exact double prec-sci 0"]),
        (OR + weights((0, 0)), [], "SAT", ["exact double prec-sci 0"]),
        (OR + "c must multiply by 0\n", [], "SAT", []),
        (OR + weights((2, -1)), ["--cubes", 1], "SAT", ["exact double prec-sci 0"]),
        (OR + weights((-12, 1)), [], "SAT", ["neglog10-estimate 1", "exact double prec-sci -10"]),
        (OR + weights((1, 2)), ["--assume", "-1 -2"], "UNSAT", ["exact double prec-sci 0"]),
        (OR, ["--assume", "1", "--assume", "-2"], "SAT", ["type mc", "exact arb int 1"]),
        (OR + "c must multiply by 2**100\n", [], "SAT", ["type mc", f"exact arb int {3 << 100}"]),
        (OR + weights((-12, 1)), ["--backend", "search"], "SAT", ["exact double prec-sci -10"]),
        (OR + "c p show 1 2 0\n", [], "SAT", ["type pmc", "exact arb int 3"]),
    ],
)
def test_the_lines_of_count(count, text, flags, status, lines):
    printed = count(text, *flags).out.splitlines()
    assert printed[0] == f"s {status}ISFIABLE" and {f"c s {line}" for line in lines} <= set(printed)


@pytest.mark.parametrize("flags", [[], ["--cubes", 1]])
def test_count_as_json(count, flags):
    data = json.loads(count(OR + weights((0.7, 0.3)), "--json", "--backend", "search", *flags).out)
    assert (data["count"], data["guarantee"], data["routes"]) == ("1.3", "exact", ["search"])
    assert 0 < data["relative_error"] < 1e-12


def test_a_limit_gives_no_count(count):
    text = li.to_dimacs(li.generate("perceptron", 400, 5, 300))
    for seconds in (1e-6, 0.2):
        outcome = count(text, "--timeout", seconds)
        assert (outcome.code, outcome.out) == (4, "s UNKNOWN\n")


def test_weights_too_long_for_clauses_are_refused(count):
    text = OR + weights((1, "1e-99999"), (1, "1e-99999"))
    outcome = count(text, "--backend", need("ganak").name, "--fractions")
    assert (outcome.code, outcome.out) == (4, "s UNKNOWN\n")


@pytest.mark.parametrize("literal", ["0", "3", "x"])
def test_an_assumption_names_a_bit(count, literal):
    outcome = count(OR, "--assume", literal)
    assert outcome.code == 2 and "1..2" in outcome.err


@pytest.mark.parametrize("noise", [li.Noise("1/100", "3/20"), ["1/10", 0, "1/3", "1/7"]])
def test_every_rate_is_exported_and_counted(noise):
    problem = li.generate("perceptron", 5, 3, 4, queries=1).assuming(noise=noise)
    [p] = Oracle(problem).predictives
    whole, part = (parse_dimacs(li.to_dimacs(problem, query)) for query in (None, problem.queries))
    assert li.Posterior(part).weighted_count() / li.Posterior(whole).weighted_count() == p
    answer = li.Posterior(problem, need("approxmc")).predict()
    assert answer.low[0] <= p <= answer.high[0]


def test_negative_weights_keep_their_signs_in_an_export():
    problem = parse_dimacs(OR + weights((-1, 1), ("1/4", "-3/4")))
    assert li.Posterior(parse_dimacs(li.to_dimacs(problem))).weighted_count() == Fraction(1, 8)


@pytest.mark.parametrize("solver", ["cadical103", "lingeling", "minisatgh", "cryptosat"])
def test_fewest_errors_with_any_sat_solver(solver):
    if solver == "cryptosat":
        pytest.importorskip("pycryptosat")
    problem = li.generate("perceptron", 6, 3, 30, noise=0.2)
    model = li.FewestErrors(problem.family, backend=f"pysat:solver={solver}").fit_problem(problem)
    assert model.errors_ == np.flatnonzero(Oracle(problem).profile)[0] > 0


@pytest.mark.parametrize("last", ["-1 -2 0\n", "-1 -2 3 0\n"])
def test_a_zero_that_cannot_be_underflow_takes_no_sat_call(last, monkeypatch, no_gadgets):
    monkeypatch.setattr("localicl.engine.sat.models_of", None)
    text = "p cnf 3 4\n1 2 0\n-1 2 0\n1 -2 0\n" + last + weights((3, 7), (1, "1e-99"), (1, 0))
    assert li.Posterior(parse_dimacs(text), "ganak").decimal_count().value == 0
