"""`pinsync shards`"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from itertools import product

from pinsync.cli import options
from pinsync.cli.options import load_project, source_options
from pinsync.cli.platform import platform_here
from pinsync.model.errors import InputError
from pinsync.model.pair import MACHINES
from pinsync.model.pins import Pins
from pinsync.model.targets import parse_target
from pinsync.repository.project import Project
from pinsync.rules.analysis import Analysis
from pinsync.solve.resolver import open_resolver
from pinsync.system.interpreter import other_platform
from pinsync.verify.base import ANY_BASE

_CPU_RUNNER = "ubuntu-latest"
_ARM_RUNNER = "ubuntu-24.04-arm"
_RUNNERS_GLIBC = "manylinux_2_39"


def _runner(text: str) -> tuple[str | None, str]:
    target, assigned, label = text.rpartition("=")
    if not label.strip():
        raise InputError(f"--runner {text} has no label; write one such as sm_90=gpu-h100")
    if not assigned:
        return None, label.strip()
    return target if target in MACHINES else parse_target(target), label.strip()


def add_arguments(parser: ArgumentParser) -> None:
    options.add_path(parser)
    options.add_format(parser, "json")
    options.add_pairs(parser)
    parser.add_argument(
        "--runner",
        dest="runners",
        action="append",
        default=[],
        type=_runner,
        metavar="[TARGET=]LABEL",
        help="the runner for a target, a machine or all others (repeatable; default: GitHub's own)",
    )
    options.add_selection(parser)
    options.add_machines(parser)
    options.add_sources(parser)


def run(arguments: Namespace) -> int:
    project = load_project(arguments, need_manifests=not arguments.pairs, everything=True)
    runners = dict(arguments.runners)
    settings = project.settings
    stacks = [(*s, each) for each in _machines(project) for s in _stacks(arguments, project, each)]
    # By pair and flavour, in the order in which those first come.
    order = [stack[:2] for stack in stacks]
    stacks.sort(key=lambda stack: order.index(stack[:2]))
    has_flavours = bool(settings.cuda) or len({cuda for _, cuda, _ in stacks}) > 1
    shards = []
    for (pair, cuda, machine), target in product(stacks, settings.targets):
        # An axis is in a shard only where the repository has chosen it, or gets several.
        axes = {"cuda": cuda if has_flavours else "", "machine": machine}
        axes = {key: value for key, value in axes.items() if value}
        usual = runners.get(None, _ARM_RUNNER if machine == "aarch64" else _CPU_RUNNER)
        shards.append(
            {
                "name": "-".join([*pair.packages.values(), target, *axes.values()]),
                "pair": pair.argument,
                "target": target,
                "runner": runners.get(target) or runners.get(machine) or usual,
                **axes,
            }
        )
    # One line, as a step's output must be.
    print(json.dumps({"include": shards}))
    return 0


def _machines(project: Project) -> Sequence[str]:
    """An empty name stands for whichever machine runs the job."""
    if project.settings.machines:
        return project.settings.machines
    shipped = {each.machine for each in Analysis(project).assessed.leading}
    return MACHINES if len(shipped) > 1 else [""]


def _stacks(arguments: Namespace, project: Project, machine: str) -> list[tuple[Pins, str]]:
    """Each pair with each of its CUDA flavours. Exact pins need no index."""
    sources, platform = source_options(arguments), platform_here(arguments)
    if machine not in ("", platform.markers["platform_machine"]):
        platform = other_platform(platform, None, f"{machine}-{_RUNNERS_GLIBC}")
    with open_resolver(sources, project, platform, ANY_BASE) as resolver:
        shipped = resolver.analysis.assessed.shipped
        if arguments.pairs:
            found = [(p, each.cuda) for p in arguments.pairs for each in resolver.forecasts(p)]
        elif shipped and all(each.install.pair for each in shipped):
            found = [(each.stack.core, each.stack.cuda) for _, each in shipped]
        else:
            found = [(each.pins.core, each.cuda) for each in resolver.shipped_candidates()]
    return list(dict.fromkeys(found))
