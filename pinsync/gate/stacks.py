"""The stacks of today against those of the base: whatever has changed needs evidence."""

import shlex
from collections.abc import Callable, Iterator
from functools import cached_property

from pinsync.evidence.model import BUILT_IN
from pinsync.gate.base import Base
from pinsync.gate.new_uses import BaseCode
from pinsync.judge.assess import Assessment
from pinsync.model.findings import Finding, Severity
from pinsync.model.members import Member
from pinsync.model.pair import DSL
from pinsync.model.stack import Stack
from pinsync.repository.installs import Install
from pinsync.repository.manifests.kinds import ASIDE
from pinsync.repository.project import Project
from pinsync.rules.analysis import Analysis
from pinsync.rules.assessed import AssessedStack
from pinsync.rules.evidence import lack_of_proof
from pinsync.rules.kernels import root_stacks, unproven_after_bump
from pinsync.rules.stacks import pointing

_RULE = "unproven-bump"
_FLAVOUR = "the CUDA flavour"


class StackChange:
    """What a change does to the stacks that the repository ships."""

    def __init__(self, project: Project, base: Base) -> None:
        self.before = before = Analysis(base.with_old_manifests(project))
        # In this analysis, a name that the project has lost since the base is the change's doing.
        self.after = Analysis(project, before, BaseCode(base.files).lacks)
        self._members = project.knowledge.members
        self._old_installs = [before.assessed.of(each) for each in before.assessed.leading]
        self._old_stacks = list(before.assessed.shipped)
        for install, assessments, _ in self._old_installs:
            self._old_stacks += (AssessedStack(install, assessment) for assessment in assessments)

    @cached_property
    def moves(self) -> list[tuple[AssessedStack | None, AssessedStack]]:
        """Each shipped stack that the base did not have, after the base's nearest one."""
        shipped = self.after.assessed.shipped
        return [(self._nearest(new), new) for new in shipped if not self._same_at_base(new)]

    def unmoved_roots(self) -> Iterator[tuple[AssessedStack, AssessedStack]]:
        """The root's stacks that the base had too, each after the base's.

        An extra that leaves the compilers as they are would only repeat each case, so it is
        passed over unless `require` demands the proof of every stack.
        """
        roots = [each for each in self.after.assessed.shipped if self.is_root(each.install)]
        if not roots:
            roots = [AssessedStack(self.after.installs[0], a) for a in root_stacks(self.after)]
        seen = set()
        for new in roots:
            compilers = self._compilers_of(new.assessment.stack)
            is_repeat = compilers in seen and not self.after.settings.require
            if not is_repeat and (old := self._same_at_base(new)):
                seen.add(compilers)
                yield old, new

    def _compilers_of(self, stack: Stack) -> object:
        """The releases that build the repository's kernels."""
        used = sorted({kernel.compiler for kernel in self.after.project.code.kernels})
        return stack.core, stack.cuda, *map(stack.packages.get, used)

    def is_root(self, install: Install) -> bool:
        return install.path == self.after.installs[0].path

    @cached_property
    def is_way_back(self) -> bool:
        """Staying on a stack that is known not to work is worse than any lack of proof."""
        for install, assessments, clash in self._old_installs:
            cannot_be_installed = clash and clash.links and not install.is_optional
            if cannot_be_installed or not all(each.is_sound for each in assessments):
                return True
        return False

    @property
    def brings_a_broken_stack(self) -> bool:
        """Another file may have had it, and its finding, at the base."""
        for old, new in self.moves:
            if _is_broken(new.assessment) and not (old and _is_broken(old.assessment)):
                return True
        return False

    def findings(self) -> Iterator[Finding]:
        for old, new in self.moves:
            yield from self._unproven(new, old.assessment.stack if old else None)
        yield from self._own_kernels()
        yield from self._subprojects()
        has_a_stack = any(each.assessments or each.clash for each in self.after.assessed.installs)
        if self._old_stacks and not has_a_stack:
            core = self._old_stacks[0].assessment.stack.core
            message = f"the base installed {core}, and now no stack is left to judge"
            remedy = "nothing, if no kernel is built any more; else declare its compiler again"
            yield Finding(_RULE, "warning", None, message, remedy)

    def _precedents(self, new: AssessedStack) -> list[AssessedStack]:
        """What only a nightly file or an image had is no precedent for the root."""
        if not (self.is_root(new.install) and self.before.installs):
            return self._old_stacks
        side_tracks = set(self.before.tracks[1:])
        root = self.before.installs[0].path
        return [
            o for o in self._old_stacks if o.install.path == root or o.install not in side_tracks
        ]

    def _same_at_base(self, new: AssessedStack) -> AssessedStack | None:
        key = new.assessment.stack.key
        return next((o for o in self._precedents(new) if o.assessment.stack.key == key), None)

    def _nearest(self, new: AssessedStack) -> AssessedStack | None:
        """One that is gone comes first: a raised floor has not moved down from a range's top."""
        kept = {each.assessment.stack.key for each in self.after.assessed.stacks}

        def distance(old: AssessedStack) -> tuple[bool, int]:
            stack = old.assessment.stack
            return stack.key in kept, len(_moves(stack, new.assessment.stack))

        return min(self._precedents(new), key=distance, default=None)

    def _subprojects(self) -> Iterator[Finding]:
        """One that takes its pair from a framework does not follow the root's, nor its proof."""
        analysis = self.after
        for install, assessment in analysis.assessed.stacks:
            is_shipped = install in analysis.assessed.leading
            is_a_test_or_example = ASIDE.search(install.path)
            if install.members or is_shipped or is_a_test_or_example:
                continue
            if assessment.stack.key not in self._judged_before:
                for finding in lack_of_proof(analysis, install, assessment):
                    message = f"the stack of {install.path} is new, and {finding.message}"
                    remedy = _how_to_prove(analysis, install)
                    yield finding._replace(
                        rule=_RULE, severity="warning", message=message, remedy=remedy
                    )

    @cached_property
    def _judged_before(self) -> set[object]:
        """This judges every install of the base, which only a subproject needs."""
        return {each.assessment.stack.key for each in self.before.assessed.stacks}

    def _own_kernels(self) -> Iterator[Finding]:
        for assessment in root_stacks(self.after):
            new = AssessedStack(self.after.installs[0], assessment)
            if self._needs_proof(new, self._is_used_by_own_kernels):
                old = self._nearest(new)
                moves = _moves(old.assessment.stack, assessment.stack) if old else {}
                yield from unproven_after_bump(self.after, moves, _in_words(moves))
                return

    def _unproven(self, new: AssessedStack, nearest: Stack | None) -> Iterator[Finding]:
        install, assessment = new
        stack = assessment.stack
        moves = _moves(nearest, stack) if nearest else {}
        said = _in_words(moves)
        severity: Severity = "warning" if self.is_way_back and assessment.is_sound else "error"
        for finding in lack_of_proof(self.after, install, assessment):
            uses = self._is_used_by_own_kernels if finding.probe else _is_used_by_built_in_kernels
            if self._needs_proof(new, uses):
                message = f"{said}, and {finding.message}"
                yield finding._replace(rule=_RULE, severity=severity, message=message)
        yield from self._untried_members(new, moves if nearest else None, severity)

    def _untried_members(
        self, new: AssessedStack, moves: dict[str, str] | None, severity: Severity
    ) -> Iterator[Finding]:
        """Those that moved, and that the proof does not need. No `moves`: the base had no stack."""
        install, assessment = new
        stack, is_first = assessment.stack, moves is None
        moves = moves or {}
        moved = [name for name in assessment.untried if name in moves or is_first]
        unread = [name for name in stack.unread if name in moves and not stack.is_open]
        if (moved or unread) and not assessment.blocking:
            location, related = pointing(install, stack, moved)
            message = f"{_in_words(moves)}, and no evidence covers {', '.join(moved + unread)}"
            # The base interpreter supplies torch, so only another interpreter can try a new one.
            from_base = [name for name in moved if self._members[name].from_base]
            option = " --online" if self.after.settings.online else ""
            command = f"`pinsync verify{option}`"
            if from_base:
                command = (
                    f"`pinsync verify --python PATH` with a Python that has this {from_base[0]}"
                )
            remedy = f"run {command}, and commit {self.after.settings.evidence}"
            is_used = any(self._members[name].cases for name in self._members.keys() & unread)
            yield Finding(
                _RULE, severity if is_used else "warning", location, message, remedy, related
            )

    def _needs_proof(
        self, new: AssessedStack, is_used: Callable[[Member, Assessment], bool]
    ) -> bool:
        """It needs none if an old stack differs from it only in members that are not used."""
        stack = new.assessment.stack
        for old in (each.assessment.stack for each in self._precedents(new)):
            moved = _moves(old, stack).keys() | (old.packages.keys() - stack.packages.keys())
            members = [self._members.get(name) for name in moved]
            if all(member and not is_used(member, new.assessment) for member in members):
                return False
        return True

    def _is_used_by_own_kernels(self, member: Member, assessment: Assessment) -> bool:
        if _is_used_by_built_in_kernels(member, assessment):
            return True
        return any(kernel.compiler == member.name for kernel in self.after.project.code.kernels)


