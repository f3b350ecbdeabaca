"""Chooses, among the functions that are running when a kernel is compiled, the one to replay."""

import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FrameType, FunctionType
from typing import Any, NamedTuple

from ...compilers.recording import BareLaunch, Recordable
from .compilers import DSL
from .entry import arguments_of
from .qualified_names import attribute, bare_function
from .sources import Indescribable, compilers_in, module_name, origin
from .values import Describer

# Among the arguments of a bare launch, this holds its grid and options.
LAUNCH = "__launch__"

_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_PASSED_THROUGH = {"torch", "pinsync_recorder", "pinsync_kernels", *sys.stdlib_module_names}


class Described(NamedTuple):
    """A running function's call as data, and what it has to replay with."""

    call: dict[str, Any]
    has_tensors: bool
    has_state: bool


def describe_stack(top: FrameType, root: Path, compiler: Recordable = DSL) -> dict[str, Any]:
    """A call, or else a function and the reason why there is none.

    Best is the outermost function that takes tensors: it picks the kernel for each GPU itself,
    and can be launched. The kernel's bare launch comes next, and then methods, innermost first,
    since an outer one may be a whole model. A function without tensors only compiles; the
    innermost does the least besides.
    """
    described: list[Described] = []
    refusals = []
    if launch := compiler.bare_launch(top):
        try:
            described.append(_describe_launch(launch, root))
        except Indescribable as error:
            refusals.append({"function": _name_of_kernel(launch), "reason": str(error)})
    for frame in _callers(top, compiler):
        if compiler not in compilers_in(frame.f_code.co_filename):
            # Past the kernels' own files lies the server, whose functions need all of it.
            if any(each.has_tensors for each in described):
                break
            continue
        try:
            described.append(_describe(frame, root))
        except Indescribable as error:
            refusals.append({"function": _name(frame), "reason": str(error)})
    with_tensors = [each for each in described if each.has_tensors]
    plain = [each for each in reversed(with_tensors) if not each.has_state]
    if best := plain or with_tensors or described:
        return best[0].call
    reason = f"no function on the stack is in a file that imports {compiler.module}"
    return refusals[0] if refusals else {"function": "", "reason": reason}


def _callers(frame: FrameType | None, compiler: Recordable) -> Iterator[FrameType]:
    """Innermost first. Beyond an import or a library's autotuner, a caller decides no kernel."""
    while frame:
        module = frame.f_globals.get("__name__", "")
        package = module.partition(".")[0]
        if "autotun" in module and package != compiler.module:
            return
        if package != compiler.module and package not in _PASSED_THROUGH:
            yield frame
        frame = None if frame.f_code.co_name == "<module>" else frame.f_back


def _name(frame: FrameType) -> str:
    return f"{module_name(frame.f_globals)}:{frame.f_code.co_qualname}"


def _name_of_kernel(launch: BareLaunch) -> str:
    return f"{module_name(launch.function.__globals__)}:{launch.function.__qualname__}"


def _describe_launch(launch: BareLaunch, root: Path) -> Described:
    namespace = launch.function.__globals__
    module = sys.modules.get(namespace.get("__name__", ""))
    if not module or attribute(module, launch.function.__qualname__) is not launch.kernel:
        raise Indescribable("it is not a kernel that can be launched by its name")
    if not compilers_in(launch.function.__code__.co_filename):
        raise Indescribable("it is a kernel of the compiler's own, or of torch")
    place = origin(namespace, root)
    describer = Describer(launch.arguments, launch.inputs)
    arguments = {name: describer.argument(name, value) for name, value in launch.arguments.items()}
    arguments[LAUNCH] = {"keywords": describer.fields(launch.options)}
    call = {"function": _name_of_kernel(launch), **place, "arguments": arguments}
    # Like a method's object, it holds choices that were made for this GPU.
    return Described(call, describer.has_tensors, has_state=True)


def _describe(frame: FrameType, root: Path) -> Described:
    code = frame.f_code
    module = sys.modules.get(frame.f_globals.get("__name__", ""))
    function = bare_function(module, code.co_qualname) if module else None
    if not function or code.co_flags & _SUSPENDS:
        raise Indescribable("it is not a function or method that can be called by its name")
    place = origin(frame.f_globals, root)
    defaults = _defaults(function)
    # Without the defaults, a call outlives the removal of an option that it never used.
    given = {k: v for k, v in arguments_of(frame).items() if not _is_default(v, defaults, k)}
    if function.__name__ == "main" or function.__name__.startswith("test_"):
        raise Indescribable("it is a whole program or test, not a launcher")
    keywords = inspect.getargs(code).varkw
    describer = Describer(given)
    arguments = {
        name: {"keywords": describer.fields(value)}
        if name == keywords
        else describer.argument(name, value)
        for name, value in given.items()
    }
    call = {"function": _name(frame), **place, "arguments": arguments}
    return Described(call, describer.has_tensors, describer.has_state)


def _defaults(function: FunctionType) -> dict[str, Any]:
    parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def _is_default(value: Any, defaults: dict[str, Any], name: str) -> bool:
    if name not in defaults or type(value) is not type(defaults[name]):
        return False
    return value is defaults[name] or (type(value) in (int, float, str) and value == defaults[name])
