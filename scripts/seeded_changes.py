"""Does a test catch each of twenty changes that would let a fault pass, or blame the wrong thing?

    python scripts/seeded_changes.py [WORD...]

Each change is made to a copy of the source, and one quick test is run on it. That test must pass
without the change and fail with it. Words select the changes whose names have one of them. Exits
with 1 if any change survives, or no longer fits the source.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
_COPIED = ("pinsync", "kernels", "constraints", "tests")
_HARNESS = "kernels/pinsync_kernels/harness"


class Change(NamedTuple):
    name: str
    file: str
    old: str
    new: str
    caught_by: str


CHANGES = (
    Change(
        "judge: one target proves a stack",
        "pinsync/judge/assess.py",
        "self.proofs[BUILT_IN].records.keys() >= set(self._judge.targets)",
        "bool(self.proofs[BUILT_IN].records)",
        "tests/rules/test_proven.py::test_a_stack_is_proven_only_on_every_target",
    ),
    Change(
        "judge: one probe speaks for all",
        "pinsync/judge/assess.py",
        "all(self.proofs[name].records for name in probes)",
        "any(self.proofs[name].records for name in probes)",
        "tests/rules/test_proven.py::test_the_project_proves_a_stack_only_with_every_probe",
    ),
    Change(
        "judge: the other flavour's record counts",
        "pinsync/judge/records.py",
        "if DSL in stack.packages and conditions.cuda != stack.cuda:",
        "if False:",
        "tests/rules/test_evidence.py::test_what_proves_nothing",
    ),
    Change(
        "judge: another version's record counts",
        "pinsync/judge/records.py",
        'found[name] = f"{name} {version} (not {wanted})"',
        "pass",
        "tests/rules/test_evidence.py::test_a_pass_counts_where_the_declarations_admit_it",
    ),
    Change(
        "judge: a record with a gap proves",
        "pinsync/evidence/lookup.py",
        "if record.gaps or not verdicts:",
        "if not verdicts:",
        "tests/rules/test_evidence.py::test_what_proves_nothing",
    ),
    Change(
        "judge: one product speaks for another",
        "pinsync/judge/products.py",
        "return [conditions.product] if conditions.product in wanted else []",
        "return wanted",
        "tests/rules/test_products.py::test_which_records_count",
    ),
    Change(
        "gate: a new failure only warns",
        "pinsync/gate/setbacks.py",
        'is_failure=True, severity="error"',
        'is_failure=True, severity="warning"',
        "tests/gate/test_code.py::test_a_failure_with_no_inputs_is_not_taken_for_the_bases",
    ),
    Change(
        "gate: an old gap hides a newly swallowed error",
        "pinsync/gate/setbacks.py",
        "return _count_caught(entry.after) > _count_caught(entry.before)",
        "return False",
        "tests/gate/test_code.py::test_only_what_is_new_blocks"
        "[False-cut short-swallowing-new-gap-new-gap]",
    ),
    Change(
        "gate: a probe that is deleted with its files is forgiven",
        "pinsync/gate/findings.py",
        "is_blocked or not weakening.can_be_undone",
        "is_blocked",
        "tests/gate/test_floor.py::test_a_probe_whose_files_go_with_a_bump_is_an_error",
    ),
    Change(
        "gate: a new exclusion hides a bump",
        "pinsync/gate/floor.py",
        "exclude=then.exclude if self._new_exclusions() else now.exclude",
        "exclude=now.exclude",
        "tests/gate/test_floor.py::test_an_exclusion_does_not_hide_the_bump",
    ),
    Change(
        "gate: one old finding excuses many",
        "pinsync/gate/novelty.py",
        "earlier.remove(match)",
        "pass",
        "tests/gate/test_only_new.py::test_one_old_finding_accounts_for_only_one",
    ),
    Change(
        "staleness: a changed input leaves a case fresh",
        "pinsync/evidence/staleness.py",
        "return moved | _with_changed_inputs(record, self._checkout)",
        "return moved",
        "tests/evidence/test_stale_cases.py::test_only_the_case_whose_input_changed_is_stale",
    ),
    Change(
        "staleness: a stale case leaves no gap",
        "pinsync/evidence/staleness.py",
        "record.gaps | stale | (",
        "record.gaps | (",
        "tests/evidence/test_older_records.py",
    ),
    Change(
        "staleness: new tests leave no gap",
        "pinsync/evidence/staleness.py",
        "has_other_options or not self._checkout.holds(record.inputs)",
        "has_other_options",
        "tests/evidence/test_selection.py",
    ),
    Change(
        "staleness: a dependency may move",
        "pinsync/evidence/staleness.py",
        "self._moved_packages(record).keys() | self._no_longer_selected(record)",
        "self._no_longer_selected(record)",
        "tests/evidence/test_stale_cases.py::test_a_case_is_stale_once_its_package_is_ruled_out",
    ),
    Change(
        "verdict: a swallowed error leaves no gap",
        f"{_HARNESS}/verdict.py",
        "outcome = replace(outcome, gap=gap)",
        "pass",
        "tests/kernels/test_verdict.py",
    ),
    Change(
        "verdict: a kernel whose launch was refused is proven",
        f"{_HARNESS}/verdict.py",
        "definitions -= _only_refused(events)",
        "pass",
        "tests/kernels/test_verdict.py",
    ),
    Change(
        "verdict: a case that built nothing passes",
        f"{_HARNESS}/verdict.py",
        'return "no kernel was compiled"',
        "return None",
        "tests/kernels/test_verdict.py",
    ),
    Change(
        "verdict: a test's own error hides the failure that it caught",
        f"{_HARNESS}/verdict.py",
        "failure_behind_an_error(events) or _unlaunchable_build(events, target)",
        "_unlaunchable_build(events, target)",
        "tests/kernels/test_verdict.py",
    ),
    Change(
        "verdict: one byte of shared memory too many fits",
        f"{_HARNESS}/limits.py",
        "if launch.shared_bytes <= limit:",
        "if launch.shared_bytes <= limit + 1:",
        "tests/kernels/test_limits.py",
    ),
)


def copy_source(copy: Path) -> None:
    for folder in _COPIED:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", copy)


def run_tests(copy: Path, *tests: str) -> subprocess.CompletedProcess[str]:
    variables = os.environ | {"PYTHONPATH": os.pathsep.join([str(copy), str(copy / "kernels")])}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-m", "pytest", "-q", "-x", *tests]
    return subprocess.run(
        command, cwd=copy, env=variables, capture_output=True, text=True, check=False
    )


def fate_of(change: Change, copy: Path) -> str:
    file = copy / change.file
    source = file.read_text()
    if source.count(change.old) != 1:
        return "does not fit"
    _rewrite(file, source.replace(change.old, change.new))
    code = run_tests(copy, change.caught_by).returncode
    _rewrite(file, source)
    # Any other code is pytest's own trouble, such as a file that does not import.
    return {0: "survived", 1: "caught"}.get(code, "broke the run")


def _rewrite(file: Path, source: str) -> None:
    """Python would trust the old bytecode of a file with the same size and second."""
    file.write_text(source)
    for bytecode in file.parent.glob(f"__pycache__/{file.stem}.*"):
        bytecode.unlink()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    words = parser.parse_args().words
    changes = [each for each in CHANGES if any(word in each.name for word in words)]
    if not changes:
        parser.error("no change has such a name")
    caught = 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        copy_source(copy)
        control = run_tests(copy, *dict.fromkeys(each.caught_by for each in changes))
        if control.returncode:
            sys.exit(f"{control.stdout}{control.stderr}These tests fail with no change made.")
        for change in changes:
            fate = fate_of(change, copy)
            caught += fate == "caught"
            print(f"{fate:14}{change.name}", flush=True)
    print(f"{caught} of {len(changes)} caught")
    return int(caught < len(changes))


if __name__ == "__main__":
    sys.exit(main())
