"""What records prove for one stack: each counts only where its conditions hold."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from packaging.version import Version

from pinsync.evidence.lookup import proof_level
from pinsync.evidence.model import BUILT_IN, CaseResult, Conditions, Record
from pinsync.knowledge.shipped import Knowledge, KnownBad
from pinsync.model.members import Member
from pinsync.model.pair import DSL, QUACK
from pinsync.model.stack import Stack
from pinsync.model.verdicts import Standing, rank

# Differences between a record and a stack go by a package's name, or by one of these.
_FLAVOUR, _MACHINE = "cuda", "machine"
# The name of a case that no member owns.
_ANY_CASE = ""


class Failure(NamedTuple):
    """A failed case, and whether it counts against the stack."""

    conditions: Conditions
    case: str
    result: CaseResult
    # Why it may not touch this repository; empty where it does.
    doubt: str
    explanation: KnownBad | None

    @property
    def counts(self) -> bool:
        return not self.doubt


class Proof(NamedTuple):
    """What one suite's records say."""

    # By target, the record that goes furthest.
    records: dict[str, Record]
    failures: list[Failure]
    # Records that do not count, each with how it differs from the stack.
    others: list[tuple[Record, str]]
    # The members that were installed at the stack's versions in some record that passed.
    tried: set[str]

    def level(self, target: str) -> Standing:
        return proof_level(self.records[target]) if target in self.records else "unknown"

    def near_misses(self, targets: Collection[str]) -> list[str]:
        """How the records that passed on these targets differ from the stack."""
        misses = []
        for record, difference in self.others:
            has_passed = proof_level(record) != "unknown" and not record.failures
            if has_passed and record.conditions.target in targets and difference not in misses:
                misses.append(difference)
        return misses


