"""A case depends on the files that it imported or read, and only on those."""

import os

import pytest

from pinsync.evidence.format import dump
from pinsync.evidence.lookup import read_records
from pinsync.evidence.sources import digest_probe
from pinsync.evidence.staleness import current
from pinsync.repository.settings.load import load_settings
from tests.support.checkout import pins

# Stands in for the loader of project probes: each case imports the module of its name.
LOADER = """
import importlib, os
from pinsync_kernels.api import Case, Probe

def load(name, root, function):
    def importing(module):
        return lambda context: os.chdir(root) or importlib.import_module(module).run()

    return Probe(name, [Case(module, importing(module)) for module in ("gemm", "norm")])
"""
FILES = {
    "pinsync.toml": '[probes.own]\nfunction = "probe.py:run"\n',
    "probe.py": "",
    "gemm.py": "import shared, vendor.tiles\ndef run(): open('block.json').read()\n",
    "norm.py": """import contextlib, pathlib, shared
def run():
    pathlib.Path('output.txt').write_text('written here')
    pathlib.Path('output.txt').read_text()
    with contextlib.suppress(OSError):
        open('optional.json')
""",
    "shared.py": "A = 1\n",
    "vendor/tiles.py": "TILE = 64\n",
    "block.json": "32",
}


@pytest.fixture
def own(stack):
    (stack.kernels / "probes" / "project.py").write_text(LOADER)
    (stack.repository / "vendor").mkdir()
    for name, text in FILES.items():
        (stack.repository / name).write_text(text)
    assert rerun(stack) == {"gemm", "norm"}
    return stack


def rerun(stack):
    stack.verify("--probe", "own")
    return {call.split()[1] for call in stack.take_calls()}


def today(stack, record=None):
    [probe] = load_settings(stack.repository).probes
    [record] = [record] if record else stack.records()
    return current(record, stack.repository, probe)


def stale(stack):
    return {gap.removeprefix("own/") for gap in today(stack).gaps}


def test_a_change_makes_just_its_cases_stale_and_verify_runs_just_those(own):
    edits = [
        ("unrelated.py", "B = 1\n", set()),
        ("output.txt", "other", set()),
        ("shared.py", "A = 1\r\n", set()),
        ("vendor/tiles.py", "TILE = 32\n", {"gemm"}),
        ("block.json", "16", {"gemm"}),
        ("optional.json", "{}", {"norm"}),
        ("shared.py", "A = 2\n", {"gemm", "norm"}),
    ]
    for name, text, cases in edits:
        (own.repository / name).write_bytes(text.encode())
        assert stale(own) == cases, name
        if cases or name == "unrelated.py":
            assert rerun(own) == cases, name
            assert stale(own) == set()
    (own.repository / "block.json").unlink()
    assert stale(own) == {"gemm"}


def test_a_crash_is_seen_through_old_bytecode_and_goes_stale_too(own):
    file = own.repository / "vendor" / "tiles.py"
    for text in ("import os; TILE = os.nice(0)", "import os; TILE = os.abort()"):
        file.write_text(text)
        os.utime(file, (0, 0))
        assert rerun(own) == {"gemm"}
    assert today(own).cases["own/gemm"].stage == "crash"
    file.write_text("TILE = 64\n")
    assert not today(own).failures


def test_a_record_of_format_1_goes_by_the_probes_files(own):
    [record], [probe] = own.records(), load_settings(own.repository).probes
    old = record._replace(
        conditions=record.conditions._replace(source=digest_probe(own.repository, probe)),
        cases={name: case._replace(inputs={}) for name, case in record.cases.items()},
    )
    assert today(own, old) == old
    (own.repository / "probe.py").write_text("# changed")
    assert today(own, old)[1:3] == ({}, {"own/gemm", "own/norm"})


def test_a_shard_replaces_the_stale_record_that_it_is_merged_into(own):
    [old] = own.records()
    failed = old.cases["own/gemm"]._replace(verdict="failed")
    own.evidence.write_bytes(dump([old._replace(cases={**old.cases, "own/gemm": failed})]))
    (own.repository / "block.json").write_text("16")
    own.verify("--probe", "own", "--evidence", "shard.json")
    assert own.run("merge", "shard.json").code == 0
    assert own.records() == read_records(own.repository / "shard.json")


def test_check_names_what_has_changed(own):
    (own.repository / "requirements.txt").write_text(pins("4.6.2", "0.6.4"))
    (own.repository / "gemm.py").write_text(FILES["gemm.py"].replace(".read()", ""))
    (own.repository / "optional.json").write_text("{}")
    [finding] = own.run("check", "--target", "sm_100", "--format", "json").json["findings"]
    assert finding["notes"] == ["changed since then: optional.json, run in gemm.py"]
