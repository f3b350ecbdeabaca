"""A comparison for people: regressions and repairs, changed code, the rest, and the gaps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pinsync.compare.comparison import Change, Comparison, Entry
from pinsync.compare.disassembly import Listing
from pinsync.compare.kernels import kernel_changes
from pinsync.compare.sides import Subject
from pinsync.evidence.model import BUILT_IN
from pinsync.model.text import counted
from pinsync.model.verdicts import PASSES
from pinsync.report.comparison_words import (
    LONGEST_NAME,
    counts,
    described,
    error_of,
    gravity,
    grouped,
    move,
    new_spills,
    targets_of,
    title,
    verdict_of,
    why_unknown,
)
from pinsync.report.kernel_changes import (
    ROWS_FOR_A_REVIEWER,
    each_once,
    kernel_parts,
    unreached_parts,
)
from pinsync.report.page import Excerpt, Heading, Items, Part, Table
from pinsync.repository.code.model import Kernel


class Room(NamedTuple):
    """The most that is shown of each thing."""

    comparisons: int
    rows: int
    errors: int
    names: int
    listings: int
    diff_lines: int
    kernels: int


WHOLE = Room(*[1_000_000] * len(Room._fields))
# For a pull request's comment, which GitHub limits to 65,536 characters.
COMMENT = Room(
    comparisons=2, rows=8, errors=3, names=4, listings=3, diff_lines=40, kernels=ROWS_FOR_A_REVIEWER
)

_FOR_ALL = "pinsync compare shows all, in a terminal or as HTML"
_LONGEST_ERROR = 600
_SECTIONS: list[tuple[str, Literal["", "bad", "good"], tuple[Change, ...]]] = [
    ("Regressions", "bad", ("regressed",)),
    ("Failing, with no earlier result", "bad", ("failing",)),
    ("Repairs", "good", ("repaired", "added")),
    ("Failed before, and not tried as far since", "", ("unconfirmed",)),
    ("Failing with both, in different ways", "", ("fails-otherwise",)),
]
_ORIGINS = {"shipped": "pinsync's evidence", "own": "this repository's", "new": "this run"}


def subject_parts(
    subject: Subject, room: Room, listings: Sequence[Sequence[Listing]] = ()
) -> list[Part]:
    """`listings` has the disassembly of each comparison, where that was asked for."""
    reports = [
        _Report(comparison, subject.edited, room, listings[index] if listings else ())
        for index, comparison in enumerate(subject.comparisons)
    ]
    reports.sort(key=lambda report: not report.has_setback)
    of_stacks = [report for report in reports if not report.comparison.is_of_code]
    of_code = [report for report in reports if report.comparison.is_of_code]
    parts = each_once([(report.comparison, list(report.parts())) for report in of_code])
    parts += (part for report in of_stacks[: room.comparisons] for part in report.parts())
    if more := len(of_stacks[room.comparisons :]):
        parts.append(f"And {counted(more, 'more comparison')}; {_FOR_ALL}.")
    parts += unreached_parts(subject)
    parts += (f"Not compared: {each}." for each in subject.omissions[: room.rows])
    return parts or ["This change moves no stack and no kernel, so there is nothing to compare."]


def _is_changed_case(entry: Entry) -> bool:
    """The cases of the repository's probes are shown by kernel, where they name their kernels."""
    is_shown_by_kernel = entry.place.run.suite != BUILT_IN and all(
        each.result.definitions for each in entry.builds or ()
    )
    return entry.code == "changed" and not (is_shown_by_kernel and not entry.times)


