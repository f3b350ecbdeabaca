"""A tree's kernels, from what each of its files marks."""

import re
from collections.abc import Iterable, Mapping

from pinsync.repository.code.model import Kernel, Marks

_ASIDE = "tests?|unittests?|examples?|bench|benchmarks?|microbenchmarks?|tutorials?|demos?"
_FOLDER_ASIDE = rf"({_ASIDE}|docs?|samples|\.[^/]+)/"
_FILE_ASIDE = rf"(({_ASIDE})_[^/]*|[^/]*_tests?|conftest)\.py$"


def kernels_among(files: Mapping[str, Marks], paths: Iterable[str]) -> list[Kernel]:
    """`paths` are all the tree's Python files."""
    called = set[str]().union(*(marks.called for marks in files.values()))
    launched = set[str]().union(*(marks.launched for marks in files.values()))
    shipped = _shipped([path for path, marks in files.items() if marks.marked], paths)
    kernels = []
    for path, marks in files.items():
        for line, name, compiler, ordinal, is_called, is_launched in marks.marked:
            short_name = name.rpartition(".")[2]
            is_called = is_called or short_name in called
            is_launched = is_launched or short_name in launched
            is_only_a_helper = is_called and not is_launched
            if not is_only_a_helper:
                kernels.append(Kernel(path, line, name, compiler, ordinal, path in shipped))
    return kernels


def is_aside(path: str) -> bool:
    """Whether its path makes it a test, an example, a benchmark or the like."""
    return bool(re.search(rf"(?i)(^|/)({_FOLDER_ASIDE}|{_FILE_ASIDE})", path))


def _shipped(files: list[str], paths: Iterable[str]) -> set[str]:
    """Where a package holds kernels, a file outside every package is somebody's script."""
    kept = [path for path in files if not is_aside(path)]
    if not kept:
        return set()
    packages = tuple(p.removesuffix("__init__.py") for p in paths if p.endswith("/__init__.py"))
    return {path for path in kept if path.startswith(packages)} or set(kept)
