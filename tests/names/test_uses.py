"""A comment marks each line that fails: `# import` at import, and `# later` otherwise."""

import textwrap

import pytest

SNIPPETS = {
    "aliases": """
        from cutlass.cute import core as inner
        import cutlass.cute.core as again
        short = cute.core
        shorter = short
        a = inner.ThrMma  # import
        b = again.ThrMma  # import
        c = shorter.ThrMma  # import
        d = cutlass.cute.core.ThrMma  # import
    """,
    "an alias fails once, where it is bound": """
        from cutlass.cute import make_fragment  # import
        def f(x):
            return make_fragment(x, x)
    """,
    "brackets and breaks": """
        from cutlass.cute import (
            Tensor,  # a comment (with a bracket)
            make_fragment as make,  # import
        )
        x = (cute  # import
            .core
            .ThrMma)
    """,
    "a star": """
        from cutlass.cute.core import *
        x = ThrMma  # import
    """,
    "an f-string": """
        text = f"{cute.core.ThrMma}"  # import
        plain = "cute.make_fragment"
    """,
    "scopes": """
        def parameter(cute):
            return cute.make_fragment
        def local():
            cute = object()
            return cute.make_fragment
        def inner():
            from cutlass import cute as c
            return lambda: c.make_fragment  # later
        listed = [cute.make_fragment for cute in ()]
        class Holder:
            cute = 1
            def method(self):
                return cute.make_fragment  # later
    """,
    "a lazy global": """
        dsl = None
        def load():
            global dsl
            import cutlass.cute as dsl
        def use():
            return dsl.make_fragment  # later
    """,
    "annotations": """
        def f(a: cute.core.ThrMma):  # import
            b: cute.core.ThrMma = a
            def g(c: cute.core.ThrMma): ...  # later
        def h(a: "cute.core.ThrMma", b=cute.make_fragment): ...  # import
        class C:
            field: cute.core.ThrMma  # import
    """,
    "a type checker's branch": """
        if typing.TYPE_CHECKING:
            from cutlass.cute.core import ThrMma
        else:
            x = cute.make_fragment  # import
    """,
    "try": """
        try:
            a = cute.make_fragment
        except AttributeError:
            a = cute.make_rmem_tensor
        try:
            from cutlass.cute.core import ThrMma
        except (OSError, ImportError):
            ThrMma = None
        b = ThrMma
        with contextlib.suppress(AttributeError):
            c = cute.make_fragment
    """,
    "a try that does not help": """
        try:
            a = cute.make_fragment  # import
        except ImportError:
            pass
        try:
            from cutlass.cute import make_fragment  # import
        except ImportError as error:
            raise RuntimeError("install the DSL") from error
        try:
            def f():
                return cute.make_fragment  # later
        except Exception:
            pass
    """,
    "fallbacks": """
        try:
            a = cute.make_rmem_tensor
        except AttributeError:
            a = cute.make_fragment
        try:
            b = cute.make_fragment
        except AttributeError:
            b = cute.core.ThrMma  # import
    """,
    "hasattr": """
        OLD = hasattr(cute, "make_fragment")
        a = cute.make_fragment if OLD else None
        b = hasattr(cute.core, "ThrMma") and cute.core.ThrMma
        if not OLD:
            c = cute.core.ThrMma  # import
        def f():
            if cutlass.const_expr(not OLD):
                return None
            return cute.make_fragment
        def g():
            if getattr(cute, "make_fragment", None) is not None:
                return cute.make_fragment
    """,
    "a test of something else": """
        def f(self, fa_version):
            if hasattr(self, "tile") and fa_version == 4:
                return cute.make_fragment  # later
        if sys.platform == "linux":
            x = cute.make_fragment  # later
    """,
    "flags that a try sets": """
        try:
            import cutlass.utils
            HAS_DSL = True
        except ImportError:
            HAS_DSL = False
        try:
            from cutlass.cute.core import ThrMma
            IS_OLD = True
        except ImportError:
            IS_OLD = False
        if HAS_DSL:
            a = cute.make_fragment  # import
        if IS_OLD:
            b = cute.make_fragment
    """,
    "versions": """
        from .compat import TAKES_A_TYPE
        from .flags import FMAX_REQUIRES_TYPE, HAS_OLD_FRAGMENTS, IS_FAST, dsl_version
        installed = Version(metadata.version("nvidia-cutlass-dsl"))
        def is_old():
            return cutlass.__version__.startswith("4.4")
        if installed < Version("4.6"):
            a = cute.make_fragment
        if is_old():
            b = cute.make_fragment
        if HAS_OLD_FRAGMENTS:
            c = cute.make_fragment
        if TAKES_A_TYPE or FMAX_REQUIRES_TYPE:
            e = cute.make_fragment
        if IS_FAST:
            f = cute.make_fragment  # later
        if dsl_version() < (4, 6):
            d = cute.make_fragment
        @pytest.mark.skipif(not is_old(), reason="gone")
        def test_old():
            cute.make_fragment
    """,
    "a floor guards nothing": """
        if cutlass.__version__ < "4.4":
            raise ImportError("too old")
        a = cute.make_fragment  # import
    """,
    "a shim": """
        cute.core.ThrMma = cute.ThrMma
        setattr(cute, "make_fragment", cute.make_rmem_tensor)
        a = cute.core.ThrMma, cute.make_fragment
    """,
    "a patch needs what it wraps": """
        real = cute.make_fragment  # import
        cute.make_fragment = wrap(real)
    """,
    "a shim counts from its line on": """
        early = cute.make_fragment  # import
        def later():
            return cute.make_fragment, cute.core.ThrCopy
        def uncalled():
            cute.core.ThrMma  # later
            cute.core.ThrMma = 1
            cute.core.ThrMma
        def patch():
            for name, value in {"ThrCopy": 1}.items():
                setattr(cute.core, name, value)
        before = cute.core.ThrCopy  # import
        cute.make_fragment = None
        patch()
        after = cute.make_fragment, cute.core.ThrCopy
        never = cute.core.ThrMma  # import
    """,
    "a shim for another release": """
        if cutlass.__version__.startswith("4.6"):
            cute.make_fragment = None
        a = cute.make_fragment  # import
    """,
    "the error that is raised": """
        ERRORS = (OSError, *(AttributeError,))
        try:
            from cutlass.cute import make_fragment  # import
        except ModuleNotFoundError:
            pass
        try:
            a = cute.core.ThrMma
        except ERRORS:
            pass
        try:
            from cutlass.cute.core import ThrCopy  # import
        except ERRORS:
            pass
        try:
            b = cute.make_fragment  # import
        except AttributeError:
            sys.exit(1)
    """,
    "a name that is used anyway": """
        try:
            from cutlass.cute.core import ThrMma
            inside = ThrMma
        except ImportError:
            pass
        try:
            from cutlass.cute import make_fragment
        except ImportError:
            make_fragment = None
        class Mma(ThrMma): ...  # import
        def unguarded():
            return make_fragment(1, 2)  # later
        def guarded(old):
            if make_fragment is not None:
                make_fragment(1, 2)
            if old:
                make_fragment(1, 2)
            assert make_fragment
            make_fragment(1, 2)
        def leaves():
            try:
                from cutlass.cute.core import ThrCopy
            except ImportError:
                return None
            return ThrCopy()
    """,
    "versions that let it through": """
        V = tuple(int(part) for part in cutlass.__version__.split(".")[:2])
        def is_new():
            return Version(metadata.version("nvidia_cutlass_dsl")) >= Version("4.6")
        if V >= (4, 6):
            a = cute.make_fragment  # import
        else:
            b = cute.make_fragment
        if (4, 4) <= V < (4, 8) or not is_new():
            c = cute.make_fragment
        if is_new() and parse(cutlass.__version__).minor == 8:
            d = cute.make_fragment  # import
        if cutlass.__version__ > "4.10":
            e = cute.make_fragment  # import
        if Version(cutlass.__version__) in SpecifierSet("<4.7"):
            f = cute.make_fragment
        def g():
            if V < (4, 5):
                return None
            return cute.make_fragment  # later
    """,
    "an alias from a tuple": """
        arch, inner = cute.arch, cute.core
        a = inner.ThrMma  # import
    """,
    "an alias from a default": """
        def f(x, inner: Any = cute.core, y=1):
            return inner.ThrMma  # later
    """,
    "names that are looked up by their text": """
        inner = importlib.import_module("cutlass.cute.core")
        a = inner.ThrMma  # import
        b = getattr(cute, "make_fragment")  # import
        c = getattr(cute, "make_fragment", None)
    """,
    "what no release has": """
        a = cute.no_such_name, cutlass.Float16.mlir_type, quack.activation.nothing.deeper
        for i in cutlass.range(4, unroll_full=True):
            cute.make_layout(1, no_such_keyword=2)
    """,
}


