"""Which records of a repository's probe count, where its targets are named as products."""

from collections.abc import Sequence
from typing import NamedTuple

from pinsync.evidence.model import Conditions
from pinsync.model.settings import Settings
from pinsync.model.targets import Products, products_for


class WantedProducts(NamedTuple):
    """A record with no product is of the usual one, of a real GPU, or of an older pinsync."""

    of_settings: Products
    by_probe: dict[str, Products]

    @classmethod
    def of(cls, settings: Settings) -> "WantedProducts":
        return cls(settings.products, {probe.name: probe.products for probe in settings.probes})

    def wanted(self, suite: str, target: str) -> list[str]:
        if suite not in self.by_probe:
            return [""]
        return products_for(target, self.by_probe[suite], self.of_settings)

    def served_by(self, conditions: Conditions, beside: Sequence[Conditions]) -> list[str]:
        """The wanted products that a record speaks for. `beside` are the other records'.

        One with no product stands in for each product that has none of its own.
        """
        wanted = self.wanted(conditions.suite, conditions.target)
        if conditions.product:
            return [conditions.product] if conditions.product in wanted else []
        if conditions.gpu or wanted == [""]:
            return wanted
        rehearsed = {each.product for each in beside if _is_alike(each, conditions)}
        return [product for product in wanted if not product or product not in rehearsed]


def _is_alike(one: Conditions, other: Conditions) -> bool:
    keys = ((each.suite, each.target, each.cuda, each.core) for each in (one, other))
    return len(set(keys)) == 1
