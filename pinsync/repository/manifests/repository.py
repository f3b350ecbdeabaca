"""Reading all the files of a repository that can hold a pin, and those that they include."""

from pathlib import Path

from pinsync.model.settings import Settings
from pinsync.repository.manifests.comments import read_ignores
from pinsync.repository.manifests.files import Files
from pinsync.repository.manifests.globs import Globs
from pinsync.repository.manifests.kinds import is_data, kind_of
from pinsync.repository.manifests.listing import Listing, list_all
from pinsync.repository.manifests.model import Include, Kind, Manifest, Repository, Role, Unread
from pinsync.repository.manifests.package_names import NO_NAMES, PackageNames
from pinsync.repository.manifests.reading import INCIDENTAL, Reader, unread
from pinsync.repository.manifests.sieve import Sieve

GENERATED_CONSTRAINTS = "constraints/pins.txt"

# What pinsync itself reads and writes names other versions on purpose.
_OWN_FILES = ("pinsync.toml", "evidence.json", "calls.json")


def read_repository(
    root: Path,
    settings: Settings,
    watched: PackageNames,
    *,
    listing: Listing | None = None,
    followed: PackageNames = NO_NAMES,
    everything: bool = False,
    sieve: Sieve | None = None,
) -> Repository:
    """Of `followed` packages the declarations are kept, but nothing about them is reported."""
    listing = listing or list_all(root)
    files = Files(root, [*listing.tracked, *listing.untracked], Globs(settings.exclude))
    reader = Reader(
        files, PackageNames(watched.patterns, settings.groups), followed, everything=everything
    )
    kinds = _kinds(listing, settings)
    # A wheel speaks by its name.
    incidental = [p for p, kind in kinds.items() if kind in INCIDENTAL and not p.endswith(".whl")]
    speaking = set((sieve or Sieve(root)).sift(incidental, reader.question))
    chosen = sorted(speaking.union(kinds.keys() - incidental))

    found = _Collection(files, reader, settings.constraints_file or GENERATED_CONSTRAINTS)
    for path in (*(p for p in chosen if kinds[p] != "text"), settings.root, found.generated):
        if path:
            found.add(path, kind_of(path) or "requirements")
    found.follow_scripts()
    found.follow_includes()
    for path in chosen:
        if kinds[path] == "text":
            found.add(path, "text")
    found.take_in_sourced()
    absent = (path for path in listing.absent if kind_of(path) not in (None, "doc"))
    return Repository(
        root,
        dict(sorted(found.manifests.items())),
        tuple(path for path in absent if path not in files.excluded and not is_data(path)),
    )


def _kinds(listing: Listing, settings: Settings) -> dict[str, Kind]:
    """The net is for tracked files only, since logs and scratch files lie among the others."""
    own = (*_OWN_FILES, settings.evidence)
    kinds: dict[str, Kind] = {
        p: kind_of(p) or "text" for p in listing.tracked if not p.endswith(own)
    }
    return kinds | {path: kind for path in listing.untracked if (kind := kind_of(path))}


class _Collection:
    def __init__(self, files: Files, reader: Reader, generated: str) -> None:
        self.manifests: dict[str, Manifest] = {}
        self.generated = generated
        self._files = files
        self._reader = reader

    def add(self, path: str, kind: Kind, role: Role = "requirement") -> str | None:
        """Read a file once, under its real path, which is returned. None if there is no file."""
        if path in self._files.excluded:
            return path
        real = self._files.real_path(path)
        if real is None:
            if kind not in INCIDENTAL:
                problem = "this is a link that leaves the repository, so it was not read"
                self.manifests[path] = unread(path, kind, problem)
            return path
        if real in self.manifests or real in self._files.excluded:
            return real
        limits = "constraint" in real.lower() or real == self.generated
        try:
            manifest = self._reader.read(real, kind, "constraint" if limits else role)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if manifest is not None:
            self.manifests[real] = manifest
        return real

    def follow_scripts(self) -> None:
        # A file that one script installs and another is limited by gets installed.
        for script, path, role in sorted(
            self._reader.installed, key=lambda each: each[2] != "requirement"
        ):
            if not kind_of(path) and self.add(path, "requirements", role):
                self.manifests.setdefault(script, Manifest(script, "script"))

    def take_in_sourced(self) -> None:
        """A file that only sets a script's variables still has its own ignores."""
        for path, text in self._files.sourced.items():
            known = self.manifests.get(path) or Manifest(path, "text")
            if known.kind == "text":
                self.manifests[path] = known._replace(
                    kind="script", ignores=read_ignores(text, "script")
                )

    def follow_includes(self) -> None:
        named = {file.name: path for path, file in self.manifests.items() if _is_project(file)}
        waiting = sorted(self.manifests)
        seen = set(waiting)
        for path in waiting:
            if self.manifests[path].includes:
                self.manifests[path] = manifest = self._follow(self.manifests[path], named)
                reached = {each.path for each in manifest.includes if each.path in self.manifests}
                waiting += sorted(reached - seen)
                seen |= reached

    def _follow(self, manifest: Manifest, projects: dict[str, str]) -> Manifest:
        includes, missed = list[Include](), list(manifest.unread)
        for include in manifest.includes:
            if include.how == "project" or include.path == manifest.path:
                includes.append(include._replace(path=projects.get(include.path, include.path)))
            elif self._files.real_path(include.path) is None:
                message = f"{include.path} lies outside the checked folder, so it was not read"
                missed.append(Unread(include.location, message, "check a folder that holds both"))
            elif real := self.add(include.path, "requirements"):
                includes.append(include._replace(path=real))
            else:
                message = f"{include.path} is included here, but there is no such file"
                missed.append(Unread(include.location, message, "correct the path"))
        return manifest._replace(includes=tuple(includes), unread=tuple(missed))


def _is_project(manifest: Manifest) -> bool:
    return bool(manifest.name) and manifest.path.endswith("pyproject.toml")
