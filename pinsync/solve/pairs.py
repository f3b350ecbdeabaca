"""The pairs that the published metadata admits."""

from collections.abc import Sequence
from functools import partial

from pinsync.index.catalog import Catalog
from pinsync.index.model import Need
from pinsync.model.pair import DSL, QUACK
from pinsync.model.pins import Pins


def admitted_pairs(
    catalog: Catalog, dsl_limits: Sequence[Need], quack_limits: Sequence[Need]
) -> list[Pins]:
    """Yanked releases and pre-releases count only where the limits themselves ask for them."""
    dsls, quacks = (
        catalog.matching(name, [need.specifier for need in limits], to_install=False)
        for name, limits in ((DSL, dsl_limits), (QUACK, quack_limits))
    )
    for quack in quacks:
        catalog.background.start(partial(catalog.metadata, quack))
    pairs = []
    for quack in quacks:
        wanted = [need.specifier for need in catalog.needs(quack) if need.name == DSL]
        pairs += [
            Pins.of_pair(dsl.version, quack.version)
            for dsl in dsls
            if all(specifier.contains(dsl.version, prereleases=True) for specifier in wanted)
        ]
    return pairs