class _Report:
    def __init__(
        self,
        comparison: Comparison,
        edited: Sequence[Kernel],
        room: Room,
        listings: Sequence[Listing],
    ) -> None:
        self.comparison = comparison
        self._edited = edited
        self._kernels = kernel_changes(comparison)
        self._entries = comparison.entries()
        self._room = room
        self._listings = listings
        self.has_setback = any(each.is_setback for each in self._entries)

    def parts(self) -> Iterator[Part]:
        yield from self._of_code() if self.comparison.is_of_code else self._of_stacks()

    def _of_code(self) -> Iterator[Part]:
        """With nothing changed, it is one line."""
        yield from kernel_parts(self._kernels, self._edited, self._room.kernels)
        yield from self._spills()
        yield from self._sections()
        yield from self._disassembly(self._listings)
        unknown = [each for each in self._having("unknown") if self._is_open_question(each)]
        if lines := [*self._why_unknown(unknown), *self._empty_runs()]:
            yield from (Heading("Not covered"), Items(lines))

    def _is_open_question(self, entry: Entry) -> bool:
        """A gap on both sides is no news, and neither is a test that was added or removed."""
        if self.comparison.has_old_gap(entry):
            return False
        is_on_one_side = any(side.lacks(entry.place) for side in self.comparison)
        return entry.verdicts[1] == "inconclusive" or not is_on_one_side

    def _sections(self) -> Iterator[Part]:
        for heading, tone, changes in _SECTIONS:
            if entries := self._having(*changes):
                yield Heading(heading, tone=tone)
                yield from self._outcomes(entries)

    def _spills(self) -> Iterator[Part]:
        if spills := list(new_spills(self.comparison)):
            yield from (f"Warning: {each}." for each in spills[: self._room.rows])
        if more := len(spills[self._room.rows :]):
            yield f"And {counted(more, 'more stack frame')} grew."

    def _of_stacks(self) -> Iterator[Part]:
        yield Heading(title(self.comparison), level=1)
        yield self._setting()
        yield self._tally()
        yield from self._spills()
        yield from self._sections()
        if faults := self.comparison.new_faults():
            yield Heading("Known faults of the new stack", tone="bad")
            yield Items([f"{each.reason} ({each.source})" for each in faults[: self._room.rows]])
        if own := kernel_parts(self._kernels, self._edited, self._room.kernels):
            yield from (Heading("The repository's kernels"), *own)
        if changed := [each for each in self._entries if _is_changed_case(each)]:
            yield Heading("Changed machine code")
            yield from self._changed(changed)
        yield from self._disassembly(self._listings)
        for heading, lines in (("The same", self._same()), ("Not covered", self._uncovered())):
            if items := list(lines):
                yield from (Heading(heading), Items(items))

    def _having(self, *changes: Change) -> list[Entry]:
        return [each for each in self._entries if each.change in changes]

    def _setting(self) -> str:
        old, new = map(described, self.comparison)
        kept = [f"{name} {version}" for name, version in new.items() if old.get(name) == version]
        install = self.comparison.after.install
        seen = (
            o for each in self._entries for o in (each.before, each.after, *(each.builds or ()))
        )
        origins = {each.origin for each in seen if each}
        sources = " and ".join(words for name, words in _ORIGINS.items() if name in origins)
        sentences = [
            install and f"In {install.path}.",
            kept and f"Both have {', '.join(kept)}.",
            sources and f"From {sources}.",
            *self._beside(),
        ]
        return " ".join(each for each in sentences if isinstance(each, str) and each)

    def _beside(self) -> Iterator[str]:
        old, new = (side.beside for side in self.comparison)
        for name, version in new.items():
            versions = " → ".join(dict.fromkeys([old.get(name, version), version]))
            member = self.comparison.after.scope.members[name].title
            yield f"{member} is not in the stack; its cases were tried with {versions}."

    def _tally(self) -> str:
        codes = [each.code for each in self._entries if each.code]
        outcomes = (
            f"{counted(len(self._having('regressed')), 'regression')} and "
            f"{counted(len(self._having('repaired', 'added')), 'repair')}"
        )
        known = len(self._entries) - len(self._having("unknown", "failing"))
        if not known:
            return "No case has a result on both sides, so nothing was compared."
        code = (
            f"changed in {codes.count('changed')} of {len(codes)}" if codes else "was not compared"
        )
        return f"{outcomes} in {counted(known, 'case')}, counted by target. Machine code {code}."

    def _outcomes(self, entries: Sequence[Entry]) -> Iterator[Part]:
        rows = grouped(entries, lambda e: (e.place.case, verdict_of(e.before), verdict_of(e.after)))
        yield from self._table(
            ("case", "targets", "before", "after"),
            [(case, targets_of(group), *verdicts) for (case, *verdicts), group in rows.items()],
        )
        errors = grouped(entries, error_of)
        errors.pop("", None)
        for error, group in list(errors.items())[: self._room.errors]:
            yield f"{self._cases(group)}:"
            yield Excerpt(error[:_LONGEST_ERROR])
        if more := len(list(errors)[self._room.errors :]):
            yield f"And {counted(more, 'other error')}."
        if unmoved := [e for e in entries if e.change == "unconfirmed" and e.code == "same"]:
            yield f"The machine code is the same as that which failed: {self._cases(unmoved)}."
        if excused := [each for each in entries if each.is_excused]:
            yield (
                "Not held against this repository, which does not install that member or name "
                f"that target: {self._cases(excused)}."
            )

    def _changed(self, entries: Sequence[Entry]) -> Iterator[Part]:
        header = ("kernel", "case", "target", "registers", "stack frame", "time (µs)")
        rows = [
            (
                ", ".join(name for name, *_ in each.changed_kernels),
                each.place.case,
                each.place.run.target,
                *map(move, (each.figure("registers"), each.figure("spill_bytes"), each.times)),
            )
            for each in sorted(entries, key=gravity)
        ]
        width = len(header) if any(each.times for each in entries) else -1
        yield from self._table(header[:width], [row[:width] for row in rows])

    def _disassembly(self, listings: Sequence[Listing]) -> Iterator[Part]:
        for listing in listings[: self._room.listings]:
            place, most = listing.entry.place, self._room.diff_lines
            yield Heading(f"Disassembly of {listing.kernel}: {place.case} on {place.run.target}")
            if listing.problem:
                yield f"It cannot be shown: {listing.problem}."
                continue
            opcodes = ", ".join(f"{name} {more:+}" for name, more in listing.opcodes[:8])
            yield f"Instructions: {move(listing.instructions)}{opcodes and f' ({opcodes})'}."
            if not listing.diff:
                yield "They read alike, and differ only in registers, scheduling or branch targets."
                continue
            yield Excerpt("\n".join(listing.diff[:most]), is_diff=True)
            if more := len(listing.diff[most:]):
                yield f"And {counted(more, 'more line')}."
        if more := len(listings[self._room.listings :]):
            yield f"The other formats show the disassembly of {counted(more, 'more kernel')}."

    def _same(self) -> Iterator[str]:
        steady = self._having("none")
        if same := [each for each in steady if each.code == "same"]:
            yield f"The same machine code: {counts(same)}."
        twins = (each for each in self._entries if each.same_as_ran)
        for gpu, group in grouped(twins, lambda e: e.same_as_ran and e.same_as_ran[0].gpu).items():
            yield (
                f"The same code as ran on {gpu}: {counts(group)}. "
                "That is no run of the new stack, so they stay compiled."
            )
        if failing := [each for each in steady if each.verdicts[0] == "failed"]:
            yield f"Failing alike with both: {self._cases(failing)}."
        if plain := [e for e in steady if e.verdicts[0] in PASSES and not e.has_kernels]:
            yield f"Passing with both, with no kernel: {self._cases(plain)}."
        if absent := [each for each in steady if each.verdicts[0] == "unsupported"]:
            yield f"Unsupported with both: {counts(absent)}."

    def _uncovered(self) -> Iterator[str]:
        yield from self._why_unknown(self._having("unknown"))
        yield from self._empty_runs()
        if blind := [each for each in self._entries if each.has_kernels and not each.code]:
            yield f"No digests to compare: {counts(blind)}; pinsync compare makes them."
        yield from self._limits()

    def _why_unknown(self, entries: Sequence[Entry]) -> Iterator[str]:
        side = "code" if self.comparison.is_of_code else "stack"
        reasons = list(grouped(entries, lambda each: why_unknown(each, side)).items())
        for why, group in reasons[: self._room.rows]:
            yield f"{why}: {self._cases(group)}."
        if more := len(reasons[self._room.rows :]):
            yield f"And {counted(more, 'other reason')}; {_FOR_ALL}."

    def _empty_runs(self) -> Iterator[str]:
        empty: dict[str, list[str]] = defaultdict(list)
        for suite, target in self.comparison.empty_runs():
            empty["the built-in kernels" if suite == BUILT_IN else f"probe {suite}"].append(target)
        for suite, targets in list(empty.items())[: self._room.rows]:
            where = "on either side" if self.comparison.is_of_code else "with either stack"
            yield f"No result {where}: {suite} on {', '.join(targets)}."

    def _limits(self) -> Iterator[str]:
        after, scope = self.comparison.after, self.comparison.after.scope
        seen = (each.after.conditions for each in self._entries if each.after)
        launched = {conditions.target for conditions in seen if conditions.gpu}
        if targets := [target for target in scope.targets if target not in launched]:
            yield f"Launches on {', '.join(targets)}: a hang or wrong numbers would not show."
        members = (scope.members[name] for name in after.stack.packages)
        if titles := [member.title for member in members if not member.cases]:
            yield f"No built-in case compiles a kernel of {', '.join(titles)}."
        if scope.globs:
            yield f"Cases that do not match {', '.join(scope.globs)}."
        elif after.install and not scope.probes:
            yield "The repository's own kernels, as it has no probe."
        if any(each.code for each in self._entries):
            yield "Constant data and the host's launch code, which digests leave out."

    def _table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[Part]:
        yield Table(header, [list(map(self._short, row)) for row in rows[: self._room.rows]])
        if more := len(rows[self._room.rows :]):
            yield f"And {more} more; {_FOR_ALL}."

    def _cases(self, entries: Sequence[Entry]) -> str:
        """Such as "fa4/paged, fa4/plain on sm_90, sm_100"."""
        cases = grouped(entries, lambda each: each.place.case)
        shown = grouped(list(cases.items())[: self._room.names], lambda each: targets_of(each[1]))
        named = (
            f"{', '.join(self._short(case) for case, _ in group)} on {targets}"
            for targets, group in shown.items()
        )
        more = len(cases) - self._room.names
        return "; ".join(named) + (f"; and {more} more" if more > 0 else "")

    def _short(self, name: str) -> str:
        is_cut = self._room != WHOLE and len(name) > LONGEST_NAME
        return f"…{name[-LONGEST_NAME:]}" if is_cut else name
