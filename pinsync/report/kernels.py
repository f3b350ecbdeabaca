"""The inventory of kernels, for people and as JSON."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from pinsync.model.pair import DSL
from pinsync.model.text import counted
from pinsync.repository.code.compilers import COMPILERS
from pinsync.rules.kernels import Entry, by_compiler, count_proven


def kernel_fields(entry: Entry) -> dict[str, Any]:
    kernel = entry.kernel
    return {
        "name": kernel.name,
        "path": kernel.path,
        "line": kernel.line,
        "package": entry.package,
        "compiler": kernel.compiler,
        "shipped": kernel.is_shipped,
        "targets": entry.targets,
    }


def count_fields(entries: Sequence[Entry]) -> dict[str, Any]:
    """`total` and `proven` count CuTe DSL kernels. `compilers` counts those of each compiler."""
    groups = by_compiler(entries)
    compilers = {
        name: _counts(group) | {"shipped": _counts(_shipped(group))}
        for name, group in groups.items()
    }
    beside = {"compilers": compilers} if groups.keys() - {DSL} else {}
    return _counts(groups.get(DSL, [])) | beside


def count_text(entries: Sequence[Entry]) -> str:
    """Such as "1 of 2", or "1 of 2 CuTe DSL, 0 of 9 Triton"."""
    groups = by_compiler(entries)
    parts = []
    for name, group in groups.items():
        title = "" if list(groups) == [DSL] else f" {COMPILERS[name].title}"
        parts.append(f"{count_proven(group)} of {len(group)}{title}")
    return ", ".join(parts)


def kernel_table(entries: Sequence[Entry]) -> str:
    blocks = []
    for package, in_package in groupby(entries, lambda each: each.package):
        groups = by_compiler(in_package)
        for name, group in groups.items():
            kind = "kernel" if list(groups) == [DSL] else f"{COMPILERS[name].title} kernel"
            blocks.append("".join(_rows(group)) + _summary(group, kind, package))
    titles = ", ".join(each.title for each in COMPILERS.values())
    return "\n".join(blocks) or f"No kernel was found ({titles}).\n"


def _rows(entries: Sequence[Entry]) -> Iterator[str]:
    """The verdicts come first, as paths are long and of any length."""
    # `check` uses this module too, and has no need of pages.
    from pinsync.report.page import text_table

    rows = []
    for kernel, _, verdicts in sorted(entries, key=lambda each: not each.kernel.is_shipped):
        cells = ("-" if each == "unknown" else each for each in verdicts.values())
        note = "" if kernel.is_shipped else " (not shipped)"
        rows.append([*cells, f"{kernel.path}:{kernel.line} {kernel.name}{note}"])
    yield from (f"{line}\n" for line in text_table([*entries[0].targets, "kernel"], rows))


def _summary(entries: Sequence[Entry], kind: str, package: str | None) -> str:
    total, shipped = counted(len(entries), kind), _shipped(entries)
    said = (
        f"{total} in {package or 'the repository'}, {count_proven(entries)} proven for some target"
    )
    if len(shipped) < len(entries):
        said += f"; {count_proven(shipped)} of the {len(shipped)} that are shipped"
    return f"{said}\n"


def _shipped(entries: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.kernel.is_shipped]


def _counts(entries: Sequence[Entry]) -> dict[str, Any]:
    return {"total": len(entries), "proven": count_proven(entries)}
