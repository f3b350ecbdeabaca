"""Which stacks are compared, each with what the evidence holds of it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from pinsync.compare.comparison import Comparison
from pinsync.compare.side import Run, Scope, Side
from pinsync.evidence.model import BUILT_IN, Record
from pinsync.judge.assess import Assessment
from pinsync.model.errors import InputError
from pinsync.model.findings import Location
from pinsync.model.pair import ABSENT, DEFAULT_CUDA, DSL, FA4, TVM_FFI
from pinsync.model.pins import Pins, refuse_strangers
from pinsync.model.stack import Stack
from pinsync.repository.code.model import Kernel
from pinsync.repository.installs import Install
from pinsync.repository.manifests.model import Declaration
from pinsync.rules.analysis import Analysis
from pinsync.stacks.manifests import forecast


class Subject(NamedTuple):
    """The comparisons that a command makes, and what it cannot compare."""

    comparisons: list[Comparison]
    # The stacks that have no counterpart, or whose versions are not known.
    omissions: list[str]
    # For a change: the kernels whose own source it adds or edits.
    edited: Sequence[Kernel] = ()


def of_pairs(analysis: Analysis, scope: Scope, before: Pins | None, after: Pins) -> Subject:
    """One comparison for each CUDA flavour. With no `before`, the repository's stack is that."""
    if before:
        olds = [
            side_of(analysis, scope, each, None, before) for each in _with_pair(analysis, before)
        ]
    else:
        shipped = (each for each in analysis.assessed.shipped if not each.assessment.stack.is_open)
        olds = [side_of(analysis, scope, each.assessment, each.install) for each in shipped]
    if not olds:
        raise InputError("the repository has no stack to compare with; give --pair twice")
    news = _with_pair(analysis, after)
    comparisons = []
    for cuda in dict.fromkeys(each.stack.cuda for each in news):
        old = next((each for each in olds if each.stack.cuda == cuda), olds[0])
        new = next(each for each in news if each.stack.cuda == cuda)
        comparisons.append(Comparison(old, side_of(analysis, scope, new, None, after)))
    return Subject(comparisons, [])


def side_of(
    analysis: Analysis,
    scope: Scope,
    assessment: Assessment,
    install: Install | None,
    typed: Pins | None = None,
) -> Side:
    """With what the evidence holds, as far as that is true of the analysis's code."""
    side = Side(assessment, scope, install, typed)
    learn_built_in(side)
    for record in own_records(assessment, scope):
        side.recall(record, analysis.judge.current(record), "own")
    return side


def learn_built_in(side: Side) -> None:
    for record, is_own in side.assessment.records():
        run = Run(record.conditions.suite, record.conditions.target)
        if run.suite == BUILT_IN and run in side.scope.runs:
            narrowed = side.assessment.matcher.narrowed(record, is_own)
            side.learn(narrowed, "own" if is_own else "shipped")


def own_records(assessment: Assessment, scope: Scope) -> Iterator[Record]:
    """Those of the repository's probes that were made with the stack, stale or not."""
    for record, is_own in assessment.records():
        run = Run(record.conditions.suite, record.conditions.target)
        is_wanted = run.suite != BUILT_IN and run in scope.runs
        if is_wanted and assessment.matcher.applies(record.conditions, is_own):
            yield record


def _with_pair(analysis: Analysis, pair: Pins) -> list[Assessment]:
    """What the repository would get with these pins; else those with what `verify` adds."""
    refuse_strangers(pair, analysis.project.knowledge.members)
    if analysis.installs and (found := analysis.assessed.assessments(analysis.installs[0], pair)):
        return found
    shipped = (each.assessment.stack.cuda for each in analysis.assessed.shipped)
    flavours = analysis.settings.cuda or tuple(dict.fromkeys(shipped)) or (DEFAULT_CUDA,)
    wanted = {TVM_FFI: ""} if DSL in pair.names else {}
    wanted |= {} if pair.quack == ABSENT else {FA4: ""}
    wanted |= {name: f"=={version}" for name, version in pair.packages.items()}
    place = Location("--pair", 1)
    install = Install(
        place.path, "", tuple(Declaration(n, SpecifierSet(s), place) for n, s in wanted.items())
    )
    settings = analysis.settings._replace(cuda=flavours, policy="exact")
    stacks = forecast(install, analysis.project.knowledge, settings).stacks
    # For a pair that cannot be installed, the resolver has the words.
    stacks = stacks or [Stack(pair.packages, cuda) for cuda in flavours]
    return [analysis.judge.assess(stack) for stack in stacks]
