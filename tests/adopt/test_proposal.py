import pytest

from pinsync.adopt.architectures import suits
from pinsync.adopt.own_tests import MOST_TESTS
from pinsync.repository.submodules import submodules
from tests.adopt.shapes import PINNED, calling, fa4, kernel, package

RANGES = ("nvidia-cutlass-dsl[cu13]>=4.6.2", "quack-kernels>=0.6.4")


@pytest.fixture
def proposed(cli, tree):
    def run(files, *words):
        done = cli("init", tree(files), "--format=json", *words)
        assert (done.code, done.err) == (1, "")
        return done.json

    return run


@pytest.fixture
def chosen(proposed):
    def run(files, *words):
        return proposed(PINNED | files, *words)["probes"].get("tests", {}).get("pytest", [])

    return run


@pytest.mark.parametrize(
    ("files", "policy"),
    [
        ({"pyproject.toml": package(*RANGES)}, "range"),
        ({"pyproject.toml": package("nvidia-cutlass-dsl[cu13]==4.6.0", RANGES[1])}, "exact"),
        ({"pyproject.toml": package("vllm==0.26.0")}, "exact"),
        ({"requirements.txt": "\n".join(RANGES)}, "exact"),
    ],
)
def test_only_a_package_with_ranges_is_a_library(proposed, files, policy):
    assert proposed(files)["settings"] == {"root": next(iter(files)), "policy": policy}


def test_a_library_that_names_no_flavour_gets_both(proposed):
    settings = proposed({"pyproject.toml": package("nvidia-cutlass-dsl>=4.6.2")})["settings"]

    assert settings["cuda"] == ["cu12", "cu13"]


def test_targets_narrow_only_if_every_kernel_is_named_for_some(proposed):
    blackwell = PINNED | {"ops/gemm_sm100.py": kernel("gemm")}

    assert proposed(blackwell)["settings"]["targets"] == ["sm_100", "sm_103"]
    assert proposed(blackwell, "--target=H100")["settings"]["targets"] == ["sm_90"]
    assert "targets" not in proposed({"ops/norm.py": kernel("norm")})["settings"]


@pytest.mark.parametrize(
    ("name", "targets"),
    [
        ("fwd.py:ForwardSm90.kernel", ["sm_90"]),
        ("blackwell/gemm_sm120.py:run", ["sm_120"]),
        ("hopper/gemm.py:run", ["sm_90"]),
        ("topk_sm12x.py:run", ["sm_120"]),
        ("rubin/gemm.py:run", []),
        ("fwd_sm80.py:run", ["sm_90", "sm_100f", "sm_120"]),
        ("prism100.py:run", ["sm_90", "sm_100f", "sm_120"]),
    ],
)
def test_a_name_tells_the_targets(name, targets):
    assert [each for each in ("sm_90", "sm_100f", "sm_120") if suits(name, each)] == targets


def test_each_copy_of_fa4_gets_a_probe_and_its_manifest_is_left_out(proposed):
    files = PINNED | fa4("a/cute") | fa4("b/fork") | {"c/flash_fwd.py": kernel("borrowed")}

    found = proposed(files | {"a/cute/pyproject.toml": package(*RANGES)})

    assert found["probes"] == {"own-fa4": {"fa4": "a/cute"}, "own-fa4-2": {"fa4": "b/fork"}}
    assert found["settings"]["exclude"] == ["/a/cute/pyproject.toml"]


def test_fa4s_own_repository_keeps_its_manifest(proposed):
    settings = proposed(fa4("cute") | {"cute/pyproject.toml": package(*RANGES)})["settings"]

    assert settings == {"root": "cute/pyproject.toml", "policy": "range"}


@pytest.mark.parametrize(
    ("init", "imports", "call"),
    [
        ("", "from lib.norm import rms", "rms"),
        ("", "from lib import norm as n", "n.rms"),
        ("", "import lib.norm", "lib.norm.rms"),
        ("from .norm import rms as rms_norm", "import lib", "lib.rms_norm"),
        ("from .norm import *", "from lib import rms", "rms"),
        ("try:\n    from lib.norm import rms\nexcept ImportError: ...", "import lib", "lib.rms"),
        ("def api(x):\n    from . import norm\n    return norm.rms(x)", "import lib", "lib.api"),
        (
            "import torch\nfrom .norm import rms\nregister(op_name='norm', op_func=rms)\n"
            "def api(x):\n    return torch.ops.lib.norm.default(x)",
            "from lib import api",
            "api",
        ),
    ],
)
def test_a_test_is_followed_to_its_kernel(chosen, init, imports, call):
    files = {"lib/__init__.py": init, "lib/norm.py": kernel("rms")}

    assert chosen(files | {"tests/test_a.py": calling(imports, test_a=call)}) == ["tests/test_a.py"]


def test_importing_a_kernels_package_or_file_is_not_enough(chosen):
    files = {
        "lib/__init__.py": "from .norm import rms\n\n\ndef plain(x):\n    return x\n",
        "lib/norm.py": kernel("rms"),
        "tests/test_plain.py": calling("import lib", test_plain="lib.plain"),
        "tests/test_text.py": calling("from lib.norm import describe", test_text="describe"),
        "tests/test_name.py": "import lib\n\n\ndef test_name():\n    assert lib.rms.__name__\n",
        "tests/test_ranks.py": calling("import lib, multiprocessing", test_ranks="lib.rms"),
        "tests/test_broken.py": "from lib import rms\ndef test(:\n",
    }

    assert chosen(files) == []


