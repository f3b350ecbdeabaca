"""Random edits to a kernel repository, for scripts/soundness.py.

Most of them break what they touch, so that a case which reaches the edit cannot end as before.
"""

import ast
import random
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from pinsync.evidence.inputs import ABSENT, split
from pinsync.evidence.model import CaseResult

POISON = "raise RuntimeError('seeded edit')"
FAILING_TEST = f"def test_seeded():\n    {POISON}\n"
KERNEL_DECORATORS = ("kernel", "jit")

Function = ast.FunctionDef | ast.AsyncFunctionDef
# Path -> its new text.
Changes = dict[str, str]


class Edit(NamedTuple):
    kind: str
    what: str
    changes: Changes
    # The case that it is aimed at.
    case: str


class Source:
    """A Python file, to be changed at the places of its nodes."""

    def __init__(self, root: Path, path: str) -> None:
        self.path = path
        self.text = (root / path).read_text()
        self.tree = ast.parse(self.text)

    def functions(self, scope: ast.AST | None = None, prefix: str = "") -> dict[Function, str]:
        """The outermost ones whose body has lines of its own, with their qualified names."""
        found = {}
        for node in ast.iter_child_nodes(scope or self.tree):
            if isinstance(node, Function):
                if self._starts_its_line(node.body[-1]):
                    found[node] = prefix + node.name
            else:
                inner = f"{prefix}{node.name}." if isinstance(node, ast.ClassDef) else prefix
                found |= self.functions(node, inner)
        return found

    def replaced(self, node: ast.expr | ast.stmt, text: str) -> Changes:
        lines = self.text.encode().splitlines(keepends=True)
        before = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
        after = lines[node.end_lineno - 1][node.end_col_offset :] + b"".join(
            lines[node.end_lineno :]
        )
        return {self.path: before.decode() + text + after.decode()}

    def poisoned(self, functions: list[Function]) -> Changes:
        lines = self.text.split("\n")
        for function in sorted(functions, key=lambda each: -each.lineno):
            has_docstring = ast.get_docstring(function) is not None and len(function.body) > 1
            first = function.body[1 if has_docstring else 0]
            line = min(each.lineno for each in (first, *getattr(first, "decorator_list", ())))
            lines.insert(line - 1, " " * function.body[-1].col_offset + POISON)
        return {self.path: "\n".join(lines)}

    def _starts_its_line(self, node: ast.stmt) -> bool:
        return not self.text.split("\n")[node.lineno - 1][: node.col_offset].strip()


