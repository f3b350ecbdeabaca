"""Findings against the stacks that an install gives: forbidden, known bad, or failed on record."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from packaging.specifiers import SpecifierSet

from pinsync.evidence.model import BUILT_IN
from pinsync.evidence.wording import cases_on_targets, headline
from pinsync.judge.assess import Assessment
from pinsync.judge.records import Failure
from pinsync.knowledge.shipped import KnownBad
from pinsync.model.findings import Finding, Location, Related, Severity
from pinsync.model.pair import DSL, PAIR, QUACK
from pinsync.model.pins import Pins
from pinsync.model.resolution import Link
from pinsync.model.stack import Stack
from pinsync.repository.installs import Install
from pinsync.rules.advice import release_that_allows, way_out
from pinsync.rules.analysis import Analysis
from pinsync.rules.assessed import AssessedInstall
from pinsync.rules.name_findings import broken_members, lost_names
from pinsync.stacks.manifests import Clash
from pinsync.stacks.search import Search

_RESOLVE = "run `pinsync resolve` to see which pairs fit"


def bad_stacks(analysis: Analysis) -> Iterator[Finding]:
    """Copies of one bad stack are reported once, where it leads."""
    seen: set[object] = set()
    assessed = analysis.assessed.installs
    # A lock says more than a forecast from it does.
    for assessed_install in sorted(assessed, key=lambda each: not each.install.members):
        for about, finding in _findings(analysis, assessed_install):
            if about not in seen:
                seen.add(about)
                yield finding


def errors_against(analysis: Analysis, assessed: Iterable[AssessedInstall]) -> list[Finding]:
    """The errors that `check` finds in these stacks, less those that are ignored."""
    judged, names = list(assessed), analysis.judge.names
    found = [
        *dict(
            each for assessed_install in judged for each in _findings(analysis, assessed_install)
        ).values()
    ]
    lost = (
        f
        for assessed_install in judged
        for a in assessed_install.assessments
        for f in lost_names(a, names)
    )
    found += dict.fromkeys(lost)
    return [each for each in found if each.severity == "error" and not analysis.ignores.cover(each)]


def pointing(
    install: Install, stack: Stack, names: Sequence[str] = ()
) -> tuple[Location | None, tuple[Related, ...]]:
    """The line at fault, and those of the other members. A loose pin comes first, then QuACK's."""
    names = names or stack.core.names
    origins = {name: stack.origins[name] for name in names if name in stack.origins}
    pair = sorted(origins.keys() & PAIR, key=lambda n: (origins[n].how == "declared", n != QUACK))
    # With only the DSL on one side, it is the other member that does not suit it.
    is_other = pair == [DSL] and len(origins) > 1
    places = [
        origins[name].location
        for name in ([] if is_other else pair) or [n for n in origins if n != DSL] or origins
    ]
    places += [each.location for name in stack.unread for each in install.named(name)]
    others = (each for name in origins for each in install.named(name)[:1])
    related = (
        Related(d.location, f"{d} is declared here") for d in others if d.location != places[0]
    )
    return next(iter(places), None), tuple(related)


def chains(stack: Stack, names: Iterable[str]) -> list[str]:
    """How the members that nobody declared arrive."""
    origins = ((name, stack.origins[name]) for name in names if name in stack.origins)
    return [
        "; ".join(origin.chain)
        + ("" if origin.how == "brought" else f", which gives {stack.packages[name]}")
        for name, origin in origins
        if origin.chain
    ]


def _findings(
    analysis: Analysis, assessed_install: AssessedInstall
) -> Iterator[tuple[object, Finding]]:
    """Each finding, after what it is about."""
    install, code = assessed_install.install, analysis.project.code
    if clash := assessed_install.clash:
        # Where the declarations of a group contradict each other, the rule `drift` says so.
        is_drift = not (clash.links or clash.reason) and analysis.groups_of(clash.name)
        if not (install.is_optional or is_drift):
            yield clash, _forbidden(analysis, install, clash)
    elif assessed_install.assessments and (floors := _range_floor(analysis, assessed_install)):
        yield floors.location, floors
    for assessment in assessed_install.assessments:
        stack = assessment.stack
        # A stack that has to go anyway needs no warnings.
        for entry in assessment.blocking or assessment.faults:
            versions = map(stack.packages.get, entry.packages) if assessment.blocking else ()
            about = entry.id, *versions
            yield about, _known_bad(analysis, install, assessment, entry)
        # A known-bad entry says the same, and what to use instead.
        for broken in () if assessment.blocking else broken_members(assessment, code):
            yield broken.message, broken
        is_ignored = analysis.ignores.silence("known-bad", pointing(install, stack)[0])
        for suite, proof in (
            assessment.proofs.items() if is_ignored or not assessment.blocking else ()
        ):
            if fresh := [f for f in proof.failures if f.explanation not in assessment.faults]:
                yield (stack.core, suite), _failed(install, stack, fresh)


