"""Whenever a case is called fresh, does `verify --fresh` give the same verdict and machine code?

    python scripts/soundness.py REPOSITORY [--edits 200] [--copies N] [options of verify]

The repository needs probes in its settings. It is copied, and not changed. Each edit is made to a
clean copy, and the cases that the evidence still calls fresh are run again. Exits with 1 if any
of them ends differently.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from seeded_edits import KINDS, Edit, Editor

from pinsync.evidence.inputs import has_read
from pinsync.evidence.lookup import read_records
from pinsync.evidence.model import UNLISTED, CaseResult, Record
from pinsync.judge.freshness import Freshness
from pinsync.repository.project import open_project
from pinsync.repository.settings.load import load_settings


class Trial(NamedTuple):
    kind: str
    stale: int
    fresh: int
    rerun: int
    faults: list[str]


def verify(root: Path, cases: Iterable[str], words: Sequence[str]) -> list[Record]:
    with tempfile.TemporaryDirectory() as folder:
        evidence = Path(folder, "evidence.json")
        command = [sys.executable, "-m", "pinsync", "verify", root, "--fresh", *words]
        command += [f"--probe={case}" for case in cases]
        done = subprocess.run([*command, "--evidence", evidence], capture_output=True, text=True)
        if not evidence.exists():
            print(done.stdout[-2000:], done.stderr[-2000:], file=sys.stderr)
        return read_records(evidence)


def ending(case: CaseResult | None) -> object:
    if case is None:
        return "inconclusive"
    builds = sorted((build.definition, build.code) for build in case.builds)
    return case.verdict, case.stage, bool(case.gap), dict(case.code), builds


def listed(record: Record) -> set[str]:
    return {*record.cases, *record.gaps}


def copy_of(repository: Path, folder: Path) -> Path:
    copy = shutil.copytree(
        repository, folder / "copy", symlinks=True, ignore=shutil.ignore_patterns(".git", ".venv")
    )
    subprocess.run(["git", "init", "--quiet"], cwd=copy, check=True)
    return copy


def try_edit(
    options: argparse.Namespace, words: Sequence[str], before: list[Record], number: int
) -> Trial | None:
    kind, seed = options.kinds[number % len(options.kinds)], f"{options.seed}-{number}"
    with tempfile.TemporaryDirectory() as folder:
        root = copy_of(options.repository, Path(folder))
        cases = {name: case for record in before for name, case in record.cases.items()}
        if not (edit := Editor(root, cases, seed).edit(kind)):
            return None
        for path, text in edit.changes.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
        today = list(map(Freshness(open_project(root)).current, before))
        fresh = {name: case for record in today for name, case in record.cases.items()}
        chosen = most_at_risk(fresh, edit, seed)[: options.most_cases]
        faults = differences(today, verify(root, chosen, words), chosen) if chosen else []
    trial = Trial(kind, len(cases) - len(fresh), len(fresh), len(chosen), faults)
    counts = f"{trial.stale} stale, {trial.fresh} fresh, {trial.rerun} run again"
    print(f"{number} {kind}: {edit.what}: {counts}", *faults, sep="\n  UNSOUND: ", flush=True)
    return trial


def most_at_risk(fresh: dict[str, CaseResult], edit: Edit, seed: str) -> list[str]:
    """The case that the edit was aimed at, and then the others that read an edited file."""

    def safety(name: str) -> tuple[bool, bool]:
        return name != edit.case, not any(has_read(fresh[name].inputs, p) for p in edit.changes)

    return sorted(random.Random(seed).sample(sorted(fresh), len(fresh)), key=safety)


def differences(today: list[Record], again: list[Record], chosen: list[str]) -> list[str]:
    faults = []
    rerun = {record.conditions: record for record in again}
    for record in today:
        target, new = record.conditions.target, rerun.get(record.conditions)
        for name in record.cases.keys() & chosen:
            expected, found = ending(record.cases[name]), ending(new and new.cases.get(name))
            if found != expected:
                faults.append(f"{name} on {target} was {expected}, and is {found}")
        if new and UNLISTED not in record.gaps and listed(new) != listed(record):
            faults.append(f"the list of cases differs by {sorted(listed(new) ^ listed(record))}")
    return faults


def parse() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--edits", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the number of the first edit")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--copies", type=int, default=1, help="edits to try at once")
    parser.add_argument(
        "--most-cases", type=int, help="to run again after each edit (default: all)"
    )
    parser.add_argument("--probe", action="append", help="default: all of the repository's own")
    return parser.parse_known_args()


def main() -> int:
    options, words = parse()
    probes = options.probe or [probe.name for probe in load_settings(options.repository).probes]
    with tempfile.TemporaryDirectory() as folder:
        before = verify(copy_of(options.repository, Path(folder)), probes, words) if probes else []
    if not any(case.code for record in before for case in record.cases.values()):
        sys.exit("no probe of this repository builds a kernel")
    numbers = range(options.first, options.first + options.edits)
    with ProcessPoolExecutor(options.copies) as pool:
        trials = list(filter(None, pool.map(partial(try_edit, options, words, before), numbers)))
    summary = {
        "edits": Counter(trial.kind for trial in trials),
        "cases": len({name for record in before for name in record.cases}),
        "stale": sum(trial.stale for trial in trials),
        "fresh": sum(trial.fresh for trial in trials),
        "run_again": sum(trial.rerun for trial in trials),
        "unsound": sum(len(trial.faults) for trial in trials),
    }
    print(json.dumps(summary))
    return 1 if summary["unsound"] else 0


if __name__ == "__main__":
    sys.exit(main())
