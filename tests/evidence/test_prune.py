import pytest

from pinsync.evidence.format import SIZE_LIMIT, dump
from pinsync.evidence.lookup import read_records
from pinsync.evidence.model import CaseResult, Conditions, Record
from pinsync.model.pins import Pins
from tests.support.checkout import pins

EVIDENCE = "constraints/evidence.json"
SETTINGS = {"pinsync.toml": "targets = ['sm_100']\nprobes.own.function = 'p.py:go'", "p.py": ""}


def record(pair, suite="built-in", target="sm_100", cuda="cu13", **others):
    packages = Pins.parse(pair).packages | {n.replace("_", "-"): v for n, v in others.items()}
    conditions = Conditions(tuple(sorted(packages.items())), cuda, suite, target, "3.12", "2", "0")
    return Record(conditions, {f"{suite}/a": CaseResult("compiled")})


def test_only_records_that_nothing_can_get_any_more_are_removed(cli, tree):
    kept = [
        record("4.8.0,0.6.5"),
        record("4.8.0,0.6.5", "own", apache_tvm_ffi="0.1.12"),
        record("4.8.0,0.6.5", target="sm_80"),
        record("4.6.2,0.6.4"),
    ]
    removed = [
        record("4.7.0,0.6.5"),
        record("4.8.0,0.6.5", "deleted"),
        record("4.8.0,0.6.5", cuda="cu12"),
        record("4.8.0"),
    ]
    manifests = {
        "requirements.txt": pins("4.8.0", "0.6.5"),
        "legacy/requirements.txt": pins("4.6.2", "0.6.4"),
    }
    root = tree(SETTINGS | manifests | {EVIDENCE: dump(kept + removed)})
    assert "would remove 4 records, and kept 4" in cli("prune", root, "--dry-run").out
    assert (root / EVIDENCE).read_bytes() == dump(kept + removed)
    run = cli("prune", root, "--format", "json")
    assert (run.code, run.json["kept"], len(run.json["removed"])) == (0, 4, 4)
    assert (root / EVIDENCE).read_bytes() == dump(kept)


@pytest.mark.parametrize(
    "requirements",
    [
        "nvidia-cutlass-dsl[cu13]>=4.7\nquack-kernels==0.6.5\n",
        "nvidia-cutlass-dsl[cu13]==4.7.1\nquack-kernels @ git+https://example.com/quack\n",
        pins("4.8.0", "0.6.4"),
        "numpy\n",
    ],
)
def test_nothing_is_removed_on_a_guess(cli, tree, requirements):
    stored = [record("4.7.1,0.6.5")]
    root = tree({"requirements.txt": requirements, EVIDENCE: dump(stored)})
    assert "Traceback" not in cli("prune", root).err
    assert read_records(root / EVIDENCE) == stored


@pytest.mark.parametrize("command", ["check", "matrix", "prune"])
def test_an_oversized_file_gets_one_line(cli, tree, command):
    root = tree({"requirements.txt": pins("4.8.0", "0.6.5"), EVIDENCE: dump([])})
    with (root / EVIDENCE).open("ab") as file:
        file.truncate(SIZE_LIMIT * 100)
    run = cli(command, root)
    [line] = run.err.splitlines()
    assert (run.code, run.out) == (2, "")
    assert "evidence.json: this evidence is larger than the limit of 64 MiB" in line
