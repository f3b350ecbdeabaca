"""Wraps the steps in which TileLang turns Python into a program, and finds each `T.Kernel`."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from pinsync_kernels.compilers.tilelang import modules
from pinsync_kernels.harness import ledger, patches, source
from pinsync_kernels.harness.definitions import Definition
from pinsync_kernels.inputs import READ

_BUILDER = "tilelang.language.eager.builder"
# What lies between a `with T.Kernel` and the block's `__enter__`.
_PASSING_ON = ("tilelang.language.", "pinsync_kernels.compilers.", "pinsync_kernels.harness.")

# By `_identity`. The program is kept, so that no other can get the same addresses.
_traced: dict[tuple[int, ...], tuple[Any, tuple[Definition, ...]]] = {}


def watch() -> None:
    patches.find(f"{_BUILDER}:Builder.current")
    modules.wrap_everywhere({f"{_BUILDER}:prim_func": watched_function})
    patches.wrap_all(
        {
            f"{_BUILDER}:JITFunc._build_tir_template": watched_template,
            f"{_BUILDER}:TirTemplate.get_tir": watched_specialisation,
            f"{_BUILDER}:Macro.__call__": watched_macro,
            f"{_BUILDER}:Builder.get": watched_program,
            "tilelang.language.kernel:KernelLaunchFrame.__enter__": watched_block,
        }
    )
    # They take a function's source where it is defined, which may be long before any use.
    READ.deferring_readers.update(("tilelang.language.eager.utils", "tilelang.jit"))


def definitions_in(program: Any) -> tuple[Definition, ...]:
    """One for each `T.Kernel` block, in their order. Empty if its trace was not seen."""
    if not hasattr(program, "params"):
        return ()
    return _traced.get(_identity(program), (None, ()))[1]


def watched_function(step: Callable[..., Any], func: Any = None, **options: Any) -> Any:
    """`T.prim_func` traces at once. For `tilelang.jit` it only prepares the function."""
    if func is None:
        return functools.partial(watched_function, step, **options)
    if options.get("eager_jit"):
        return step(func, **options)
    return watched_trace(func, functools.partial(step, func, **options))


def watched_template(step: Callable[..., Any], jitted: Any, /, *args: Any, **kwargs: Any) -> Any:
    if jitted.mode == "lazy":
        # Such a function is ordinary Python, which goes on to a `T.prim_func`.
        return step(jitted, *args, **kwargs)
    return watched_trace(jitted.orig_func, functools.partial(step, jitted, *args, **kwargs))


def watched_trace(function: Any, trace: Callable[[], Any]) -> Any:
    READ.note_function(function)
    with ledger.current().attempt("compile"):
        ledger.current().reached(Definition.of(function))
        return trace()


def watched_specialisation(step: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """In the eager style, a function is traced again with the shapes of its arguments."""
    with ledger.current().attempt("compile"):
        return step(*args, **kwargs)


def watched_macro(step: Callable[..., Any], macro: Any, /, *args: Any, **kwargs: Any) -> Any:
    READ.note_function(macro.orig_func)
    return step(macro, *args, **kwargs)


def watched_block(step: Callable[..., Any], block: Any) -> Any:
    builder = patches.find(f"{_BUILDER}:Builder.current")()
    if builder and (definition := _function_with_the_block()):
        vars(builder).setdefault("pinsync_definitions", []).append(definition)
        ledger.current().reached(definition)
    return step(block)


def watched_program(step: Callable[..., Any], builder: Any) -> Any:
    program = step(builder)
    _traced[_identity(program)] = program, tuple(vars(builder).get("pinsync_definitions", ()))
    return program


def _identity(program: Any) -> tuple[int, ...]:
    """TileLang copies a program to change it, and the copies share its parameters."""
    return tuple(hash(part) for part in list(program.params) or [program.body])


def _function_with_the_block() -> Definition | None:
    """By file and line, which TileLang keeps when it rewrites a function."""
    for frame in source.callers(sys._getframe()):
        module = source.module_of(frame)
        if module != "contextlib" and not module.startswith(_PASSING_ON):
            return Definition.around(frame.f_code.co_filename, frame.f_lineno)
    return None
