"""The built-in probes. Listing them imports none of the libraries that they try."""

from pinsync_kernels.api import Probe


def built_in() -> list[Probe]:
    """Cheapest first, so that a bad pair falls early."""
    from pinsync_kernels.probes import bundled, canary, fa4, imports, quack

    return [imports.PROBE, canary.PROBE, quack.PROBE, bundled.PROBE, fa4.PROBE]
