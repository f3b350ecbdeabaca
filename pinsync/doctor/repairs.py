"""Shell commands that repair an environment. They are printed, and never run."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from packaging.version import Version

from pinsync.doctor.environment import (
    DSL_CU13,
    SEPARATE_FLAVOURS,
    Environment,
    Package,
    is_dsl_wheel,
)
from pinsync.doctor.expectations import Expectations
from pinsync.model.pair import DSL, QUACK

NO_WAY_OUT = "pinsync resolve --latest"
_DSL_WHEELS = tuple(f"{DSL}-libs-{part}" for part in ("base", "core", "cu12", "cu13"))


@dataclass(frozen=True)
class Repairs:
    """Every command heads for the same versions, so that no repair undoes another."""

    expected: Expectations
    # Name -> the version to end at, which the judge has passed; empty if it passed none.
    goal: Mapping[str, Version]

    @property
    def environment(self) -> Environment:
        return self.expected.environment

    @property
    def cu13(self) -> bool:
        return self.expected.wants_cu13

    @property
    def outcome(self) -> str:
        """What the judge says of the goal."""
        after = self.expected.assess_repair(self.goal)
        proven = [t for t in after.matcher.targets if after.verdict(t) in ("compiled", "ran")]
        evidence = f"proven for {', '.join(proven)}" if proven else "there is no evidence for it"
        defects = "".join(f"; it has the known fault {entry.id}" for entry in after.faults)
        return f"the repair gives {after.stack.core} ({after.stack.cuda}): {evidence}{defects}"

    @property
    def pins(self) -> list[str]:
        extras = {DSL: "[cu13]"} if self.cu13 else {}
        packages = self.environment.packages.values()
        guessed = {each.name: each.release for each in packages if each.origin.how != "installed"}
        return [
            f"{name}{extras.get(name, '')}=={version}"
            for name, version in self.goal.items()
            # The pair is always named, but no other member is moved to a mere guess.
            if name in (DSL, QUACK) or guessed.get(name) != version
        ]

    def moving(self, versions: Mapping[str, Version], *words: str) -> str:
        """An install that gives these versions too, unless the judge refuses what comes of it."""
        is_sound = self.expected.assess_repair({**self.goal, **versions}).is_sound
        return self.install(*words) if is_sound else NO_WAY_OUT

    def install(self, *words: str) -> str:
        return self._installer("install", words)

    def uninstall(self, names: Iterable[str]) -> str:
        assent = ["-y"] if self.environment.has_pip else []
        return self._installer("uninstall", [*assent, *names])

    def with_uv(self, verb: str, words: Iterable[str]) -> str:
        uv, python = self.environment.uv, str(self.environment.python)
        return shlex.join([uv, "pip", verb, "--python", python, *words])

    def reinstall(self, package: Package) -> str:
        """Put one wheel's files back, unless that wheel is to be replaced anyway."""
        overwrites_cu13 = self.cu13 and package.release < SEPARATE_FLAVOURS
        if self._is_replaced(package):
            return self.reach_goal()
        if is_dsl_wheel(package.name) and package.name != DSL_CU13 and overwrites_cu13:
            return self.reach_goal(rebuild_dsl=True)
        return self._unpack(package.name, package.version)

    def replace(self, package: Package) -> str:
        """For a member of which some file is wrong, when it is not known in which wheel."""
        return self.reach_goal(rebuild_dsl=True) if package.name == DSL else self.reinstall(package)

    def reach_goal(self, *, rebuild_dsl: bool = False) -> str:
        """The whole stack is named, so that the installer moves no member to suit another."""
        if not self.goal:
            return NO_WAY_OUT
        wheels = self.environment.dsl_wheels
        steps = [self.install(*self.pins)]
        if wheels and (rebuild_dsl or any(map(self._is_replaced, wheels))):
            # Files move between these wheels from release to release, so upgrading them one by
            # one deletes what the last has just written.
            steps.insert(0, self.uninstall(self._dsl_names))
        if self.cu13 and self.goal.get(DSL, SEPARATE_FLAVOURS) < SEPARATE_FLAVOURS:
            steps.append(self._unpack(DSL_CU13, self.goal[DSL]))
        return " && ".join(steps)

    @property
    def _dsl_names(self) -> list[str]:
        unseen = () if self.environment.lists_everything else _DSL_WHEELS
        return sorted({*unseen, *(wheel.name for wheel in self.environment.dsl_wheels)})

    def _is_replaced(self, package: Package) -> bool:
        leader = DSL if is_dsl_wheel(package.name) else package.name
        return self.goal.get(leader, package.release) != package.release

    def _unpack(self, name: str, version: Version) -> str:
        return self.install("--force-reinstall", "--no-deps", f"{name}=={version}")

    def _installer(self, verb: str, words: Iterable[str]) -> str:
        if not self.environment.has_pip:
            return self.with_uv(verb, words)
        return shlex.join([str(self.environment.python), "-m", "pip", verb, *words])
