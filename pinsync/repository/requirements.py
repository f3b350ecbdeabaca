"""What a repository's manifests allow of any package, and not only of the members."""

from collections import defaultdict
from collections.abc import Collection

from packaging.specifiers import SpecifierSet

from pinsync.repository.manifests.listing import Listing
from pinsync.repository.manifests.model import Manifest, Repository
from pinsync.repository.manifests.package_names import NO_NAMES, PackageNames
from pinsync.repository.manifests.reading import INCIDENTAL
from pinsync.repository.manifests.repository import read_repository
from pinsync.repository.project import Project

_DECIDING_ROLES = ("requirement", "constraint", "override", "lock")


def requirements_in(repository: Repository) -> dict[str, list[SpecifierSet]]:
    """By package, what each declaration allows."""
    found: dict[str, list[SpecifierSet]] = defaultdict(list)
    for manifest in filter(_may_decide, repository.manifests.values()):
        for declaration in manifest.declarations:
            if declaration.role in _DECIDING_ROLES:
                found[declaration.name].append(declaration.releases)
    return dict(found)


def read_requirements(project: Project, packages: Collection[str]) -> dict[str, list[SpecifierSet]]:
    """For a project that was opened without the declarations of these packages."""
    paths = [path for path, each in project.repository.manifests.items() if _may_decide(each)]
    followed = PackageNames(packages)
    return requirements_in(
        read_repository(
            project.root, project.settings, NO_NAMES, listing=Listing(paths), followed=followed
        )
    )


def _may_decide(manifest: Manifest) -> bool:
    """A lock that holds no member is of some other environment, and has not been read."""
    is_other_lock = manifest.kind == "lock" and not manifest.declarations
    return manifest.kind not in INCIDENTAL and not is_other_lock
