import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.checkout import commit, git, git_environment, pins

TOP = Path(__file__).parents[2]
OLD, NEW = pins("4.6.0", "0.6.1"), pins("4.6.2", "0.6.4")


def publish(folder):
    """A repository of the working tree, as pre-commit would clone it."""
    for name in ("pinsync", "kernels", "constraints"):
        shutil.copytree(TOP / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(TOP / name, folder)
    return commit(folder)


def test_our_own_configuration_is_valid():
    command = [sys.executable, "-m", "pre_commit", "validate-config", ".pre-commit-config.yaml"]

    assert subprocess.run(command, cwd=TOP).returncode == 0


@pytest.mark.wheels
def test_real_pre_commit_blocks_a_one_sided_bump_and_passes_its_repair(tree, tmp_path):
    revision = publish(tmp_path / "pinsync")
    root = tree({"requirements.txt": OLD, "kernels/requirements.txt": OLD})
    environment = git_environment() | {"PRE_COMMIT_HOME": str(tmp_path / "home")}

    def run(*command):
        return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)

    def commit_with(hook, files):
        repository = f"repo: {tmp_path / 'pinsync'}, rev: '{revision}', hooks: [{{id: {hook}}}]"
        tree(files | {".pre-commit-config.yaml": f"repos: [{{{repository}}}]"})
        git(root, "add", "--all")
        return run("git", "commit", "--message=bump")

    commit(root)
    run(sys.executable, "-m", "pre_commit", "install").check_returncode()

    one_sided = commit_with("pinsync", {"requirements.txt": pins("4.6.2", "0.6.1")})
    assert one_sided.returncode == 1
    assert "error[forbidden-pair]" in one_sided.stderr

    one_file = commit_with("pinsync-fix", {"requirements.txt": NEW})
    assert one_file.returncode == 1
    assert "files were modified by this hook" in one_file.stderr

    assert commit_with("pinsync", {}).returncode == 0
    assert git(root, "show", "HEAD:kernels/requirements.txt") == NEW.strip()
    assert git(root, "rev-list", "--count", "HEAD") == "2"
    installed = [path.name for path in (tmp_path / "home").rglob("*.dist-info")]
    assert not [name for name in installed if name.startswith(("torch", "nvidia", "cuda"))]
