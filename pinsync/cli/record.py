"""`pinsync record`"""

import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path

from pinsync.calls import file, store
from pinsync.calls.program import run_recorded
from pinsync.calls.recording import Entry, Recording, from_notes
from pinsync.model.errors import InputError, MachineError
from pinsync.model.probes import CALLS_FILE
from pinsync.model.text import counted, one_line
from pinsync.repository.project import existing_folder

_NOTHING = (
    f"no CuTe DSL, Triton or TileLang kernel was compiled, so {CALLS_FILE} is unchanged. "
    "A Python that ignores PYTHONPATH is not followed, nor is one in a container or a cluster "
    "that is already running"
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--root PATH] [--replace] [--verbose] -- COMMAND..."
    parser.add_argument(
        "--root", type=Path, default=Path(), metavar="PATH", help="the repository (default: here)"
    )
    parser.add_argument(
        "--replace", action="store_true", help=f"drop the calls that {CALLS_FILE} holds already"
    )
    parser.add_argument("program", nargs=REMAINDER, metavar="COMMAND", help="the program to run")


def run(arguments: Namespace) -> int:
    """Gives the program's exit code. Standard output is the program's alone."""
    command = arguments.program[arguments.program[:1] == ["--"] :]
    if not command:
        raise InputError("name the program to run, as in: pinsync record -- python serve.py")
    if sys.platform != "linux":
        raise MachineError("recording works on Linux only, as the compilers have no other wheels")
    root = existing_folder(arguments.root)
    # A file that cannot be added to is refused before the program has run for an hour.
    file.read(root)
    with run_recorded(command, root) as ran:
        if ran.notes:
            new = from_notes([*ran.notes, *ran.moved])
            _report(ran.notes, *store.add(root, new, replace=arguments.replace))
        else:
            _say(_NOTHING)
        for entry in ran.moved:
            _say(f"warning: {entry['reason']}")
    return ran.exit_code


def _report(notes: list[Entry], before: Recording, after: Recording) -> None:
    for entry in from_notes(notes).undescribed:
        kernels = ", ".join(entry["kernels"]) or "a kernel"
        place = f" in {entry['function']}" if entry["function"] else ""
        _say(f"not described: {kernels}{place}: {entry['reason']}")
    described = sum("arguments" in note for note in notes)
    known = {call["name"] for call in before.calls}
    added = sum(call["name"] not in known for call in after.calls)
    _say(
        f"described {described} of {counted(len(notes), 'compile')}; "
        f"{CALLS_FILE} holds {counted(len(after.calls), 'call')}, {added} new"
    )
    if after.calls:
        _say("replay them with: pinsync verify --probe calls")


def _say(text: str) -> None:
    print(f"pinsync: {one_line(text)}", file=sys.stderr)
