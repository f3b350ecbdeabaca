"""What the members' own releases use that some DSL or QuACK lacks, worked out ahead of time.

A member's file lists its releases, and the releases of `cutlass` and `quack` that they were held
against. Each row of `uses` is [name, objection, path, using, fatal, failing, working], and ends in
four masks. Of the member's releases: those with the use, and those that evaluate it when they are
imported. Of the DSL's or QuACK's: those in which it fails, and those in which it works.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from typing import NamedTuple, TypeAlias

from pinsync.knowledge.names import PACKAGE_OF, PAIR_ROOTS, Fault, NameTables, Release, bit_of
from pinsync.knowledge.names_table import chosen

# A name, an objection, and the releases in which the use fails and works.
_Failure: TypeAlias = tuple[str, str, int, int]


class MemberUse(NamedTuple):
    """A name that a member's own code uses."""

    name: str
    call: str
    aliased: int
    # From the top of the wheel.
    path: str
    breaks_import: bool


def member_faults(
    member: str, packages: Mapping[str, str], tables: NameTables
) -> Iterator[tuple[Fault, str, bool]]:
    """Each with a file that has the use, and whether it breaks the member's import."""
    document = tables.member(member)
    own = document and bit_of(packages[member], document["releases"])
    if not own:
        return
    bits = {root: bit_of(packages.get(PACKAGE_OF[root], ""), document[root]) for root in PAIR_ROOTS}
    for name, objection, path, using, fatal, failing, working in document["uses"]:
        if using & own and failing & bits[root := name.partition(".")[0]]:
            fault = Fault(name, objection or None, chosen(document[root], working))
            yield fault, path, bool(fatal & own)


def encode_member(uses: Mapping[str, Iterable[MemberUse]], tables: NameTables) -> str:
    """The file for a member's releases, which come oldest first. It has one use a line."""
    masks: dict[_Failure, tuple[int, int]] = {}
    paths: dict[_Failure, str] = {}
    failures_of = cache(partial(failures, tables))
    for at, found in enumerate(uses.values()):
        for use in sorted(found, key=lambda use: (use.breaks_import, use.path)):
            for key in failures_of(use.name, use.call, use.aliased):
                using, fatal = masks.get(key, (0, 0))
                masks[key] = using | 1 << at, fatal | use.breaks_import << at
                if use.breaks_import or not fatal:
                    paths[key] = use.path
    header = {"releases": list(uses)} | {root: tables.table(root).releases for root in PAIR_ROOTS}
    rows = (json.dumps([*key[:2], paths[key], *masks[key], *key[2:]]) for key in sorted(masks))
    fields = "".join(f'"{key}": {json.dumps(value)},\n' for key, value in header.items())
    return "{\n" + fields + '"uses": [\n' + ",\n".join(rows) + "\n]\n}\n"


def failures(tables: NameTables, name: str, call: str, aliased: int) -> list[_Failure]:
    table = tables.table(name.partition(".")[0])
    failing: dict[Fault, int] = {}
    for bit in (1 << at for at in range(len(table.releases))):
        if fault := Release(table, bit).fault(name, call, aliased):
            failing[fault] = failing.get(fault, 0) | bit
    return [
        (
            fault.name,
            fault.objection or "",
            mask,
            sum(bit_of(v, table.releases) for v in fault.having),
        )
        for fault, mask in failing.items()
    ]
