import json
import shutil
import signal
from pathlib import Path
from typing import NamedTuple

import pytest

from pinsync.cli.main import main

CORPUS = Path(__file__).parents[2] / "shared" / "corpus"
INDEX_DAY = "2026-12-30T00:00:00Z"


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and the programs that tests interrupt would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def index_of_a_fixed_day(request, monkeypatch):
    """A release that comes out tomorrow must not change what a test of the real index sees."""
    if request.node.get_closest_marker("wheels"):
        monkeypatch.setenv("UV_EXCLUDE_NEWER", INDEX_DAY)


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capfd):
    """Runs a pinsync command line in this process."""

    def run(*words):
        capfd.readouterr()
        code = main([str(word) for word in words])
        return Run(code, *capfd.readouterr())

    return run


@pytest.fixture
def tree(tmp_path):
    """Writes {path: text or bytes} into a scratch repository, and returns its folder."""

    def write(files):
        root = tmp_path / "repo"
        root.mkdir(exist_ok=True)
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return root

    return write


@pytest.fixture
def corpus(tmp_path):
    """Gives a writable copy of one real repository's dependency files."""
    if not CORPUS.is_dir():
        pytest.skip("the corpus of real repositories is absent")

    def copy(name):
        root = shutil.copytree(CORPUS / name, tmp_path / name, copy_function=shutil.copyfile)
        for folder in (root, *root.rglob("*/")):
            folder.chmod(0o755)
        return root

    return copy
