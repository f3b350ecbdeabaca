"""The settings that suit a repository, each with its reason. What it has set already stays."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from pinsync.adopt.architectures import named_targets, suits
from pinsync.adopt.import_folders import python_files
from pinsync.adopt.own_tests import Selection, choose_tests
from pinsync.adopt.reach import is_test_file
from pinsync.adopt.trials.model import Trials
from pinsync.evidence.model import BUILT_IN_PROBES
from pinsync.model.pair import CUDA_FLAVOURS, PAIR
from pinsync.model.targets import (
    KNOWN_TARGETS,
    TARGETS,
    Products,
    parse_target,
    products_for,
    products_in,
    spelled,
)
from pinsync.repository.code.model import Kernel
from pinsync.repository.discovery import installs
from pinsync.repository.installs import Install, flavour_of
from pinsync.repository.manifests.draft import name_of
from pinsync.repository.project import Project
from pinsync.rules.analysis import Analysis

Value: TypeAlias = str | list[str] | dict[str, str | int | list[str]]

_FA4_ENTRY = re.compile(rb"^def flash_attn_func\(", re.MULTILINE)
# `init --try-tests` replaces a probe that still has one of these comments above it.
GUESSED = "Tests whose imports lead to kernels. Remove any that `verify` cannot decide."
TRIED = "Chosen by `pinsync init --try-tests`, which chooses again when it is run again."


class Entry(NamedTuple):
    """One setting, with the comment that explains it."""

    # A setting, or for a table the name of a probe.
    key: str
    value: Value
    reason: str


class Proposal(NamedTuple):
    """The new settings, and the kernels that their probes should cover."""

    entries: list[Entry]
    # The repository's kernels, those of them in a copy of FA4, and the tests for the rest.
    kernels: list[Kernel]
    in_fa4: list[Kernel]
    tests: Selection
    # None where the tests were chosen without being tried.
    trials: Trials | None


class Wishes(NamedTuple):
    """What the command line asks `init` to set."""

    # As they were typed, since a product's name is kept.
    targets: Sequence[str] = ()
    with_requirements: Sequence[str] = ()


def propose(
    project: Project, wishes: Wishes, *, is_first: bool, trials: Trials | None = None
) -> Proposal:
    """Settings that exist were chosen with their defaults, so only wishes and probes are added."""
    kernels = project.code.kernels
    paths = python_files(project)
    copies = _fa4_copies(project, paths, kernels)
    entries = list(_general(project, copies)) if is_first else []
    entries += _targets(project, wishes.targets, kernels, is_first=is_first)
    entries += _with(project, wishes.with_requirements)
    set_here = next((entry.value for entry in entries if entry.key == "targets"), ())
    chosen = list(dict.fromkeys(map(parse_target, set_here))) or project.settings.targets
    in_fa4 = [each for each in kernels if each.path.startswith(tuple(f"{c}/" for c in copies))]
    taken = {*BUILT_IN_PROBES, *(probe.name for probe in project.settings.probes)}
    entries += _fa4_probes(project, copies, taken)
    tests = Selection()
    if trials is not None:
        entries += _tried_probes(trials, chosen, taken)
    elif not any(probe.pytest for probe in project.settings.probes):
        wanted = _worth_a_guess([each for each in kernels if each not in in_fa4], chosen)
        if wanted:
            tests = choose_tests(project, paths, wanted, chosen, _unimportable(project, entries))
            entries += _guessed_probe(tests, taken)
    return Proposal(entries, kernels, in_fa4, tests, trials)


def _worth_a_guess(kernels: Sequence[Kernel], targets: Sequence[str]) -> list[Kernel]:
    return [
        kernel
        for kernel in kernels
        if not is_test_file(kernel.path) and any(suits(kernel.definition, t) for t in targets)
    ]


def _unimportable(project: Project, entries: Sequence[Entry]) -> set[str]:
    """Files that need a name which some stack lacks, such as the stack at a range's floor."""
    if any(entry[:2] == ("policy", "range") for entry in entries):
        project = project._replace(settings=project.settings._replace(policy="range"))
    missing = (use for _, stack in Analysis(project).assessed.shipped for use in stack.missing)
    return {use.location.path for use in missing if use.location and use.at_import}


def _fa4_copies(project: Project, paths: Sequence[str], kernels: Sequence[Kernel]) -> list[str]:
    """Folders with FA4's forward kernels and its interface, whatever they are called."""
    places = (posixpath.split(kernel.path) for kernel in kernels)
    return [
        folder
        for folder in sorted({folder for folder, name in places if name.startswith("flash_fwd")})
        if (interface := f"{folder}/interface.py") in paths
        and _FA4_ENTRY.search((project.root / interface).read_bytes())
    ]


