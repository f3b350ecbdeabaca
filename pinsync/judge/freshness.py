"""The records of a repository's own probes, as they stand with its files and manifests."""

from functools import cache, partial
from typing import TYPE_CHECKING

from pinsync.evidence.model import Record
from pinsync.repository.project import Project

if TYPE_CHECKING:
    from pinsync.evidence.staleness import Staleness


class Freshness:
    """Nothing is imported or read until a record is asked about, and then only once."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._by_probe: dict[str, Staleness] = {}

    def current(self, record: Record) -> Record:
        return self._staleness(record.conditions.suite).current(record)

    def causes(self, record: Record) -> list[str]:
        return self._staleness(record.conditions.suite).causes(record)

    def _staleness(self, suite: str) -> "Staleness":
        if suite not in self._by_probe:
            from pinsync.evidence.staleness import Staleness
            from pinsync.repository.requirements import read_requirements

            project = self._project
            probe = next(each for each in project.settings.probes if each.name == suite)
            requirements_of = cache(partial(read_requirements, project))
            self._by_probe[suite] = Staleness(
                project.root, probe, requirements_of, project.code.tables.cache
            )
        return self._by_probe[suite]
