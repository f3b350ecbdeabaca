"""`pinsync compare`"""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache

from pinsync.cli import options
from pinsync.cli.proving import open_prover
from pinsync.compare.disassembly import Disassembler, Listing
from pinsync.compare.missing import complete
from pinsync.compare.side import Scope
from pinsync.compare.sides import Subject, of_change, of_pairs
from pinsync.gate.base import project_at
from pinsync.gate.stacks import StackChange, survey_since
from pinsync.model.errors import InputError
from pinsync.report import page
from pinsync.report.comparison import COMMENT, WHOLE, subject_parts
from pinsync.report.comparison_json import subject_fields
from pinsync.report.comparison_words import title
from pinsync.report.findings import wants_colour
from pinsync.repository.project import Project
from pinsync.rules.survey import Survey
from pinsync.system.cache import cache_root


def add_arguments(parser: ArgumentParser) -> None:
    options.add_path(parser)
    options.add_format(parser, "full", "markdown", "json", "html")
    parser.add_argument("--base", metavar="REV", help="compare this revision's stacks with today's")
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
    subject = _subject(arguments, project)
    disassembler = Disassembler(cache_root(arguments.cache_dir)) if arguments.disassembly else None
    if not arguments.no_compile:
        _complete(arguments, project, subject, disassembler)
    listings = [disassembler.listings(c.entries()) for c in subject.comparisons if disassembler]
    # The page declares UTF-8, whatever the locale says.
    sys.stdout.buffer.write(_render(subject, listings, arguments.format).encode())
    return _exit_code(subject, listings)


def _subject(arguments: Namespace, project: Project) -> Subject:
    scope = Scope(project, arguments.probes)
    if arguments.base:
        survey = survey_since(project_at(project, arguments.base), project)
        return of_change(survey, scope, StackChange(survey).moves())
    *before, after = arguments.pairs
    return of_pairs(Survey(project), scope, before[0] if before else None, after)


def _complete(
    arguments: Namespace, project: Project, subject: Subject, disassembler: Disassembler | None
) -> None:
    with ExitStack() as opened:
        # Where the evidence has it all, no index is asked and nothing is installed.
        prover = cache(lambda: opened.enter_context(open_prover(arguments, project)))
        for comparison in subject.comparisons:
            for side in comparison if arguments.fresh else ():
                side.forget()
            complete(comparison, prover, disassembler.cubins if disassembler else None)


def _render(subject: Subject, listings: Sequence[Sequence[Listing]], format: str) -> str:
    if format == "json":
        return json.dumps(subject_fields(subject, listings), indent=2) + "\n"
    if format == "markdown":
        return page.as_markdown(subject_parts(subject, COMMENT, listings))
    parts = subject_parts(subject, WHOLE, listings)
    if format == "html":
        return page.as_html(parts, "; ".join(map(title, subject.comparisons)) or "pinsync compare")
    return page.as_text(parts, colour=wants_colour(sys.stdout))


def _exit_code(subject: Subject, listings: Sequence[Sequence[Listing]]) -> int:
    """A regression stands whatever else went wrong."""
    entries = [each.entries() for each in subject.comparisons]
    if any(each.is_setback for group in entries for each in group):
        return 1
    is_blind = any(all(each.change == "unknown" for each in group) for group in entries)
    is_blind |= bool(subject.omissions and not subject.comparisons)
    is_undecided = any("inconclusive" in each.verdicts for group in entries for each in group)
    is_unshown = any(each.problem for group in listings for each in group)
    return 2 if is_blind or is_undecided or is_unshown else 0
