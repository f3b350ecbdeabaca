"""The versions that repairs head for: the nearest sound stack that meets the most expectations."""

from collections.abc import Sequence
from functools import cache
from itertools import islice

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinsync.doctor.environment import STACK, is_dsl_wheel
from pinsync.doctor.expectations import Expectations
from pinsync.judge.assess import Assessment
from pinsync.judge.choose import choose
from pinsync.model.findings import Location
from pinsync.model.pair import ABSENT, DSL, PAIR, QUACK
from pinsync.model.pins import Pins
from pinsync.repository.manifests.model import Amendment, Declaration
from pinsync.stacks.search import Domain, Search

_NOWHERE = Location("", 0)


def choose_goal(
    expected: Expectations, wishes: Sequence[tuple[str, SpecifierSet]] = ()
) -> dict[str, Version]:
    """Wishes give way from the last, then other packages' pins, and then the repository's."""
    declared = [
        each._replace(specifier=each.releases, role="constraint") for each in expected.declared
    ]
    others = [
        Declaration(name, specifier, _NOWHERE, "constraint")
        for asker, name, specifier in expected.needs
        if asker.name not in STACK and not is_dsl_wheel(asker.name)
    ]
    wished = [Declaration(name, limit, _NOWHERE, "constraint") for name, limit in wishes]
    tries = [declared + others + wished[:count] for count in range(len(wished), -1, -1)]
    goals = (_nearest(expected, each) for each in (*tries, declared, others, []))
    return next(filter(None, goals), {})


def _own_needs(expected: Expectations) -> list[Amendment]:
    """An installed release that is newer than our metadata speaks for itself."""
    return [
        Amendment(name, SpecifierSet(f"=={package.release}"), package.requires)
        for name, package in expected.environment.packages.items()
        if name in STACK and str(package.release) not in expected.knowledge.releases(name)
    ]


def _nearest(expected: Expectations, limits: Sequence[Declaration]) -> dict[str, Version]:
    environment, knowledge = expected.environment, expected.knowledge
    installed = {n: v for n, v in environment.releases.items() if n in STACK}
    if wheels := environment.dsl_wheels:
        installed.setdefault(DSL, max(wheel.release for wheel in wheels))
    present = {*installed, *(name for _, name, _ in expected.needs)}
    wanted = [name for name in STACK if name in present or expected.must_have(name)]
    asking = (
        Declaration(name, SpecifierSet(), _NOWHERE, role)
        for name in wanted
        for role in (
            ("requirement", "override")
            if expected.install.is_overridden(name)
            else ("requirement",)
        )
    )
    install = expected.install._replace(
        declarations=(*asking, *limits),
        locked=tuple(installed.items()),
        amendments=(*_own_needs(expected), *expected.install.amendments),
    )
    search = Search(install, knowledge)
    reported = expected.assess().faults

    @cache
    def judged(pair: Pins) -> list[Assessment]:
        """With the other members as they are if that will do, else with other releases."""
        pins: dict[str, Domain] = {name: (version,) for name, version in pair.packages.items()}
        if not search.solve(pins):
            return []
        kept = {name: (str(v),) for name, v in installed.items() if name not in PAIR}
        # An older release is mostly one that nobody has measured, so it is no way out of a fault.
        moved = (
            kept | {name: (version,)}
            for name in kept
            for version in search.declared(name)
            if Version(version) > installed[name]
        )
        tries = [kept, *moved, {}]
        solved = (picks for bounds in tries if (picks := search.solve(bounds | pins)))
        found = (expected.assess_repair(picks.versions) for picks in solved)
        # A doubt is worth a move only if it is one that we report.
        clean = (a for a in found if a.is_sound and not any(f in reported for f in a.faults))
        # Evidence for GPUs that may not be there is no reason to prefer one pair to another.
        return [expected.assess_repair(a.stack.packages, widely=False) for a in islice(clean, 1)]

    quacks = map(Version, search.declared(QUACK)) if QUACK in wanted else [ABSENT]
    pairs = [Pins.of_pair(Version(dsl), quack) for quack in quacks for dsl in search.declared(DSL)]
    today = Pins.core_of({name: str(version) for name, version in installed.items()})
    is_wanted = any(name in wanted for name in PAIR) and all(map(search.declared, wanted))
    pair = choose(pairs, judged, today=installed.get(DSL), keep=today) if is_wanted else None
    goal = judged(pair)[0].stack.packages if pair else {}
    return {name: Version(goal[name]) for name in wanted if name in goal}
