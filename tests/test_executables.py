"""Executable counters: the forms of their output, and what they may claim."""

import gzip
import json
import math
import sys
from decimal import Decimal
from fractions import Fraction

import pytest

import localicl as li
from conftest import ROOT, cli, script
from localicl.engine.calls import count_file
from localicl.engine.config import resolve
from localicl.formats.dimacs.problems import parse_dimacs
from localicl.testing import Oracle, check_counter
from localicl_backends.external.command import Command
from localicl_backends.external.printed import Output

OR = "p cnf 3 1\n1 2 0\n"
WEIGHTS = "c p weight 1 0.3 0\nc p weight -1 0.7 0\n"


def imitation(form, *faults, **options):
    kind = form.partition("-")[0]
    words = (sys.executable, "-S", str(ROOT / "tests" / "counter_script.py"), form, "{cnf}", *faults)
    return Command(words, **{"weights": "w" in kind, "projection": "p" in kind} | options)


def printing(text, **options):
    return Command(script(f"print({text!r})"), **options)


def configured(folder, backend, **options):
    """The flags that choose it on the command line."""
    options |= {"command": backend.command, "weights": backend.weights, "projection": backend.projection}
    lines = [f"{key} = {json.dumps(value)}" for key, value in options.items()]
    (folder / "c.toml").write_text("\n".join(["[backends.mine]", *lines]))
    return "--config", folder / "c.toml"


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("variables: 3\n\n# solutions \n6\n# END\n\ntime: 0.1s\n", 6),
        ("6\n", 6),
        ("# of solutions:\t\t1e+30\n#SAT (full):   \t\t" + "9" * 30 + "\nconflicts:\t0\n", 10**30 - 1),
        ("#SAT (full):   \t\t\n\nconflicts:\t0\n\nTheory is unsat. Nothing to write.\n", 0),
        ("c chatter 5\ns 6\n", 6),
        ("s mc 123457\n", 123457),
        ("s wmc 6\n", 6),
        ("s SATISFIABLE\nc s type mc\nc s log10-estimate 0.778\nc s exact arb int 6\n", 6),
        ("c s exact double prec-sci 6+0i\n\n", 6),
        ("c s exact arb frac 12/2\n", 6),
        ("c s exact double log10 2\n", 100),
        ("c s exact double log10 0\n", 1),
        ("c s exact double log10 0.778151250383644\n", 6),
        ("c s exact double log10 -inf\n", 0),
        ("c o built with ApproxMC\nc s exact arb int 6\nc s pac guarantees epsilon: 0 delta: 1e-20\n", 6),
        ("s mc 1.23457e+06\n", None),
        ("s mc 1.2e+02\n", None),
        ("c s exact double log10 20\n", None),
        ("c s exact double prec-sci 9007199254740993\n", None),
    ],
)
def test_forms_of_output(text, count):
    output = Output.of(text.encode())
    assert (output.count().whole, output.is_approximate) == (count, False)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (" TIMEOUT !\n\n# solutions \n3\n# END", li.OutOfTime),
        ("s UNKNOWN\nc s exact arb int 3", li.BackendFailed),
        ("c [appmc] Number of solutions is: 6*2**0\ns mc 6", li.BackendUnsuitable),
        ("s mc 6\nc s pac guarantees epsilon: 0.8 delta: 0.2", li.BackendUnsuitable),
        ("c s exact double prec-sci 6+1i", li.BackendFailed),
        ("c [appmc] FINISHED\ns mc 6", li.BackendUnsuitable),
        ("s UNSATISFIABLE\nc s exact arb int 6", li.BackendFailed),
        ("s SATISFIABLE\nc s exact arb int 0", li.BackendFailed),
        ("s mc 2.5", li.BackendFailed),
        ("s mc -6", li.BackendFailed),
        ("s mc inf", li.BackendFailed),
        ("took\n6\nseconds", li.BackendFailed),
    ],
)
def test_what_is_no_exact_count(text, error):
    with pytest.raises(error):
        li.Posterior(parse_dimacs(OR), printing(text)).count()


