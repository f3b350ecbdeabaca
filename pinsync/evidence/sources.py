"""Digests of probe source, which tie a record to the code that produced it."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from pinsync.model.errors import InputError
from pinsync.model.probes import ProjectProbe

_PYTEST_SETUP = (
    "conftest.py",
    "pytest.ini",
    "pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)


def digest_files(root: Path, files: Iterable[Path], salt: str = "") -> str:
    digest = hashlib.sha256(salt.encode())
    for name, file in sorted((file.relative_to(root).as_posix(), file) for file in set(files)):
        # A checkout with other line ends is the same source.
        content = hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
        digest.update(f"{name}\0{content}\0".encode())
    return digest.hexdigest()[:16]


def probe_files(root: Path, probe: ProjectProbe) -> list[Path]:
    """The probe's own files and its `sources`. A folder stands for the Python files in it."""
    function = probe.function and probe.function.partition(":")[0]
    patterns = list(filter(None, (function, probe.fa4, probe.calls)))
    # Among pytest's arguments only some are paths.
    named = (word.partition(":")[0] for word in probe.pytest)
    patterns += [name for name in named if name and (root / name).exists()]
    return _matching(root, patterns, probe) + source_files(root, probe)


def source_files(root: Path, probe: ProjectProbe) -> list[Path]:
    return _matching(root, probe.sources, probe)


def _matching(root: Path, patterns: Iterable[str], probe: ProjectProbe) -> list[Path]:
    files: list[Path] = []
    for pattern in patterns:
        matches = [root] if Path(pattern) == Path() else root.glob(pattern)
        found = [
            file
            for match in matches
            for file in (match.rglob("*.py") if match.is_dir() else [match])
            if "__pycache__" not in file.parts
        ]
        if not found:
            place = probe.location[:2] if probe.location else ()
            raise InputError(f"probe {probe.name!r}: no file matches {pattern!r}", *place)
        files += found
    return files


def selectors(root: Path, probe: ProjectProbe) -> list[str]:
    """Those of pytest's arguments that do no more than name a folder, a file or a whole test."""
    found = []
    for before, word in zip(("", *probe.pytest), probe.pytest, strict=False):
        may_be_value_of_option = before.startswith("-") and "=" not in before
        path = word.partition("::")[0]
        if not (may_be_value_of_option or "[" in word) and path and os.path.exists(root / path):  # noqa: PTH110
            found.append(word)
    return found


def digest_definition(root: Path, probe: ProjectProbe) -> str:
    """Of what all of a probe's cases depend on. Which tests it names is no part of that."""
    function = probe.function and probe.function.partition(":")[0]
    _matching(root, filter(None, (function, probe.fa4)), probe)
    named = selectors(root, probe)
    others = tuple(word for word in probe.pytest if word not in named)
    settings = probe._replace(name="", targets=(), products=(), location=None, pytest=others)
    given = {key: value for key, value in settings._asdict().items() if value}
    sources = sorted({file.relative_to(root).as_posix() for file in source_files(root, probe)})
    calls = _matching(root, filter(None, [probe.calls]), probe)
    return digest_files(root, calls, repr((given, sources, _pytest_setup(root, named))))


def _pytest_setup(root: Path, named: Iterable[str]) -> list[str]:
    """What pytest may load for every test, on account of any one that is named."""
    folders: set[Path] = set()
    for word in named:
        path = Path(word.partition("::")[0])
        folders.update((path, *path.parents))
    folders.discard(Path())
    files = (folder / name for folder in folders for name in _PYTEST_SETUP)
    return sorted(file.as_posix() for file in files if (root / file).is_file())


def digest_in_format_2(root: Path, probe: ProjectProbe) -> str:
    shared = probe_files(root, probe._replace(function=None, pytest=(), fa4=None))
    selected = (file.relative_to(root) for file in probe_files(root, probe._replace(sources=())))
    tests = sorted(path.as_posix() for path in selected if _may_hold_tests(path))
    settings = (
        *(probe.function, probe.pytest, probe.requires, probe.requires_no_deps),
        *(probe.sources, probe.python_path, probe.fa4, probe.calls),
    )
    return digest_files(root, shared, repr(([*filter(None, settings)], tests)))


def _may_hold_tests(path: Path) -> bool:
    """pytest looks in no hidden folder, and in no environment."""
    is_passed_over = any(part.startswith(".") or part == "site-packages" for part in path.parts)
    return "test" in path.name and not is_passed_over


def digest_probe(root: Path, probe: ProjectProbe) -> str:
    """What format 1 stored."""
    definition = (probe.function, probe.pytest, probe.requires, probe.requires_no_deps)
    return digest_files(root, probe_files(root, probe), repr((*definition, probe.python_path)))
