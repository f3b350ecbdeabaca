"""Reports stay short and narrow, and --verbose or JSON holds the rest."""

import shlex
from pathlib import Path

import pytest

from pinsync.cli.main import _COMMANDS, _parser
from pinsync.evidence.model import CaseResult, Conditions
from pinsync.report.case_notes import case_notes
from pinsync.report.case_table import case_table, fitted
from pinsync.verify.results import Result

PAIR = "nvidia-cutlass-dsl[cu13]==4.8.0\nquack-kernels==0.6.5\n"


def result(name, verdict="compiled", target="sm_90", **outcome):
    conditions = Conditions((), "cu13", "tests", target, "3.12", "2.11.0", "")
    return Result(conditions, name, CaseResult(verdict, **outcome), Path("log"), 1.0)


def test_a_clean_check_is_at_most_five_lines(cli, tree):
    kernel = "import cutlass.cute as cute\n@cute.kernel\ndef k(): pass\n"
    script = "pip install --frobnicate x nvidia-cutlass-dsl==4.8.0\n"
    root = tree({"requirements.txt": PAIR + "einops\n", "k.py": kernel, "run.sh": script})
    brief, full = cli("check", root).out, cli("check", root, "--verbose").out
    assert len(brief.partition("Judged")[2].splitlines()) <= 4
    assert "Own kernels: 0 of 1" in brief
    assert "evidence" not in brief
    assert "pinsync's evidence, made" in full
    (root / "run.sh").unlink()
    clean = cli("check", root).out.splitlines()
    assert (clean[0], len(clean) <= 5) == ("No findings.", True)


def test_one_cause_is_one_finding_with_all_its_places(cli, tree):
    uses = {f"m{n:02}.py": "import cutlass.cute as cute\ncute.core.ThrMma\n" for n in range(30)}
    root = tree({"requirements.txt": PAIR, **uses})
    [finding] = cli("check", root, "--format=json").json["findings"]
    assert [each["path"] for each in (finding, *finding["related"])] == list(uses)
    assert len(cli("check", root).out.splitlines()) < 35


def test_the_same_loose_pin_in_two_files_is_annotated_in_both(cli, tree):
    loose = "[project]\nname = '{}'\nversion = '1'\ndependencies = ['quack-kernels>=0.6.5']\n"
    files = {f"{name}/pyproject.toml": loose.format(name) for name in "ab"}
    root = tree({"requirements.txt": PAIR, **files})
    assert cli("check", root).out.count("[loose-pin]") == 1
    assert cli("check", root, "--format=github").out.count("(loose-pin)") == 2


def test_passes_fold_and_failures_keep_their_rows():
    results = [result(f"tests/t.py::test_{n}") for n in range(40)]
    results += [result("tests/t.py::skipped", "unsupported"), result("tests/t.py::bad", "failed")]
    assert case_table(results, verbose=False).rows == [
        ["tests (41 cases)", "40 compiled"],
        ["tests/t.py::bad", "FAILED"],
    ]
    assert len(case_table(results, verbose=True).rows) == 42


def test_a_table_fits_100_columns():
    targets = [f"sm_{number}" for number in (80, 86, 89, 90, 100, 103, 120, 121)]
    name = f"test/tests/{'deep/' * 30}t.py::test_end"
    lines = list(fitted(case_table([result(name, "inconclusive", t) for t in targets], False)))
    assert max(map(len, lines)) <= 100
    assert "\n".join(lines).count("INCONCLUSIVE") == len(targets)
    assert lines[1].startswith("  tests/deep")
    assert "t.py::test_end" in lines[1]


def test_notes_fold_by_kind():
    tuner = "5 more autotuning configurations of k{}; --all-configs tries them"
    results = [
        result(
            f"tests/t.py::test_{n}",
            left_out=(tuner.format(n), f"op{n}, which is CUDA C++"),
            figures={"sets": n + 2, "sets_run": 1},
        )
        for n in range(40)
    ]
    sets, tuned, others = case_notes(results, verbose=False)
    assert "40 of 860 parameter sets ran" in sets
    assert "k0, k1, k2 and 37 more; --all-configs" in tuned
    assert others.endswith("op2, which is CUDA C++; and 37 more")
    assert len(list(case_notes(results, verbose=True))) == 120


@pytest.mark.parametrize("name", _COMMANDS)
def test_the_example_in_the_help_is_a_valid_command(cli, name):
    example = f"{name} {_COMMANDS[name].example}"
    assert f"pinsync {example}\n" in cli("--help").out
    assert _parser(name).parse_args(shlex.split(example)).command == name