def test_a_pattern_reads_any_other_form():
    assert li.Posterior(parse_dimacs(OR), printing("s 9\nmodels=6;", result=r"models=(\d+);")).count() == 6


@pytest.mark.parametrize(
    "options",
    [{"result": "("}, {"guarantee": "pac"}, {"epsilon": 0.5}, {"guarantee": "bounds"}],
)
def test_definitions_that_make_no_sense(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        printing("6", **options)


def test_a_rounded_count_is_printed_as_such(tmp_path):
    (tmp_path / "f.cnf").write_text(OR)
    flags = ["count", tmp_path / "f.cnf", "--backend", "mine"]
    flags += configured(tmp_path, printing("s mc 1.23457e+06"))
    assert "c s approx double prec-sci 1.23457e+6\n" in cli(*flags).out
    data = json.loads(cli(*flags, "--json").out)
    assert data["guarantee"] == "bounds" and float(data["low"]) <= 1234565.1 < 1234574.9 <= float(
        data["high"]
    )


@pytest.mark.parametrize("declared", [True, False])
def test_no_projection_is_not_an_empty_one(declared):
    backend = imitation("pmc", "empty-by-default", projection=declared)
    assert li.Posterior(parse_dimacs(OR), backend).count() == 6


def test_an_empty_projection_is_not_none():
    assert li.Posterior(parse_dimacs(OR + "c p show 0"), imitation("pmc", "empty-is-none")).count() == 1


def test_false_claims_are_refused():
    with pytest.raises(li.BackendUnsuitable, match="ignored the projection"):
        li.Posterior(parse_dimacs(OR + "c p show 1 0"), imitation("mc", projection=True)).count()
    with pytest.raises(li.BackendUnsuitable, match="ignores weights"):
        li.Posterior(parse_dimacs(OR + WEIGHTS), imitation("mc", "silent", weights=True)).decimal_count()


@pytest.mark.parametrize(
    ("words", "slack", "confidence"), [((), 1.5**2, 0.8), (("{epsilon}", "{delta}"), 1.5, 0.9)]
)
def test_an_approximate_executable_promises_only_what_it_can(words, slack, confidence):
    backend = imitation("mc-approx", *words, "{seed}", guarantee="pac", epsilon=0.5, delta=0.1)
    problem = li.generate("perceptron", 4, 3, 2, queries=1, noise=0.25)
    answer = li.Posterior(problem, backend).predict()
    [p] = Oracle(problem).predictives
    assert (answer.guarantee, backend.uses_seed) == ("pac", True)
    assert answer.confidence == pytest.approx(confidence)
    assert answer.high[0] / (1 - answer.high[0]) == pytest.approx(slack * p / (1 - p))


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("p cnf 2 1\n1 2 0\n" + WEIGHTS, "1.3"),
        ("p cnf 2 2\n1 0\n2 0\nc p weight 1 1e-200 0\nc p weight 2 1e-200 0\n", "1e-400"),
        ("p cnf 1500 1\n1 0\n" + WEIGHTS, Decimal("0.3") * 2**1499),
        ("p cnf 2 4\n1 2 0\n-1 2 0\n1 -2 0\n-1 -2 0\n" + WEIGHTS, "0"),
    ],
)
@pytest.mark.filterwarnings("ignore::localicl.LocalICLWarning")
def test_doubles_neither_overflow_nor_vanish(text, count):
    got = li.Posterior(parse_dimacs(text), imitation("wmc-17")).decimal_count()
    assert got.error < 1e-12 and abs(got.value - Decimal(count)) <= Decimal(count) * Decimal(got.error)


def test_few_digits_are_not_passed_off_as_exact():
    problem = parse_dimacs("p cnf 2 1\n1 2 0\nc p weight 1 1/3 0\nc p weight -1 2/3 0\n")
    posterior = li.Posterior(problem, imitation("wmc-6"))
    count = posterior.decimal_count()
    assert 1e-7 < abs(float(count.value) / (4 / 3) - 1) <= count.error
    assert posterior.marginals().p == pytest.approx([0.5, 0.75], rel=1e-12)


