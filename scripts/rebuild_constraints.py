"""Rebuild constraints/ by running pinsync: metadata.json from the index, then the evidence.

    python scripts/rebuild_constraints.py [--only metadata|evidence] [--pair DSL,QUACK] [--missing]

Any other option, such as --python, --offline or --find-links, goes to `pinsync verify`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from pinsync.cli import options
from pinsync.cli.options import source_options
from pinsync.evidence.lookup import read_records, shipped_file
from pinsync.evidence.model import Record
from pinsync.index.catalog import Catalog
from pinsync.index.model import Release
from pinsync.knowledge.shipped import Knowledge
from pinsync.model.errors import IndexAccessError, InputError, PinsyncError
from pinsync.model.pair import DSL, FA4, QUACK, TRITON, TVM_FFI
from pinsync.model.pins import Pins
from pinsync.model.targets import TARGETS
from pinsync.repository.project import open_project
from pinsync.solve.resolver import open_resolver
from pinsync.system.files import write_atomically
from pinsync.system.interpreter import other_platform, own_platform

CONSTRAINTS = Path(__file__).resolve().parents[1] / "constraints"
# Each comes before those that it needs, which is the order in which `check` decides them.
FOLLOWED = (
    *Knowledge().frameworks,
    *("flashinfer-python", "nvidia-cudnn-frontend", "tilelang", FA4, QUACK, DSL, TVM_FFI),
    *("torch", "triton"),
)
# Every release of the DSL has a wheel for this, so the file is the same wherever it is made.
PYTHON, PLATFORM = "3.12", "x86_64-manylinux_2_39"
OLDEST_QUACK = Version("0.6")
# What vLLM and SGLang ship.
IN_PRODUCTION = tuple(map(Pins.parse, ("4.6.0,0.6.1", "4.6.2,0.6.4", "4.8.0,0.6.5")))
# Other members' releases that they hold those pairs to. Each makes a stack of its own.
THEIR_PINS = {
    IN_PRODUCTION[0]: (f"{TVM_FFI}==0.1.11", f"{TVM_FFI}==0.1.10"),
    IN_PRODUCTION[1]: (f"{TVM_FFI}==0.1.11", f"{FA4}==4.0.0b19"),
    IN_PRODUCTION[2]: (f"{TVM_FFI}==0.1.11",),
}
FURTHER_TARGETS = ("sm_80", "sm_86", "sm_89", "sm_100f", "sm_110", "sm_120f", "sm_121")
TRITONS_FURTHER_TARGETS = ("sm_80", "sm_86", "sm_89", "sm_121")
FIRST_WITH_SM_107 = Version("4.8")


# The other compilers, each alone: the Triton of every torch from 2.8 on, and a few TileLangs.
OLDEST_TRITON = Version("3.4")
TILELANGS = ("0.1.9,apache-tvm-ffi==0.1.11", "0.1.12", "0.1.16")


class Run(NamedTuple):
    pair: Pins
    cuda: str
    # None takes the newest of every other member.
    pin: str | None = None
    targets: tuple[str, ...] = TARGETS

    @property
    def words(self) -> list[str]:
        pin = ["--with", self.pin] if self.pin else []
        targets = [word for target in self.targets for word in ("--target", target)]
        return ["--pair", self.pair.argument, "--cuda", self.cuda, *pin, *targets]

    def is_among(self, records: Sequence[Record]) -> bool:
        """Whether every target has a verdict, and not just the start of an interrupted run.

        A gap that is a "probe/case" was never tried; one that is a family was, and had no pass.
        """
        settled = {
            record.conditions.target
            for record in records
            if (record.conditions.cuda, _pin_of(record)) == (self.cuda, self.pin)
            and (record.failures or not any("/" in gap for gap in record.gaps))
        }
        return settled.issuperset(self.targets)


def _pin_of(record: Record) -> str | None:
    held = {f"{name}=={version}" for name, version in record.conditions.packages}
    return next((pin for pin in THEIR_PINS.get(record.conditions.core, ()) if pin in held), None)


def shipped_stacks(knowledge: Knowledge) -> list[Pins]:
    pairs = [pair for pair in knowledge.admitted_pairs() if pair.quack >= OLDEST_QUACK]
    tritons = [Pins.of({TRITON: v}) for v in knowledge.versions(TRITON) if v >= OLDEST_TRITON]
    return [*pairs, *tritons, *(Pins.parse(f"tilelang=={text}") for text in TILELANGS)]


def runs_for(pairs: Sequence[Pins]) -> Iterator[Run]:
    for pair in pairs:
        yield Run(pair, "cu13")
        if pair.names == [TRITON]:
            yield Run(pair, "cu13", targets=TRITONS_FURTHER_TARGETS)
        if pair in IN_PRODUCTION:
            newest = ("sm_107",) if pair.dsl >= FIRST_WITH_SM_107 else ()
            yield Run(pair, "cu13", targets=FURTHER_TARGETS + newest)
            yield Run(pair, "cu12")
            yield from (Run(pair, "cu13", pin) for pin in THEIR_PINS[pair])


def metadata_text(catalog: Catalog) -> str:
    """One release a line, oldest first, so that a new release is one line of a diff."""
    blocks, yanked = [], {}
    for name in FOLLOWED:
        releases = list(reversed(catalog.releases(name)))
        if not releases:
            raise InputError(f"the configured indexes have no release of {name}")
        for release in releases:
            catalog.background.start(partial(catalog.metadata, release))
        lines = []
        for release in releases:
            needs = list(filter(None, map(_followed, _requires(release, catalog))))
            lines.append(f'      "{release.version}": {json.dumps(needs)}')
        blocks.append(f'    "{name}": {{\n' + ",\n".join(lines) + "\n    }")
        if versions := [str(release.version) for release in releases if release.yanked]:
            yanked[name] = versions
    members = (
        '  "format": 1',
        '  "releases": {\n' + ",\n".join(blocks) + "\n  }",
        f'  "yanked": {json.dumps(yanked)}',
    )
    return "{\n" + ",\n".join(members) + "\n}\n"


def _requires(release: Release, catalog: Catalog) -> list[str]:
    try:
        return catalog.metadata(release).requires
    except IndexAccessError:
        # Some source archives tell their needs only when they are built.
        if release.wheel:
            raise
        return []


def uploads_text(catalog: Catalog) -> str:
    """When each release came out. It is a file of its own, since few checks need it."""
    uploads = {}
    for name in FOLLOWED:
        releases = reversed(catalog.releases(name))
        uploads[name] = {str(each.version): each.uploaded for each in releases if each.uploaded}
    return json.dumps(uploads, indent=2) + "\n"


def _followed(line: str) -> str | None:
    """A requirement on a followed package, with its name normalised."""
    requirement = Requirement(line)
    requirement.name = canonicalize_name(requirement.name)
    return str(requirement) if requirement.name in FOLLOWED and not requirement.url else None


def rebuild_metadata(folder: Path, nowhere: Path, passed_on: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    options.add_sources(parser)
    arguments, _ = parser.parse_known_args(passed_on)
    if arguments.offline:
        raise InputError("metadata needs the index; with --offline, add --only evidence")
    project = open_project(nowhere, need_manifests=False)
    platform = other_platform(own_platform(), PYTHON, PLATFORM)
    with open_resolver(source_options(arguments), project, platform, {}) as resolver:
        write_atomically(folder / "metadata.json", metadata_text(resolver.catalog).encode())
        write_atomically(folder / "uploads.json", uploads_text(resolver.catalog).encode())


def rebuild_evidence(arguments: argparse.Namespace, nowhere: Path, passed_on: list[str]) -> int:
    """A pair that fails is a result. Only a run that could not decide makes this fail."""
    folder = arguments.output
    pairs = arguments.pairs or shipped_stacks(Knowledge(folder=folder))
    codes = {}
    for run in runs_for(pairs):
        file = shipped_file(run.pair.core, folder / "matrix")
        if arguments.missing and run.is_among(read_records(file)):
            continue
        print(f"== pinsync verify {' '.join(run.words)}", flush=True)
        words = ["verify", str(nowhere), *run.words, "--evidence", str(file), *passed_on]
        codes[run] = subprocess.run([sys.executable, "-m", "pinsync", *words]).returncode
    for run, code in codes.items():
        print({0: "passed   ", 1: "failed   "}.get(code, "undecided"), *run.words)
    return 0 if set(codes.values()) <= {0, 1} else 2


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--only", choices=("metadata", "evidence"), help="leave the other out")
    options.add_pairs(parser)
    parser.add_argument("--missing", action="store_true", help="only what has no evidence yet")
    parser.add_argument("--output", type=Path, default=CONSTRAINTS, help="default: constraints/")
    try:
        arguments, passed_on = parser.parse_known_args(argv)
        # An empty folder, so that no repository's pins or settings shape the results.
        with tempfile.TemporaryDirectory() as nowhere:
            if arguments.only != "evidence":
                rebuild_metadata(arguments.output, Path(nowhere), passed_on)
            if arguments.only != "metadata":
                return rebuild_evidence(arguments, Path(nowhere), passed_on)
    except PinsyncError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
