import subprocess
import sys
import zipfile

import pytest
from packaging.requirements import Requirement

from pinsync.model.pair import DSL, QUACK
from pinsync.solve import own_wheel
from tests.support.fake_stack import FakeStack

PAIR = ("--pair", "4.6.2,0.6.4")


@pytest.fixture
def export(cli, tree, index, tmp_path):
    for line in own_wheel.declared().requires:
        need = Requirement(line)
        if not need.marker:
            index.add(
                need.name, next((c.version for c in need.specifier if "=" in c.operator), "1")
            )

    def run(*words, files=(), folder=tmp_path / "out"):
        options = ["--index-url", index.url, "--output", folder, "--format", "json"]
        return cli("wheelhouse", tree(dict(files)), *options, *words)

    return run


def releases(run):
    return {"-".join(name.split("-")[:2]) for name in run.json["wheels"]}


def names(run):
    return {name.partition("-")[0] for name in run.json["wheels"]}


def test_several_pairs_with_pinsync_and_its_needs_but_no_torch(export, tmp_path):
    run = export(*PAIR, "--pair", "4.6.0,0.6.1")
    assert {"quack_kernels-0.6.1", "flash_attn_4-4.0.0b19", "flash_attn_4-4.0.0b43"} < releases(run)
    assert {"pinsync", "resolvelib", "uv"} < names(run)
    assert names(run).isdisjoint({"torch", "triton", "pytest", "ray"})
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == run.json["wheels"]


@pytest.mark.parametrize(("flavours", "has_cu13"), [(["cu12"], False), (["cu12", "cu13"], True)])
def test_flavours(export, flavours, has_cu13):
    run = export(*PAIR, *(f"--cuda={flavour}" for flavour in flavours))
    assert ("nvidia_cutlass_dsl_libs_cu13" in names(run)) == has_cu13


def test_torch_and_triton_come_on_request(export, index):
    index.add("torch", "2.13.0+cpu")
    index.add("torch", "2.12.0")
    assert {"torch-2.13.0+cpu", "triton-3.7.0"} < releases(export(*PAIR, "--torch", "cpu"))
    assert "torch-2.12.0" in releases(export(*PAIR, "--torch", "cuda"))
    assert names(export(*PAIR, "--with", "triton")) & {"torch", "triton"} == {"triton"}


def test_another_python_and_machine(export, index):
    index.add("native", "1", tag="cp311-cp311-manylinux_2_28_x86_64")
    wanted = index.add(
        "native", "1", ["old; python_version < '3.13'"], tag="cp313-cp313-manylinux_2_28_aarch64"
    )
    target = ("--python-version", "3.13", "--platform", "aarch64-manylinux_2_28")
    run = export(*PAIR, "--with", "native", *target)
    assert wanted in run.json["wheels"]
    assert (run.json["python"], run.json["platform"]) == ("3.13", "manylinux_2_28_aarch64")


def test_the_repository_gives_the_pair_and_its_probes_their_requirements(export, index):
    for name in ("pytest", "helper"):
        index.add(name, "1")
    index.add("large", "1", ["absent"])
    files = {
        "requirements.txt": f"{DSL}==4.6.0\n{QUACK}==0.6.1\n",
        "test_kernel.py": "",
        "pinsync.toml": """
            [probes.own]
            pytest = ["test_kernel.py"]
            requires = ["helper"]
            requires-no-deps = ["large"]
        """,
    }
    assert {"quack_kernels-0.6.1", "pytest-1", "helper-1", "large-1"} < releases(
        export(files=files)
    )


def test_a_range_policy_gets_both_ends(export):
    files = {
        "requirements.txt": f"{DSL}>=4.6.2\n{QUACK}>=0.6.4\n",
        "pinsync.toml": 'policy="range"',
    }
    ends = {"quack_kernels-0.6.4", "quack_kernels-0.6.5", "apache_tvm_ffi-0.1.6"}
    assert ends < releases(export(files=files))


def test_a_second_export_adds_to_the_folder_and_mends_it(export, index, tmp_path):
    export(*PAIR)
    (wheel,) = (tmp_path / "out").glob("quack*")
    wheel.write_bytes(b"damaged")
    export(*PAIR, "--pair", "4.8.0,0.6.5")
    assert wheel.read_bytes() == index.files[wheel.name]
    assert len(list((tmp_path / "out").glob("quack*"))) == 2


def test_a_refused_export_writes_nothing(export, tmp_path):
    assert export(*PAIR, "--pair", "4.6.0,0.6.4").code == 2
    assert "pinsync needs Python >=3.11" in export(*PAIR, "--python-version", "3.10").err
    assert not (tmp_path / "out").exists()


def test_verify_works_from_a_wheelhouse_alone(export, tmp_path):
    (tmp_path / "host").mkdir()
    host = FakeStack(tmp_path / "host").script({"canary/a": "origins"})
    export(*PAIR, "--with", "triton", "--find-links", host.wheels)
    host.sources[-1] = tmp_path / "out"
    assert host.verify().verdicts == {"canary/a": "compiled"}


def test_our_own_wheel_is_whole_and_rebuilds_itself(tmp_path):
    content = own_wheel.build()
    (tmp_path / "own.whl").write_bytes(content)
    with zipfile.ZipFile(tmp_path / "own.whl") as archive:
        archive.extractall(tmp_path / "site")
        members = set(archive.namelist())
    assert {"pinsync/constraints/metadata.json", "pinsync_kernels/api.py"} < members
    (entry_points,) = (tmp_path / "site").glob("*.dist-info/entry_points.txt")
    assert "pinsync = pinsync.__main__:run" in entry_points.read_text()
    assert not any("__pycache__" in name for name in members)
    again = "import sys, pinsync.solve.own_wheel as w; sys.stdout.buffer.write(w.build())"
    rebuilt = subprocess.run(
        [sys.executable, "-c", again], cwd=tmp_path / "site", capture_output=True
    )
    assert rebuilt.stdout == content
