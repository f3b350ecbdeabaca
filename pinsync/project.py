"""Everything that a command knows about one repository."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pinsync.errors import InputError
from pinsync.evidence.lookup import Evidence, read_records
from pinsync.knowledge import Knowledge
from pinsync.manifests.model import Repository
from pinsync.manifests.names import Names
from pinsync.manifests.repository import read_repository
from pinsync.pair import DSL, FA4, QUACK, TVM_FFI
from pinsync.settings.load import load_settings
from pinsync.settings.model import Settings


class Project(NamedTuple):
    # Absolute.
    root: Path
    settings: Settings
    repository: Repository
    knowledge: Knowledge
    evidence: Evidence
    evidence_path: Path


def load_project(
    arguments: Namespace, *, need_manifests: bool = True, everything: bool = False
) -> Project:
    """The project at `arguments.path`, with the command's options laid over its settings."""
    options = vars(arguments)
    settings = load_settings(_folder(arguments.path))
    settings = settings._replace(
        targets=tuple(dict.fromkeys(options.get("targets") or settings.targets)),
        named_targets=settings.named_targets.union(options.get("targets") or ()),
        cuda=options.get("cuda") or settings.cuda,
        with_requirements=(*settings.with_requirements, *options.get("with_requirements", ())),
    )
    return open_project(
        arguments.path,
        settings,
        evidence_path=options.get("evidence"),
        need_manifests=need_manifests,
        everything=everything,
    )


def open_project(
    root: Path,
    settings: Settings | None = None,
    *,
    paths: Iterable[str] | None = None,
    evidence_path: Path | None = None,
    need_manifests: bool = True,
    everything: bool = False,
) -> Project:
    """`paths` stands in for the folder's listing. `everything` keeps all packages' declarations."""
    folder = _folder(root)
    settings = load_settings(folder) if settings is None else settings
    knowledge = Knowledge(settings.groups)
    members = (member for group in knowledge.groups for member in group.members)
    watched = Names((DSL, QUACK, FA4, TVM_FFI, *members))
    repository = read_repository(folder, settings, watched, paths=paths, everything=everything)
    if need_manifests:
        _insist_on_manifests(repository, settings)
    evidence_file = evidence_path.absolute() if evidence_path else folder / settings.evidence
    records = read_records(evidence_file, str(evidence_path or settings.evidence))
    return Project(folder, settings, repository, knowledge, Evidence(records), evidence_file)


def _folder(path: Path) -> Path:
    if not path.is_dir():
        problem = "this is a file; give its folder" if path.exists() else "there is no such folder"
        raise InputError(problem, str(path))
    return path.resolve()


def _insist_on_manifests(repository: Repository, settings: Settings) -> None:
    if settings.root and settings.root not in repository.manifests:
        raise InputError(f"the setting `root` names {settings.root}, which is missing or excluded")
    manifests = [file for file in repository.manifests.values() if file.kind != "doc"]
    if not any(file.kind != "script" or file.declarations for file in manifests):
        raise InputError(
            "found no manifest: no pyproject.toml, requirements file, setup.cfg, setup.py, "
            "environment.yml or lock",
            str(repository.root),
        )
