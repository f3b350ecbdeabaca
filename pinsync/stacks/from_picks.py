"""From what an installer picks to a stack: its members, their origins and its flavour."""

from collections.abc import Collection, Iterator, Sequence

from packaging.specifiers import SpecifierSet

from pinsync.knowledge.shipped import Knowledge
from pinsync.model.pair import DEFAULT_CUDA, DSL, PAIR, QUACK, TORCH, TRITON
from pinsync.model.resolution import Picks
from pinsync.model.settings import Settings
from pinsync.model.stack import Origin, Stack
from pinsync.model.text import masked
from pinsync.repository.installs import Install, flavour_of
from pinsync.stacks.certainty import with_certainty
from pinsync.stacks.search import is_exact
from pinsync.stacks.usage import has_compiler_in_use, members_in_use


def stacks_of(
    install: Install,
    found: Sequence[Picks],
    knowledge: Knowledge,
    settings: Settings,
    imported: Collection[str],
    unseen: Sequence[str],
    *,
    online: bool = False,
) -> list[Stack]:
    """One for each outcome that has a compiler in use, and for each flavour that is asked for."""
    stacks: dict[object, Stack] = {}
    for picks in found:
        stack = _stack(install, picks, knowledge, imported, online=online)
        if stack.unread or has_compiler_in_use(stack.packages, install, imported):
            stack = with_certainty(stack, install, picks, knowledge, unseen, is_from_index=online)
            for cuda in settings.cuda or [stack.cuda]:
                flavoured = stack._replace(cuda=cuda)
                stacks[flavoured.key] = flavoured
    return list(stacks.values())


def _stack(
    install: Install, picks: Picks, knowledge: Knowledge, imported: Collection[str], *, online: bool
) -> Stack:
    packages = members_in_use(picks.versions, install, knowledge, imported)
    origins = {name: _origin(install, picks, name) for name in packages}
    declared = {each.name for each in install.declarations}
    ranges = {
        name: SpecifierSet(",".join([str(install.specifier(name)), *picks.limits(name)]))
        for name in declared.union(packages)
        if name not in origins or origins[name].how == "forecast"
    }
    unread = dict(_unread(install, picks, knowledge, online=online))
    if TRITON in imported and TRITON not in packages and install.asks_for(TORCH):
        unread |= _unknown_triton(install, picks, knowledge)
    has_flavour = DSL in packages or bool(unread)
    cuda = _flavour(install, picks) if has_flavour else DEFAULT_CUDA
    if online and DSL in packages:
        cuda = "cu13" if f"{DSL}-libs-cu13" in picks.versions else "cu12"
    return Stack(packages, cuda, install.machine, origins, ranges, install.exclusions, unread)


def _flavour(install: Install, picks: Picks) -> str:
    """cu12's wheel is always installed, so cu13 beside it means cu13."""
    asked = {extra for link in picks.links if link.needed == DSL for extra in link.extras}
    # Where QuACK's own needs were followed, they say what its extra brings.
    is_followed = any(link.package == QUACK for link in picks.links) or install.is_overridden(DSL)
    names = {each.name for each in install.declarations if each.name.startswith(PAIR)}
    for name in names - ({QUACK} if is_followed else set()):
        for each in install.askers_of(name):
            if (flavour := flavour_of(each)) and not (each.no_deps and name in PAIR):
                asked.add(flavour)
    return "cu13" if "cu13" in asked and f"{DSL}-libs-cu13" not in install.exclusions else "cu12"


def _unread(
    install: Install, picks: Picks, knowledge: Knowledge, *, online: bool
) -> Iterator[tuple[str, str]]:
    brought = {link.needed for link in picks.links}
    # Beside a known DSL, a member's unknown needs could only forbid the stack, not change it.
    decisive = knowledge.frameworks if DSL in picks.versions else knowledge.bringers
    for name in knowledge.followed:
        member = knowledge.members.get(name)
        if member and member.everywhere and not (member.compiler and install.asks_for(name)):
            continue
        version = picks.versions.get(name)
        if not (install.asks_for(name) or name in brought):
            continue
        if url := next((each.url for each in install.named(name) if each.url), None):
            yield name, f"it comes from {_last_part(url)}"
        elif online:
            if version is None:
                yield name, "the index has no release of it that could be read"
        elif version is None:
            yield name, f"no release that pinsync knows of fits {install.specifier(name) or 'here'}"
        elif version not in knowledge.releases(name) and name in decisive:
            yield name, f"pinsync does not know what {version} needs"


def _last_part(url: str) -> str:
    return masked(url).partition("#")[0].rstrip("/").rpartition("/")[2]


def _unknown_triton(install: Install, picks: Picks, knowledge: Knowledge) -> dict[str, str]:
    """A torch that pinsync knows and that needs no Triton, as on some machines, leaves no doubt."""
    if picks.versions.get(TORCH) in knowledge.releases(TORCH):
        return {}
    asked = install.named(TORCH)[0]
    return {TRITON: f"pinsync does not know which release comes with {masked(str(asked))}"}


def _origin(install: Install, picks: Picks, name: str) -> Origin:
    own = sorted(install.named(name), key=lambda each: each.exact is None)
    chain = [] if own else picks.chain(name)
    # The chain starts at the last package on it that the repository names.
    while any(install.asks_for(link.needed) for link in chain):
        del chain[0]
    askers = own or sorted(install.named(chain[0].package), key=lambda each: each.exact is None)
    location = askers[0].location
    said = tuple(map(str, chain))
    if own and own[0].exact:
        return Origin("locked" if own[0].role == "lock" else "declared", location)
    if picks.versions[name] in install.locks(name):
        return Origin("locked", location, said)
    is_pinned = any(map(is_exact, picks.limits(name)))
    return Origin("brought" if is_pinned else "forecast", location, said)
