"""Findings that only a report gives: what its tracebacks show, and what it leaves out."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinsync.doctor.environment import STACK
from pinsync.doctor.expectations import Expectations
from pinsync.doctor.hints import PACKAGE_OF_USER, may_be_the_cause
from pinsync.doctor.repairs import Repairs
from pinsync.doctor.reported import ReportedEnvironment
from pinsync.knowledge.names import PACKAGE_OF, NameTables
from pinsync.knowledge.names_advice import replacement
from pinsync.knowledge.shipped import KnownBad
from pinsync.model.findings import Finding, Related
from pinsync.model.pair import DSL, QUACK
from pinsync.model.text import masked
from pinsync.stacks.paste_text import MissingName

ASK = "ask for the output of `pip list`, or of `pinsync doctor`, from that machine"
_MOST_NAMES = 10
_MOST_ERRORS = 3
_LONGEST_ERROR = 200


class Traces:
    """The tracebacks of a report, read against its stack."""

    def __init__(self, report: ReportedEnvironment, expected: Expectations) -> None:
        self._report = report
        self._knowledge = expected.knowledge
        self._faults = expected.faults
        self._tables = NameTables()
        ours = (each for each in report.paste.missing if _root(each) in PACKAGE_OF)
        self._missing = list(ours)[:_MOST_NAMES]

    @property
    def wishes(self) -> list[tuple[str, SpecifierSet]]:
        """Releases that have the missing names, and then, for a small repair, the same DSL."""
        wishes = []
        for missing in self._missing:
            package, having = PACKAGE_OF[_root(missing)], self._having(missing)
            # A known fault says for itself where to go.
            if having and not self._is_explained(missing):
                listed = filter(None, [self._report.stack.packages.get(package)])
                lacking = {*self._knowledge.releases(package), *listed}.difference(having)
                wishes.append((package, SpecifierSet(",".join(f"!={v}" for v in lacking))))
        if dsl := self._report.packages.get(DSL):
            wishes.append((DSL, SpecifierSet(f"=={dsl.release}")))
        return wishes

    def findings(self, repairs: Repairs) -> Iterator[Finding]:
        yield from (self._missing_name(each, repairs) for each in self._missing)
        yield from self._suspects()
        yield from self._known_errors()
        if self._report.can_be_judged:
            yield from self._gaps()

    def _having(self, missing: MissingName) -> list[str]:
        table = self._tables.table(_root(missing))
        mask = table.trace(missing.name).having[-1]
        return [release for bit, release in enumerate(table.releases) if mask >> bit & 1]

    def _is_explained(self, missing: MissingName) -> bool:
        return any(e.symptom and e.symptom in missing.location.excerpt for e in self._faults)

    def _missing_name(self, missing: MissingName, repairs: Repairs) -> Finding:
        name, having = PACKAGE_OF[_root(missing)], self._having(missing)
        package = self._report.packages.get(name)
        notes = [f"{name} has it in {self._spans(missing, having)}"] if having else []
        if package is None or not package.is_certain:
            message = f"`{missing.name}` is missing there, and the report does not list {name}"
            remedy = repairs.reach_goal() if self._is_explained(missing) else ASK
        elif str(package.release) in having and package.origin.how != "installed":
            message = (
                f"`{missing.name}` is missing there, so that is hardly the {package}"
                f" that is asked for: {'; '.join(package.origin.chain)}"
            )
            remedy = ASK
        elif str(package.release) in having or missing.name in PACKAGE_OF:
            message = f"{package} has `{missing.name}`, so its files there are lost or overwritten"
            remedy, notes = repairs.replace(package), []
        else:
            message = f"{package} has no `{missing.name}`"
            remedy = self._way_to(missing, having, repairs)
            notes += self._advice(missing)
        if not having:
            notes.append(f"no release of {name} that pinsync knows has it")
        return Finding("missing-name", "error", missing.location, message, remedy, (), tuple(notes))

    def _way_to(self, missing: MissingName, having: list[str], repairs: Repairs) -> str:
        name = PACKAGE_OF[_root(missing)]
        goal = repairs.goal.get(name)
        if self._is_explained(missing) or str(goal) in having:
            return repairs.reach_goal()
        user = PACKAGE_OF_USER.get(missing.user, missing.user)
        code = f"the code of {user}" if user else "the code"
        if name not in STACK:
            return f"change or upgrade {code} that uses it, or install a {name} that has it"
        return f"change or upgrade {code} that uses it: no sound stack that fits has the name"

    def _advice(self, missing: MissingName) -> Iterator[str]:
        versions = self._report.stack.packages
        releases = self._tables.releases_of(versions)
        if other := replacement(missing.name, releases):
            yield f"this stack has `{other}`"

    def _spans(self, missing: MissingName, having: list[str]) -> str:
        """Such as "4.4.0 to 4.5.2, 4.7.0"."""
        releases = sorted(self._tables.table(_root(missing)).releases, key=Version)
        runs = (list(run) for has, run in groupby(releases, having.__contains__) if has)
        return ", ".join(" to ".join(dict.fromkeys((run[0], run[-1]))) for run in runs)

    def _suspects(self) -> Iterator[Finding]:
        """Known faults whose error is there, where the report leaves open whether they hold."""
        for entry in self._knowledge.entries:
            location = self._report.sighting(entry.symptom)
            if location and entry not in self._faults and self._may_hold(entry, location.line):
                holds = " with ".join(f"{name}{limit}" for name, limit in entry.packages.items())
                where = ", ".join(filter(None, (entry.cuda, *entry.targets)))
                message = f"this is the error of {holds}{where and f' on {where}'}: {entry.reason}"
                notes = (
                    f"the report leaves open whether that holds; if so, use {entry.replacement}",
                )
                yield Finding("known-bad", "warning", location, message, ASK, (), notes)

    def _known_errors(self) -> Iterator[Finding]:
        for entry in self._knowledge.known_errors:
            location = self._report.sighting(entry.symptom)
            if location and self._may_hold(entry, location.line):
                remedy, notes = f"use {entry.replacement}", (f"measured: {entry.source}",)
                yield Finding("known-error", "error", location, entry.reason, remedy, (), notes)

    def _may_hold(self, entry: KnownBad, line: int) -> bool:
        """A version that the report does not list is no evidence against the traceback."""
        report = self._report
        listed = {n: e.release for n, e in report.packages.items() if e.origin.how == "installed"}
        return (
            all(listed[name] in limit for name, limit in entry.packages.items() if name in listed)
            and (entry.cuda in (None, report.cuda) or not report.shows_flavour)
            and may_be_the_cause(entry, report.paste, line)
        )

    def unexplained(self, findings: Sequence[Finding]) -> Iterator[Finding]:
        """Once one error is explained, the others are taken for what it led to."""
        paste = self._report.paste
        errors = paste.errors
        listed = {each.location.line for each in paste.listed}
        places = (each.location for each in findings if each.rule != "partial-report")
        is_explained = any(place and place.line not in listed for place in places)
        if not errors or is_explained:
            return
        (error, location), *others = errors
        yield Finding(
            "unknown-error",
            "warning",
            location,
            f"this error matches nothing that pinsync knows: {masked(error)[:_LONGEST_ERROR]}",
            "look for its cause elsewhere; what is said here of the versions does not explain it",
            tuple(Related(place, "nor does this") for _, place in others[:_MOST_ERRORS]),
        )

    def _gaps(self) -> Iterator[Finding]:
        report = self._report
        gaps = [f"{name} is not judged: {why}" for name, why in report.stack.unread.items()]
        gaps += (
            f"{package} is a release that pinsync does not know"
            for package in (report.packages[name] for name in STACK if name in report.packages)
            if package.release not in map(Version, self._knowledge.releases(package.name))
        )
        gaps += report.doubts([QUACK], None)
        origin = report.packages[DSL].origin if DSL in report.packages else None
        if origin and origin.how != "installed":
            gaps.append(f"the report does not list {DSL}; {'; '.join(origin.chain)}")
        if gaps:
            place = origin and origin.location
            message = "only a part of this stack can be judged"
            yield Finding("partial-report", "warning", place, message, ASK, (), tuple(gaps))


def _root(missing: MissingName) -> str:
    return missing.name.partition(".")[0]
