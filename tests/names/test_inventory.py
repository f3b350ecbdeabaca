import hashlib
import types

import pytest

from pinsync.evidence.format import dump
from pinsync.evidence.model import Build, CaseResult, Conditions, Record
from pinsync.evidence.sources import digest_definition
from pinsync.model.pins import Pins
from pinsync.repository.code.sketch import sketch
from pinsync.repository.project import open_project
from tests.support.checkout import commit, pins, places

KERNELS = """import cutlass.cute as cute
@cute.kernel
def first(): ...
class Gemm:
    @cute.kernel
    def kernel(self): ...
"""
SETTINGS = 'targets = ["sm_90", "sm_100"]\n{}\n[probes.mine]\nfunction = "probe.py:run"\n'


def test_names_are_pythons_own():
    source = """
import cutlass
from cutlass.cute import kernel as device
class Outer:
    '''
@cutlass.cute.kernel
def in_a_docstring(): ...
    '''
    class Inner:
        def other(self): ...
# a comment
        @device
        @staticmethod
        def nested(): ...
def factory(
    size,
):
    if size:
        @cutlass.cute.kernel(
        )
        def made(): ...
    return size @ cutlass.cute.kernel
if True:
    # @device
    @device
    def guarded(): ...
"""
    expected = [(12, "Outer.Inner.nested"), (19, "factory.<locals>.made"), (25, "guarded")]
    marked = sketch(source.encode(), lambda name: False).marks.marked
    assert [(each.line, each.name) for each in marked] == expected

    def qualified(code):
        inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
        return {(code.co_firstlineno, code.co_qualname)}.union(*map(qualified, inner))

    assert set(expected) <= qualified(compile(source, "", "exec"))


@pytest.fixture
def proven(tree):
    """A repository whose probe has these results for sm_100 with 4.6.2 + 0.6.4, and a gap."""

    def make(cases, setting=""):
        files = {"requirements.txt": pins("4.6.2", "0.6.4"), "k.py": KERNELS, "probe.py": ""}
        root = tree(files | {"pinsync.toml": SETTINGS.format(setting)})
        source = digest_definition(root, open_project(root).settings.probes[0])
        packages = tuple(sorted(Pins.parse("4.6.2,0.6.4").packages.items()))
        conditions = Conditions(packages, "cu13", "mine", "sm_100", "3.11", "2", source)
        read = {"k.py": hashlib.sha256(KERNELS.encode()).hexdigest()[:12]}
        cases = {name: case._replace(inputs=case.inputs or read) for name, case in cases.items()}
        record = Record(conditions, cases, frozenset(["mine/skipped"]))
        return tree({"constraints/evidence.json": dump([record])})

    return make


FIRST = {"mine/a": CaseResult("compiled", definitions=("k.py:first",))}


def verdicts(run):
    return [kernel["targets"]["sm_100"] for kernel in run.json["kernels"]]


def test_lists_each_kernel_with_its_proof(cli, proven):
    root = proven(FIRST)
    assert cli("kernels", root, "--format", "json").json["kernels"][0] == {
        "name": "first",
        "path": "k.py",
        "line": 2,
        "package": None,
        "compiler": "nvidia-cutlass-dsl",
        "shipped": True,
        "targets": {"sm_90": "unknown", "sm_100": "compiled"},
    }
    assert cli("kernels", root).out.splitlines()[1:] == [
        "-      compiled  k.py:2 first",
        "-      -         k.py:5 Gemm.kernel",
        "2 kernels in the repository, 1 proven for some target",
    ]
    assert "Own kernels: 1 of 2 proven" in cli("check", root).out


@pytest.mark.parametrize(
    ("result", "verdict"),
    [
        (CaseResult("ran"), "ran"),
        (CaseResult("failed", "numerics", "wrong"), "failed"),
        (CaseResult("failed", "compile", "rejected"), "failed"),
        (CaseResult("unsupported"), "unknown"),
        (CaseResult("compiled", inputs={"k.py": "edited-since"}), "unknown"),
    ],
)
def test_what_a_case_says_of_a_kernel(cli, proven, result, verdict):
    root = proven({"mine/a": result._replace(definitions=("k.py:Gemm.kernel",))})
    assert verdicts(cli("kernels", root, "--format", "json")) == ["unknown", verdict]


