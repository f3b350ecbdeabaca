"""`pinsync bisect`"""

import json
import sys
from argparse import ArgumentParser, Namespace

from pinsync.bisect.commands import reproducing
from pinsync.bisect.run import bisect
from pinsync.bisect.stacks import ends
from pinsync.cli import options
from pinsync.cli.proving import open_prover
from pinsync.model.errors import InputError
from pinsync.model.pins import Pins
from pinsync.report import page
from pinsync.report.bisection import bisection_fields, bisection_parts
from pinsync.report.findings import wants_colour


def add_arguments(parser: ArgumentParser) -> None:
    options.add_path(parser)
    options.add_format(parser, "full", "markdown", "json")
    for flag, summary in (
        ("--good", "DSL,QUACK or NAME==VERSION,... that passes"),
        ("--bad", "the same, that fails"),
    ):
        parser.add_argument(flag, required=True, type=Pins.parse, metavar="PINS", help=summary)
    options.add_targets(parser)
    options.add_flavours(parser)
    options.add_sources(parser)
    options.add_proving(parser)
    parser.set_defaults(evidence=None)


def run(arguments: Namespace) -> int:
    good, bad = arguments.good, arguments.bad
    if good == bad:
        raise InputError("--good and --bad are the same pair")
    project = options.load_project(arguments, need_manifests=False, everything=True)
    with open_prover(arguments, project, rehearse=lambda each: ends(each, good, bad)) as prover:
        bisection = bisect(prover, good, bad)
    commands = reproducing(bisection, arguments.with_requirements)
    parts = bisection_parts(bisection, project.knowledge.members, commands)
    if arguments.format == "json":
        sys.stdout.write(json.dumps(bisection_fields(bisection, commands), indent=2) + "\n")
    elif arguments.format == "markdown":
        sys.stdout.write(page.as_markdown(parts))
    else:
        sys.stdout.write(page.as_text(parts, colour=wants_colour(sys.stdout)))
    return 0 if bisection.turn.package else 2
