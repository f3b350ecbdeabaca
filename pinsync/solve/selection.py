"""What a verification installs. A wheelhouse must hold the very same, so both ask here."""

from collections.abc import Sequence

from pinsync.model.pins import Pins
from pinsync.model.probes import ProjectProbe
from pinsync.solve.model import Candidate
from pinsync.solve.own_members import with_own_members_only
from pinsync.solve.resolver import Resolver


def candidates_for(asked: Sequence[Pins], resolver: Resolver) -> list[Candidate]:
    """Each of `asked` in each flavour that the repository gets, else the stacks that it ships."""
    if not asked:
        return resolver.shipped_candidates()
    candidates: list[Candidate] = []
    for pins in dict.fromkeys(asked):
        candidates += (resolver.candidate(pins, cuda=s.cuda) for s in resolver.forecasts(pins))
    return candidates


def with_probe(resolver: Resolver, candidate: Candidate, probe: ProjectProbe) -> Candidate:
    # The base interpreter may lack pytest.
    requires = (*probe.requires, "pytest") if probe.pytest else probe.requires
    whole = resolver.extended(candidate, requires=requires, requires_no_deps=probe.requires_no_deps)
    return with_own_members_only(resolver, whole, probe)
