"""Somebody else's environment, as far as their report shows it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from pinsync.doctor.cuda_compiler import CUDA_COMPILER_WHEELS
from pinsync.doctor.environment import DSL_CU13, STACK, Environment, Package, is_dsl_wheel
from pinsync.doctor.hints import Hint, hints_from
from pinsync.knowledge.shipped import Knowledge
from pinsync.model.findings import Location
from pinsync.model.members import compilers
from pinsync.model.pair import DSL
from pinsync.model.stack import Origin, Stack
from pinsync.stacks.paste import listed_once, pasted_stack
from pinsync.stacks.paste_text import Listed, Paste, read_paste

# Their builds must suit each other and the driver.
_CUDA_BUILDS = ("torch", "torchvision", "torchaudio", "cuda-bindings", "cuda-python")
_SIGNS_OF_THE_DSL = ("cutlass", "quack")
_LINUX = {"os_name": "posix", "sys_platform": "linux", "platform_system": "Linux"}


@dataclass(frozen=True)
class ReportedEnvironment(Environment):
    """An environment that is known only from a pasted report."""

    paste: Paste
    stack: Stack
    # Whether the report shows which of the DSL's flavours are installed.
    shows_flavour: bool
    # The packages whose version is guessed from a traceback.
    hinted: frozenset[str]

    @property
    def lists_everything(self) -> bool:
        return False

    @property
    def has_pip(self) -> bool:
        return True

    @property
    def can_be_judged(self) -> bool:
        """A stack with no DSL needs another compiler, and no sign that the DSL is there too."""
        if DSL in self.packages:
            return self.packages[DSL].is_certain
        listed = (self.packages[name] for name in compilers() if name in self.packages)
        has_compiler = any(each.origin.how == "installed" for each in listed)
        return has_compiler and not any(map(self.paste.find, _SIGNS_OF_THE_DSL))

    @property
    def summary(self) -> str:
        """Such as "nvidia-cutlass-dsl 4.6.0, quack-kernels 0.6.3 (inferred), cu13"."""
        names = STACK if DSL in self.packages else compilers()
        members = (self.packages[name] for name in names if name in self.packages)
        facts = [(str(each), each.origin.how == "installed") for each in members]
        if DSL in self.packages:
            facts.append((self.cuda, self.shows_flavour))
        return ", ".join(text if is_shown else f"{text} (inferred)" for text, is_shown in facts)

    def doubts(self, names: Iterable[str], cuda: str | None) -> list[str]:
        guessed = (self.packages[name] for name in names if name in self.packages)
        doubts = [
            f"the report does not list {each.name}; {'; '.join(each.origin.chain)},"
            f" which {'points to' if each.name in self.hinted else 'today gives'} {each.version}"
            for each in guessed
            if not each.is_certain
        ]
        if cuda and not self.shows_flavour:
            doubts.append(
                f"the report does not list the DSL's -libs wheels; {self.cuda} is a guess"
            )
        return doubts

    def sighting(self, symptom: str) -> Location | None:
        return self.paste.find(symptom) if symptom else None


def read_report(text: str, path: str, knowledge: Knowledge) -> ReportedEnvironment:
    known = {*knowledge.followed, *knowledge.members, *_CUDA_BUILDS, *CUDA_COMPILER_WHEELS}
    known.update(name for entry in knowledge.entries for name in entry.packages)
    paste = read_paste(text, path, lambda name: name in known or bool(knowledge.groups_of(name)))
    listed = listed_once(paste, knowledge)
    stack = pasted_stack(listed, paste.machine, knowledge)
    if hints := hints_from(paste, stack, knowledge):
        stack = _with_hints(hints, listed, paste.machine, knowledge)
    versions = {name: Version(version) for name, version in stack.packages.items()}
    versions |= {name: each.version for name, each in listed.items() if each.version}
    packages = {
        name: Package(
            name,
            version,
            tuple(knowledge.releases(name).get(version.public, ())),
            stack.origins.get(name) or Origin("installed", listed[name].location),
        )
        for name, version in versions.items()
    }
    shown = _shown_flavour(listed)
    return ReportedEnvironment(
        python=Path("python"),
        markers={**_LINUX, "platform_machine": paste.machine},
        driver_cuda=paste.driver_cuda,
        packages=packages,
        has_cu13=(shown or _likely_flavour(packages)) == "cu13",
        paste=paste,
        stack=stack,
        shows_flavour=shown is not None,
        hinted=frozenset(hint.name for hint in hints),
    )


def _with_hints(
    hints: Sequence[Hint], listed: Mapping[str, Listed], machine: str, knowledge: Knowledge
) -> Stack:
    """The other guesses move to suit them, and what they decide is a guess as well."""
    assumed = {hint.name: Listed(hint.name, Version(hint.version), hint.location) for hint in hints}
    before = pasted_stack(listed, machine, knowledge).origins
    stack = pasted_stack({**listed, **assumed}, machine, knowledge)
    origins = dict(stack.origins)
    for name in origins:
        if name in assumed:
            place = assumed[name].location
            origins[name] = Origin("forecast", place, (f"there is the error on line {place.line}",))
        elif name in before and before[name].how == "forecast":
            origins[name] = origins[name]._replace(how="forecast")
    return stack._replace(origins=origins)


def _shown_flavour(listed: Mapping[str, Listed]) -> str | None:
    if DSL_CU13 in listed or (DSL in listed and "cu13" in listed[DSL].extras):
        return "cu13"
    return "cu12" if any(name != DSL and is_dsl_wheel(name) for name in listed) else None


def _likely_flavour(packages: Mapping[str, Package]) -> str:
    """torch's, since an image for CUDA 12 leaves out the extra that the metadata asks for."""
    build = packages["torch"].build if "torch" in packages else None
    if build and build != "cpu":
        return build[: len("cu13")]
    needs = (need for package in packages.values() for need in package.requires)
    return "cu13" if any(n.startswith(f"{DSL}[cu13]") and ";" not in n for n in needs) else "cu12"
