"""The names that code uses and a stack lacks, and the calls that do not bind in it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import copy
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from pinsync.knowledge.names import PACKAGE_OF, PAIR_ROOTS, Fault, Release
from pinsync.knowledge.names_members import member_faults
from pinsync.model.findings import Location
from pinsync.repository.code.model import Condition, Use
from pinsync.repository.code.scan import Code

if TYPE_CHECKING:
    from pinsync.repository.code.shims import Shim

# Stands for the package of the root's manifest, where a subproject is known by its folder.
ROOT_PACKAGE = ""


class MissingName(NamedTuple):
    """One use of a name, or one call, that fails in a stack."""

    name: str
    # Why a call does not bind, such as "takes no keyword `arch`". None if the name is not there.
    objection: str | None
    # The releases of `package` in which the use works.
    having: tuple[str, ...]
    # In the repository: whenever its file is imported. In a member: whenever the member is.
    at_import: bool
    # Where the repository uses it; None for a member's use.
    location: Location | None = None
    # The member whose code uses it, and a file of that member's wheel.
    member: str | None = None
    member_file: str | None = None
    replacement: str | None = None
    # The shape of the call that does not bind.
    call: str = ""

    @property
    def package(self) -> str:
        """The DSL, QuACK or Triton."""
        return PACKAGE_OF[self.name.partition(".")[0]]

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for the same use under two stacks."""
        return self.name, self.location, self.member


class Change(NamedTuple):
    """What a move or an edit starts from. Each answer is worked out only when it is needed."""

    # By the package that owns the code, the versions of each stack that it had before.
    before: Callable[[], Mapping[str, Sequence[Mapping[str, str]]]] = dict
    # Whether a change to the code has brought the use.
    is_new: Callable[[MissingName], bool] = lambda use: False
    is_ignored: Callable[[Location | None], bool] = lambda location: False


class NameJudge:
    """Judges stacks by one repository's code, and tells what a change is to blame for."""

    def __init__(self, code: Code, change: Change) -> None:
        self.code = code
        self.is_new = change.is_new
        self.is_ignored = change.is_ignored
        self._before = cache(change.before)
        self._missing: dict[frozenset[tuple[str, str]], list[MissingName]] = {}
        self._package: str | None = ROOT_PACKAGE
        self._package_of: Callable[[str], str] = lambda path: ROOT_PACKAGE

    def for_package(self, package: str | None, package_of: Callable[[str], str]) -> "NameJudge":
        """One that sees only the files of a package. With None it sees only the members' code."""
        narrowed = copy(self)
        narrowed._package, narrowed._package_of = package, package_of
        return narrowed

    def missing(self, packages: Mapping[str, str]) -> list[MissingName]:
        key = frozenset(packages.items())
        if key not in self._missing:
            self._missing[key] = missing_names(packages, self.code)
        return [each for each in self._missing[key] if self._sees(each.location)]

    def _sees(self, location: Location | None) -> bool:
        return location is None or self._package_of(location.path) == self._package

    def lost(self, packages: Mapping[str, str]) -> list[MissingName]:
        """Those that no stack of before was missing."""
        missing = self.missing(packages)
        earlier = self._before() if missing else {}
        before = earlier.get(self._package or ROOT_PACKAGE) or earlier.get(ROOT_PACKAGE, ())
        if not before or packages in before:
            return []
        old = {each.key for stack in before for each in self.missing(stack)}
        return [each for each in missing if each.key not in old]

    def blocking(self, packages: Mapping[str, str]) -> list[MissingName]:
        found = [each for each in self.missing(packages) if each.member and each.at_import]
        if any(each.location for each in self.missing(packages)):
            found += [each for each in self.lost(packages) if each.location]
        return [each for each in found if not self.is_ignored(each.location)]


def missing_names(packages: Mapping[str, str], code: Code) -> list[MissingName]:
    """The repository's by file and line, then the members'.

    Only what some other release has is reported. Nothing is said of a package that is absent, or
    of a release that has no table; `unjudged` names those.
    """
    releases = _releases(packages, code)
    doubtful = {each for each in code.spellings if _fault(releases, *each)}
    members = [
        MissingName(*fault, at_import, None, member, path)
        for member in packages
        for fault, path, at_import in member_faults(member, packages, code.tables)
    ]
    shimmed = _Shimmed(code, releases, {*doubtful, *((each.name, "") for each in members)})
    own = _in_repository(code, releases, doubtful, shimmed)
    return own + [each for each in _each_once(members) if not shimmed.for_member(each)]