@pytest.mark.parametrize("name", SNIPPETS)
def test_snippet(missing, name):
    lines = textwrap.dedent(SNIPPETS[name]).lstrip("\n").splitlines()
    marks = {number: line.rpartition("# ")[2] for number, line in enumerate(lines, 2)}
    expected = {at: mark == "import" for at, mark in marks.items() if mark in ("import", "later")}
    assert {m.location.line: m.at_import for m in missing(SNIPPETS[name])} == expected


def test_lazy_annotations_are_never_evaluated(missing):
    start = "from __future__ import annotations\nimport cutlass.cute as cute\n"
    assert not missing({"a.py": start + "x: cute.core.ThrMma\ndef f(a: cute.core.ThrMma): ...\n"})


@pytest.mark.parametrize(
    "source",
    [
        b"import cutlass.cute as cute\r\nx = '\xc3\xa9', cute.make_fragment\r\n",
        b"import cutlass.cute as cute\rx = '\xc3\xa9', cute.make_fragment",
        b"\xef\xbb\xbfimport  cutlass.cute  as  cute\nx = '\xc3\xa9', cute.make_fragment\n",
        b"import os; from cutlass import cute\nx = '\xc3\xa9', cute . make_fragment\n",
    ],
)
def test_a_file_as_people_save_it(missing, source):
    (found,) = missing({"a.py": source})
    assert (found.name, found.location[:3]) == ("cutlass.cute.make_fragment", ("a.py", 2, 10))


