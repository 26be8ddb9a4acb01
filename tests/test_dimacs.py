import itertools
import math
import random
import warnings
from fractions import Fraction

import numpy as np
import pytest
from pysat.formula import WCNF, CNFPlus

import localicl as li
from localicl.formats import files
from localicl.formats.dimacs.problems import parse_dimacs

pytestmark = pytest.mark.filterwarnings("error")


def count(problem):
    """By brute force, from the problem's own fields."""
    descriptions = np.array(list(itertools.product((0, 1), repeat=problem.n)))
    models = descriptions[problem.examples.evaluate(descriptions).all(axis=1)]
    bits = problem.visible_bits.tolist()
    pairs = problem.weights.exact()

    def weight(bit, value):
        return pairs[bit - 1][value] * (-1 if (bit if value else -bit) in problem.negative else 1)

    total = sum(math.prod(map(weight, bits, w)) for w in set(map(tuple, models[:, np.array(bits, int) - 1])))
    return total * (problem.unit.exact() if problem.unit else 1)


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ("p cnf 2 1\nc p weight 1 0.4\nc p weight -1 6e-1 0", "7/5"),
        ("p wcnf 2 1\nw 1 0.4 0\nw -1 3/5 0", "7/5"),
        ("p cnf 2 1\nw 1 0.4\nw -1 0.6", "7/5"),
        ("p cnf 2 1\nw 1 0.4\nw\t2\t-1", "7/5"),
        ("p cnf 2 1\nw 1 0.4\nw 2 0.5", "7/10"),
        ("c weights 0.4 .6 2e1 30\np cnf 2 1", 32),
        ("p cnf 2 1\nc p weight 1 -2 0\nc p weight -1 3 0", -1),
        ("p wcnf 2 1\nw 1 -1 0\nw -1 -1 0", -3),
        ("p cnf 2 1\nc p weight 1 0 0\nc p weight -1 0 0", 0),
        *((f"p cnf 2 1\n{line}", 2) for line in ("c p show 1", "c ind 1 0", "cr 1 0", "vp 1 0")),
        ("p pcnf 2 1 1\nvp 1 0", 2),
        ("p cnf 2 1 1\nc t pmc\nc p show 1 0", 2),
        ("p wpcnf 2 1\nvp 1 0\nw 1 1.5\nw -1 2.5", 4),
        ("p cnf 2 1\nc p show 0", 1),
        *(
            (f"p cnf 2 1\nc MUST MULTIPLY BY {power}", 24)
            for power in ("8", "8 0", "2**3", "2 ^ 3", "2*2**2")
        ),
        ("p cnf 2 1\nc must multiply by -3 * 2**-2", "-9/4"),
        ("p cnf 2 1\nc weights are not used\nc p cnf 9 9\nc p = 0.5\nc ind is short\ncreated today", 3),
    ],
)
def test_dialects(head, expected):
    assert count(parse_dimacs(head + "\n1 2 0\n")) == Fraction(expected)


@pytest.mark.parametrize(
    ("head", "note", "expected"),
    [
        ("c p weight 1 0.3 0", "1 minus", "13/10"),
        ("c t mc\nc p show 1 0", "line 2 says `mc`, but line 3 has a projection", 2),
        ("c t mc\nc weights 1 1 2 2", "line 2 says `mc`, but line 3 has weights", 6),
        ("c t pmc", "no line has a projection", 3),
        ("c p show 1 0\nc p weight 2 3 0\nc p weight -2 1 0", "not shown", 2),
    ],
)
def test_notes(head, note, expected):
    with pytest.warns(li.LocalICLWarning, match=note):
        assert count(parse_dimacs(f"p cnf 2 1\n{head}\n1 2 0\n")) == Fraction(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p cnf 99999999999999 1\n1 0\n", "past the limit"),
        ("p cnf 2 1\n1 5 0\n", "line 2: variable 5"),
        ("p cnf 2 1\nc\n1 2-1 0\n", "line 3: '2-1'"),
        ("p cnf 2 2\n1 0\n", "cut off"),
        ("p cnf 2 1\n1 2", "line 2: .*cut off"),
        ("p cnf 2 1\n1 0\n%\n0\n2 0\n", "line 3: more follows"),
        ("1 0\n", "header"),
        ("p cnf 2 1\nw 1 0.3\n1 0\n", "Cachet.*default_weight="),
        ("p cnf 2 1\nc p show 3 0\n1 0\n", "line 2: variable 3"),
        ("p cnf 2 1\nc p weight 0 0.5 0\n1 0\n", "line 2: variable 0"),
        ("p cnf 1 0\nc p weight 1 0.5 0\nc p weight 1 0.4 0\n", "line 3: .* line 2"),
        ("p cnf 2 0\nc weights 1 2 3\n", "line 2: 2 variables need 4"),
        ("p cnf 2 0 1\n", "no line lists them"),
        ("p cnf 2 0\nc must multiply by 2 3\n", "line 2: the multiplier"),
        *((text, "MaxSAT") for text in ("p wcnf 2 1\n2 1 0\n", "p wcnf 2 1 9\n9 1 0\n", "h 1 2 0\n")),
        *(
            (f"p cnf 2 0\n{line}\n", "line 2: .* looks like weights or a projection")
            for line in ("c p weights 1 0.5 0", "c w 1 0.3", "c show 1 0", "c p shw 1 0", "c weights: 1, 2")
        ),
        *(
            (f"p cnf 2 0\nc {line}\n", "line 2: .* looks like weights or a projection")
            for line in ("weights [0.2, 0.8]", "pshow 1 0", "Sampling set: 1 2", "ind v1 v2", "projection 1;")
        ),
    ],
)
def test_refusals(text, message):
    with pytest.raises(li.InputError, match=message):
        parse_dimacs(text)


