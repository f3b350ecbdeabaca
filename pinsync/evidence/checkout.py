"""What each input is today."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from pathlib import Path
from stat import S_ISREG

from pinsync.evidence import outline as outlines
from pinsync.evidence.inputs import ABSENT, UNKNOWN, essence, split
from pinsync.evidence.outline import Outline
from pinsync.evidence.secrets import is_secret
from pinsync.evidence.sources import selectors
from pinsync.model.probes import ProjectProbe

_PARTS_OF_FILES = ("module", "test-module", "function", "pytest-settings")
# evidence.dependencies judges these.
_OF_MANIFESTS = ("declared", "despite", "undeclared")
# These differ between checkouts of one commit.
_MADE_BY_TOOLS = re.compile(r"\..*|__pycache__|.*\.(egg-info|pyc)")
# As pytest's default `norecursedirs`.
_NOT_SEARCHED = re.compile(r"\..*|.*\.egg|__pycache__|build|dist|node_modules|venv|site-packages")


class Checkout:
    """A project's files at one moment: no input is looked at twice."""

    def __init__(
        self, root: Path, probe: ProjectProbe | None = None, cache: Path | None = None
    ) -> None:
        """Without the `probe`, its selection of tests is taken to be unchanged."""
        self._root = root
        self._probe = probe
        self._cache = cache
        self._verdicts: dict[tuple[str, str], bool] = {}
        self._contents: dict[str, str] = {}
        self._entries: dict[str, list[str]] = {}
        self._python_files: dict[str, list[str]] = {}

    def holds(self, inputs: Mapping[str, str]) -> bool:
        return all(map(self._holds, inputs.items()))

    def changed(self, inputs: Mapping[str, str]) -> list[str]:
        return [entry[0] for entry in inputs.items() if not self._holds(entry)]

    def _holds(self, entry: tuple[str, str]) -> bool:
        if entry not in self._verdicts:
            self._verdicts[entry] = self._compare(*entry)
        return self._verdicts[entry]

    def _compare(self, name: str, then: str) -> bool:
        kind, subject = split(name)
        if then == UNKNOWN:
            return False
        if kind in _OF_MANIFESTS or (kind == "selection" and self._probe is None):
            return True
        if kind not in _PARTS_OF_FILES:
            return self.state(name) == then
        if then.endswith(f"@{self.content(_file_of(kind, subject))}"):
            return True
        # The other tests of a file may go, and one may come that evaluates nothing new.
        digest, *headers = essence(self.state(name)).split()
        digest_then, *headers_then = essence(then).split(" ")
        return digest == digest_then and set(headers) <= set(headers_then)

    def state(self, name: str) -> str:
        kind, subject = split(name)
        match kind:
            case "file":
                return self.content(subject)
            case "module" | "test-module" | "function" | "pytest-settings":
                content = self.content(_file_of(kind, subject))
                return f"{self._part(kind, subject) or UNKNOWN}@{content}"
            case "exists":
                return self._existence(subject)
            case "import":
                return self._offers(subject)
            case "folder" | "data-folder":
                return folder_state(name, self._listing(subject))
            case "collection":
                return _digest(self.collected(subject))
            case "python-files":
                files = self.collected(f"{subject}/**/*.py")
                return _digest(f"{file} {self.content(file)}" for file in files)
            case "variable" | "local-variable":
                return _variable_state(subject)
            case "selection" if self._probe:
                return _digest(selectors(self._root, self._probe))
        return UNKNOWN

    def content(self, path: str) -> str:
        """As pinsync_kernels.inputs.tracker works it out."""
        if path not in self._contents:
            self._contents[path] = self._read(path)
        return self._contents[path]

    def outline(self, path: str) -> Outline | None:
        file, content = self._locate(path), self.content(path)
        return _outline(file, content, self._cache) if file and content != ABSENT else None

    def collected(self, glob: str) -> list[str]:
        """The Python files that match FOLDER/**/PATTERN."""
        folder, _, pattern = glob.rpartition("/**/")
        if folder not in self._python_files:
            self._python_files[folder] = self._walk(folder)
        files = self._python_files[folder]
        return [file for file in files if fnmatchcase(file.rpartition("/")[2], pattern)]

    def _part(self, kind: str, subject: str) -> str | None:
        path = _file_of(kind, subject)
        if kind == "pytest-settings":
            from pinsync.evidence.pytest_settings import pytest_settings

            file = self._locate(path) if self.content(path) != ABSENT else None
            return _digest([pytest_settings(file) if file else ""])
        outline = self.outline(path)
        if outline is None:
            return None
        if kind == "function":
            return outline.functions.get(subject.rpartition(":")[2])
        return outline.module if kind == "module" else outline.test_module

    def _locate(self, path: str) -> Path | None:
        """None outside the git checkout, since evidence may come from anybody."""
        if path.startswith("/") or "\0" in path:
            return None
        if ".." not in path:
            return self._root / path
        file = Path(os.path.normpath(self._root.resolve() / path))
        return file if file.is_relative_to(self._top) else None

    @cached_property
    def _top(self) -> Path:
        root = self._root.resolve()
        return next((each for each in (root, *root.parents) if (each / ".git").exists()), root)

    def _read(self, path: str) -> str:
        try:
            if (file := self._locate(path)) and S_ISREG((status := file.stat()).st_mode):
                return _digest_content(file, status.st_size, status.st_ctime_ns)
        except (OSError, ValueError):
            pass
        return ABSENT

    def _existence(self, path: str) -> str:
        file = self._locate(path)
        if not (file and os.path.exists(file)):  # noqa: PTH110
            return ABSENT
        return "folder" if file.is_dir() else "file"

    def _listing(self, path: str) -> list[str]:
        if path not in self._entries:
            try:
                folder = self._locate(path)
                self._entries[path] = os.listdir(folder) if folder else []  # noqa: PTH208
            except (OSError, ValueError):
                self._entries[path] = []
        return self._entries[path]

    def _offers(self, subject: str) -> str:
        folder, _, module = subject.rpartition("/")
        entries = self._listing(folder or ".")
        if module != "*":
            return import_state(module, entries)
        shadows = [
            entry
            for entry in sorted(entries)
            if entry.removesuffix(".py") in sys.stdlib_module_names
            if entry.endswith(".py") or "__init__.py" in self._listing(f"{folder or '.'}/{entry}")
        ]
        return " ".join(shadows) or ABSENT

    def _walk(self, path: str) -> list[str]:
        top, found = self._locate(path), []
        for folder, subfolders, files in os.walk(top) if top else ():
            if "pyvenv.cfg" in files or "conda-meta" in subfolders:
                subfolders.clear()
                continue
            subfolders[:] = [each for each in subfolders if not _NOT_SEARCHED.fullmatch(each)]
            below = folder[len(str(top)) :]
            found += [f"{path}{below}/{file}" for file in files if file.endswith(".py")]
        return sorted(found)


