"""Lists the names of an installed package by importing every module of it.

    python -S -m pinsync_kernels.census MODULE OUTPUT ENVIRONMENT [BASE_FOLDER ...]

The output is JSON: namespace -> attribute -> "SIGNATURE>NAMESPACE", where either part may be
absent. A namespace is a module or a class. Null stands for one whose names are not known.
"""

import dis
import importlib
import inspect
import json
import site
import sys
import warnings
from collections.abc import Iterable, Iterator
from enum import EnumMeta
from functools import cache
from inspect import Parameter
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

Namespaces = dict[str, dict[str, str] | None]

# Thousands of generated classes, whose attributes only the dialects themselves use.
_GENERATED = ("OpView", "OpAdaptor")
# The dialects export all that their generated modules hold, and without JAX its module is a stub.
_LEFT_OUT = ("_ops_gen", "_enum_gen", ".jax")


class _Census:
    def __init__(self, root: str) -> None:
        self.namespaces: Namespaces = {}
        self._root = root
        self._classes: dict[type, str] = {}

    def add_module(self, name: str, module: ModuleType | None) -> None:
        if module is None or name.endswith(_LEFT_OUT):
            self.namespaces[name] = None
        else:
            self._add(name, module, [*dir(module), *_lazy_names(module)])

    def link_to_parent(self, name: str) -> None:
        """A function may share its name with the submodule that defines it."""
        parent, _, child = name.rpartition(".")
        if (entries := self.namespaces.get(parent)) is not None:
            entries[child] = f"{entries.get(child, '').partition('>')[0]}>{name}"

    def _add(self, name: str, owner: object, attributes: Iterable[str]) -> None:
        entries = self.namespaces[name] = {}
        for attribute in sorted(set(attributes)):
            if attribute.startswith("__") or not attribute.isidentifier():
                continue
            try:
                entries[attribute] = self._describe(getattr(owner, attribute))
            except Exception:
                # Such as `Float16.mlir_type`, which exists and raises without an MLIR context.
                if isinstance(owner, type):
                    entries[attribute] = ""

    def _describe(self, value: Any) -> str:
        if isinstance(value, ModuleType):
            return f">{value.__name__}" if self._is_ours(value.__name__) else ""
        if not (callable(value) and self._is_ours(getattr(value, "__module__", None))):
            return ""
        if isinstance(value, type) and not any(c.__name__ in _GENERATED for c in value.__mro__):
            return f"{_signature(value)}>{self._class_namespace(value)}"
        return _signature(value)

    def _class_namespace(self, cls: type) -> str:
        if cls not in self._classes:
            name = f"{cls.__module__}:{cls.__qualname__}"
            while name in self.namespaces:
                name += "'"
            self._classes[cls] = name
            # What Python's own classes bring would differ from one Python to the next.
            owners = [c for c in (*cls.__mro__, *inspect.getmro(type(cls))) if self._defines(c)]
            self._add(name, cls, (attribute for owner in owners for attribute in vars(owner)))
        return self._classes[cls]

    def _defines(self, cls: type) -> bool:
        return self._is_ours(cls.__module__)

    def _is_ours(self, module: object) -> bool:
        return isinstance(module, str) and module.partition(".")[0] == self._root


def _lazy_names(module: ModuleType) -> Iterator[str]:
    """What a module's `__getattr__` may answer to: the words in it, and in the tables it reads."""
    if hook := vars(module).get("__getattr__"):
        tables = [vars(module).get(name) for name in (*hook.__code__.co_names, "__all__")]
        yield from _words([*hook.__code__.co_consts, *tables])


