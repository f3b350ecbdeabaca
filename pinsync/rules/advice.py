"""What to do about a stack that cannot be installed or is not sound."""

import re
import shlex
from collections.abc import Iterator

from packaging.version import Version

from pinsync.model.findings import Finding
from pinsync.model.pair import DSL, PAIR
from pinsync.model.pins import Pins
from pinsync.repository.installs import Install
from pinsync.repository.manifests.kinds import is_variant
from pinsync.rules.analysis import Analysis
from pinsync.rules.choice import best_pins
from pinsync.rules.obstacles import Clearing, as_declared, asked_for
from pinsync.rules.reach import is_moved_by_pin
from pinsync.stacks.manifests import Clash

_PIN_COMMAND = re.compile(r"`pinsync pin '?([^`']+)'?`")
# An engine's release from further back than this is no way forward for anybody.
_MOST_RELEASES_BACK = 8


def pin_command(pins: Pins) -> str:
    return f"pinsync pin {shlex.quote(pins.argument)}"


def advised_pins(finding: Finding) -> Pins | None:
    """Those of the `pin_command` in its remedy."""
    command = _PIN_COMMAND.search(finding.remedy)
    return Pins.parse(command[1]) if command else None


def way_out(analysis: Analysis, install: Install) -> str | None:
    """`pin` is advised only where it would make the change. None if no way is known."""
    manifest = analysis.manifests[install.path]
    if manifest.kind == "lock":
        return f"pin a sound pair in the manifest, then {manifest.regenerate}"
    pins = best_pins(analysis, install)
    if pins is None:
        return None
    is_exact = all(each.exact for name in pins.names for each in install.named(name))
    if analysis.settings.policy == "range" and not (is_exact and install.members):
        return f"change the ranges so that both ends are sound, as {pins} is"
    if not Clearing(analysis, install, is_everywhere=True).attempt(pins).is_clear:
        pins = best_pins(analysis, install, is_everywhere=True) or pins
    pins = asked_for(analysis, install).updated(pins)
    if _is_where_it_started(analysis, install, pins):
        return f"keep {pins}"
    pins = _without_what_stays(analysis, install, pins)
    if _can_be_pinned(analysis, install, pins):
        return f"run `{pin_command(pins)}`"
    return _by_hand(install, pins)


def release_that_allows(analysis: Analysis, install: Install, clash: Clash) -> Pins | None:
    """The nearest release of vLLM or SGLang with which the install's own pins can be had."""
    knowledge = analysis.project.knowledge
    for link in (*clash.links, *clash.chain):
        if link.package not in knowledge.frameworks or not install.named(link.package):
            continue
        for version in _nearest_first(knowledge.versions(link.package), Version(link.version)):
            pins = Pins.of({link.package: version})
            assessed_install = analysis.assessed.of(install.with_pins(pins))
            # A release that has no use for the package allows anything, and is no answer.
            has_a_say = any(
                clash.name in need for need in knowledge.releases(link.package)[str(version)]
            )
            is_sound = all(each.is_sound for each in assessed_install.assessments)
            if (
                assessed_install.assessments
                and is_sound
                and (has_a_say or version > Version(link.version))
            ):
                return pins
        return None
    return None


def _nearest_first(versions: list[Version], today: Version) -> Iterator[Version]:
    final = [version for version in versions if not version.is_prerelease]
    yield from (version for version in final if version > today)
    yield from [version for version in reversed(final) if version < today][:_MOST_RELEASES_BACK]


def _is_where_it_started(analysis: Analysis, install: Install, pins: Pins) -> bool:
    """Whether `install` is a move that was refused, and the best that it can do is to go back."""
    found = analysis.assessed.of(as_declared(analysis, install)).assessments
    is_there = all(pins.are_met_by(each.stack.packages) and each.is_sound for each in found)
    return install.is_trial and bool(found) and is_there and not pins.adds_cu13


def _without_what_stays(analysis: Analysis, install: Install, pins: Pins) -> Pins:
    """Where only other members move, the pair is left as it is declared."""
    asked = asked_for(analysis, install).names
    others = Pins.of({n: v for n, v in pins.versions.items() if n in asked or n not in PAIR})
    if pins.adds_cu13 or not others.items:
        return pins
    return (
        others if Clearing(analysis, install, is_everywhere=True).attempt(others).is_clear else pins
    )


def _can_be_pinned(analysis: Analysis, install: Install, pins: Pins) -> bool:
    """Whether `pin` would write all that this install needs."""
    # `pin` works offline, and so does not see a stack that only the index has shown.
    if install.brought:
        return False
    declared = [each for name in pins.packages for each in install.named(name)]
    if not all(is_moved_by_pin(analysis, each) for each in declared):
        return False
    moved_only = analysis.assessed.of(install.with_pins(pins, add=())).assessments
    if moved_only and all(each.is_sound for each in moved_only):
        return True
    return _takes_additions(analysis, install)


def _takes_additions(analysis: Analysis, install: Install) -> bool:
    """`pin` adds pins to the root's manifest, and to another that takes all from a framework."""
    if analysis.manifests[install.path].kind == "script" or install.is_optional:
        return False
    if install.path == analysis.installs[0].path:
        return True
    has_framework = any(map(install.asks_for, analysis.project.knowledge.frameworks))
    return has_framework and not install.members and not is_variant(install.path)


def _by_hand(install: Install, pins: Pins) -> str:
    changed: list[str] = []
    added: list[str] = []
    for name, version in pins.versions.items():
        needs_extra = name == DSL and pins.adds_cu13
        if install.exact(name) != version or needs_extra:
            requirement = f"{name}{'[cu13]' * needs_extra}=={version}"
            (changed if install.named(name) else added).append(requirement)
    steps = [f"write {' '.join(changed)} here"] if changed else []
    steps += [f"add {' '.join(added)} beside it"] if added else []
    return ", and ".join(steps) or f"move the files that are installed with it to {pins}"
