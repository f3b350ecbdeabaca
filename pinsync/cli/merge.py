"""`pinsync merge`"""

import json
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from pinsync.cli import options
from pinsync.evidence.lookup import read_records
from pinsync.evidence.merge import Disagreement, disagreements, merge
from pinsync.evidence.model import Record
from pinsync.evidence.staleness import without_outdated
from pinsync.evidence.store import rewrite
from pinsync.model.errors import InputError
from pinsync.model.probes import ProjectProbe
from pinsync.model.settings import Settings
from pinsync.model.text import counted, one_line
from pinsync.repository.settings.load import load_settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="evidence files")
    parser.add_argument(
        "--output",
        type=Path,
        default=Path(Settings().evidence),
        metavar="FILE",
        help="what it holds already is kept (default: %(default)s)",
    )
    options.add_format(parser, "full", "json")


def run(arguments: Namespace) -> int:
    records: list[Record] = []
    for file in arguments.files:
        if not file.exists():
            raise InputError("there is no such evidence file", str(file))
        records += read_records(file)
    probes: tuple[ProjectProbe, ...] = ()
    # In the middle of a git merge, the settings may hold a conflict of their own.
    with suppress(InputError):
        probes = load_settings(Path.cwd()).probes

    def join(existing: list[Record]) -> list[Record]:
        records[:] = without_outdated([*records, *existing], Path(), probes)
        return merge(records)

    rewrite(arguments.output, join)
    count, disputes = len(merge(records)), disagreements(records)
    if arguments.format == "json":
        document = {"records": count, "disagreements": [_fields(each) for each in disputes]}
        print(json.dumps(document, indent=2))
    else:
        for dispute in disputes:
            _print(dispute)
        summary = f"{counted(count, 'record')}, {counted(len(disputes), 'disagreement')}"
        print(one_line(f"{arguments.output}: {summary}"))
    return 1 if disputes else 0


def _fields(dispute: Disagreement) -> dict[str, object]:
    shared = dispute.sides[0][0]
    sides = [
        {"python": where.python, "torch": where.torch, "gpu": where.gpu or None}
        | {"verdict": result.verdict, "stage": result.stage, "error": result.error}
        for where, result in dispute.sides
    ]
    probe, _, case = dispute.case.partition("/")
    place = {"target": shared.target, "cuda": shared.cuda, "packages": shared.versions}
    return {"probe": probe, "case": case, **place, "sides": sides}


def _print(dispute: Disagreement) -> None:
    shared = dispute.sides[0][0]
    print(
        one_line(f"disagreement: {dispute.case} on {shared.target}, {shared.core} ({shared.cuda})")
    )
    for where, result in dispute.sides:
        host = f"Python {where.python}, torch {where.torch}, {where.gpu or 'no GPU'}"
        print(one_line(f"  {result.verdict} with {host}: {result.error or ''}".removesuffix(": ")))
