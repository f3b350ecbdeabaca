"""Packages whose declarations are kept, and about which nothing is reported."""

import pytest

from pinsync.model.settings import Settings
from pinsync.repository.manifests.package_names import PackageNames
from pinsync.repository.manifests.repository import read_repository


def read(root):
    return read_repository(
        root, Settings(), PackageNames(["quack-kernels"]), followed=PackageNames(["vllm"])
    )


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("requirements.txt", "vllm[audio]==0.26.0\nvllm-flash-attn==1\n"),
        ("a/pyproject.toml", 'project.dependencies = ["vllm==0.26.0"]'),
        ("setup.py", 'SERVE = ["vllm==0.26.0"]'),
        ("uv.lock", '[[package]]\nname = "vllm"\nversion = "0.26.0"'),
        ("Dockerfile", "ARG V=0.26.0\nRUN pip install vllm==$V\n"),
        ("a.sh", "pip install 'vllm[audio]==0.26.0'"),
    ],
)
def test_a_declaration_is_kept(tree, path, text):
    assert list(map(str, read(tree({path: text})).declarations)) == ["vllm==0.26.0"]


@pytest.mark.parametrize(
    ("path", "text", "unread"),
    [
        ("requirements.txt", "vllm=0.26\nvllm==${V}\n# vllm==0.26.0\n", [1, 2]),
        ("uv.lock", '[[package]]\nname = "vllm"\nversion = "x"', []),
        ("README.md", "pip install vllm==0.26.0", []),
        ("a.sh", "pip install vllm==$V vllm\necho vllm==0.26.0", [1]),
        ("a.sh", b"pip install vllm==$V # \xe9", [1]),
    ],
)
def test_the_rest_declares_nothing_and_stops_nothing(tree, path, text, unread):
    files = read(tree({path: text})).manifests.values()
    assert not any(file.declarations for file in files)
    assert [each.location.line for file in files for each in file.unread] == unread


@pytest.mark.parametrize(
    ("command", "no_deps"),
    [
        ("pip install --no-deps quack-kernels==0.6.4", True),
        ("pip install quack-kernels==0.6.4 \\\n  --no-deps", True),
        ("pip install --no-deps a && pip install quack-kernels==0.6.4", False),
        ("pip install quack-kernels==0.6.4 && pip install --no-deps a", False),
    ],
)
def test_no_deps_belongs_to_its_own_command(tree, command, no_deps):
    [pin] = read(tree({"a.sh": command})).declarations
    assert pin.no_deps is no_deps
