"""Taking back advice that would not work: a `pin` that would refuse, or a `--fix` that would not."""

from collections.abc import Sequence
from functools import cache, partial

from pinsync.model.findings import Finding, Location
from pinsync.rules.advice import advised_pins
from pinsync.rules.objections import objections
from pinsync.rules.pins import FIX
from pinsync.rules.survey import Survey
from pinsync.rules.wanted import wanted_versions


def vetted(survey: Survey, findings: Sequence[Finding]) -> list[Finding]:
    keeps_file = bool(survey.settings.constraints_file)
    objections_to = cache(partial(objections, survey, keeps_file=keeps_file))

    @cache
    def places_that_fix_edits() -> set[Location]:
        return {pin.location for pin, _ in wanted_versions(survey)}

    result = []
    for finding in findings:
        remedy, pins = finding.remedy, advised_pins(finding)
        if pins and (refusals := objections_to(pins)):
            place = f"{refusals[0].location}: " if refusals[0].location else ""
            remedy = f"move to {pins}, which `pinsync pin` refuses while {place}{refusals[0].message}"
        elif remedy.startswith(FIX) and finding.location not in places_that_fix_edits():
            remedy = remedy.replace(FIX, "edit this by hand, as pinsync knows of no pins that fit")
        result.append(finding._replace(remedy=remedy))
    return result
