"""The entry point. Only the chosen command's module is imported, to keep `check` quick."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import NamedTuple

from pinsync import __version__
from pinsync.model.errors import PinsyncError
from pinsync.model.text import printable
from pinsync.system import process

# To ask the terminal, argparse would import shutil and three compressors at every start.
_HELP_WIDTH = 80


class _Command(NamedTuple):
    summary: str
    # What follows the command's name in an example.
    example: str


_JOBS = {
    "Every day": {
        "check": _Command(
            "report pins that are loose, known bad or unproven", "--base main --verify"
        ),
        "verify": _Command(
            "compile real kernels for any GPU, and run them if it is here",
            "--test tests/test_gemm.py --target B200",
        ),
        "kernels": _Command("list the repository's own kernels, and what proves each", "."),
    },
    "Set up": {
        "init": _Command("propose settings, probes, a hook and a workflow", "--try-tests"),
        "record": _Command(
            "run a program, and store the calls that make it compile kernels", "-- python serve.py"
        ),
    },
    "Move to other versions": {
        "resolve": _Command("rank candidate versions and say why each loses", "--latest"),
        "pin": _Command("move every copy of some pins, or none", "4.8.0,0.6.5"),
        "compare": _Command("show what a change or a bump does to each kernel", "--base main"),
        "matrix": _Command("show stacks by targets, from the evidence", "--target B200"),
    },
    "Find a fault": {
        "doctor": _Command("audit an installed environment or a bug report", "--from report.txt"),
        "bisect": _Command(
            "find the first release at which some cases fail",
            "--good 4.6.0,0.6.0 --bad 4.6.0,0.6.3",
        ),
    },
    "Use other machines": {
        "wheelhouse": _Command(
            "export the wheels that a host with no network needs", "--output wheels"
        ),
        "shards": _Command(
            "print a GitHub Actions job matrix, one shard per runner", "--runner sm_90=gpu-h100"
        ),
        "merge": _Command("join evidence files", "theirs.json"),
    },
    "Tidy up": {
        "prune": _Command("drop the evidence of stacks and probes that are gone", "."),
        "cache": _Command("show or prune what pinsync keeps on disk", "prune --older-than 7"),
    },
}
_COMMANDS = {name: command for job in _JOBS.values() for name, command in job.items()}


def _overview() -> str:
    lines = ["Pin the packages that build your GPU kernels, and prove them with no GPU."]
    for job, commands in _JOBS.items():
        lines += ["", f"{job}:"]
        for name, (summary, example) in commands.items():
            lines += [f"  {name:<12}{summary}", f"{'':<16}pinsync {name} {example}"]
    return "\n".join(lines)


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pinsync",
        usage="pinsync [-h] [--version] COMMAND ...",
        description=_overview(),
        epilog="`pinsync COMMAND --help` lists a command's options.\n"
        "Exit codes: 0 fine, 1 an error finding or a failed case, 2 could not do the job.",
        formatter_class=partial(argparse.RawDescriptionHelpFormatter, width=_HELP_WIDTH),
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"pinsync {__version__}")
    commands = parser.add_subparsers(
        prog="pinsync", dest="command", metavar="COMMAND", required=True, help=argparse.SUPPRESS
    )
    for name in [chosen] if chosen in _COMMANDS else _COMMANDS:
        summary, example = _COMMANDS[name]
        epilog = f"Example: pinsync {name} {example}"
        command = commands.add_parser(
            name,
            description=summary,
            epilog=epilog,
            formatter_class=partial(argparse.HelpFormatter, width=_HELP_WIDTH),
            allow_abbrev=False,
        )
        if name == chosen:
            module = import_module(f"pinsync.cli.{name}")
            module.add_arguments(command)
            command.add_argument(
                "--verbose",
                action="store_true",
                help="report every detail, and show each program that pinsync starts",
            )
            command.set_defaults(run=module.run)
    return parser


def _prepare_streams() -> None:
    """A stream may be closed, or in an encoding that cannot spell a path."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, stream := io.TextIOWrapper(io.BytesIO()))
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _give_up_output() -> None:
    """If it cannot be written, Python would fail again as it flushes at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(argv: Sequence[str] | None = None) -> int:
    """Run a pinsync command line and return its exit code."""
    words = list(sys.argv[1:] if argv is None else argv)
    _prepare_streams()
    try:
        arguments = _parser(words[0] if words else None).parse_args(words)
        process.verbose = arguments.verbose
        code: int = arguments.run(arguments)
        sys.stdout.flush()
    except SystemExit as stop:
        return int(stop.code or 0)
    except BrokenPipeError:
        _give_up_output()
        return 2
    except (PinsyncError, OSError) as error:
        print(f"pinsync: error: {printable(str(error))}", file=sys.stderr)
        _give_up_output()
        return 2
    except KeyboardInterrupt:
        print("pinsync: interrupted", file=sys.stderr)
        return 130
    except Exception:
        # Python's own exit code would be 1, which here blames the pins.
        sys.excepthook(*sys.exc_info())
        print("pinsync: error: this is a bug in pinsync", file=sys.stderr)
        return 2
    return code
