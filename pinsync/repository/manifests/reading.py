"""Reading one file, with the reader for its kind and the net under that."""

import os
import re
from importlib import import_module
from pathlib import Path

import stringzilla

from pinsync.model.errors import InputError
from pinsync.model.findings import Location
from pinsync.model.members import frameworks
from pinsync.repository.manifests import net
from pinsync.repository.manifests.comments import DIRECTIVE, read_ignores, read_mentions
from pinsync.repository.manifests.draft import Draft
from pinsync.repository.manifests.files import SIZE_LIMIT, Files, TooLargeError
from pinsync.repository.manifests.kinds import is_history, kind_of
from pinsync.repository.manifests.locks import is_compiled, is_lock, read_compiled
from pinsync.repository.manifests.model import Kind, Manifest, Role, Unread
from pinsync.repository.manifests.package_names import PackageNames
from pinsync.repository.manifests.requirements import FA4_FOLDER, read_requirements
from pinsync.repository.manifests.sieve import Question
from pinsync.repository.manifests.text import Text

# Files of these kinds mostly have nothing to do with dependencies.
INCIDENTAL = ("script", "doc", "text")

# Imported when a file needs them, since most repositories have few kinds.
_READERS = {
    "pyproject": ("pyproject", "read_pyproject"),
    "setup.cfg": ("setup_cfg", "read_setup_cfg"),
    "setup.py": ("setup_py", "read_setup_py"),
    "conda": ("conda", "read_conda"),
    "lock": ("locks", "read_lock"),
    "script": ("scripts.reader", "read_script"),
    "inline": ("inline", "read_inline"),
}
_INLINE = "# /// script"
_INSTALLS_BY_NAME = rb"""pip3? install(?:\\\r?\n|[^\n]){0,300}?[ "'](?:%b)(?![\w./-])"""
_HANDS_OVER_A_LIST = rb"install(?:\\\r?\n|[^\n]){0,100}? (?:-[re]|--requirement|\.)"
_HANDS_OVER_A_FILE = rb"-(?<=\s-)(?:[rc]|-requirement|-constraint|-override)|_CONSTRAINT"


