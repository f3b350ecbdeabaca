"""Running every rule over a project."""

from collections.abc import Sequence

from pinsync.model.findings import Finding, Location
from pinsync.repository.project import Project
from pinsync.rules.advice import advised_pins
from pinsync.rules.analysis import Analysis
from pinsync.rules.copies import incomplete_constraints, stale_locks, stale_mentions
from pinsync.rules.evidence import missing_proof
from pinsync.rules.kernels import too_few_kernels
from pinsync.rules.name_findings import names_of
from pinsync.rules.pins import FIX, drift, idle_extras, loose_pins, lost_cuda_extras
from pinsync.rules.scripts import script_steps, unknown_options
from pinsync.rules.sightings import unread_copies
from pinsync.rules.stacks import bad_stacks
from pinsync.rules.unreadable import unreadable

_RULES = (
    loose_pins,
    drift,
    bad_stacks,
    names_of,
    missing_proof,
    too_few_kernels,
    lost_cuda_extras,
    idle_extras,
    script_steps,
    unknown_options,
    stale_locks,
    incomplete_constraints,
    stale_mentions,
    unreadable,
    unread_copies,
)


def check(project: Project) -> list[Finding]:
    return findings_of(Analysis(project))


def findings_of(analysis: Analysis, extra: Sequence[Finding] = ()) -> list[Finding]:
    """All findings, by file and line. `extra` ones pass through the same ignores."""
    found = dict.fromkeys((*(finding for rule in _RULES for finding in rule(analysis)), *extra))
    kept = list(analysis.ignores.apply(found))
    if any(advised_pins(each) or each.remedy.startswith(FIX) for each in kept):
        from pinsync.rules.vetting import vetted

        kept = vetted(analysis, kept)
    return sorted(kept, key=lambda f: (f.location or Location("", 0))[:2])
