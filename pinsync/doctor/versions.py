"""Findings about which versions are installed."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from pinsync.doctor.environment import DSL_CU13, STACK, Package, is_dsl_wheel
from pinsync.doctor.expectations import Expectations
from pinsync.doctor.repairs import Repairs
from pinsync.model.findings import Finding, Severity
from pinsync.model.pair import DSL, QUACK
from pinsync.model.pins import Pins
from pinsync.model.settings import Group
from pinsync.repository.installs import flavour_of
from pinsync.repository.manifests.model import Declaration


def audit_versions(expected: Expectations, repairs: Repairs) -> Iterator[Finding]:
    for audit in (_mixed_dsl, _declared, _unmet, _groups):
        yield from audit(expected, repairs)


def _mixed_dsl(expected: Expectations, repairs: Repairs) -> Iterator[Finding]:
    wheels = expected.environment.dsl_wheels
    if len({wheel.release for wheel in wheels}) > 1:
        message = f"the DSL's wheels are at different versions: {', '.join(map(str, wheels))}"
        yield Finding(
            "mixed-dsl-wheels", "error", wheels[0].origin.location, message, repairs.reach_goal()
        )


def _declared(expected: Expectations, repairs: Repairs) -> Iterator[Finding]:
    packages = expected.environment.packages
    for each in expected.declared:
        package = packages.get(each.name)
        if package is None and expected.must_have(each.name):
            message = f"{each} is declared, and is not installed"
        elif package and not each.releases.contains(package.release, prereleases=True):
            message = f"{each} is declared, and {package.version} is installed"
        elif package and flavour_of(each) == "cu13" and DSL_CU13 not in packages:
            message = f"{each.name}[cu13] is declared, and {DSL_CU13} is not installed"
        else:
            continue
        yield Finding("not-as-declared", "error", each.location, message, _meet(each, repairs))


def _meet(declaration: Declaration, repairs: Repairs) -> str:
    goal = repairs.goal
    version = goal.get(DSL if is_dsl_wheel(declaration.name) else declaration.name)
    if version is None:
        extras = f"[{','.join(sorted(declaration.extras))}]" if declaration.extras else ""
        pin = {declaration.name: declaration.exact} if declaration.exact else {}
        line = f"{declaration.name}{extras}{declaration.specifier}"
        return repairs.moving(pin, line, *repairs.pins)
    if declaration.releases.contains(version, prereleases=True):
        return repairs.reach_goal()
    # No environment that works can meet this line, so it is the line that must change.
    if QUACK in goal and declaration.name.startswith((DSL, QUACK)):
        return f"pinsync pin {Pins.of_pair(goal[DSL], goal[QUACK]).argument}"
    return "pinsync resolve"


def _unmet(expected: Expectations, repairs: Repairs) -> Iterator[Finding]:
    for asker, name, specifier in expected.needs:
        package = expected.environment.packages.get(name)
        is_mixed_dsl = package and is_dsl_wheel(name) and is_dsl_wheel(asker.name)
        is_met = package and specifier.contains(package.version, prereleases=True)
        is_unseen = not (package or expected.environment.lists_everything)
        if is_mixed_dsl or is_met or is_unseen:
            continue
        found = f"{package.version} is installed" if package else "it is not installed"
        # Other projects' pins are often overridden on purpose.
        is_ours = asker.name in STACK or is_dsl_wheel(asker.name)
        severity: Severity = "error" if is_ours else "warning"
        goal = repairs.goal.get(DSL if is_dsl_wheel(name) else name)
        if is_ours or (goal and specifier.contains(goal, prereleases=True)):
            remedy = repairs.reach_goal()
        else:
            remedy = repairs.install("--upgrade", asker.name, *repairs.pins)
        message = f"{asker} needs {name}{specifier}, and {found}"
        yield Finding("unmet-requirement", severity, asker.origin.location, message, remedy)


def _groups(expected: Expectations, repairs: Repairs) -> Iterator[Finding]:
    for group in expected.knowledge.groups:
        members = _members(group, expected)
        is_dsl = all(is_dsl_wheel(member.name) for member in members)
        if not is_dsl and len({member.release for member in members}) > 1:
            leader = members[0]
            declared = (each.exact for each in expected.declared if each.name == leader.name)
            version = repairs.goal.get(leader.name) or next(filter(None, declared), leader.release)
            pins = [
                f"{each.name}=={version}{f'+{each.version.local}' if each.version.local else ''}"
                for each in members
                if each.release != version
            ]
            message = f"the group {group.name} is out of step: {', '.join(map(str, members))}"
            remedy = repairs.moving({leader.name: version}, "--no-deps", *pins)
            yield Finding("group-drift", "error", leader.origin.location, message, remedy)


def _members(group: Group, expected: Expectations) -> list[Package]:
    """Those that are installed, the leader first."""
    packages = expected.environment.packages
    names = (name for glob in group.members for name in sorted(packages) if fnmatchcase(name, glob))
    return [packages[name] for name in dict.fromkeys(names) if packages[name].is_certain]
