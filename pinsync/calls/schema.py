"""What an entry of the file may hold. Whatever passes here, a replay can build."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from pinsync.model.members import compilers

DEEPEST = 12
MOST_VALUES = 16_384
_NAME = r"\w+(\.\w+)*:\w+(\.\w+)*"
_VERSION = r"(?a:\d{1,15}(\.\d{1,15})*((a|b|rc)\d{1,15})?(\.post\d{1,15})?(\.dev\d{1,15})?)"

Check = Callable[[Any], object]


class Malformed(Exception):
    """An entry holds something that the format does not allow."""


def _matching(pattern: str) -> Check:
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value)


def _row_of(check: Check) -> Check:
    return lambda value: isinstance(value, list) and all(map(check, value))


def _is_integer(value: Any) -> bool:
    return type(value) is int and abs(value) < 1 << 63


def _is_size(value: Any) -> bool:
    return _is_integer(value) and value >= 0


def _is_true(value: Any) -> bool:
    return value is True


def _is_folder(value: Any) -> bool:
    return isinstance(value, str) and value.isprintable() and not {"", ".."} & {*value.split("/")}


def _is_value(value: Any) -> bool:
    if not isinstance(value, dict):
        is_finite = not isinstance(value, float) or math.isfinite(value)
        return is_finite and not isinstance(value, list)
    kind = next((key for key in _KINDS if key in value), None)
    if kind is None:
        raise Malformed(f"a value has the unknown keys {', '.join(value) or '(none)'}")
    _require(value, _KINDS[kind], _TENSOR_OPTIONS if kind == "tensor" else {})
    if kind == "tensor":
        _require_consistent(value)
    return True


def _is_integer_or_run(value: Any) -> bool:
    if isinstance(value, dict):
        _require(value, {"first": _is_integer, "step": _is_integer, "count": _is_size}, {})
    return isinstance(value, dict) or _is_integer(value)


def _is_fields(value: Any) -> bool:
    return isinstance(value, dict) and all(k.isidentifier() and _is_value(value[k]) for k in value)


def _is_releases(value: Any) -> bool:
    is_version = _matching(_VERSION)
    return isinstance(value, dict) and all(
        name in compilers() and is_version(version) for name, version in value.items()
    )


def _is_pair_of_values(value: Any) -> bool:
    return bool(_row_of(_is_value)(value)) and len(value) == 2


_WORD, _DEVICE = _matching(r"\w+"), _matching("cpu|cuda")
_KINDS: dict[str, dict[str, Check]] = {
    "tensor": {
        "tensor": _WORD,
        "device": _DEVICE,
        "shape": _row_of(_is_size),
        "stride": _row_of(_is_size),
    },
    "tuple": {"tuple": _row_of(_is_value)},
    "list": {"list": _row_of(_is_value)},
    "set": {"set": _row_of(_is_value)},
    "dict": {"dict": _row_of(_is_pair_of_values)},
    "keywords": {"keywords": _is_fields},
    "object": {"object": _matching(_NAME), "fields": _is_fields},
    "enum": {"enum": _matching(_NAME), "member": _WORD},
    "number": {"number": _matching(_NAME), "value": _is_value},
    "named": {"named": _matching(_NAME)},
    "dtype": {"dtype": _WORD},
    "device": {"device": _DEVICE},
    "stream": {"stream": _matching("torch|driver")},
    "float": {"float": _matching("-?inf|nan")},
}
_TENSOR_OPTIONS = {
    "offset": _is_size,
    "requires_grad": _is_true,
    "paged": _is_true,
    "values": _row_of(_is_integer_or_run),
}
_KERNELS = _row_of(_matching(r"[\w<>]+"))
_CALL = {
    "name": _matching(r"[\w.-]{1,200}"),
    "function": _matching(_NAME),
    "kernels": _KERNELS,
    "arguments": _is_fields,
}
_CALL_OPTIONS = {
    "wheel": _matching(rf"(?a:[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?)=={_VERSION}"),
    "folder": _is_folder,
    "target": _matching(r"sm_\d+"),
    "compilers": _is_releases,
    "pair": _matching(f"{_VERSION},{_VERSION}"),
}
_UNDESCRIBED = {"function": _matching(".*"), "kernels": _KERNELS, "reason": _matching(".+")}


def require_call(entry: Any) -> None:
    _require_shallow(entry, 3 * DEEPEST)
    _require(entry, _CALL, _CALL_OPTIONS)
    if "__launch__" in entry["arguments"] and not _has_a_grid(entry["arguments"]["__launch__"]):
        raise Malformed("`__launch__` has no `grid`")
    if ("wheel" in entry) == ("folder" in entry):
        raise Malformed("it needs either `wheel` or `folder`")


def _has_a_grid(launch: Any) -> bool:
    grid = launch.get("keywords", {}).get("grid") if isinstance(launch, dict) else None
    return isinstance(grid, dict) and bool(_row_of(_is_size)(grid.get("tuple")))


def require_undescribed(entry: Any) -> None:
    _require(entry, _UNDESCRIBED, {})


def _require(entry: Any, needed: Mapping[str, Check], optional: Mapping[str, Check]) -> None:
    if not isinstance(entry, dict):
        raise Malformed("it is not an object")
    if missing := sorted(needed.keys() - entry.keys()):
        raise Malformed(f"`{missing[0]}` is missing")
    for key, value in entry.items():
        check = needed.get(key) or optional.get(key)
        if not (check and check(value)):
            raise Malformed(f"`{key}` is {'not valid' if check else 'not a known key'}")


def _require_shallow(value: Any, levels: int) -> None:
    if isinstance(value, dict | list):
        if not levels:
            raise Malformed("it is nested too deeply")
        for inner in value.values() if isinstance(value, dict) else value:
            _require_shallow(inner, levels - 1)


def _require_consistent(tensor: dict[str, Any]) -> None:
    shape = tensor["shape"]
    if len(tensor["stride"]) != len(shape):
        raise Malformed("a tensor's `shape` and `stride` differ in length")
    count = sum(item["count"] if type(item) is dict else 1 for item in tensor.get("values", ()))
    if count > MOST_VALUES:
        raise Malformed(f"a tensor has more than {MOST_VALUES} `values`")
    if "values" in tensor and count != math.prod(shape):
        raise Malformed("a tensor's `values` do not fill its `shape`")
    if "paged" in tensor and not shape:
        raise Malformed("a tensor is `paged`, and has no axis")
