"""Listing a package's names by importing it."""

import sys
from types import SimpleNamespace

import pytest

from pinsync.judge.missing_names import missing_names, unjudged
from pinsync.knowledge.names import NameTables
from pinsync.model.errors import MachineError
from pinsync.model.pair import DSL
from pinsync.repository.code.scan import Code
from pinsync.system.interpreter import inspect_interpreter
from pinsync.verify import name_census
from pinsync.verify.probe_source import snapshot_probes

CORE = """
import functools, inspect

_RENAMED = {"Old": "New"}

def __getattr__(name):
    if name in _RENAMED:
        return globals()[_RENAMED[name]]
    raise AttributeError(name)

def keeps_old_keyword(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        kwargs.pop("arch", None)
        return function(*args, **kwargs)
    return wrapper

class Meta(type):
    @property
    def mlir_type(cls):
        raise RuntimeError("no context")

class New(metaclass=Meta):
    @keeps_old_keyword
    def __init__(self, a, /, b=1): ...
    @classmethod
    def create(cls, *, stages): ...

New.__init__.__signature__ = inspect.Signature()
"""


@pytest.fixture(scope="module")
def base():
    return inspect_interpreter(sys.executable)


@pytest.fixture
def package(tree):
    files = {"__init__.py": "", "cute/core.py": CORE, "optional.py": "import not_installed"}
    return tree({f"site/cutlass/{name}": text for name, text in files.items()}) / "site"


def test_finds_what_only_an_import_shows(package, base, cache):
    found = name_census.census("cutlass", package, base, snapshot_probes(cache).folder, cache)
    core = found["cutlass.cute.core"]
    assert core["Old"] == core["New"] == "(a,/,b=,*,arch=)>cutlass.cute.core:New"
    assert found["cutlass.cute.core:New"] == {"create": "(*,stages)", "mlir_type": ""}
    assert found["cutlass"] == {"cute": ">cutlass.cute", "optional": ">cutlass.optional"}
    assert found["cutlass.optional"] is None


def test_a_package_that_does_not_import_has_no_table(package, base, cache):
    (package / "cutlass/__init__.py").write_text("raise OSError('no library')")
    with pytest.raises(MachineError, match="no library"):
        name_census.census("cutlass", package, base, snapshot_probes(cache).folder, cache)


def test_an_unknown_release_is_learned(package, base, cache, tree, monkeypatch):
    monkeypatch.setattr(name_census, "ensure_environment", lambda *_: package)
    root = tree({"own/a.py": "from cutlass import cute\ncute.core.Old\ncute.Tensor\n"}) / "own"
    code, packages = Code(root, NameTables(cache)), {DSL: "9.0"}
    task = SimpleNamespace(
        conditions=SimpleNamespace(versions=packages),
        wheels=(),
        kernels=snapshot_probes(cache).folder,
    )
    name_census.learn_names(code, [task], base)
    assert unjudged(packages, code) == []
    assert [each.name for each in missing_names(packages, code)] == ["cutlass.cute.Tensor"]
