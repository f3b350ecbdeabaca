"""Poetry's own dependency tables, which Poetry 2 keeps beside the standard ones."""

import re

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from pinsync.repository.manifests.draft import Draft, extra_section, group_section
from pinsync.repository.manifests.model import MAIN, Declaration, Slot
from pinsync.repository.manifests.toml import Node

_CLAUSE = re.compile(r"(\^|[=!~<>]=|[~<>=]|)\s*([\w.*+!-]+)[\s,]*")
_EXACT = re.compile(r"\s*(?:==?)?\s*(\d[\w.!-]*)(?:\+[\w.-]+)?\s*")


def read_poetry(draft: Draft, poetry: Node) -> None:
    tables = [(MAIN, poetry["dependencies"]), (group_section("dev"), poetry["dev-dependencies"])]
    tables += [
        (group_section(key), group["dependencies"]) for key, group in poetry["group"].items()
    ]
    for section, table in tables:
        for key, alternatives in table.items():
            name = canonicalize_name(key)
            if name == "python":
                continue
            draft.note_listed(section, [name])
            if draft.wants(name):
                for entry in alternatives.one_or_more():
                    _declare(draft, name, entry, _sections(poetry, name, entry, section))


def _sections(poetry: Node, name: str, entry: Node, section: str) -> list[str]:
    if not (isinstance(entry.value, dict) and entry["optional"].value):
        return [section]
    return [
        extra_section(extra)
        for extra, names in poetry["extras"].items()
        if any(canonicalize_name(each) == name for each in names.strings)
    ] or [section]


def _declare(draft: Draft, name: str, entry: Node, sections: list[str]) -> None:
    is_table = isinstance(entry.value, dict)
    version = entry["version"] if is_table else entry
    places = [entry[key].string for key in ("git", "url", "path") if is_table and entry[key]]
    if not version and not places:
        return  # It only adds a source to an entry of [project].
    if "|" in version.string:
        if name in draft.watched:
            draft.cannot_read(version.location, name, "it has alternatives")
        return
    try:
        declaration = Declaration(
            name,
            SpecifierSet(",".join(_clauses(version.string))),
            (version or entry).location,
            extras=frozenset(map(canonicalize_name, entry["extras"].strings if is_table else ())),
            marker=_marker(entry) if is_table else None,
            url=next(iter(places), None),
            slot=None if places else _slot(draft, version),
        )
    except ValueError as error:
        if name in draft.watched:
            raise entry.error(f"is not valid: {str(error).splitlines()[0]}") from None
        return
    draft.declarations += (declaration._replace(section=section) for section in sections)


def _clauses(constraint: str) -> list[str]:
    """Poetry's spelling of a range, in the standard's."""
    if _CLAUSE.sub("", constraint).strip():
        raise ValueError(f"{constraint!r} is not a version constraint")
    clauses = []
    for operator, version in _CLAUSE.findall(constraint):
        if operator in ("^", "~"):
            release = Version(version).release
            first_nonzero = next((i for i, part in enumerate(release) if part), len(release) - 1)
            bumped = first_nonzero if operator == "^" else min(1, len(release) - 1)
            ceiling = ".".join(map(str, (*release[:bumped], release[bumped] + 1)))
            clauses += [f">={version}", f"<{ceiling}"]
        elif version != "*":
            clauses.append(f"{'==' if operator in ('', '=') else operator}{version}")
    return clauses


def _marker(entry: Node) -> Marker | None:
    parts = [f"({entry['markers'].string})"] if entry["markers"] else []
    if entry["platform"]:
        parts.append(f"sys_platform == {entry['platform'].string!r}")
    if entry["python"] and "|" not in entry["python"].string:
        for clause in SpecifierSet(",".join(_clauses(entry["python"].string))):
            variable = "python_full_version" if clause.version.count(".") > 1 else "python_version"
            parts.append(f"{variable} {clause.operator} {clause.version!r}")
    return Marker(" and ".join(sorted(parts))) if parts else None


def _slot(draft: Draft, version: Node) -> Slot | None:
    start = version.start
    if not draft.text.content.startswith(version.string, start):
        return None
    exact = _EXACT.fullmatch(version.string)
    first, last = exact.span(1) if exact else (0, len(version.string))
    return Slot(draft.text.path, start + first, start + last, "version")
