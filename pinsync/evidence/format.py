"""Evidence as bytes: sorted JSON with one line per case, so that a diff reads well."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from packaging.version import Version

from pinsync.evidence.case_json import case_fields, expect, load_case, texts, texts_by_name
from pinsync.evidence.inputs import UNKNOWN, portable
from pinsync.evidence.model import Build, CaseResult, Conditions, LazyCases, Record
from pinsync.evidence.table import Table, group_name
from pinsync.model.errors import InputError
from pinsync.model.verdicts import Verdict

FORMAT = 3
SIZE_LIMIT = 64 << 20
TOO_LARGE = (
    f"this evidence is larger than the limit of {SIZE_LIMIT >> 20} MiB; restore it, or delete it "
    "and run `pinsync verify`"
)

_TEXT_FIELDS = ("cuda", "suite", "target", "python", "torch", "source")
_OPTIONAL_FIELDS = ("gpu", "driver", "machine", "product")
# git merges two insertions only if some line lies between them. So numbered lines divide the
# file, and a suite's name decides after which of them it goes.
_DIVIDERS = 64


def dump(records: Iterable[Record]) -> bytes:
    by_suite: dict[str, list[Record]] = defaultdict(list)
    for record in sorted(records, key=lambda record: (record.conditions.core, record.conditions)):
        by_suite[record.conditions.suite].append(record)
    sections = [[str(number)] for number in range(_DIVIDERS + 1)]
    for suite in sorted(by_suite):
        sections[zlib.crc32(suite.encode()) % _DIVIDERS].append(_dump_suite(suite, by_suite[suite]))
    body = ",\n".join(entry for section in sections for entry in section)
    return f'{{"format": {FORMAT}, "suites": [\n{body}\n]}}\n'.encode()


def _dump_suite(suite: str, records: Sequence[Record]) -> str:
    cases = [case for record in records for case in record.cases.values()]
    owners: list[Record | CaseResult] = [*records, *cases]
    inputs = Table(portable(owner.inputs) for owner in owners)
    dependencies = Table(case.dependencies for case in cases)
    listed = ",\n".join(_dump_record(record, inputs, dependencies) for record in records)
    groups = ",".join(
        f'\n "{name}": ' + json.dumps(group, separators=(",\n  ", ": "))
        for name, group in sorted((inputs.groups | dependencies.groups).items())
    )
    return f'{{"suite": {json.dumps(suite)}, "records": [\n{listed}\n], "groups": {{{groups}\n}}}}'


def _dump_record(record: Record, inputs: Table, dependencies: Table) -> str:
    conditions = record.conditions._replace(suite="")._asdict()
    host = {key: conditions[key] for key in _TEXT_FIELDS + _OPTIONAL_FIELDS if conditions[key]}
    lines = [f'"packages": {json.dumps(record.conditions.versions)}', json.dumps(host)[1:-1]]
    if names := inputs.names(portable(record.inputs)):
        lines.append(f'"inputs": {json.dumps(names)}')
    lines.append(f'"gaps": {json.dumps(sorted(record.gaps))}')
    cases = ",\n".join(
        f"    {json.dumps(name)}: {_dump_case(case, inputs, dependencies)}"
        for name, case in sorted(record.cases.items())
    )
    lines.append(f'"cases": {{\n{cases}\n  }}')
    return " {" + ",\n  ".join(lines) + "}"


def _dump_case(case: CaseResult, inputs: Table, dependencies: Table) -> str:
    fields = case_fields(case._replace(launches=(), builds=(), inputs={}, dependencies={}))
    fields["builds"] = case.builds
    fields["inputs"] = inputs.names(portable(case.inputs))
    fields["dependencies"] = dependencies.names(case.dependencies)
    return json.dumps({key: value for key, value in fields.items() if value})


class _NamedGroups:
    """The inputs and dependencies of one suite."""

    def __init__(self, stored: object) -> None:
        groups = {name: texts_by_name(group) for name, group in expect(dict, stored).items()}
        self._groups = {name: group for name, group in groups.items() if name == group_name(group)}

    def expand(self, fields: dict[str, Any]) -> tuple[dict[str, str], dict[str, str]]:
        """Takes the inputs and the dependencies out of `fields`."""
        inputs: dict[str, str] = {}
        dependencies: dict[str, str] = {}
        for field, entries in (("inputs", inputs), ("dependencies", dependencies)):
            for name in texts(fields.pop(field, [])):
                if name in self._groups:
                    entries.update(self._groups[name])
                else:
                    inputs[f"lost:{name}"] = UNKNOWN
        return inputs, dependencies


class _NumberedGroups:
    """Format 2 has one list of inputs and one of dependencies, for the whole file."""

    def __init__(self, document: dict[str, Any]) -> None:
        self._lists = {
            field: list(map(texts_by_name, expect(list, document.get(field, []))))
            for field in ("inputs", "dependencies")
        }

    def expand(self, fields: dict[str, Any]) -> tuple[dict[str, str], dict[str, str]]:
        return self._take(fields, "inputs"), self._take(fields, "dependencies")

    def _take(self, fields: dict[str, Any], field: str) -> dict[str, str]:
        entries: dict[str, str] = {}
        for number in expect(list, fields.pop(field, [])):
            if expect(int, number) not in range(len(self._lists[field])):
                raise ValueError(f"there is no group of {field} with the number {number}")
            entries.update(self._lists[field][number])
        return entries


_Groups = _NamedGroups | _NumberedGroups


class _DeferredCases(LazyCases):
    """Built when they are first looked at. Most records are ruled out by their conditions."""

    def __init__(self, stored: dict[str, Any], groups: _Groups) -> None:
        self._stored = stored
        self._groups = groups
        self._built: dict[str, CaseResult] = {}

    def verdicts(self) -> dict[str, Verdict]:
        return {name: fields["verdict"] for name, fields in self._stored.items()}

    def __getitem__(self, name: str) -> CaseResult:
        if name not in self._built:
            # A copy, since loading takes it apart and `verdicts` still reads it.
            fields = dict(expect(dict, self._stored[name]))
            self._built[name] = _load_stored_case(fields, self._groups)
        return self._built[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)


def load(data: bytes, path: str, *, is_shipped: bool = False) -> list[Record]:
    """Parse, and validate what the tests have not. `path` is only for messages."""
    if len(data) > SIZE_LIMIT:
        raise InputError(TOO_LARGE, path)
    document = _parse(data, path)
    if not isinstance(document, dict) or type(document.get("format")) is not int:
        raise InputError("this is not a pinsync evidence file: it has no format number", path)
    if document["format"] > FORMAT:
        raise InputError(
            f"this evidence has format {document['format']}, and this pinsync reads up to "
            f"format {FORMAT}; upgrade pinsync",
            path,
        )
    try:
        records = _load_suites(document) if document["format"] == FORMAT else _load_flat(document)
        return records if is_shipped else list(map(_validated, records))
    except KeyError as error:
        raise InputError(f"damaged evidence: {error} is missing", path) from None
    except ValueError as error:
        raise InputError(f"damaged evidence: {error}", path) from None


def _parse(data: bytes, path: str) -> object:
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        if marker := re.search(r"^<{7}", error.doc, re.MULTILINE):
            raise InputError(
                "this evidence holds merge conflict markers; save each side as a file and join "
                "them with `pinsync merge`",
                path,
                error.doc.count("\n", 0, marker.start()) + 1,
            ) from None
        raise InputError(f"damaged evidence: {error.msg}", path, error.lineno) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"damaged evidence: {error}", path) from None


def _validated(record: Record) -> Record:
    if not record.conditions.packages:
        raise ValueError("a record names no package")
    for version in record.conditions.versions.values():
        Version(version)
    return record._replace(cases=dict(record.cases))


def _load_suites(document: dict[str, Any]) -> list[Record]:
    records = []
    for suite in expect(list, document["suites"]):
        if type(suite) is int:
            continue
        groups = _NamedGroups(expect(dict, suite)["groups"])
        for entry in expect(list, suite["records"]):
            records.append(_load_record(expect(dict, entry) | {"suite": suite["suite"]}, groups))
    return sorted(records, key=lambda record: record.conditions)


def _load_flat(document: dict[str, Any]) -> list[Record]:
    """Formats 1 and 2."""
    groups = _NumberedGroups(document)
    entries = expect(list, document["records"])
    return [_load_record(expect(dict, entry), groups) for entry in entries]


def _load_record(entry: dict[str, Any], groups: _Groups) -> Record:
    packages = texts_by_name(entry["packages"])
    texts_of_host = (expect(str, entry[key]) for key in _TEXT_FIELDS)
    optional = (expect(str, entry.get(key, "")) for key in _OPTIONAL_FIELDS)
    conditions = Conditions(tuple(sorted(packages.items())), *texts_of_host, *optional)
    cases = _DeferredCases(expect(dict, entry["cases"]), groups)
    inputs, _ = groups.expand(entry)
    return Record(conditions, cases, frozenset(texts(entry["gaps"])), inputs)


def _load_stored_case(fields: dict[str, Any], groups: _Groups) -> CaseResult:
    inputs, dependencies = groups.expand(fields)
    rows = expect(list, fields.get("builds", []))
    fields["builds"] = [dict(zip(Build._fields, expect(list, row), strict=True)) for row in rows]
    return load_case(fields)._replace(inputs=inputs, dependencies=dependencies)
