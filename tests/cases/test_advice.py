"""Each command that a finding advises is run. It must clear that finding and bring no new error.

`verify` resolves from the real index, and a stand-in passes its cases: what is tested is that its
evidence is the evidence that was missing. PINSYNC_ADVICE sets how many drawn repositories are tried
beside the cases and the corpus.
"""

import os
import random
import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

from pinsync.cli import proving
from pinsync.evidence.model import CaseResult
from pinsync.model.pair import DSL, FA4, QUACK, TVM_FFI
from pinsync.solve.resolver import Resolver
from pinsync.verify import prover
from pinsync.verify.base import find_base
from pinsync.verify.executor import Finished, Listed, Listing
from pinsync.verify.local import LocalExecutor
from pinsync.verify.result_cache import ResultCache
from tests.cases.test_cases import content
from tests.rules.test_corpus import ERRORS
from tests.support.checkout import commit, contents, git

EDITING = re.compile(r"`pinsync (pin [^`]+|check --fix)`")
PROVING = re.compile(r"^run `pinsync (verify[^`]*)`")
# A move is what calls for a proof and for new locks, and each of these says how to get them.
NEXT_STEPS = {"unproven-pair", "unproven-bump", "unproven-kernels", "stale-evidence", "stale-lock"}


def shared_cases():
    for file in sorted(Path(__file__).parent.glob("*.toml")):
        document = tomllib.loads(file.read_text())
        for case in document["case"]:
            yield pytest.param(case, document.get("snippets", {}), id=case["name"])


def identity(finding):
    return finding["rule"], finding["path"], finding["message"]


def errors(findings):
    old_locks = {each["path"] for each in findings if each["rule"] == "stale-lock"}
    found = (f for f in findings if f["severity"] == "error" and f["path"] not in old_locks)
    return {(each["rule"], each["path"]) for each in found if each["rule"] not in NEXT_STEPS}


def advised(findings, kind):
    """Each command, with the findings that advise it."""
    commands = {}
    for finding in findings:
        for command in kind.findall(finding["remedy"]):
            commands.setdefault(command, []).append(finding)
    return commands


def restore(root, saved):
    for name, data in contents(root).items():
        if name not in saved:
            (root / name).unlink()
        elif data != saved[name]:
            (root / name).write_bytes(saved[name])


class PassingExecutor(LocalExecutor):
    def run(self, tasks):
        for task in tasks:
            case = f"{task.project_probe.name}/tests" if task.project_probe else "canary/any"
            yield Listed(task.key, Listing({case: None}, ()))
            yield Finished(task.key, case, CaseResult("compiled"))


@pytest.fixture(params=["edits", pytest.param("proofs", marks=pytest.mark.wheels)])
def kind(request, monkeypatch):
    """Of the commands to follow."""
    if request.param == "edits":
        return EDITING
    monkeypatch.setattr(proving, "LocalExecutor", PassingExecutor)
    monkeypatch.setattr(proving, "find_base", lambda _: find_base(sys.executable))
    monkeypatch.setattr(Resolver, "download", lambda *_: [])
    monkeypatch.setattr(prover, "wheel_files", lambda *_: ())
    monkeypatch.setattr(prover, "learn_names", lambda *_: None)
    # Its results must not reach the cache that real runs use.
    monkeypatch.setattr(ResultCache, "keep", lambda *_: None)
    monkeypatch.setattr(ResultCache, "keep_listing", lambda *_: None)
    return PROVING


@pytest.fixture
def follow(cli, monkeypatch):
    """Follows the advice of a check, and of a refused `pin`. Gives the commands that it ran."""

    def check(options):
        run = cli("check", "--format", "json", *options)
        return run.json["findings"] if run.code < 2 else []

    def follow_all(root, *options, refused=None, kind=EDITING):
        monkeypatch.chdir(root)
        saved, before = contents(root), check(options)
        commands = advised(before, kind)
        if refused:
            run = cli("pin", refused, "--format", "json")
            commands = advised(run.json["findings"], kind) if run.code == 1 else {}
            restore(root, saved)
        for command, findings in commands.items():
            run = cli(*shlex.split(command))
            has_changed = contents(root) != saved
            assert has_changed, f"`{command}` changes nothing: {run.out[:200]}{run.err[:400]}"
            if options and kind is PROVING:
                # The advice goes on: "and commit" it.
                git(root, "add", "constraints/evidence.json")
            after = check(options)
            left = set(map(identity, findings)) & set(map(identity, after))
            assert not left, f"`{command}` does not clear its finding: {run.out[:400]}"
            assert errors(after) <= errors(before), f"`{command}` brings an error"
            restore(root, saved)
        return list(commands)

    return follow_all


