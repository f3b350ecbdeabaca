"""Taking back advice that would not work: a `pin` that would refuse, an idle `--fix`."""

from collections.abc import Sequence
from functools import cache, cached_property, partial

from packaging.version import Version

from pinsync.model.findings import Finding, Location
from pinsync.model.pins import Pins
from pinsync.rules.advice import advised_pins
from pinsync.rules.analysis import Analysis
from pinsync.rules.objections import objections
from pinsync.rules.pins import FIX
from pinsync.rules.stacks import errors_against
from pinsync.rules.wanted import wanted_versions


def vetted(analysis: Analysis, findings: Sequence[Finding]) -> list[Finding]:
    vetter = _Vetter(analysis)
    return [finding._replace(remedy=vetter.remedy_for(finding)) for finding in findings]


class _Vetter:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        keeps_file = bool(analysis.settings.constraints_file)
        self._objections = cache(partial(objections, analysis, keeps_file=keeps_file))

    def remedy_for(self, finding: Finding) -> str:
        if pins := advised_pins(finding):
            for refusal in self._objections(pins):
                place = f"{refusal.location}: " if refusal.location else ""
                return f"move to {pins}, which `pinsync pin` refuses while {place}{refusal.message}"
        if not finding.remedy.startswith(FIX):
            return finding.remedy
        if finding.location not in self._fixes:
            return finding.remedy.replace(
                FIX, "edit this by hand, as pinsync knows no pins that fit"
            )
        if error := self._error_that_fix_brings:
            return f"{self.remedy_for(error)}; after a mere --fix, {error.message}"
        return finding.remedy

    @cached_property
    def _fixes(self) -> dict[Location | None, Version]:
        return {pin.location: version for pin, version in wanted_versions(self._analysis)}

    @cached_property
    def _error_that_fix_brings(self) -> Finding | None:
        """A file that follows the root may hold another member that does not suit the root's."""
        analysis = self._analysis
        for assessed_install in analysis.assessed.installs:
            install = assessed_install.install
            moved = (each for each in install.declarations if each.location in self._fixes)
            pins = Pins.of({each.name: self._fixes[each.location] for each in moved})
            if not pins.items:
                continue
            errors = errors_against(
                analysis, [analysis.assessed.of(install.with_pins(pins, add=()))]
            )
            if not errors:
                continue
            had = {each.rule for each in errors_against(analysis, [assessed_install])}
            if new := [each for each in errors if each.rule not in had]:
                return new[0]
        return None
