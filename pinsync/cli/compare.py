"""`pinsync compare`"""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

from pinsync.cli import options
from pinsync.cli.proving import open_prover
from pinsync.compare.comparison import Comparison
from pinsync.compare.disassembly import Disassembler, Listing
from pinsync.compare.missing import complete
from pinsync.compare.side import Scope
from pinsync.compare.sides import Subject, of_pairs
from pinsync.gate.base import open_base
from pinsync.gate.change import Change
from pinsync.gate.rehearsals import Rehearsals
from pinsync.gate.stacks import StackChange
from pinsync.model.errors import InputError
from pinsync.model.verdicts import exit_code
from pinsync.report import page
from pinsync.report.comparison import COMMENT, WHOLE, subject_parts
from pinsync.report.comparison_json import subject_fields
from pinsync.report.comparison_words import title
from pinsync.report.findings import wants_colour
from pinsync.repository.project import Project
from pinsync.rules.analysis import Analysis
from pinsync.system.cache import cache_root


def add_arguments(parser: ArgumentParser) -> None:
    options.add_path(parser)
    options.add_format(parser, "full", "markdown", "json", "html")
    parser.add_argument(
        "--base", metavar="REV", help="compare this revision's stacks and kernels with today's"
    )
    options.add_pairs(parser)
    parser.add_argument(
        "--disassembly", action="store_true", help="show how each changed kernel's code differs"
    )
    parser.add_argument(
        "--no-compile", action="store_true", help="go by the evidence alone, and install nothing"
    )
    options.add_selection(parser)
    options.add_sources(parser)
    options.add_proving(parser)


def run(arguments: Namespace) -> int:
    if bool(arguments.base) == bool(arguments.pairs) or len(arguments.pairs) > 2:
        raise InputError("give --base REV, or --pair twice, or once to compare with the repository")
    if arguments.fresh and arguments.no_compile:
        raise InputError("--fresh compiles everything, and --no-compile nothing; choose one")
    is_bare = len(arguments.pairs) == 2
    project = options.load_project(arguments, need_manifests=not is_bare, everything=True)
    disassembler = Disassembler(cache_root(arguments.cache_dir)) if arguments.disassembly else None
    cubins = disassembler.cubins if disassembler else None
    with ExitStack() as opened:
        compare = _of_change if arguments.base else _of_pairs
        subject = compare(arguments, project, cubins, opened)
    listings = [disassembler.listings(c.entries()) for c in subject.comparisons if disassembler]
    # The page declares UTF-8, whatever the locale says.
    sys.stdout.buffer.write(_render(subject, listings, arguments.format).encode())
    return _exit_code(subject, listings, is_change=bool(arguments.base))


def _of_change(
    arguments: Namespace, project: Project, cubins: Path | None, opened: ExitStack
) -> Subject:
    read_settings = partial(options.settings_of, arguments)
    base = opened.enter_context(open_base(project, arguments.base, read_settings))
    if base is None:
        return Subject([], [])
    change = Change(StackChange(project, base), base, arguments.probes)
    rehearsals = Rehearsals(change, lambda each: opened.enter_context(open_prover(arguments, each)))
    for comparison in _to_complete(arguments, change.subject):
        rehearsals.complete(comparison, cubins)
    return change.subject


def _of_pairs(
    arguments: Namespace, project: Project, cubins: Path | None, opened: ExitStack
) -> Subject:
    *before, after = arguments.pairs
    scope = Scope(project, arguments.probes)
    subject = of_pairs(Analysis(project), scope, before[0] if before else None, after)
    # Where the evidence has it all, no index is asked and nothing is installed.
    prover = cache(lambda: opened.enter_context(open_prover(arguments, project)))
    for comparison in _to_complete(arguments, subject):
        complete(comparison, prover, cubins)
    return subject


def _to_complete(arguments: Namespace, subject: Subject) -> list[Comparison]:
    for comparison in subject.comparisons if arguments.fresh else ():
        for side in comparison:
            side.forget()
    return [] if arguments.no_compile else subject.comparisons


def _render(subject: Subject, listings: Sequence[Sequence[Listing]], format: str) -> str:
    if format == "json":
        return json.dumps(subject_fields(subject, listings), indent=2) + "\n"
    if format == "markdown":
        return page.as_markdown(subject_parts(subject, COMMENT, listings))
    parts = subject_parts(subject, WHOLE, listings)
    if format == "html":
        return page.as_html(parts, "; ".join(map(title, subject.comparisons)) or "pinsync compare")
    has_title = isinstance(parts[0], page.Heading)
    return page.as_text(parts, colour=wants_colour(sys.stdout), indent="  " * has_title)


def _exit_code(subject: Subject, listings: Sequence[Sequence[Listing]], *, is_change: bool) -> int:
    has_setback = False
    is_undecided = bool(subject.omissions and not subject.comparisons)
    for comparison in subject.comparisons:
        entries = comparison.entries()
        has_setback |= any(each.is_setback for each in entries)
        is_undecided |= all(each.change == "unknown" for each in entries)
        # Of a change, only a gap that it has brought is held against it.
        doubts = [each for each in entries if not (is_change and comparison.has_old_gap(each))]
        is_undecided |= any("inconclusive" in each.verdicts for each in doubts)
    is_undecided |= any(each.problem for group in listings for each in group)
    return exit_code(has_failed=has_setback, is_undecided=is_undecided)