@pytest.mark.parametrize(("case", "snippets"), list(shared_cases()))
def test_in_the_cases(tree, follow, kind, case, snippets):
    if kind is PROVING and case["name"] == "nightly-pin-is-promoted":
        pytest.skip("its version of the DSL was never released")
    root = tree({name: content(body, snippets) for name, body in case["files"].items()})
    follow(root, kind=kind)
    changes = [step for step in case["steps"] if step.keys() & {"write", "edit"}]
    if changes:
        commit(root)
    for step in changes:
        tree({name: content(body, snippets) for name, body in step.get("write", {}).items()})
        for name, (old, new) in step.get("edit", {}).items():
            if (root / name).exists():
                tree({name: (root / name).read_text().replace(old, new)})
        follow(root, "--base", "HEAD", kind=kind)


@pytest.mark.parametrize("name", ERRORS)
def test_in_the_corpus(corpus, follow, kind, name):
    commands = follow(corpus(name), kind=kind)
    if kind is EDITING:
        assert bool(commands) == bool(ERRORS[name])


LINES = {
    DSL: ["[cu13]==4.4.2", "==4.6.0", "[cu13]==4.6.1", "[cu13]==4.6.2", "==4.8.0", ">=4.6"],
    QUACK: ["==0.6.1", "==0.6.3", "==0.6.4", "==0.6.5", ">=0.6.1", ">=0.6.2,<0.6.3"],
    FA4: ["==4.0.0b19", "==4.0.0b43", ">=4.0.0b19"],
    TVM_FFI: ["==0.1.9", "==0.1.10", "==0.1.11", "==0.1.12", "<0.1.11"],
    "tilelang": ["==0.1.8", "==0.1.11"],
    "torch": ["==2.11.0", "==2.13.0"],
    "triton": ["==3.6.0"],
    "vllm": ["==0.26.0", "==0.28.0"],
}
CHANCES = {DSL: 0.8, QUACK: 0.6, FA4: 0.35, TVM_FFI: 0.5, "tilelang": 0.25, "triton": 0.1}


def drawn_lines(draw):
    names = [name for name in LINES if draw.random() < CHANCES.get(name, 0.15)]
    return [name + draw.choice(LINES[name]) for name in names] or ["numpy"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("PINSYNC_ADVICE", "4"))))
def test_in_drawn_repositories(tree, follow, seed):
    draw = random.Random(seed)
    files = {"requirements.txt": "\n".join(drawn_lines(draw)) + "\n"}
    other = drawn_lines(draw)
    files |= draw.choice(
        [
            {},
            {},
            {"Dockerfile": f"FROM x\nRUN pip install {shlex.join(other)}\n"},
            {"serve/requirements.txt": "\n".join(other) + "\n"},
        ]
    )
    root = tree(files)
    follow(root)
    follow(root, refused=draw.choice(["4.8.0", "4.6.0,0.6.3", "4.8.0,0.6.5", f"{TVM_FFI}==0.1.9"]))


@pytest.mark.parametrize(
    ("requirements", "command"),
    [
        (f"{DSL}[cu13]==4.6.2\n{TVM_FFI}==0.1.9", f"pin {TVM_FFI}==0.1.11"),
        (
            f"{DSL}[cu13]==4.6.2\ntilelang==0.1.8\n{TVM_FFI}==0.1.11",
            "pin tilelang==0.1.9",
        ),
        (f"tilelang==0.1.8\n{TVM_FFI}==0.1.11", "pin tilelang==0.1.9"),
        (
            f"{DSL}==4.6.0\n{QUACK}==0.6.1\n{FA4}==4.0.0b19",
            f"pin '{DSL}[cu13]==4.6.0,{QUACK}==0.6.1'",
        ),
    ],
)
def test_what_is_in_the_way_moves_and_the_rest_stays(tree, follow, requirements, command):
    assert follow(tree({"requirements.txt": requirements})) == [command]


@pytest.mark.parametrize(("extra", "is_fix_advised"), [("[cu13]", True), ("", False)])
def test_a_file_that_adds_to_the_root_brings_its_own_flavour(tree, follow, extra, is_fix_advised):
    """Its FA4 compiles only on cu13, and the clash on tvm-ffi hides that until the pins move."""
    root = f"{DSL}>=4.6\n{QUACK}>=0.6.1\n{TVM_FFI}==0.1.9\n"
    other = f"{DSL}{extra}==4.6.2\n{FA4}==4.0.0b19\n{TVM_FFI}==0.1.9\ntilelang==0.1.11\n"
    commands = follow(tree({"requirements.txt": root, "serve/requirements.txt": other}))
    assert ("check --fix" in commands) == is_fix_advised
