"""Bringing a repository to a pair: the one that is asked for, or the one that the policy picks."""

from typing import NamedTuple

from packaging.version import Version

from pinsync.edits import constraints_file
from pinsync.edits.additions import add, can_add
from pinsync.edits.leftovers import Leftover, leftovers
from pinsync.edits.objections import objections
from pinsync.edits.rehearsal import rehearse
from pinsync.edits.splice import Move, splice
from pinsync.edits.transaction import Change, editing, write_all
from pinsync.model.errors import InputError
from pinsync.model.findings import Finding
from pinsync.model.pair import ABSENT, DSL, QUACK
from pinsync.model.pins import Pins
from pinsync.repository.project import Project, open_project
from pinsync.rules.survey import Survey
from pinsync.rules.wanted import Addition, wanted_additions, wanted_versions


class Edit(NamedTuple):
    """The pins that move or are added, and the files that change for it."""

    moves: list[Move]
    changes: list[Change]
    # Where there are any, nothing was changed.
    objections: tuple[Finding, ...] = ()
    additions: tuple[Addition, ...] = ()
    leftovers: tuple[Leftover, ...] = ()


def plan(survey: Survey, pair: Pins | None = None, *, constraints: bool = False) -> Edit:
    """What would change. `constraints` starts the constraints file if there is none yet."""
    project, root = survey.project, next(iter(survey.installs), None)
    keeps_file = constraints or project.settings.constraints_file
    if pair and not root and not keeps_file:
        raise InputError(f"no manifest names {DSL} or {QUACK}, so there is nothing to pin")
    if pair and pair.quack == ABSENT and root and root.named(QUACK):
        raise InputError(f"{QUACK} is declared here, so the pair needs a version of it")
    moves = [Move(*move) for move in wanted_versions(survey, pair)]
    changes = splice(project.root, moves)
    if keeps_file:
        versions = {n: Version(v) for n, v in pair.packages.items()} if pair else {}
        for each in root.members if root else ():
            if version := dict(moves).get(each, each.exact):
                versions.setdefault(each.name, version)
        changes = constraints_file.complete(project, versions, moves, changes)
    additions = [each for each in wanted_additions(survey, pair) if can_add(project, each)]
    changes = add(project, additions, changes)
    added = [Move(each.beside._replace(name=each.name), each.version) for each in additions]
    if moves or added:
        rehearse(project, moves + added, changes)
    return Edit(moves, changes, (), tuple(additions), tuple(leftovers(moves, changes)))


def apply(
    project: Project, pair: Pins | None = None, *, force: bool = False, constraints: bool = False
) -> Edit:
    with editing(project.root):
        # Minutes of verification may have passed since the files were read.
        survey = Survey(reread(project))
        keeps_file = constraints or bool(project.settings.constraints_file)
        if pair and not force and (found := objections(survey, pair, keeps_file=keeps_file)):
            return Edit([], [], tuple(found))
        edit = plan(survey, pair, constraints=constraints)
        write_all(project.root, edit.changes)
    return edit


def pin_pair(project: Project, pair: Pins, *, force: bool = False) -> list[str]:
    """Move every copy of both pins, or none, and return the paths that changed."""
    edit = apply(project, pair, force=force)
    if edit.objections:
        objection = edit.objections[0]
        place = objection.location[:2] if objection.location else ()
        raise InputError(f"{pair} was not pinned: {objection.message}", *place)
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
