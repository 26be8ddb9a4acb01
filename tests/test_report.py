"""Verdicts, merging, reference tables and the page, all from logs written here."""

import json
import math
import re
from fractions import Fraction
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import localicl as li
from conftest import cli
from localicl.campaigns.answers import Answer, first_different_digit
from localicl.formats.log import read_log
from localicl.formats.reference import find_published

PAC = {"guarantee": "pac", "options": {"epsilon": 1, "delta": 0.2}}


def row(instance, backend, value=None, wall=1, **facts):
    """Without a value it is a time-out."""
    known = {"format": 2, "key": "", "instance": instance, "backend": backend, "guarantee": "exact"}
    known |= {"version": "1", "seed": 0, "timeout": 10, "wall": wall, "content": instance}
    values = value.split() if value else []
    return known | {"status": "timeout" if value is None else "solved", "values": values} | facts


@pytest.fixture
def log(tmp_path):
    def write(*rows):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.jsonl"
        path.write_text("".join(json.dumps(each) + "\n" for each in rows))
        return path

    return write


def wrong(result):
    return [each.run.backend for each in result.rows if each.wrong]


def test_par2_by_backend_and_by_family_and_the_virtual_best(log):
    result = li.report(
        log(
            *(row("x/1", "a", "5", 1), row("x/1", "b", "5", 3), row("x/1", "c", "4", 0.1)),
            *(row("x/2", "a"), row("x/2", "b", "7", 2), row("x/2", "c")),
            *(row("y/3", "a"), row("y/3", "b"), row("y/3", "c")),
        )
    )
    lines = [(line.solved, line.wrong, line.par2) for line in (*result.summary, result.virtual_best)]
    assert lines == [(1, 0, 41 / 3), (2, 0, 25 / 3), (0, 1, 20), (2, 0, 23 / 3)]
    assert [line.par2 for line in result.family_summary["x"]] == [10.5, 2.5, 20, 1.5]
    assert repr(result) == "<Comparison: a solved 1 of 3, b solved 2 of 3, c solved 0 of 3 and got 1 WRONG>"
    frame = result.to_frame()
    assert list(frame["outcome"][:4]) == ["solved", "solved", "wrong", "timeout"]
    assert frame["log10"][0] == pytest.approx(math.log10(5))


def test_logs_of_several_machines_merge_by_content(log):
    first = log(row("/a/1", "a", content="one"), row("/a/2", "a", "3", content="two"))
    second = log(
        row("/b/1", "a", "9", 15, timeout=20, content="one"),
        row("/b/2", "a", "3", content="two"),
        row("/b/3", "a", "1", version="another build"),
    )
    for logs in ([first, second], [second, first, second]):
        [line] = li.report(logs).summary
        assert (line.backend, line.runs, line.solved) == ("a", 3, 3)


def test_no_answer_hides_a_different_one(log):
    assert wrong(li.report([log(row("1", "a", "5")), log(row("1", "a", "6"))])) == ["a", "a"]


def test_two_versions_on_one_instance_are_two_backends(log):
    result = li.report(log(row("1", "a", "5"), row("1", "a", "6", version="2"), row("1", "b", "6")))
    assert (list(result.by_backend), wrong(result)) == (["a 1", "a 2", "b"], ["a 1"])


