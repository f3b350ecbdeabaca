"""Turning a table of settings into `Settings`."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, get_args

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pinsync.errors import InputError
from pinsync.evidence.model import BUILT_IN
from pinsync.pair import CUDA_FLAVOURS
from pinsync.settings.model import Group, Ignore, Level, ProjectProbe, Settings
from pinsync.settings.paths import contained_path, relative_pattern
from pinsync.settings.value import Value
from pinsync.targets import TARGETS, parse_target

_Readers: TypeAlias = Mapping[str, Callable[[Value], Any]]

_RESERVED_PROBE_NAMES = (BUILT_IN, "import", "canary", "fa4", "quack", "bundled")


def parse_settings(table: Value, root: Path) -> Settings:
    if misplaced := table.find("tool", "pinsync"):
        raise misplaced.error("settings go at the top of this file, with no `tool.pinsync` prefix")
    path = partial(contained_path, root)
    fields = _read_fields(
        table,
        {
            "policy": lambda value: value.choice(("exact", "range")),
            "root": lambda value: value.text(path),
            "exclude": lambda value: value.texts(relative_pattern),
            "ignores": lambda value: tuple(map(_ignore, value.items())),
            "groups": lambda value: tuple(_group(*entry) for entry in value.table().items()),
            "targets": _targets,
            "require": partial(_require, targets=table.find("targets")),
            "cuda": lambda value: value.choice(CUDA_FLAVOURS),
            "evidence": lambda value: value.text(path),
            "constraints-file": lambda value: value.text(path),
            "probes": lambda value: tuple(_probe(*entry, root) for entry in value.table().items()),
            "with": lambda value: value.texts(_requirement),
            "index-url": lambda value: value.text(str),
            "extra-index-urls": lambda value: value.texts(str),
            "find-links": lambda value: value.texts(partial(_link, root)),
        },
    )
    return Settings(with_requirements=fields.pop("with", ()), **fields)


def _read_fields(table: Value, readers: _Readers) -> dict[str, Any]:
    entries = table.table(known=readers)
    return {key.replace("-", "_"): readers[key](value) for key, value in entries.items()}


def _targets(value: Value) -> tuple[str, ...]:
    chosen = value.texts(parse_target)
    if not chosen:
        raise value.error(f"`{value.name}` is empty; leave it out to have every target")
    return tuple(target for target in TARGETS if target in chosen)


def _require(value: Value, targets: Value | None) -> dict[str, Level]:
    chosen = _targets(targets) if targets else TARGETS
    if not isinstance(value.content, dict):
        return dict.fromkeys(chosen, value.choice(get_args(Level)))
    levels: dict[str, Level] = {}
    for key, level in value.table().items():
        target = level._replace(content=key).text(parse_target)
        if target not in chosen:
            raise level.error(f"`{value.name}` names {target}, which is not among `targets`")
        if target in levels:
            raise level.error(f"`{value.name}` names {target} twice")
        levels[target] = level.choice(get_args(Level))
    return levels


def _ignore(value: Value) -> Ignore:
    fields = _read_fields(
        value,
        {
            "rule": lambda rule: rule.text(str),
            "path": lambda path: path.text(relative_pattern),
            "reason": lambda reason: reason.text(str),
        },
    )
    if "reason" not in fields:
        raise value.error("an ignore needs a `reason`")
    if len(fields) == 1:
        raise value.error("an ignore needs a `rule`, a `path` or both")
    return Ignore(fields.get("rule"), fields.get("path"), fields["reason"], value.location)


def _group(name: str, value: Value) -> Group:
    members = tuple(dict.fromkeys(value.texts(_member)))
    if len(members) < 2 and not any("*" in member for member in members):
        raise value.error(f"`{value.name}` needs at least two packages, or a glob")
    return Group(name, members)


def _member(text: str) -> str:
    if not re.fullmatch(r"[\w.*?-]+", text, re.ASCII):
        raise InputError(f"{text!r} is not a package's name or a glob of names")
    return canonicalize_name(text)


def _probe(name: str, value: Value, root: Path) -> ProjectProbe:
    if name in _RESERVED_PROBE_NAMES:
        raise value.error(f"{name!r} is the name of a built-in probe; choose another")
    if not re.fullmatch(r"\w[\w-]*", name, re.ASCII):
        raise value.error(f"the probe name {name!r} may hold only letters, digits, `-` and `_`")
    path = partial(contained_path, root)
    fields = _read_fields(
        value,
        {
            "function": lambda function: function.text(partial(_function, root)),
            "pytest": lambda words: words.texts(partial(_pytest_argument, root)),
            "requires": lambda requirements: requirements.texts(_requirement),
            "requires-no-deps": lambda requirements: requirements.texts(_requirement),
            "sources": lambda sources: sources.texts(path),
            "python-path": lambda folders: folders.texts(path),
            "targets": _targets,
        },
    )
    if bool(fields.get("function")) == bool(fields.get("pytest")):
        raise value.error(f"the probe {name!r} needs either `function` or `pytest`")
    return ProjectProbe(name, location=value.location, **fields)


def _function(root: Path, text: str) -> str:
    file, _, function = text.partition(":")
    if not file.endswith(".py") or not function.isidentifier():
        raise InputError(f"{text!r} is not of the form path/to/file.py:function")
    return f"{contained_path(root, file)}:{function}"


def _pytest_argument(root: Path, text: str) -> str:
    # Options and expressions pass as well: they look like relative paths.
    contained_path(root, text.partition("::")[0])
    return text


def _requirement(text: str) -> str:
    try:
        Requirement(text)
    except InvalidRequirement as error:
        raise InputError(f"{text!r} is not a requirement: {str(error).splitlines()[0]}") from None
    return text


def _link(root: Path, text: str) -> str:
    """A folder of wheels is only read, so it may lie anywhere."""
    return text if "://" in text else str(root.absolute() / text)
