"""A stack needs a compiler, and not the DSL."""

import pytest

from pinsync.evidence.format import dump
from pinsync.evidence.lookup import Evidence, shipped_file
from pinsync.evidence.store import rewrite
from pinsync.model.pair import DSL, TORCH, TRITON, TVM_FFI
from pinsync.model.pins import Pins
from pinsync.rules.analysis import Analysis
from tests.rules.support import brief, findings, pins, project, records

KERNEL = "import triton\n\n\n@triton.jit\ndef kernel():\n    pass\n"
PASSES = {"canary/triton": "compiled"}


def stacks(root):
    return [dict(each.stack.packages) for _, each in Analysis(project(root)).assessed.stacks]


def assessed(root, evidence):
    [(_, assessment)] = Analysis(project(root, evidence)).assessed.shipped
    return assessment


@pytest.mark.parametrize(
    ("requirements", "code", "expected"),
    [
        ("triton==3.6.0", "", [{TRITON: "3.6.0"}]),
        ("torch==2.13.0", KERNEL, [{TRITON: "3.7.1", TORCH: "2.13.0"}]),
        ("torch==2.13.0", "", []),
        (f"tilelang==0.1.8\n{TVM_FFI}==0.1.9", "", [{"tilelang": "0.1.8", TVM_FFI: "0.1.9"}]),
        (f"{DSL}==4.8.0\ntorch==2.13.0", "", [{DSL: "4.8.0", TORCH: "2.13.0"}]),
        (
            f"{DSL}==4.8.0\ntorch==2.11.0",
            KERNEL,
            [{DSL: "4.8.0", TRITON: "3.6.0", TORCH: "2.11.0"}],
        ),
    ],
)
def test_a_compiler_counts_where_it_is_declared_or_used(tree, requirements, code, expected):
    assert stacks(tree({"requirements.txt": requirements, "k.py": code})) == expected


def test_torch_in_a_side_file_makes_no_second_stack(tree):
    files = {"requirements.txt": "triton==3.6.0", "docs/requirements.txt": "torch==2.9.1"}
    assert stacks(tree({**files, "k.py": KERNEL})) == [{TRITON: "3.6.0"}]


def test_an_example_with_the_dsl_does_not_lead_a_triton_project(tree):
    files = {"requirements.txt": "torch==2.13.0", "examples/requirements.txt": pins()}
    analysis = Analysis(project(tree({**files, "k.py": KERNEL})))
    assert [each.path for each in analysis.installs] == list(files)


def test_a_torch_that_is_not_known_leaves_triton_open(tree, cli):
    run = cli("check", tree({"requirements.txt": "torch==9.0.0", "k.py": KERNEL}))
    assert "Not judged: triton" in run.out


def test_shipped_evidence_is_found_without_the_dsl(tree, tmp_path):
    core = Pins.parse("triton==3.6.0")
    rewrite(shipped_file(core, tmp_path / "matrix"), lambda _: records(core.argument, PASSES))
    evidence = Evidence([], tmp_path / "matrix")
    assert evidence.cores() == [core]
    for version, is_proven in (("3.6.0", True), ("3.7.1", False)):
        opened = project(tree({"requirements.txt": f"triton=={version}"}), cuda=("cu12",))
        [(_, assessment)] = Analysis(opened._replace(evidence=evidence)).assessed.shipped
        assert assessment.is_proven == is_proven


def test_evidence_that_names_no_triton_still_proves_the_pair(tree):
    root = tree({"requirements.txt": pins("==4.6.2", "==0.6.4", "triton==3.6.0")})
    assessment = assessed(root, records())
    assert (assessment.is_proven, assessment.untried) == (True, [TRITON])
    assert assessed(root, records(packages={TRITON: "3.9.0"})).is_proven


def test_what_triton_does_alone_counts_beside_the_dsl(tree):
    root = tree({"requirements.txt": pins("==4.6.2", "==0.6.4", "triton==3.6.0")})
    alone = assessed(root, records("triton==3.6.0", PASSES))
    assert (alone.is_proven, alone.untried) == (False, [])
    failing = records("triton==3.6.0", {"canary/triton": "failed"})
    assert [f.rule for f in findings(root, records() + failing)] == ["failed-pair"]
    root = tree({"requirements.txt": pins()})
    assert brief(findings(root, records() + failing)) == []


@pytest.mark.parametrize(("tried", "untried"), [("2.13.0+cpu", []), ("2.11.0", [TORCH])])
def test_torch_is_tried_where_the_base_had_it(tree, tried, untried):
    root = tree({"requirements.txt": pins("==4.6.2", "==0.6.4", "torch==2.13.0")})
    assert assessed(root, records(torch=tried)).untried == untried


def test_a_folder_of_tools_with_vllm_does_not_lead_a_triton_project(tree):
    files = {"requirements.txt": "torch==2.13.0", "tools/eval/requirements.txt": "vllm==0.28.0"}
    analysis = Analysis(project(tree({**files, "k.py": KERNEL})))
    assert [each.path for each in analysis.installs] == list(files)


def test_what_passed_beside_tilelang_passes_for_triton_alone(tree):
    root = tree({"requirements.txt": "triton==3.6.0"})
    assert assessed(root, records("triton==3.6.0,tilelang==0.1.9", PASSES)).is_proven
    assert not assessed(root, records("4.6.2,0.6.4,triton==3.6.0", PASSES)).is_proven


def test_the_matrix_shows_a_stack_without_the_dsl(tree, cli):
    root = tree({"constraints/evidence.json": dump(records("triton==9.0.0", PASSES))})
    run = cli("matrix", root, "--pair", "triton==9.0.0", "--target", "90")
    assert run.out.splitlines()[1].split() == ["-", "-", "-", "triton", "9.0.0", "○", "compiled"]