def folder_state(name: str, entries: Iterable[str]) -> str:
    kind, folder = split(name)
    kept = {entry for entry in entries if entry and not _MADE_BY_TOOLS.fullmatch(entry)}
    if kind == "data-folder":
        kept = {entry for entry in kept if not entry.endswith((".py", ".md"))}
    if folder == ".":
        # Storing the evidence makes this folder.
        kept.discard("constraints")
    return _digest(sorted(kept))


def import_state(module: str, entries: Iterable[str]) -> str:
    start = f"{module}."
    offers = [
        entry
        for entry in entries
        if entry == module or (entry.startswith(start) and entry.endswith((".py", ".so")))
    ]
    return " ".join(sorted(offers)) or ABSENT


def _variable_state(pattern: str) -> str:
    names = [pattern] if pattern in os.environ else []
    if pattern.endswith("*"):
        names = sorted(name for name in os.environ if name.startswith(pattern[:-1]))
    # The digest of a secret would let a guess at it be confirmed.
    settings = [name if is_secret(name) else f"{name}={os.environ[name]}" for name in names]
    return _digest(settings) if settings else ABSENT


def _file_of(kind: str, subject: str) -> str:
    return subject.rpartition(":")[0] if kind == "function" else subject


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256(ascii(list(texts)).encode()).hexdigest()[:12]


@lru_cache(maxsize=1 << 14)
def _digest_content(file: Path, *_state: int) -> str:
    return _digest_bytes(file.read_bytes())


def _digest_bytes(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:12]


@lru_cache(maxsize=1 << 12)
def _outline(file: Path, content: str, cache: Path | None) -> Outline | None:
    if cache and (known := outlines.recall(cache, content)):
        return known
    from pinsync.evidence.code_digests import outline_of

    try:
        source = file.read_bytes()
    except OSError:
        return None
    outline = outline_of(source) if _digest_bytes(source) == content else None
    if cache and outline:
        outlines.keep(cache, content, outline)
    return outline
