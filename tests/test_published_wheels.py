"""The whole product with the published wheels, installed as a user would install it."""

import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from uv import find_uv_bin

from pinsync.calls import file
from pinsync.evidence.lookup import read_records
from pinsync.verify.machine import find_gpus
from tests.support.checkout import commit, git
from tests.support.standing import standing

pytestmark = pytest.mark.wheels

CHECKOUT = Path(__file__).parents[1]
GOOD = "4.6.2,0.6.4"


def run(*words, **options):
    return subprocess.run([*map(str, words)], capture_output=True, text=True, **options)


def must(*words):
    done = run(*words)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout as it is now, committed to a repository of its own."""
    copy = tmp_path_factory.mktemp("source")
    listed = git(CHECKOUT, "ls-files", "--cached", "--others", "--exclude-standard")
    for name in listed.splitlines():
        if (CHECKOUT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name)
    commit(copy)
    return copy


def install(requirement, folder):
    must(find_uv_bin(), "venv", "--python", sys.executable, folder)
    must(find_uv_bin(), "pip", "install", "--python", folder, requirement)
    return folder


@pytest.fixture(scope="module")
def from_wheel(repository, tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    # By way of the sdist, so that what it leaves out is missed.
    must(find_uv_bin(), "build", "--out-dir", dist, repository)
    return install(next(dist.glob("*.whl")), dist / "venv")


@pytest.fixture(scope="module")
def from_git(repository, tmp_path_factory):
    return install(f"git+{repository.as_uri()}", tmp_path_factory.mktemp("git") / "venv")


@pytest.fixture
def bare_python(tmp_path):
    """It has only torch. The tests' own interpreter has numpy and more, which hides faults."""
    must(find_uv_bin(), "venv", "--python", sys.executable, tmp_path / "bare")
    [site] = tmp_path.glob("bare/lib/*/site-packages")
    pending = ["torch"]
    while pending:
        package = distribution(pending.pop())
        needs = map(Requirement, package.requires or ())
        pending += (n.name for n in needs if not n.marker or n.marker.evaluate({"extra": ""}))
        for top in {path.parts[0] for path in package.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(package.locate_file(top))
    return tmp_path / "bare" / "bin" / "python"


def pinsync(venv, folder, *words, gpu=False, python=sys.executable):
    """The user's cache is used, so that the wheels are downloaded once."""
    pytest.importorskip("torch")
    variables = os.environ | ({} if gpu else {"CUDA_VISIBLE_DEVICES": ""})
    options = ("--python", python, "--fresh", "--format", "json")
    done = run(venv / "bin" / "pinsync", *words, *options, cwd=folder, env=variables)
    assert done.stdout, done.stderr
    document = json.loads(done.stdout)
    return done.returncode, {f"{r['probe']}/{r['case']}": r for r in document["results"]}, document


@pytest.mark.parametrize("source", ["from_wheel", "from_git"])
def test_a_plain_install_is_small_and_rejects_the_example(source, request, tmp_path):
    venv = request.getfixturevalue(source)
    installed = {path.name.lower() for path in venv.glob("lib/*/site-packages/*")}
    assert not {"kernels", "constraints"} & installed
    assert not [name for name in installed if name.startswith(("torch", "nvidia", "cuda"))]

    example = shutil.copytree(CHECKOUT / "examples" / "broken-pair", tmp_path / "example")
    code, results, document = pinsync(venv, example, "check", "--verify", "--probe", "canary")
    assert code == 1
    assert "known-bad" in {finding["rule"] for finding in document["findings"]}
    assert "TYPE_UNSTABLE_JOIN" in results["canary/mixed-guard"]["error"]
    assert results["canary/plain-guard"]["verdict"] == "compiled"


def test_the_compiler_rejects_real_kernels_with_the_bad_pair(from_wheel, tmp_path):
    cases = ("fa4/split-kv", "bundled/attention-split-kv", "bundled/attention-relative-bias")
    probes = [f"--probe={case}" for case in (*cases, "fa4/plain")]
    words = ("verify", "--pair", "4.6.0,0.6.3", "--target", "sm_100", *probes)
    code, results, _ = pinsync(from_wheel, tmp_path, *words)
    assert code == 1
    for case in cases:
        assert (results[case]["verdict"], results[case]["stage"]) == ("failed", "compile")
        assert "TYPE_UNSTABLE_JOIN" in results[case]["error"]
    assert "n_block_first" in results["fa4/split-kv"]["error"]
    assert results["fa4/plain"]["verdict"] == "compiled"


def test_the_good_pair_compiles(from_wheel, tmp_path):
    # FA4 is held still, so that its next release cannot break this test.
    words = ("verify", "--pair", GOOD, "--target", "sm_100", "--with", "flash-attn-4==4.0.0b43")
    code, results, _ = pinsync(from_wheel, tmp_path, *words)
    assert code == 0, [r["error"] for r in results.values() if r["error"]]
    assert results["fa4/split-kv"]["figures"]["registers"] > 0
    assert standing(read_records(tmp_path / "constraints" / "evidence.json")) == "compiled"


def test_a_project_s_own_probes_compile_and_go_stale(from_wheel, tmp_path):
    example = shutil.copytree(CHECKOUT / "examples" / "own-probe", tmp_path / "example")
    code, results, _ = pinsync(from_wheel, example, "verify", "--target=sm_100", "--probe=scale*")
    assert code == 0
    assert {result["verdict"] for result in results.values()} == {"compiled"}
    assert {result["probe"] for result in results.values()} == {"scale", "scale-tests"}

    check = (from_wheel / "bin" / "pinsync", "check", "--target=sm_100", "--require=compiled")
    assert run(*check, cwd=example).returncode == 0
    kernel = example / "scale.py"
    kernel.write_text(kernel.read_text() + "# A comment changes no kernel.\n")
    assert run(*check, cwd=example).returncode == 0
    kernel.write_text(kernel.read_text().replace("THREADS = 128", "THREADS = 256"))
    assert run(*check, cwd=example).returncode == 1


def test_recorded_calls_are_replayed_with_only_torch(from_wheel, bare_python, tmp_path):
    assert run(bare_python, "-c", "import packaging").returncode == 1
    example = shutil.copytree(CHECKOUT / "examples" / "vllm-calls", tmp_path / "example")
    calls = file.read(example).calls
    probes = [
        next(f"--probe=calls/{call['name']}" for call in calls if kernel in call["kernels"])
        for kernel in ("FlashAttentionForwardCombine", "LLBf16Dotprod")
    ]
    words = ("verify", "--pair", GOOD, "--target=sm_100", *probes)
    code, results, _ = pinsync(from_wheel, example, *words, python=bare_python)
    assert (code, [result["verdict"] for result in results.values()]) == (0, ["compiled"] * 2)
    assert "FlashAttentionForwardSm100" in json.dumps(results)
    left_out = [text for result in results.values() for text in result["left_out"]]
    assert "regex, which is not installed or does not load here" in left_out


@pytest.mark.gpu
@pytest.mark.skipif("not find_gpus()", reason="there is no GPU")
def test_the_good_pair_runs(from_wheel, tmp_path):
    target = next(iter(find_gpus()))
    words = ("verify", "--pair", GOOD, "--target", target, "--probe=bundled", "--probe=fa4/plain")
    code, results, _ = pinsync(from_wheel, tmp_path, *words, gpu=True)
    assert code == 0
    assert {result["verdict"] for result in results.values()} == {"ran"}
