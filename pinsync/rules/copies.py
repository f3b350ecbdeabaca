"""Rules about text that follows the pins: locks, the generated constraints file, and mentions."""

from collections.abc import Iterator

from packaging.specifiers import SpecifierSet

from pinsync.model.findings import Finding, Related
from pinsync.model.pair import PAIR
from pinsync.repository.manifests.graph import platform_of
from pinsync.repository.manifests.model import Declaration, Manifest
from pinsync.rules.advice import pin_command
from pinsync.rules.analysis import Analysis, disagree
from pinsync.rules.choice import best_pins


def stale_locks(analysis: Analysis) -> Iterator[Finding]:
    for lock in analysis.manifests.values():
        if lock.kind != "lock":
            continue
        inputs = [analysis.manifests[path] for path in lock.inputs if path in analysis.manifests]
        asked = [each for file in inputs for each in _asked_by(analysis, file)]
        for name in dict.fromkeys(each.name for each in lock.declarations):
            member = analysis.project.knowledge.members.get(name)
            # A lock's torch is often another build than the one that its input names.
            if analysis.groups_of(name) or (member and not member.everywhere):
                yield from _stale_package(analysis, lock, name, asked, has_inputs=bool(inputs))


def _asked_by(analysis: Analysis, manifest: Manifest) -> list[Declaration]:
    return analysis.graph.reach(manifest.path, (s for s in manifest.sections if s != "build"))


def _stale_package(
    analysis: Analysis, lock: Manifest, name: str, asked: list[Declaration], *, has_inputs: bool
) -> Iterator[Finding]:
    locked = [each for each in lock.declarations if each.name == name]
    own = [each for each in asked if each.name == name and not each.url]
    own = [each for each in own if each.role == "override"] or own
    unmet = [pin for pin in own if all(disagree(pin.releases, d.releases) for d in locked)]
    # A compiled file is made for one platform and one set of extras, so one met pin is enough.
    if lock.path.endswith(".txt") and len(unmet) < len(own):
        met = [pin for pin in own if pin not in unmet]
        unmet = [pin for pin in unmet if not any(analysis.graph.exclusive(pin, m) for m in met)]
    root = analysis.installs[0] if analysis.installs else None
    if not own and root and name in PAIR:
        pins = [pin for pin in root.named(name) if analysis.must_be_exact(pin) and pin.exact]
        unmet = [pin for pin in pins if all(disagree(pin.releases, d.releases) for d in locked)]
    for pin in unmet[:1]:
        # A lock of another project, which gets the package by way of others, may differ rightly.
        is_certain = bool(own) or not has_inputs
        yield Finding(
            "stale-lock",
            "error" if is_certain else "warning",
            locked[0].location,
            f"this lock holds {locked[0]}, but {pin.location} asks for {pin}",
            ("" if is_certain else "constrain its input to the pair, then ")
            + f"regenerate it: {lock.regenerate}",
            (Related(pin.location, f"{pin} is declared here"),),
        )


def incomplete_constraints(analysis: Analysis) -> Iterator[Finding]:
    """A version that differs is drift, and is reported with it."""
    if not analysis.settings.constraints_file or not analysis.installs:
        return
    root, file = analysis.installs[0], analysis.manifests.get(analysis.generated)
    pinned = {d.name for d in file.declarations if d.exact and d.role != "mention"} if file else ()
    for name in PAIR:
        if root.named(name) and name not in pinned:
            pins = root.pair or best_pins(analysis, root)
            yield Finding(
                "stale-constraints",
                "error",
                root.named(name)[0].location,
                f"{analysis.generated} " + (f"does not pin {name}" if file else "is missing"),
                f"run `{pin_command(pins)}`" if pins else "pin the pair with `pinsync pin`",
            )
            return


def stale_mentions(analysis: Analysis) -> Iterator[Finding]:
    current: dict[str, dict[SpecifierSet, Declaration]] = {}
    for pin in analysis.pins:
        if pin.specifier and not pin.url:
            for group in analysis.groups_of(pin.name):
                current.setdefault(group.name, {}).setdefault(pin.releases, pin)
    for mention in analysis.project.repository.declarations:
        if mention.role != "mention" or platform_of(mention):
            continue
        groups = analysis.groups_of(mention.name)
        pins = [pin for group in groups for pin in current.get(group.name, {}).values()]
        pins = [pin for pin in pins if pin.exact] or pins
        if pins and all(disagree(mention.releases, pin.releases) for pin in pins):
            yield Finding(
                "stale-mention",
                "warning",
                mention.location,
                f"this text names {mention}, but the repository uses {pins[0]}",
                "update the text, or ignore it if it tells of the past",
                (Related(pins[0].location, f"{pins[0]} is declared here"),),
            )
