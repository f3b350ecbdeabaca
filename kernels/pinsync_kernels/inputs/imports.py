"""Notes the modules that are imported or looked for, and the source that is read to compile it."""

import inspect
import os
import zlib
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from pinsync_kernels.compiler_modules import COMPILER_MODULES
from pinsync_kernels.inputs.files import entries
from pinsync_kernels.inputs.functions import last_line, outermost_functions
from pinsync_kernels.inputs.readers import reader
from pinsync_kernels.inputs.tracker import ABSENT, READ, unobserved

# These look at a function's code object for its signature or its place.
_READ_NO_BYTECODE = (*COMPILER_MODULES, "torch", "typing_extensions")


def watch() -> None:
    READ.listeners |= {
        "import": _loaded_extension,
        "exec": _executed,
        "code.__new__": _rewritten,
        "object.__getattr__": _inspected,
        "os.fork": _forked,
    }
    _date_bytecode_by_content()
    _note_searches()
    _note_source_requests()


def _loaded_extension(_module: str, file: str | None, *_search: object) -> None:
    if file:
        READ.note(file)


@unobserved
def _executed(code: object) -> None:
    if not isinstance(code, CodeType) or code.co_filename.startswith("<"):
        return
    if not (name := READ.name_of(code.co_filename)) or not name.endswith(".py"):
        return
    if reader().is_tool:
        READ.note_content("module", code.co_filename)
        READ.add("imported", name)
        READ.functions.add(code)
        return
    # The DSL rewrites a function, and executes that under the name of its file.
    for function in outermost_functions(code):
        READ.note_lines(code.co_filename, function.co_firstlineno, last_line(function))


@unobserved
def _rewritten(_bytecode: object, file: str, _name: str, *sizes_and_flags: int) -> None:
    """A copy of a function's code runs in place of the one that is watched."""
    is_function = sizes_and_flags[-1] & inspect.CO_NEWLOCALS
    if is_function and not file.startswith("<") and READ.has("module", _named(file)):
        READ.note_all_code(file)
        # torch.compile follows calls through bytecode, and runs none of it.
        if reader().package == "torch":
            READ.lose_track()


def _named(file: str) -> str:
    return READ.name_of(file) or ""


def _inspected(owner: object, attribute: str) -> None:
    if attribute == "__code__" and type(owner) is FunctionType:
        _note_bytecode_reader(owner)


@unobserved
def _note_bytecode_reader(function: FunctionType) -> None:
    code = function.__code__
    if code.co_filename.startswith("<") or not READ.name_of(code.co_filename):
        return
    who = reader()
    is_direct = not who.through or who.through in ("dis", "get_instructions")
    if is_direct and not who.is_tool and who.package not in _READ_NO_BYTECODE:
        READ.note_lines(code.co_filename, code.co_firstlineno, last_line(code))


def _forked() -> None:
    if READ.is_in_case:
        READ.lose_track()


def _date_bytecode_by_content() -> None:
    """Python would trust bytecode after an edit of the same size in the same second.

    It also makes every import open its source, which is how imports are noted.
    """
    by_time = SourceFileLoader.path_stats

    def path_stats(loader: SourceFileLoader, path: str) -> Any:
        stats = by_time(loader, path)
        if not READ.owns(os.path.abspath(path)):  # noqa: PTH100
            return stats
        return {**stats, "mtime": zlib.crc32(Path(path).read_bytes())}

    SourceFileLoader.path_stats = path_stats  # type: ignore[method-assign, assignment]


def _note_searches() -> None:
    """A new file can end a failed import, or come before the module that was found."""
    search = FileFinder.find_spec

    def find_spec(finder: FileFinder, module: str, target: Any = None) -> Any:
        _searched(finder.path, module.rpartition(".")[2])
        if "." not in module and READ.name_of(finder.path) == "." and _is_asked_by_repository():
            READ.sought.add(module)
        return search(finder, module, target)

    FileFinder.find_spec = find_spec  # type: ignore[method-assign, assignment]


def _is_asked_by_repository() -> bool:
    """Its optional import may succeed once a manifest asks for that package."""
    who = reader()
    while who.is_tool and who.frame and who.frame.f_back:
        who = reader(who.frame.f_back)
    return who.is_repository


@unobserved
def _searched(folder: str, module: str) -> None:
    if not (home := READ.name_of(folder)):
        return
    name = os.path.normpath(f"{home}/{module}")
    if READ.has("import", name) or not READ.outputs.isdisjoint((name, f"{name}.py")):
        return
    found = [entry for entry in entries(Path(folder)) if entry.partition(".")[0] == module]
    READ.add("import", name, "/".join(found))
    if module in found and not Path(folder, module, "__init__.py").exists():
        READ.add("exists", f"{name}/__init__.py", ABSENT)


def _note_source_requests() -> None:
    """Compilers and decorators come by a function's body in this way."""
    get_lines = inspect.getsourcelines

    def getsourcelines(object: Any) -> tuple[list[str], int]:
        lines, first = get_lines(object)
        _requested(object, first, first + len(lines) - 1)
        return lines, first

    inspect.getsourcelines = getsourcelines


@unobserved
def _requested(definition: Any, first: int, last: int) -> None:
    who = reader()
    # `inspect.getsource` only passes the request on.
    caller = who.frame.f_back if who.frame and who.module == "inspect" else who.frame
    asker = str(caller.f_globals.get("__name__")) if caller else ""
    file = inspect.getsourcefile(inspect.unwrap(definition))
    if not file or asker in READ.deferring_readers:
        return
    is_of_a_module = first == 0
    if not is_of_a_module:
        READ.note_lines(file, first, last)
    # The DSL looks through a kernel's module for its imports, which are module-level code.
    elif not asker.startswith("cutlass."):
        READ.note_all_code(file)
