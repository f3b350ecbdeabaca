"""`pinsync check`. It runs on every commit, so each option imports what it needs by itself."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from pinsync.cli import options
from pinsync.cli.online import add_online, resolving
from pinsync.cli.options import load_project
from pinsync.edits.journal import refuse_unfinished_edit
from pinsync.model.errors import InputError
from pinsync.model.findings import Finding
from pinsync.model.settings import Level, Settings
from pinsync.model.text import masked, printable
from pinsync.report.check import Extras, check_report
from pinsync.report.findings import FORMATS, json_document, render, wants_colour
from pinsync.repository.project import Project
from pinsync.rules.analysis import Analysis
from pinsync.rules.run import findings_of

if TYPE_CHECKING:
    from pinsync.gate.base import Base


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_path(parser)
    repair = parser.add_mutually_exclusive_group()
    repair.add_argument("--fix", action="store_true", help="bring the pins into step, then check")
    repair.add_argument("--diff", action="store_true", help="print what --fix would change")
    parser.add_argument("--strict", action="store_true", help="exit with 1 on warnings too")
    add_online(parser)
    parser.add_argument("--base", metavar="REV", help="also judge what changed since this revision")
    parser.add_argument(
        "--only-new", action="store_true", help="with --base: count only what the change brought"
    )
    parser.add_argument(
        "--require", choices=get_args(Level), help="make it an error to lack this evidence"
    )
    parser.add_argument(
        "--verify",
        action="store_true",
        help="also prove the stack, as `pinsync verify` does; with --base, what the change reaches",
    )
    parser.add_argument(
        "--summary", type=Path, metavar="FILE", help="also append the Markdown report to this file"
    )
    options.add_format(parser, *FORMATS)
    options.add_selection(parser)
    options.add_machines(parser)
    options.add_sources(parser)
    options.add_proving(parser)


def run(arguments: argparse.Namespace) -> int:
    _refuse_idle_options(arguments)
    with resolving(arguments):
        return _run(arguments)


def _run(arguments: argparse.Namespace) -> int:
    project = load_project(arguments)
    _refuse_damaged_recordings(project)
    project = project._replace(settings=_with_required_level(project.settings, arguments))
    if arguments.base is None:
        return _check(arguments, project, None)
    from pinsync.gate.base import open_base

    def read_settings(folder: Path) -> Settings:
        return _with_required_level(options.settings_of(arguments, folder), arguments)

    # First, so that a wrong revision costs no edit and no verification.
    with open_base(project, arguments.base, read_settings) as base:
        return _check(arguments, project, base)


def _refuse_damaged_recordings(project: Project) -> None:
    """One would otherwise pass for a probe that has only to be verified."""
    for probe in project.settings.probes:
        if probe.calls:
            from pinsync.calls import file

            file.read(project.root, probe.calls)


def _check(arguments: argparse.Namespace, project: Project, base: "Base | None") -> int:
    extras = Extras()
    extras.verbose = arguments.verbose
    if arguments.fix:
        project = _fix(project, extras)
    refuse_unfinished_edit(project.root)
    if base:
        from pinsync.cli.gate import judge_change

        extras.only_new = arguments.only_new
        analysis, findings = judge_change(arguments, project, base, extras)
    else:
        analysis = Analysis(_verify(project, arguments, extras) if arguments.verify else project)
        findings = findings_of(analysis)
    if arguments.diff:
        _print_diff(project, findings, arguments.format, extras)
    else:
        out, err = check_report(
            analysis, findings, arguments.format, extras, wants_colour(sys.stdout)
        )
        sys.stderr.write(err)
        sys.stdout.write(out)
    if arguments.summary:
        _append_summary(arguments.summary, analysis, findings, extras)
    counted = [each for each in findings if each.is_new or not extras.only_new]
    fails = any(arguments.strict or finding.severity == "error" for finding in counted)
    return max(int(fails), extras.exit_code)


def _refuse_idle_options(arguments: argparse.Namespace) -> None:
    if arguments.diff and arguments.verify:
        raise InputError("--diff writes nothing, and --verify records evidence; choose one")
    if arguments.only_new and arguments.base is None:
        raise InputError("--only-new needs a revision to compare with; add --base")
    if arguments.probes and not arguments.verify:
        raise InputError("--probe selects what --verify runs; add --verify")


def _with_required_level(settings: Settings, arguments: argparse.Namespace) -> Settings:
    """`--require` raises what the settings require, and never lowers it."""
    require = {t: level for t, level in settings.require.items() if t in settings.targets}
    for target in settings.targets if arguments.require else ():
        if require.get(target) != "ran":
            require[target] = arguments.require
    return settings._replace(require=require)


def _fix(project: Project, extras: Extras) -> Project:
    from pinsync.edits.pin import apply, reread
    from pinsync.report.edits import edit_fields, edit_text

    edit = apply(project)
    extras.fields |= edit_fields(edit)
    extras.edits = edit_text(edit) if edit.changes else ""
    return reread(project)


def _verify(project: Project, arguments: argparse.Namespace, extras: Extras) -> Project:
    from pinsync.cli.check_verify import report_results, verify_stacks
    from pinsync.edits.pin import reread

    report_results(project, verify_stacks(arguments, project), extras)
    return reread(project)


def _append_summary(
    path: Path, analysis: Analysis, findings: Sequence[Finding], extras: Extras
) -> None:
    from pinsync.report.markdown import cut_to_fit

    markdown, _ = check_report(analysis, findings, "markdown", extras)
    with path.open("ab") as file:
        file.write(cut_to_fit(markdown))


def _print_diff(project: Project, findings: Sequence[Finding], format: str, extras: Extras) -> None:
    from pinsync.edits.diff import unified_diff
    from pinsync.edits.pin import plan
    from pinsync.report.edits import edit_fields

    edit = plan(Analysis(project))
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
