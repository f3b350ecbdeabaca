"""Which Triton a stack has. The solver cannot tell: it leaves torch to the base interpreter."""

from collections.abc import Sequence

from packaging.version import Version

from pinsync.index.catalog import Catalog, exact_version
from pinsync.index.model import Need
from pinsync.model.pair import TORCH, TRITON
from pinsync.model.pins import Pins
from pinsync.rules.analysis import Analysis
from pinsync.solve.demands import Demands, exactly


def triton_of(pins: Pins, demands: Demands, analysis: Analysis, catalog: Catalog) -> Version | None:
    """None where Triton is no part of the stack.

    The forecast leads, because `check` must find the evidence that is made with this release.
    """
    if TRITON in pins.names:
        return pins.versions[TRITON]
    for need in demands.added:
        if need.name == TRITON and (version := exact_version(need.specifier)):
            return version
    on_torch = demands.moved_to(pins).on(TORCH)
    if demands.install is None or not analysis.installs:
        return _brought_by_torch(on_torch, catalog) if TORCH in pins.names else None
    assessed = analysis.assessed
    moved = assessed.of(demands.install.with_pins(pins)).assessments
    stacks = [each.stack for each in moved or assessed.of(demands.install).assessments]
    if any(TRITON in stack.unread for stack in stacks):
        return _newest(demands.on(TRITON), catalog) or _brought_by_torch(on_torch, catalog)
    stacks = [stack for stack in stacks if TRITON in stack.packages]
    if not stacks:
        return None
    preferred = str(demands.locked.get(TRITON))
    stack = next((each for each in stacks if each.packages[TRITON] == preferred), stacks[0])
    version = Version(stack.packages[TRITON])
    # A mirror or a wheelhouse may lack the newest release of an open range.
    if TRITON in stack.ranges and not _newest([exactly(TRITON, version)], catalog):
        return _newest([Need(TRITON, stack.ranges[TRITON])], catalog) or version
    return version


def _brought_by_torch(limits: Sequence[Need], catalog: Catalog) -> Version | None:
    if not limits or any(need.is_url for need in limits):
        return None
    torches = catalog.matching(TORCH, [need.specifier for need in limits], to_install=False)
    needs = catalog.needs(torches[0]) if torches else []
    return _newest([need for need in needs if need.name == TRITON], catalog)


def _newest(limits: Sequence[Need], catalog: Catalog) -> Version | None:
    if not limits or any(need.is_url for need in limits):
        return None
    releases = catalog.matching(TRITON, [need.specifier for need in limits], to_install=False)
    return releases[0].version if releases else None