class Editor:
    """Aims each edit at one case, and makes it in or beside a file that this case imported."""

    def __init__(self, root: Path, cases: Mapping[str, CaseResult], seed: str) -> None:
        self._root = root
        self._chance = random.Random(seed)
        self._cases = cases

    def edit(self, kind: str) -> Edit | None:
        """None if the repository offers no place for one of this kind."""
        for _ in range(50):
            name = self._chance.choice(sorted(self._cases))
            case = self._cases[name]
            paths = _subjects(case, "module") + _subjects(case, "test-module")
            source = paths and Source(self._root, self._chance.choice(paths))
            if source and (options := list(KINDS[kind](self, source, case))):
                what, make = self._chance.choice(options)
                return Edit(kind, what, make(), name)
        return None

    def constants(self, source: Source, _case: CaseResult) -> Iterator[tuple[str, Callable]]:
        for statement in source.tree.body:
            if isinstance(statement, ast.Assign | ast.AnnAssign):
                yield from _other_numbers(source, statement)

    def defaults(self, source: Source, _case: CaseResult) -> Iterator[tuple[str, Callable]]:
        for function in source.functions():
            yield from _other_numbers(source, function.args)

    def helpers(self, source: Source, _case: CaseResult) -> Iterator[tuple[str, Callable]]:
        yield from self._bodies(source, [each for each in source.functions() if not _is_jit(each)])

    def kernels(self, source: Source, _case: CaseResult) -> Iterator[tuple[str, Callable]]:
        yield from self._bodies(source, [each for each in source.functions() if _is_jit(each)])

    def _bodies(self, source: Source, functions: list[Function]) -> Iterator[tuple[str, Callable]]:
        for function in functions:
            numbers = [each for node in function.body for each in _other_numbers(source, node)]
            if numbers and self._chance.random() < 0.5:
                yield self._chance.choice(numbers)
            else:
                what = f"{source.path}:{function.lineno} raises"
                yield what, lambda function=function: source.poisoned([function])

    def unreached(self, _source: Source, case: CaseResult) -> Iterator[tuple[str, Callable]]:
        """The hardest test: one function that ran unnoticed is enough to fail it."""

        def poison_the_rest() -> Changes:
            changes: Changes = {}
            for path in _subjects(case, "module") + _subjects(case, "test-module"):
                if f"function:{path}:*" not in case.inputs:
                    source = Source(self._root, path)
                    names = source.functions()
                    rest = [f for f in names if f"function:{path}:{names[f]}" not in case.inputs]
                    changes |= source.poisoned(rest)
            return changes

        yield "every function that is no input raises", poison_the_rest

    def imports(self, source: Source, _case: CaseResult) -> Iterator[tuple[str, Callable]]:
        for node in ast.walk(source.tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                text = self._chance.choice(["pass", "import no_such_module"])
                what = f"{source.path}:{node.lineno} becomes `{text}`"
                yield what, lambda node=node, text=text: source.replaced(node, text)

    def data_files(self, source: Source, case: CaseResult) -> Iterator[tuple[str, Callable]]:
        beside = (self._root / source.path).parent.iterdir()
        paths = {file.relative_to(self._root).as_posix() for file in beside if file.is_file()}
        for path in sorted(paths.union(_subjects(case, "file"))):
            # The manifests and settings decide which stack and which tests there are.
            if not path.endswith((".py", ".toml", ".cfg", ".ini", ".txt", ".lock", ".git")):
                yield f"{path} is overwritten", lambda path=path: {path: "seeded edit\n"}

    def new_files(self, source: Source, _case: CaseResult) -> Iterator[tuple[str, Callable]]:
        file = Path(source.path)
        folder = self._chance.choice(file.parents)
        imports = [node for node in ast.walk(source.tree) if isinstance(node, ast.Import)]
        shadowed = self._chance.choice(imports).names[0].name.split(".")[0] if imports else "json"
        texts = {
            folder / "conftest.py": POISON,
            folder / "__init__.py": POISON,
            folder / "test_seeded.py": FAILING_TEST,
            folder / "seeded.py": POISON,
            folder / "seeded.json": "seeded edit",
            folder / f"{shadowed}.py": POISON,
            file.with_suffix("") / "__init__.py": POISON,
        }
        for path, text in texts.items():
            if not (self._root / path).exists():
                yield f"{path} is new", lambda path=path, text=text: {path.as_posix(): text}

    def comments(self, source: Source, _case: CaseResult) -> Iterator[tuple[str, Callable]]:
        yield f"{source.path} moves down", lambda: {source.path: f"# seeded\n\n{source.text}"}


KINDS = {
    "unreached": Editor.unreached,
    "kernel": Editor.kernels,
    "new-file": Editor.new_files,
    "helper": Editor.helpers,
    "constant": Editor.constants,
    "default": Editor.defaults,
    "import": Editor.imports,
    "data-file": Editor.data_files,
    "comment": Editor.comments,
}


def _subjects(case: CaseResult, kind: str) -> list[str]:
    found = (split(name) for name, state in case.inputs.items() if state != ABSENT)
    return sorted(path for each, path in found if each == kind and not path.startswith("../"))


def _is_jit(function: Function) -> bool:
    names = (ast.unparse(each).partition("(")[0] for each in function.decorator_list)
    return any(name.rpartition(".")[2] in KERNEL_DECORATORS for name in names)


def _other_numbers(source: Source, scope: ast.AST) -> Iterator[tuple[str, Callable]]:
    # Before Python 3.12, the places of the nodes in an f-string are wrong.
    texts = [node for node in ast.walk(scope) if isinstance(node, ast.JoinedStr)]
    in_texts = {node for text in texts for node in ast.walk(text)}
    for node in ast.walk(scope):
        if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            text = repr(not node.value if isinstance(node.value, bool) else node.value * 2 + 1)
            what = f"{source.path}:{node.lineno} has {text} for {node.value}"
            if node not in in_texts:
                yield what, lambda node=node, text=text: source.replaced(node, text)