def test_a_failing_case_outweighs_a_pass_unless_another_kernel_failed(cli, proven):
    both = ("k.py:first", "k.py:Gemm.kernel")
    failure = CaseResult("failed", "compile", "rejected", definitions=both)
    passes = {"mine/a": CaseResult("compiled", definitions=both)}
    for builds, first in (((), "failed"), ((Build("k.py:first"),), "compiled")):
        root = proven(passes | {"mine/b": failure._replace(builds=builds)})
        assert verdicts(cli("kernels", root, "--format", "json")) == [first, "failed"]


def test_a_wheels_copy_proves_nothing_of_the_tree(cli, proven):
    empty = hashlib.sha256(b"").hexdigest()[:12]
    root = proven({"mine/a": FIRST["mine/a"]._replace(inputs={"probe.py": empty})})
    assert verdicts(cli("kernels", root, "--format", "json")) == ["unknown", "unknown"]


def test_proof_is_of_one_stack(cli, proven):
    run = cli("kernels", proven(FIRST), "--cuda", "cu12", "--format", "json")
    assert verdicts(run) == ["unknown", "unknown"]


@pytest.mark.parametrize(("share", "is_enough"), [(0, True), (0.5, True), (0.51, False)])
def test_a_required_share(cli, proven, share, is_enough):
    run = cli("check", proven(FIRST, f"require-kernels = {share}"), "--format", "json")
    assert ("unproven-kernels error requirements.txt:1" not in places(run)) == is_enough


def test_a_number_requires_dsl_kernels_and_a_table_any(cli, proven, tree):
    tree({"t.py": "import triton\n@triton.jit\ndef add(): ...\n"})
    run = cli("check", proven(FIRST, "require-kernels = 0.5"), "--format", "json")
    counts = run.json["own_kernels"]
    assert (run.code, counts["total"], counts["proven"]) == (0, 2, 1)
    assert counts["compilers"]["triton"]["shipped"] == {"total": 1, "proven": 0}
    run = cli("check", proven(FIRST, "require-kernels = { Triton = 0.5 }"))
    assert run.code == 1
    assert "covers 1 of the repository's 1 own Triton kernel" in run.out
    assert "Own kernels: 1 of 2 CuTe DSL, 0 of 1 Triton proven" in run.out
    run = cli("check", tree({"pinsync.toml": "require-kernels = { tritonn = 0.5 }"}))
    assert (run.code, "is no compiler" in run.err) == (2, True)


def test_a_bump_that_leaves_kernels_unproven_gets_a_warning(cli, tree):
    root = tree({"requirements.txt": pins("4.6.2", "0.6.4"), "k.py": KERNELS})
    commit(root)
    assert cli("check", root, "--base", "HEAD", "--strict").code == 0
    tree({"requirements.txt": pins("4.8.0", "0.6.5")})
    run = cli("check", root, "--base", "HEAD")
    assert run.code == 0
    assert "warning[unproven-kernels]" in run.out
    assert "run `pinsync init`" in run.out


def test_needs_no_manifest(cli, tree):
    run = cli("kernels", tree({"k.py": KERNELS, "broken.py": "import cutlass\nx = 1 1\n"}))
    assert (run.code, "broken.py:2" in run.out, "2 kernels" in run.out) == (0, True, True)


@pytest.mark.wheels
def test_the_wheels_kernels_on_request(cli, tree, monkeypatch):
    monkeypatch.undo()
    root = tree({"requirements.txt": pins("4.6.2", "0.6.4")})
    kernels = cli("kernels", root, "--wheels", "--format", "json").json["kernels"]
    found = {(each["package"], each["path"], each["name"]) for each in kernels}
    assert ("quack-kernels", "quack/softmax.py", "Softmax.kernel") in found
