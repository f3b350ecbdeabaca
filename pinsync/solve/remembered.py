"""Resolutions in the cache. One lasts as long as the index pages that it was made from."""

from collections.abc import Iterable
from pathlib import Path

from pinsync import __version__
from pinsync.index.catalog import Catalog
from pinsync.index.listings import PAGE_SECONDS
from pinsync.index.places import Sources
from pinsync.index.store import digest, stamp
from pinsync.index.urls import local_path
from pinsync.model.resolution import Link, Picks, Resolution


def recall(question: str, catalog: Catalog) -> Resolution | None:
    entry = catalog.store.read("pages", _key(question, catalog), PAGE_SECONDS)
    if not entry or entry["local"] != _local_state(catalog.sources, entry["consulted"]):
        return None
    picks, *rest = entry["resolution"]
    if picks is None:
        return Resolution(None, *rest)
    versions, rows = picks
    links = tuple(Link._make((*fields, frozenset(extras))) for *fields, extras in rows)
    return Resolution(Picks(versions, links), *rest)


def remember(question: str, resolution: Resolution, catalog: Catalog) -> None:
    # A package that was passed over because a request failed may be there next time.
    if catalog.has_failed_requests:
        return
    picks = resolution.picks
    rows = [(*link[:-1], sorted(link.extras)) for link in picks.links] if picks else []
    consulted = sorted(catalog.releases.results.copy())
    entry = {
        "resolution": [
            picks and (picks.versions, rows),
            dict(resolution.passed_over),
            *resolution[2:],
        ],
        "consulted": consulted,
        "local": _local_state(catalog.sources, consulted),
    }
    catalog.store.write("pages", _key(question, catalog), entry)


def _key(question: str, catalog: Catalog) -> str:
    sources, platform = catalog.sources, catalog.platform
    # An age such as "7 days" gives another moment in every run.
    cutoffs = {"": sources.exclude_newer, **sources.own_cutoffs}
    hours = {name: moment and f"{moment:%F %H}" for name, moment in cutoffs.items()}
    where = sources.places, sources.assigned, sources.strategy, sources.offline, hours
    return digest(__version__, question, repr(where), repr(platform.markers), str(platform.tags[0]))


def _local_state(sources: Sources, packages: Iterable[str]) -> str:
    """Changes when a wheel comes or goes in a folder that was searched."""
    paths: list[Path] = []
    for source in (*sources.places, *(each.source for each in sources.assigned)):
        if source and source.is_local:
            folder = local_path(source.url)
            paths.append(folder)
            if not source.is_flat:
                paths += (folder / name / end for name in packages for end in ("", "index.html"))
    return digest(*(stamp(path) for path in paths if path.exists()))
