"""Whether two environment markers can hold on one machine."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice, product

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet

_SYSTEMS = [
    {"sys_platform": platform, "platform_system": system, "os_name": name}
    for platform, system, name in (
        ("linux", "Linux", "posix"),
        ("darwin", "Darwin", "posix"),
        ("win32", "Windows", "nt"),
    )
]
_COMPARISON = re.compile(r'(\w+) (?:[=!<>~]+|(?:not )?in) "([^"]*)"')
_MOST_MACHINES = 5000


@cache
def are_disjoint(first: Marker | None, second: Marker | None) -> bool:
    if first is None or second is None or first == second:
        return False
    machines = list(islice(_machines(f"{first} {second}"), _MOST_MACHINES))
    return len(machines) < _MOST_MACHINES and not any(
        _holds(first, machine) and _holds(second, machine) for machine in machines
    )


def never_holds(marker: Marker | None) -> bool:
    """Such as `sys_platform == 'never'`, with which uv's users switch a package off."""
    if marker is None or holds(marker, "x86_64"):
        return False
    return are_disjoint(marker, Marker("python_version >= '3'"))


@cache
def can_hold(marker: Marker | None, machine: str, pythons: SpecifierSet | None = None) -> bool:
    """Whether it holds for one of these Pythons on Linux, on x86_64 or aarch64."""
    clauses = pythons if pythons and "python_" in str(marker) else ()
    if marker is None or (holds(marker, machine) and not clauses):
        return True
    where = ["sys_platform == 'linux'", f"platform_machine == '{machine}'"]
    where += (f"python_full_version {each.operator} {each.version!r}" for each in clauses)
    return not are_disjoint(marker, Marker(" and ".join(where)))


def holds(marker: Marker | None, machine: str, extra: str = "") -> bool:
    """Whether it holds for this Python on Linux."""
    return marker is None or _holds(
        marker, _SYSTEMS[0] | {"platform_machine": machine, "extra": extra}
    )


def _holds(marker: Marker, machine: dict[str, str]) -> bool:
    try:
        return marker.evaluate(machine)
    except (ValueError, KeyError):
        return True


def _machines(markers: str) -> Iterator[dict[str, str]]:
    """One machine for each way that the comparisons in the markers can come out."""
    named: dict[str, set[str]] = {}
    for variable, value in _COMPARISON.findall(markers):
        named.setdefault(variable, {"other"}).update((value, *value.split()))
    axes = [_SYSTEMS]
    if "python_" in markers:
        axes.append(_pythons(named.get("python_full_version", set())))
    for variable, values in named.items():
        if variable not in _SYSTEMS[0] and not variable.startswith("python_"):
            axes.append([{variable: value} for value in sorted(values)])
    for parts in product(*axes):
        yield {key: value for part in parts for key, value in part.items()}


def _pythons(named: set[str]) -> list[dict[str, str]]:
    full = {f"3.{minor}.{patch}" for minor in range(7, 20) for patch in (0, 99)}
    full |= {version for version in named if re.fullmatch(r"\d+\.\d+\.\d+", version)}
    return [{"python_full_version": v, "python_version": v.rpartition(".")[0]} for v in full]
