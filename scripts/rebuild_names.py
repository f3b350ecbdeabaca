"""Rebuild constraints/names/ from the releases that the index has.

    python scripts/rebuild_names.py [--only tables|members|cutlass|quack|triton] [--fresh]

The tables come from importing each release of the DSL, QuACK and Triton, in an environment of its
own, which is then deleted. A release that a table has already is not imported again. The members'
files come from reading their wheels.
"""

import argparse
import gc
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.version import Version

from pinsync.cli import options
from pinsync.index.model import Release
from pinsync.knowledge.names import PACKAGE_OF, TABLE_SUFFIX, NameTables
from pinsync.knowledge.names_members import MemberUse, encode_member
from pinsync.knowledge.names_table import Namespaces, decode, encode
from pinsync.knowledge.shipped import Knowledge
from pinsync.model.errors import InputError, PinsyncError
from pinsync.model.pair import CUDA_FLAVOURS, DSL, FA4, QUACK, TVM_FFI
from pinsync.model.platform import Interpreter
from pinsync.repository.code.wheel import python_files, wheel_uses
from pinsync.repository.project import open_project
from pinsync.solve.demands import parse_needs
from pinsync.solve.model import Problem
from pinsync.solve.resolver import Resolver, open_resolver
from pinsync.solve.solver import solve
from pinsync.system.cache import cache_root
from pinsync.system.files import write_atomically
from pinsync.verify.base import find_base, provided_by
from pinsync.verify.environments import ensure_environment, wheel_files
from pinsync.verify.name_census import census
from pinsync.verify.probe_source import snapshot_probes

NAMES = Path(__file__).resolve().parents[1] / "constraints" / "names"
# The first releases of the DSL 4.4 era. tvm-ffi uses neither package.
OLDEST = {
    DSL: "4.4.0.dev0",
    QUACK: "0.3",
    "triton": "3.4",
    FA4: "4.0.0b1",
    "flashinfer-python": "0.6.4",
    "nvidia-cudnn-frontend": "1.18",
    "tilelang": "0.1.8",
}


class Rebuild:
    def __init__(
        self, resolver: Resolver, base: Interpreter, arguments: argparse.Namespace
    ) -> None:
        self._resolver = resolver
        self._base = base
        self._cache = cache_root(arguments.cache_dir)
        self._folder: Path = arguments.output
        self._fresh: bool = arguments.fresh

    def table(self, root: str) -> None:
        package = PACKAGE_OF[root]
        file = self._folder / f"{package}{TABLE_SUFFIX}"
        known = decode(file.read_bytes()) if file.exists() and not self._fresh else {}
        censuses = {}
        for release in self._releases(package):
            version = str(release.version)
            censuses[version] = known.get(version) or _union(
                self._census(root, release, cuda) for cuda in _flavours(release)
            )
        write_atomically(file, encode(censuses))

    def member(self, name: str, modules: Sequence[str]) -> None:
        # An empty cache, so that no table learned on this machine takes part.
        with tempfile.TemporaryDirectory() as nowhere:
            tables = NameTables(Path(nowhere), self._folder)
            uses = {str(r.version): self._uses(r, modules, tables) for r in self._releases(name)}
            text = encode_member(uses, tables)
        write_atomically(self._folder / f"{name}.uses.json", text.encode())

    def _releases(self, name: str) -> list[Release]:
        """Oldest first."""
        found = reversed(self._resolver.catalog.releases(name))
        return [r for r in found if r.wheel and r.version >= Version(OLDEST[name])]

    def _census(self, root: str, release: Release, cuda: str) -> Namespaces:
        print(f"Importing {release.name} {release.version} ({cuda})", flush=True)
        kernels = snapshot_probes(self._cache).folder
        # One release of Triton unpacks to a gigabyte.
        with tempfile.TemporaryDirectory(dir=self._cache) as scratch:
            environment = self._environment(self._requirements(release, cuda), Path(scratch))
            return census(root, environment, self._base, kernels, self._cache)

    def _requirements(self, release: Release, cuda: str) -> list[str]:
        """QuACK gets the oldest DSL that it admits, which is the one that it was written for."""
        if release.name not in (DSL, QUACK):
            return [f"{release.name}=={release.version}"]
        dsl = DSL if cuda == "cu12" else f"{DSL}[{cuda}]"
        if release.name == DSL:
            # A few of its modules import numpy, which newer releases do not ask for.
            return [f"{dsl}=={release.version}", TVM_FFI, "numpy"]
        limits = [n.specifier for n in self._resolver.catalog.needs(release) if n.name == DSL]
        versions = (each.version for each in self._releases(DSL))
        oldest = next(v for v in versions if all(v in limit for limit in limits))
        return [f"{dsl}=={oldest}", f"{QUACK}=={release.version}", "triton", TVM_FFI]

    def _environment(self, requirements: Sequence[str], folder: Path) -> Path:
        needs = parse_needs(requirements, "", self._base.platform)
        problem = Problem(
            needs, skipped=frozenset(provided_by(self._base)) - {n.name for n in needs}
        )
        wheels = solve(problem, self._resolver.catalog).wheels
        files = wheel_files(wheels, self._resolver.download(wheels))
        return ensure_environment(files, self._base.executable, folder)

    def _uses(self, release: Release, modules: Sequence[str], tables: NameTables) -> set[MemberUse]:
        print(f"Reading {release.name} {release.version}", flush=True)
        (path,) = self._resolver.catalog.download(filter(None, [release.wheel]))
        return wheel_uses(python_files(path), modules, tables)


