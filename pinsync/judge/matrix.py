"""The evidence, arranged as combinations of packages by targets."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from packaging.version import Version

from pinsync.evidence.model import BUILT_IN, Conditions, Record
from pinsync.judge.records import RecordMatcher
from pinsync.knowledge.shipped import Knowledge
from pinsync.model.pair import DSL, FA4, QUACK, TVM_FFI
from pinsync.model.pins import Pins
from pinsync.model.stack import Stack
from pinsync.model.verdicts import Standing


class Combination(NamedTuple):
    """What one row stands for. A package that was not installed has an empty version."""

    core: Pins
    cuda: str
    fa4: str
    tvm_ffi: str
    suite: str
    # The other packages that the evidence names.
    others: tuple[tuple[str, str], ...]

    @property
    def packages(self) -> dict[str, str]:
        companions = {FA4: self.fa4, TVM_FFI: self.tvm_ffi, **dict(self.others)}
        return self.core.packages | {name: text for name, text in companions.items() if text}


class Cell(NamedTuple):
    """The records of one combination on one target."""

    target: str
    records: tuple[Record, ...]
    # Made with source files that have changed since. They are shown, and count for nothing.
    stale: tuple[Record, ...]
    standing: Standing

    @property
    def failed_cases(self) -> list[str]:
        return sorted({name for record in self.records for name in record.failures})


class Row(NamedTuple):
    """One combination, with a cell for each target."""

    combination: Combination
    cells: tuple[Cell, ...]


class Matrix(NamedTuple):
    """All rows, newest first."""

    targets: tuple[str, ...]
    rows: tuple[Row, ...]


def build_matrix(
    records: Iterable[Record],
    targets: Sequence[str],
    current: Callable[[Record], Record],
    knowledge: Knowledge,
) -> Matrix:
    """`current` gives a record without its stale cases."""
    grouped: dict[Combination, dict[Conditions, list[Record]]] = defaultdict(dict)
    for record in records:
        alike = grouped[_combination(record)].setdefault(record.conditions, [])
        # A repository's evidence may repeat a shipped record.
        if record not in alike:
            alike.append(record)
    rows = []
    for combination in sorted(grouped, key=_order, reverse=True):
        found = [record for alike in grouped[combination].values() for record in alike]
        members = {n: v for n, v in combination.packages.items() if n in knowledge.members}
        # Each column names its target, so a fault of a few kernels there counts.
        matcher = RecordMatcher(
            Stack(members, combination.cuda), knowledge, targets, targets, False
        )
        cells = tuple(_cell(target, found, current, matcher) for target in targets)
        rows.append(Row(combination, cells))
    return Matrix(tuple(targets), tuple(rows))


def _combination(record: Record) -> Combination:
    conditions = record.conditions
    fa4, tvm_ffi = (conditions.versions.get(name, "") for name in (FA4, TVM_FFI))
    others = tuple(
        each for each in conditions.packages if each[0] not in (DSL, QUACK, FA4, TVM_FFI)
    )
    return Combination(conditions.core, conditions.cuda, fa4, tvm_ffi, conditions.suite, others)


def _order(row: Combination) -> tuple[object, ...]:
    fa4, tvm_ffi = Version(row.fa4 or "0"), Version(row.tvm_ffi or "0")
    return DSL in row.core.names, row.core, row.cuda, row.suite == BUILT_IN, fa4, tvm_ffi, row.suite


def _cell(
    target: str,
    records: Sequence[Record],
    current: Callable[[Record], Record],
    matcher: RecordMatcher,
) -> Cell:
    # Failures first, then runs on a GPU: those decide the cell.
    here = sorted(
        (record for record in records if record.conditions.target == target),
        key=lambda record: (not record.failures, not record.conditions.gpu, record.conditions),
    )
    today = list(map(current, here))
    stale = (old for old, new in zip(here, today, strict=True) if len(new.cases) < len(old.cases))
    fresh = tuple(record for record in today if record.cases)
    proof = matcher.proof((record, False) for record in fresh)
    standing = matcher.standing(target, proof, proof.failures) if fresh else "unknown"
    return Cell(target, fresh, tuple(stale), standing)