class _Shimmed:
    """Tells the uses for which the repository has added the missing name in time."""

    def __init__(
        self, code: Code, releases: Mapping[str, Release], spellings: Collection[tuple[str, str]]
    ) -> None:
        self._code = code
        self._releases = releases
        self._files = code.added(spellings)
        self._shim = cache(self._make_shim)

    def _make_shim(self, name: str) -> "Shim":
        from pinsync.repository.code.shims import Shim

        def may_hold(conditions: Sequence[Condition]) -> bool:
            return False not in _outcomes(conditions, self._releases)

        return Shim(self._code.shims, name, may_hold)

    def for_use(self, name: str, path: str, use: Use) -> bool:
        return name in self._files and self._shim(name).has_run(path, use.function, use.line)

    def for_member(self, missing: MissingName) -> bool:
        files, module = self._files.get(missing.name), str(missing.member_file).partition("/")[0]
        return bool(
            files and self._shim(missing.name).serves_a_member(files, module, missing.at_import)
        )


def unjudged(packages: Mapping[str, str], code: Code) -> list[str]:
    """The packages whose names the repository uses, at a release that has no table."""
    known = _releases(packages, code)
    return [
        PACKAGE_OF[root]
        for root in _roots(code)
        if root not in known and PACKAGE_OF[root] in packages
    ]


def _roots(code: Code) -> list[str]:
    return sorted({name.partition(".")[0] for name, _ in code.spellings})


def _releases(packages: Mapping[str, str], code: Code) -> dict[str, Release]:
    """Both of the pair as soon as one is used, since a name can move from one to the other."""
    roots = set(_roots(code))
    if roots.intersection(PAIR_ROOTS):
        roots.update(PAIR_ROOTS)
    return code.tables.releases_of(packages, sorted(roots))


def _fault(releases: Mapping[str, Release], name: str, call: str, aliased: int = 0) -> Fault | None:
    release = releases.get(name.partition(".")[0])
    return release and release.fault(name, call, aliased)


def _in_repository(
    code: Code,
    releases: Mapping[str, Release],
    doubtful: Collection[tuple[str, str]],
    shimmed: _Shimmed,
) -> list[MissingName]:
    found = []
    # By missing name, the attributes and the calls that a replacement would have to take.
    needs: dict[str, set[tuple[str, str]]] = {}
    for path, use in code.uses(doubtful):
        if (cause := _fault(releases, use.name, use.call)) is None:
            continue
        needs.setdefault(cause.name, set()).add((use.name.removeprefix(cause.name), use.call))
        fault = _fault(releases, use.name, use.call, use.aliased)
        is_reached = fault and all(_outcomes(use.conditions, releases))
        if fault and is_reached and not shimmed.for_use(fault.name, path, use):
            location = code.locate(path, use.line, use.start, use.end)
            call = use.call if fault.objection else ""
            found.append(MissingName(*fault, use.at_import, location, call=call))
    absent = {each.name for each in found if not each.objection}
    advice = {name: _replacement(name, releases, needs[name]) for name in absent}
    advised = (each._replace(replacement=advice.get(each.name)) for each in found)
    return sorted(advised, key=lambda each: each.location or ())


def _outcomes(
    conditions: Sequence[Condition], releases: Mapping[str, Release]
) -> Iterator[bool | None]:
    """Whether each holds; None where the tables cannot tell."""
    for names, must_exist in conditions:
        answers = {_answer(name, releases) for name in names}
        if False in answers:
            yield not must_exist
        else:
            yield None if None in answers else must_exist


def _answer(name: str, releases: Mapping[str, Release]) -> bool | None:
    from pinsync.repository.code.versions import answer, is_question, root_of

    release = releases.get(root_of(name))
    if release is None:
        return None
    return answer(name, release.version) if is_question(name) else release.has(name)


def _replacement(
    name: str, releases: Mapping[str, Release], uses: Collection[tuple[str, str]]
) -> str | None:
    from pinsync.knowledge.names_advice import replacement

    return replacement(name, releases, uses)


def _each_once(members: list[MissingName]) -> list[MissingName]:
    by_key = {each.key: each for each in sorted(members, key=lambda each: each.at_import)}
    return sorted(by_key.values(), key=lambda each: (each.member, not each.at_import, each.name))
