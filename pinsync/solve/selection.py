"""What a verification installs. A wheelhouse must hold the very same, so both ask here."""

from collections.abc import Sequence

from pinsync.model.pins import Pins
from pinsync.model.probes import ProjectProbe
from pinsync.solve.model import Candidate
from pinsync.solve.resolver import Resolver


def candidates_for(pairs: Sequence[Pins], resolver: Resolver) -> list[Candidate]:
    """`pairs` in each CUDA flavour that the repository gets, else the stacks that it ships."""
    asked = [
        (pair, each.cuda) for pair in dict.fromkeys(pairs) for each in resolver.forecasts(pair)
    ]
    return [resolver.candidate(p, cuda=cuda) for p, cuda in asked] or resolver.shipped_candidates()


def with_probe(resolver: Resolver, candidate: Candidate, probe: ProjectProbe) -> Candidate:
    # The base interpreter may lack pytest.
    requires = (*probe.requires, "pytest") if probe.pytest else probe.requires
    return resolver.extended(candidate, requires=requires, requires_no_deps=probe.requires_no_deps)
