"""Both members of the pair can be imported into one process."""

from importlib import import_module

from pinsync_kernels.api import Case, Context, Probe, Trial

MODULES = ("cutlass.cute", "cutlass.pipeline", "cutlass.utils", "quack")


def _import_pair(_context: Context) -> Trial:
    for module in MODULES:
        import_module(module)
    return Trial(launch=lambda: ())


PROBE = Probe("import", [Case("pair", _import_pair, has_kernels=False)])
