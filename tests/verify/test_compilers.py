"""Verifying stacks that have Triton, with or without the DSL."""

from tests.support.index import build_wheel
from tests.verify.test_own_dependencies import LOADER, PAIR

PROBE = "import triton\n\n\ndef run():\n    pass\n"


def write(stack, requirements):
    (stack.kernels / "probes" / "project.py").write_text(LOADER)
    (stack.kernels / "worker" / "prepare.py").write_text("prepare = start_case = lambda *_: None\n")
    (stack.repository / "requirements.txt").write_text(requirements)
    (stack.repository / "probe.py").write_text(PROBE)
    (stack.repository / "pinsync.toml").write_text('[probes.mine]\nfunction = "probe.py:run"\n')
    metadata = "Name: triton\nVersion: 3.6.0\n"
    stack.put_in_base({"triton/__init__.py": "", "triton-3.6.0.dist-info/METADATA": metadata})


def verified(stack, *words):
    words = ("--target", "sm_100", "--probe", "mine", "--format", "json", *words)
    run = stack.run("verify", *stack.sources, *words)
    assert run.code == 0, run.out + run.err
    return run.results["mine/run"]["packages"]


def test_triton_alone_comes_from_the_base_only_at_the_stacks_version(stack):
    write(stack, "triton==3.6.0\n")
    build_wheel(stack.wheels, "triton", "3.5.1", files={"triton/__init__.py": ""})
    assert verified(stack) == {"triton": "3.6.0"}
    assert verified(stack, "--with", "triton==3.5.1") == {"triton": "3.5.1"}


def test_a_probe_that_ran_on_another_triton_proves_nothing_for_the_stacks(stack):
    write(stack, f"{PAIR}torch==2.16.0\n")
    assert verified(stack)["triton"] == "3.6.0"
    assert "unproven by probe 'mine'" in stack.run("check", "--target", "sm_100").out
    (stack.repository / "requirements.txt").write_text(f"{PAIR}torch==2.11.0\n")
    assert "unproven" not in stack.run("check", "--target", "sm_100").out
