"""Layering over the base, and using earlier work again."""

import shutil
from pathlib import Path

import pytest

from pinsync.model.errors import MachineError
from pinsync.verify.environments import ensure_environment
from pinsync.verify.executor import WheelFile
from tests.support.fake_stack import modules_of
from tests.support.index import build_wheel
from tests.verify.conftest import ALL_FAMILIES


def test_the_candidate_wins_over_whatever_the_base_has(stack):
    stack.put_in_base(
        {
            "old.pth": f"import sys; sys.path.insert(0, {str(stack.site / 'old')!r})\n",
            "old/cutlass/__init__.py": "__version__ = 'base'",
            "quack/__init__.py": "__version__ = 'base'",
            "flash_attn/__init__.py": "",
            "flash_attn/cute/__init__.py": "__version__ = 'base'",
        }
    )
    before = sorted(stack.site.rglob("*"))
    run = stack.script({"fa4/plain": "origins"}).verify()
    assert Path(run.results["fa4/plain"]["log"]).read_text() == "4.6.2 0.6.4 4.0.0b43\n"
    assert sorted(stack.site.rglob("*")) == before


def test_a_candidate_that_lacks_a_module_never_borrows_the_base_s(stack):
    stack.put_in_base({"quack/__init__.py": ""})
    build_wheel(stack.wheels, "quack-kernels", "0.6.4")
    assert stack.verify().verdicts == {"import/pair": "inconclusive"}


def test_a_base_is_set_up_once_and_announced(stack):
    build_wheel(stack.wheels, "torch", "2.11.0", files={"torch/__init__.py": ""})
    stack.sources = stack.sources[2:]
    hide_torch = "import pinsync.verify.base as b; b._interpreters_at_hand = lambda: ()"
    (stack.kernels.parent / "sitecustomize.py").write_text(
        f"import sys\nif sys.argv[0] == '-m': {hide_torch}"
    )
    assert "No interpreter" not in stack.verify("--pair", "4.6.9,0.6.4").err
    first, second = stack.verify(), stack.verify("--fresh")
    assert (first.code, second.code) == (0, 0)
    assert first.err.startswith("No interpreter with torch was found")
    assert "No interpreter" not in second.err


def test_a_named_interpreter_without_torch_is_refused(stack):
    shutil.rmtree(stack.site / "torch-2.11.0.dist-info")
    run = stack.verify()
    assert run.code == 2
    assert "has no torch" in run.err


def test_a_wheel_with_the_wrong_hash_is_not_installed(stack):
    wheel = WheelFile("triton", next(stack.wheels.glob("triton*")), "0" * 64)
    with pytest.raises(MachineError, match="Hash mismatch"):
        ensure_environment([wheel], stack.python, stack.cache)
    assert not list(stack.cache.glob("environments/[!.]*"))


def test_the_cu13_wheel_wins_where_two_own_a_file(stack):
    for flavour in ("base", "cu13"):
        name = f"nvidia-cutlass-dsl-libs-{flavour}"
        build_wheel(stack.wheels, name, "4.6.2", files=modules_of(name, "") | {"shared": flavour})
    assert stack.verify().code == 0
    assert next(stack.cache.glob("environments/*/site-packages/shared")).read_text() == "cu13"


def test_a_damaged_environment_is_rebuilt_rather_than_blamed(stack):
    stack.verify()
    next(stack.cache.glob("environments/*/site-packages/quack/__init__.py")).unlink()
    assert stack.verify("--fresh").code == 0


def test_an_unchanged_repeat_runs_nothing_and_restores_the_evidence(stack):
    first = stack.verify()
    written = stack.evidence.read_bytes()
    stack.take_calls()
    stack.evidence.unlink()
    assert stack.verify().verdicts == first.verdicts
    assert stack.take_calls() == []
    assert stack.evidence.read_bytes() == written


def _rebuild_a_wheel(stack):
    build_wheel(stack.wheels, "apache-tvm-ffi", "0.1.12", files={"tvm_ffi/__init__.py": "# new"})


def _upgrade_torch(stack):
    (stack.site / "torch-2.11.0.dist-info").rename(stack.site / "torch-2.12.0.dist-info")


CHANGES = {
    "wheel": _rebuild_a_wheel,
    "torch": _upgrade_torch,
    "probe": lambda stack: (stack.kernels / "new.py").touch(),
    "gpu": lambda stack: stack.plug_in_gpu("0, GPU-1234, NVIDIA H200, 9.0, 580.1"),
    "driver": lambda stack: stack.plug_in_gpu("0, GPU-1234, NVIDIA H100, 9.0, 590.2"),
    "--fresh": lambda stack: stack.sources.append("--fresh"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_no_result_is_used_again_after_a_change(stack, change):
    stack.plug_in_gpu()
    stack.verify("--target", "sm_90")
    stack.take_calls()
    CHANGES[change](stack)
    stack.verify("--target", "sm_90")
    assert len(stack.take_calls()) == len(ALL_FAMILIES)


def test_newer_probes_replace_a_proof_only_with_a_whole_run(stack):
    stack.verify()
    stack.script(ALL_FAMILIES | {"bundled/new": "succeed"})
    stack.verify("--probe", "bundled")
    assert sorted(len(record.cases) for record in stack.records()) == [1, 4]
    stack.verify()
    assert [len(record.cases) for record in stack.records()] == [5]


def test_the_cache_is_shown_and_pruned(stack):
    stack.verify()
    (stack.cache / "not-ours").write_text("kept")
    shown = stack.run("cache", "--format", "json").json
    assert {row["section"]: row["entries"] for row in shown["sections"]}["environments"] == 1
    assert stack.run("cache", "prune", "--format", "json").json["freed"] == 0
    pruned = stack.run("cache", "prune", "--all", "--format", "json").json
    assert (pruned["bytes"], pruned["freed"]) == (0, shown["bytes"])
    assert (stack.cache / "not-ours").exists()
    assert stack.verify().code == 0
