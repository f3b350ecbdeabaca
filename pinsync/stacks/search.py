"""Resolving the followed packages offline, from the shipped metadata."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, reduce
from operator import and_
from typing import TypeAlias

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinsync.knowledge.shipped import Knowledge
from pinsync.model.resolution import Link, Picks
from pinsync.model.versions import admitted
from pinsync.repository.installs import Install
from pinsync.repository.manifests.draft import name_of, parse_requirement
from pinsync.repository.manifests.markers import holds

# The versions that a package can still have, newest first.
Domain: TypeAlias = tuple[str, ...]


class Search:
    """Decides each package after all that need it, so that its limits are known by then."""

    def __init__(self, install: Install, knowledge: Knowledge, *, is_uv: bool = False) -> None:
        self._is_uv = is_uv
        self.install = install
        self._knowledge = knowledge
        self.order = list(dict.fromkeys((*knowledge.followed, *knowledge.members)))
        self._solved: dict[object, Picks | None] = {}
        # The points from which no try has led anywhere.
        self._dead: set[object] = set()
        self._overridden = set(filter(install.is_overridden, self.order))
        self.declared = cache(self._declared)
        self._links = cache(self._find_links)
        self.asked = [n for n in self.order if install.asks_for(n) and self.declared(n)]
        # The package on which the deepest try ended, and what had been picked by then.
        self.dead_end: tuple[str, Picks] | None = None

    def solve(self, bounds: Mapping[str, Domain]) -> Picks | None:
        """The newest releases that fit together, within `bounds` where those name a package."""
        key = frozenset(bounds.items())
        if key not in self._solved:
            domains = {name: self.declared(name) for name in self.asked}
            self._solved[key] = self._extend(Picks({}, ()), domains, bounds)
        return self._solved[key]

    def limit(self, name: str) -> SpecifierSet:
        """What the declarations admit. An override sets all but the constraints aside."""
        held = (d for d in self.install.declarations if d.name == name and d.role == "constraint")
        return reduce(and_, (each.releases for each in held), self.install.specifier(name))

    def holding(self, wished: Mapping[str, Domain]) -> dict[str, Domain]:
        """As many of these bounds as can be kept, from the first on."""
        bounds = dict(wished)
        if bounds and not self.solve(bounds):
            bounds = {}
            for name, domain in wished.items():
                bounds |= {name: domain} if self.solve(bounds | {name: domain}) else {}
        return bounds

    def frontier(self, bounds: Mapping[str, Domain]) -> list[Picks]:
        """Each outcome in which no package can rise without another falling."""
        found: dict[object, Picks] = {}
        pending, seen = [dict(bounds)], set()
        for within in pending:
            key = frozenset(within.items())
            picks = None if key in seen else self.solve(within)
            seen.add(key)
            if picks:
                found.setdefault(frozenset(picks.versions.items()), picks)
                pending += self._rises(picks, within)
        return list(found.values())

    def _rises(self, picks: Picks, bounds: dict[str, Domain]) -> Iterator[dict[str, Domain]]:
        for name, version in picks.versions.items():
            domain = bounds.get(name, self.declared(name))
            if higher := domain[: domain.index(version)]:
                # No installer gives up a release for the sake of what only that release brings.
                chain = [] if name in self.asked else picks.chain(name)
                yield bounds | {link.package: (link.version,) for link in chain} | {name: higher}

    def _extend(
        self, picks: Picks, domains: dict[str, Domain], bounds: Mapping[str, Domain]
    ) -> Picks | None:
        waiting = [name for name in self.order if name in domains and name not in picks.versions]
        if not waiting:
            return picks
        ahead = {name: bound for name, bound in bounds.items() if name not in picks.versions}
        if any(set(ahead[name]).isdisjoint(domains[name]) for name in waiting if name in ahead):
            return None
        extras = {
            each: frozenset[str]().union(*(k.extras for k in picks.links if k.needed == each))
            for each in waiting
        }
        name = waiting[0]
        state = frozenset(ahead.items()), *((each, domains[each], extras[each]) for each in waiting)
        offers = () if state in self._dead else self._offers(name, domains[name], picks)
        for version in (each for each in offers if each in bounds.get(name, offers)):
            links = self._links(name, version, extras[name])
            deeper = Picks({**picks.versions, name: version}, picks.links + links)
            narrowed = self._narrowed(domains | {name: (version,)}, links, deeper)
            if narrowed and (found := self._extend(deeper, narrowed, bounds)):
                return found
        self._dead.add(state)
        return None

    def _narrowed(
        self, domains: dict[str, Domain], links: tuple[Link, ...], picks: Picks
    ) -> dict[str, Domain] | None:
        for link in links:
            before = domains.get(link.needed) or self.declared(link.needed)
            if left := admitted(before, link.specifier):
                domains[link.needed] = left
            # What comes from a URL, or from an index that we do not know, may meet any need.
            elif (before or self.is_too_new(link.needed)) and self._can_be_judged(link):
                if not self.dead_end or len(picks.versions) > len(self.dead_end[1].versions):
                    self.dead_end = link.needed, picks
                return None
        return domains

    def _can_be_judged(self, link: Link) -> bool:
        known = tuple(self._knowledge.releases(link.needed))
        return bool(self.install.named(link.needed) or admitted(known, link.specifier))

    def _offers(self, name: str, domain: Domain, picks: Picks) -> Domain:
        """By PEP 440 and 592: pre-releases and yanked releases only where they are asked for."""
        limit = ",".join([str(self.install.specifier(name)), *picks.limits(name)])
        if any(map(is_exact, limit.split(","))):
            return domain
        current = tuple(each for each in domain if not self._knowledge.is_yanked(name, each))
        # For pip a bound that is a pre-release asks for them. uv takes one only where it must.
        if not self._is_uv and _names_prerelease(limit):
            return current
        return tuple(each for each in current if not is_prerelease(each)) or current

    def _find_links(self, name: str, version: str, extras: frozenset[str]) -> tuple[Link, ...]:
        install = self.install
        extras = extras.union(*(each.extras for each in install.askers_of(name)))
        lines = install.amended(name, version, self._knowledge.releases(name).get(version, ()))
        return tuple(
            Link(name, version, needed, "", frozenset())
            if needed in self._overridden
            else Link(name, version, needed, specifier, asked)
            for needed, specifier, asked in _needs(name, tuple(lines), extras, install.machine)
            if needed in self.order and needed not in install.exclusions
        )

    def _declared(self, name: str) -> Domain:
        """The releases that the declarations admit, of those that are not too new."""
        at_any_date = self._admitted_at_any_date(name)
        cutoff = self.install.cutoff(name)
        if cutoff is None:
            return at_any_date
        locked = self.install.locks(name)
        later = self._knowledge.released_since(name, cutoff)
        return tuple(each for each in at_any_date if each not in later or each in locked)

    def is_all_yanked(self, name: str) -> bool:
        return all(self._knowledge.is_yanked(name, each) for each in self.declared(name))

    def is_too_new(self, name: str) -> bool:
        """Whether `exclude-newer` alone leaves a package without a release."""
        return not self.declared(name) and bool(self._admitted_at_any_date(name))

    def _admitted_at_any_date(self, name: str) -> Domain:
        """Empty for a package that comes from a URL."""
        install = self.install
        if any(each.url for each in install.named(name)):
            return ()
        known = tuple(reversed(list(self._knowledge.releases(name))))
        specifier = str(self.limit(name))
        exact = install.exact(name)
        if exact and str(exact) in known:
            return admitted((str(exact),), specifier)
        pinned = [str(exact)] if exact else install.locks(name)[::-1]
        newer = (v for v in pinned if v not in known and Version(v) not in map(Version, known))
        return admitted((*newer, *known), specifier)


def is_exact(clause: str) -> bool:
    return clause.startswith("==") and "*" not in clause


@cache
def is_prerelease(version: str) -> bool:
    return not version.replace(".", "").isdecimal() and Version(version).is_prerelease


@cache
def _names_prerelease(specifier: str) -> bool:
    return bool(SpecifierSet(specifier).prereleases)


@cache
def _needs(
    name: str, lines: tuple[str, ...], extras: frozenset[str], machine: str
) -> list[tuple[str, str, frozenset[str]]]:
    """The requirements that hold with these extras, and with those that they ask of the package."""
    found = []
    # Most lines belong to extras that nobody asked for, and parsing them is what takes time.
    for line in (
        each for each in lines if "extra ==" not in each or any(e in each for e in extras)
    ):
        with suppress(ValueError):
            need = parse_requirement(line)
            if any(holds(need.marker, machine, extra) for extra in ("", *extras)):
                found.append((name_of(line), str(need.specifier), frozenset(need.extras)))
    wider = extras.union(*(asked for needed, _, asked in found if needed == name))
    if wider != extras:
        return _needs(name, lines, wider, machine)
    return [each for each in found if each[0] != name]