def test_cachets_default_is_the_users_choice():
    assert count(parse_dimacs("p cnf 2 1\nw 1 0.3\n1 2 0\n", default_weight="1/2")) == Fraction(13, 20)


def test_a_projection_of_everything_is_a_projection():
    problem = parse_dimacs("p cnf 2 0\nc p show 1 2 0\n")
    assert problem.is_projected and problem.shown is None


@pytest.mark.parametrize(
    ("comments", "names"),
    [
        ("2 radio", {2: "radio"}),
        ("1 Wheels|2 doors|3$ car radio", {1: "Wheels", 2: "doors", 3: "car radio"}),
        ("2 clauses follow below|3 variables|1 clause", {}),
        ("2 layers|3 is the answer", {}),
        ("2 radio|2 horn|3 roof|3 more to come", {3: "roof"}),
    ],
)
def test_only_unambiguous_comments_name_bits(comments, names):
    assert parse_dimacs("".join(f"c {line}\n" for line in comments.split("|")) + "p cnf 3 0\n").names == names


def test_tiny_weights_are_never_multiplied_out():
    lines = (f"c p weight {bit} 1e-99999 0\nc p weight {-bit} {bit}e-99999 0\n" for bit in range(1, 1001))
    problem = parse_dimacs("p cnf 1000 0\n" + "".join(lines))
    assert problem.unit.powers == ((Fraction(1, 10), 99_999_000),)
    assert problem.weights.exact()[6].tolist() == [7, 1]


def test_pieces_do_not_show(tmp_path, monkeypatch):
    text = "c 1 é\r\np cnf 4 3\r\n1\r\n\r\n-2\r\nc between\r\n 0 2\r\n3 0\r\nx1 4 0\r\n%\r\n0\r\n"
    path = tmp_path / "f.cnf"
    for size in range(1, 30, 3):
        monkeypatch.setattr(files, "PIECE_BYTES", size)
        path.write_bytes(text.encode())
        assert list(li.load(path).examples) == [li.Threshold((1, -2)), li.Threshold((2, 3)), li.Xor((1, 4))]
        path.write_bytes(text.replace("3 0", "7 0").encode())
        with pytest.raises(li.InputError, match="line 8: variable 7"):
            li.load(path)


def test_pysat_formulas():
    formula = CNFPlus(from_string="p cnf+ 4 3\n1 2 0\n1 2 3 <= 1\n-1 1 2 4 >= 2\n")
    models = [w for w in itertools.product((0, 1), repeat=4) if w[0] + w[1] == 1 and not w[2] and w[1] | w[3]]
    assert count(li.from_pysat(formula)) == len(models) == 3
    hard = WCNF()
    hard.append([1, -2])
    assert count(li.from_pysat(hard, n=3)) == 6
    hard.append([1], weight=2)
    with pytest.raises(li.InputError, match="soft"):
        li.from_pysat(hard)


def test_fuzzed_dimacs_gives_a_result_or_our_error():
    seed = "c 1 a\nc t pwmc\np cnf 4 3\nc p show 1 2 0\nc p weight 1 1/4 0\nc p weight -1 3e-1 0\n"
    seed += "1 -2 0\nx2 3 0\n4 0\n%\n0\n"
    pieces = [*" \n\t-+0159xcpw%./e\0\x0c\x85²٣", "9" * 30, "c ind ", "p cnf ", "c must multiply by ", "**"]
    pieces += ["\nw 2 ", "\nc weights ", "\nvp "]
    rng = random.Random(0)
    outcomes = set()
    for _ in range(2000):
        text = seed
        for at in (rng.randrange(len(seed)) for _ in range(rng.randint(1, 3))):
            text = text[:at] + rng.choice(["", rng.choice(pieces)]) + text[at + rng.randint(0, 4) :]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", li.LocalICLWarning)
            try:
                problem = parse_dimacs(text)
                outcomes.add(problem.n > 9 or li.Posterior(problem).weighted_count() == count(problem))
            except li.InputError:
                outcomes.add("refused")
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize("line", ["c o MUST MULTIPLY BY 2**3", "c must multiply by: 8"])
def test_other_spellings_of_a_multiplier(line):
    assert count(parse_dimacs(f"p cnf 2 1\n1 2 0\n{line}\n")) == 24
