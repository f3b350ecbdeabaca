import errno
import sys
import types

import pytest

from pinsync_kernels.api import Unsupported
from pinsync_kernels.harness import ledger
from pinsync_kernels.harness.blame import outcome_of
from pinsync_kernels.targets import TARGETS

PROBE = "pinsync_kernels.probes.fa4"
COMPILER = "cutlass.base_dsl.dsl"
BUILDERS = "cutlass.base_dsl"
FA4 = "flash_attn.cute.interface"


class DSLUserCodeError(Exception):
    """Has the attributes of the DSL's errors."""

    def __init__(self, message, page="", **fields):
        super().__init__(f"\x1b[91merror\x1b[0m\n{message}\n{page}")
        vars(self).update(message=message, suggestion=None, **fields)


def inside(module, action, source="def step(): action()"):
    """A function that does the action from a frame of that module."""
    scope = {"__name__": module, "action": action}
    exec(compile(source, f"/site/{module.replace('.', '/')}.py", "exec"), scope)
    return attempting("compile", scope["step"]) if module.startswith(BUILDERS) else scope["step"]


def attempting(stage, step):
    def watched_step():
        with ledger.open_ledger(TARGETS["sm_90"]).attempt(stage):
            step()

    return watched_step


def importing(module, action):
    return lambda: inside(module, action, "action()")


def raising(module, error):
    return inside(module, error, "def step(): raise action")


def blame(action, stage="compile"):
    with pytest.raises(BaseException) as caught:
        inside(PROBE, action)()
    # The worker's traceback would not have this test's frame.
    return outcome_of(caught.value.with_traceback(caught.tb.tb_next), stage)


def lacking(module, name):
    return AttributeError(f"module {module!r} has no {name!r}", obj=types.ModuleType(module))


def launched(caller, error):
    return inside(caller, attempting("launch", raising("tvm_ffi.core", error)))


@pytest.fixture(autouse=True)
def site(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, "/site"])


def test_a_compiler_error_keeps_its_code_variable_and_line():
    error = DSLUserCodeError(
        "`n_block_first` has type `None` on one path",
        page="advice: check the driver version, or whether you are out of memory",
        code="TYPE_UNSTABLE_JOIN",
        filename="/site/flash_attn/cute/flash_fwd_sm100.py",
        line=1476,
    )
    outcome = blame(inside(FA4, raising(COMPILER, error)), "launch")
    assert (outcome.verdict, outcome.stage) == ("failed", "compile")
    assert outcome.error == (
        "TYPE_UNSTABLE_JOIN: `n_block_first` has type `None` on one path"
        " (flash_attn/cute/flash_fwd_sm100.py:1476)"
    )


def test_an_error_is_short_and_has_no_colour_address_or_local_path():
    text = "\x1b[1m<Op at 0x7f12ab>\x1b[0m in /home/me/build/k.py\n" + "%1 = arith.addi\n" * 9000
    error = blame(inside(COMPILER, raising("quack.gemm", RuntimeError(text)))).error
    assert error == "RuntimeError: <Op> in k.py %1 = arith.addi %1 = arith.addi (quack/gemm.py:1)"


PACKAGES_FAULTS = {
    "a name that the DSL dropped": (
        importing("quack", raising("quack", lacking("cutlass.cute.core", "ThrMma"))),
        "import",
    ),
    "a name that QuACK dropped, met while tracing": (
        inside(COMPILER, raising(FA4, lacking("quack.activation", "sub_packed_f32x2"))),
        "compile",
    ),
    "a name that a project's kernel imports": (
        raising("kernels", ImportError("cannot import name 'x'", name="quack.utils")),
        "import",
    ),
    "one package calling another wrongly": (raising(FA4, TypeError("unexpected 'x'")), "launch"),
    "a bad address": (
        raising("torch.cuda", RuntimeError("CUDA error: an illegal memory access")),
        "launch",
    ),
    "a test calling its kernel wrongly": (launched("tests", ValueError("Mismatched")), "launch"),
    "a compile that needs a member which nothing installs": (
        raising(COMPILER, ModuleNotFoundError("no", name="tvm_ffi")),
        "compile",
    ),
    "a library calling its own kernel wrongly": (launched(FA4, ValueError("Mismatched")), "launch"),
}


@pytest.mark.parametrize(("action", "stage"), PACKAGES_FAULTS.values(), ids=PACKAGES_FAULTS)
def test_the_packages_faults_fail(action, stage):
    outcome = blame(action, "launch")
    assert (outcome.verdict, outcome.stage) == ("failed", stage)


def wrapped_by_the_dsl(cause):
    return raising(COMPILER, DSLUserCodeError("could not compile", cause=cause))


OTHERS_FAULTS = {
    "no triton": importing("quack", raising("quack", ModuleNotFoundError("no", name="triton"))),
    "no DSL": raising(PROBE, ModuleNotFoundError("no", name="cutlass")),
    "an old torch": importing("quack", raising("quack", lacking("torch", "float4_e2m1fn_x2"))),
    "an error inside torch": importing("quack", raising("torch.library", ValueError("schema"))),
    "our wrong signature": raising(PROBE, TypeError("unexpected keyword 'tile_M'")),
    "our wrong signature, through a decorator": inside(
        "quack.autotuner", TypeError("unexpected"), "def step(*args, **kwargs): raise action"
    ),
    "our wrong name": raising(PROBE, lacking("quack.gemm", "gemm")),
    "our wrong shape": raising(FA4, AssertionError("head_dim must be divisible by 8")),
    "our hook": inside(COMPILER, raising("pinsync_kernels.harness.cubin", ValueError("bad"))),
    "host memory": raising(COMPILER, MemoryError()),
    "GPU memory": raising(FA4, RuntimeError("CUDA error: out of memory")),
    "a full disk": wrapped_by_the_dsl(OSError(errno.ENOSPC, "")),
    "an old driver": launched(FA4, RuntimeError("CUDA Error: cudaErrorInsufficientDriver")),
    "no driver, as DSL 4.4 says it": raising(
        "cutlass.base_dsl.compiler",
        DSLUserCodeError(
            "CUDA Driver Dependency Error\n\nCUDA runtime initialization failed during dependency "
            "check.\n\nThis error typically occurs when:\nNVIDIA GPU drivers are not installed"
        ),
    ),
    "no driver, as the bindings say it": wrapped_by_the_dsl(
        RuntimeError('Function "cuDeviceGet" not found')
    ),
    "a busy GPU": launched(FA4, RuntimeError("CUDA error: device(s) is/are busy or unavailable")),
    "CPU tensors": raising(COMPILER, RuntimeError("EnvStream cannot be detected")),
    "an exit": raising("kernels", SystemExit(0)),
}


@pytest.mark.parametrize("action", OTHERS_FAULTS.values(), ids=OTHERS_FAULTS)
def test_other_faults_never_blame_the_packages(action):
    outcome = blame(action, "launch")
    assert (outcome.verdict, outcome.stage) == ("inconclusive", None)
    assert outcome.error


def test_a_cuda_error_with_no_launch_under_way_is_the_machines():
    action = raising(COMPILER, RuntimeError("CUDA_ERROR_INVALID_CONTEXT"))
    assert blame(action, "compile").verdict == "inconclusive"


def test_unsupported_keeps_its_reason():
    outcome = blame(raising(PROBE, Unsupported("no split-KV on sm_90")))
    assert (outcome.verdict, outcome.error) == ("unsupported", "no split-KV on sm_90")
