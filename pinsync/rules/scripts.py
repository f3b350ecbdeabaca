"""Rules about a script's install commands, each of which may undo what an earlier one did."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinsync.model.findings import Finding, Location, Related
from pinsync.model.pair import DSL
from pinsync.model.resolution import Picks
from pinsync.repository.installs import Install
from pinsync.repository.manifests.model import MAIN, Declaration, Manifest, Role, Step
from pinsync.rules.analysis import Analysis
from pinsync.stacks.search import is_exact
from pinsync.stacks.steps import picks_of_step

# From this release on, the compiler lies in the `-libs-*` wheels.
_FIRST_THIN_WHEEL = Version("4.4.0.dev0")

_Command = tuple[Step, list[Declaration]]


def script_steps(analysis: Analysis) -> Iterator[Finding]:
    for manifest in analysis.manifests.values():
        commands = _commands(manifest) if manifest.kind == "script" else []
        for _, in_one_place in groupby(commands, lambda command: command[0].environment):
            yield from _Environment(analysis, manifest, list(in_one_place)).findings()


def unjudged_commands(analysis: Analysis) -> Iterator[tuple[Declaration, Step]]:
    """The commands that install something of the stack with an option that is not known."""
    knowledge, seen = analysis.project.knowledge, set()
    for each in analysis.project.repository.declarations:
        if each.step and each.step.unknown_option:
            member = knowledge.members.get(each.name)
            command = each.step.location.path, each.step.position
            if not (member and member.everywhere) and command not in seen:
                seen.add(command)
                yield each, each.step


def unknown_options(analysis: Analysis) -> Iterator[Finding]:
    for declaration, step in unjudged_commands(analysis):
        yield Finding(
            "unreadable",
            "warning",
            step.location,
            f"this install of {declaration.name} was not judged: pinsync does not know what "
            f"{step.unknown_option} does",
            "pin its result in a requirements file; or ignore this, with the reason",
        )


def _commands(manifest: Manifest) -> list[_Command]:
    by_position: dict[int, _Command] = {}
    for each in manifest.declarations:
        if each.step:
            by_position.setdefault(each.step.position, (each.step, []))[1].append(each)
    for step in manifest.steps:
        by_position.setdefault(step.position, (step, []))
    return [by_position[position] for position in sorted(by_position)]


class _Environment:
    """One stage, job or virtual environment of a script, as its commands fill it."""

    def __init__(self, analysis: Analysis, script: Manifest, commands: Sequence[_Command]) -> None:
        self._analysis = analysis
        self._knowledge = analysis.project.knowledge
        self._script = script
        self._commands = commands
        self._installed: dict[str, str] = {}
        # Where each member that somebody pinned got its version.
        self._pinned_at: dict[str, Location] = {}
        # Those among them that a framework pinned, and not the repository.
        self._brought: set[str] = set()
        # By member. A later command that pins it again takes the finding back.
        self._moved: dict[str, Finding] = {}
        self._manifests_seen: set[str] = set()

    def findings(self) -> Iterator[Finding]:
        for step, declarations in self._commands:
            for path in step.after_manifests:
                self._install_manifest(path)
            yield from self._thin_wheels(step, declarations)
            if not step.unknown_option:
                self._run(step, declarations)
        # One finding for a command, about the member that comes first.
        moved = (self._moved[name] for name in self._knowledge.members if name in self._moved)
        by_place: dict[object, Finding] = {}
        for finding in moved:
            by_place.setdefault(finding.location, finding)
        yield from by_place.values()

    def _install_manifest(self, path: str) -> None:
        if path in self._manifests_seen:
            return
        self._manifests_seen.add(path)
        install = next((each for each in self._analysis.installs if each.path == path), None)
        if install is None or install.section != MAIN:
            return
        for stack in self._analysis.assessed.forecast(install).stacks[:1]:
            self._installed |= stack.packages
            for name, origin in stack.origins.items():
                if origin.how != "forecast" and origin.location:
                    self._pin(name, origin.location, is_brought=origin.how == "brought")

    def _pin(self, name: str, location: Location, *, is_brought: bool = False) -> None:
        member = self._knowledge.members.get(name)
        if member is None or not member.cases or member.everywhere or name not in self._installed:
            return
        self._pinned_at[name] = location
        self._brought = self._brought | {name} if is_brought else self._brought - {name}
        self._moved.pop(name, None)

    def _run(self, step: Step, declarations: list[Declaration]) -> None:
        command = self._as_install(step, declarations)
        frameworks = [name for name in self._knowledge.frameworks if command.asks_for(name)]
        if frameworks:
            # Another framework is meant to replace what an earlier one brought.
            self._pinned_at = {n: at for n, at in self._pinned_at.items() if n not in self._brought}
        is_last = step.position == self._commands[-1][0].position
        # With no pin to lose, or none to set for later commands, resolving would only take time.
        if self._pinned_at or (frameworks and not is_last):
            picks = picks_of_step(command, step, self._installed, self._knowledge)
            if picks:
                self._note_moves(step, command, picks)
                self._installed |= picks.versions
                self._note_frameworks_pins(command, picks)
        for each in command.declarations:
            if each.exact and not each.url and command.asks_for(each.name):
                self._installed[each.name] = str(each.exact)
                self._pin(each.name, each.location)

    def _note_frameworks_pins(self, command: Install, picks: Picks) -> None:
        for link in picks.links:
            is_framework = link.package in self._knowledge.frameworks and command.exact(
                link.package
            )
            if is_framework and is_exact(link.specifier) and link.needed not in self._pinned_at:
                self._pin(link.needed, command.named(link.package)[0].location, is_brought=True)

    def _as_install(self, step: Step, declarations: list[Declaration]) -> Install:
        files: list[tuple[str, Role]] = [(path, "requirement") for path in step.with_manifests]
        files += step.limits
        declared = list(declarations)
        if not declarations and not step.with_manifests:
            # It installs only unknown packages, which are taken to need what it says to upgrade.
            for name in sorted(step.upgraded_packages.intersection(self._installed)):
                declared.append(Declaration(name, SpecifierSet(), step.location, "copy"))
        for path, role in files:
            reached = (
                self._analysis.graph.reach(path, [MAIN]) if path in self._analysis.manifests else []
            )
            if role == "requirement":
                declared += reached
            else:
                declared += (each._replace(role=role) for each in reached)
        return Install(self._script.path, MAIN, tuple(declared))

    def _note_moves(self, step: Step, command: Install, picks: Picks) -> None:
        for name, pinned_at in self._pinned_at.items():
            old, new = self._installed[name], picks.versions.get(name)
            # What a command names itself, it means; the rule `drift` holds that to the pins.
            is_meant = command.named(name) and name not in step.upgraded_packages
            if new in (None, old) or is_meant or name in self._moved:
                continue
            is_upgraded = step.upgrades_dependencies or name in step.upgraded_packages
            notes = ["its options upgrade dependencies"] if is_upgraded else []
            notes += filter(None, ["; ".join(map(str, _reasons(picks, name)))])
            self._moved[name] = Finding(
                "moved-pin",
                "warning",
                step.location,
                f"this command would move {name} from {old} to {new}, away from its pin",
                "give this command the pins with `-c`, or install both in one command",
                (Related(pinned_at, f"{name} {old} is pinned here, and installed earlier"),),
                tuple(notes),
            )

    def _thin_wheels(self, step: Step, declarations: list[Declaration]) -> Iterator[Finding]:
        for each in declarations:
            if each.name == DSL and each.no_deps and self._leaves_the_compiler(each):
                yield Finding(
                    "thin-wheel",
                    "warning",
                    step.location,
                    f"with --no-deps this replaces only the thin wheel of {DSL}, and the compiler "
                    "stays as it was",
                    f"leave out --no-deps, or name its {DSL}-libs-* wheels at that version too",
                )

    def _leaves_the_compiler(self, dsl: Declaration) -> bool:
        if dsl.url or (dsl.exact and dsl.exact < _FIRST_THIN_WHEEL):
            return False
        if dsl.exact and self._installed.get(DSL) == str(dsl.exact):
            return False
        if any((each.package or "").startswith(f"{DSL}-") for each in self._script.unread):
            return False
        others = (each for _, declarations in self._commands for each in declarations)
        return not any(_brings_the_compiler(each, dsl) for each in others)


def _brings_the_compiler(other: Declaration, dsl: Declaration) -> bool:
    is_its_library = other.name.startswith(f"{DSL}-libs-")
    is_whole_dsl = other.name == DSL and not other.no_deps
    return (is_its_library or is_whole_dsl) and other.releases == dsl.releases


def _reasons(picks: Picks, name: str) -> list[object]:
    """Each requirement on a package, after how the package that states it arrives."""
    links = [link for link in picks.links if link.needed == name]
    chains = (each for link in links for each in (*picks.chain(link.package), link))
    return list(dict.fromkeys(chains))
