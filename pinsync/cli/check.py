"""`pinsync check`. It runs on every commit, so each option imports what it needs by itself."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any, get_args

from pinsync.cli import options
from pinsync.cli.options import load_project
from pinsync.edits.journal import refuse_unfinished_edit
from pinsync.model.errors import InputError, ResolutionError
from pinsync.model.findings import Finding
from pinsync.model.settings import Level
from pinsync.model.text import markdown_block, masked, printable
from pinsync.report.coverage import coverage, coverage_fields
from pinsync.report.findings import FORMATS, json_document, render, wants_colour
from pinsync.repository.project import Project
from pinsync.rules.run import check, findings_of
from pinsync.rules.survey import Survey


class _Extras:
    """What is reported beside the findings."""

    def __init__(self) -> None:
        self.fields: dict[str, Any] = {}
        self.edits = ""
        self.comparison = ""
        self.results = ""
        self.exit_code = 0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_path(parser)
    repair = parser.add_mutually_exclusive_group()
    repair.add_argument("--fix", action="store_true", help="bring the pins into step, then check")
    repair.add_argument("--diff", action="store_true", help="print what --fix would change")
    parser.add_argument("--strict", action="store_true", help="exit with 1 on warnings too")
    parser.add_argument("--base", metavar="REV", help="also judge what changed since this revision")
    parser.add_argument(
        "--require", choices=get_args(Level), help="make it an error to lack this evidence"
    )
    parser.add_argument(
        "--verify", action="store_true", help="also prove the pair, as `pinsync verify` does"
    )
    options.add_format(parser, *FORMATS)
    options.add_selection(parser)
    options.add_machines(parser)
    options.add_sources(parser)
    options.add_proving(parser)


def run(arguments: argparse.Namespace) -> int:
    _refuse_idle_options(arguments)
    project = _with_required_level(load_project(arguments), arguments)
    base = None
    if arguments.base is not None:
        from pinsync.gate.base import project_at

        # First, so that a wrong revision costs no edit and no verification.
        base = project_at(project, arguments.base)
    extras = _Extras()
    if arguments.fix:
        project = _fix(project, extras)
    refuse_unfinished_edit(project.root)
    if arguments.verify:
        project = _verify(project, arguments, extras)
    elif base and not arguments.evidence:
        from pinsync.gate.base import with_shared_evidence

        project = with_shared_evidence(project)
    if base is None:
        survey = Survey(project)
        findings = findings_of(survey)
    else:
        from pinsync.gate.bumps import check_against
        from pinsync.gate.stacks import survey_since

        survey = survey_since(base, project)
        findings = check_against(survey)
        if arguments.format == "markdown":
            extras.comparison = _comparison(survey, base)
    if arguments.diff:
        _print_diff(project, findings, arguments.format, extras)
    else:
        _print_report(survey, findings, arguments.format, extras)
    fails = any(arguments.strict or finding.severity == "error" for finding in findings)
    return max(int(fails), extras.exit_code)


def _refuse_idle_options(arguments: argparse.Namespace) -> None:
    if arguments.diff and arguments.verify:
        raise InputError("--diff writes nothing, and --verify records evidence; choose one")
    if arguments.probes and not arguments.verify:
        raise InputError("--probe selects what --verify runs; add --verify")


def _with_required_level(project: Project, arguments: argparse.Namespace) -> Project:
    """`--require` raises what the settings require, and never lowers it."""
    settings = project.settings
    require = {t: level for t, level in settings.require.items() if t in settings.targets}
    for target in settings.targets if arguments.require else ():
        if require.get(target) != "ran":
            require[target] = arguments.require
    return project._replace(settings=settings._replace(require=require))


def _fix(project: Project, extras: _Extras) -> Project:
    from pinsync.edits.pin import apply, reread
    from pinsync.report.edits import edit_fields, edit_text

    edit = apply(project)
    extras.fields |= edit_fields(edit)
    extras.edits = edit_text(edit) if edit.changes else ""
    return reread(project)


def _verify(project: Project, arguments: argparse.Namespace, extras: _Extras) -> Project:
    from pinsync.cli.verify import verify_project
    from pinsync.edits.pin import reread
    from pinsync.gate.verified import Excuses
    from pinsync.report import results

    excuses = Excuses(project)
    extras.fields["results"] = []
    try:
        whole = reread(project, everything=True)
        verification = verify_project(arguments, whole, excused=excuses.cover)
    except ResolutionError as error:
        # A pair that cannot be installed is the pins' fault, and the findings say where.
        if all(finding.rule != "forbidden-pair" for finding in check(project)):
            raise
        print(f"pinsync: nothing to verify: {printable(str(error))}", file=sys.stderr)
        extras.exit_code = 1
        return project
    extras.fields |= results.verification_fields(verification)
    extras.results = results.render(
        verification, "markdown" if arguments.format == "markdown" else "full"
    )
    extras.results += excuses.remark(verification)
    extras.exit_code = excuses.exit_code(verification)
    return reread(project)


def _comparison(survey: Survey, base: Project) -> str:
    """What `pinsync compare --base` shows, as far as the evidence goes."""
    from pinsync.compare.side import Scope
    from pinsync.compare.sides import of_change
    from pinsync.gate.stacks import StackChange, survey_since
    from pinsync.report.comparison import COMMENT, subject_parts
    from pinsync.report.page import as_markdown

    # The base's stacks are weighed with today's evidence, which --verify may have added to.
    survey = survey_since(survey.project._replace(repository=base.repository), survey.project)
    subject = of_change(survey, Scope(survey.project), StackChange(survey).moves())
    return as_markdown(subject_parts(subject, COMMENT))


def _print_report(
    survey: Survey, findings: Sequence[Finding], format: str, extras: _Extras
) -> None:
    if format == "json":
        sys.stdout.write(json_document(findings, coverage_fields(survey) | extras.fields))
        return
    covered = coverage(survey, format)
    report = render(findings, format, root=survey.project.root, colour=wants_colour(sys.stdout))
    if format == "sarif":
        sys.stderr.write(extras.edits + extras.results + covered)
        parts = [report]
    elif format == "markdown":
        edits = extras.edits and f"{markdown_block(extras.edits.rstrip())}\n"
        parts = [report, edits, extras.comparison, extras.results, covered]
    else:
        parts = (
            [extras.edits, report, extras.results, covered]
            if extras.results
            else [extras.edits, report + covered]
        )
    sys.stdout.write("\n".join(filter(None, parts)))


def _print_diff(
    project: Project, findings: Sequence[Finding], format: str, extras: _Extras
) -> None:
    from pinsync.edits.diff import unified_diff
    from pinsync.edits.pin import plan
    from pinsync.report.edits import edit_fields

    edit = plan(Survey(project))
    diff = unified_diff(edit.changes)
    extras.exit_code = int(bool(diff))
    if format == "json":
        sys.stdout.write(json_document(findings, edit_fields(edit) | {"diff": masked(diff)}))
        return
    if sys.stdout.isatty():
        sys.stdout.write(printable(masked(diff).replace("\r\n", "\n").expandtabs()))
    else:
        sys.stdout.buffer.write(diff.encode(errors="surrogateescape"))
    sys.stdout.flush()
    # The patch has stdout to itself.
    sys.stderr.write(render(findings, "concise" if format == "full" else format, root=project.root))
