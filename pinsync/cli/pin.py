"""`pinsync pin`: move every copy of some pins, or none."""

import argparse
import re
import sys
from pathlib import Path

from pinsync.cli import options
from pinsync.cli.options import load_project
from pinsync.edits.pin import apply, reread
from pinsync.model.pins import Pins
from pinsync.model.text import one_line
from pinsync.report.coverage import unjudged
from pinsync.report.edits import edit_fields, edit_text
from pinsync.report.findings import json_document, wants_colour
from pinsync.report.terminal import block
from pinsync.rules.analysis import Analysis
from pinsync.rules.run import findings_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words",
        nargs="+",
        metavar="PINS",
        help="a pair such as 4.6.2,0.6.4, the DSL alone, or NAME==VERSION for any members",
    )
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


def _take_pins(arguments: argparse.Namespace) -> Pins:
    """The list takes the repository's path too, which is told from a pin by how it is spelled."""
    *words, last = arguments.words
    is_pin = "==" in last or re.fullmatch(r"none|\d+\.\d[\w.,+]*", last)
    if words and (not is_pin or Path(last).is_dir()):
        arguments.path = Path(last)
        return Pins.parse(",".join(word.strip(",") for word in words))
    return Pins.parse(",".join(word.strip(",") for word in arguments.words))


def run(arguments: argparse.Namespace) -> int:
    pins = _take_pins(arguments)
    project = load_project(arguments)
    edit = apply(project, pins, force=arguments.force, constraints=arguments.constraints)
    analysis = Analysis(reread(project))
    findings, gaps = edit.objections or findings_of(analysis), unjudged(analysis)
    if arguments.format == "json":
        sys.stdout.write(json_document(findings, edit_fields(edit) | {"unjudged": gaps}))
    elif edit.objections:
        for objection in findings:
            print(block(objection, wants_colour(sys.stdout)), end="\n\n")
        print(f"No file was changed. To pin {pins} all the same, add --force.")
    else:
        print(edit_text(edit), "\nLeft to do:\n" if findings else "", sep="", end="")
        for finding in findings:
            place = f"{finding.location}: " if finding.location else ""
            print(f"- {one_line(place + finding.message)}\n  {one_line(finding.remedy)}")
        for gap in gaps:
            print(f"Not judged: {one_line(gap)}")
    return 1 if edit.objections else 0
