"""A probe gets the repository's own dependencies, without listing them again."""

import pytest

from pinsync.judge.assess import Judge
from pinsync.repository.project import open_project
from tests.support.index import build_wheel

# Stands in for the loader of project probes.
LOADER = """
import importlib
from pinsync_kernels.api import Case, Probe

def load(name, root, function):
    return Probe(name, [Case("run", lambda context: importlib.import_module("probe").run())])
"""
PAIR = "nvidia-cutlass-dsl[cu13]==4.6.2\nquack-kernels==0.6.4\n"


@pytest.fixture
def verify(stack):
    (stack.kernels / "probes" / "project.py").write_text(LOADER)
    for name, version, module, needs in [
        ("tables", "1.0", "tables", []),
        ("tables", "2.0", "tables", []),
        ("py-images", "1.0", "imaging", []),
        ("unused", "1.0", "unused", []),
        ("vision", "0.25", "vision", ["torch==2.10.0"]),
        ("vision", "0.26", "vision", ["torch==2.11.0"]),
        ("vision", "0.27", "vision", ["torch==2.12.0"]),
    ]:
        build_wheel(stack.wheels, name, version, needs, files={f"{module}/__init__.py": ""})

    def run(requirements, statement, **others):
        files = {
            "requirements.txt": PAIR + requirements,
            "pinsync.toml": '[probes.own]\nfunction = "probe.py:run"\n',
            "probe.py": "from helper import run\n",
            "helper.py": f"def run():\n    {statement}\n",
        }
        for name, text in (files | others).items():
            (stack.repository / name).write_text(text)
        return stack.verify("--probe", "own").results["own/run"]

    return run


def installed(stack):
    return {path.name for path in stack.cache.glob("environments/*/site-packages/*")}


def test_only_what_is_imported_is_installed_where_the_names_tell(stack, verify):
    others = {"requirements-test.txt": "tables<2\n"}
    result = verify("unused\n", "import tables", **others)
    assert (result["verdict"], result["dependencies"]) == ("compiled", {"tables": "1.0"})
    assert "unused" not in installed(stack)


def test_the_evidence_names_those_that_were_imported(stack, verify):
    verify("py-images\nunused\n", "import imaging")
    [record] = stack.records()
    assert record.cases["own/run"].dependencies == {"py-images": "1.0"}


@pytest.mark.parametrize("requirement", ["vision", "vision==0.25"])
def test_a_package_comes_in_the_release_for_the_bases_torch(verify, requirement):
    assert verify(f"{requirement}\n", "import vision")["dependencies"] == {"vision": "0.26"}


def test_what_the_base_has_is_not_installed_again(stack, verify):
    metadata = "Name: tables\nVersion: 1.5\n"
    stack.put_in_base({"tables/__init__.py": "", "tables-1.5.dist-info/METADATA": metadata})
    assert verify("tables\n", "import tables")["verdict"] == "compiled"
    assert "tables" not in installed(stack)


def test_a_package_that_cannot_be_had_decides_nothing(verify):
    result = verify("tables==3.0\n", "import tables")
    assert result["verdict"] == "inconclusive"
    assert "No module named 'tables'" in result["error"]


def test_a_case_is_stale_once_the_repository_asks_for_other_packages(stack, verify):
    statement = "import tables, vision, importlib.util; importlib.util.find_spec('unused')"
    verify("tables==1.0\nvision==0.25\n", statement)

    def is_fresh(requirements):
        (stack.repository / "requirements.txt").write_text(PAIR + requirements)
        [record] = stack.records()
        return bool(Judge.of(open_project(stack.repository)).current(record).cases)

    assert is_fresh("tables==1.0\nvision==0.25\n")
    assert is_fresh("Tables >=1  # looser\nvision==0.25\npy-images\n")
    assert not is_fresh("tables==2.0\nvision==0.25\n")
    assert not is_fresh("tables==1.0\nvision==0.27\n")
    assert not is_fresh("vision==0.25\n")
    assert not is_fresh("tables==1.0\nvision==0.25\nunused\n")
