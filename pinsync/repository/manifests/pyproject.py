"""pyproject.toml: the standard tables, setuptools' and Hatch's files, and uv's tables."""

from collections.abc import Iterator

from packaging.markers import InvalidMarker, Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from pinsync.model.findings import Location
from pinsync.model.members import frameworks
from pinsync.repository.manifests.draft import (
    Draft,
    extra_section,
    group_section,
    name_of,
    sections_for,
)
from pinsync.repository.manifests.indexes import uv_indexes
from pinsync.repository.manifests.model import (
    MAIN,
    Amendment,
    Choice,
    Declaration,
    Include,
    Manifest,
    Role,
    Unread,
)
from pinsync.repository.manifests.toml import Document, Node


def read_pyproject(draft: Draft) -> Manifest:
    top = Document(draft.text).top
    project, tool = top["project"], top["tool"]
    uv = top if draft.text.path.rpartition("/")[2] == "uv.toml" else tool["uv"]
    name = canonicalize_name(project["name"].string or tool["poetry"]["name"].string)
    sources = {str(canonicalize_name(key)): node for key, node in uv["sources"].items()}

    def is_idle(value: object) -> bool:
        package = name_of(value) if isinstance(value, str) else name
        return not (package == name or package in sources or draft.wants(package))

    for entries, role, section in _lists(top, uv):
        if isinstance(entries.value, list):
            draft.note_listed(section, [each for each in entries.value if isinstance(each, str)])
        if entries and (draft.may_declare or sources or not _is_plain(entries)):
            for entry in entries.elements(unless=is_idle):
                _read_entry(draft, entry, role, section, name, sources)
    _apply_sources(draft, sources)
    draft.indexes += uv_indexes(uv) if draft.everything else ()
    filled = _read_files(draft, tool)
    if tool["poetry"]:
        from pinsync.repository.manifests.poetry import read_poetry

        read_poetry(draft, tool["poetry"])
        filled |= {"dependencies", "optional-dependencies"}
    if tool["pinsync"] and "/" in draft.text.path:
        message = "these settings were not read: they apply only when their own folder is checked"
        remedy = "move them to a pinsync.toml at the top"
        draft.unread.append(Unread(tool["pinsync"].location, message, remedy))
    draft.unread += _unfollowed(draft, uv)
    workspace = uv["workspace"]
    return draft.finish("pyproject")._replace(
        name=name,
        requires_python=_requires_python(project["requires-python"]),
        computed=_computed(project["dynamic"], filled),
        exclusions=frozenset(
            name_of(entry.value)
            for entry in uv["exclude-dependencies"].elements()
            if isinstance(entry.value, str)
        ),
        amendments=tuple(_amendments(uv)),
        cutoffs=tuple(_cutoffs(uv)),
        conflicts=tuple(
            frozenset(_choice(entry, name) for entry in conflict.elements())
            for conflict in uv["conflicts"].elements()
        ),
        members=(
            *(f"/{draft.beside(glob)}" for glob in workspace["members"].strings),
            *(f"!/{draft.beside(glob)}" for glob in workspace["exclude"].strings),
        ),
    )


def _is_plain(entries: Node) -> bool:
    """Anything but an array of strings is looked into, so that a malformed one is reported."""
    return isinstance(entries.value, list) and set(map(type, entries.value)) == {str}


def _lists(top: Node, uv: Node) -> Iterator[tuple[Node, Role, str]]:
    yield top["project"]["dependencies"], "requirement", MAIN
    for extra, entries in top["project"]["optional-dependencies"].items():
        yield entries, "requirement", extra_section(extra)
    for group, entries in top["dependency-groups"].items():
        yield entries, "requirement", group_section(group)
    yield top["build-system"]["requires"], "requirement", "build"
    yield uv["dev-dependencies"], "requirement", group_section("dev")
    yield uv["constraint-dependencies"], "constraint", MAIN
    yield uv["build-constraint-dependencies"], "constraint", "build"
    yield uv["override-dependencies"], "override", MAIN


def _read_entry(
    draft: Draft, entry: Node, role: Role, section: str, project: str, sources: dict[str, Node]
) -> None:
    if isinstance(entry.value, dict) and role == "override":
        first, scope = len(draft.declarations), _scope(entry["package"])
        for scoped in entry["dependencies"].elements():
            _read_entry(draft, scoped, role, section, project, sources)
        draft.declarations[first:] = (d._replace(scope=scope) for d in draft.declarations[first:])
        return
    if isinstance(entry.value, dict) and section.startswith("group:"):
        group = group_section(entry["include-group"].string)
        draft.includes.append(Include(draft.text.path, entry.location, section, (group,)))
        return
    name = name_of(entry.string)
    if role == "requirement" and (name == project or name in sources):
        takes = sections_for(entry.string.partition("[")[2].partition("]")[0].split(","))
        if name == project:
            draft.includes.append(Include(draft.text.path, entry.location, section, takes))
            return
        for source in sources[name].one_or_more():
            if source["path"]:
                path = f"{source['path'].string}/pyproject.toml"
                draft.include(path, entry.location, section, takes, "project")
            elif source["workspace"]:
                # The repository's reader knows which member has this name.
                draft.includes.append(Include(name, entry.location, section, takes, "project"))
    if draft.wants(name):
        draft.declare(entry.start, entry.string, role, section)


