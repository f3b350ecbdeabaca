"""`pinsync kernels`: every kernel of a repository, and what proves it."""

import argparse
import json
import sys
from collections.abc import Iterator

from pinsync.cli import options
from pinsync.model.errors import InputError
from pinsync.report.findings import finding_fields, wants_colour
from pinsync.report.kernels import kernel_fields, kernel_table
from pinsync.report.terminal import block
from pinsync.rules.analysis import Analysis
from pinsync.rules.kernels import Entry, inventory, own_inventory, root_stacks
from pinsync.rules.name_findings import unread_code


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_path(parser)
    parser.add_argument(
        "--wheels", action="store_true", help="also list the kernels in the stack's wheels"
    )
    options.add_format(parser, "full", "json")
    options.add_selection(parser)
    options.add_sources(parser)


def run(arguments: argparse.Namespace) -> int:
    analysis = Analysis(options.load_project(arguments, need_manifests=False))
    entries = [
        *own_inventory(analysis),
        *(_in_wheels(arguments, analysis) if arguments.wheels else ()),
    ]
    unread = list(unread_code(analysis.project.code, thorough=True))
    if arguments.format == "json":
        kernels, findings = list(map(kernel_fields, entries)), list(map(finding_fields, unread))
        print(json.dumps({"kernels": kernels, "findings": findings}, indent=2))
        return 0
    for finding in unread:
        print(block(finding, wants_colour(sys.stdout)), end="\n\n")
    sys.stdout.write(kernel_table(entries))
    return 0


def _in_wheels(arguments: argparse.Namespace, analysis: Analysis) -> Iterator[Entry]:
    from packaging.specifiers import SpecifierSet

    from pinsync.cli.platform import platform_here
    from pinsync.repository.code.wheel import python_files, wheel_kernels
    from pinsync.solve.resolver import open_resolver

    stacks = [each.stack for each in root_stacks(analysis) if each.stack.packages]
    if not stacks:
        raise InputError("--wheels needs a stack, and `pinsync check` finds none here")
    sources, platform = options.source_options(arguments), platform_here(arguments)
    with open_resolver(sources, analysis.project, platform, {}) as resolver:
        for name, version in stacks[0].packages.items():
            exactly = [SpecifierSet(f"=={version}")]
            releases = resolver.catalog.matching(name, exactly, to_install=True)
            if not releases or not (wheel := releases[0].wheel):
                raise InputError(f"no wheel of {name} {version} is to be had for this machine")
            (path,) = resolver.download([wheel])
            yield from inventory(analysis, wheel_kernels(python_files(path)), name)
