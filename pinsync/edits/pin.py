"""Bringing a repository to some pins: those that are asked for, or those that the policy picks."""

from typing import NamedTuple

from pinsync.edits import constraints_file
from pinsync.edits.additions import add
from pinsync.edits.leftovers import Leftover, leftovers
from pinsync.edits.rehearsal import rehearse
from pinsync.edits.splice import Move, splice
from pinsync.edits.transaction import Change, editing, write_all
from pinsync.model.errors import InputError
from pinsync.model.findings import Finding
from pinsync.model.pair import ABSENT, DSL, PAIR, QUACK
from pinsync.model.pins import Pins, refuse_strangers
from pinsync.repository.installs import Install
from pinsync.repository.manifests.model import Declaration
from pinsync.repository.project import Project, open_project
from pinsync.rules.analysis import Analysis
from pinsync.rules.objections import objections
from pinsync.rules.vetting import vetted
from pinsync.rules.wanted import Addition, can_add, wanted_additions, wanted_extras, wanted_versions


class Edit(NamedTuple):
    """The pins that move or are added, and the files that change for it."""

    moves: list[Move]
    changes: list[Change]
    # Where there are any, nothing was changed.
    objections: tuple[Finding, ...] = ()
    additions: tuple[Addition, ...] = ()
    leftovers: tuple[Leftover, ...] = ()
    # The declarations that get the cu13 extra.
    extras: tuple[Declaration, ...] = ()


def plan(analysis: Analysis, pins: Pins | None = None, *, constraints: bool = False) -> Edit:
    """What would change. `constraints` starts the constraints file if there is none yet."""
    project, root = analysis.project, next(iter(analysis.installs), None)
    keeps_file = constraints or project.settings.constraints_file
    if pins and root and QUACK in pins.names and pins.quack == ABSENT and root.named(QUACK):
        raise InputError(f"{QUACK} is declared here, so the pair needs a version of it")
    moves = [Move(*move) for move in wanted_versions(analysis, pins)]
    extras = wanted_extras(analysis, pins)
    changes = splice(project.root, moves, extras)
    if keeps_file:
        versions = pins.versions if pins else {}
        for each in root.members if root else ():
            if version := dict(moves).get(each, each.exact):
                versions.setdefault(each.name, version)
        changes = constraints_file.complete(project, versions, moves, changes)
    additions = [each for each in wanted_additions(analysis, pins) if can_add(project, each)]
    changes = add(project, additions, changes)
    added = [Move(each.beside._replace(name=each.name), each.version) for each in additions]
    if moves or added or extras:
        rehearse(project, moves + added, changes)
    left = tuple(leftovers(moves, changes))
    return Edit(moves, changes, (), tuple(additions), left, tuple(extras))


def _insist_on_something_to_pin(analysis: Analysis, pins: Pins) -> None:
    present = {each.name for each in analysis.project.repository.declarations}
    for _, assessment in analysis.assessed.stacks:
        present.update(assessment.stack.packages, assessment.stack.unread)
    # The pair is typed as a whole, even for a repository that has only half of it.
    if any(_may_bring_the_pair(analysis, install) for install in analysis.installs):
        present.update(PAIR)
    elif not set(PAIR).isdisjoint(pins.names):
        raise InputError(f"no manifest names {DSL} or {QUACK}, so there is nothing to pin")
    if absent := [name for name in pins.packages if name not in present]:
        raise InputError(f"no manifest names or brings {absent[0]}, so there is nothing to pin")


def _may_bring_the_pair(analysis: Analysis, install: Install) -> bool:
    return bool(install.members) or any(map(install.asks_for, analysis.project.knowledge.bringers))


def apply(
    project: Project, pins: Pins | None = None, *, force: bool = False, constraints: bool = False
) -> Edit:
    if pins:
        refuse_strangers(pins, [*project.knowledge.members, *project.knowledge.frameworks])
    with editing(project.root):
        # Minutes of verification may have passed since the files were read.
        analysis = Analysis(reread(project))
        keeps_file = constraints or bool(project.settings.constraints_file)
        if pins and not keeps_file and not project.repository.absent:
            _insist_on_something_to_pin(analysis, pins)
        if pins and not force and (found := objections(analysis, pins, keeps_file=keeps_file)):
            return Edit([], [], tuple(vetted(analysis, found)))
        edit = plan(analysis, pins, constraints=constraints)
        write_all(project.root, edit.changes)
    return edit


def write_pins(project: Project, pins: Pins, *, force: bool = False) -> list[str]:
    """Move every copy of these pins, or none, and return the paths that changed."""
    edit = apply(project, pins, force=force)
    if edit.objections:
        objection = edit.objections[0]
        place = objection.location[:2] if objection.location else ()
        raise InputError(f"{pins} was not pinned: {objection.message}", *place)
    return [change.path for change in edit.changes]


def reread(project: Project, *, everything: bool = False) -> Project:
    """The project with its manifests and its evidence as they are now."""
    return open_project(
        project.root,
        project.settings,
        evidence_path=project.evidence_path,
        everything=everything,
        cache=project.code.tables.cache,
    )
