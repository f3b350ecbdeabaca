"""`pinsync wheelhouse`: export the wheels that a host with no network needs."""

import argparse
import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from pinsync.cli import options
from pinsync.cli.options import load_project, source_options
from pinsync.cli.platform import add_platform, target_platform
from pinsync.model.errors import InputError
from pinsync.model.pair import TORCH, TRITON
from pinsync.model.platform import Platform
from pinsync.model.text import counted, printable
from pinsync.solve.demands import parse_needs
from pinsync.solve.model import Candidate
from pinsync.solve.own_dependencies import with_own_dependencies
from pinsync.solve.resolver import open_resolver
from pinsync.solve.selection import candidates_for, with_probe
from pinsync.solve.wheelhouse import export, own_needs
from pinsync.verify.recorded_calls import (
    with_plain_dependencies,
    with_recorded_compilers,
    with_recorded_wheels,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_path(parser)
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("wheelhouse"),
        metavar="DIR",
        help="the folder to add the wheels to (default: %(default)s)",
    )
    options.add_pairs(parser)
    options.add_flavours(parser)
    parser.add_argument(
        "--torch", choices=("cpu", "cuda"), help="also export this build of torch, and triton"
    )
    add_platform(parser)
    options.add_format(parser, "full", "json")
    options.add_sources(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.output.exists() and not arguments.output.is_dir():
        raise InputError(f"{arguments.output} is not a folder")
    project = load_project(arguments, need_manifests=not arguments.pairs, everything=True)
    platform = target_platform(arguments)
    asked = parse_needs(project.settings.with_requirements, "--with", platform)
    on_the_host = dict.fromkeys({TORCH, TRITON} - {need.name for need in asked}, "")
    with open_resolver(source_options(arguments), project, platform, on_the_host) as resolver:
        wheels = list(own_needs(resolver))
        candidates = candidates_for(arguments.pairs, resolver)
        for candidate in candidates:
            wheels += candidate.wheels
            for probe in project.settings.probes:
                extended = with_recorded_compilers(project.root, candidate, probe.calls)
                needing = with_recorded_wheels(resolver, project.root, extended, probe)
                extended = with_probe(resolver, extended, needing)
                extended = with_plain_dependencies(resolver, project.root, extended, probe, {})
                wheels += with_own_dependencies(resolver, extended, probe, project, {}).wheels
        if arguments.torch:
            wheels += resolver.base_wheels(gpu=arguments.torch == "cuda")
        files = export(resolver.download(dict.fromkeys(wheels)), arguments.output)
    describe = _as_json if arguments.format == "json" else _as_text
    print(describe(arguments.output, platform, candidates, files))
    return 0


def _as_json(
    folder: Path, platform: Platform, candidates: Sequence[Candidate], files: Sequence[Path]
) -> str:
    document = {
        "folder": str(folder),
        "python": platform.python,
        "platform": platform.machine,
        "candidates": [{"packages": each.pins.packages, "cuda": each.cuda} for each in candidates],
        "wheels": [file.name for file in files],
    }
    return json.dumps(document, indent=2)


def _as_text(
    folder: Path, platform: Platform, candidates: Sequence[Candidate], files: Sequence[Path]
) -> str:
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    quoted, first = shlex.quote(str(folder)), candidates[0]
    lines = [
        f"Exported {counted(len(files), 'wheel')} ({megabytes:,.0f} MB) to {folder},"
        f" for Python {platform.python} on {platform.machine}:",
        *dict.fromkeys(f"  {each.pins} ({each.cuda})" for each in candidates),
        "On the other host:",
        f"  pip install --no-index --find-links {quoted} pinsync",
        f"  pinsync verify --offline --find-links {quoted}"
        f" --pair {first.pins.argument} --cuda {first.cuda}",
    ]
    return printable("\n".join(lines))
