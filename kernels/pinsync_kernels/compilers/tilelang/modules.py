"""TileLang's modules import names from each other, so one name has to be replaced in many."""

import sys
from collections.abc import Mapping
from typing import Any

from pinsync_kernels.harness import patches


def namespaces() -> list[dict[str, Any]]:
    modules = list(sys.modules.items())
    return [vars(module) for name, module in modules if name.partition(".")[0] == "tilelang"]


def wrap_everywhere(wrappers: Mapping[str, patches.Wrapper]) -> None:
    """As `patches.wrap_all`, for functions of modules."""
    originals = {name: patches.find(name) for name in wrappers}
    patches.wrap_all(wrappers)
    for name, original in originals.items():
        short_name = name.partition(":")[2]
        for namespace in namespaces():
            if namespace.get(short_name) is original:
                namespace[short_name] = patches.find(name)
