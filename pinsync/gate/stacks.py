"""The stacks of today against those of the base: whatever has changed needs evidence."""

import shlex
from collections.abc import Iterator
from functools import cached_property

from pinsync.gate.new_uses import BaseCode
from pinsync.judge.assess import Assessment
from pinsync.model.findings import Finding, Severity
from pinsync.model.stack import Stack
from pinsync.repository.discovery import ASIDE
from pinsync.repository.installs import Install
from pinsync.repository.project import Project
from pinsync.rules.evidence import lack_of_proof
from pinsync.rules.judgments import Judged
from pinsync.rules.kernels import root_stacks, unproven_after_bump
from pinsync.rules.stacks import pointing
from pinsync.rules.survey import Survey

_RULE = "unproven-bump"


def survey_since(base: Project, project: Project) -> Survey:
    """A survey in which what the project has lost since the base is the change's doing."""
    if not base.commit:
        return Survey(project, Survey(base))
    return Survey(project, Survey(base), BaseCode(project.root, base.commit).lacks)


class StackChange:
    """What a change does to the stacks that the repository ships."""

    def __init__(self, after: Survey) -> None:
        """`after` comes from `survey_since`."""
        before = after.before or after
        self._base, self._after = before, after
        self._members = after.project.knowledge.members
        judgments = [before.judgments.of(each) for each in before.judgments.leading]
        leading = (Judged(each.install, a) for each in judgments for a in each.assessments)
        self._before = [*before.judgments.shipped, *leading]
        self._old = [each.assessment.stack for each in self._before]
        # Staying on a stack that is known not to work is worse than any lack of proof.
        self.is_way_back = any(
            any(not each.is_sound for each in assessments)
            or (clash and clash.links and not install.is_optional)
            for install, assessments, clash in judgments
        )

    def moves(self) -> Iterator[tuple[Judged | None, Judged]]:
        """Each shipped stack that the base did not have, after the base's nearest one."""
        known = {stack.key for stack in self._old}
        for new in self._after.judgments.shipped:
            if new.assessment.stack.key not in known:
                yield self._nearest(new.assessment.stack), new

    def _nearest(self, stack: Stack) -> Judged | None:
        """One that is gone comes first: a raised floor has not moved down from a range's top."""
        kept = {each.assessment.stack.key for each in self._after.judgments.stacks}

        def distance(old: Judged) -> tuple[bool, int]:
            return old.assessment.stack.key in kept, len(_moves(old.assessment.stack, stack))

        return min(self._before, key=distance, default=None)

    def findings(self) -> Iterator[Finding]:
        for old, (install, assessment) in self.moves():
            yield from self._unproven(install, assessment, old.assessment.stack if old else None)
        yield from self._own_kernels()
        yield from self._subprojects()
        if self._old and not any(
            j.assessments or j.clash for j in self._after.judgments.everything
        ):
            message = f"the base installed {self._old[0].core}, and now no stack is left to judge"
            remedy = "nothing, if the DSL is no longer used; else declare the pair again"
            yield Finding(_RULE, "warning", None, message, remedy)

    def _subprojects(self) -> Iterator[Finding]:
        """One that takes its pair from a framework does not follow the root's, nor its proof."""
        survey = self._after
        for install, assessment in survey.judgments.stacks:
            if install.members or install in survey.judgments.leading or ASIDE.search(install.path):
                continue
            if assessment.stack.key not in self._judged_before:
                for finding in lack_of_proof(survey, install, assessment):
                    message = f"the stack of {install.path} is new, and {finding.message}"
                    remedy = _how_to_prove(survey, install)
                    yield finding._replace(
                        rule=_RULE, severity="warning", message=message, remedy=remedy
                    )

    @cached_property
    def _judged_before(self) -> set[object]:
        """This judges every install of the base, which only a subproject needs."""
        return {each.assessment.stack.key for each in self._base.judgments.stacks}

    def _own_kernels(self) -> Iterator[Finding]:
        for stack in (each.stack for each in root_stacks(self._after)):
            if not any(self._is_same_for_kernels(old, stack) for old in self._old):
                old = self._nearest(stack)
                moves = _moves(old.assessment.stack, stack) if old else {}
                said = ", ".join(moves.values()) or "the stack is new"
                yield from unproven_after_bump(self._after, said)
                return

    def _unproven(
        self, install: Install, assessment: Assessment, nearest: Stack | None
    ) -> Iterator[Finding]:
        stack = assessment.stack
        moves = _moves(nearest, stack) if nearest else {}
        said = ", ".join(moves.values()) or "the stack is new"
        severity: Severity = "warning" if self.is_way_back and assessment.is_sound else "error"
        if not any(self._is_same_for_kernels(old, stack) for old in self._old):
            for finding in lack_of_proof(self._after, install, assessment):
                message = f"{said}, and {finding.message}"
                yield finding._replace(rule=_RULE, severity=severity, message=message)
        moved = [name for name in assessment.untried if name in moves or not nearest]
        unread = [name for name in stack.unread if name in moves and not stack.is_open]
        if (moved or unread) and not assessment.blocking:
            location, related = pointing(install, stack, moved)
            message = f"{said}, and no evidence covers {', '.join(moved + unread)}"
            remedy = f"run `pinsync verify`, and commit {self._after.settings.evidence}"
            is_used = any(self._members[name].cases for name in self._members.keys() & unread)
            yield Finding(
                _RULE, severity if is_used else "warning", location, message, remedy, related
            )

    def _is_same_for_kernels(self, old: Stack, new: Stack) -> bool:
        """Whether they differ only in members that no built-in kernel uses."""
        members = self._members
        moved = _moves(old, new).keys() | (old.packages.keys() - new.packages.keys())
        return not any(name not in members or members[name].cases for name in moved)


def _how_to_prove(survey: Survey, install: Install) -> str:
    """`verify` proves the root of the folder that it is given."""
    folder, evidence = install.path.rpartition("/")[0], survey.settings.evidence
    if not folder or survey.installs[0].path.startswith(f"{folder}/"):
        return "install it, and run `pinsync doctor --verify` in that environment"
    command = shlex.join(["pinsync", "verify", folder, "--evidence", evidence])
    return f"run `{command}`, and commit {evidence}"


def _moves(old: Stack, new: Stack) -> dict[str, str]:
    """What differs, by name and in words."""
    before, after = (
        {**each.packages, **{n: f"({why})" for n, why in each.unread.items()}}
        | {"the CUDA flavour": each.cuda, "the machine": each.machine}
        for each in (old, new)
    )
    return {
        name: f"{name} moved from {before.get(name, 'nothing')} to {after.get(name, 'nothing')}"
        for name in before | after
        # What an unread package brings is unknown, and not gone.
        if before.get(name) != after.get(name) and (name in after or not new.is_open)
    }
