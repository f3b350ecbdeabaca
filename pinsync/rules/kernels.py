"""The inventory: each kernel, with how far the evidence proves it for each target."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from pinsync.judge.assess import Assessment
from pinsync.judge.kernels import KernelVerdicts
from pinsync.model.findings import Finding, Location, Severity
from pinsync.model.pair import DSL
from pinsync.model.text import counted
from pinsync.model.verdicts import PASSES, Standing, worst
from pinsync.repository.code.compilers import COMPILERS
from pinsync.repository.code.model import Kernel
from pinsync.rules.analysis import Analysis


class Entry(NamedTuple):
    """One kernel, with its verdict for each target."""

    kernel: Kernel
    # The wheel that holds it; None for the repository's own.
    package: str | None
    targets: dict[str, Standing]

    @property
    def is_proven(self) -> bool:
        """One target is enough, since many kernels are written for one GPU. None may fail."""
        verdicts = self.targets.values()
        return "failed" not in verdicts and any(verdict in PASSES for verdict in verdicts)


def by_compiler(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Only the compilers that have a kernel, in their usual order."""
    groups: dict[str, list[Entry]] = {name: [] for name in COMPILERS}
    for entry in entries:
        groups[entry.kernel.compiler].append(entry)
    return {name: group for name, group in groups.items() if group}


def count_proven(entries: Iterable[Entry]) -> int:
    return sum(entry.is_proven for entry in entries)


def root_stacks(analysis: Analysis) -> list[Assessment]:
    """The stacks that the repository's own kernels are proven with."""
    return analysis.assessed.of(analysis.installs[0]).assessments if analysis.installs else []


def inventory(
    analysis: Analysis, kernels: Iterable[Kernel], package: str | None = None
) -> list[Entry]:
    """Where the root can give several stacks, the one that is least proven counts."""
    stacks = root_stacks(analysis)

    def said(stack: Assessment) -> KernelVerdicts:
        return stack.wheel_definitions if package else stack.definitions

    def verdict(kernel: Kernel, target: str) -> Standing:
        verdicts = (said(each).get((kernel.definition, target), "unknown") for each in stacks)
        return worst(verdicts, "unknown")

    targets = analysis.judge.targets
    return [Entry(k, package, {target: verdict(k, target) for target in targets}) for k in kernels]


def own_inventory(analysis: Analysis) -> list[Entry]:
    return inventory(analysis, analysis.project.code.kernels)


def too_few_kernels(analysis: Analysis) -> Iterator[Finding]:
    shares = analysis.settings.require_kernels
    if not any(shares.values()):
        return
    for compiler, entries in by_compiler(own_inventory(analysis)).items():
        share = shares.get(compiler, 0)
        if count_proven(entries) / len(entries) < share:
            reason = f"`require-kernels` asks for {100 * share:g}% of them to be proven"
            yield _unproven(analysis, compiler, "error", f"{_count(entries)}, and {reason}")


def unproven_after_bump(analysis: Analysis, moved: Collection[str], said: str) -> Iterator[Finding]:
    """`moved` names the members, and is empty for a new stack. `said` tells of the move."""
    if any(too_few_kernels(analysis)):
        return
    # Most members serve the DSL, so any move but another compiler's may touch its kernels.
    other_compilers = COMPILERS.keys() - {DSL}
    touches_dsl = not moved or not other_compilers.issuperset(moved)
    for compiler, entries in by_compiler(own_inventory(analysis)).items():
        is_touched = touches_dsl if compiler == DSL else compiler in moved
        if is_touched and count_proven(entries) < len(entries):
            yield _unproven(analysis, compiler, "warning", f"{said}, and {_count(entries)}")


def _count(entries: Sequence[Entry]) -> str:
    """The entries are of one compiler."""
    compiler = entries[0].kernel.compiler
    kind = "own kernel" if compiler == DSL else f"own {COMPILERS[compiler].title} kernel"
    unproven, total = len(entries) - count_proven(entries), counted(len(entries), kind)
    return f"no evidence for this stack covers {unproven} of the repository's {total}"


def _unproven(analysis: Analysis, compiler: str, severity: Severity, said: str) -> Finding:
    origins = (each.stack.origins.get(compiler) for each in root_stacks(analysis))
    location: Location | None = next((each.location for each in origins if each), None)
    if analysis.settings.probes:
        remedy = "run `pinsync verify`; `pinsync kernels` then lists those that no probe reaches"
    else:
        remedy = (
            "run `pinsync init` to make probes of the tests, and then `pinsync verify`; "
            "`pinsync kernels` lists the kernels"
        )
    return Finding("unproven-kernels", severity, location, said, remedy)