@pytest.mark.parametrize("facts", [{"content": "new"}, {"format": 1, "content": "", "key": "new"}])
def test_a_changed_file_is_another_instance(log, facts):
    old = facts | {name: "old" for name, value in facts.items() if value == "new"}
    result = li.report(log(row("f", "a", "5", **old), row("f", "a", "6", **facts)))
    assert (list(result.by_instance), result.has_wrong) == (["f", "f (2)"], False)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("a", "1/3", {}), ("b", "0.3333", {"rounding": 1e-3})], ""),
        ([("a", "1/2", {}), ("b", "0.5", {})], ""),
        ([("a", "1/3", {}), ("b", "0.3333", {"rounding": 1e-6})], "ab"),
        ([("a", "1e-400", {"rounding": 1e-9}), ("b", "0", {})], "ab"),
        ([("a", "1001", {}), ("b", "1001", {}), ("c", "1002", {}), ("d", "1e3", {"rounding": 0.1})], "c"),
        ([("a", "7", {}), ("b", "6.0", {"rounding": 1e-9}), ("c", "6.00", {"rounding": 1e-12})], "a"),
        ([("a", "7", {}), ("a", "7", {"seed": 1}), ("b", "6", {})], "aab"),
        ([("a", "6", {}), ("b", "5", {"guarantee": "bounds", "low": ["4"], "high": ["5.9"]})], "b"),
        ([("a", "6", {}), ("b", "5", {"guarantee": "bounds", "low": ["4"], "high": ["6"]})], ""),
        ([("a", "6", {}), ("b", "2", PAC | {"low": ["1"], "high": ["4"]})], ""),
        ([("a", "", {}), ("b", "0.5", {"guarantee": "bounds", "low": ["0"], "high": ["1"]})], "b"),
        ([("a", "7", {"reference": "6"}), ("b", "7", {}), ("c", "6", {})], "ab"),
        ([("a", "1001", {"reference": "1e3", "reference_rounding": 0.1}), ("b", "1002", {})], "ab"),
    ],
)
def test_who_is_wrong(log, rows, expected):
    result = li.report(log(*(row("f", backend, value, **facts) for backend, value, facts in rows)))
    assert wrong(result) == list(expected)
    assert len(result.disagreements) == bool(expected)


def test_a_disagreement_names_the_query_and_the_digit(log):
    values = {"a": "1/2 1/3", "b": "1/2 1/3", "c": "1/2 3334/10000"}
    [found] = li.report(log(*(row("f", name, values[name], question="p") for name in values))).disagreements
    assert str(found).splitlines()[0] == "f: the answers first differ at query 2, digit 4"
    assert [claim.value for claim in found.claims] == ["1/3", "1/3", "3334/10000"]


def test_long_numbers_are_compared_in_full():
    rng = np.random.default_rng(1)
    digits = "1" + "".join(map(str, rng.integers(9, size=6000)))
    for place in rng.integers(6000, size=10).tolist():
        other = digits[:place] + "9" + digits[place + 1 :]
        assert first_different_digit(digits, other) == place + 1
        assert not Answer((f"{digits}/7",)).agrees(Answer((f"{other}/7",)))


def test_observed_errors_are_set_against_epsilon_and_delta(log):
    counts = {0: 100, 1: 150, 2: 40, 3: 100}
    rows = [
        row("f", "rough", str(count), seed=seed, low=[str(count / 2)], high=[str(count * 2)], **PAC)
        for seed, count in counts.items()
    ]
    path = log(row("f", "exact", "100", 5), *rows)
    line = li.report(path).summary[1]
    assert (line.intervals, line.missed, line.mean_epsilon, line.worst_epsilon) == (4, 1, 0.5, 1.5)
    assert li.report(path).virtual_best.par2 == 5
    assert re.search(r"rough +1 +0.5 +1.5 +4 +1 +0.25 +0.2\n", cli("report", path).out)


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"format": 3}, "line 2: its format is 3"),
        ({"wall": "slow"}, "line 2: wall must be of type float"),
        ({"wall": math.nan}, "line 2: its times"),
        ({"values": ["<b>"]}, "line 2: '<b>' is not a number"),
        ({"status": "fine"}, "line 2: 'fine' is not a status"),
        ({"colour": 1}, "line 2 is not a row"),
    ],
)
def test_a_bad_row_is_named(log, facts, message):
    outcome = cli("report", log(row("f", "a", "1"), row("f", "a", "1") | facts))
    assert outcome.code == 2
    assert message in outcome.err


