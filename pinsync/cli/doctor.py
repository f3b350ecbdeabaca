"""`pinsync doctor`: audit an installed environment."""

import argparse
import sys
from contextlib import suppress

from pinsync.cli import options
from pinsync.doctor.audit import audit
from pinsync.doctor.environment import find_python, read_environment
from pinsync.errors import MachineError
from pinsync.project import Project, load_project
from pinsync.report.findings import render, wants_colour
from pinsync.report.text import one_line
from pinsync.verify.machine import find_gpus


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_path(parser)
    options.add_format(parser, "full", "concise", "json", "github", "markdown")
    parser.add_argument(
        "--python", metavar="PATH", help="the interpreter to audit (default: the active one)"
    )
    options.add_selection(parser)


def run(arguments: argparse.Namespace) -> int:
    project = load_project(arguments, need_manifests=False)
    environment = read_environment(find_python(arguments.python))
    print(f"Auditing {one_line(str(environment.python))}", file=sys.stderr)
    findings = audit(environment, project, arguments.targets or _likely_targets(project))
    colour = wants_colour(sys.stdout)
    sys.stdout.write(render(findings, arguments.format, root=project.root, colour=colour))
    return int(any(finding.severity == "error" for finding in findings))


def _likely_targets(project: Project) -> tuple[str, ...]:
    """This machine's GPUs. An image that is being built has none, and may meet any target."""
    with suppress(MachineError):
        return tuple(find_gpus()) or project.settings.targets
    return project.settings.targets
