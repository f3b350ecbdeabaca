"""`pinsync matrix`: pairs by targets, from the evidence."""

import argparse
import sys

from pinsync.cli import options
from pinsync.evidence.lookup import Evidence, read_records
from pinsync.evidence.model import Record
from pinsync.evidence.staleness import current
from pinsync.judge.matrix import Matrix, build_matrix
from pinsync.knowledge.shipped import Knowledge
from pinsync.model.errors import InputError
from pinsync.model.pins import Pins
from pinsync.report.findings import wants_colour
from pinsync.report.matrix import as_json, as_markdown, as_text
from pinsync.report.matrix_html import as_html
from pinsync.repository.settings.load import load_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_path(parser)
    options.add_format(parser, "full", "markdown", "json", "html")
    options.add_pairs(parser)
    options.add_selection(parser)


def run(arguments: argparse.Namespace) -> int:
    matrix = _load(arguments)
    if arguments.format == "full":
        output = as_text(matrix, colour=wants_colour(sys.stdout))
    else:
        render = {"markdown": as_markdown, "json": as_json, "html": as_html}[arguments.format]
        output = render(matrix)
    # The page declares UTF-8, whatever the locale says.
    sys.stdout.buffer.write(output.encode())
    return 0


def _load(arguments: argparse.Namespace) -> Matrix:
    """Manifests are not read: one that is malformed has no bearing on the evidence."""
    root = arguments.path
    if not root.is_dir():
        raise InputError("there is no such folder", str(root))
    if arguments.evidence and not arguments.evidence.is_file():
        raise InputError("there is no such evidence file", str(arguments.evidence))
    settings = load_settings(root)
    evidence = Evidence(read_records(arguments.evidence or root / settings.evidence))
    records: list[Record] = []
    for core in evidence.cores():
        if not arguments.pairs or any(_may_meet(core, pins) for pins in arguments.pairs):
            records += (each for each in evidence.records(core) if _is_asked_for(each, arguments))
    probes = {probe.name: probe for probe in settings.probes}

    def today(record: Record) -> Record:
        probe = probes.get(record.conditions.suite)
        return current(record, root, probe) if probe else record

    targets = list(dict.fromkeys(arguments.targets or settings.targets))
    return build_matrix(records, targets, today, Knowledge(settings.groups, settings.members))


def _may_meet(core: Pins, pins: Pins) -> bool:
    """Spares opening the files of other cores."""
    asked = dict(pins.items)
    return all(asked.get(name, version) == version for name, version in core.items)


def _is_asked_for(record: Record, arguments: argparse.Namespace) -> bool:
    conditions = record.conditions
    if arguments.cuda and conditions.cuda not in arguments.cuda:
        return False
    return not arguments.pairs or any(p.are_met_by(conditions.versions) for p in arguments.pairs)
