"""Turning a table of settings into `Settings`."""

import re
from functools import partial
from pathlib import Path
from typing import get_args

from packaging.utils import canonicalize_name

from pinsync.model.errors import InputError
from pinsync.model.members import Member
from pinsync.model.pair import CUDA_FLAVOURS, DSL, MACHINES
from pinsync.model.settings import Group, Ignore, Level, Settings
from pinsync.model.targets import TARGETS, parse_target
from pinsync.repository.code.compilers import COMPILERS
from pinsync.repository.manifests.toml import Node
from pinsync.repository.settings.probes import read_probe
from pinsync.repository.settings.values import (
    choice,
    converted,
    products_of,
    read_fields,
    requirement,
    target_list,
    text,
    texts,
)
from pinsync.system.paths import contained_path, glob


def parse_settings(top: Node, root: Path) -> Settings:
    path = partial(contained_path, root)
    fields = read_fields(
        top,
        {
            "policy": lambda node: choice(node, ("exact", "range")),
            "root": lambda node: text(node, path),
            "exclude": lambda node: texts(node, glob),
            "ignores": lambda node: tuple(map(_ignore, node.elements())),
            "groups": lambda node: tuple(_group(*entry) for entry in node.items()),
            "members": lambda node: tuple(_own_member(*entry) for entry in node.items()),
            "targets": target_list,
            "require": partial(_require, targets=top["targets"]),
            "require-kernels": _require_kernels,
            "cuda": partial(_one_or_more, CUDA_FLAVOURS),
            "machines": partial(_one_or_more, MACHINES),
            "same-machine": _flag,
            "evidence": lambda node: text(node, path),
            "constraints-file": lambda node: text(node, path),
            "probes": lambda node: tuple(read_probe(*entry, root) for entry in node.items()),
            "with": lambda node: texts(node, requirement),
            "index-url": lambda node: text(node, str),
            "extra-index-urls": lambda node: texts(node, str),
            "find-links": lambda node: texts(node, partial(_link, root)),
        },
    )
    per_target = fields["require"] if isinstance(top["require"].value, dict) else ()
    named = frozenset((*fields.get("targets", ()), *per_target))
    fields["products"] = products_of(top["targets"])
    return Settings(with_requirements=fields.pop("with", ()), named_targets=named, **fields)


def _one_or_more(choices: tuple[str, ...], node: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys(choice(each, choices) for each in node.one_or_more()))


def _flag(node: Node) -> bool:
    if not isinstance(node.value, bool):
        raise node.error("must be true or false")
    return node.value


def _share(node: Node) -> float:
    if type(node.value) not in (int, float) or not 0 <= node.value <= 1:
        raise node.error("must be a share from 0 to 1, such as 0.5")
    return float(node.value)


def _require_kernels(node: Node) -> dict[str, float]:
    """A bare number is about CuTe DSL kernels."""
    if not isinstance(node.value, dict):
        return {DSL: _share(node)}
    shares: dict[str, float] = {}
    for key, share in node.items():
        compiler = canonicalize_name(key)
        if compiler not in COMPILERS:
            raise share.error(f"is no compiler; there are {', '.join(COMPILERS)}")
        if compiler in shares:
            raise share.error(f"names {compiler} twice")
        shares[compiler] = _share(share)
    return shares


def _require(node: Node, targets: Node) -> dict[str, Level]:
    chosen = target_list(targets) if targets else TARGETS
    if not isinstance(node.value, dict):
        return dict.fromkeys(chosen, choice(node, get_args(Level)))
    levels: dict[str, Level] = {}
    for key, level in node.items():
        target = converted(level, key, parse_target)
        if target not in chosen:
            raise level.error(f"names {target}, which is not among `targets`")
        if target in levels:
            raise level.error(f"names {target} twice")
        levels[target] = choice(level, get_args(Level))
    return levels


def _ignore(node: Node) -> Ignore:
    fields = read_fields(
        node,
        {
            "rule": lambda rule: text(rule, str),
            "path": lambda path: text(path, glob),
            "reason": lambda reason: text(reason, str),
        },
    )
    if "reason" not in fields:
        raise node.error("needs a `reason`")
    if len(fields) == 1:
        raise node.error("needs a `rule`, a `path` or both")
    return Ignore(fields.get("rule"), fields.get("path"), fields["reason"], node.location)


def _group(name: str, node: Node) -> Group:
    members = tuple(dict.fromkeys(texts(node, _member)))
    if len(members) < 2 and not any("*" in member for member in members):
        raise node.error("needs at least two packages, or a glob")
    return Group(name, members)


def _own_member(key: str, node: Node) -> Member:
    name = converted(node, key, _member)
    fields = read_fields(node, {"modules": lambda modules: texts(modules, _module)})
    if not fields.get("modules") or not re.fullmatch(r"[\w-]+", name):
        raise node.error("needs one package's name, and its `modules`")
    return Member(name, name, **fields)


def _module(word: str) -> str:
    if not all(map(str.isidentifier, word.split("."))):
        raise InputError(f"{word!r} is not a module's name")
    return word


def _member(word: str) -> str:
    if not re.fullmatch(r"[\w.*?-]+", word, re.ASCII):
        raise InputError(f"{word!r} is not a package's name or a glob of names")
    return canonicalize_name(word)


def _link(root: Path, word: str) -> str:
    """A folder of wheels is only read, so it may lie anywhere."""
    return word if "://" in word else str(root.absolute() / word)