def test_a_rounding_counter_settles_a_tie_under_noise():
    problem = li.Problem.of(li.Parity(2), [[1, 0]] * 3, [1, 1, 0], noise="1/1000000000", queries=[[0, 1]])
    answer = li.Posterior(problem, imitation("wmc-15")).predict()
    assert (answer.p[0], answer.labels[0]) == (0.5, 1)


def test_a_rational_counter_gives_fractions_natively():
    tiny = Fraction(1, 3 * 10**40)
    problem = parse_dimacs(f"p cnf 2 1\n1 2 0\nc p weight 1 {tiny} 0\nc p weight -1 5 0\n")
    assert li.Posterior(problem, imitation("wmc-frac"), timeout=20).weighted_count() == 5 + 2 * tiny


def test_the_check_names_what_a_counter_gets_wrong(tmp_path):
    def faults(backend):
        return [finding.case for finding in check_counter(backend) if finding.is_fault]

    assert faults(imitation("pwmc-frac", "empty-is-none")) == ["an empty projection"]
    outcome = cli("backends", "--check", "mine", *configured(tmp_path, imitation("mc", "drops-unused")))
    assert outcome.code == 1 and "fails on: an unused variable" in outcome.out
    assert cli("backends", "--check", "search").code == 0


@pytest.mark.parametrize(
    ("text", "form", "count"),
    [
        ("c a comment\n" + OR, "mc", 6),
        (OR + "c p show 1 0\n", "pmc", 2),
        (OR + WEIGHTS, "wmc-17", 2.6),
        (OR, "pmc", None),
        (OR + "c p show 1 0\n", "mc", None),
        (OR + "c ind 1 0\n", "pmc", None),
        (OR + "c p show 0\n", "pmc", None),
        (OR + WEIGHTS, "mc", None),
        (OR + "c p weight 1 0.3 0\n", "wmc-17", None),
        (OR + "c must multiply by 2\n", "wmc-17", None),
        (OR + "%\n0\n", "mc", None),
        (OR + "x1 3 0\n", "mc", None),
        (OR + "3 0\n", "mc", None),
        ("p cnf 3 1\n1 1 2 0\n", "mc", None),
        ("p cnf 3 2\n1 0\n-1 0\n", "mc", None),
    ],
)
@pytest.mark.filterwarnings("ignore::localicl.LocalICLWarning")
def test_it_reads_the_users_file_only_if_that_is_plain(tmp_path, text, form, count):
    path = tmp_path / "f.cnf.gz"
    path.write_bytes(gzip.compress(text.encode()))
    got = count_file(imitation(form), path, li.load(path), 0)
    assert math.isclose(got.value, count) if isinstance(count, float) else got == count


def test_the_version_follows_a_script_behind_a_wrapper(tmp_path):
    path = tmp_path / "counter.py"
    backend = Command((sys.executable, str(path)))
    versions = set()
    for text in ("print(1)", "print(2)", "print(1)"):
        path.write_text(text)
        versions.add(backend.version())
    assert len(versions) == 2 and not backend.uses_seed
    with pytest.raises(li.BackendNotInstalled):
        Command(("no-such-counter",)).version()


def test_options_on_the_command_line_reach_a_definition(tmp_path):
    config = configured(tmp_path, printing("6"), guarantee="pac", epsilon=1, delta=0.2)[1]
    backend = resolve("mine:epsilon=0.5", config)
    assert (backend.epsilon, backend.tightened(0.1, 0.1).name) == (0.5, "mine")


def test_a_wrapper_whose_program_is_absent_leaves_no_result(tmp_path):
    (tmp_path / "f.cnf").write_text(OR)
    wrapper = Command(("sh", "-c", '"$0"/absent', str(tmp_path)))
    result = li.compare(tmp_path / "f.cnf", [wrapper], log=tmp_path / "log.jsonl", jobs=1)
    assert [row.outcome for row in result.rows] == ["unavailable"]
    assert not (tmp_path / "log.jsonl").read_text()
