"""Arguments as JSON: their structure and settings, and none of the data that they carry."""

import ast
import dataclasses
import enum
import math
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from .compilers import RECORDABLE
from .qualified_names import name_of
from .sources import Indescribable, is_kernel_file, is_spelled_in_kernels
from .tensors import MOST_VALUES, PAGE_TABLE, describe_tensor, is_length

# Enough for a shape or a tile. A longer row of numbers is data.
MOST_NUMBERS = 8
MOST_PARTS = 20_000
DEEPEST = 8
_TOKENS = re.compile(r"(token|input|prompt|output)_ids?$|^(tokens?|ids|prompts?)$", re.IGNORECASE)
_ADDRESSES = range(1 << 40, 1 << 56)


class Describer:
    """Describes the arguments of one call."""

    def __init__(self, arguments: Mapping[str, Any], inputs: Collection[str] | None = None) -> None:
        """Only the tensors with the names in `inputs` are read, where those are known."""
        self._inputs = inputs
        self.has_tensors = False
        # Whether an argument is an object with a state, such as `self`.
        self.has_state = False
        self._parts = 0
        self._numbers: Counter[str] = Counter()
        self._has_page_table = any(
            PAGE_TABLE.search(name) and _is_a(value, "torch", "Tensor")
            for name, value in arguments.items()
        )

    def argument(self, name: str, value: Any) -> Any:
        try:
            return self._describe(value, name, 0)
        except Indescribable as error:
            raise Indescribable(f"`{name}` {error}") from None

    def _describe(self, value: Any, name: str, depth: int) -> Any:
        self._parts += 1
        if depth > DEEPEST or self._parts > MOST_PARTS:
            raise Indescribable("is too large, or contains itself")
        if value is None or type(value) in (bool, int, float, str):
            return _scalar(value, name)
        if _is_a(value, "torch", "Tensor"):
            self.has_tensors = True
            is_an_input = self._inputs is None or name in self._inputs
            return describe_tensor(value, name, self._has_page_table, is_an_input)
        if setting := _setting(value):
            return setting
        if isinstance(value, dict):
            return self._dictionary(value, name, depth + 1)
        if type(value) in (tuple, list, set) or _is_a(value, "torch", "Size"):
            return self._collection(value, name, depth + 1)
        if _is_a(value, "numpy", "generic"):
            self._refuse_data([value.item()], name)
            return self._describe(value.item(), name, depth + 1)
        return self._object(value, depth + 1)

    def _collection(self, items: Any, name: str, depth: int) -> dict[str, Any]:
        self._refuse_data(items, name)
        described = [self._describe(item, name, depth) for item in items]
        if isinstance(items, set):
            return {"set": sorted(described, key=repr)}
        return {"list" if isinstance(items, list) else "tuple": described}

    def _dictionary(self, items: dict[Any, Any], name: str, depth: int) -> dict[str, Any]:
        # A launcher's cache of compiled kernels starts empty again.
        kept = {key: item for key, item in items.items() if not _is_compiled(item)}
        self._refuse_data(kept, name)
        pairs = [
            [
                self._describe(k, name, depth),
                self._describe(v, k if type(k) is str else name, depth),
            ]
            for k, v in kept.items()
        ]
        return {"dict": pairs}

    def _refuse_data(self, items: Iterable[Any], name: str) -> None:
        """Counts over all the rows under one name."""
        self._numbers[name] += sum(type(item) in (int, float) for item in items)
        most = MOST_VALUES if is_length(name) else MOST_NUMBERS
        if self._numbers[name] > most:
            raise Indescribable(f"holds more than {most} numbers, which may be data")

    def _object(self, value: Any, depth: int) -> dict[str, Any]:
        kind = type(value)
        name = name_of(kind)
        if name and isinstance(value, tuple) and hasattr(value, "_asdict"):
            fields = value._asdict()
        elif name and dataclasses.is_dataclass(kind):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
            fields |= getattr(value, "__dict__", {})
        elif name and hasattr(value, "__dict__") and _is_of_kernels(kind):
            self.has_state = True
            fields = vars(value)
        else:
            raise Indescribable(f"holds a {kind.__name__}")
        return {"object": name, "fields": self.fields(fields, depth)}

    def fields(self, fields: Mapping[str, Any], depth: int = 0) -> dict[str, Any]:
        return {
            name: None if _is_made_from_code(value) else self._describe(value, name, depth)
            for name, value in fields.items()
        }


def _scalar(value: Any, name: str) -> Any:
    if type(value) is str and value and not is_spelled_in_kernels(value):
        raise Indescribable("holds text that is not in the kernels' source")
    if type(value) is int and abs(value) in _ADDRESSES:
        raise Indescribable("holds an address")
    if type(value) is int and _TOKENS.search(name):
        raise Indescribable("may hold tokens")
    if type(value) is float and not math.isfinite(value):
        return {"float": str(value)}
    return value


def _setting(value: Any) -> dict[str, Any] | None:
    if _is_a(value, "torch", "dtype"):
        return {"dtype": str(value).removeprefix("torch.")}
    if _is_a(value, "torch", "device"):
        return {"device": "cpu" if value.type == "cpu" else "cuda"}
    if _is_a(value, "torch", "Stream"):
        return {"stream": "torch"}
    if _is_a(value, "cuda.bindings.driver", "CUstream"):
        return {"stream": "driver"}
    if isinstance(value, enum.Enum) and (kind := name_of(type(value))):
        return {"enum": kind, "member": value.name} if str(value.name).isidentifier() else None
    name = name_of(value) if callable(value) else None
    return {"named": name} if name else _wrapped_scalar(value)


def _wrapped_scalar(value: Any) -> dict[str, Any] | None:
    for compiler in RECORDABLE:
        for kind, attribute in compiler.scalars.items():
            if _is_a(value, *kind.split(":")):
                inner = getattr(value, attribute)
                if type(inner) not in (bool, int, float, str):
                    return None
                # The name of a type is the compiler's own word.
                stored = inner if attribute == "name" else _scalar(inner, "")
                return {"number": name_of(type(value)), "value": stored}
    return None


def _is_a(value: Any, module: str, kind: str) -> bool:
    """Imports nothing: a value's class is loaded already."""
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def _is_made_from_code(value: Any) -> bool:
    """A kernel, or source that a library has parsed, as vLLM does to plan its warm-up."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return any(_is_source(getattr(value, f.name, None)) for f in dataclasses.fields(value))
    return _is_compiled(value)


def _is_source(value: Any) -> bool:
    """Its syntax, or the namespace that it is evaluated in."""
    if type(value) is tuple:
        return any(map(_is_source, value))
    return isinstance(value, ast.AST) or (type(value) is dict and "__builtins__" in value)


def _is_compiled(value: Any) -> bool:
    return any(each.is_compiled(kind) for each in RECORDABLE for kind in type(value).__mro__)


def _is_of_kernels(kind: type) -> bool:
    return is_kernel_file(getattr(sys.modules[kind.__module__], "__file__", None) or "")
