import csv
import datetime
import io
import json
import random
import re
import shlex
import warnings
from fractions import Fraction

import numpy as np
import pytest

import localicl as li
from conftest import EXAMPLES, cli
from localicl.formats import files
from localicl.formats.tables import grid

HEADER = ["ana", "bo", "cy", "di", "label"]
ROWS = [[1, 1, 0, 0, 1], [0, 1, 1, 0, 0], [0, 0, 1, 1, 1], [1, 0, 0, 1, 1], [0, 1, 0, 0, 0]]
POOLS = [[1, 2], [2, 3], [3, 4], [1, 4], [2]]
LABELS = [1, 0, 1, 1, 0]
NAMES = ["P1", "P2", "P3", "P4", "P5"]


def text(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def spelt(one, zero, columns=range(5)):
    return text([HEADER, *([(zero, one)[v] if i in columns else v for i, v in enumerate(r)] for r in ROWS)])


def with_column(at, *cells, rows=(HEADER, *ROWS)):
    return [[*row[:at], cell, *row[at:]] for row, cell in zip(rows, cells)]


CLEAN = text([HEADER, *ROWS])
NAMED = with_column(0, "pool", *NAMES)
DESIGN = text(row[:-1] for row in NAMED)


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Loads text as a file, with `results` and `queries` as text too, and keeps the notes in `read.notes`."""
    monkeypatch.chdir(tmp_path)

    def load(content, family="disjunction", name="t.txt", **options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        for key in {"results", "queries"} & options.keys():
            (tmp_path / f"{key}.txt").write_text(options[key])
            options[key] = f"{key}.txt"
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            problem = li.load(name, family, **options)
        assert all(w.category is li.LocalICLWarning and "\n" not in str(w.message) for w in caught)
        load.notes = "\n".join(str(w.message) for w in caught)
        return problem

    return load


def members(functions):
    return [list(function.literals) for function in functions]


def assert_clean(problem, names=HEADER[:4]):
    assert (members(problem.examples), problem.labels.tolist()) == (POOLS, LABELS)
    assert (problem.n, list(problem.names.values()), len(problem.queries)) == (4, names, 0)


WORDS = [
    "1.0 0.0",
    "+1 0",
    "1.0e+00 0.000e+00",
    "+ -",
    "+ −",
    "pos neg",
    "Positive NEGATIVE",
    "yes no",
    "Y N",
]
WORDS += ["True False", "T F", '"1" "0"', "'1 '0", "x 0", "１ ０"]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",\n", ",,\n", "\n\n,,,\n", " \n")),
        *(CLEAN.replace(",", mark) for mark in (";", "\t", ", ", "|", " ", "    ", " \t", " ; ")),
        *(spelt(*pair.split()) for pair in WORDS),
        *(spelt(one, "", range(4)) for one in ("1", "x", "X", "✓")),
        *(CLEAN.replace("label", name) for name in ("y", "Result", "CLASS", "target", " Outcome ")),
        CLEAN.replace(",", ";").replace("1", "1,0").replace(";0", ";0,00"),
        "# " + CLEAN.replace(",", " "),
        "ana  bo  cy  di  label\n  1   1              1\n      1   1          0\n          1   1      1\n"
        "  1           1      1\n      1              0\n",
        "".join(f"| {' | '.join(map(str, row))} |\n" for row in (HEADER, ["---"] * 5, *ROWS)),
        text(with_column(0, "", *range(5))),
        text(with_column(0, "Unnamed: 0", *range(5))),
        text(with_column(0, "No.", *range(1, 6))),
        text(with_column(0, "Pool ID", 17, 4, 1, 90, 23)),
        text(with_column(0, "pool", *"AXYNT")),
        text(with_column(5, "id", *NAMES)),
        text([HEADER, *with_column(0, *range(5), rows=ROWS)], "  "),
        text([[f'"{name}"' for name in HEADER], *with_column(0, *map('"{}"'.format, NAMES), rows=ROWS)], " "),
        text(with_column(0, "pool", *(f"pool {i}" for i in range(5))), "   "),
    ],
)
def test_other_spellings_are_read_without_a_note(read, content):
    assert_clean(read(content))
    assert read.notes == ""


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (text([row[-1], *row[:-1]] for row in (HEADER, *ROWS)), "label is column 1"),
        (CLEAN.replace("label", "infected"), r"last, column 5 \('infected'\)"),
        (CLEAN.replace("label", "PCR result"), "last, column 5"),
        ("Run 7, second batch\n\n" + CLEAN, "1 row above the header"),
        ("Results,,,,\nPlate,1,,,\nDate:,2024-01-02,,,\n" + CLEAN, "3 rows above"),
        ("The pools of run 7 as they came back\n" + CLEAN.replace(",", " "), "1 row above"),
        (CLEAN + "Total,3,2,2,3\n", r"line 7 \('Total'\)"),
        (CLEAN + "2,3,2,2,3\n", "line 7, as totals"),
        (text([*NAMED, ["all", 2, 3, 2, 2, ""]]), "line 7, as totals"),
        (text([*NAMED, ["n", 2, 3, 2, 2, ""]]), "line 7, as totals"),
        (CLEAN + "\nExported by the lab\n# end\n", "line 8 .*, 9"),
        (text([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]), "line 4"),
        (text(with_column(5, "Remarks", "", "no", '"late,\ncold"', "-", "")), "Remarks"),
        (text(with_column(5, "Notes", *[""] * 5)), "Notes"),
        (text(with_column(5, "remarks", "came in late", *[""] * 4), " "), "remarks"),
        (CLEAN.replace("label", "label,comment"), "comment"),
        (text(with_column(4, "Total", 2, 2, 2, 2, 1)), "Total"),
        (text(with_column(5, "k", 2, 2, 2, 2, 1)), "skipped column 6"),
        (text(with_column(5, "Hinweis", "-", "kalt", "-", "-", "-")), "skipped column 6"),
        (text(with_column(0, "Plate", 1, 1, 1, 2, 2)), "skipped column 1"),
        (text(with_column(0, "when", *(f"2024-01-0{i + 1}" for i in range(5)))), "skipped column 1"),
        (text(with_column(2, "site", "east", "west", "east", "north", "east")), "skipped column 3"),
        (text(with_column(5, "Ct", 31.2, 0, 28, 30, 0)), "Ct"),
        (text(with_column(0, "Probe", *NAMES)), "column 1 .* name the rows"),
        (text(with_column(0, "k", *range(1, 6))), "column 1 .* name the rows"),
        (CLEAN.replace("0,1,0,0,0", "0,1,,0,0"), "empty cells .* line 6, column 3"),
    ],
)
def test_each_doubtful_decision_is_noted(read, content, note):
    assert_clean(read(content))
    assert re.search(note, read.notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(ROWS), "line 1 holds data.*header=False"),
        (text(with_column(5, *NAMES, rows=ROWS), " "), "no header"),
        (spelt("y", "n").partition("\n")[2], "no header"),
        ("Title\n" + text(ROWS), "line 2 has 5 cells"),
        ("Title,,,,\n" + text(ROWS), "header"),
        (CLEAN.replace("cy", "Y"), r"column 3 \('Y'\) or column 5 \('label'\).*label="),
        ("x,y,z,ill\n1,0,1,1\n", "column 2 .* or column 4"),
        (text(zip(*NAMED)), "line 6 seems to hold the labels.*transpose=True"),
        ("pool,s1,s2,s3\nA,1,0,1\nB,0,1,1\n", "no column looks like the label.*results="),
        ("A,yes,no,pos\nB,no,yes,neg\n", "no header"),
        ("a,b,y\n0.5,1,1\n0.2,0,0\n", "line 2, column 1"),
        ("ill,s1,s2,s3\n1,0,1,1\n", "label='ill'"),
        ("Result?,a,b\n1,0,1\n", "column 1 .* or column 3"),
        ("party,a,b\nleft,y,n\nright,n,y\nleft,n,n\n", "label='party'"),
        (spelt("ill", "well", [4]), "line 2, column 5.*positive='ill'"),
        (CLEAN + "1,0,0,0,invalid\n", "line 7, column 5"),
        ("a,b,Ct\n1,0,31.5\n0,1,0\n1,1,29\n", "cutoff="),
        (CLEAN.replace("0,1,1", "0,7,1"), r"t.txt: line 3, column 2 \('bo'\): '7'.*skip='bo'"),
        (text(with_column(1, "ed", "", "o", "", "", "")), "line 3, column 2"),
        ("a,b,y\n1,0,1\nl,0,1\n", "line 3, column 1"),
        *((CLEAN.replace("0,1,1", f"0,{gap},1"), "line 3, column 2.*missing=") for gap in ("?", "NA", "-")),
        ("a,y\n1,0\n1,-1\n", "line 2, column 2"),
        ("a,a,y\n1,1,1\n", "2 columns are named 'a'"),
        ("a,b,y\n1,1\n", "line 2 has 2 cells"),
        ('a,y,note\n1,1,"late\n0,1,\n', "line 2: a quotation mark"),
        ("pool,samples,result\nA,S1 S2,1\nB,S2 S3,0\n", "line 2.*members='samples'"),
        ("pool,samples,result\nA,S1 S2,pos\nB,S2 S3,neg\n", "line 2.*members='samples'"),
        (b"a,\xe9,y\n", "line 1 is not UTF-8.*encoding="),
        (CLEAN.encode("utf-16-le"), "line 1 is not UTF-8.*encoding="),
    ],
)
def test_two_readings_are_refused_by_place(read, content, message):
    with pytest.raises(li.InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN.replace("label", "ill"), {"label": "ILL"}),
        (text([row[-1], *row[:-1]] for row in (HEADER, *ROWS)), {"label": 1}),
        (spelt("ill", "well", [4]), {"positive": "Ill"}),
        (spelt("2", "1", [4]), {"positive": 2}),
        (spelt("no", "yes", [4]), {"positive": "no"}),
        (spelt("x", "", [4]), {"blank_negative": True}),
        (spelt("31.5", "Undetermined", [4]).replace("Undetermined", "44", 1), {"cutoff": 40}),
        (CLEAN.replace("0,1,1", "?,1,1"), {"missing": "absent"}),
        (text(with_column(1, "age", 1, 30, 0, 0, 0)), {"skip": "age"}),
        (text(with_column(1, "k", 0, 1, 0, 1, 0)), {"row_names": "k"}),
        (text(zip(*NAMED)), {"transpose": True}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_options_settle_them(read, content, options):
    assert_clean(read(content, **options))
    assert read.notes == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "nope"}, "no column 'nope'.*'ana'"),
        ({"label": 5, "skip": 5}, "two roles"),
        ({"positive": "ill"}, "cannot both"),
        ({"encoding": "hex"}, "unknown encoding"),
        ({"lable": 1}, "unknown option 'lable'"),
        ({"missing": "zero"}, "valid: absent"),
    ],
)
def test_bad_options(read, options, message):
    with pytest.raises(li.InputError, match=message):
        read(CLEAN, **options)


@pytest.mark.parametrize(
    "header",
    ["x,y", "0,1,y", "0,1,2,3", "time,note,total,y", "id,no,y", "t,f,n,label", "1,2,out", "class_a,b,out"],
)
def test_bits_may_have_any_name(read, header):
    width = header.count(",")
    problem = read(f"{header}\n{'1,' * width}1\n{'0,' * width}0\n")
    assert list(problem.names.values()) == header.split(",")[:-1]


@pytest.mark.parametrize("name", ["Average Joe", "Count Basie", "Total Eclipse", "mean streets"])
def test_a_name_with_a_word_for_totals_is_an_example(read, name):
    rows = with_column(0, "pool", "P1", "P2", "P3", name, "P5")
    problem = read(
        text([*rows, ["Count of carriers", 2, 3, 2, 2, 3], ["Mean by well", 0.4, 0.6, 0.4, 0.4, 0.6]])
    )
    assert problem.labels.tolist() == LABELS and problem.example_names[3] == name
    assert len(read(text([*rows[:2], rows[3], ["Count of carriers", 1, 1, 1, 1, ""]])).queries) == 0


def test_totals_that_look_like_an_example(read):
    problem = read("pool,a,b,c,total,y\nP1,1,0,0,1,1\nP2,0,1,0,1,0\n,1,1,0,,1\n")
    assert (problem.n, len(problem.examples), len(problem.queries)) == (3, 2, 0)
    assert read("plate,a,y\n1,1,1\n1,0,0\n1,0,0\n").n == 2 and "'plate') is read as a bit" in read.notes


def test_rows_keep_their_names_and_rates(read):
    rows = with_column(6, "rate", "0.1", "", "5%", 0, "", rows=NAMED)
    rows[2][5] = "?"
    problem = read(text(rows), noise_column="rate")
    assert (list(problem.example_names), list(problem.query_names)) == (["P1", "P3", "P4", "P5"], ["P2"])
    assert problem.own_noise == {0: Fraction(1, 10), 1: Fraction(1, 20), 2: 0}
    assert "1 row has no label" in read.notes
    with pytest.raises(li.InputError, match=r"line 2, column 7 .*\[0, 1/2\)"):
        read(text(rows).replace("0.1", "0.7"), noise_column=7)


def test_zero_is_absent_or_minus_one(read):
    assert members(read(CLEAN, "perceptron").examples) == POOLS
    assert "signed=True" in read.notes
    assert members(read(spelt("y", "n"), "perceptron", signed=True).examples)[0] == [1, 2, -3, -4]
    problem = read("a,b,c,y\n?,0,1,1\n", "perceptron", signed=True, missing="absent")
    assert (members(problem.examples), read.notes) == ([[-2, 3]], "")
    assert members(read("a,b,y\n+,-,+\n-,0,-\n", "perceptron").examples) == [[1, -2], [-1]]
    with pytest.raises(li.InputError, match="cannot tell"):
        read("a,b,y\n?,1,1\n", "subset-parity", missing="absent")


def test_no_header_and_categories(read):
    assert_clean(read(text(ROWS), header=False), [])
    assert "the last, column 5" in read.notes
    content = " 1 1 2 case_1\n 0 3 1 case_2\n 1 2 1 case_3\n"
    problem = read(content, header=False, label=1, one_hot=True, queries=" 0 1 1 case_9\n")
    assert problem.name(3) == "column 2=3"
    assert (members(problem.examples), problem.example_names[0]) == ([[1, 5], [3, 4], [2, 4]], "case_1")
    assert (members(problem.queries), problem.query_names) == ([[1, 4]], ["case_9"])


RESULTS = text([["pool", "result"], *zip(NAMES, LABELS)])
LISTS = [[HEADER[bit - 1] for bit in pool] for pool in POOLS]


@pytest.mark.parametrize(
    "results",
    [
        RESULTS,
        RESULTS.lower().partition("\n")[2],
        RESULTS + "blank control,0\n",
        "Plate 7\n" + RESULTS.replace(",1", ",pos").replace(",0", ",neg"),
        RESULTS.replace("result", "positive"),
        RESULTS.replace("P", ""),
        text([["well", "sample name", "Ct", "call"], *zip("ABCDE", NAMES, [30, 0, 31, 29, 0], LABELS)]),
        text(zip(LABELS)),
        text(zip(["result", *LABELS])),
        text([LABELS]),
        text([NAMES, LABELS]),
    ],
)
def test_results_in_a_second_file(read, results):
    assert_clean(read(DESIGN, results=results))


def test_results_go_by_name(read):
    problem = read(DESIGN, results="pool,result\nP4,1\nP2,0\nP4,0\n")
    assert (members(problem.examples), problem.labels.tolist()) == ([[1, 4], [2, 3], [1, 4]], [1, 0, 0])
    assert problem.query_names == ["P1", "P3", "P5"]
    for results, message in [
        (RESULTS.replace("P3", "P33"), "results.txt: line 4, column 1 .*'P33' is not a row"),
        ("1\n0\n", "2 results do not match the design's 5 rows"),
        (text(zip(HEADER[:4], LABELS)), "transpose=True"),
    ]:
        with pytest.raises(li.InputError, match=message):
            read(DESIGN, results=results)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        *(
            (text([["pool", "who", "result"], *zip(NAMES, cells, LABELS)], mark), {"members": "who"})
            for mark, cells in [
                (",", map(" ".join, LISTS)),
                (",", map(";".join, LISTS)),
                (";", map(", ".join, LISTS)),
                (",", (f'"{names}"' for names in LISTS)),
            ]
        ),
        (
            text([["result", "m 1", "m 2"], *([y, *names] for y, names in zip(LABELS, LISTS))]),
            {"members": "m 1"},
        ),
        (
            text([["pool", "who", "y"], *([p, m, y] for p, ms, y in zip(NAMES, LISTS, LABELS) for m in ms)]),
            {"members": 2},
        ),
        (
            text(
                [["lot", "who"], *([p if m == ms[0] else "", m] for p, ms in zip(NAMES, LISTS) for m in ms)]
            ),
            {"members": "who", "results": RESULTS},
        ),
        (
            text([["pool", "who"], *([pool, *names] for pool, names in zip(NAMES, LISTS))]),
            {"members": "who", "results": RESULTS},
        ),
        (
            "".join(f"{pool}: {', '.join(names)}\n" for pool, names in zip(NAMES, LISTS)),
            {"members": 2, "header": False, "results": RESULTS},
        ),
        (
            "ana 1 4\nbo 1 2 5\ncy 2 3\ndi 3 4\n",
            {"members": 2, "header": False, "transpose": True, "results": RESULTS},
        ),
    ],
)
def test_lists_of_members(read, content, options):
    assert_clean(read(content, **options))


def test_members_in_ranges_and_queries(read):
    problem = read("members,y\nS8-S10,1\nS2 S10,0\n", members="members", queries="members\nS9 S2\n")
    assert list(problem.names.values()) == ["S2", "S8", "S9", "S10"]
    assert (members(problem.examples), members(problem.queries)) == ([[2, 3, 4], [1, 4]], [[1, 3]])
    with pytest.raises(li.InputError, match="may be one"):
        read("members,y\nS1 s1,1\n", members=1)
    with pytest.raises(li.InputError, match="two results"):
        read("pool,who,y\nA,ana,1\nA,bo,0\n", members=2)
    with pytest.raises(li.InputError, match="spilt over"):
        read("pool,who,y\nA,ana,bo,1\nB,cy,0\n", members=2)


@pytest.mark.parametrize(
    "queries",
    [
        *("1 3\n4\n", "1\t3\n\n4", "# next\n1, 3\n4\n", '[{"x": [1, 3]}, {"x": [4]}]'),
        "DI;cy;bo;ana\n0;1;0;1\n1;0;0;0\n",
        "Next run\npool,ana,bo,cy,di,result,remarks\nQ1,x,,x,,,soon\nQ2,,,,x,,\nTotal,1,0,1,1,,\n",
        "ana bo cy di\nyes no yes no\nno no no yes\n",
    ],
)
def test_queries_are_read_by_the_same_rules(read, queries):
    assert members(read(CLEAN, queries=queries).queries) == [[1, 3], [4]]


def test_queries_take_the_same_options(read):
    assert members(read(CLEAN, signed=True, queries=CLEAN).queries)[0] == [1, 2, -3, -4]
    assert members(read(text(ROWS), header=False, queries="1 0 0 1\n").queries) == [[1, 4]]
    with pytest.raises(li.InputError, match="queries.txt: the column 'bo' of the context is missing"):
        read(CLEAN, queries="ana,cy,di\n1,1,1\n")


def test_workbooks(read):
    openpyxl = pytest.importorskip("openpyxl")
    book = openpyxl.Workbook()
    book.active.title = "Design"
    for row in [["Run 7"], [], *([None, *(cell or None for cell in row[:-1])] for row in NAMED)]:
        book.active.append(row)
    results = book.create_sheet("Results")
    for row in [("Pool", "Date", "Result"), *zip(NAMES, [datetime.date(2024, 1, 2)] * 5, map(bool, LABELS))]:
        results.append(row)
    book.save("w.xlsx")
    assert_clean(read(None, name="w.xlsx", sheet=1, results_sheet="results"))
    with pytest.raises(li.InputError, match="'Design', 'Results'; choose one, as in sheet="):
        read(None, name="w.xlsx")
    with pytest.raises(li.InputError, match="unknown sheet 'Plan'"):
        read(None, name="w.xlsx", sheet="Plan")
    book.active["D5"] = "#DIV/0!"
    book.save("w.xlsx")
    with pytest.raises(li.InputError, match=r"line 5, column 4 \('bo'\): '#DIV/0!'"):
        read(None, name="w.xlsx", sheet=1, results_sheet=2)
    book.active["D5"] = "=1-0"
    book.save("w.xlsx")
    with pytest.raises(li.InputError, match="formula in cell D5 has no saved result"):
        read(None, name="w.xlsx", sheet=1, results_sheet=2)
    with pytest.raises(li.InputError, match="as a workbook"):
        read(CLEAN, name="w.xlsx")


@pytest.mark.parametrize("family", ["perceptron", "subset-parity", "subset-majority"])
def test_pieces_and_slices_do_not_show(read, monkeypatch, family):
    monkeypatch.setattr(files, "PIECE_BYTES", 37)
    monkeypatch.setattr(grid, "SLICE_CELLS", 100)
    rng = np.random.default_rng(0)
    X = rng.integers(-1, 2, (200, 13))
    spellings = [["0", "0.0", "negative"], ["1", "+1", "1.000000000"], ["-1", "−1", "-1.0"]]
    content = io.StringIO()
    rows = ([f"é,{i}", *(rng.choice(spellings[v]) for v in x), i % 2] for i, x in enumerate(X))
    csv.writer(content).writerows([["id", *(f"s{i}" for i in range(13)), "y"], *rows])
    problem = read(content.getvalue(), family)
    assert list(problem.examples) == list(li.Problem.of(problem.family, X, problem.labels).examples)
    assert problem.example_names[199] == "é,199"


def test_a_problem_too_big_for_the_memory_is_refused_before_it_is_built(read):
    content = text([[*(f"s{i}" for i in range(1000)), "y"]]) + text([[1] * 1001]) * 8000
    with pytest.raises(li.OutOfMemory):
        read(content, memory="40M")
    with pytest.raises(li.OutOfTime):
        read(None, timeout=1e-4)


def test_fuzzed_tables_give_a_problem_or_our_error(read):
    pieces = [*' ,;\t\n"-+x?#:02é²', "Total", "label", "id", "1e999", "9" * 30, ",,"]
    choices = [{"header": False}, {"members": 2}, {"transpose": True}, {"one_hot": True}, {"signed": True}]
    choices += [{"results": RESULTS}, {"queries": CLEAN}, {"label": 2}, {"cutoff": 40}, {"noise_column": 3}]
    rng = random.Random(0)
    outcomes = set()
    for _ in range(600):
        content = rng.choice([CLEAN, text(NAMED), text(NAMED, " "), DESIGN, "a,y\n"])
        for at in (rng.randrange(len(content) + 1) for _ in range(rng.randint(1, 3))):
            content = content[:at] + rng.choice(["", *pieces]) + content[at + rng.choice([0, 1, 3, 99]) :]
        options = {
            key: value for choice in rng.sample(choices, rng.randint(0, 2)) for key, value in choice.items()
        }
        try:
            problem = read(content, **options)
            outcomes.add(len(problem.labels) == len(problem.examples))
        except li.InputError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_the_manuals_workbook_from_the_command_line():
    options = (
        "--class disjunction --sheet Design --results-sheet Results --cutoff 40 --noise 0.02 --prior 0.05"
    )
    outcome = cli("marginals", EXAMPLES / "run.xlsx", *options.split(), "--json")
    assert [bit["name"] for bit in json.loads(outcome.out)["marginals"] if bit["p"] > 0.5] == ["S3", "S10"]
    assert len(outcome.err.splitlines()) == 4


def test_the_advice_of_a_command_can_be_pasted(tmp_path):
    path = tmp_path / "votes.data"
    path.write_text("left,y,n,?\nright,n,y,y\nleft,y,y,n\n")
    words = ["marginals", path, "--class", "perceptron", "--noise", "0.1", "--json"]
    for _ in range(4):
        error = cli(*words).err.splitlines()[-1]
        words += shlex.split(re.search(r"--no-header|--[a-z]+ \w+", error)[0])
    assert words[7:] == ["--no-header", "--label", "1", "--missing", "absent", "--positive", "left"]
    assert len(json.loads(cli(*words).out)["marginals"]) == 3


@pytest.mark.parametrize(
    ("rows", "pools"),
    [
        ("S1,S2,NA\nS2,-,-", [["S1", "S2"], ["S2"]]),
        ('"Ann, Bo and Cy"\nBo & Cy', [["Ann", "Bo", "Cy"], ["Bo", "Cy"]]),
        ("S1/S2\nS2", [["S1", "S2"], ["S2"]]),
        ("S1;S2\nS2 S3", [["S1", "S2"], ["S2", "S3"]]),
        ("17/24;18/24\n18/24", [["17/24", "18/24"], ["18/24"]]),
        ("24-101;24-102\n24-102", [["24-101", "24-102"], ["24-102"]]),
        ("Sample 1 Sample 2\nSample 2", [["Sample 1", "Sample 2"], ["Sample 2"]]),
        ("24 0101;24 0102\n24 0102", [["24 0101", "24 0102"], ["24 0102"]]),
        ("1;2\n2 3", [["1", "2"], ["2", "3"]]),
        ("Ann;Bo\nAnn Bo", [["Ann", "Bo"], ["Ann", "Bo"]]),
        ("Ann;Ann Lee\nAnn Lee", [["Ann", "Ann Lee"], ["Ann Lee"]]),
        ("Li,Na\nNan", [["Li", "Na"], ["Nan"]]),
        ('"(1, 2)"\n"(2,)"', [["1", "2"], ["2"]]),
        ("Tube 1-2\nTube 2", [["Tube 1", "Tube 2"], ["Tube 2"]]),
        ("S1-3\nS2 - S3", [["S1", "S2", "S3"], ["S2", "S3"]]),
        ("1..3\n3 to 4", [["1", "2", "3"], ["3", "4"]]),
    ],
)
def test_members_as_people_list_them(read, rows, pools):
    lines = [f"{pool},pos,{row}" for pool, row in zip("AB", rows.split("\n"))]
    problem = read("\n".join(["pool,result,members", *lines]), members="members")
    assert [list(map(problem.name, pool)) for pool in members(problem.examples)] == pools


def test_members_that_may_be_no_members(read):
    read("y,m1,m2\n1,1,0\n0,1,2\n", members=2)
    assert "0 is read as a member" in read.notes
    with pytest.raises(li.InputError, match="line 3: 'NA' is not a member"):
        read("y,members\n1,S1 S2\n0,NA\n", members=2)


def test_named_results_find_unnamed_rows_by_number(read):
    design = text(row[:-1] for row in (HEADER, *ROWS))
    problem = read(design, results=text([["pool", "result"], *zip(NAMES[::-1], LABELS[::-1])]))
    assert (members(problem.examples), problem.labels.tolist()) == (POOLS[::-1], LABELS[::-1])


def test_an_internal_control_is_no_second_test(read):
    export = "Well,Sample,Target,Cq\nA1,P1,N1,Undetermined\nA2,P1,RNaseP,25\n"
    with pytest.raises(li.InputError, match="line 3, column 3 .*'RNaseP' and 'N1'"):
        read(DESIGN, results=export, cutoff=40)
    assert read(DESIGN, results=export.replace("RNaseP", "N1"), cutoff=40).labels.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("cells", "options", "labels"),
    [
        (["pos", "neg", "-"], {}, [1, 0]),
        (["pos", "-", "-"], {}, [1, 0, 0]),
        (["severe", "none", "?"], {"positive": "severe"}, [1, 0]),
        (["severe", "mild", "None"], {"positive": "severe"}, [1, 0]),
        (["31.2", ">40", "-"], {"cutoff": 40}, [1, 0, 0]),
    ],
)
def test_what_says_that_there_is_no_result(read, cells, options, labels):
    assert read(text([["a", "result"], *zip("101", cells)]), **options).labels.tolist() == labels


def test_a_dash_beside_no_is_missing(read):
    with pytest.raises(li.InputError, match="line 4, column 1 .* is missing"):
        read("vote,class\ny,1\nn,0\n-,1\n", "perceptron", signed=True)


def test_a_header_of_merged_cells(read):
    assert_clean(read(text([["Pool", "Samples", "", "", "", "Result"], ["", *HEADER[:4], ""], *NAMED[1:]])))
    assert "lines 1 and 2" in read.notes


@pytest.mark.parametrize(
    "content",
    [
        "date,pool,a,b,result\n2024-01-01,A,1,0,1\n2024-01-01,B,0,1,0\n2024-01-01,Total,1,1,1\n",
        ",pool,a,b,result\n1,A,1,0,1\n2,B,0,1,0\n3,Total,1,1,1\n",
        "result,pool,a,b\n1,A,1,0\n0,B,0,1\n1,Sum,1,1\n",
        "a,b,result,id\n1,0,1,A\n0,1,0,B\n1,1,1,Total\n",
        "a,b,result,\n1,0,1,\n0,1,0,\n1,1,1,total\n",
        "pool,a,b,result\nA,1,0,1\nPlate 1 total,1,0,1\nB,0,1,0\nPlate 2 total,0,1,0\nTotal 1-2,1,1,1\n",
    ],
)
def test_totals_that_are_named_in_any_column(read, content):
    problem = read(content)
    assert (members(problem.examples), problem.labels.tolist()) == ([[1], [2]], [1, 0])
    assert "as totals" in read.notes


@pytest.mark.parametrize(
    "content",
    [
        "a,b,result,note\n1,0,1,late\n0,1,0,rerun\n1,1,1,\n",
        "a,b,result,note\n1,0,1,\n0,1,0,\n1,1,1,low total volume\n",
        "a,b,result,who\n1,0,pos,Ann\n0,1,neg,Bo\n1,1,pos,\n",
    ],
)
def test_an_example_that_happens_to_be_a_sum(read, content):
    assert read(content).labels.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    "content",
    [
        "Pool     Sample 1  Sample 2  Result\nPool A   x                   detected\n"
        "Pool B             x         not detected\n",
        "pool  a  b  result  note\nP1    x     pos     came in late\nP2       x  neg\n",
    ],
)
def test_aligned_columns_with_gaps_and_spaces(read, content):
    problem = read(content)
    assert (members(problem.examples), problem.labels.tolist()) == ([[1], [2]], [1, 0])


def test_a_range_that_became_a_date(read):
    with pytest.raises(li.InputError, match="line 2: '2024-01-04' is a date"):
        read("members,y\n2024-01-04,1\n13-16,0\n", members=1)