def _is_used_by_built_in_kernels(member: Member, assessment: Assessment) -> bool:
    has_left = member.name not in assessment.stack.packages
    return assessment.matcher.is_essential(member) or (has_left and bool(member.cases))


def _is_broken(assessment: Assessment) -> bool:
    """By what is known of the releases themselves, whatever the repository's code does."""
    failures = (each for each in assessment.failures if each.conditions.suite == BUILT_IN)
    return bool(assessment.blocking) or any(failures)


def _in_words(moves: dict[str, str]) -> str:
    return ", ".join(moves.values()) or "the stack is new"


def _how_to_prove(analysis: Analysis, install: Install) -> str:
    """`verify` proves the root of the folder that it is given."""
    folder, evidence = install.path.rpartition("/")[0], analysis.settings.evidence
    if not folder or analysis.installs[0].path.startswith(f"{folder}/"):
        return "install it, and run `pinsync doctor --verify` in that environment"
    command = shlex.join(["pinsync", "verify", folder, "--evidence", evidence])
    return f"run `{command}`, and commit {evidence}"


def _moves(old: Stack, new: Stack) -> dict[str, str]:
    """What differs, by name and in words."""
    before, after = _parts(old), _parts(new)
    if DSL not in old.packages or DSL not in new.packages:
        # Only the DSL comes in flavours.
        del before[_FLAVOUR], after[_FLAVOUR]
    moves = {}
    for name in before | after:
        was, now = before.get(name, "nothing"), after.get(name, "nothing")
        # What an unread package brings is unknown, and not gone.
        may_still_be_there = name not in after and new.is_open
        if was != now and not may_still_be_there:
            moves[name] = f"{name} moved from {was} to {now}"
    return moves


def _parts(stack: Stack) -> dict[str, str]:
    unread = {name: f"({why})" for name, why in stack.unread.items()}
    return {**stack.packages, **unread, _FLAVOUR: stack.cuda, "the machine": stack.machine}
