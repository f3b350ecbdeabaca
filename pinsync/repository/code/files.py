"""Which Python files are a tree's own code, and worth a closer look."""

from collections.abc import Iterable

import stringzilla

from pinsync.repository.code.model import ROOTS, SCANNED
from pinsync.repository.manifests.sieve import Question

_BEFORE_ROOT = (b"import", b"from", b",")
_IMPORTERS = (b"import_module(", b"importorskip(")
_DSL_SOURCE = "cutlass/base_dsl/dsl.py"
_IN_CUTLASS = "python/CuTeDSL/"


def may_import(source: bytes) -> bool:
    for root in SCANNED:
        at = -1
        while (at := stringzilla.find(source, root, at + 1)) >= 0:
            before = source[max(at - 80, 0) : at].rstrip(b" \t\\\r\n")
            after = source[at + len(root) : at + len(root) + 1]
            is_imported = before.endswith(_BEFORE_ROOT) or before[:-1].rstrip().endswith(_IMPORTERS)
            if is_imported and not (after.isalnum() or after == b"_"):
                return True
    return False


def _may_matter(path: str, source: bytes | None) -> bool:
    """A file that cannot be read is wanted, so that the scan can say why."""
    return path.endswith(".py") and (source is None or may_import(source))


IMPORTS = Question(f"may import one of {SCANNED}", _may_matter)


def own_files(paths: Iterable[str]) -> list[str]:
    """Without any copy of the DSL's source, or of the CUTLASS repository around one."""
    python = sorted(path for path in paths if path.endswith(".py"))
    tops = [path.removesuffix(_DSL_SOURCE) for path in python if path.endswith(_DSL_SOURCE)]
    copies = tuple(
        top.removesuffix(_IN_CUTLASS) if top.endswith(f"/{_IN_CUTLASS}") else f"{top}cutlass/"
        for top in tops
    )
    return [path for path in python if not path.startswith(copies)]


def own_roots(paths: Iterable[str]) -> set[str]:
    """In QuACK's own repository, `quack` is not the package that is installed."""
    marks = {f"{top}{root}/__init__.py": root for root in ROOTS for top in ("", "src/", "python/")}
    return {marks[path] for path in paths if path in marks}