def test_a_file_that_only_imports_by_text(missing):
    source = "import importlib\nimportlib.import_module('cutlass.cute').make_fragment\n"
    assert [each.name for each in missing({"a.py": source})] == ["cutlass.cute.make_fragment"]


def test_a_missing_module_is_what_module_not_found_error_catches(missing):
    source = "try:\n    from cutlass.experimental import x\nexcept ModuleNotFoundError: ...\n"
    assert not missing({"a.py": source}, "4.6.2,0.6.4")
    assert missing({"a.py": source.replace("ModuleNotFound", "Key")}, "4.6.2,0.6.4")


SHIM = "import cutlass.cute as cute\ncute.core.ThrMma = cute.ThrMma\n"
PATCH = "import cutlass.cute as cute\ndef patch():\n    cute.core.ThrMma = cute.ThrMma\n"
USE = "from cutlass.cute.core import ThrMma\n"


@pytest.mark.parametrize(
    ("files", "is_in_time"),
    [
        ({"shim.py": SHIM}, False),
        ({"shim.py": SHIM, "lib/k.py": f"import shim\n{USE}"}, True),
        ({"shim.py": SHIM, "lib/k.py": f"{USE}import shim\n"}, False),
        ({"lib/shim.py": SHIM, "lib/__init__.py": "from . import shim, k"}, True),
        ({"lib/shim.py": SHIM, "lib/__init__.py": "from . import k, shim"}, False),
        ({"shim.py": SHIM, "main.py": "import shim\nimport lib.k"}, True),
        ({"shim.py": SHIM, "main.py": "import shim\nimport lib.k", "b.py": "import lib.k"}, False),
        ({"shim.py": PATCH, "main.py": "import shim\nimport lib.k"}, False),
        (
            {"shim.py": PATCH, "main.py": "import shim\ndef f():\n shim.patch()\n import lib.k"},
            True,
        ),
        ({"tests/conftest.py": SHIM, "tests/test_k.py": "import lib.k"}, False),
        ({"tests/conftest.py": SHIM, "tests/test_k.py": USE, "lib/k.py": ""}, True),
    ],
)
def test_a_shim_in_another_file(missing, files, is_in_time):
    assert bool(missing({"lib/k.py": USE} | files)) != is_in_time


def test_a_replacement_must_have_what_the_code_uses(missing):
    def advice(attribute):
        return missing(f"from cutlass.cute.arch import SharedSpace as S\nS{attribute}")[
            0
        ].replacement

    assert advice("") == "cutlass.cute.nvgpu.SharedSpace"
    assert "nvgpu" not in (advice(".shared_cta") or "")


def test_tritons_names(missing):
    source = """import triton
import triton.language as tl
from triton.experimental.gluon.language.nvidia import ampere
if compare_version("triton", operator.ge, "3.5"):
    from triton.language import cumsum, map_elementwise
"""
    assert not missing({"k.py": source}, triton="3.6.0")
    (found,) = missing({"k.py": source}, triton="3.4.0")
    assert (found.package, found.location.line, found.at_import) == ("triton", 3, True)


def test_triton_through_a_module_of_the_project(missing):
    source = "from server.triton_utils import tl, triton\ntl.load(block, boundary_check=(0,))\n"
    assert not missing({"k.py": source}, triton="3.8.0")
    assert "boundary_check" in missing({"k.py": source}, triton="3.9.0")[0].objection
