"""What could not be read is reported, never called clean."""

from collections.abc import Iterator, Sequence

from pinsync.model.findings import Finding, Location, Severity
from pinsync.model.pair import PAIR
from pinsync.model.text import counted
from pinsync.repository.manifests.hardware import OTHER_HARDWARE
from pinsync.repository.manifests.markers import never_holds
from pinsync.repository.manifests.model import Declaration, Manifest, Unread
from pinsync.rules.analysis import Analysis


def unreadable(analysis: Analysis) -> Iterator[Finding]:
    if absent := analysis.project.repository.absent:
        yield left_out(absent, "warning")
    is_touched = _touches_the_stack(analysis)
    for manifest in analysis.manifests.values():
        for location, message, remedy, package, is_foreign in manifest.unread:
            if analysis.groups_of(package) if package else is_touched or not is_foreign:
                yield Finding("unreadable", "warning", location, message, remedy)
        # The net has seen a setup.py's code, but a backend may take them from anywhere.
        may_hide = is_touched or manifest.kind == "pyproject"
        if manifest.computed and may_hide and not _is_accounted_for(analysis, manifest):
            yield Finding(
                "unreadable",
                "warning",
                manifest.computed,
                "these dynamic dependencies are computed at build time, so they could not be read",
                "list them in pyproject.toml or in a requirements file, or ignore this if they "
                "never include the pair",
            )
    for pin in _members_from_urls(analysis):
        yield Finding(
            "unreadable",
            "warning",
            pin.location,
            f"{pin.name} comes from a URL or a folder, so its version could not be read",
            "pin a published release, or prove this build with `pinsync doctor --verify`",
        )


def _members_from_urls(analysis: Analysis) -> Iterator[Declaration]:
    """Builds of torch and Triton are everywhere, and a repository's own project is in view."""
    members = analysis.project.knowledge.members
    own = {manifest.name for manifest in analysis.manifests.values()}.difference(PAIR)
    for each in analysis.project.repository.declarations:
        member = members.get(each.name) if each.url else None
        if member is None or member.everywhere or each.name in own or never_holds(each.marker):
            continue
        if each.name in PAIR or not OTHER_HARDWARE.search(f"{each.location.path} {each.section}"):
            yield each


def unread_others(analysis: Analysis) -> Iterator[Unread]:
    """What was not read of packages that no rule holds in step. It is said, and is no finding."""
    own = {manifest.name for manifest in analysis.manifests.values()}
    for each in (each for manifest in analysis.manifests.values() for each in manifest.unread):
        member = analysis.project.knowledge.members.get(each.package or "")
        if member and member.everywhere:
            continue
        if each.package and each.package not in own and not analysis.groups_of(each.package):
            yield each


def left_out(absent: Sequence[str], severity: Severity) -> Finding:
    return Finding(
        "unreadable",
        severity,
        Location(absent[0], 1),
        f"this sparse checkout leaves out {counted(len(absent), 'file')} that could hold a pin",
        "run `git sparse-checkout disable`, or add those folders to `exclude` in the settings",
    )


def _touches_the_stack(analysis: Analysis) -> bool:
    """Whether a build could get one of the pair: some manifest or some code asks for it."""
    written = analysis.project.repository.declarations
    seen = (each for file in analysis.manifests.values() for each in file.sightings)
    return any(d.name in PAIR and d.role not in ("copy", "mention") for d in written) or any(
        each.name in PAIR and not each.is_prose for each in seen
    )


def _is_accounted_for(analysis: Analysis, manifest: Manifest) -> bool:
    """Whether the files that a build would take its dependencies from were read after all."""
    folder = manifest.path[: manifest.path.rfind("/") + 1]
    script, config = (analysis.manifests.get(folder + name) for name in ("setup.py", "setup.cfg"))
    # A setup.py that computes them has a finding of its own.
    if manifest.kind == "pyproject" and (script or (config and config.declarations)):
        return True
    return any(install.path.startswith(f"{folder}requirements") for install in analysis.installs)
