"""Everything that a command knows about one repository."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pinsync.evidence.lookup import Evidence, read_records
from pinsync.knowledge.names import NameTables
from pinsync.knowledge.shipped import Knowledge
from pinsync.model.errors import InputError
from pinsync.model.settings import Settings
from pinsync.repository.code.files import IMPORTS
from pinsync.repository.code.scan import Code
from pinsync.repository.manifests.listing import Listing, list_all
from pinsync.repository.manifests.model import Repository
from pinsync.repository.manifests.package_names import PackageNames
from pinsync.repository.manifests.repository import read_repository
from pinsync.repository.manifests.sieve import Sieve
from pinsync.repository.settings.load import load_settings


class Project(NamedTuple):
    """A repository, with its settings, its evidence and the shipped knowledge."""

    # Absolute.
    root: Path
    settings: Settings
    repository: Repository
    knowledge: Knowledge
    evidence: Evidence
    evidence_path: Path
    code: Code
    # The commit that the manifests were read from; empty for the working tree.
    commit: str = ""


def open_project(
    root: Path,
    settings: Settings | None = None,
    *,
    paths: Iterable[str] | None = None,
    evidence_path: Path | None = None,
    need_manifests: bool = True,
    everything: bool = False,
    cache: Path | None = None,
) -> Project:
    """`paths` stands in for the folder's listing. `everything` keeps all packages' declarations."""
    folder = existing_folder(root)
    settings = load_settings(folder) if settings is None else settings
    knowledge = Knowledge(settings.groups, settings.members)
    members = (member for group in knowledge.groups for member in group.members)
    searched = (name for name, member in knowledge.members.items() if not member.everywhere)
    watched = PackageNames((*searched, *members))
    listing = list_all(folder) if paths is None else Listing(list(paths))
    sieve = Sieve(folder, cache, later=IMPORTS)
    repository = read_repository(
        folder,
        settings,
        watched,
        listing=listing,
        followed=PackageNames(knowledge.followed),
        everything=everything or settings.online is not None,
        sieve=sieve,
    )
    if need_manifests:
        _insist_on_manifests(repository, settings)
    evidence_file = evidence_path.absolute() if evidence_path else folder / settings.evidence
    records = read_records(evidence_file, str(evidence_path or settings.evidence))
    code = Code(folder, NameTables(cache), settings.exclude, listing, sieve)
    return Project(folder, settings, repository, knowledge, Evidence(records), evidence_file, code)


def existing_folder(path: Path) -> Path:
    if not path.is_dir():
        problem = "this is a file; give its folder" if path.exists() else "there is no such folder"
        raise InputError(problem, str(path))
    return path.resolve()


def _insist_on_manifests(repository: Repository, settings: Settings) -> None:
    if settings.root and settings.root not in repository.manifests:
        raise InputError(f"the setting `root` names {settings.root}, which is missing or excluded")
    manifests = [file for file in repository.manifests.values() if file.kind not in ("doc", "text")]
    if not any(file.kind != "script" or file.declarations for file in manifests):
        raise InputError(
            "found no manifest: no pyproject.toml, requirements file, setup.cfg, setup.py, "
            "environment.yml or lock",
            str(repository.root),
        )
