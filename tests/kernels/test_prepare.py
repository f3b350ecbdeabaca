import os
import sys
from types import ModuleType
from unittest import mock

import pytest

from pinsync_kernels.compilers import cute_dsl
from pinsync_kernels.compilers.interface import Setup
from pinsync_kernels.harness import patches
from pinsync_kernels.harness.blame import Inconclusive
from pinsync_kernels.targets import TARGETS
from pinsync_kernels.worker import prepare


def test_an_import_cannot_start_the_driver_but_a_case_can(monkeypatch, tmp_path):
    start = mock.Mock(return_value="started")
    driver = mock.Mock(cuInit=start)

    def import_module(name):
        if name == "cutlass.cute":
            with pytest.raises(RuntimeError):
                driver.cuInit(0)
        return driver

    monkeypatch.setattr(cute_dsl, "importlib", mock.Mock(import_module=import_module))
    cute_dsl.CuteDsl().preload(Setup(TARGETS["sm_90"], True, "cu13", tmp_path))
    start.assert_not_called()
    assert driver.cuInit(0) == "started"


def test_a_name_that_has_moved_is_inconclusive_and_nothing_is_replaced(monkeypatch):
    module = ModuleType("compiler")
    module.build = build = lambda: None
    monkeypatch.setitem(sys.modules, "compiler", module)
    with pytest.raises(Inconclusive, match=r"no compiler\.launch"):
        patches.wrap_all({"compiler:build": print, "compiler:launch": print})
    assert module.build is build


def test_a_flavour_that_cannot_be_told_is_no_pass(monkeypatch):
    monkeypatch.setitem(sys.modules, "cutlass", ModuleType("cutlass"))
    with pytest.raises(Inconclusive, match="CUDA_VERSION"):
        cute_dsl._confirm_flavour("cu13")
    sys.modules["cutlass"].CUDA_VERSION = mock.Mock(major=12)
    with pytest.raises(Inconclusive, match="cu12 compiler, not cu13"):
        cute_dsl._confirm_flavour("cu13")


def test_no_librarys_cache_is_within_reach_but_downloads_are(tmp_path):
    given = {"HOME": "/home/me", "MY_JIT_CACHE_DIR": "/jit", "TRITON_INTERPRET": "1", "OTHER": "1"}
    with mock.patch.dict(os.environ, given, clear=True):
        prepare._set_variables(Setup(TARGETS["sm_90"], False, "cu13", tmp_path))
        left = dict(os.environ)
    assert left.keys() & given.keys() == {"HOME", "OTHER"}
    assert left["HOME"].startswith(str(tmp_path))
    assert left["HF_HOME"] == "/home/me/.cache/huggingface"