def _flavours(release: Release) -> Sequence[str]:
    """Until DSL 4.6 each flavour had Python files of its own."""
    return CUDA_FLAVOURS if release.name == DSL and release.version < Version("4.6") else ["cu13"]


def _union(censuses: Iterable[Namespaces]) -> Namespaces:
    """What either CUDA flavour has, with the signatures of both."""
    joined: dict[str, dict[str, str] | None] = {}
    for found in censuses:
        for namespace, entries in found.items():
            known = joined.setdefault(namespace, {})
            if known is None or entries is None:
                joined[namespace] = None
                continue
            for attribute, entry in entries.items():
                signature, mark, inner = entry.partition(">")
                both = dict.fromkeys((known.get(attribute, entry).partition(">")[0], signature))
                known[attribute] = ("|".join(both) if all(both) else "") + mark + inner
    return joined


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument(
        "--only", choices=("tables", "members", *PACKAGE_OF), help="leave the rest out"
    )
    parser.add_argument("--fresh", action="store_true", help="import every release again")
    parser.add_argument("--output", type=Path, default=NAMES, help="default: constraints/names/")
    options.add_sources(parser)
    arguments = parser.parse_args(argv)
    # Syntax trees are many small objects, and collecting among them would double the time.
    gc.set_threshold(1_000_000)
    try:
        _rebuild(arguments)
    except PinsyncError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


def _rebuild(arguments: argparse.Namespace) -> None:
    base = find_base(arguments.python)
    if base is None:
        raise InputError("QuACK imports torch; give an interpreter that has it with --python")
    # An empty folder, so that no repository's pins or settings shape the results.
    with tempfile.TemporaryDirectory() as nowhere:
        project = open_project(Path(nowhere), need_manifests=False)
    sources = options.source_options(arguments)
    with open_resolver(sources, project, base.platform, provided_by(base)) as resolver:
        rebuild = Rebuild(resolver, base, arguments)
        for root in PACKAGE_OF:
            if arguments.only in (None, "tables", root):
                rebuild.table(root)
        for member in Knowledge().members.values() if arguments.only in (None, "members") else ():
            if member.name in OLDEST and member.name not in (DSL, "triton"):
                rebuild.member(member.name, member.modules)


if __name__ == "__main__":
    sys.exit(main())
