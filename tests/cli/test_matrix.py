import re
from html.parser import HTMLParser

import pytest

from pinsync.evidence.format import dump
from pinsync.evidence.lookup import Evidence
from pinsync.evidence.model import BUILT_IN, CaseResult, Conditions, Record
from pinsync.evidence.sources import digest_probe
from pinsync.model.pair import DSL, FA4, QUACK, TVM_FFI
from pinsync.model.pins import Pins
from pinsync.repository.settings.load import load_settings

# A pair that was never released, so that shipped evidence stays out of the way.
PAIR = "9.0.0,9.1.0"
COMPILED = CaseResult("compiled", kernels=("Forward",), figures={"registers": 168})
RAN = CaseResult("ran", figures={"relative_error": 0.0021, "cosine": 0.999997})
FAILED = CaseResult("failed", "compile", "TYPE_UNSTABLE_JOIN: n_block_first\nmore")


def record(target, case, *, dsl="9.0.0", fa4="4.0.0b19", gaps=(), name="fa4/plain", **changes):
    packages = {DSL: dsl, QUACK: "9.1.0", FA4: fa4, TVM_FFI: "0.1.16"}
    conditions = Conditions(
        tuple(sorted(packages.items())), "cu13", BUILT_IN, target, "3.11", "2.13.0", "digest"
    )
    return Record(conditions._replace(**changes), {name: case}, frozenset(gaps))


FOUR_STANDINGS = [
    record("sm_90", COMPILED),
    record("sm_90", RAN, gpu="NVIDIA H100", driver="580.1"),
    record("sm_100", FAILED),
    record("sm_103", COMPILED),
]


@pytest.fixture
def matrix(cli, tree):
    def run(records, *words):
        root = tree({"constraints/evidence.json": dump(records)})
        return cli("matrix", root, "--pair", PAIR, *words)

    return run


def standings(run):
    return [[cell["standing"] for cell in row["cells"].values()] for row in run.json["rows"]]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [attrs[attribute] for _, attrs in self.elements if attribute in attrs]


def test_the_terminal_tells_all_four_standings_apart_without_colour(matrix):
    run = matrix(FOUR_STANDINGS)
    header, row = (re.split(r"\s{2,}", line) for line in run.out.splitlines()[:2])
    assert header == ["DSL", "QuACK", "CUDA", "sm_90", "sm_100", "sm_103", "sm_120"]
    cells = ["● ran", "✗ failed (fa4/plain)", "○ compiled", "? unknown"]
    assert row == ["9.0.0", "9.1.0", "cu13", *cells]
    assert (
        "fa4/plain on sm_100, with 9.0.0 + 9.1.0:\n    TYPE_UNSTABLE_JOIN: n_block_first\n"
        in run.out
    )
    assert (run.code, "\x1b" in run.out) == (0, False)


def test_json_holds_the_cases_behind_a_cell(matrix):
    run = matrix(FOUR_STANDINGS, "--format", "json")
    assert standings(run) == [["ran", "failed", "compiled", "unknown"]]
    on_gpu, without = run.json["rows"][0]["cells"]["sm_90"]["records"]
    assert (on_gpu["gpu"], without["gpu"]) == ("NVIDIA H100", None)
    assert on_gpu["cases"]["fa4/plain"]["figures"]["cosine"] == 0.999997


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([record("sm_90", COMPILED, gaps=["quack/fp8"])], "unknown"),
        ([record("sm_90", CaseResult("unsupported"))], "unknown"),
        ([record("sm_90", COMPILED), record("sm_90", FAILED, gpu="H100")], "failed"),
        ([record("sm_90", COMPILED), record("sm_90", RAN, gpu="H100", gaps=["x"])], "compiled"),
    ],
)
def test_a_cell_never_claims_more_than_its_records(matrix, records, expected):
    assert standings(matrix(records, "--format", "json", "--target", "H100")) == [[expected]]


