"""`pinsync matrix`: pairs by targets, from the evidence."""

import argparse
import sys

from pinsync.cli import options
from pinsync.evidence.lookup import Evidence, read_records
from pinsync.evidence.model import Record
from pinsync.evidence.staleness import current
from pinsync.judge.matrix import Matrix, build_matrix
from pinsync.model.errors import InputError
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
    records = [
        record
        for pair in arguments.pairs or evidence.cores()
        for record in evidence.records(pair)
        if not arguments.cuda or record.conditions.cuda in arguments.cuda
    ]
    probes = {probe.name: probe for probe in settings.probes}

    def today(record: Record) -> Record:
        probe = probes.get(record.conditions.suite)
        return current(record, root, probe) if probe else record

    return build_matrix(records, list(dict.fromkeys(arguments.targets or settings.targets)), today)
