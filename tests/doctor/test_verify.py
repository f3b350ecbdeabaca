import subprocess

import pytest
from uv import find_uv_bin

from tests.support.fake_stack import FakeStack


@pytest.fixture
def stack(tmp_path):
    stack = FakeStack(tmp_path).script({"canary/guard": "fail_with_quack 0.6.3"})
    stack.put_in_base({"torch-2.11.0.dist-info/METADATA": "Name: torch\nVersion: 2.11.0\n"})
    return stack


def doctor(stack, *pins):
    install = [find_uv_bin(), "pip", "install", "--python", stack.python, "--no-index"]
    subprocess.run([*install, "--find-links", stack.wheels, *pins], env=stack.env, check=True)
    before = sorted([*stack.site.rglob("*"), *stack.repository.rglob("*")])
    words = ("--python", stack.python, "--target", "100", "--probe", "canary", "--format", "json")
    run = stack.run("doctor", "--verify", *words)
    assert sorted([*stack.site.rglob("*"), *stack.repository.rglob("*")]) == before
    return run


@pytest.mark.parametrize(
    ("quack", "code", "verdict"), [("0.6.4", 0, "compiled"), ("0.6.3", 1, "failed")]
)
def test_the_probes_meet_the_installed_packages_and_write_nothing(stack, quack, code, verdict):
    run = doctor(stack, "nvidia-cutlass-dsl==4.6.2", f"quack-kernels=={quack}")
    assert (run.code, run.json["findings"], run.verdicts) == (code, [], {"canary/guard": verdict})


def test_findings_are_kept_where_the_probes_cannot_run(stack):
    run = doctor(stack, "--no-deps", "quack-kernels==0.6.4")
    assert (run.code, "has no nvidia-cutlass-dsl" in run.err) == (2, True)
    assert {finding["rule"] for finding in run.json["findings"]} == {"unmet-requirement"}
