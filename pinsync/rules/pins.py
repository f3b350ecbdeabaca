"""Rules about single pins: loose ones, drift between them, and lost CUDA extras."""

from collections.abc import Iterator

from pinsync.model.findings import Finding, Related
from pinsync.model.pair import DSL, PAIR
from pinsync.repository.installs import flavour_of
from pinsync.repository.manifests.graph import image_of
from pinsync.repository.manifests.model import MAIN, Declaration
from pinsync.rules.analysis import Analysis, disagree

FIX = "run `pinsync check --fix`"


def loose_pins(analysis: Analysis) -> Iterator[Finding]:
    leaders: dict[str, Declaration] = {}
    for pin in analysis.pins:
        if pin.exact and not pin.url:
            leaders.setdefault(pin.name, pin)
    for pin in filter(analysis.is_loose, analysis.pins):
        leader = leaders.get(pin.name)
        # In a script a bare name is often met already by what the manifests installed.
        is_harmless = pin.role == "copy" and not pin.specifier
        yield Finding(
            "loose-pin",
            "warning" if is_harmless else "error",
            pin.location,
            f"{pin} is not exact, so a new release can change the pair with no commit",
            f'{_remedy(pin)}; a library can set `policy = "range"` instead',
            (Related(leader.location, f"{leader} is pinned here"),) if leader else (),
        )


def disagreements(analysis: Analysis) -> Iterator[tuple[Declaration, Declaration]]:
    """Each pin that is out of step, with the earlier pin that it should follow."""
    for group in analysis.project.knowledge.groups:
        by_image: dict[str, dict[object, Declaration]] = {"": {}}
        for pin in analysis.pins_of(group):
            if analysis.is_loose(pin):
                continue
            leaders = by_image.setdefault(image_of(pin), {})
            rivals = (
                each
                for each in (by_image[""] | leaders).values()
                if disagree(each.releases, pin.releases)
            )
            if leader := next((r for r in rivals if not analysis.graph.exclusive(r, pin)), None):
                yield pin, leader
            else:
                leaders.setdefault((pin.releases, analysis.graph.scope(pin)), pin)


def drift(analysis: Analysis) -> Iterator[Finding]:
    for pin, leader in disagreements(analysis):
        is_generated = pin.location.path == analysis.generated
        yield Finding(
            "stale-constraints" if is_generated else "drift",
            "error",
            pin.location,
            f"{pin} is out of step with {leader} in {leader.location}",
            _remedy(pin) if leader.exact else "change one of the two so that they overlap",
            (Related(leader.location, f"{leader} is declared here"),),
        )


def lost_cuda_extras(analysis: Analysis) -> Iterator[Finding]:
    for install in analysis.installs:
        pins = [d for d in install.declarations if d.name == DSL and d.role != "constraint"]
        flavoured = next(filter(flavour_of, pins), None)
        for pin in pins:
            if flavoured and _loses_extra(pin, flavoured, install.section):
                extra = f"[{flavour_of(flavoured)}]"
                yield Finding(
                    "lost-cuda-extra",
                    "warning",
                    pin.location,
                    f"{DSL} lacks {extra} here, and has it in {flavoured.location}, "
                    "which is installed with it",
                    f"write `{DSL}{extra}` in both places",
                    (Related(flavoured.location, f"{extra} is asked for here"),),
                )


def idle_extras(analysis: Analysis) -> Iterator[Finding]:
    """A CUDA extra in a constraint, where no requirement beside it asks for the same."""
    for install in analysis.installs:
        if all(each.role == "constraint" for each in install.declarations):
            continue
        for name in PAIR:
            in_force = install.askers_of(name)
            for pin in install.named(name):
                flavour = flavour_of(pin)
                if flavour and flavour not in map(flavour_of, in_force):
                    yield Finding(
                        "lost-cuda-extra",
                        "warning",
                        pin.location,
                        f"uv ignores [{flavour}] in a constraint, and pip refuses it",
                        f"take it out here, and require `{name}[{flavour}]` instead",
                    )


def _loses_extra(pin: Declaration, flavoured: Declaration, section: str) -> bool:
    if flavour_of(pin) == flavour_of(flavoured):
        return False
    # An extra that adds the flavour to a plain main list is the usual way to offer it.
    in_another_file = pin.location.path != flavoured.location.path and section == MAIN
    return pin.role == "override" or in_another_file


def _remedy(pin: Declaration) -> str:
    return FIX if pin.slot else by_hand(pin)


def by_hand(pin: Declaration) -> str:
    if pin.role == "copy":
        return "edit this by hand; a variable moves only if nothing else can be using it"
    return "edit this by hand, with its hashes if it has any"
