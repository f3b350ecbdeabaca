"""No install hides another: later commands of scripts, forks of locks, and whose code is whose."""

import pytest

from pinsync.model.pair import DSL, QUACK, TVM_FFI
from tests.rules.support import pyproject
from tests.support.checkout import pins, places

ADDITION = "flashinfer-python==0.6.18"
FIRST = "RUN pip install -r requirements.txt"
USES_OLD_NAME = "from cutlass.cute.core import ThrMma\n"


def rules_of(cli, tree, *lines):
    files = {
        "requirements.txt": pins("4.6.2", "0.6.4"),
        "more.txt": "flashinfer-python==0.7.8\n",
        "Dockerfile": "\n".join(["FROM x", *lines, ""]),
    }
    run = cli("check", tree(files), "--format=json")
    return [each["rule"] for each in run.json["findings"] if each["path"] == "Dockerfile"]


@pytest.mark.parametrize(
    ("command", "moves"),
    [
        ("pip install", False),
        ("pip install -U", False),
        ("uv pip install", False),
        ("uv pip install -qU --no-deps", False),
        ("uv pip install -U -c requirements.txt", False),
        ("uv pip install -U -r requirements.txt", False),
        ("uv pip install -U --dry-run", False),
        ("uv pip install -qU", True),
        ("uv pip install --reinstall", True),
        ("uv pip install --upgrade-package NVIDIA_cutlass_dsl", True),
        (f"uv pip install -P {DSL}", True),
        ("pip install --force-reinstall", True),
        ("pip install -U \\\n  --upgrade-strategy=eager", True),
    ],
)
def test_the_options_that_upgrade_dependencies(cli, tree, command, moves):
    assert rules_of(cli, tree, FIRST, f"RUN {command} {ADDITION}") == ["moved-pin"] * moves


@pytest.mark.parametrize(
    ("lines", "moves"),
    [
        ([FIRST, "RUN pip install vllm"], True),
        ([FIRST, "RUN pip install -r more.txt"], True),
        ([FIRST, "RUN pip install -r more.txt", FIRST], False),
        ([FIRST, f"RUN uv pip install --upgrade-package {DSL} plugin"], True),
        (["RUN pip install vllm==0.28.0", f"RUN uv pip install -U {ADDITION}"], True),
        (["RUN pip install vllm==0.28.0", "RUN pip install vllm==0.35.0"], False),
        ([f"RUN pip install {DSL}==4.6.2 && uv pip install -U {ADDITION}"], True),
        ([f"RUN uv pip install -U {ADDITION}", FIRST], False),
        ([FIRST, "FROM y", f"RUN uv pip install -U {ADDITION}"], False),
        (["FROM y AS one", FIRST, "FROM one", f"RUN uv pip install -U {ADDITION}"], True),
        ([FIRST, f"RUN uv venv e && uv pip install -U {ADDITION}"], False),
        ([FIRST, f"RUN uv pip install -U {ADDITION}", f"RUN pip install {DSL}==4.6.2"], False),
    ],
)
def test_only_a_later_command_in_the_same_environment_moves_a_pin(cli, tree, lines, moves):
    assert ("moved-pin" in rules_of(cli, tree, *lines)) == moves


@pytest.mark.parametrize(
    ("lines", "is_thin"),
    [
        ([f"RUN pip install --no-deps {DSL}==4.6.2"], True),
        ([f"RUN pip install --no-deps {DSL}==4.6.2 {DSL}-libs-base==4.6.2"], False),
        ([FIRST, f"RUN pip install --force-reinstall --no-deps {DSL}==4.6.2"], False),
    ],
)
def test_no_deps_leaves_the_compiler(cli, tree, lines, is_thin):
    assert rules_of(cli, tree, *lines) == ["thin-wheel"] * is_thin


def test_an_unknown_option_is_named_and_its_install_is_not_judged(cli, tree):
    script = "uv pip install --resolution lowest vllm==0.26.0 | tee --append log\n"
    run = cli("check", tree({"run.sh": script}), "--format=json")
    assert (places(run), run.json["stacks"]) == (["unreadable warning run.sh:1"], [])
    assert "--resolution" in run.json["unjudged"][0]


@pytest.mark.parametrize("path", ["pins/quack.txt", ".quack-version"])
def test_a_version_file_that_a_script_reads_moves_with_the_pins(cli, tree, path):
    script = f'V=$(cat {path})\npip install "{QUACK}==$V"\n'
    root = tree({"requirements.txt": pins("4.6.2", "0.6.4"), "run.sh": script, path: "0.6.4\r\n"})
    assert cli("pin", "4.8.0,0.6.5", root).code == 0
    assert (root / path).read_bytes() == b"0.6.5\r\n"


