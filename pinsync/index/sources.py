"""Where wheels come from: the command line, our settings, and pip's and uv's, laid together."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pinsync.index.layer import Index, Layer, urls
from pinsync.index.pip_settings import pip_layers
from pinsync.index.places import DEFAULT_INDEX, Assigned, Connection, Kind, Source, Sources
from pinsync.index.urls import as_url, local_path, shown, without_credentials
from pinsync.index.uv_settings import uv_files, uv_variables
from pinsync.model.cutoffs import parse_cutoff
from pinsync.model.errors import InputError
from pinsync.model.settings import SourceOptions
from pinsync.repository.manifests.indexes import NamedIndex
from pinsync.repository.project import Project

T = TypeVar("T")

_LONGEST_TIMEOUT = 1e9
_STRATEGIES = ("first-index", "unsafe-first-match", "unsafe-best-match")


def configured_sources(
    options: SourceOptions,
    project: Project,
    named: Sequence[NamedIndex],
    manifest: str = "",
    environment: Path | None = None,
    cutoffs: Mapping[str, str] | None = None,
) -> Sources:
    """The sources for installing `manifest`, into `environment` or else the active one.

    `named` are the indexes that it leads to. A manifest's indexes are used only on request.
    `cutoffs` replace the dates in the repository's files, as those of another commit must.
    """
    settings, root = project.settings, project.root
    typed = _layer(options.index_url, options.extra_index_url, options.find_links, Path.cwd())
    typed = replace(typed, offline=options.offline or None, exclude_newer=options.exclude_newer)
    ours = _layer(settings.index_url, settings.extra_index_urls, settings.find_links, root)
    pip_variables, pip_files = pip_layers(environment)
    files = uv_files(root, (root / manifest).parent if manifest else root)
    if cutoffs is not None:
        by_package = {name: text for name, text in cutoffs.items() if name}
        stated = Layer(exclude_newer=cutoffs.get(""), exclude_newer_packages=by_package)
        files = [stated, *map(_without_repositorys_cutoffs, files)]
    read = {layer.manifest for layer in files if layer.uv_indexes or layer.find_links}
    unused = None
    if options.manifest_indexes:
        files += (_named_layer(index, root) for index in named if index.location.path not in read)
    else:
        unused = str(named[0].location) if named else min(read - {""}, default=None)
        files = [_without_addresses(layer) if layer.manifest else layer for layer in files]
    layers = [typed, ours, uv_variables(), pip_variables, *files, pip_files]
    return replace(_combine(layers, options.manifest_indexes), unused_index=unused)


def _layer(index: str | None, extras: Iterable[str], links: Iterable[str], base: Path) -> Layer:
    layer = Layer(
        index=as_url(index, base) if index else None,
        extra_indexes=urls(extras, base),
        find_links=urls(links, base),
    )
    # A mistyped folder would otherwise be passed over, and other wheels proven instead.
    for url in (layer.index or "", *layer.extra_indexes, *layer.find_links):
        if url.startswith("file:") and not local_path(url).exists():
            raise InputError(f"{shown(url)} is given as a source of wheels, but does not exist")
    return layer


def _named_layer(index: NamedIndex, root: Path) -> Layer:
    path = index.location.path
    url = as_url(os.path.expandvars(index.url), (root / path).parent)
    if index.kind == "find-links":
        return Layer(find_links=(url,), manifest=path)
    if index.kind == "index-url":
        return Layer(index=url, manifest=path)
    return Layer(extra_indexes=(url,), manifest=path)


def _without_repositorys_cutoffs(layer: Layer) -> Layer:
    if not layer.is_in_repository:
        return layer
    return replace(layer, exclude_newer=None, exclude_newer_packages={})


def _without_addresses(layer: Layer) -> Layer:
    """What a manifest may decide unasked: which releases are taken, but not from whom."""
    return Layer(
        assignments=layer.assignments,
        strategy=layer.strategy,
        exclude_newer=layer.exclude_newer,
        exclude_newer_packages=layer.exclude_newer_packages,
    )


def _combine(layers: Sequence[Layer], may_add_indexes: bool) -> Sources:
    """Lists add up. For a single value, the first layer that gives one wins."""
    strategy = _first(layer.strategy for layer in layers)
    if strategy not in (None, *_STRATEGIES):
        raise InputError(f"uv's index-strategy cannot be {strategy!r}: {', '.join(_STRATEGIES)}")
    links = [Index(url, is_flat=True) for layer in layers for url in layer.find_links]
    searched: list[tuple[Index, Kind]] = [(index, "links") for index in links]
    searched += _search_order(layers, strategy)
    places: dict[tuple[str, bool], Source] = {}
    for source in (_source(index, kind) for index, kind in searched):
        places.setdefault((source.url.rstrip("/"), source.is_flat), source)
    assignments = [each for layer in layers for each in layer.assignments]
    indexes = [index for index, _ in searched]
    if may_add_indexes:
        indexes += (each.source for each in assignments)
    usable = {source.url.rstrip("/"): source for source in map(_source, indexes)}
    cutoffs = {without_credentials(i.url): i.exclude_newer for i in indexes if i.exclude_newer}
    for layer in reversed(layers):
        cutoffs |= layer.exclude_newer_packages
    return Sources(
        tuple(places.values()),
        _connection(layers, tuple(index.url for index in indexes)),
        offline=bool(_first(layer.offline for layer in layers)),
        strategy=strategy,
        assigned=tuple(
            Assigned(package, marker, usable.get(_source(index).url.rstrip("/")), origin)
            for package, index, marker, origin in assignments
        ),
        exclude_newer=parse_cutoff(_first(layer.exclude_newer for layer in layers) or "false"),
        own_cutoffs={key: parse_cutoff(text) for key, text in cutoffs.items()},
    )


def _source(index: Index, kind: Kind = "index") -> Source:
    return Source(without_credentials(index.url), kind, index.is_flat, index.absent_statuses)


def _search_order(layers: Sequence[Layer], strategy: str | None) -> list[tuple[Index, Kind]]:
    layers = _with_names_settled(layers)
    mains = [_main_index(layer) for layer in layers]
    # An index named in a stronger layer is wanted, whatever a weaker one says.
    if _first(False if main else layer.no_index for main, layer in zip(mains, layers, strict=True)):
        return []
    kind: Kind = "extra" if strategy and strategy.startswith("unsafe") else "first"
    before = [(i, kind) for layer in layers for i in layer.uv_indexes if not i.is_default]
    main: tuple[Index, Kind] = (_first(mains) or Index(DEFAULT_INDEX), "index")
    extras: list[tuple[Index, Kind]] = [
        (Index(url), "extra") for layer in layers for url in layer.extra_indexes
    ]
    # A manifest's main index is asked for by name, so a stronger one does not push it out.
    extras += ((i, "extra") for i, x in zip(mains, layers, strict=True) if i and x.manifest)
    extras = [extra for extra in extras if extra[0].url != main[0].url]
    order = [*before, *extras, main] if strategy else [*before, main, *extras]
    return [(index, kind) for index, kind in order if not index.is_explicit]


def _main_index(layer: Layer) -> Index | None:
    defaults = (index for index in layer.uv_indexes if index.is_default)
    return Index(layer.index) if layer.index else next(defaults, None)


def _with_names_settled(layers: Sequence[Layer]) -> list[Layer]:
    """Of the indexes that share a name only the strongest counts, and a bare name gets a URL."""
    weakest_first = [index for layer in layers for index in layer.uv_indexes][::-1]
    strongest = {index.name: index for index in weakest_first}
    defined = {index.name: index for index in weakest_first if index.url}

    def settled(index: Index) -> Index:
        if index.url:
            return index
        if index.name not in defined:
            raise InputError(
                f"uv's variables name the index {index.name!r}, which is neither a folder nor in"
                " uv.toml; one in pyproject.toml needs --manifest-indexes"
            )
        return defined[index.name]._replace(is_explicit=False, is_default=index.is_default)

    return [
        replace(
            layer,
            uv_indexes=tuple(
                settled(i) for i in layer.uv_indexes if not i.name or strongest[i.name] is i
            ),
        )
        for layer in layers
    ]


def _first(values: Iterable[T | None]) -> T | None:
    return next((value for value in values if value is not None), None)


def _connection(layers: Sequence[Layer], addresses: tuple[str, ...]) -> Connection:
    timeout = _first(layer.timeout for layer in layers) or Connection.timeout
    retries = _first(layer.retries for layer in layers) or Connection.retries
    try:
        seconds, times = float(timeout), max(0, int(retries))
    except ValueError:
        seconds = times = 0
    if not 0 < seconds < _LONGEST_TIMEOUT:
        raise InputError(
            f"pip's or uv's timeout ({timeout}) and retries ({retries}) must be numbers,"
            " the timeout a positive one"
        )
    return Connection(
        addresses,
        trusted_hosts=tuple(host for layer in layers for host in layer.trusted_hosts),
        cert=_first(layer.cert for layer in layers) or os.getenv("REQUESTS_CA_BUNDLE"),
        client_cert=_first(layer.client_cert for layer in layers),
        proxy=_first(layer.proxy for layer in layers),
        timeout=seconds,
        retries=times,
    )