def test_a_report_never_overwrites_its_log(log):
    path = log(row("f", "a", "1"))
    assert cli("report", path, "--csv", path).code == 2
    assert len(read_log(path)) == 1


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parent / "stored").glob("log-*")), ids=lambda p: p.name
)
def test_stored_logs_open_whole(path):
    rows = list(map(json.loads, path.read_text().splitlines()))
    assert all(stored.items() <= vars(run).items() for stored, run in zip(rows, read_log(path), strict=True))
    assert len(li.report(path).rows) == len(rows)


@pytest.mark.parametrize(
    ("text", "count", "rounding"),
    [
        ("file\tnote\tcount\nf.cnf\ta, b\t1200\ng.cnf\t\t\n", 1200, 0),
        ('\ufeffCounts\r\n\r\nFile; Count\r\n"f.cnf.gz"; \'1200\r\n;\r\n', 1200, 0),
        ("file,count\nother/f.cnf,1\nset\\f.cnf,1/3\n", Fraction(1, 3), 0),
        ("file,count\nf.cnf,1.25E+3\n", 1250, 0.008),
        ("file,count\nf.cnf,0.123456789012345678\n", Fraction("0.123456789012345678"), 1e-9),
        ("file,count,log10\nf.cnf,,3.000\n", 1000, 0.0023),
        ("file,log10\nf.cnf,-inf\n", 0, 0),
    ],
)
def test_reference_tables(tmp_path, text, count, rounding):
    (tmp_path / "table").write_bytes(text.encode())
    [found] = find_published(tmp_path / "table", ["/data/set/f.cnf", "g.cnf"]).values()
    assert Fraction(found.value) == count
    assert found.rounding == pytest.approx(rounding, rel=0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,count\nf.cnf,1\n", "no line names the columns"),
        ("file;count\nf.cnf;1,200\n", "line 2: count must be a number"),
        ("file,count\nf.cnf,1,200\n", "line 2 has more cells"),
        ("file,count\nf.cnf,1\nf.cnf,2\n", "line 3: an earlier line has another count"),
    ],
)
def test_unclear_reference_tables_are_refused(tmp_path, text, message):
    (tmp_path / "table").write_text(text)
    with pytest.raises(li.InputError, match=message):
        find_published(tmp_path / "table", ["f.cnf"])


def test_a_reference_that_matches_nothing_warns(tmp_path):
    (tmp_path / "table").write_text("file,count\nf.cnf,1\n")
    with pytest.warns(li.LocalICLWarning, match="none of the instances"):
        find_published(tmp_path / "table", ["g.cnf"])


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.text = []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data)


def test_the_page_stands_alone_and_names_stay_text(log, tmp_path):
    name = "<b>$x^$ & <i>.cnf"
    path = log(row(name, "a", "1"), row(name, "<u>$_$", "2"), row("g", "a", status="crashed", message="<em>"))
    assert cli("report", path, "--html", tmp_path / "r.html").code == 6
    page = Page(tmp_path / "r.html")
    assert {name, "<u>$_$", "<em>"} <= set(page.text)
    assert {"b", "i", "u", "em"}.isdisjoint(tag for tag, _ in page.tags)
    links = [value for _, found in page.tags for key, value in found.items() if key in ("src", "href")]
    assert all(link.startswith("data:") for link in links)


def test_the_plots_and_a_legend_that_covers_none_of_them(log):
    pytest.importorskip("matplotlib")
    rough = row("1", "rough", "6", low=["3"], high=["12"], **PAC)
    result = li.report(
        log(row("1", "a", "5", 2), row("2", "a", "5", 4), row("1", "b", "5"), row("2", "b"), rough)
    )
    figure = li.plot_comparison(result)
    figure.draw_without_rendering()
    cactus, scatter, _, errors = figure.axes
    assert [list(line.get_ydata()) for line in cactus.lines] == [[2, 4], [1], [1], [1, 4]]
    assert sorted(scatter.lines[-1].get_xydata().tolist()) == [[2, 1], [4, 20]]
    assert list(errors.lines[0].get_ydata()) == pytest.approx([0.2])
    [legend] = figure.legends
    assert not any(legend.get_window_extent().overlaps(axes.bbox) for axes in figure.axes)