def _forbidden(analysis: Analysis, install: Install, clash: Clash) -> Finding:
    if clash.reason:
        place = (install.named(clash.name) or install.members or install.declarations)[0].location
        message = f"this cannot be installed: {clash.reason}"
        return Finding("forbidden-pair", "error", place, message, "loosen one of those limits")
    clash = _only_what_is_in_the_way(analysis, install, clash)
    links = (*clash.links, *clash.chain)
    askers = [link.package for link in links if link.package != clash.name]
    declared = [each for name in dict.fromkeys(askers) for each in install.named(name)[:1]]
    declared += install.named(clash.name)
    culprit, *others = declared or install.members or install.declarations[:1]
    if clash.name in PAIR:
        involved = [name for name in PAIR if name in (clash.name, *askers) and install.named(name)]
        subject = " with ".join(f"{name}{install.specifier(name)}" for name in involved)
    else:
        subject = " and ".join(dict.fromkeys(map(str, install.named(clash.name))))
    reason = "; ".join(map(str, links)) or "no release fits"
    otherwise = _RESOLVE if clash.name in PAIR else f"ask for a release of {clash.name} that fits"
    allowing = release_that_allows(analysis, install, clash)
    return Finding(
        "forbidden-pair",
        "error",
        culprit.location,
        f"{subject or 'this'} cannot be installed: {reason}",
        (clash.links and way_out(analysis, install)) or otherwise,
        tuple(Related(each.location, f"{each} is declared here") for each in others),
        (f"{allowing} would allow it",) if allowing else (),
    )


def _only_what_is_in_the_way(analysis: Analysis, install: Install, clash: Clash) -> Clash:
    """Without the requirements that agree with what is asked for."""
    asked = Search(install, analysis.project.knowledge).declared(clash.name)

    def leaves_nothing(links: Sequence[Link]) -> bool:
        limit = SpecifierSet(",".join(link.specifier for link in links))
        return not any(limit.contains(version, prereleases=True) for version in asked)

    guilty = [link for link in clash.links if leaves_nothing([link])]
    rivals = (both for both in combinations(clash.links, 2) if leaves_nothing(both))
    guilty = guilty or list(next(rivals, clash.links))
    askers, chain = {link.package for link in guilty}, []
    for link in reversed(clash.chain):
        if link.needed in askers:
            askers.add(link.package)
            chain.append(link)
    return Clash(clash.name, tuple(guilty), tuple(dict.fromkeys(reversed(chain))))


def _range_floor(analysis: Analysis, assessed_install: AssessedInstall) -> Finding | None:
    """Where a library promises that a lowest version of each member works, and they clash."""
    install, lowest = assessed_install.install, assessed_install.assessments[0].stack
    operators = [{clause.operator for clause in install.specifier(name)} for name in PAIR]
    has_floors = all(found & {">=", ">", "~=", "=="} for found in operators)
    if analysis.settings.policy != "range" or not has_floors or lowest.is_open:
        return None
    declared = Search(install, analysis.project.knowledge).declared
    floors = Pins.core_of({name: declared(name)[-1] for name in PAIR})
    clash = analysis.assessed.of(install.with_pins(floors)).clash
    if not clash or not clash.links or clash.links[-1].package != QUACK:
        return None
    location, related = pointing(install, lowest)
    message = f"the two floors cannot be installed together: {clash.links[-1]}"
    remedy = f"raise the floors to the lowest pair that can be installed, {lowest.core}"
    message += f", and the DSL's floor is {floors.dsl}"
    return Finding("range-floor", "warning", location, message, remedy, related)


def _known_bad(
    analysis: Analysis, install: Install, assessment: Assessment, entry: KnownBad
) -> Finding:
    stack, names = assessment.stack, list(entry.packages)
    location, related = pointing(install, stack, names[:1] if entry.cases else names)
    if set(names) == {DSL, QUACK}:
        combination = f"pair {stack.core}"
    else:
        combination = " + ".join(f"{name} {stack.packages[name]}" for name in names)
    if analysis.manifests[install.path].kind == "lock":
        verb = "this lock holds"
    elif all(map(install.exact, names)):
        verb = "this pins"
    else:
        verb = "this admits" if analysis.settings.policy == "range" else "this installs"
    is_error = entry in assessment.blocking
    conditions = "".join(f" on {each}" for each in (entry.cuda, "/".join(entry.targets)) if each)
    status = "measured" if entry.measured else "reported by others, not reproduced"
    notes = [*chains(stack, names), f"{status}: {entry.source}"]
    if entry.cuda == "cu12" and not analysis.settings.cuda:
        notes.append("nothing asks for the DSL's cu13 extra, so an installer gives cu12")
    if entry.cases and entry.targets and not is_error:
        notes.append(f"naming {entry.targets[0]} in `targets` or with --target makes this an error")
    remedy = f"move to {entry.replacement}"
    if is_error and (advice := way_out(analysis, install)):
        notes.append(f"use {entry.replacement}")
        remedy = advice
    message = f"{verb} the known-bad {combination}{conditions}: {entry.reason}"
    severity: Severity = "error" if is_error else "warning"
    return Finding("known-bad", severity, location, message, remedy, related, tuple(notes))


def _failed(install: Install, stack: Stack, failures: Sequence[Failure]) -> Finding:
    failures = [failure for failure in failures if not failure.doubt] or failures
    first, (location, related) = failures[0], pointing(install, stack)
    cases = cases_on_targets((each.case, each.conditions.target) for each in failures)
    doubt = first.doubt and f", but {first.doubt}"
    own = (
        ""
        if first.conditions.suite == BUILT_IN
        else ", or repair the kernel and run `pinsync verify`"
    )
    return Finding(
        "failed-pair",
        "warning" if doubt else "error",
        location,
        f"{stack.core} failed {cases}{doubt}",
        f"run `pinsync resolve --verify` to find a pair that passes{own}",
        related,
        (f"{first.result.stage}: {headline(first.result)}", *chains(stack, stack.core.names)),
        probe="" if first.conditions.suite == BUILT_IN else first.conditions.suite,
    )
