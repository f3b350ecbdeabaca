"""`pinsync verify`"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import partial

from pinsync.adopt.named_tests import with_only_tests
from pinsync.cli import options
from pinsync.cli.online import add_online, resolving
from pinsync.cli.options import load_project
from pinsync.cli.proving import open_prover
from pinsync.evidence.wording import NAMED_TESTS
from pinsync.model.errors import InputError
from pinsync.model.pins import Pins
from pinsync.report.results import render
from pinsync.repository.discovery import root_install
from pinsync.repository.project import Project
from pinsync.solve.selection import candidates_for
from pinsync.verify.results import Result, Verification


def add_arguments(parser: ArgumentParser) -> None:
    options.add_path(parser)
    options.add_format(parser, "full", "json", "markdown")
    parser.add_argument(
        "--test",
        dest="tests",
        action="extend",
        nargs="+",
        default=[],
        metavar="NODE",
        help="rehearse only these tests, such as tests/test_gemm.py::test_fp8, and record nothing",
    )
    add_online(parser)
    options.add_pairs(parser)
    options.add_selection(parser)
    options.add_sources(parser)
    options.add_proving(parser)


def run(arguments: Namespace) -> int:
    with resolving(arguments):
        return _run(arguments)


def _run(arguments: Namespace) -> int:
    project = load_project(arguments, need_manifests=not arguments.pairs, everything=True)
    if arguments.tests:
        verification = _verify_tests(arguments, project)
    else:
        verification = verify_project(arguments, project, arguments.pairs)
    sys.stdout.write(render(verification, arguments.format, arguments.verbose))
    return verification.exit_code


def _verify_tests(arguments: Namespace, project: Project) -> Verification:
    if arguments.probes:
        raise InputError("--test and --probe each choose the cases; give one of them")
    project = with_only_tests(project, arguments.tests)
    arguments.probes = [NAMED_TESTS]
    choose = partial(candidates_for, arguments.pairs)
    with open_prover(arguments, project, rehearse=choose) as prover:
        return prover.run(prover.tasks(choose(prover.resolver)), record=False)


def _control(project: Project, asked: Sequence[Pins]) -> Pins:
    """The repository's own exact versions of what is moved, else the first that was asked for."""
    install = root_install(project)
    if install is None:
        return asked[0]
    own = {name: version for name in asked[0].names if (version := install.exact(name))}
    if install.pair:
        return install.pair.updated(Pins.of(own))
    return Pins.of(own) if len(own) == len(asked[0].names) else asked[0]


def verify_project(
    arguments: Namespace,
    project: Project,
    pairs: Sequence[Pins] = (),
    *,
    excused: Callable[[Result], bool] | None = None,
) -> Verification:
    """Proves `pairs`, else what the project would install. Load it with `everything`."""
    control = _control(project, pairs) if pairs else None
    choose = partial(candidates_for, pairs)
    with open_prover(arguments, project, rehearse=choose) as prover:
        return prover.prove(choose(prover.resolver), control=control, excused=excused)
