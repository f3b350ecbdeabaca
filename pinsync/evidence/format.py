"""Evidence as bytes: sorted JSON with one line per case, so that a diff reads well."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar, get_args

from packaging.version import Version

from pinsync.evidence.model import Build, CaseResult, Conditions, Launch, Record, Stage
from pinsync.evidence.table import Table
from pinsync.model.errors import InputError
from pinsync.model.pair import DSL
from pinsync.model.verdicts import PASSES

FORMAT = 2

_T = TypeVar("_T")
_Groups = Mapping[str, Sequence[dict[str, str]]]
_TEXT_FIELDS = ("cuda", "suite", "target", "python", "torch", "source")
_OPTIONAL_FIELDS = ("gpu", "driver", "machine")
_STORED_VERDICTS = (*PASSES, "failed", "unsupported")
# Cases share most of these, so they are listed once, below the records.
_TABLED_FIELDS = ("inputs", "dependencies")
_ONE_A_LINE = (",\n  ", ": ")
_STAGES = (None, *get_args(Stage))


def dump(records: Iterable[Record]) -> bytes:
    ordered = sorted(records, key=lambda record: (record.conditions.core, record.conditions))
    cases = [case for record in ordered for case in record.cases.values()]
    tables = {field: Table(getattr(case, field) for case in cases) for field in _TABLED_FIELDS}
    lists = {"records": [_dump_record(record, tables) for record in ordered]} | {
        field: [f" {json.dumps(group, separators=_ONE_A_LINE)}" for group in table.groups]
        for field, table in tables.items()
        if table.groups
    }
    body = ", ".join(f'"{key}": [\n' + ",\n".join(lines) + "\n]" for key, lines in lists.items())
    return f'{{"format": {FORMAT}, {body}}}\n'.encode()


def case_fields(case: CaseResult) -> dict[str, Any]:
    """A result as JSON, without its empty fields."""
    fields = case._asdict()
    fields["builds"] = [build._asdict() for build in case.builds]
    fields["launches"] = [launch._asdict() for launch in case.launches]
    return {
        key: dict(sorted(value.items())) if isinstance(value, Mapping) else value
        for key, value in fields.items()
        if value
    }


def _dump_case(case: CaseResult, tables: Mapping[str, Table]) -> str:
    fields = case_fields(case._replace(launches=()))
    if case.builds:
        fields["builds"] = case.builds
    return json.dumps({k: tables[k].numbers(v) if k in tables else v for k, v in fields.items()})


def _dump_record(record: Record, tables: Mapping[str, Table]) -> str:
    conditions = record.conditions._asdict()
    host = {key: conditions[key] for key in _TEXT_FIELDS + _OPTIONAL_FIELDS if conditions[key]}
    cases = ",\n".join(
        f"    {json.dumps(name)}: {_dump_case(case, tables)}"
        for name, case in sorted(record.cases.items())
    )
    return (
        f' {{"packages": {json.dumps(record.conditions.versions)},\n'
        f"  {json.dumps(host)[1:-1]},\n"
        f'  "gaps": {json.dumps(sorted(record.gaps))},\n'
        f'  "cases": {{\n{cases}\n  }}}}'
    )


class _DeferredCases(Mapping[str, CaseResult]):
    """Built when they are first looked at. Most records are ruled out by their conditions."""

    def __init__(self, stored: dict[str, Any], groups: _Groups) -> None:
        self._stored = stored
        self._groups = groups

    @cached_property
    def built(self) -> dict[str, CaseResult]:
        return {
            name: _load_stored_case(_expect(dict, fields), self._groups)
            for name, fields in self._stored.items()
        }

    def __getitem__(self, name: str) -> CaseResult:
        return self.built[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)


def load(data: bytes, path: str, *, is_shipped: bool = False) -> list[Record]:
    """Parse, and validate what the tests have not. `path` is only for messages."""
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
        groups = {
            field: list(map(_texts_by_name, _expect(list, document.get(field, []))))
            for field in _TABLED_FIELDS
        }
        entries = _expect(list, document["records"])
        records = [_load_record(_expect(dict, entry), groups) for entry in entries]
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
    versions = record.conditions.versions
    for version in (versions[DSL], *versions.values()):
        Version(_expect(str, version))
    return record._replace(cases=dict(record.cases))


def _load_record(entry: dict[str, Any], groups: _Groups) -> Record:
    packages = _expect(dict, entry["packages"])
    conditions = Conditions(
        tuple(sorted(packages.items())),
        *(_expect(str, entry[key]) for key in _TEXT_FIELDS),
        *(_expect(str, entry.get(key, "")) for key in _OPTIONAL_FIELDS),
    )
    cases = _DeferredCases(_expect(dict, entry["cases"]), groups)
    return Record(conditions, cases, frozenset(_texts(entry["gaps"])))


def _load_stored_case(fields: dict[str, Any], groups: _Groups) -> CaseResult:
    tabled: dict[str, Any] = {}
    rows = _expect(list, fields.get("builds", []))
    fields["builds"] = [dict(zip(Build._fields, _expect(list, row), strict=True)) for row in rows]
    for field in fields.keys() & groups.keys():
        tabled[field] = {}
        for number in _expect(list, fields.pop(field)):
            if _expect(int, number) not in range(len(groups[field])):
                raise ValueError(f"there is no group of {field} with the number {number}")
            tabled[field] |= groups[field][number]
    return load_case(fields)._replace(**tabled)


def load_case(fields: dict[str, Any]) -> CaseResult:
    """The reverse of `case_fields`."""
    verdict, stage = _expect(dict, fields)["verdict"], fields.get("stage")
    if verdict not in _STORED_VERDICTS:
        raise ValueError(f"{verdict!r} is not a verdict that is stored")
    if stage not in _STAGES:
        raise ValueError(f"{stage!r} is not a stage")
    figures = _expect(dict, fields.get("figures", {}))
    if not all(isinstance(figure, int | float) for figure in figures.values()):
        raise ValueError(f"the figures {figures!r} are not all numbers")
    return CaseResult(
        verdict,
        stage,
        error=_expect(str, fields.get("error", "")) or None,
        kernels=_texts(fields.get("kernels", [])),
        figures=figures,
        definitions=_texts(fields.get("definitions", [])),
        code=_texts_by_name(fields.get("code", {})),
        reference=_expect(str, fields.get("reference", "")) or None,
        inputs=_texts_by_name(fields.get("inputs", {})),
        dependencies=_texts_by_name(fields.get("dependencies", {})),
        gap=_expect(str, fields.get("gap", "")) or None,
        builds=tuple(map(load_build, _expect(list, fields.get("builds", [])))),
        launches=tuple(map(load_launch, _expect(list, fields.get("launches", [])))),
        caught=_texts(fields.get("caught", [])),
        left_out=_texts(fields.get("left_out", [])),
        guessed=_texts(fields.get("guessed", [])),
    )


def load_build(fields: object) -> Build:
    given = _expect(dict, fields)
    defaults = Build._field_defaults.items()
    return Build(*(_expect(type(empty), given.get(key) or empty) for key, empty in defaults))


def load_launch(fields: object) -> Launch:
    given = _expect(dict, fields)
    grid, block, cluster = (
        tuple(_expect(list, given.get(key) or [])) for key in ("grid", "block", "cluster")
    )
    kernel = _expect(str, given.get("kernel", ""))
    return Launch(kernel, grid, block, cluster, _expect(int, given.get("shared_bytes") or 0))


def _texts(value: object) -> tuple[str, ...]:
    return tuple(_expect(str, text) for text in _expect(list, value))


def _texts_by_name(value: object) -> dict[str, str]:
    return {name: _expect(str, text) for name, text in _expect(dict, value).items()}


def _expect(kind: type[_T], value: object) -> _T:
    if not isinstance(value, kind):
        raise ValueError(f"expected a {kind.__name__}, found {value!r:.60}")
    return value
