"""The kernels whose own source a change adds or edits."""

import ast
import warnings

from pinsync.gate.files import ChangedFiles
from pinsync.repository.code.model import Kernel
from pinsync.repository.code.scan import Code


def edited_kernels(code: Code, files: ChangedFiles) -> list[Kernel]:
    """Comments, layout and a move to another line or file are no edit."""
    by_path: dict[str, list[Kernel]] = {}
    has_changed_code = any(path.endswith(".py") for path in files.paths)
    for kernel in code.kernels if has_changed_code else ():
        if kernel.path in files.paths:
            by_path.setdefault(kernel.path, []).append(kernel)
    edited = []
    for path, kernels in by_path.items():
        old = {_essence(each) for each in _functions(files.old_text(files.old_path(path)))}
        new = _functions(files.new_text(path))
        for kernel in kernels:
            function = _find(kernel, new)
            if function is None or _essence(function) not in old:
                edited.append(kernel)
    return edited


def _functions(source: str) -> list[ast.FunctionDef]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return []
    return [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]


def _find(kernel: Kernel, functions: list[ast.FunctionDef]) -> ast.FunctionDef | None:
    namesakes = [each for each in functions if each.name == kernel.name.rpartition(".")[2]]
    return min(namesakes, key=lambda each: abs(each.lineno - kernel.line), default=None)


def _essence(function: ast.FunctionDef) -> str:
    body = function.body[1:] if ast.get_docstring(function) is not None else function.body
    parts = (*function.decorator_list, function.args, *body)
    return "\n".join([function.name, *map(ast.dump, parts)])
