"""Options that several commands share. `check` imports this module, so it stays light."""

import argparse
import os
from pathlib import Path
from typing import Any

from pinsync.model.errors import InputError
from pinsync.model.pair import CUDA_FLAVOURS, MACHINES
from pinsync.model.pins import Pins
from pinsync.model.settings import Settings, SourceOptions
from pinsync.model.targets import parse_target, products_in
from pinsync.repository.project import Project, existing_folder, open_project
from pinsync.repository.settings.load import load_settings


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def add_path(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", nargs="?", type=Path, default=Path(), help="the repository (default: here)"
    )


def add_format(parser: argparse.ArgumentParser, *formats: str) -> None:
    """The first format is the default."""
    parser.add_argument(
        "--format", choices=formats, default=formats[0], help="output (default: %(default)s)"
    )


def add_pairs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pair",
        dest="pairs",
        action="append",
        default=[],
        type=Pins.parse,
        metavar="PINS",
        help="DSL,QUACK or NAME==VERSION,... in place of the repository's own (repeatable)",
    )


class _AddTarget(argparse.Action):
    """Also keeps the target as it was typed, which may name a product."""

    def __call__(
        self, _parser: object, arguments: argparse.Namespace, text: Any, _flag: object = None
    ) -> None:
        arguments.targets = [*arguments.targets, parse_target(text)]
        arguments.typed_targets = [*arguments.typed_targets, text]


def add_targets(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(typed_targets=[])
    parser.add_argument(
        "--target",
        dest="targets",
        action=_AddTarget,
        default=[],
        metavar="TARGET",
        help="such as sm_100, 10.0 or B200 (repeatable; default: sm_90, sm_100, sm_103 and sm_120)",
    )


def add_flavours(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cuda",
        action="append",
        default=[],
        choices=CUDA_FLAVOURS,
        help="repeatable (default: what the repository installs; with no manifest, cu13)",
    )


def add_machines(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--platform",
        dest="machines",
        action="append",
        default=[],
        type=machine_of,
        metavar="MACHINE",
        help="x86_64 or aarch64 (repeatable; default: x86_64, and aarch64 where it has own pins)",
    )


def machine_of(platform: str) -> str:
    """The machine in a spelling such as `aarch64-manylinux_2_28`."""
    spelled = platform.lower().replace("arm64", "aarch64").replace("amd64", "x86_64")
    if machine := next((each for each in MACHINES if each in spelled), None):
        return machine
    raise InputError(f"unknown platform {platform!r}; write one such as {' or '.join(MACHINES)}")


def add_selection(parser: argparse.ArgumentParser) -> None:
    """The options that `load_project` lays over the settings."""
    add_targets(parser)
    add_flavours(parser)
    parser.add_argument(
        "--evidence",
        type=Path,
        metavar="FILE",
        help="the evidence file (default: constraints/evidence.json in the repository)",
    )


def add_cache(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cache-dir",
        type=Path,
        metavar="DIR",
        help="default: $PINSYNC_CACHE_DIR, else the user's cache folder",
    )


def add_sources(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where wheels come from")
    group.add_argument(
        "--with",
        dest="with_requirements",
        action="append",
        default=[],
        metavar="REQ",
        help="one more requirement (repeatable)",
    )
    group.add_argument(
        "--python", metavar="PATH", help="the interpreter to work with; it supplies torch"
    )
    group.add_argument("--index-url", metavar="URL", help="default: pip's and uv's settings")
    for flag, metavar, summary in (
        ("--extra-index-url", "URL", "one more index"),
        ("--find-links", "DIR", "a folder or page of wheels"),
    ):
        group.add_argument(
            flag, action="append", default=[], metavar=metavar, help=f"{summary} (repeatable)"
        )
    group.add_argument(
        "--manifest-indexes", action="store_true", help="also use indexes that manifests name"
    )
    group.add_argument("--offline", action="store_true", help="use only local files and the cache")
    group.add_argument("--exclude-newer", metavar="DATE", help="ignore later uploads")
    add_cache(parser)


def add_proving(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("running probes")
    group.add_argument(
        "--probe",
        dest="probes",
        action="append",
        default=[],
        metavar="GLOB",
        help="only the cases whose probe/case matches (repeatable)",
    )
    group.add_argument(
        "--jobs", type=positive, metavar="N", help="default: as many as cores and memory allow"
    )
    group.add_argument(
        "--timeout",
        type=positive,
        default=300,
        metavar="SECONDS",
        help="the limit for one case (default: %(default)s)",
    )
    group.add_argument("--fail-fast", action="store_true", help="drop a pair at its first failure")
    group.add_argument(
        "--all-configs",
        action="store_true",
        help="build every configuration of an autotuned kernel, not only until one fits",
    )
    group.add_argument("--fresh", action="store_true", help="ignore earlier results")
    group.add_argument(
        "--executor",
        choices=("local", "ray"),
        default="local",
        help="ray uses the cluster at $RAY_ADDRESS (default: %(default)s)",
    )


def load_project(
    arguments: argparse.Namespace, *, need_manifests: bool = True, everything: bool = False
) -> Project:
    """The project at `arguments.path`, with the command's options laid over its settings."""
    options = vars(arguments)
    return open_project(
        arguments.path,
        settings_of(arguments, existing_folder(arguments.path)),
        evidence_path=options.get("evidence"),
        need_manifests=need_manifests,
        everything=everything,
        cache=options.get("cache_dir"),
    )


def settings_of(arguments: argparse.Namespace, folder: Path) -> Settings:
    """The folder's settings, with the command's options laid over them."""
    options, settings = vars(arguments), load_settings(folder)
    typed = products_in(options.get("typed_targets", ()))
    kept = tuple(each for each in settings.products if each[0] not in dict(typed))
    return settings._replace(
        products=typed + kept,
        targets=tuple(dict.fromkeys(options.get("targets") or settings.targets)),
        named_targets=settings.named_targets.union(options.get("targets") or ()),
        cuda=tuple(dict.fromkeys(options.get("cuda") or settings.cuda)),
        machines=tuple(dict.fromkeys(options.get("machines") or settings.machines)),
        with_requirements=(*settings.with_requirements, *options.get("with_requirements", ())),
        exclude_newer=options.get("exclude_newer") or os.getenv("UV_EXCLUDE_NEWER") or None,
        online=options.get("resolver"),
    )


def source_options(arguments: argparse.Namespace) -> SourceOptions:
    """The options of `add_sources`."""
    return SourceOptions(*(getattr(arguments, field) for field in SourceOptions._fields))
