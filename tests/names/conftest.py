import textwrap

import pytest

from pinsync.judge.missing_names import missing_names
from pinsync.knowledge.names import NameTables
from pinsync.model.pins import Pins
from pinsync.repository.code.scan import Code


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PINSYNC_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    return NameTables(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def missing(tree, tables):
    """What the shipped tables say of some files, or of one that starts with the usual imports."""

    def judge(files, pair="4.8.0,0.6.5", **members):
        if isinstance(files, str):
            start = "import cutlass, cutlass.cute as cute, quack.activation\n"
            files = {"kernel.py": start + textwrap.dedent(files).lstrip("\n")}
        packages = Pins.parse(pair).packages | {k.replace("_", "-"): v for k, v in members.items()}
        return missing_names(packages, Code(tree(files), tables))

    return judge