def _general(project: Project, copies: Sequence[str]) -> Iterator[Entry]:
    found = installs(project)
    if not found:
        return
    root = found[0]
    yield Entry("root", root.path, "The manifest whose pins the other files follow.")
    if _is_library(project, root):
        yield Entry("policy", "range", 'A library keeps ranges. An application sets "exact".')
        if not any(flavour_of(d) for each in found for d in each.declarations):
            reason = "No manifest names a CUDA flavour, so users may have either."
            yield Entry("cuda", list(CUDA_FLAVOURS), reason)
    else:
        yield Entry("policy", "exact", 'One version of each, everywhere. A library sets "range".')
    used = {d.location.path for each in found if each.path == root.path for d in each.declarations}
    vendored = {each.path for each in found if posixpath.dirname(each.path) in copies}
    if unused := sorted(vendored - used - {root.path}):
        reason = f"What came with a copy of FA4, and {root.path} does not install."
        yield Entry("exclude", [f"/{path}" for path in unused], reason)


def _is_library(project: Project, root: Install) -> bool:
    """A package that others install, and that leaves the pair's versions to them."""
    manifest = project.repository.manifests[root.path]
    is_package = bool(manifest.name) or manifest.kind in ("setup.py", "setup.cfg")
    is_pinned = any(root.exact(name) or root.locks(name) for name in PAIR)
    return is_package and bool(root.members) and not is_pinned


def _targets(
    project: Project, targets: Sequence[str], kernels: Sequence[Kernel], *, is_first: bool
) -> Iterator[Entry]:
    settings = project.settings
    if targets:
        parsed, products = set(map(parse_target, targets)), products_in(targets)
        ordered = _spelled(parsed, products, settings.products)
        if (
            ordered != _spelled(set(settings.targets), settings.products)
            or not settings.named_targets
        ):
            yield Entry("targets", ordered, "The GPUs that the kernels must compile for.")
    elif is_first:
        named = named_targets([kernel.definition for kernel in kernels])
        if 0 < len(named) < len(TARGETS):
            yield Entry("targets", named, "The GPUs that this repository's kernels are named for.")


def _with(project: Project, requirements: Sequence[str]) -> Iterator[Entry]:
    """A new requirement takes the place of an earlier one on the same package."""
    earlier = project.settings.with_requirements
    names = set(map(name_of, requirements))
    if not set(requirements) <= set(earlier):
        kept = [text for text in earlier if name_of(text) not in names]
        yield Entry("with", [*kept, *requirements], "Installed too when the probes run.")


def _spelled(targets: set[str], *products: Products) -> list[str]:
    """A product other than its target's usual one keeps its name."""
    ordered = (target for target in KNOWN_TARGETS if target in targets)
    return [spelled(each, product) for each in ordered for product in products_for(each, *products)]


def _fa4_probes(project: Project, copies: Sequence[str], taken: set[str]) -> Iterator[Entry]:
    for folder in copies:
        if all(probe.fa4 != folder for probe in project.settings.probes):
            reason = "A copy of FlashAttention-4, which gets the same cases as the published one."
            yield Entry(_free_name("own-fa4", taken), {"fa4": folder}, reason)


def _guessed_probe(tests: Selection, taken: set[str]) -> Iterator[Entry]:
    if tests.arguments:
        table = _table({"pytest": tests.arguments, "python-path": tests.python_path})
        yield Entry(_free_name("tests", taken), table, GUESSED)


def _tried_probes(trials: Trials, targets: Sequence[str], taken: set[str]) -> Iterator[Entry]:
    """One for each set of targets, so that no test is asked for where it has not passed."""
    kept_for: dict[str, set[str]] = {}
    for attempt in trials.kept:
        kept_for.setdefault(attempt.test, set()).add(attempt.target)
    groups: dict[tuple[str, ...], list[str]] = {}
    for test, own in sorted(kept_for.items()):
        limit = () if own >= set(targets) else tuple(each for each in targets if each in own)
        groups.setdefault(limit, []).append(test)
    for limit, tests in sorted(groups.items()):
        lists = {
            "pytest": tests,
            "targets": limit,
            "python-path": trials.probe.python_path,
            "requires": trials.probe.requires,
            "requires-no-deps": trials.probe.requires_no_deps,
        }
        name = _free_name("-".join(["tests", *limit]), taken)
        yield Entry(name, _table(lists) | {"repeats": trials.probe.repeats}, TRIED)


def _table(lists: Mapping[str, Sequence[str]]) -> dict[str, str | int | list[str]]:
    return {key: list(words) for key, words in lists.items() if words}


def _free_name(wish: str, taken: set[str]) -> str:
    names = (wish, *(f"{wish}-{number}" for number in range(2, len(taken) + 2)))
    taken.add(name := next(each for each in names if each not in taken))
    return name