def test_a_failure_stays_in_the_row_of_its_conditions(matrix):
    records = [
        record("sm_90", FAILED),
        record("sm_90", COMPILED, fa4="4.0.0b43"),
        record("sm_90", COMPILED, cuda="cu12"),
    ]
    assert matrix(records, "--format", "markdown", "--target", "90").out.splitlines()[:5] == [
        "| DSL   | QuACK | CUDA | FA4      | sm_90                |",
        "| ----- | ----- | ---- | -------- | -------------------- |",
        "| 9.0.0 | 9.1.0 | cu13 | 4.0.0b43 | ○ compiled           |",
        "| 9.0.0 | 9.1.0 | cu13 | 4.0.0b19 | ✗ failed (fa4/plain) |",
        "| 9.0.0 | 9.1.0 | cu12 | 4.0.0b19 | ○ compiled           |",
    ]
    assert len(matrix(records, "--format", "json", "--cuda", "cu12").json["rows"]) == 1


def test_newer_versions_come_first(matrix):
    records = [record("sm_90", COMPILED, dsl=dsl) for dsl in ("9.0.0", "9.10.0", "9.9.0")]
    run = matrix(records, "--format", "json", "--pair", "9.9.0,9.1.0", "--pair", "9.10.0,9.1.0")
    assert [row["packages"][DSL] for row in run.json["rows"]] == ["9.10.0", "9.9.0", "9.0.0"]


def test_a_project_probe_has_its_own_row_until_its_files_change(matrix, tree):
    root = tree({"pinsync.toml": '[probes.mine]\nfunction = "p.py:f"\n', "p.py": "def f(): ..."})
    digest = digest_probe(root, load_settings(root).probes[0])
    records = [record("sm_90", FAILED), record("sm_90", COMPILED, suite="mine", source=digest)]
    words = ("--format", "json", "--target", "90")
    assert standings(matrix(records, *words)) == [["failed"], ["compiled"]]
    assert "mine" in matrix(records).out.splitlines()[2]

    tree({"p.py": "def f(): return 1"})
    assert standings(matrix(records, *words)) == [["failed"], ["unknown"]]
    assert "Stale" in matrix(records, "--format", "html").out


def test_the_page_is_self_contained_and_each_cell_opens_its_panel(matrix):
    page = Page(matrix(FOUR_STANDINGS, "--format", "html").out)
    ids, links = page.values("id"), page.values("href")
    assert len(ids) == len(set(ids)) == 6
    assert sorted(links) == sorted(f"#{name}" for name in ids)
    assert not page.values("src")
    for detail in ("n_block_first", "0.999997", "NVIDIA H100", "Forward", "168"):
        assert detail in page.text


def test_text_from_the_evidence_stays_text(matrix):
    text = '"><img src=x>|*\x1b[2J'
    case = CaseResult("failed", "compile", text, (text,), {text: 1})
    records = [record("sm_90", case, name=text, suite=text, gpu=text, cuda=text, gaps=[text])]
    page = Page(matrix(records, "--format", "html").out)
    assert "img" not in [tag for tag, _ in page.elements]
    assert "<img src=x>" in page.text
    assert "\x1b" not in matrix(records).out
    header, _, row = matrix(records, "--format", "markdown").out.splitlines()[:3]
    assert len(re.findall(r"(?<!\\)[|<*]", row)) == header.count("|")


def test_shipped_evidence_needs_no_repository(cli, tmp_path):
    rows = cli("matrix", tmp_path, "--format", "json").json["rows"]
    assert {Pins.core_of(row["packages"]) for row in rows} == set(Evidence([]).cores())


@pytest.mark.parametrize("format", ["full", "markdown", "html"])
def test_an_empty_matrix_says_so(matrix, format):
    assert "No evidence matches" in matrix([], "--format", format).out


def test_bad_input_is_named(cli, tree):
    root = tree({"constraints/evidence.json": "<<<<<<< ours\n"})
    for words, message in (
        ([root], "merge conflict markers"),
        ([root / "absent"], "no such folder"),
        ([root, "--evidence", root / "absent.json"], "no such evidence file"),
    ):
        run = cli("matrix", *words)
        assert (run.code, message in run.err, run.out) == (2, True, "")
