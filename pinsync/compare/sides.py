"""Which stacks are compared, each with what the evidence holds of it."""

from collections.abc import Iterable
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from pinsync.compare.comparison import Comparison
from pinsync.compare.side import Scope, Side
from pinsync.evidence.model import BUILT_IN
from pinsync.judge.assess import Assessment
from pinsync.model.errors import InputError
from pinsync.model.findings import Location
from pinsync.model.pair import ABSENT, DEFAULT_CUDA, FA4, TVM_FFI
from pinsync.model.pins import Pins
from pinsync.model.stack import Stack
from pinsync.repository.installs import Install
from pinsync.repository.manifests.model import Declaration
from pinsync.rules.judgments import Judged
from pinsync.rules.survey import Survey
from pinsync.stacks.manifests import forecast


class Subject(NamedTuple):
    """The comparisons that a command makes, and what it cannot compare."""

    comparisons: list[Comparison]
    # The stacks that have no counterpart, or whose versions are not known.
    omissions: list[str]


def of_change(
    survey: Survey, scope: Scope, moves: Iterable[tuple[Judged | None, Judged]]
) -> Subject:
    """Each stack that a change brings, beside the base's nearest one."""
    comparisons: dict[object, Comparison] = {}
    omissions = []
    for old, new in moves:
        where = f"the stack of {new.install.path}"
        if old is None:
            omissions.append(f"{where} is new")
        elif old.assessment.stack.is_open or new.assessment.stack.is_open:
            omissions.append(f"the versions in {where} are not all known")
        else:
            sides = [_side(survey, scope, each.assessment, each.install) for each in (old, new)]
            # Evidence from one machine speaks for the other, so both would read alike.
            key = tuple(side.stack._replace(machine="").key for side in sides)
            comparisons.setdefault(key, Comparison(*sides))
    return Subject(list(comparisons.values()), list(dict.fromkeys(omissions)))


def of_pairs(survey: Survey, scope: Scope, before: Pins | None, after: Pins) -> Subject:
    """One comparison for each CUDA flavour. With no `before`, the repository's stack is that."""
    if before:
        olds = [_side(survey, scope, each, None) for each in _with_pair(survey, before)]
    else:
        shipped = (each for each in survey.judgments.shipped if not each.assessment.stack.is_open)
        olds = [_side(survey, scope, each.assessment, each.install) for each in shipped]
    if not olds:
        raise InputError("the repository has no stack to compare with; give --pair twice")
    news = _with_pair(survey, after)
    comparisons = []
    for cuda in dict.fromkeys(each.stack.cuda for each in news):
        old = next((each for each in olds if each.stack.cuda == cuda), olds[0])
        new = next(each for each in news if each.stack.cuda == cuda)
        comparisons.append(Comparison(old, _side(survey, scope, new, None)))
    return Subject(comparisons, [])


def _side(survey: Survey, scope: Scope, assessment: Assessment, install: Install | None) -> Side:
    side = Side(assessment, scope, install)
    wanted = set(scope.runs)
    for record, is_own in assessment.records():
        suite = record.conditions.suite
        if (suite, record.conditions.target) in wanted:
            current = record if suite == BUILT_IN else survey.judge.current(record)
            side.learn(assessment.matcher.narrowed(current, is_own), "own" if is_own else "shipped")
    return side


def _with_pair(survey: Survey, pair: Pins) -> list[Assessment]:
    """What the repository would get with a pair; else the pair with what `verify` adds to it."""
    if survey.installs and (found := survey.judgments.assessments(survey.installs[0], pair)):
        return found
    shipped = (each.assessment.stack.cuda for each in survey.judgments.shipped)
    flavours = survey.settings.cuda or tuple(dict.fromkeys(shipped)) or (DEFAULT_CUDA,)
    wanted = {name: f"=={version}" for name, version in pair.packages.items()} | {TVM_FFI: ""}
    wanted |= {} if pair.quack == ABSENT else {FA4: ""}
    place = Location("--pair", 1)
    install = Install(
        place.path, "", tuple(Declaration(n, SpecifierSet(s), place) for n, s in wanted.items())
    )
    settings = survey.settings._replace(cuda=flavours, policy="exact")
    stacks = forecast(install, survey.project.knowledge, settings).stacks
    # For a pair that cannot be installed, the resolver has the words.
    stacks = stacks or [Stack(pair.packages, cuda) for cuda in flavours]
    return [survey.judge.assess(stack) for stack in stacks]
