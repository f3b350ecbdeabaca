"""Following an import to the files of a tree that it runs."""

import ast
import posixpath
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple


class Import(NamedTuple):
    """A dotted name as it is imported."""

    # The number of dots before it; 0 for an absolute import.
    level: int
    parts: tuple[str, ...]

    @classmethod
    def parse(cls, name: str) -> "Import":
        words = name.lstrip(".")
        return cls(len(name) - len(words), tuple(words.split(".")) if words else ())


class Modules:
    """Paths are from the top of the tree, and so are `folders`, which are on Python's path."""

    def __init__(self, exists: Callable[[str], bool], folders: Sequence[str] = ("",)) -> None:
        self._exists = cache(exists)
        self._folders = folders
        self._search_path = cache(self._search_path_from)

    def starts(self, importer: str, level: int) -> Sequence[str]:
        """The folders in which an import of this file is looked for."""
        if level:
            return ["/".join(importer.split("/")[:-level])]
        return self._search_path(posixpath.dirname(importer))

    def _search_path_from(self, folder: str) -> list[str]:
        """A script imports the files beside it, and a test those beside its package."""
        around = []
        while folder:
            if not self._exists(f"{folder}/__init__.py"):
                around.append(folder)
            folder = posixpath.dirname(folder)
        return list(dict.fromkeys([*self._folders, *around]))

    def files(self, importer: str, imported: Import) -> list[str]:
        """In the order in which they run: importing a module imports the packages above it."""
        found = []
        for stem in self.starts(importer, imported.level):
            if imported.level:
                found.append(posixpath.join(stem, "__init__.py"))
            for part in imported.parts:
                stem = posixpath.join(stem, part)
                found += (f"{stem}/__init__.py", f"{stem}.py")
        return [path for path in dict.fromkeys(found) if self._exists(path)]


def parse_or_nothing(source: bytes) -> ast.AST:
    """For a reader that leaves it to others to report a file that does not parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Pass()


def module_imported_by(node: ast.AST) -> str | None:
    """For `import_module("a.b")` and `pytest.importorskip("a.b")`."""
    match node:
        case ast.Call(ast.Name(word) | ast.Attribute(_, word), [ast.Constant(str(name)), *_]):
            is_absolute = name and not name.startswith(".")
            return name if word in ("import_module", "importorskip") and is_absolute else None
    return None


def imports_in(node: ast.AST) -> Iterator[tuple[str, Import, Import]]:
    """For each name that one node imports: its alias, what is imported, and what the alias is."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            imported = Import.parse(alias.name)
            bound = imported if alias.asname else Import(0, imported.parts[:1])
            yield alias.asname or imported.parts[0], imported, bound
    elif isinstance(node, ast.ImportFrom):
        module = tuple(node.module.split(".")) if node.module else ()
        for alias in node.names:
            imported = Import(node.level, module if alias.name == "*" else (*module, alias.name))
            yield alias.asname or alias.name, imported, imported
    elif name := module_imported_by(node):
        yield "", Import.parse(name), Import.parse(name)
