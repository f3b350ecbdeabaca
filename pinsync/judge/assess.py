"""The one judgment of a stack. Every command only words it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, Self

from pinsync.evidence.lookup import Evidence
from pinsync.evidence.model import BUILT_IN, CaseResult, Conditions, Record
from pinsync.judge.freshness import Freshness
from pinsync.judge.kernels import KernelVerdicts, kernel_verdicts
from pinsync.judge.missing_names import Change, MissingName, NameJudge
from pinsync.judge.products import WantedProducts
from pinsync.judge.records import Failure, Proof, RecordMatcher
from pinsync.knowledge.shipped import Knowledge, KnownBad
from pinsync.model.stack import Stack
from pinsync.model.verdicts import Standing
from pinsync.repository.project import Project


class Judge(NamedTuple):
    """Assesses the stacks of one repository. It holds all that a judgment rests on."""

    targets: Sequence[str]
    # Those that somebody has named, as against the default ones.
    named_targets: Collection[str]
    knowledge: Knowledge
    evidence: Evidence
    names: NameJudge
    same_machine: bool
    # The project's own probes.
    probes: Sequence[str]
    # A record of one of those as it stands today: without the cases that have gone stale.
    current: Callable[[Record], Record]
    products: WantedProducts

    @classmethod
    def of(cls, project: Project, change: Change | None = None) -> Self:
        """`change` says what the stacks are moved from, where they are."""
        settings = project.settings
        return cls(
            tuple(dict.fromkeys((*settings.targets, *settings.require))),
            settings.named_targets,
            project.knowledge,
            project.evidence,
            NameJudge(project.code, change or Change()),
            settings.same_machine,
            [probe.name for probe in settings.probes],
            Freshness(project).current,
            WantedProducts.of(settings),
        )

    def assess(self, stack: Stack, same_proofs_as: "Assessment | None" = None) -> "Assessment":
        """`same_proofs_as` is of this stack as another file declares it, and spares the work."""
        return Assessment(stack, self, same_proofs_as)


class Assessment:
    """What is known against a stack, and for it. Evidence is opened only when it is asked about."""

    def __init__(self, stack: Stack, judge: Judge, same_proofs_as: "Assessment | None") -> None:
        self.stack = stack
        self._judge = judge
        self._same_proofs_as = same_proofs_as
        self.matcher = RecordMatcher(
            stack, judge.knowledge, judge.targets, judge.named_targets, judge.same_machine
        )
        entries = judge.knowledge.known_bad(stack.packages, stack.cuda, judge.targets)
        self.faults = [entry for entry in entries if entry.without not in stack.removed]
        # The faults that are errors.
        self.blocking: list[KnownBad] = [e for e in self.faults if e.blocks(judge.named_targets)]

    @cached_property
    def proofs(self) -> dict[str, Proof]:
        """By suite, the built-in one first."""
        if self._same_proofs_as:
            return self._same_proofs_as.proofs
        return {suite: self.proof(suite) for suite in (BUILT_IN, *self._judge.probes)}

    def proof(self, suite: str, *, stale_too: bool = False) -> Proof:
        can_be_stale = suite != BUILT_IN and not stale_too
        records = []
        for record, is_own in self.records():
            if record.conditions.suite == suite:
                records.append((self._judge.current(record) if can_be_stale else record, is_own))
        proof = self.matcher.proof(records)
        for target in list(proof.records):
            if not self._holds_on_every_product(suite, target, records):
                del proof.records[target]
        return proof

    def _holds_on_every_product(
        self, suite: str, target: str, records: Sequence[tuple[Record, bool]]
    ) -> bool:
        """Given that some record proves the target."""
        wanted = self._judge.products.wanted(suite, target)
        if len(wanted) <= 1:
            return True
        for product in wanted:
            of_product = (each for each in records if product in self._products_served(each[0]))
            if target not in self.matcher.proof(of_product).records:
                return False
        return True

    def _products_served(self, record: Record) -> list[str]:
        return self._judge.products.served_by(record.conditions, self._all_conditions)

    @cached_property
    def _all_conditions(self) -> list[Conditions]:
        return [record.conditions for record in self._judge.evidence.about(self.stack)]

    @property
    def failures(self) -> list[Failure]:
        """Those that count against the stack."""
        return [each for proof in self.proofs.values() for each in proof.failures if each.counts]

    @property
    def missing(self) -> list[MissingName]:
        return self._judge.names.missing(self.stack.packages)

    @property
    def lost_names(self) -> list[MissingName]:
        """Those that the stacks of before were not missing."""
        return self._judge.names.lost(self.stack.packages)

    @cached_property
    def blocking_names(self) -> list[MissingName]:
        """Those that keep a member from importing, and those that a move to this stack loses."""
        return self._judge.names.blocking(self.stack.packages)

    @property
    def is_sound(self) -> bool:
        """A name that the repository misses already is its own fault, and not the stack's."""
        return not (self.blocking or self.failures or self.blocking_names)

    @cached_property
    def definitions(self) -> KernelVerdicts:
        """Of the repository's own kernels. A case counts even where its suite has gaps."""
        return kernel_verdicts(self._applicable_records(), own=True)

    @cached_property
    def wheel_definitions(self) -> KernelVerdicts:
        return kernel_verdicts(self._applicable_records(), own=False)

    def _applicable_records(self) -> Iterator[Record]:
        """Those whose conditions hold for the stack, without their stale cases."""
        for record, is_own in self.records():
            suite = record.conditions.suite
            is_in_use = suite == BUILT_IN or suite in self._judge.probes
            if is_in_use and self.matcher.applies(record.conditions, is_own):
                yield record if suite == BUILT_IN else self._judge.current(record)

    @property
    def is_proven(self) -> bool:
        """Whether it is sound, and the built-in suite has passed on every target."""
        return self.is_sound and self.proofs[BUILT_IN].records.keys() >= set(self._judge.targets)

    @property
    def is_proven_by_project(self) -> bool:
        """Whether the project has probes of its own, and each has passed with this stack."""
        probes = self._judge.probes
        return bool(probes) and self.is_sound and all(self.proofs[name].records for name in probes)

    @property
    def is_fully_proven(self) -> bool:
        return self.is_proven and (self.is_proven_by_project or not self._judge.probes)

    @property
    def untried(self) -> list[str]:
        """The members that the proof can do without, and that no passing run had as they are."""
        members, tried = self._judge.knowledge.members, self.proofs[BUILT_IN].tried
        return [
            name
            for name in self.stack.packages
            if name not in tried and not self.matcher.is_essential(members[name])
        ]

    def verdict(self, target: str) -> Standing:
        """`failed` where any kernel is known to fail, else the built-in suite's level."""
        return self.matcher.standing(target, self.proofs[BUILT_IN], self.failures)

    def excuses(self, conditions: Conditions, case: str, result: CaseResult) -> bool:
        """Whether a case that has just failed says nothing against this stack."""
        failure = self.matcher.failure(conditions, case, result)
        return failure is None or not failure.counts

    def records(self) -> Iterator[tuple[Record, bool]]:
        """Those that may speak of the stack, each with whether it is the repository's own."""
        evidence = self._judge.evidence
        for record in evidence.about(self.stack):
            if record.conditions.suite == BUILT_IN or self._products_served(record):
                yield record, evidence.is_own(record)
