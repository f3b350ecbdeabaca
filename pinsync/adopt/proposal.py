"""The settings that suit a repository, each with its reason. What it has set already stays."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from pinsync.adopt.architectures import named_targets, suits
from pinsync.adopt.own_tests import Selection, choose_tests
from pinsync.adopt.reach import is_test_file
from pinsync.evidence.model import BUILT_IN_PROBES
from pinsync.model.pair import CUDA_FLAVOURS, PAIR
from pinsync.model.targets import KNOWN_TARGETS, TARGETS
from pinsync.repository.code.files import own_files
from pinsync.repository.code.model import Kernel
from pinsync.repository.discovery import installs
from pinsync.repository.installs import Install, flavour_of
from pinsync.repository.manifests.globs import Globs
from pinsync.repository.manifests.listing import list_files
from pinsync.repository.project import Project
from pinsync.rules.survey import Survey

Value: TypeAlias = str | list[str] | dict[str, str | list[str]]

_FA4_ENTRY = re.compile(rb"^def flash_attn_func\(", re.MULTILINE)
# Larger files are generated, and lead to no test.
_LARGEST_SOURCE = 2**20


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


def propose(project: Project, targets: Sequence[str], *, is_first: bool) -> Proposal:
    """Settings that exist were chosen with their defaults, so then only probes are added."""
    kernels = project.code.kernels
    paths = _python_files(project)
    copies = _fa4_copies(project, paths, kernels)
    entries = list(_general(project, copies)) if is_first else []
    entries += _targets(project, targets, kernels, is_first=is_first)
    chosen = targets or project.settings.targets
    in_fa4 = [each for each in kernels if each.path.startswith(tuple(f"{c}/" for c in copies))]
    wanted = [
        kernel
        for kernel in kernels
        if not (kernel in in_fa4 or is_test_file(kernel.path))
        and any(suits(kernel.definition, target) for target in chosen)
    ]
    tests = Selection()
    if wanted and not any(probe.pytest for probe in project.settings.probes):
        tests = choose_tests(project, paths, wanted, chosen, _unimportable(project, entries))
    entries += _probes(project, copies, tests)
    return Proposal(entries, kernels, in_fa4, tests)


def _unimportable(project: Project, entries: Sequence[Entry]) -> set[str]:
    """Files that need a name which some stack lacks, such as the stack at a range's floor."""
    if any(entry[:2] == ("policy", "range") for entry in entries):
        project = project._replace(settings=project.settings._replace(policy="range"))
    missing = (use for _, stack in Survey(project).judgments.shipped for use in stack.missing)
    return {use.location.path for use in missing if use.location and use.at_import}


def _python_files(project: Project) -> list[str]:
    excluded = Globs(project.settings.exclude)
    listed = list_files(project.root, lambda path: path.endswith(".py"))
    files = ((path, project.root / path) for path in own_files(listed))
    return [
        path
        for path, file in files
        if path not in excluded and file.is_file() and not file.is_symlink()
        if file.stat().st_size <= _LARGEST_SOURCE
    ]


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
        if set(targets) != set(settings.targets) or not settings.named_targets:
            ordered = [each for each in KNOWN_TARGETS if each in targets]
            yield Entry("targets", ordered, "The GPUs that the kernels must compile for.")
    elif is_first:
        named = named_targets([kernel.definition for kernel in kernels])
        if 0 < len(named) < len(TARGETS):
            yield Entry("targets", named, "The GPUs that this repository's kernels are named for.")


def _probes(project: Project, copies: Sequence[str], tests: Selection) -> Iterator[Entry]:
    probes = project.settings.probes
    taken = {*BUILT_IN_PROBES, *(probe.name for probe in probes)}
    for folder in copies:
        if all(probe.fa4 != folder for probe in probes):
            reason = "A copy of FlashAttention-4, which gets the same cases as the published one."
            yield Entry(_free_name("own-fa4", taken), {"fa4": folder}, reason)
    if tests.arguments:
        table: dict[str, str | list[str]] = {"pytest": list(tests.arguments)}
        if tests.python_path:
            table["python-path"] = list(tests.python_path)
        reason = "Tests whose imports lead to kernels. Remove any that `verify` cannot decide."
        yield Entry(_free_name("tests", taken), table, reason)


def _free_name(wish: str, taken: set[str]) -> str:
    names = (wish, *(f"{wish}-{number}" for number in range(2, len(taken) + 2)))
    taken.add(name := next(each for each in names if each not in taken))
    return name
