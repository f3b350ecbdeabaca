"""`pinsync prune`"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pinsync.cli import options
from pinsync.evidence.lookup import read_records
from pinsync.evidence.model import Record
from pinsync.evidence.store import rewrite
from pinsync.judge.obsolete import is_obsolete
from pinsync.model.errors import InputError
from pinsync.model.text import counted, one_line
from pinsync.rules.analysis import Analysis
from pinsync.system.paths import is_inside


def add_arguments(parser: ArgumentParser) -> None:
    options.add_path(parser)
    parser.add_argument("--dry-run", action="store_true", help="only say what would go")
    options.add_format(parser, "full", "json")
    parser.add_argument("--evidence", type=Path, metavar="FILE", help="another evidence file")


def run(arguments: Namespace) -> int:
    project = options.load_project(arguments)
    shown_as = str(arguments.evidence or project.settings.evidence)
    if not (arguments.evidence or is_inside(project.root, project.settings.evidence)):
        raise InputError("a link leads out of the repository", shown_as)
    assessed = Analysis(project).assessed
    if not assessed.stacks or any(each.clash for each in assessed.installs):
        raise InputError("it is not known what this repository installs; see `pinsync check`")
    assessments = [each.assessment for each in assessed.stacks]
    probes = [probe.name for probe in project.settings.probes]

    records = read_records(project.evidence_path, shown_as)
    removed = [record for record in records if is_obsolete(record, assessments, probes)]
    if removed and not arguments.dry_run:
        gone = {record.conditions for record in removed}
        rewrite(project.evidence_path, lambda now: [r for r in now if r.conditions not in gone])

    kept = len(records) - len(removed)
    if arguments.format == "json":
        print(json.dumps({"kept": kept, "removed": list(map(_fields, removed))}, indent=2))
        return 0
    for line in dict.fromkeys(map(_line, removed)):
        print(one_line(line))
    verb = "would remove" if arguments.dry_run else "removed"
    print(one_line(f"{shown_as}: {verb} {counted(len(removed), 'record')}, and kept {kept}"))
    return 0


def _fields(record: Record) -> dict[str, object]:
    where = record.conditions
    return {
        "suite": where.suite,
        "target": where.target,
        "packages": where.versions,
        "cuda": where.cuda,
    }


def _line(record: Record) -> str:
    return f"  {record.conditions.core} ({record.conditions.cuda}): {record.conditions.suite}"