def test_each_fork_of_a_lock_has_its_own_flavour_and_tvm_ffi(cli, tree):
    def package(name, version, **needs):
        edges = ", ".join(f'{{ name = "{n}", version = "{v}" }}' for n, v in needs.items())
        return f'[[package]]\nname = "{name}"\nversion = "{version}"\ndependencies = [{edges}]\n'

    forks = [("4.6.2", "0.6.4", "0.1.11"), ("4.8.0", "0.6.5", "0.1.12")]
    lock = "version = 1\n" + package(f"{DSL}-libs-cu13", "4.8.0")
    for dsl, quack, tvm_ffi in forks:
        lock += package(DSL, dsl) + package(TVM_FFI, tvm_ffi)
        lock += package(QUACK, quack, **{DSL: dsl, TVM_FFI: tvm_ffi})
    stacks = cli("check", tree({"uv.lock": lock}), "--format=json").json["stacks"]
    found = {(*each["packages"].values(), each["cuda"]) for each in stacks}
    assert found == {(*forks[0], "cu12"), (*forks[1], "cu13")}


def test_code_is_held_to_the_stack_of_its_own_package(cli, tree):
    kept_apart = "[[tool.pinsync.ignores]]\nrule = 'drift'\nreason = 'it is installed by itself'\n"
    files = {
        "pyproject.toml": pyproject(f"{DSL}[cu13]==4.8.0", more=kept_apart),
        "old/pyproject.toml": pyproject(f"{DSL}==4.5.3", name="old"),
        "tools/Dockerfile": f"FROM x\nRUN pip install {DSL}==4.5.3\n",
        "old/kernel.py": USES_OLD_NAME,
        "new/kernel.py": USES_OLD_NAME,
    }
    found = places(cli("check", tree(files), "--format=json"))
    assert [each for each in found if "missing-name" in each] == [
        "missing-name error new/kernel.py:1"
    ]


def test_pin_says_what_it_could_not_judge(cli, tree):
    root = tree({"requirements.txt": pins("4.6.2", "0.6.4") + "vllm @ https://example.org/a.whl"})
    assert "Not judged: vllm" in cli("pin", "4.8.0,0.6.5", root).out


@pytest.mark.parametrize(
    "table",
    [
        f"exclude-dependencies = ['{DSL}']",
        f"override-dependencies = [\"{DSL}; sys_platform == 'never'\"]",
    ],
)
def test_what_uv_leaves_out_is_not_judged(cli, tree, table):
    root = tree({"pyproject.toml": pyproject(f"{DSL}>=4.4", QUACK, more=f"[tool.uv]\n{table}\n")})
    assert places(cli("check", root, "--format=json")) == []


def test_fa4_from_git_is_known_by_its_folder(cli, tree):
    line = "RUN pip install git+https://example.org/attention.git#subdirectory=flash_attn/cute"
    assert rules_of(cli, tree, FIRST, line) == ["unreadable"]


NPU = ["torch==2.7.1", "triton", "torch_npu==2.7.1"]


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": pyproject(more=f"[project.optional-dependencies]\na = {NPU}\n")},
        {"pyproject.toml": pyproject(more=f"[project.optional-dependencies]\nrocm = {NPU[:2]}\n")},
        {"requirements-xpu.txt": "torch==2.7.1\ntriton\n"},
        {"a/requirements.txt": "torch==2.7.1+rocm6.3\ntriton\n"},
        {"setup.py": f"def needs():\n  return {NPU}\n"},
        {"setup.py": "if device == 'npu':\n  needs = ['torch==2.7.1', 'triton>=3']\n"},
        {"setup.py": "ROCM_NEEDS = ['torch==2.7.1', 'triton>=3']\n"},
    ],
)
def test_a_list_for_another_accelerator_is_no_stack(cli, tree, files):
    run = cli("check", tree(files | {"kernel.py": "import triton\n"}), "--format=json")
    assert (run.json["stacks"], run.json["findings"]) == ([], [])


@pytest.mark.parametrize(
    "files",
    [
        {"cpu_offload/requirements.txt": "vllm==0.28.0\n"},
        {"requirements-cuda-or-cpu.txt": "triton\n"},
        {"setup.py": "if not is_rocm():\n  needs = ['triton>=3']\n"},
    ],
)
def test_a_name_that_only_mentions_one_hides_nothing(cli, tree, files):
    assert cli("check", tree(files), "--format=json").json["stacks"]
