"""GPU targets, and the ways that people write them.

What a compile needs to know about each is in `pinsync_kernels.targets`.
"""

import re
from collections.abc import Iterable
from typing import TypeAlias

from pinsync.model.errors import InputError

# Those that a repository gets unless it names its own.
TARGETS = ("sm_90", "sm_100", "sm_103", "sm_120")

# The first of each stands for its target where no product is named.
_PRODUCTS = {
    "sm_80": ("a100", "a800", "a30"),
    "sm_86": (
        *("a40", "a10", "a10g", "rtxa4000", "rtxa5000", "rtxa6000"),
        *("rtx3060", "rtx3070", "rtx3080", "rtx3090"),
    ),
    "sm_89": (
        *("l40s", "l4", "l20", "l40", "rtx5000ada", "rtx6000ada"),
        *("rtx4060", "rtx4070", "rtx4080", "rtx4090"),
    ),
    "sm_90": ("h100", "h200", "h20", "h800", "gh200"),
    "sm_100": ("b200", "b100", "gb200"),
    "sm_103": ("b300", "gb300"),
    "sm_107": ("rubin", "vr200"),
    "sm_110": ("thor", "jetsonthor", "t4000", "t5000"),
    "sm_120": (
        *("rtx5090", "rtx5060", "rtx5060ti", "rtx5070", "rtx5070ti", "rtx5080", "rtx6000d"),
        *("rtxpro4000", "rtxpro4500", "rtxpro5000", "rtxpro6000"),
    ),
    "sm_121": ("gb10", "dgxspark"),
}
# What a driver's name for a product has around the name itself.
_TRIMMINGS = (
    r"\b(nvidia|geforce|blackwell|generation|workstation|server|edition|sxm\d?|ac|\d+gb|hbm\w+)\b"
)
_FIRST_WITH_A_FAMILY = 100

# A family build such as sm_100f lacks some instructions of sm_100a, so it is a target of its own.
KNOWN_TARGETS = tuple(
    gpu + suffix
    for gpu in _PRODUCTS
    for suffix in (("", "f") if int(gpu.removeprefix("sm_")) >= _FIRST_WITH_A_FAMILY else ("",))
)


# Targets, each with a product that it is rehearsed as. "" is the target's usual one.
Products: TypeAlias = tuple[tuple[str, str], ...]


def gpu_of(target: str) -> str:
    """The kind of GPU that launches a target's kernels: `sm_100` for `sm_100f`."""
    return target.removesuffix("f")


def parse_target(text: str) -> str:
    """Turn `100`, `10.0`, `sm_100a` or `B200` into `sm_100`, and `10.0f` into `sm_100f`."""
    word = _normalised(text)
    for gpu, products in _PRODUCTS.items():
        if word in products:
            return gpu
        if re.fullmatch(rf"(sm)?{gpu.removeprefix('sm_')}[af]?", word):
            return f"{gpu}f" if word.endswith("f") and f"{gpu}f" in KNOWN_TARGETS else gpu
    raise InputError(
        f"unknown target {text!r}; the targets are {', '.join(_PRODUCTS)}, "
        "and family builds such as sm_100f"
    )


def products_in(texts: Iterable[str]) -> Products:
    """For the targets that some text names as a product, all that the texts ask for."""
    asked: dict[tuple[str, str], None] = {}
    by_product = set()
    for text in texts:
        target, word = parse_target(text), _normalised(text)
        usual, *others = _PRODUCTS[gpu_of(target)]
        asked[target, word if word in others else ""] = None
        if word == usual or word in others:
            by_product.add(target)
    return tuple(each for each in asked if each[0] in by_product)


def products_for(target: str, *choices: Products) -> list[str]:
    """By the first of the choices that says something of the target."""
    for products in choices:
        if words := [word for each, word in products if each == target]:
            return words
    return [""]


def spelled(target: str, product: str) -> str:
    """As people know it, and as `parse_target` takes it."""
    return product.upper() or target


def _normalised(text: str) -> str:
    return re.sub(r"[\s_.-]", "", re.sub(_TRIMMINGS, "", text.lower()))
