"""Which of a server's dependencies a replay gets, and that a wheelhouse holds the same."""

import pytest
from packaging.requirements import Requirement

from pinsync.calls import file
from pinsync.calls.recording import from_notes
from pinsync.model.probes import CALLS_FILE
from pinsync.solve import own_wheel
from tests.support.index import FakeIndex, build_wheel, isolate, stack

SERVER = {
    "server/__init__.py": "\ufeffimport tables\r\nfrom . import (\n    web,\n)\n",
    "server/web.py": "import framework, models, squatted\ndef later():\n    from . import cli\n",
    "server/cli.py": "import arguments\n",
    "server/ops.py": "import native\ndef launch():\n    import yamlish, versions\n",
}
DECLARED = ["tables<2", "framework", "models", "arguments", "native", "pyyamlish", "unused"]
# Each with its needs.
PURE = {
    "tables": ["cells"],
    "cells": [],
    "framework": ["native", "versions"],
    "models": ["torch"],
    **{name: [] for name in ("arguments", "pyyamlish", "unused", "versions", "squatted")},
}
WANTED = {"tables-1", "cells-2", "pyyamlish-2", "versions-2", "numpy-2", "server-1"}


@pytest.fixture
def export(cli, tree, tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)
    wheels = tmp_path / "wheels"
    for name, version, needs in stack():
        build_wheel(wheels, name, version, needs)
    for need in map(Requirement, own_wheel.declared().requires):
        build_wheel(wheels, need.name, next((c.version for c in need.specifier), "1"))
    for name, needs in PURE.items():
        for version in ("1", "2"):
            build_wheel(wheels, name, version, needs)
    for name in ("native", "numpy"):
        build_wheel(wheels, name, "2", tag="py3-none-manylinux_2_17_x86_64")
    build_wheel(wheels, "server", "1", DECLARED, files=SERVER)
    build_wheel(wheels, "triton", "3.5.1")

    def run(source, *options, **keys):
        call = {"function": "server.ops:launch", "wheel": "server==1", "kernels": []}
        root = tree({CALLS_FILE: file.dump(from_notes([call | {"arguments": {}} | keys]))})
        output = tmp_path / f"from-{source}"
        words = ("--pair=4.6.2,0.6.4", "--format=json", "--output", output, *options)
        done = cli("wheelhouse", root, "--find-links", tmp_path / source, *words)
        return {"-".join(name.split("-")[:2]) for name in done.json["wheels"]}

    return run


def of_the_server(releases):
    names = {*PURE, "native", "numpy", "server"}
    return {release for release in releases if release.partition("-")[0] in names}


def test_numpy_and_the_pure_python_packages_that_are_imported(export):
    with FakeIndex() as index:
        assert of_the_server(export("wheels", "--index-url", index.url)) == WANTED
    assert of_the_server(export("from-wheels", "--offline")) == WANTED


def test_a_compiler_that_the_stack_lacks_comes_at_the_recorded_release(export):
    assert "triton-3.5.1" in export("wheels", "--offline", compilers={"triton": "3.5.1"})
