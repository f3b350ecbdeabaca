"""A project as it was at a git revision."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from pinsync.edits.rehearsal import scratch_folder
from pinsync.evidence.lookup import Evidence
from pinsync.gate.files import ChangedFiles
from pinsync.model.errors import InputError
from pinsync.model.probes import CALLS_FILE
from pinsync.model.settings import Settings
from pinsync.model.text import one_line
from pinsync.repository.git import base_commit, is_tracked, is_unborn, read_blobs
from pinsync.repository.manifests.files import SIZE_LIMIT
from pinsync.repository.manifests.kinds import kind_of
from pinsync.repository.project import Project, open_project
from pinsync.repository.settings.load import OWN_FILE, PYPROJECT
from pinsync.system.paths import is_inside

SETTINGS_FILES = (OWN_FILE, PYPROJECT, CALLS_FILE)
_TEXT = ("doc", "text")


@contextmanager
def open_base(
    project: Project, revision: str, read_settings: Callable[[Path], Settings]
) -> Iterator["Base | None"]:
    """None before the first commit. `read_settings` lays the command line over a folder's."""
    if revision == "HEAD" and is_unborn(project.root):
        yield None
        return
    with ExitStack() as opened:
        yield Base(project, base_commit(project.root, revision), read_settings, opened)


class Base:
    """The commit that a change starts from. Most changes need no more than its manifests."""

    def __init__(
        self,
        today: Project,
        commit: str,
        read_settings: Callable[[Path], Settings],
        opened: ExitStack,
    ) -> None:
        self.commit = commit
        self.files = ChangedFiles(today.root, commit)
        self._today = today
        self._read_settings = read_settings
        self._opened = opened

    @cached_property
    def settings(self) -> Settings:
        """Today's stand in for settings that cannot be read, which the change may be repairing."""
        if self.files.paths.isdisjoint(SETTINGS_FILES):
            return self._today.settings
        files = {path: self.files.old_bytes(path) for path in SETTINGS_FILES}
        with scratch_folder({path: text for path, text in files.items() if text}) as folder:
            try:
                settings = self._read_settings(folder)
            except InputError:
                return self._today.settings
        return settings._replace(find_links=self._today.settings.find_links)

    @property
    def has_settings(self) -> bool:
        return OWN_FILE in self.files.blobs or "tool.pinsync" in self.files.old_text(PYPROJECT)

    def with_old_manifests(self, project: Project) -> Project:
        """Today's project, but for its manifests, and for which of them is the root."""
        settings = project.settings
        if settings.root != self.settings.root and self.has_settings:
            settings = settings._replace(root=self.settings.root)
        files = self._manifest_files(project)
        with scratch_folder(files) as folder:
            repository = _read(folder, settings, set(files)).repository
        return project._replace(settings=settings, repository=repository, commit=self.commit)

    @cached_property
    def project(self) -> Project:
        """All of it, with its own settings and evidence, in a checkout of its own."""
        from pinsync.gate.checkout import checked_out

        today, cache = self._today, self._today.code.tables.cache
        root = self._opened.enter_context(checked_out(today.root, self.commit, cache))
        old = _read(root, self.settings, evidence_path=self._evidence_path(root), cache=cache)
        return today._replace(
            root=old.root,
            settings=old.settings,
            repository=old.repository,
            knowledge=old.knowledge,
            evidence=old.evidence,
            evidence_path=old.evidence_path,
            code=old.code,
            commit=self.commit,
        )

    def _evidence_path(self, root: Path) -> Path | None:
        """The file that the command line names, if it names one."""
        today = self._today
        if today.evidence_path == today.root / today.settings.evidence:
            return None
        if today.evidence_path.is_relative_to(today.root):
            return root / today.evidence_path.relative_to(today.root)
        return today.evidence_path

    def _manifest_files(self, project: Project) -> dict[str, bytes]:
        manifests = project.repository.manifests
        read_today = {path for path, file in manifests.items() if file.kind not in _TEXT}
        # A script or a lock that has no pin today has none to compare, unless it has changed.
        unchanged_aside, changed_aside = (None, "doc", "script", "lock"), (None, "doc")
        blobs = {}
        for path, blob in self.files.blobs.items():
            aside = changed_aside if path in self.files.paths else unchanged_aside
            # A link's target is read under its own name.
            if not blob.is_link and (path in read_today or kind_of(path) not in aside):
                blobs[path] = blob.id
        contents = zip(blobs, read_blobs(project.root, list(blobs.values())), strict=True)
        return {path: content for path, content in contents if len(content) <= SIZE_LIMIT}


def with_shared_evidence(project: Project) -> Project:
    """Without the records of an evidence file that git would leave out of the change."""
    if not project.evidence_path.exists() or is_tracked(project.root, project.evidence_path):
        return project
    name = one_line(project.settings.evidence)
    print(f"pinsync: git does not track {name}, so --base does not count it", file=sys.stderr)
    return project._replace(evidence=Evidence(()))


def _read(
    copy: Path,
    settings: Settings,
    paths: set[str] | None = None,
    evidence_path: Path | None = None,
    cache: Path | None = None,
) -> Project:
    """Without the files that cannot be read: the change may be the one that repairs them."""
    while True:
        try:
            return open_project(
                copy,
                settings,
                paths=paths,
                evidence_path=evidence_path,
                need_manifests=False,
                cache=cache,
            )
        except InputError as error:
            if not (error.path and is_inside(copy, error.path) and (copy / error.path).is_file()):
                raise
            (copy / error.path).unlink()
            if paths:
                paths.discard(error.path)
