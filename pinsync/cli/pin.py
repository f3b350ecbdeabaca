"""`pinsync pin`: move every copy of both pins, or none."""

import argparse
import sys

from pinsync.cli import options
from pinsync.cli.options import load_project
from pinsync.edits.pin import apply, reread
from pinsync.model.pins import Pins
from pinsync.model.text import one_line
from pinsync.report.edits import edit_fields, edit_text
from pinsync.report.findings import json_document, wants_colour
from pinsync.report.terminal import block
from pinsync.rules.run import check


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pair", type=Pins.parse, metavar="DSL,QUACK", help="such as 4.6.2,0.6.4")
    options.add_path(parser)
    parser.add_argument(
        "--force",
        action="store_true",
        help="write a forbidden or known-bad pair, and pass over pins that cannot be edited",
    )
    parser.add_argument(
        "--constraints",
        action="store_true",
        help="also start constraints/pins.txt, for pip -c and uv -c; later runs keep it fresh",
    )
    options.add_format(parser, "full", "json")
    options.add_selection(parser)


def run(arguments: argparse.Namespace) -> int:
    project = load_project(arguments)
    edit = apply(project, arguments.pair, force=arguments.force, constraints=arguments.constraints)
    findings = edit.objections or check(reread(project))
    if arguments.format == "json":
        sys.stdout.write(json_document(findings, edit_fields(edit)))
    elif edit.objections:
        for objection in findings:
            print(block(objection, wants_colour(sys.stdout)), end="\n\n")
        print(f"No file was changed. To pin {arguments.pair} all the same, add --force.")
    else:
        print(edit_text(edit), "\nLeft to do:\n" if findings else "", sep="", end="")
        for finding in findings:
            place = f"{finding.location}: " if finding.location else ""
            print(f"- {one_line(place + finding.message)}\n  {one_line(finding.remedy)}")
    return 1 if edit.objections else 0
