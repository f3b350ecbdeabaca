"""`pinsync resolve`: rank candidate pairs, and say why each loses."""

import argparse
import json
import shlex
from typing import Any

from pinsync.cli import options
from pinsync.cli.options import load_project, source_options
from pinsync.cli.platform import add_platform, target_platform
from pinsync.model.errors import InputError
from pinsync.model.verdicts import exit_code
from pinsync.report import candidates
from pinsync.repository.project import Project
from pinsync.resolve.options import Ranking
from pinsync.resolve.ranking import rank_options
from pinsync.rules.advice import pin_command
from pinsync.solve.resolver import open_resolver


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_path(parser)
    options.add_format(parser, "full", "json")
    for flag, summary in (
        ("--latest", "prefer the newest pair, even in another series of the DSL"),
        ("--verify", "prove the candidates in order, and choose the first that passes"),
        ("--all", "with --verify, go on after the first that passes"),
        ("--write", "pin the chosen pair everywhere"),
    ):
        parser.add_argument(flag, action="store_true", help=summary)
    options.add_selection(parser)
    add_platform(parser)
    options.add_sources(parser)
    options.add_proving(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.all and not arguments.verify:
        raise InputError("--all needs --verify; every candidate is listed without it")
    if arguments.verify and (arguments.python_version or arguments.platform):
        raise InputError("--verify runs here, so it cannot take --python-version or --platform")
    project = load_project(arguments, everything=True)
    fresh = arguments.verify and arguments.fresh
    with open_resolver(
        source_options(arguments), project, target_platform(arguments), {}
    ) as resolver:
        ranking = rank_options(project, resolver, latest=arguments.latest, fresh=fresh)
    best = next((option for option in ranking.options if option.status == "fits"), None)
    results = []
    if best and arguments.verify:
        results = _verify(arguments, project, ranking)
    elif best:
        ranking.choose(best)
    changed: list[str] = []
    if ranking.chosen and arguments.write:
        from pinsync.edits.pin import write_pins

        changed = write_pins(project, ranking.chosen.pins)
    if arguments.format == "json":
        print(json.dumps(candidates.as_json(ranking, changed) | {"results": results}, indent=2))
    else:
        print(candidates.as_text(ranking, changed, _next_step(arguments, ranking)))
    return exit_code(
        has_failed=not (ranking.chosen or ranking.is_undecided), is_undecided=not ranking.chosen
    )


def _verify(
    arguments: argparse.Namespace, project: Project, ranking: Ranking
) -> list[dict[str, Any]]:
    from pinsync.cli.proving import open_prover
    from pinsync.report.results import result_fields
    from pinsync.resolve.trial import try_in_order

    with open_prover(arguments, project) as prover:
        results = try_in_order(ranking, prover, every=arguments.all)
    return [result_fields(result) for result in results]


def _next_step(arguments: argparse.Namespace, ranking: Ranking) -> str:
    path = "" if str(arguments.path) == "." else f" {shlex.quote(str(arguments.path))}"
    chosen = ranking.chosen
    if chosen is None:
        elsewhere = any(option.status == "other-series" for option in ranking.options)
        return f"Next: pinsync resolve{path} --latest" if elsewhere else ""
    if arguments.write:
        return "" if arguments.verify else f"Next: pinsync verify{path}"
    if ranking.is_exact and chosen.pins == ranking.current:
        return ""
    if arguments.verify:
        return f"Next: {pin_command(chosen.pins)}{path}"
    return f"Next: pinsync resolve{path}{' --latest' if arguments.latest else ''} --verify --write"
