"""From a repository and its indexes to the wheels that try a stack."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from textwrap import shorten

from packaging.version import Version

from pinsync.index.catalog import Catalog, exact_version
from pinsync.index.model import Need, Wheel
from pinsync.index.sources import configured_sources
from pinsync.model.errors import InputError, ResolutionError
from pinsync.model.members import compilers
from pinsync.model.pair import ABSENT, DEFAULT_CUDA, DSL, FA4, PAIR, QUACK, TORCH, TRITON, TVM_FFI
from pinsync.model.pins import Pins, refuse_strangers
from pinsync.model.platform import Platform
from pinsync.model.settings import SourceOptions
from pinsync.model.stack import Stack
from pinsync.model.text import counted, printable
from pinsync.repository.discovery import top_install
from pinsync.repository.installs import Install, flavour_of
from pinsync.repository.project import Project
from pinsync.rules.analysis import Analysis
from pinsync.solve.demands import Demands, any_release, exactly, parse_needs
from pinsync.solve.explain import Conflict
from pinsync.solve.model import Candidate, Problem, Solution
from pinsync.solve.overlay import overlay_problem, solve_overlay
from pinsync.solve.pairs import admitted_pairs
from pinsync.solve.solver import is_kernel_package, solve
from pinsync.solve.triton import triton_of
from pinsync.solve.whole import WholeSolver
from pinsync.system.cache import cache_root
from pinsync.system.interpreter import locate_interpreter

_BY_HAND = "`--pair DSL,QUACK` tries a pair of your choice"
_NO_PINS = Pins()


@contextmanager
def open_resolver(
    options: SourceOptions, project: Project, platform: Platform, provided: Mapping[str, str]
) -> Iterator["Resolver"]:
    """`provided` is what the base interpreter supplies. Its versions are never questioned."""
    machine = platform.markers["platform_machine"]
    analysis = Analysis(project._replace(settings=project.settings._replace(machines=(machine,))))
    install = next(iter(analysis.installs), None) or top_install(project)
    named, manifest = (install.indexes, install.path) if install else ((), "")
    environment = locate_interpreter(options.python).parents[1] if options.python else None
    sources = configured_sources(options, project, named, manifest, environment)
    with closing(Catalog(sources, platform, cache_root(options.cache_dir))) as catalog:
        yield Resolver(catalog, analysis, install, provided)


class Resolver:
    """Solves one install."""

    def __init__(
        self,
        catalog: Catalog,
        analysis: Analysis,
        install: Install | None,
        provided: Mapping[str, str],
    ) -> None:
        self.catalog = catalog
        self.analysis = analysis
        self._provided = provided
        self._members = analysis.project.knowledge.members
        self._said: set[str] = set()
        # The resolver that found each candidate of another install.
        self._finders: dict[Candidate, Resolver] = {}
        self._aim(install, self.forecasts(None)[0].cuda, {})

    def aimed_at(self, install: Install, cuda: str, prefer: Mapping[str, str]) -> "Resolver":
        """For another of the repository's installs, trying these versions first."""
        other = copy(self)
        other._aim(install, cuda, prefer)
        return self if other.demands == self.demands else other

    def overriding(self, versions: Mapping[str, Version]) -> "Resolver":
        """One that installs these releases whatever any metadata says."""
        other = copy(self)
        kept = [need for need in self.demands.overrides if need.name not in versions]
        forced = [exactly(name, version) for name, version in versions.items()]
        other.demands = replace(self.demands, overrides=[*forced, *kept])
        other.whole = WholeSolver(other.demands, self.catalog, self._members)
        return other

    def _aim(self, install: Install | None, cuda: str, prefer: Mapping[str, str]) -> None:
        platform = self.catalog.platform
        added = parse_needs(self.analysis.settings.with_requirements, "--with", platform)
        provided = frozenset(self._provided)
        demands = Demands(cuda, added=added, skipped=provided, provided=provided)
        demands = demands.of_install(install, platform) if install else demands
        demands = demands.with_added_pins(self._members)
        preferred = {name: Version(version) for name, version in prefer.items()}
        self.demands = replace(demands, locked={**demands.locked, **preferred})
        self.whole = WholeSolver(self.demands, self.catalog, self._members)

    def forecasts(self, pins: Pins | None) -> list[Stack]:
        """What `check` expects the root to get with these pins: one stack for each CUDA flavour."""
        assessed, installs = self.analysis.assessed, self.analysis.installs
        found = assessed.assessments(installs[0], pins) if pins and installs else []
        if pins and pins.adds_cu13 and not found:
            return [Stack({}, "cu13")]
        by_flavour: dict[str, Stack] = {}
        for assessment in found or [each.assessment for each in assessed.shipped]:
            by_flavour.setdefault(assessment.stack.cuda, assessment.stack)
        return list(by_flavour.values()) or [Stack({}, cuda) for cuda in self._declared_flavours()]

    def _declared_flavours(self) -> Sequence[str]:
        """For a repository whose stack cannot be forecast."""
        if self.analysis.settings.cuda:
            return self.analysis.settings.cuda
        if not self.analysis.installs:
            return [DEFAULT_CUDA]
        declared = map(flavour_of, self.analysis.installs[0].declarations)
        return [max(filter(None, declared), default="cu12")]

    def installed_core(self, pins: Pins = _NO_PINS) -> Pins:
        """The core that an installer would pick, with these pins in place of the repository's."""
        asked = dict(pins.items)
        dsl, quack = (asked.get(name) or self.pinned(name) for name in PAIR)
        if dsl and quack:
            return Pins.of_pair(dsl, quack)
        versions = self._installed(pins).versions
        if DSL in versions:
            return Pins.core_of({name: versions[name] for name in PAIR if name in versions})
        # Whether Triton counts is not for the solver to say, since every torch brings it.
        versions.pop(TRITON, None)
        core = Pins.core_of(versions | self._triton(pins))
        if not core.items:
            raise InputError(
                f"the repository installs none of {', '.join(compilers())}; {_BY_HAND}"
            )
        return core

    def completed(self, pins: Pins) -> Pins:
        """With the rest of the core that these pins give, and the Triton of that stack."""
        refuse_strangers(pins, self._members)
        whole = self.installed_core(pins).updated(pins)
        triton = self._triton(whole)
        # An older wheelhouse has none, and the DSL's kernels can be tried without it.
        can_do_without = DSL in whole.names and TRITON not in pins.names
        if triton and can_do_without and not self._can_be_had(TRITON, triton[TRITON]):
            self._say(f"going on without the stack's {TRITON} {triton[TRITON]}: no source has it")
            return whole
        return whole.updated(Pins.of(triton))

    def _triton(self, pins: Pins) -> dict[str, Version]:
        version = triton_of(pins, self.demands, self.analysis, self.catalog)
        return {TRITON: version} if version else {}

    def _can_be_had(self, name: str, version: Version) -> bool:
        if self._provided.get(name) == str(version):
            return True
        return bool(
            self.catalog.matching(name, [exactly(name, version).specifier], to_install=True)
        )

    def _installed(self, pins: Pins) -> Solution:
        """The repository with these pins. A clash among other packages is not ours to judge."""
        moved = pins if pins.items else None
        try:
            return self.whole.solve(moved)
        except Conflict as conflict:
            with_pins = f" with {pins}" if moved else ""
            refusal = ResolutionError(f"the repository cannot be installed{with_pins}: {conflict}")
        try:
            self.whole.without_pair()
        except Conflict as conflict:
            self._say(f"going by the kernel packages alone, as the others clash: {conflict}")
            whole = self.demands.whole(moved)
            kernel_needs = [
                n for n in whole.needs if is_kernel_package(n.name) or n.name in compilers()
            ]
            return solve(replace(whole, needs=kernel_needs), self.catalog)
        raise refusal

    def candidate(
        self,
        pins: Pins,
        *,
        requires: Sequence[str] = (),
        requires_no_deps: Sequence[str] = (),
        cuda: str | None = None,
    ) -> Candidate:
        """Every wheel to put over the base. `requires` are those of a project's probe."""
        cuda, pins = cuda or self.demands.cuda, self.completed(pins)
        deep, shallow = (
            parse_needs(lines, "a probe", self.catalog.platform)
            for lines in (requires, requires_no_deps)
        )
        problem, others = self._overlay(pins, cuda)
        problem = replace(
            problem,
            needs=[*problem.needs, *deep, *shallow],
            shallow=frozenset(need.name for need in shallow),
        )
        try:
            solution = solve_overlay(problem, pins, others, self.catalog, self._say)
            return Candidate(pins, cuda, solution.wheels)
        except Conflict as conflict:
            raise ResolutionError(f"{pins} cannot be installed: {conflict}") from None

    def extended(
        self,
        candidate: Candidate,
        *,
        requires: Sequence[str] = (),
        requires_no_deps: Sequence[str] = (),
    ) -> Candidate:
        """The candidate with a probe's requirements. Its members stay as they are."""
        finder = self._finders.get(candidate, self)
        plain = finder.candidate(candidate.pins, cuda=candidate.cuda)
        held = [
            f"{wheel.name}=={wheel.version}"
            for wheel in candidate.wheels
            if wheel.name == TVM_FFI and wheel not in plain.wheels
        ]
        return finder.candidate(
            candidate.pins,
            requires=[*requires, *held],
            requires_no_deps=requires_no_deps,
            cuda=candidate.cuda,
        )

    def shipped_candidates(self) -> list[Candidate]:
        """The stacks that the repository ships, as the index gives them today."""
        shipped = self.analysis.assessed.shipped
        # What `check --online` has resolved is what it wants proven.
        is_resolved = self.analysis.settings.online is not None
        aims = [
            self.aimed_at(install, each.stack.cuda, each.stack.packages if is_resolved else {})
            for install, each in shipped
        ]
        if self.analysis.settings.policy == "exact":
            # Where installers may pick differently, the solver alone would find only one outcome.
            aims += [
                self.aimed_at(install, each.stack.cuda, each.stack.packages)
                for install, each in shipped
                if self._has_rival_outcomes(install)
            ]
        flavours = [each.cuda for each in self.forecasts(None)]
        found = []
        for finder, cuda in [(a, a.demands.cuda) for a in aims] or [(self, c) for c in flavours]:
            if self.analysis.settings.policy == "range":
                candidates = finder.range_candidates(cuda=cuda)
            else:
                candidates = [finder.candidate(finder.installed_core(), cuda=cuda)]
            self._finders |= dict.fromkeys(candidates, finder)
            found += candidates
        return list(dict.fromkeys(found))

    def _has_rival_outcomes(self, install: Install) -> bool:
        first, *others = self.analysis.assessed.of(install).assessments
        return any(each.stack.packages != first.stack.packages for each in others)

    def range_candidates(self, *, cuda: str | None = None) -> list[Candidate]:
        """The oldest pair that the ranges admit, with tvm-ffi's floor, and the newest."""
        limits = {name: self.demands.on(name) for name in (DSL, QUACK)}
        if not any(limits.values()):
            return [self.candidate(self.installed_core(), cuda=cuda)]
        # Where nothing can be installed, this explains why.
        newest = self.installed_core()
        if newest.quack == ABSENT:
            dsls = self.catalog.matching(DSL, [n.specifier for n in limits[DSL]], to_install=False)
            pairs = [Pins.of_pair(each.version, ABSENT) for each in dsls]
        else:
            pairs = admitted_pairs(self.catalog, limits[DSL], limits[QUACK]) or [newest]
        # A member that the repository does not declare has no floor: it is the newest at both ends.
        declared = [name for name in limits if limits[name]]

        def height(pair: Pins) -> list[Version]:
            return [Version(pair.packages[name]) for name in declared]

        newest_first = sorted(pairs, reverse=True)
        low = self._first_installable(sorted(newest_first, key=height), cuda)
        high = self._first_installable(sorted(newest_first, key=height, reverse=True), cuda)
        return list(dict.fromkeys([self._with_tvm_ffi_floor(low), high]))

    def base_wheels(self, *, gpu: bool) -> tuple[Wheel, ...]:
        """torch with its needs, and triton. A CPU build spares gigabytes of CUDA libraries."""
        builds = self.catalog.matching(TORCH, [], to_install=True)
        wanted = [build for build in builds if (build.version.local == "cpu") != gpu]
        preferred = {TORCH: wanted[0].version} if wanted else {}
        problem = Problem([any_release(TORCH), any_release(TRITON)], preferred=preferred)
        try:
            return solve(problem, self.catalog).wheels
        except Conflict as conflict:
            raise ResolutionError(
                f"torch cannot be installed ({conflict}); give an interpreter that has it with"
                " --python"
            ) from None

    def download(self, wheels: Iterable[Wheel]) -> list[Path]:
        """The wheels' files, in the same order."""
        wheels = list(wheels)
        if absent := {wheel for wheel in wheels if not self.catalog.is_at_hand(wheel)}:
            print(f"Downloading {counted(len(absent), 'wheel')}", file=sys.stderr)
        return self.catalog.download(wheels)

    def pinned(self, name: str) -> Version | None:
        """The version that the repository pins exactly, if all its other limits allow it."""
        limits = self.demands.on(name)
        if from_url := next((need for need in limits if need.is_url), None):
            raise InputError(
                f"{from_url.origin}: {name} comes from a URL, so its version is unknown; {_BY_HAND}"
            )
        pins = {version for need in limits if (version := exact_version(need.specifier))}
        agreed = [pin for pin in pins if all(pin in need.specifier for need in limits)]
        return max(agreed, default=None)

    def _overlay(self, pins: Pins, cuda: str) -> tuple[Problem, list[str]]:
        """The pins and their needs as the whole repository gets them, and its other members."""
        demands = replace(self.demands, cuda=cuda).moved_to(pins)
        others = [need for need in demands.requirements if need.name not in pins.names]
        whole = self._whole_with(pins, others)
        imported = []
        for name, member in self._members.items():
            is_optional = member.compiler or not member.cases
            is_new = name in whole.versions and name not in pins.names
            if is_new and is_optional and not member.everywhere:
                imported.append(name)
        return overlay_problem(demands, pins, whole, self._provided), imported

    def _whole_with(self, pins: Pins, others: Sequence[Need]) -> Solution:
        if self.demands.locked or not all(is_kernel_package(need.name) for need in others):
            try:
                whole = self.whole.solve(pins)
            except ResolutionError as conflict:
                self._say(f"the repository as a whole would not install with {pins}: {conflict}")
            else:
                if whole.unread:
                    names = shorten(", ".join(sorted(whole.unread)), 80, placeholder=" ...")
                    self._say(f"not taken into account, for lack of metadata: {names}")
                return whole
        return Solution({}, (), {})

    def _first_installable(self, pairs: Sequence[Pins], cuda: str | None) -> Candidate:
        for pair in pairs:
            with suppress(ResolutionError):
                return self.candidate(pair, cuda=cuda)
        return self.candidate(pairs[0], cuda=cuda)

    def _with_tvm_ffi_floor(self, candidate: Candidate) -> Candidate:
        """The oldest tvm-ffi with which the same packages can still be installed."""
        limits = [need.specifier for need in self.demands.on(TVM_FFI)]
        problem, members = self._overlay(candidate.pins, candidate.cuda)
        names = [any_release(w.name) for w in candidate.wheels if w.name in (FA4, *members)]
        for release in reversed(self.catalog.matching(TVM_FFI, limits, to_install=True)):
            needs = [*problem.needs, exactly(TVM_FFI, release.version), *names]
            with suppress(Conflict):
                solution = solve(replace(problem, needs=needs), self.catalog)
                return replace(candidate, wheels=solution.wheels)
        return candidate

    def _say(self, note: str) -> None:
        if note not in self._said:
            self._said.add(note)
            print(f"pinsync: note: {printable(note)}", file=sys.stderr)
