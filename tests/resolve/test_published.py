"""Real repositories against the machine's real index, with uv as the judge."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

from benchmarks.resolve import list_for_uv
from pinsync.model.pair import DSL, QUACK
from tests.support.index import build_wheel

pytestmark = pytest.mark.wheels

FORWARD = {DSL: "4.6.2", QUACK: "0.6.4"}
BACK = {DSL: "4.6.0", QUACK: "0.6.1"}
# Later releases, of the pair or of any dependency, must not change these answers.
AS_OF = ("--exclude-newer", "2026-12-25T12:00:00Z")


@pytest.fixture
def resolve(cli):
    return lambda root, *words: cli("resolve", root, "--format", "json", *AS_OF, *words).json


@pytest.mark.parametrize(
    ("name", "no_wheel", "unread", "chosen"),
    [
        # The source archive of cuda-tile says what it needs.
        ("sglang-before", "cuda-tile", [], FORWARD),
        # It pins tvm-ffi 0.1.10, with which only the way back is proven. `--fix` goes there too.
        ("vllm-0.26.0", "flashinfer-cubin", ["flashinfer-cubin"], BACK),
    ],
)
def test_uv_can_resolve_what_write_leaves(
    resolve, corpus, tmp_path, name, no_wheel, unread, chosen
):
    root = corpus(name)
    document = resolve(root, "--write")
    assert (document["chosen"], document["forward"], document["back"]) == (chosen, FORWARD, BACK)
    assert [each["name"] for each in document["unread"]] == unread
    locked = subprocess.run(
        [find_uv_bin(), "pip", "compile", "-", "--python", sys.executable, "--no-annotate", *AS_OF],
        input=list_for_uv(root, {no_wheel}),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert locked.returncode == 0, locked.stderr
    beside = next(each["beside"] for each in document["candidates"] if each["status"] == "chosen")
    ours = {f"{name}=={version}" for name, version in (chosen | beside).items()}
    assert ours <= set(locked.stdout.split())


def test_a_dependency_that_holds_the_dsl_turns_sglang_back(resolve, corpus, tmp_path):
    root = corpus("sglang-before")
    build_wheel(tmp_path / "links", "kernel-plugin", "1.0", [f"{DSL}==4.6.0"])
    manifest = root / "python/pyproject.toml"
    manifest.write_text(manifest.read_text().replace('"gguf",', '"gguf", "kernel-plugin",'))
    document = resolve(root, "--find-links", tmp_path / "links")
    assert document["chosen"] == BACK
    loser = next(each for each in document["candidates"] if each["packages"] == FORWARD)
    assert loser["reasons"][0].startswith(f"kernel-plugin 1.0 needs {DSL} ==4.6.0")
