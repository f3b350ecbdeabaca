"""Reads the DSL's intermediate code: the cubins in it, and the constants of each launch."""

import re
from typing import Any

from cutlass._mlir import ir

from pinsync_kernels.harness.cubin import MAGIC, cubin_size

_CONSTANT = r"(?P<name>%\w+) = llvm\.mlir\.constant\((?P<value>\d+) : i64\)"
# The third field of a cudaLaunchConfig_t.
_SHARED_BYTES = (
    r"\[0, 2\] : .*struct<\(array<3 x i32>, array<3 x i32>, i64.*\n\s*llvm\.store (?P<stored>%\w+),"
)
_KERNEL = r"llvm\.mlir\.addressof @\"?kernels_(?P<symbol>[^\s\"]+)"
_LAUNCH_STEPS = re.compile(f"{_CONSTANT}|{_SHARED_BYTES}|{_KERNEL}")
_NOT_LAUNCHERS = ("cuda_", "__tvm_ffi", "_mlir_")


def cubins(module: Any) -> list[bytes]:
    """Each is wrapped in a fat binary, which is a global of the lowered module."""
    found = []
    for operation in _top_level(module, "llvm.mlir.global"):
        if operation.attributes["sym_name"].value.endswith("_binary"):
            cubin = cubin_in(ir.StringAttr(operation.attributes["value"]).value_bytes)
            found += [cubin] if cubin else []
    return found


def cubin_in(fat_binary: bytes) -> bytes | None:
    start = fat_binary.find(MAGIC)
    if start < 0:
        return None
    return fat_binary[start : start + cubin_size(fat_binary[start : start + 64])]


def constant_shared_bytes(module: Any) -> dict[str, int]:
    """By kernel, the dynamic shared memory that its launch asks for, where that is fixed."""
    found = {}
    for function in _top_level(module, "llvm.func"):
        if function.attributes["sym_name"].value.startswith(_NOT_LAUNCHERS):
            continue
        constants: dict[str, int] = {}
        shared_bytes = 0
        code = function.get_asm(use_local_scope=True, assume_verified=True)
        for step in _LAUNCH_STEPS.finditer(code):
            if step["name"]:
                constants[step["name"]] = int(step["value"])
            elif step["stored"]:
                shared_bytes = constants.get(step["stored"], 0)
            else:
                found[step["symbol"]] = shared_bytes
    return found


def constant(value: Any) -> int:
    """0 for a value that is known only when the kernel runs."""
    owner = value.owner
    if getattr(getattr(owner, "operation", None), "name", "") != "arith.constant":
        return 0
    return int(ir.IntegerAttr(owner.attributes["value"]).value)


def current_block() -> int:
    return hash(ir.InsertionPoint.current.block)


def _top_level(module: Any, kind: str) -> list[Any]:
    return [each.operation for each in module.body.operations if each.operation.name == kind]