def test_one_direct_test_is_chosen_for_a_kernel(chosen):
    names = ("test_invalid", "test_cudnn", "test_rms", "test_more")
    direct = calling("from norm import rms", **dict.fromkeys(names, "rms"))
    files = {
        "norm.py": kernel("rms"),
        "layer.py": "import norm\n\n\ndef layer(x):\n    return norm.rms(x)\n",
        "tests/test_layer.py": calling("from layer import layer", test_layer="layer"),
        "tests/test_norm.py": direct,
    }

    assert chosen(files) == ["tests/test_norm.py::test_rms"]


def test_a_method_is_followed_through_its_class_and_a_source_folder(proposed):
    test = """import torch
from lib.norm import rms


class TestNorm:
    def run(self):
        return rms(torch.ones(4))

    def test_nothing(self):
        torch.ones(4)

    def test_run(self):
        self.run()
"""
    files = PINNED | {"python/lib/norm.py": kernel("rms"), "test/test_norm.py": test}

    assert proposed(files)["probes"]["tests"] == {
        "pytest": ["test/test_norm.py::TestNorm::test_run"],
        "python-path": ["python"],
    }


def test_no_test_is_spent_on_another_gpu_or_on_fa4(chosen):
    files = fa4("cute") | {
        "test_fa4.py": calling("from cute import interface", test_a="interface.flash_attn_func"),
        "gemm_sm90.py": kernel("gemm"),
        "test_gemm.py": calling("from gemm_sm90 import gemm", test_a="gemm"),
    }

    assert chosen(files, "--target=B200") == []
    assert chosen(files, "--target=H100") == ["test_gemm.py"]


def test_the_choice_is_bounded_and_says_what_it_left_out(proposed):
    files = dict(PINNED)
    for n in range(MOST_TESTS + 3):
        files[f"op{n}.py"] = kernel("run")
        files[f"test_op{n}.py"] = calling(f"from op{n} import run", test_a="run")

    found = proposed(files)

    assert len(found["probes"]["tests"]["pytest"]) == MOST_TESTS
    assert any("Other tests lead to 3 more" in note for note in found["notes"])


def test_a_kernel_that_needs_more_than_a_ranges_floor_gets_no_test(proposed):
    def tests_with(floor):
        files = {
            "pyproject.toml": package(f"nvidia-cutlass-dsl[cu13]>={floor}"),
            "newer.py": "import cutlass.experimental\n" + kernel("run"),
            "test_newer.py": calling("import newer", test_run="newer.run"),
        }
        return proposed(files)["probes"]

    assert tests_with("4.6.2") == {}
    assert tests_with("4.7.0") == {"tests": {"pytest": ["test_newer.py"]}}


def test_a_test_that_is_always_skipped_is_left_out(chosen):
    tests = calling("from norm import rms", test_off="rms", test_on="rms")
    tests = tests.replace("def test_off", "@pytest.mark.skip(reason='flaky')\ndef test_off")

    assert chosen({"norm.py": kernel("rms"), "test_a.py": tests}) == ["test_a.py::test_on"]


def test_of_two_tests_for_a_kernel_the_one_with_fewer_parameters_is_chosen(chosen):
    tests = calling("from norm import rms", test_sweep="rms", test_once="rms")
    tests = tests.replace("def test_sw", "@pytest.mark.parametrize('n', [1, 2, 3])\ndef test_sw")

    assert chosen({"norm.py": kernel("rms"), "test_a.py": tests}) == ["test_a.py::test_once"]


def test_a_repository_with_only_triton_gets_a_probe(proposed):
    source = """import torch, triton
@triton.jit
def copy_kernel(x): ...
def copy(dtype):
    copy_kernel[(1,)](torch.randn(4, dtype=dtype))
"""
    test = "import ops\ndef test_triton_copy():\n    ops.copy(None)\n"
    found = proposed({"requirements.txt": "triton==3.6.0\n", "ops.py": source, "test_a.py": test})

    assert found["probes"] == {"tests": {"pytest": ["test_a.py"]}}


@pytest.mark.parametrize(
    ("declared", "python_path"), [("", [".", "vendor/Linear/src"]), ("linear-ops\n", None)]
)
def test_a_submodule_provides_an_import_that_nothing_else_does(
    proposed, tree, declared, python_path
):
    files = {
        "requirements.txt": PINNED["requirements.txt"] + declared,
        ".gitmodules": '[submodule "a"]\r\n\tpath = vendor/Linear\r\n[submodule "b"]\npath = dsl\n',
        ".gitignore": "/vendor\n/dsl\n",
        "vendor/Linear/pyproject.toml": package("einops").replace("mine", "linear-ops"),
        "vendor/Linear/src/linear/__init__.py": "",
        "dsl/python/cutlass/__init__.py": "",
        "norm.py": kernel("rms"),
        "test_a.py": calling("import linear, norm", test_a="norm.rms"),
    }

    assert proposed(files)["probes"]["tests"].get("python-path") == python_path
    assert [each.name for each in submodules(tree({}))[0].requirements] == ["einops"]


def test_what_the_trials_were_given_is_kept_for_verify(proposed, cli, tree):
    files = PINNED | {"pinsync.toml": 'with = ["Triton==3.6.0", "einops"]\n'}

    assert proposed(files, "--with=triton==3.5.1")["settings"] == {
        "with": ["einops", "triton==3.5.1"]
    }
    assert cli("init", tree({}), "--with", "==").code == 2
