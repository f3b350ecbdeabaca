"""Importing a recorded function out of a server whose environment is not there."""

import sys
from importlib.machinery import EXTENSION_SUFFIXES

import pytest

from pinsync_kernels.api import Context, Unsupported
from pinsync_kernels.calls import imports, replay
from pinsync_kernels.harness.blame import Inconclusive
from pinsync_kernels.targets import TARGETS

OPS = """
import a_logging_library
from a_web_framework.routing import Router, route
from server.ops import _kernels

try:
    import an_optional_speedup
except ImportError:
    an_optional_speedup = None

def unused():
    import cutlass

class Api(Router):
    pass

@route
def launch(size, router: Router | None = None):
    from a_lazy_one import anything
    return size, an_optional_speedup

def log():
    a_logging_library.info("hello")

def uses_a_helper():
    from server.layers.helper import WIDTH
    return WIDTH

def uses_the_config():
    from server.config import Config

def on_hopper_only():
    assert False, "needs wgmma"
"""


@pytest.fixture(autouse=True)
def server(tree, monkeypatch):
    root = tree(
        {
            "server/__init__.py": "VERSION = 1\nimport a_web_framework",
            "server/ops/__init__.py": "raise RuntimeError('no GPU was found')",
            f"server/ops/_kernels{EXTENSION_SUFFIXES[0]}": "does not load",
            "server/ops/norm.py": OPS,
            "server/layers/__init__.py": "raise ImportError('needs the CUDA extensions')",
            "server/layers/helper.py": "WIDTH = 64",
            "server/config/__init__.py": "import a_model_library as m\nif m.NEW:\n    Config = 1",
        }
    )
    monkeypatch.syspath_prepend(root)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(imports, "_finder", imports._Finder())
    yield
    for name in [n for n in sys.modules if n.startswith(("server", "a_", "vllm"))]:
        del sys.modules[name]


def replayed(function, **keys):
    entry = {"function": f"server.ops.norm:{function}", "arguments": {}} | keys
    return replay._replay(entry, {}, Context(TARGETS["sm_100"], launches=False)).launch()


def test_absent_packages_and_extensions_are_done_without():
    assert replayed("launch", arguments={"size": 3}) == (3, None)
    assert sys.modules["server"].VERSION == 1


def test_a_call_that_really_uses_one_says_which():
    with pytest.raises(Inconclusive, match=r"uses a_logging_library\.info.*`requires`"):
        replayed("log")


def test_a_package_that_is_imported_on_the_way_runs_as_far_as_it_can():
    assert replayed("uses_a_helper") == 64
    with pytest.raises(Inconclusive, match=r"needs all of server\.config: .*a_model_library"):
        replayed("uses_the_config")


def test_a_stale_call_says_how_to_record_again():
    with pytest.raises(Inconclusive, match=r"stale: .* now needs `size`.*pinsync record"):
        replayed("launch")


def test_a_call_into_another_release_of_quack_is_unsupported_there():
    with pytest.raises(Unsupported, match="stale: there is no function"):
        replayed("renamed", wheel="quack-kernels==0.0.1")


def test_a_launcher_may_refuse_only_another_gpu():
    with pytest.raises(Unsupported, match=r"recorded on sm_90, and refused here: .*needs wgmma"):
        replayed("on_hopper_only", target="sm_90")
    with pytest.raises(AssertionError):
        replayed("on_hopper_only", target="sm_100")
