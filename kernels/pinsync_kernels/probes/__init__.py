"""The built-in probes. Listing them imports none of the libraries that they try."""

from collections.abc import Mapping, Sequence

from pinsync_kernels.api import Probe


def built_in(modules: Mapping[str, Sequence[str]] | None = None) -> list[Probe]:
    """Cheapest first, so that a bad pair falls early. `modules` are for the `import` probe."""
    from pinsync_kernels.probes import bundled, canary, fa4, imports, quack

    modules = modules or imports.PAIR
    probes = [imports.probe(modules), canary.probe(modules.keys())]
    return [*probes, quack.PROBE, bundled.PROBE, fa4.PROBE] if "pair" in modules else probes