def _apply_sources(draft: Draft, sources: dict[str, Node]) -> None:
    """uv takes these packages from a URL or a folder, whatever version is declared."""
    declarations: list[Declaration] = []
    for declaration in draft.declarations:
        listed = sources[declaration.name].one_or_more() if declaration.name in sources else []
        direct = [each for source in listed if (each := _from_source(declaration, source))]
        # Where no source's marker holds, the package comes from the index as it is declared.
        is_replaced = any(each.marker == declaration.marker for each in direct)
        declarations += direct if is_replaced else [declaration, *direct]
    draft.declarations[:] = declarations


def _from_source(declaration: Declaration, source: Node) -> Declaration | None:
    places = [source[key].string for key in ("git", "url", "path")]
    url = next(filter(None, places), "workspace" if source["workspace"].value else "")
    section = _choice(source, "")[1]
    if not url or section not in (MAIN, declaration.section):
        return None
    marker = declaration.marker
    if own := source["marker"]:
        try:
            marker = Marker(f"({marker}) and ({own.string})" if marker else own.string)
        except InvalidMarker:
            raise own.error("is not a valid marker") from None
    return declaration._replace(url=url, slot=None, marker=marker)


def _amendments(uv: Node) -> Iterator[Amendment]:
    for entry in uv["dependency-metadata"].elements():
        yield Amendment(*_scope(entry), requires=tuple(entry["requires-dist"].strings))
    for entry in uv["exclude-dependencies"].elements():
        if isinstance(entry.value, dict):
            names = frozenset(map(name_of, entry["dependencies"].strings))
            yield Amendment(*_scope(entry["package"]), without=names)


def _cutoffs(uv: Node) -> Iterator[tuple[str, str]]:
    for table in (uv["pip"], uv):
        for package, cutoff in table["exclude-newer-package"].items():
            yield canonicalize_name(package), str(cutoff.value)
        if table["exclude-newer"]:
            yield "", str(table["exclude-newer"].value)


def _unfollowed(draft: Draft, uv: Node) -> Iterator[Unread]:
    """Metadata that gives one of our packages to a dependency that is not followed."""
    for entry in uv["dependency-metadata"].elements():
        package = name_of(entry["name"].string)
        needs = map(name_of, entry["requires-dist"].strings)
        ours = [name for name in needs if name in draft.watched or name in frameworks()]
        if ours and package not in draft.kept:
            message = f"{package} is not followed, and its metadata here needs {', '.join(ours)}"
            yield Unread(entry["name"].location, message, "", package)


def _scope(package: Node) -> tuple[str, SpecifierSet]:
    """The releases that a table with a `name`, and perhaps a `version`, stands for."""
    version = package["version"]
    try:
        return name_of(package["name"].string), SpecifierSet(
            f"=={version.string}" if version else ""
        )
    except InvalidSpecifier:
        raise version.error("is not a version") from None


def _read_files(draft: Draft, tool: Node) -> set[str]:
    """Follow dependencies that a backend takes from files. Gives the fields that these fill."""
    setuptools = tool["setuptools"]["dynamic"]
    hatch = tool["hatch"]["metadata"]["hooks"]["requirements_txt"]
    files = [(MAIN, setuptools["dependencies"]["file"]), (MAIN, hatch["files"])]
    for extra, entry in setuptools["optional-dependencies"].items():
        files.append((extra_section(extra), entry["file"]))
    for extra, entry in hatch["optional-dependencies"].items():
        files.append((extra_section(extra), entry))
    filled = set()
    for section, names in files:
        for name in names.one_or_more():
            draft.include(name.string, name.location, section)
            filled.add("optional-dependencies" if section else "dependencies")
    return filled


def _computed(dynamic: Node, filled: set[str]) -> Location | None:
    wanted = {"dependencies", "optional-dependencies"} - filled
    return next((field.location for field in dynamic.elements() if field.string in wanted), None)


def _requires_python(node: Node) -> SpecifierSet | None:
    try:
        return SpecifierSet(node.string) if node else None
    except InvalidSpecifier:
        return None


def _choice(entry: Node, project: str) -> Choice:
    package = canonicalize_name(entry["package"].string or project)
    if entry["extra"]:
        return package, extra_section(entry["extra"].string)
    return package, group_section(entry["group"].string) if entry["group"] else MAIN
