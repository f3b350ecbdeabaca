import pytest

from pinsync.repository.code.scan import Code

TRITON = """import triton
import triton.language as tl
from .shared import store_row as store

@triton.jit
def doubled(x):
    return 2 * x

@triton.jit
def clear(pointer):
    tl.store(pointer, 0)

@triton.jit
def both(pointer):
    clear(pointer)

@triton.heuristics({"EVEN": lambda args: True})
@triton.autotune(
    configs=[],
key=[])
@triton.jit(do_not_specialize=["n"])
def tuned(pointer, n, ACTIVATION: tl.constexpr):
    if n == 0:
        return
    both(pointer)
    store(pointer)
    launched_elsewhere(pointer)

@triton.jit
def launched_elsewhere(pointer): ...

def plain(pointer): ...

wrapped = triton.jit(plain)

def run(x):
    both[(1,)](x)
    tuned[(1,)](x, 1, ACTIVATION=doubled)
"""
TILELANG = """import tilelang
import tilelang.language as T

@T.macro
def helper(a): ...

@tilelang.jit
def build(n):
    @T.prim_func
    def main(a):
        with T.Kernel(1) as block:
            helper(a)
        with T.Kernel(2):
            helper(a)
    return main

@tilelang.jit
def eager(a):
    with T.Kernel(1): ...
"""


@pytest.fixture
def kernels(tree, tables):
    return lambda files: Code(tree(files), tables).kernels


def test_a_helper_of_triton_kernels_is_no_kernel(kernels):
    found = kernels(
        {
            "k.py": TRITON,
            "shared.py": "import triton\n@triton.jit\ndef store_row(pointer): ...\n",
            "host.py": "import triton, k\nk.launched_elsewhere[lambda m: (m['n'],)](0)\n",
        }
    )
    assert [each.name for each in found] == ["both", "tuned", "launched_elsewhere", "plain"]
    assert {each.compiler for each in found} == {"triton"}


@pytest.mark.parametrize(
    ("start", "decorator"),
    [
        ("from triton import jit as device", "device"),
        ("import triton as t\njit = t.jit", "jit"),
        ("from server.triton_utils import tl, triton", "triton.jit"),
        ("from triton.experimental import gluon", "gluon.jit"),
        ("import functools, triton", "functools.partial(triton.jit, debug=True)"),
    ],
)
def test_spellings_of_tritons_mark(kernels, start, decorator):
    source = f"{start}\n@{decorator}\ndef add(): ...\n@torch.jit\ndef other(): ...\n"
    assert [each.definition for each in kernels({"k.py": source})] == ["k.py:add"]


def test_a_tilelang_kernel_is_the_function_with_the_block(kernels):
    found = [(each.compiler, each.name) for each in kernels({"k.py": TILELANG})]
    assert found == [("tilelang", "build.<locals>.main"), ("tilelang", "eager")]


def test_namesakes_are_numbered_among_all_functions(kernels):
    source = """import cutlass.cute as cute
def kernel(): ...
if new:
    @cute.kernel
    def kernel(): ...
class A:
    @cute.kernel
    def kernel(
self): ...
    @cute.kernel
    def other(self): ...
"""
    found = [each.definition for each in kernels({"k.py": source.replace("\n", "\r\n")})]
    assert found == ["k.py:kernel#2", "k.py:A.kernel", "k.py:A.other"]


def test_what_is_shipped(kernels):
    source = "import triton\n@triton.jit\ndef add(): ...\n"
    aside = ["tests/k.py", "lib/benchmarks/k.py", "lib/test_k.py", ".notes/k.py", "scratch/k.py"]
    files = dict.fromkeys(["lib/ops/attest.py", *aside], source) | {"lib/__init__.py": ""}
    assert [each.path for each in kernels(files) if each.is_shipped] == ["lib/ops/attest.py"]


def test_the_compilers_that_the_code_imports(tree, tables):
    files = {"a.py": "import triton.language\n", "b.py": "import quack  # not tilelang\n"}
    assert Code(tree(files), tables).compilers == {"triton"}
