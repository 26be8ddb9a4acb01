import csv
import json
from fractions import Fraction

import pytest

import localicl as li
from conftest import cli, need

#: Seconds each. The benchmarks cover them.
SLOW = ("logistics.a.cnf", "uf250-02.cnf", "mc2022_track3_013.cnf")


def rows(path, **options):
    return list(csv.reader(path.read_text().splitlines(), **options))


def test_known_answers(shared):
    for name, wanted in json.loads((shared / "cases" / "answers.json").read_text()).items():
        posterior = li.Posterior(li.load(shared / "cases" / f"{name}.json"))
        questions = {
            "count": lambda p: str(p.count()),
            "error_profile": lambda p: p.error_profile(),
            "evidence": lambda p: str(p.evidence()),
            "p": lambda p: list(map(str, p.fractions())),
            "marginals": lambda p: list(map(str, p.marginals(True).fractions)),
        }
        assert {key: questions[key](posterior) for key in wanted} == wanted, name


def test_known_counts(shared):
    for name, kind, count, *_ in rows(shared / "cnf" / "counts.tsv", delimiter="\t")[1:]:
        if count and name not in SLOW:
            got = li.Posterior(li.load(shared / "cnf" / name)).weighted_count()
            assert abs(got - Fraction(count)) <= got * Fraction("1e-14") * ("w" in kind), name


def test_edge_files(shared):
    for name, wanted in rows(shared / "dimacs-edge" / "expected.tsv", delimiter="\t")[1:]:
        outcome = cli("count", shared / "dimacs-edge" / name, "--fractions")
        if wanted.startswith("an error"):
            assert (outcome.code, outcome.out) == (2, ""), name
        else:
            assert outcome.out.split()[-1] == wanted.split(",")[0], name
            assert bool(outcome.err) == ("standard error" in wanted), name


@pytest.mark.parametrize(
    ("name", "backend"), [("VP9.dimacs", "auto"), ("auto1.cnf", "auto"), ("auto1.cnf", "d4")]
)
def test_published_marginals(shared, name, backend):
    posterior = li.Posterior(li.load(shared / "cnf" / name), need(backend))
    counts = [share * posterior.count() for share in posterior.marginals(True).fractions]
    assert counts == [int(row[1]) for row in rows(shared / "cnf" / f"{name.split('.')[0]}.marginals.csv")]


def test_pooled_run(shared):
    problem = li.load(shared / "pooling" / "pbest-two-carriers.json")
    marginals = li.Posterior(problem, "mcmc").marginals().p
    assert [bit for bit, p in enumerate(marginals, 1) if p > 0.5] == [72, 142]
    with pytest.raises(li.Inconsistent) as caught:
        li.Posterior(problem.assuming(noise=0)).marginals()
    assert 30 in caught.value.examples


@pytest.mark.parametrize("name", ["mc2022_track2_023", "mc2023_track3_119", "mc2024_track4_051"])
@pytest.mark.filterwarnings("ignore::localicl.LocalICLWarning")
def test_competition_files_through_ganak(shared, name):
    folder = shared / "competition"
    known = {row[0]: row[2] for row in rows(folder / "counts.tsv", delimiter="\t")}
    count = li.Posterior(li.load(folder / f"{name}.cnf.gz"), need("ganak")).decimal_count()
    assert float(count.value.log10()) == pytest.approx(float(known[f"{name}.cnf.gz"]), abs=1e-9)
