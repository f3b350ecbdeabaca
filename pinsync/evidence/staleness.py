"""What is left of a project probe's record, now that the repository may have changed."""

import posixpath
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from pinsync.evidence.checkout import Checkout
from pinsync.evidence.dependencies import Requirements, moved_packages, packages_of
from pinsync.evidence.inputs import SELECTION, in_words
from pinsync.evidence.model import UNLISTED, Record
from pinsync.evidence.sources import digest_definition, digest_in_format_2, digest_probe, selectors
from pinsync.model.probes import ProjectProbe


class Staleness:
    """Tells for one probe, at one moment, which of its results still hold."""

    def __init__(
        self,
        root: Path,
        probe: ProjectProbe,
        requirements_of: Callable[[frozenset[str]], Requirements] | None = None,
        cache: Path | None = None,
    ) -> None:
        """Without `requirements_of`, the versions that cases imported are taken to be unchanged."""
        self._root = root
        self._probe = probe
        self._requirements_of = requirements_of
        self._checkout = Checkout(root, probe, cache)
        self._source = digest_definition(root, probe)

    def current(self, record: Record) -> Record:
        """The record as it stands today: each stale case, passed or failed, has become a gap."""
        stale = self._stale_cases(record)
        kept = {name: case for name, case in record.cases.items() if name not in stale}
        has_other_options = bool(record.inputs) and record.conditions.source != self._source
        may_lack_tests = has_other_options or not self._checkout.holds(record.inputs)
        gaps = record.gaps | stale | ({UNLISTED} if may_lack_tests else set())
        return record._replace(cases=kept, gaps=gaps)

    def causes(self, record: Record) -> list[str]:
        """What has changed, in words. Empty where that cannot be told, as of its settings."""
        found: set[str] = set()
        for inputs in (record.inputs, *(case.inputs for case in record.cases.values())):
            found.update(map(in_words, self._checkout.changed(inputs)))
        if record.conditions.source == self._source:
            for packages in self._moved_packages(record).values():
                found.update(f"the requirement on {package}" for package in packages)
        return sorted(found)

    def _stale_cases(self, record: Record) -> set[str]:
        source = record.conditions.source
        if source == self._source:
            moved = self._moved_packages(record).keys() | self._no_longer_selected(record)
            return moved | _with_changed_inputs(record, self._checkout)
        if source == digest_in_format_2(self._root, self._probe):
            return _with_changed_inputs(record, self._checkout)
        # Format 1 knew no inputs, and digested the probe's files instead.
        return set() if source == digest_probe(self._root, self._probe) else set(record.cases)

    def _moved_packages(self, record: Record) -> dict[str, list[str]]:
        """By case, for those that have any."""
        if not (self._requirements_of and (packages := packages_of(record.cases.values()))):
            return {}
        requirements = self._requirements_of(packages)
        moved = {name: moved_packages(case, requirements) for name, case in record.cases.items()}
        return {name: packages for name, packages in moved.items() if packages}

    def _no_longer_selected(self, record: Record) -> set[str]:
        selection = record.inputs.get(SELECTION)
        if selection is None or self._checkout.holds({SELECTION: selection}):
            return set()
        named = selectors(self._root, self._probe)
        return {case for case in record.cases if not _is_named(case.partition("/")[2], named)}


def current(record: Record, root: Path, probe: ProjectProbe) -> Record:
    return Staleness(root, probe).current(record)


def changed(inputs: Mapping[str, str], root: Path) -> list[str]:
    """The inputs that are no longer as they were."""
    return Checkout(root).changed(inputs)


def without_outdated(
    records: Sequence[Record], root: Path, probes: Collection[ProjectProbe] = ()
) -> list[Record]:
    """A record with stale parts gives way to one of the same conditions that has none."""
    checkouts = {probe.name: Checkout(root, probe) for probe in probes}
    of_any_probe = Checkout(root)
    renewed: list[Record] = []
    outdated: list[Record] = []
    for record in records:
        checkout = checkouts.get(record.conditions.suite, of_any_probe)
        is_fresh = checkout.holds(record.inputs) and not _with_changed_inputs(record, checkout)
        (renewed if is_fresh else outdated).append(record)
    replaced = {record.conditions for record in renewed}
    return renewed + [record for record in outdated if record.conditions not in replaced]


def _with_changed_inputs(record: Record, checkout: Checkout) -> set[str]:
    return {name for name, case in record.cases.items() if not checkout.holds(case.inputs)}


def _is_named(test: str, named: Sequence[str]) -> bool:
    for selector in map(posixpath.normpath, named):
        if selector in (".", test) or test.startswith((f"{selector}/", f"{selector}::")):
            return True
    return False
