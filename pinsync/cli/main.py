"""The entry point. Only the chosen command's module is imported, to keep `check` quick."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from pinsync import __version__
from pinsync.model.errors import PinsyncError
from pinsync.model.text import printable
from pinsync.system import process

_COMMANDS = {
    "init": "propose settings, probes, a hook and a workflow for this repository",
    "check": "report pins that are loose, out of step, known bad or unproven",
    "verify": "compile and run real kernels with a pair, and record the evidence",
    "resolve": "rank candidate pairs and say why each loses",
    "pin": "move every copy of both pins, or none",
    "compare": "show what changes between two stacks, kernel by kernel",
    "bisect": "find the first release at which some cases fail",
    "kernels": "list the repository's own kernels, and what proves each",
    "matrix": "show pairs by targets, from the evidence",
    "doctor": "audit an installed environment",
    "record": "run a program, and store the calls that make it compile kernels",
    "wheelhouse": "export the wheels that a host with no network needs",
    "shards": "print a GitHub Actions job matrix, one shard per runner",
    "merge": "join evidence files",
    "prune": "drop the evidence of stacks and probes that the repository no longer has",
    "cache": "show or prune what pinsync keeps on disk",
}


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pinsync",
        description="Keep nvidia-cutlass-dsl and quack-kernels in step, and prove each pair.",
        epilog="Exit codes: 0 fine, 1 an error finding or a failed case, 2 could not do the job.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"pinsync {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name in [chosen] if chosen in _COMMANDS else _COMMANDS:
        summary = _COMMANDS[name]
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == chosen:
            module = import_module(f"pinsync.cli.{name}")
            module.add_arguments(command)
            command.add_argument(
                "--verbose", action="store_true", help="show each program that pinsync starts"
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
