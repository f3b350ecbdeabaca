"""A change as a whole: what it does to the stacks, and to the cases of the repository's probes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from pinsync.compare.comparison import Comparison
from pinsync.compare.side import Scope, Side
from pinsync.compare.sides import Subject, learn_built_in, own_records, side_of
from pinsync.evidence.model import UNLISTED, CaseResult, Record
from pinsync.gate.base import SETTINGS_FILES, Base
from pinsync.gate.checkout import lend_built_files
from pinsync.gate.floor import counterpart
from pinsync.gate.stacks import StackChange
from pinsync.model.errors import InputError
from pinsync.model.verdicts import PASSES
from pinsync.repository.manifests.kinds import kind_of
from pinsync.repository.project import Project
from pinsync.rules.analysis import Analysis
from pinsync.rules.assessed import AssessedStack

_UNLISTED = frozenset({UNLISTED})


class Change:
    """The working tree against its base. Nothing is run: the sides start from the evidence."""

    def __init__(self, stacks: StackChange, base: Base, globs: Sequence[str] = ()) -> None:
        self.stacks = stacks
        self.base = base
        self.analysis = stacks.after
        self._globs = globs

    @cached_property
    def subject(self) -> Subject:
        """Each stack that the change brings beside the base's nearest, then the code alone."""
        from pinsync.gate.edited_kernels import edited_kernels

        project = self.analysis.project
        whole, own = (Scope(project, self._globs, built_in=each) for each in (True, False))
        wanted = [(old, new, whole) for old, new in self.stacks.moves]
        wanted += [(old, new, own) for old, new in self.stacks.unmoved_roots() if own.runs]
        comparisons: dict[object, Comparison] = {}
        omissions = []
        for old, new, scope in wanted:
            where = f"the stack of {new.install.path}"
            if old is None:
                omissions.append(f"{where} is new")
            elif old.assessment.stack.is_open or new.assessment.stack.is_open:
                omissions.append(f"the versions in {where} are not all known")
            else:
                # Evidence from one machine speaks for the other, so both would read alike.
                key = tuple(each.assessment.stack._replace(machine="").key for each in (old, new))
                if key not in comparisons:
                    after = side_of(self.analysis, scope, new.assessment, new.install)
                    comparisons[key] = Comparison(self._side_before(old, scope), after)
        edited = edited_kernels(project.code, self.base.files)
        return Subject(list(comparisons.values()), list(dict.fromkeys(omissions)), edited)

    @property
    def of_own_probes(self) -> list[Comparison]:
        """The comparisons of the root's stacks, which are those that its probes must prove."""
        if not self.analysis.settings.probes:
            return []
        comparisons = self.subject.comparisons
        return [c for c in comparisons if c.after.install and self.stacks.is_root(c.after.install)]

    @cached_property
    def project_before(self) -> Project:
        """The base's checkout, with today's probes and targets as far as it has their files."""
        old, today = self.base.project, self.analysis.settings
        lend_built_files(self.analysis.project.root, old.root)
        probes = []
        for probe in today.probes:
            earlier = counterpart(probe, old.settings) or probe
            probes.append(
                earlier._replace(name=probe.name, targets=probe.targets, products=probe.products)
            )
        settings = old.settings._replace(
            targets=today.targets, products=today.products, probes=tuple(probes)
        )
        return old._replace(settings=settings)

    def carry_back(self, record: Record, before: Side) -> None:
        """Gives the base the results of a run today whose inputs the change does not touch."""
        if not self._may_install_otherwise:
            self._carry_back(record, before)

    def _carry_back(self, record: Record, before: Side) -> None:
        if not before.is_made_with(record):
            return
        cases = {name: case for name, case in record.cases.items() if self._may_carry(case)}
        with suppress(InputError):
            current = self._analysis_before.judge.current(record._replace(cases=cases))
            # Today's gaps are not the base's, so only a record that holds whole lists its cases.
            holds_whole = bool(cases) and cases == record.cases and not current.gaps
            before.learn(current if holds_whole else current._replace(gaps=_UNLISTED), "own")

    @cached_property
    def _analysis_before(self) -> Analysis:
        return Analysis(self.project_before)

    def _side_before(self, old: AssessedStack, scope: Scope) -> Side:
        # The built-in cases do not depend on the code, so today's evidence speaks for them.
        side = Side(old.assessment, scope, old.install)
        learn_built_in(side)
        if not scope.probes:
            return side
        judge = self._analysis_before.judge
        for record in own_records(judge.assess(side.stack), scope):
            # A probe whose files the base lacks has no result there.
            with suppress(InputError):
                side.recall(record, judge.current(record), "own")
        for record in own_records(old.assessment, scope):
            self._carry_back(record, side)
        return side

    def _may_carry(self, case: CaseResult) -> bool:
        """A fault that the base is wrongly given would pass as old, so doubt keeps it out."""
        if case.verdict in PASSES and not case.gap:
            return True
        has_whole_inputs = bool(case.inputs) and case.stage not in ("timeout", "crash")
        return has_whole_inputs and not self._may_install_otherwise

    @cached_property
    def _may_install_otherwise(self) -> bool:
        changed = self.base.files.paths
        has_new_manifest = any(kind_of(path) not in (None, "doc", "script") for path in changed)
        return has_new_manifest or not changed.isdisjoint(SETTINGS_FILES)