class Reader:
    """Turns a file into a manifest."""

    def __init__(
        self, files: Files, watched: PackageNames, followed: PackageNames, *, everything: bool
    ) -> None:
        self._files = files
        self._watched = watched
        self._followed = followed
        self._kept = PackageNames((*watched.patterns, *followed.patterns))
        self._everything = everything
        # Each file that a script installs, after that script.
        self.installed: list[tuple[str, str, Role]] = []

    @property
    def question(self) -> Question:
        """Whether a file that is no manifest by its name could have anything to say."""
        changed = max(
            entry.stat().st_mtime_ns
            for entry in os.scandir(Path(__file__).parent)
            if entry.is_file()
        )
        edition = f"{self._watched.patterns} {self._followed.patterns} {changed}"
        return Question(edition, self._may_speak)

    def _may_speak(self, path: str, data: bytes | None) -> bool:
        kind = kind_of(path)
        if data is None:
            try:
                data = self._files.read(self._files.real_path(path) or "")
            except OSError:
                return kind is not None
        if kind:
            is_named = self._watched.may_be_loosely_in(data.replace(b"\0", b""))
            is_script = kind == "script" and (_installs_files(data) or self._may_follow(data, kind))
            return is_named or is_script or DIRECTIVE.encode() in data
        return self._read_other(path, data) is not None

    def read(self, path: str, kind: Kind, role: Role = "requirement") -> Manifest | None:
        """None for an incidental file with nothing to say. `role` is for a requirements file."""
        if kind == "text" and path.endswith(".whl"):
            seen = tuple(net.wheel_file(path, self._watched))
            return Manifest(path, kind, sightings=seen) if seen else None
        try:
            data = self._files.read(path)
        except TooLargeError:
            problem = f"this file is larger than the limit of {SIZE_LIMIT // 2**20} MiB"
            if kind in INCIDENTAL:
                return unread(path, kind, problem)
            raise InputError(f"{problem}; add it to `exclude` in the settings", path) from None
        if kind == "conda" and not re.search(rb"-\s+pip\s*:", data.replace(b"\0", b"")):
            kind = "script"
        if kind == "script" and _installs_files(data):
            from pinsync.repository.manifests.scripts.installed import installed_files

            named = installed_files(Text.decode(path, data), self._files)
            self.installed += ((path, *each) for each in named)
        return (
            self._read_other(path, data) if kind == "text" else self._read(path, data, kind, role)
        )

    def _read(self, path: str, data: bytes, kind: Kind, role: Role) -> Manifest | None:
        matters = self._watched.may_be_in(data) or DIRECTIVE.encode() in data
        declares = matters or self._may_follow(data, kind)
        if not declares and kind == "lock":
            return Manifest(path, kind)
        text = Text.decode(path, data)
        # A repository's URL can name a package by its short name alone.
        if not declares and kind in INCIDENTAL and b"git+" not in data:
            return self._with_net(text, None)
        try:
            _refuse_zeros(text)
            draft = self._draft(text, declares)
            return self._with_net(text, self._parse(draft, kind, role, has_mentions=matters))
        except InputError as error:
            if kind in INCIDENTAL and not matters:
                return None
            # A template or a test's fixture that names none of our packages stops nothing.
            if kind != "doc" and (matters or "/" not in path):
                raise
            return unread(path, kind, error.message, error.line or 1, is_foreign=not matters)

    def _read_other(self, path: str, data: bytes) -> Manifest | None:
        """A lock or a Python script is known by its content, and the rest is left to the net."""
        is_named = (
            any(net.words(data, self._watched))
            or self._watched.named_by_file(path)
            or (path.endswith(".py") and stringzilla.contains(data, _INLINE))
        )
        if not is_named or b"\0" in data or is_history(path):
            return None
        text = Text.decode(path, data)
        try:
            if is_compiled(text.content) or is_lock(text.content):
                kind: Kind = "requirements" if is_compiled(text.content) else "lock"
                lock = self._parse(self._draft(text), kind, "lock")
                return lock if lock.declarations else None
            if (
                stringzilla.contains(data, _INLINE)
                and (script := _by("inline", self._draft(text))).declarations
            ):
                return self._with_net(text, script._replace(ignores=read_ignores(text, "text")))
        except InputError:
            pass  # It only looked like one.
        return self._with_net(text, None)

    def _may_follow(self, data: bytes, kind: Kind) -> bool:
        if kind == "script":
            has_address = (b".whl" in data or b"git+" in data) and self._followed.may_be_in(data)
            installs = any(word in data for word in (b"install", b"uv add", b"--with "))
            if not installs:
                return False
            is_named = has_address or FA4_FOLDER.encode() in data or _adds_a_framework(data)
            has_later_lists = len(re.findall(_HANDS_OVER_A_LIST, data)) > 1
            return is_named or has_later_lists or self._followed.may_be_pinned_in(data)
        return kind != "doc" and self._followed.may_be_in(data)

    def _draft(self, text: Text, matters: bool = True) -> Draft:
        return Draft(
            text,
            self._files,
            self._watched,
            self._kept,
            everything=self._everything,
            matters=matters,
        )

    def _parse(
        self, draft: Draft, kind: Kind, role: Role, *, has_mentions: bool = False
    ) -> Manifest:
        text = draft.text
        if kind == "requirements" and is_compiled(text.content):
            return read_compiled(draft)._replace(ignores=read_ignores(text, kind))
        if has_mentions and kind != "lock" and (kind == "doc" or "#" in text.content):
            read_mentions(draft, kind)
        if kind == "doc":
            manifest = draft.finish(kind)
        elif kind == "requirements":
            manifest = read_requirements(draft, role)
        else:
            manifest = _by(kind, draft)
        return manifest._replace(ignores=read_ignores(text, kind))

    def _with_net(self, text: Text, manifest: Manifest | None) -> Manifest | None:
        if manifest and manifest.kind == "lock":
            return manifest
        seen = net.sightings(text, self._watched, manifest)
        if manifest:
            return manifest._replace(sightings=seen)
        if not seen:
            return None
        kind = kind_of(text.path) or "text"
        return Manifest(text.path, kind, sightings=seen, ignores=read_ignores(text, kind))


def unread(
    path: str, kind: Kind, problem: str, line: int = 1, *, is_foreign: bool = False
) -> Manifest:
    remedy = "repair it, or add it to `exclude` in the settings"
    return Manifest(
        path, kind, unread=(Unread(Location(path, line), problem, remedy, None, is_foreign),)
    )


def _by(reader: str, draft: Draft) -> Manifest:
    module, function = _READERS[reader]
    manifest: Manifest = getattr(import_module(f"{__package__}.{module}"), function)(draft)
    return manifest


def _installs_files(data: bytes) -> bool:
    return b"pip" in data.lower() and re.search(_HANDS_OVER_A_FILE, data) is not None


def _adds_a_framework(data: bytes) -> bool:
    names = "|".join(frameworks()).encode()
    return re.search(_INSTALLS_BY_NAME % names, data) is not None


def _refuse_zeros(text: Text) -> None:
    if (zero := text.content.find("\0")) >= 0:
        raise InputError(
            "this file is not UTF-8 text: it holds zero bytes, as the UTF-16 that PowerShell's "
            "`>` and `>>` write does; save it as UTF-8, or add it to `exclude` in the settings",
            text.path,
            text.number(zero),
        )
