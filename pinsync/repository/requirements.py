"""What a repository's manifests allow of any package, and not only of the members."""

from collections import defaultdict
from collections.abc import Collection

from packaging.specifiers import SpecifierSet

from pinsync.repository.manifests.listing import Listing
from pinsync.repository.manifests.package_names import NO_NAMES, PackageNames
from pinsync.repository.manifests.reading import INCIDENTAL
from pinsync.repository.manifests.repository import read_repository
from pinsync.repository.project import Project

_DECIDING_ROLES = ("requirement", "constraint", "override", "lock")


def requirements_of(project: Project, packages: Collection[str]) -> dict[str, list[SpecifierSet]]:
    """For those of the packages that are declared, what each declaration allows."""
    if not packages:
        return {}
    manifests = project.repository.manifests
    repository = read_repository(
        project.root,
        project.settings,
        NO_NAMES,
        listing=Listing([path for path, each in manifests.items() if each.kind not in INCIDENTAL]),
        followed=PackageNames(packages),
    )
    found: dict[str, list[SpecifierSet]] = defaultdict(list)
    for manifest in repository.manifests.values():
        for declaration in manifest.declarations:
            if declaration.name in packages and declaration.role in _DECIDING_ROLES:
                found[declaration.name].append(declaration.releases)
    return dict(found)
