"""Turning a table of settings into `Settings`."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, get_args

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pinsync.errors import InputError
from pinsync.evidence.model import BUILT_IN, BUILT_IN_PROBES
from pinsync.manifests.toml import Node
from pinsync.pair import CUDA_FLAVOURS
from pinsync.settings.model import Group, Ignore, Level, ProjectProbe, Settings
from pinsync.settings.paths import contained_path, glob
from pinsync.settings.values import choice, converted, table, text, texts
from pinsync.targets import TARGETS, parse_target

_Readers: TypeAlias = Mapping[str, Callable[[Node], Any]]


def parse_settings(top: Node, root: Path) -> Settings:
    path = partial(contained_path, root)
    fields = _read_fields(
        top,
        {
            "policy": lambda node: choice(node, ("exact", "range")),
            "root": lambda node: text(node, path),
            "exclude": lambda node: texts(node, glob),
            "ignores": lambda node: tuple(map(_ignore, node.elements())),
            "groups": lambda node: tuple(_group(*entry) for entry in node.items()),
            "targets": _targets,
            "require": partial(_require, targets=top["targets"]),
            "cuda": lambda node: choice(node, CUDA_FLAVOURS),
            "evidence": lambda node: text(node, path),
            "constraints-file": lambda node: text(node, path),
            "probes": lambda node: tuple(_probe(*entry, root) for entry in node.items()),
            "with": lambda node: texts(node, _requirement),
            "index-url": lambda node: text(node, str),
            "extra-index-urls": lambda node: texts(node, str),
            "find-links": lambda node: texts(node, partial(_link, root)),
        },
    )
    per_target = fields["require"] if isinstance(top["require"].value, dict) else ()
    named = frozenset((*fields.get("targets", ()), *per_target))
    return Settings(with_requirements=fields.pop("with", ()), named_targets=named, **fields)


def _read_fields(parent: Node, readers: _Readers) -> dict[str, Any]:
    entries = table(parent, known=readers)
    return {key.replace("-", "_"): readers[key](node) for key, node in entries.items()}


def _targets(node: Node) -> tuple[str, ...]:
    chosen = texts(node, parse_target)
    if not chosen:
        raise node.error("is empty; leave it out to have every target")
    return tuple(target for target in TARGETS if target in chosen)


def _require(node: Node, targets: Node) -> dict[str, Level]:
    chosen = _targets(targets) if targets else TARGETS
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
    fields = _read_fields(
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


def _member(word: str) -> str:
    if not re.fullmatch(r"[\w.*?-]+", word, re.ASCII):
        raise InputError(f"{word!r} is not a package's name or a glob of names")
    return canonicalize_name(word)


def _probe(name: str, node: Node, root: Path) -> ProjectProbe:
    if name in (BUILT_IN, *BUILT_IN_PROBES):
        raise node.error("has the name of a built-in probe; choose another")
    if not re.fullmatch(r"\w[\w-]*", name, re.ASCII):
        raise node.error("may be named only with letters, digits, `-` and `_`")
    path = partial(contained_path, root)
    fields = _read_fields(
        node,
        {
            "function": lambda function: text(function, partial(_function, root)),
            "pytest": lambda words: texts(words, partial(_pytest_argument, root)),
            "requires": lambda requirements: texts(requirements, _requirement),
            "requires-no-deps": lambda requirements: texts(requirements, _requirement),
            "sources": lambda sources: texts(sources, path),
            "python-path": lambda folders: texts(folders, path),
            "targets": _targets,
        },
    )
    if bool(fields.get("function")) == bool(fields.get("pytest")):
        raise node.error("needs either `function` or `pytest`")
    return ProjectProbe(name, location=node.location, **fields)


def _function(root: Path, word: str) -> str:
    file, _, function = word.partition(":")
    if not file.endswith(".py") or not function.isidentifier():
        raise InputError(f"{word!r} is not of the form path/to/file.py:function")
    return f"{contained_path(root, file)}:{function}"


def _pytest_argument(root: Path, word: str) -> str:
    # Options and expressions pass as well: they look like relative paths.
    contained_path(root, word.partition("::")[0])
    return word


def _requirement(word: str) -> str:
    try:
        Requirement(word)
    except InvalidRequirement as error:
        raise InputError(f"{word!r} is not a requirement: {str(error).splitlines()[0]}") from None
    return word


def _link(root: Path, word: str) -> str:
    """A folder of wheels is only read, so it may lie anywhere."""
    return word if "://" in word else str(root.absolute() / word)
