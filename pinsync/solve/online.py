"""Resolving a repository's installs from the index, for `check --online`."""

import sys
from collections.abc import Mapping
from functools import cache, cached_property

from packaging.specifiers import SpecifierSet

from pinsync.index.catalog import Catalog
from pinsync.index.places import Sources
from pinsync.index.sources import configured_sources
from pinsync.model.platform import Platform
from pinsync.model.resolution import Resolution
from pinsync.model.settings import SourceOptions
from pinsync.repository.installs import Install
from pinsync.repository.project import Project
from pinsync.solve.remembered import recall, remember
from pinsync.system.cache import cache_root
from pinsync.system.interpreter import inspect_interpreter, other_platform, own_platform

# For an install that is meant for another machine than this one. It admits every wheel in use.
_GLIBC = "manylinux_2_39"
_PYTHONS = [f"3.{minor}" for minor in range(10, 20)]


class OnlineResolver:
    """Resolves the installs of a repository, and of its base, with the same sources."""

    def __init__(self, options: SourceOptions) -> None:
        self._options = options
        self._catalogs: list[Catalog] = []
        self._sources: dict[object, Sources] = {}
        self._resolved: dict[object, Resolution] = {}
        self._platform = cache(self._platform_for)

    def close(self) -> None:
        for catalog in self._catalogs:
            catalog.close()

    def __call__(self, project: Project, install: Install, prefer: Mapping[str, str]) -> Resolution:
        catalog = self._catalog_for(project, install)
        question = _question(install, prefer)
        if (catalog, question) not in self._resolved:
            resolution = recall(question, catalog)
            if resolution is None:
                from pinsync.solve.whole_install import resolve_install

                resolution = resolve_install(project, install, prefer, catalog)
                remember(question, resolution, catalog)
            self._resolved[catalog, question] = resolution
        return self._resolved[catalog, question]

    def _catalog_for(self, project: Project, install: Install) -> Catalog:
        sources = self._sources_for(project, install)
        platform = self._platform(install.machine, install.requires_python)
        for catalog in self._catalogs:
            if catalog.sources == sources and catalog.platform == platform:
                return catalog
        self._catalogs.append(Catalog(sources, platform, cache_root(self._options.cache_dir)))
        return self._catalogs[-1]

    def _sources_for(self, project: Project, install: Install) -> Sources:
        folder = install.path.rpartition("/")[0]
        key = folder, install.indexes, install.cutoffs
        if key not in self._sources:
            self._sources[key] = configured_sources(
                self._options, project, install.indexes, install.path, cutoffs=dict(install.cutoffs)
            )
        return self._sources[key]

    @cached_property
    def _here(self) -> Platform:
        python = self._options.python
        return inspect_interpreter(python).platform if python else own_platform()

    def _platform_for(self, machine: str, pythons: SpecifierSet | None) -> Platform:
        """This Python on this machine, as far as the install is meant for them."""
        markers = self._here.markers
        is_here = sys.platform == "linux" and markers["platform_machine"] == machine
        python = python_for(pythons, markers["python_full_version"])
        return other_platform(self._here, python, None if is_here else f"{machine}-{_GLIBC}")


def python_for(pythons: SpecifierSet | None, present: str) -> str | None:
    """The oldest Python that a project admits, where it does not admit the one at hand."""
    if not pythons or pythons.contains(present.rstrip("+"), prereleases=True):
        return None
    candidates = (f"{each}.{patch}" for each in _PYTHONS for patch in (0, 99))
    return next((each for each in candidates if each in pythons), None)


def _question(install: Install, prefer: Mapping[str, str]) -> str:
    """All that decides the answer, as text that is the same in every run."""
    declared = [
        (
            d.name,
            str(d.specifier),
            d.role,
            sorted(d.extras),
            str(d.marker),
            d.url,
            d.no_deps,
            d.scope,
        )
        for d in install.declarations
    ]
    amended = [(*each[:-1], sorted(each.without)) for each in install.amendments]
    told = sorted(install.exclusions), install.locked, amended, install.cutoffs
    return repr((install.path, declared, told, dict(prefer)))