def _words(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        if isinstance(value, dict):
            yield from _words(value.items())
        elif isinstance(value, tuple | list | set | frozenset):
            yield from _words(value)
        elif isinstance(value, str) and value.isidentifier():
            yield value


def _entry_point(callee: Any) -> tuple[Any, bool]:
    """The function that gets a call's arguments, and whether Python supplies the first."""
    if isinstance(callee, type) and not isinstance(callee, EnumMeta):
        owners = {"__call__": type(callee), "__new__": callee, "__init__": callee}
        steps = (getattr(owner, method) for method, owner in owners.items())
        return next(filter(inspect.isfunction, steps), None), True
    if inspect.ismethod(callee):
        return callee.__func__, True
    return callee if inspect.isroutine(callee) else None, False


def _signature(callee: Any) -> str:
    """Such as "(a,/,b=,*,c,**)". Empty where it is unknown, so that any call counts as bound."""
    function, filled = _entry_point(callee)
    inner = inspect.unwrap(function)
    if not isinstance(inner, FunctionType):
        return ""
    # A copy, since the DSL gives some functions a false `__signature__` for its manual's sake.
    bare = FunctionType(inner.__code__, {}, None, inner.__defaults__, inner.__closure__)
    bare.__kwdefaults__ = inner.__kwdefaults__
    try:
        parameters = inspect.signature(MethodType(bare, callee) if filled else bare).parameters
    except ValueError:
        return ""

    def of_kind(kind: object) -> list[str]:
        chosen = (each for each in parameters.values() if each.kind == kind)
        return [each.name + ("" if each.default is Parameter.empty else "=") for each in chosen]

    only = of_kind(Parameter.POSITIONAL_ONLY)
    named = of_kind(Parameter.KEYWORD_ONLY)
    named += [f"{word}=" for word in sorted(_taken_by_wrappers(function) - parameters.keys())]
    parts = [
        *((*only, "/") if only else ()),
        *of_kind(Parameter.POSITIONAL_OR_KEYWORD),
        *(["*_"] if of_kind(Parameter.VAR_POSITIONAL) else ["*"] if named else []),
        *named,
        *(["**"] if of_kind(Parameter.VAR_KEYWORD) else []),
    ]
    return f"({','.join(parts)})"


def _taken_by_wrappers(function: Any) -> set[str]:
    """A decorator can take a keyword for itself, as one does that keeps an old spelling alive."""
    words: set[str] = set()
    while hasattr(function, "__wrapped__"):
        if code := getattr(function, "__code__", None):
            words.update(_taken_by(code))
        function = function.__wrapped__
    return words


@cache
def _taken_by(code: CodeType) -> list[str]:
    """Its own parameters, and each WORD of a `.pop("WORD")`."""
    steps = pairwise(dis.get_instructions(code))
    popped = [b.argval for a, b in steps if a.argval == "pop" and b.opname == "LOAD_CONST"]
    return [*code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], *_words(popped)]


def _modules(name: str) -> Iterator[tuple[str, ModuleType | None]]:
    try:
        module = importlib.import_module(name)
    except (Exception, SystemExit) as error:
        print(f"{name} does not import: {error!r}", file=sys.stderr)
        yield name, None
        return
    yield name, module
    # pkgutil would pass over the folders that have no __init__.py.
    children = {
        path.name.removesuffix(".py")
        for folder in vars(module).get("__path__", ())
        for path in Path(folder).iterdir()
        if not path.name.startswith("__") and (path.suffix == ".py" or any(path.rglob("*.py")))
    }
    for child in sorted(filter(str.isidentifier, children)):
        yield from _modules(f"{name}.{child}")


def census(root: str) -> Namespaces:
    importlib.import_module(root)
    found, modules = _Census(root), dict(_modules(root))
    # Some modules have no file: C extensions make them, or they are another's old name.
    loaded = {name: each for name, each in sys.modules.items() if name.startswith(f"{root}.")}
    modules |= loaded
    for name, module in modules.items():
        found.add_module(name, module)
    for name in modules:
        found.link_to_parent(name)
    return found.namespaces


def main(root: str, output: str, environment: str, *base: str) -> None:
    # The DSL is put on the path by a .pth file.
    site.addsitedir(environment)
    sys.path += base
    warnings.simplefilter("ignore")
    Path(output).write_text(json.dumps(census(root)))


if __name__ == "__main__":
    main(*sys.argv[1:])
