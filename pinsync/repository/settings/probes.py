"""The settings of a project's own probes."""

import re
from functools import partial
from pathlib import Path

from pinsync.evidence.model import BUILT_IN, BUILT_IN_PROBES
from pinsync.model.errors import InputError
from pinsync.model.probes import CALLS_FILE, CALLS_PROBE, ProjectProbe
from pinsync.repository.manifests.toml import Node
from pinsync.repository.settings.values import (
    products_of,
    read_fields,
    requirement,
    target_list,
    text,
    texts,
)
from pinsync.system.paths import contained_path

_KINDS = ("function", "pytest", "fa4", "calls")


def read_probe(name: str, node: Node, root: Path) -> ProjectProbe:
    if name in (BUILT_IN, *BUILT_IN_PROBES):
        raise node.error("has the name of a built-in probe; choose another")
    if not re.fullmatch(r"\w[\w-]*", name, re.ASCII):
        raise node.error("may be named only with letters, digits, `-` and `_`")
    path = partial(contained_path, root)
    fields = read_fields(
        node,
        {
            "function": lambda function: text(function, partial(_function, root)),
            "pytest": lambda words: texts(words, partial(_pytest_argument, root)),
            "fa4": lambda folder: text(folder, path),
            "calls": lambda file: text(file, path),
            "requires": lambda requirements: texts(requirements, requirement),
            "requires-no-deps": lambda requirements: texts(requirements, requirement),
            "sources": lambda sources: texts(sources, path),
            "python-path": lambda folders: texts(folders, path),
            "targets": target_list,
            "repeats": _repeats,
        },
    )
    kinds = [kind for kind in _KINDS if fields.get(kind)]
    if name == CALLS_PROBE and not kinds:
        fields["calls"] = CALLS_FILE
    elif len(kinds) != 1:
        raise node.error("needs either `function` or `pytest`, or else one of `fa4` and `calls`")
    if "repeats" in fields and not fields.get("pytest"):
        raise node.error("has `repeats`, which goes with `pytest` only")
    return ProjectProbe(
        name, location=node.location, products=products_of(node["targets"]), **fields
    )


def _repeats(node: Node) -> int:
    if type(node.value) is not int or node.value < 1:
        raise node.error("must be a whole number above 0")
    return node.value


def _function(root: Path, word: str) -> str:
    file, _, function = word.partition(":")
    if not file.endswith(".py") or not function.isidentifier():
        raise InputError(f"{word!r} is not of the form path/to/file.py:function")
    return f"{contained_path(root, file)}:{function}"


def _pytest_argument(root: Path, word: str) -> str:
    # Options and expressions pass as well: they look like relative paths.
    contained_path(root, word.partition("::")[0])
    return word
