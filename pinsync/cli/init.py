"""`pinsync init`: propose settings, probes, the hook and a workflow, and write them."""

import argparse
import math
import sys
from contextlib import suppress
from functools import partial

from pinsync.adopt.plan import Plan, plan, write
from pinsync.adopt.proposal import Wishes
from pinsync.adopt.steps import next_steps
from pinsync.adopt.trials.model import Trials
from pinsync.cli import options
from pinsync.model.errors import InputError
from pinsync.model.text import counted
from pinsync.report.adoption import outcome_text, plan_fields, plan_text
from pinsync.report.coverage import coverage_fields
from pinsync.report.findings import json_document
from pinsync.report.trials import show_attempt
from pinsync.repository.project import open_project
from pinsync.rules.analysis import Analysis
from pinsync.rules.run import findings_of

_BUDGET_MINUTES = 15


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_path(parser)
    parser.add_argument("--yes", action="store_true", help="write the files without asking")
    options.add_targets(parser)
    options.add_format(parser, "full", "json")
    group = parser.add_argument_group("choosing tests by trying them")
    group.add_argument(
        "--try-tests",
        action="store_true",
        help="run the repository's tests, with no need of a GPU, and keep those that build kernels",
    )
    group.add_argument(
        "--budget",
        type=_minutes,
        metavar="MINUTES",
        help=f"no test starts after this; a later run goes on (default: {_BUDGET_MINUTES})",
    )
    group.add_argument(
        "--jobs",
        type=options.positive,
        metavar="N",
        help="default: as many as cores and memory allow",
    )
    group.add_argument(
        "--timeout",
        type=options.positive,
        default=45,
        metavar="SECONDS",
        help="the limit for one test; a later run with more tries again those that reached it"
        " (default: %(default)s)",
    )
    group.add_argument("--fresh", action="store_true", help="forget what earlier runs tried")
    options.add_pairs(parser)
    options.add_sources(parser)
    parser.set_defaults(
        evidence=None, probes=[], fail_fast=False, all_configs=False, executor="local"
    )


def _minutes(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of minutes above 0")


def run(arguments: argparse.Namespace) -> int:
    """Exits with 1 if there was something to write and it was not written."""
    is_json = arguments.format == "json"
    for option, value in (("--budget", arguments.budget), ("--pair", arguments.pairs)):
        if value and not arguments.try_tests:
            raise InputError(f"{option} goes with --try-tests")
    trials = _try_tests(arguments) if arguments.try_tests else None
    proposed = plan(arguments.path, _wishes(arguments), trials)
    if not is_json:
        print(plan_text(proposed), flush=True)
    if proposed.changes and not (arguments.yes or (not is_json and _agrees(proposed))):
        refusal = json_document([], plan_fields(proposed) | {"written": False})
        sys.stdout.write(refusal if is_json else "No file was changed. --yes writes them.\n")
        return 1
    write(proposed)
    analysis = Analysis(open_project(arguments.path))
    findings = findings_of(analysis)
    steps = next_steps(proposed, analysis, findings, arguments.path)
    if is_json:
        outcome = {"written": bool(proposed.changes), "next": [step.command for step in steps]}
        fields = plan_fields(proposed) | coverage_fields(analysis) | outcome
        sys.stdout.write(json_document(findings, fields))
        return 0
    if proposed.changes:
        print(f"Wrote {counted(len(proposed.changes), 'file')}.\n")
    sys.stdout.write(outcome_text(analysis, findings, steps))
    return 0


def _wishes(arguments: argparse.Namespace) -> Wishes:
    return Wishes(arguments.typed_targets, arguments.with_requirements)


def _try_tests(arguments: argparse.Namespace) -> Trials:
    """With the settings that `init` is about to propose."""
    from pinsync.adopt.trials.run import TrialOptions, TrialRun
    from pinsync.cli.proving import open_prover
    from pinsync.solve.selection import candidates_for
    from pinsync.system.cache import cache_root
    from pinsync.verify.machine import default_jobs

    draft = plan(arguments.path, _wishes(arguments), Trials())
    kernels = [each for each in draft.proposal.kernels if each not in draft.proposal.in_fa4]
    if not kernels:
        return Trials()
    settings = draft.settings
    project = open_project(arguments.path, settings, everything=True, cache=arguments.cache_dir)
    seconds, jobs = 60 * (arguments.budget or _BUDGET_MINUTES), arguments.jobs or default_jobs()
    cache = cache_root(arguments.cache_dir)
    chosen = TrialOptions(seconds, jobs, cache, arguments.fresh, show_attempt)
    choose = partial(candidates_for, arguments.pairs)
    with open_prover(arguments, project, rehearse=choose) as prover:
        # Of a library's range, the top. `verify` then tells whether the floor holds.
        newest = max(choose(prover.resolver), key=lambda each: (each.pins, each.cuda))
        return TrialRun(project, kernels, prover, newest, chosen).run()


def _agrees(proposed: Plan) -> bool:
    print(f"Write {counted(len(proposed.changes), 'file')}? [y/N] ", end="", flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not (answer and sys.stdin.isatty()):
        print()
    return answer.strip().lower() in ("y", "yes")