class RecordMatcher(NamedTuple):
    """Tells which records, and which of their cases, speak for one stack."""

    stack: Stack
    knowledge: Knowledge
    targets: Collection[str]
    named_targets: Collection[str]
    same_machine: bool

    def proof(self, records: Iterable[tuple[Record, bool]]) -> Proof:
        """Each record comes with whether it is the repository's own."""
        proof = Proof({}, [], [], set())
        for record, is_own in records:
            conditions, target = record.conditions, record.conditions.target
            if target not in self.targets:
                continue
            if self._is_of_one_compiler_alone(conditions):
                self._add_lone_compiler(record, proof)
                continue
            differences = self._differences(conditions, is_own)
            failures = self._failures(record, differences)
            proof.failures.extend(failures)
            if objections := self._objections(conditions, differences):
                proof.others.append((record, " and ".join(objections)))
                continue
            level = proof_level(record)
            if level == "unknown" or any(each.counts for each in failures):
                continue
            proof.tried.update(self._tried(conditions, differences))
            if rank(level) > rank(proof.level(target)):
                proof.records[target] = record
        return proof

    def standing(self, target: str, proof: Proof, failures: Iterable[Failure]) -> Standing:
        """`failed` where any kernel is known to fail, else how far the proof goes."""
        stack = self.stack
        has_measured_fault = any(
            entry.measured and entry.without not in stack.removed
            for entry in self.knowledge.known_bad(stack.packages, stack.cuda, [target])
        )
        has_failure = any(each.conditions.target == target and each.counts for each in failures)
        return "failed" if has_measured_fault or has_failure else proof.level(target)

    def applies(self, conditions: Conditions, is_own: bool) -> bool:
        """Whether a pass under these conditions would count for the stack."""
        if conditions.target not in self.targets or self._is_of_one_compiler_alone(conditions):
            return False
        return not self._objections(conditions, self._differences(conditions, is_own))

    def narrowed(self, record: Record, is_own: bool) -> Record:
        """The record with only the cases that speak for the stack. The others become gaps."""
        conditions = record.conditions
        differences = self._differences(conditions, is_own)
        cases = {
            case: result
            for case, result in record.cases.items()
            if self._speaks_for_stack(case, conditions, differences)
        }
        return Record(conditions, cases, record.gaps | record.cases.keys() - cases.keys())

    def failure(self, conditions: Conditions, case: str, result: CaseResult) -> Failure | None:
        """What a failed case means for the stack. None if it is of no interest."""
        if QUACK in conditions.versions and QUACK not in self.stack.packages:
            return None  # Importing QuACK patches the DSL, so any case may have failed by it.
        versions, cuda, target = conditions.versions, conditions.cuda, conditions.target
        entries = self.knowledge.entries
        entry = next((e for e in entries if e.explains(versions, cuda, target, case)), None)
        doubt = self._doubt(conditions, case)
        if doubt and (entry or self._fails_as_a_whole(conditions, case)):
            return None  # The fault is known, and its release is not installed here.
        if entry and not entry.blocks(self.named_targets):
            doubt = f"{target} is not named as a target"
        return Failure(conditions, case, result, doubt, entry)

    def is_essential(self, member: Member) -> bool:
        """Whether the built-in proof needs the stack's own release of this member.

        Beside the DSL another compiler is not: the DSL's kernels are built without it.
        """
        if member.compiler:
            return member.name in self.stack.core.names
        return bool(member.cases)

    def _is_of_one_compiler_alone(self, conditions: Conditions) -> bool:
        """Whether the record lacks a compiler of the stack's core, and so cannot prove it."""
        versions = conditions.versions
        leading = [DSL] if DSL in self.stack.packages else self.stack.core.names
        return any(name not in versions for name in leading)

    def _add_lone_compiler(self, record: Record, proof: Proof) -> None:
        """Its failures count, and its pass shows that the release was tried."""
        conditions = record.conditions
        for name, version in conditions.packages:
            if self._unmet_requirement(name, version, is_own=False):
                return
        proof.failures.extend(self._failures(record, ()))
        if not record.failures and proof_level(record) != "unknown":
            proof.tried.update(self._tried(conditions, ()))

    def _fails_as_a_whole(self, conditions: Conditions, case: str) -> bool:
        """Whether a member did not import, or has a known fault that is not of a few kernels."""
        known = self.knowledge.known_bad(conditions.versions, conditions.cuda, [conditions.target])
        return case.startswith("import/") or any(not entry.cases for entry in known)

    def _failures(self, record: Record, differences: Collection[str]) -> list[Failure]:
        conditions = record.conditions
        # Most records differ in something that every case needs, and are never opened.
        if not self._speaks_for_stack(_ANY_CASE, conditions, differences):
            return []
        failures = []
        for case, result in record.failures.items():
            is_relevant = self._speaks_for_stack(case, conditions, differences)
            if is_relevant and (failure := self.failure(conditions, case, result)):
                failures.append(failure)
        return failures

    def _doubt(self, conditions: Conditions, case: str) -> str:
        """Why a built-in case's failure may be none of this stack's."""
        members = self.knowledge.members.values() if conditions.suite == BUILT_IN else ()
        name = next((member.name for member in members if member.owns(case)), None)
        if name is None:
            return ""
        tried, ours = conditions.versions.get(name), self.stack.packages.get(name)
        if ours is None:
            return f"it needs {name}, which is not installed here"
        if tried and Version(tried) < Version(ours):
            return f"it was with {name} {tried}, and an installer would pick {ours}"
        return ""

    def _objections(self, conditions: Conditions, differences: dict[str, str]) -> list[str]:
        """The differences that keep a record from proving the stack."""
        objections = []
        for name, description in differences.items():
            member = self._built_in_member(name, conditions)
            if member is None or self.is_essential(member):
                objections.append(description)
        return objections

    def _speaks_for_stack(
        self, case: str, conditions: Conditions, differences: Collection[str]
    ) -> bool:
        """Whether no difference could have changed how this case ended."""
        for name in differences:
            member = self._built_in_member(name, conditions)
            may_depend_on_it = member is None or member.is_in_every_case or member.owns(case)
            if may_depend_on_it:
                return False
        return True

    def _built_in_member(self, name: str, conditions: Conditions) -> Member | None:
        """None where nobody knows which cases depend on it, so that all must be taken to."""
        return self.knowledge.members.get(name) if conditions.suite == BUILT_IN else None

    def _tried(self, conditions: Conditions, differences: Collection[str]) -> set[str]:
        tried = {name for name in conditions.versions if name not in differences}
        for name, version in self.stack.packages.items():
            is_base_alike = conditions.torch.partition("+")[0] == version.partition("+")[0]
            if self.knowledge.members[name].from_base and is_base_alike:
                tried.add(name)
        return tried

    def _differences(self, conditions: Conditions, is_own: bool) -> dict[str, str]:
        """How a record's conditions differ from the stack, in words."""
        stack, found = self.stack, {}
        if DSL in stack.packages and conditions.cuda != stack.cuda:
            found[_FLAVOUR] = f"{conditions.cuda} (not {stack.cuda})"
        if self.same_machine and conditions.machine != stack.machine:
            machine = conditions.machine or "an unknown machine"
            found[_MACHINE] = f"{machine} (not {stack.machine})"
        for name, version in conditions.packages:
            if wanted := self._unmet_requirement(name, version, is_own):
                found[name] = f"{name} {version} (not {wanted})"
        if conditions.suite == BUILT_IN:
            for name in stack.packages.keys() - conditions.versions.keys():
                member = self.knowledge.members[name]
                if self.is_essential(member) and not member.is_in_every_case:
                    found[name] = f"no {name}"
        return found

    def _unmet_requirement(self, name: str, version: str, is_own: bool) -> str:
        """What the stack has of a package, if the version that a record has is not that."""
        ours, allowed = self.stack.packages.get(name), self.stack.ranges.get(name)
        is_no_member = name not in self.knowledge.members
        # The repository's own run knew all its dependencies, and a forecast knows only some.
        if allowed is not None and (is_own or is_no_member):
            return "" if allowed.contains(version, prereleases=True) else str(allowed)
        is_same = ours is None or version == ours or Version(version) == Version(ours)
        return "" if is_same else f"=={ours}"
