"""One recorded call, with its function found and its arguments built."""

import dataclasses
import enum
import inspect
import pkgutil
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any

import torch

from pinsync_kernels.calls import imports
from pinsync_kernels.calls.imports import Gone, find_named
from pinsync_kernels.calls.recorder.compilers import RECORDABLE
from pinsync_kernels.calls.recorder.stack import LAUNCH
from pinsync_kernels.calls.tensors import dtype_named, fewer_pages, make_tensor

_COLLECTIONS = {"tuple": tuple, "list": list, "set": set}
# A server asks for programmatic dependent launch only where the GPU has it, from sm_90 on.
_DEPENDENT_LAUNCH = re.compile(r"(^|_)(pdl|gdc)(_|$)", re.IGNORECASE)
_NEGATED = re.compile(r"(^|_)(no|disable|skip)_", re.IGNORECASE)
_STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Call:
    """Each instance for an entry starts from the same values."""

    def __init__(self, entry: Mapping[str, Any], *, shrink: bool) -> None:
        # By their place among the arguments.
        self.tensors: dict[str, torch.Tensor] = {}
        self._objects: list[object] = []
        caches = list(_caches(entry["arguments"]))
        self._pages = min((cache["shape"][0] for cache in caches), default=None)
        self._cut = fewer_pages(caches) if shrink else None

        imports.install()
        name, specs = entry["function"], dict(entry["arguments"])
        function = imports.find_function(name)
        signature = inspect.signature(function, follow_wrapped=False)
        options = specs.pop(LAUNCH, None)
        launcher = None
        supplied: Collection[str] = ()
        if options is not None:
            launcher, supplied = _launcher(name, self._build(options, LAUNCH))
        _require_same_parameters(name, signature, specs, supplied)
        given = {name: self._build(spec, name) for name, spec in specs.items()}
        if launcher:
            self._launch = partial(launcher, **given)
        else:
            bound = inspect.BoundArguments(signature, given)
            bound.apply_defaults()
            self._launch = partial(function, *bound.args, **bound.kwargs)

    @property
    def is_shrunk(self) -> bool:
        return self._cut is not None

    def __call__(self) -> Any:
        try:
            with torch.no_grad():
                return imports.doing_without(self._launch)
        except Exception as error:
            self._require_same_fields(error)
            raise

    def _require_same_fields(self, error: BaseException | None) -> None:
        while error:
            if isinstance(error, AttributeError) and any(error.obj is o for o in self._objects):
                raise Gone(f"{type(error.obj).__name__} now has a field `{error.name}`") from None
            error = error.__cause__

    def _build(self, spec: Any, name: str) -> Any:
        match spec:
            case {"tensor": _}:
                return self._tensor(spec, name)
            case {"tuple": items} | {"list": items} | {"set": items}:
                return _COLLECTIONS[next(iter(spec))](self._build(item, name) for item in items)
            case {"dict": pairs}:
                return {
                    self._build(key, name): self._build(item, key if type(key) is str else name)
                    for key, item in pairs
                }
            case {"keywords": fields}:
                return self._fields(fields)
            case {"object": kind, "fields": fields}:
                self._objects.append(_instance(find_named(kind), self._fields(fields)))
                return self._objects[-1]
            case True if _is_lacking_here(name):
                return False
        return _setting(spec) if isinstance(spec, dict) else spec

    def _fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._build(spec, name) for name, spec in fields.items()}

    def _tensor(self, spec: dict[str, Any], name: str) -> torch.Tensor:
        number = len(self.tensors)
        pages = self._cut or (spec["shape"][0] if spec.get("paged") else self._pages)
        label = f"{name}#{number}" if name in self.tensors else name
        self.tensors[label] = make_tensor(spec, name, seed=number, pages=pages)
        return self.tensors[label]


def _is_lacking_here(switch: str) -> bool:
    turns_it_on = _DEPENDENT_LAUNCH.search(switch) and not _NEGATED.search(switch)
    return bool(turns_it_on) and torch.cuda.get_device_capability() < (9, 0)


def _caches(spec: Any) -> Iterator[dict[str, Any]]:
    if isinstance(spec, dict) and spec.get("paged") is True and "tensor" in spec:
        yield spec
    elif isinstance(spec, dict | list):
        for inner in spec.values() if isinstance(spec, dict) else spec:
            yield from _caches(inner)


def _launcher(name: str, options: Any) -> tuple[Callable[..., Any], Collection[str]]:
    kernel = imports.find_kernel(name)
    for compiler in RECORDABLE:
        if found := compiler.launcher(kernel, options):
            return found
    raise Gone(f"{name} is no longer a kernel")


def _require_same_parameters(
    function: str, signature: inspect.Signature, given: Collection[str], supplied: Collection[str]
) -> None:
    if dropped := [name for name in given if name not in signature.parameters]:
        raise Gone(f"{function} no longer takes `{dropped[0]}`")
    for name, parameter in signature.parameters.items():
        is_needed = parameter.default is parameter.empty and parameter.kind not in _STARRED
        if is_needed and name not in given and name not in supplied:
            raise Gone(f"{function} now needs `{name}`")


def _instance(kind: Any, fields: dict[str, Any]) -> object:
    """No constructor runs: the fields are what it had made."""
    if not isinstance(kind, type):
        raise Gone(f"{kind.__qualname__} is no longer a class")
    declared = getattr(kind, "_fields", ())
    if dataclasses.is_dataclass(kind):
        declared = [field.name for field in dataclasses.fields(kind)]
    if added := [name for name in declared if name not in fields]:
        raise Gone(f"{kind.__qualname__} now has a field `{added[0]}`")
    if issubclass(kind, tuple):
        return tuple.__new__(kind, [fields[name] for name in declared])
    instance: object = object.__new__(kind)
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    return instance


def _setting(spec: dict[str, Any]) -> Any:
    match spec:
        case {"dtype": name}:
            return dtype_named(name)
        case {"device": kind}:
            return torch.device(kind, 0 if kind == "cuda" else None)
        case {"float": text}:
            return float(text)
        case {"stream": kind}:
            return _stream(kind)
        case {"enum": name, "member": member}:
            return _member(name, member)
        case {"number": name, "value": value}:
            return _number(name, _setting(value) if isinstance(value, dict) else value)
    return find_named(spec["named"])


def _stream(kind: str) -> Any:
    stream = torch.cuda.current_stream()
    if kind == "torch":
        return stream
    from cuda.bindings.driver import CUstream

    return CUstream(stream.cuda_stream)


def _member(name: str, member: str) -> Any:
    kind = find_named(name)
    if not (isinstance(kind, enum.EnumType) and member in kind.__members__):
        raise Gone(f"{name} has no member {member}")
    return kind[member]


def _number(name: str, value: float | str) -> Any:
    kind = find_named(name)
    for compiler in RECORDABLE:
        if name.partition(".")[0] == compiler.module:
            scalars = tuple(map(pkgutil.resolve_name, compiler.scalars))
            if isinstance(kind, type) and issubclass(kind, scalars):
                return kind(value)
    raise Gone(f"{name} is no type of number")
