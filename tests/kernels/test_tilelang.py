"""Where TileLang cannot be followed, or the machine cannot build, nobody is blamed."""

import sys
from pathlib import Path
from types import ModuleType

import pytest

from pinsync_kernels.compilers.interface import Setup
from pinsync_kernels.compilers.tilelang import TileLang, toolchain
from pinsync_kernels.harness.blame import Inconclusive
from pinsync_kernels.targets import TARGETS


def test_a_release_whose_names_have_moved_imports_and_builds_nothing(monkeypatch, tmp_path):
    class JITKernel:
        def __init__(self, program):
            pytest.fail("a build went unseen")

    module = ModuleType("tilelang")
    module.JITKernel = JITKernel
    monkeypatch.setitem(sys.modules, "tilelang", module)
    TileLang().watch(Setup(TARGETS["sm_90"], False, "cu13", tmp_path))
    with pytest.raises(Inconclusive, match="upgrade pinsync"):
        JITKernel("program")


def test_a_machine_with_no_host_compiler_is_told_so(monkeypatch, tmp_path):
    monkeypatch.setattr(toolchain, "_home", lambda: Path("/wheels"))
    monkeypatch.setattr(toolchain.patches, "find", lambda _name: lambda: "/wheels")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Inconclusive, match=r"install g\+\+"):
        toolchain.require()


def test_nvccs_complaint_is_found_behind_the_kernels_source():
    error = RuntimeError(
        "int error = 0;\nCompilation error:\n"
        '/tmp/x/tvm_kernels.cu(9): error: identifier "f" is undefined\n\nCommand: nvcc -O3\n'
    )
    assert toolchain.complaint_in(error) == 'error: identifier "f" is undefined'
    assert toolchain.complaint_in(RuntimeError("another error")) is None
