"""Starting other programs. With `--verbose`, each command is shown on stderr."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pinsync.model.errors import MachineError
from pinsync.model.text import one_line

verbose = False


def trace(message: str) -> None:
    """Says what pinsync is doing, under `--verbose`."""
    if verbose:
        # One write, so that the lines of two threads stay apart.
        sys.stderr.write(f"pinsync: {one_line(message)}\n")


def variables_without_uv() -> dict[str, str]:
    """For a uv that is to follow its command line alone: `--no-config` hides only its files."""
    return {name: value for name, value in os.environ.items() if not name.startswith("UV_")}


def start(command: Sequence[str | Path], **options: Any) -> "subprocess.Popen[bytes]":
    """Starts a program. The options are Popen's."""
    words = [os.fspath(word) for word in command]
    if verbose:
        import shlex

        trace(f"$ {shlex.join(words)}")
    try:
        return subprocess.Popen(words, **options)
    except FileNotFoundError:
        raise MachineError(f"{words[0]} is needed, and is not on the PATH") from None
    except OSError as error:
        raise MachineError(f"{words[0]} could not be run: {error.strerror}") from None


def run(
    command: Sequence[str | Path],
    *,
    input: bytes = b"",
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> "subprocess.CompletedProcess[bytes]":
    """Runs a program to its end and keeps its output. The exit code is the caller's to judge."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with start(command, cwd=cwd, env=env, **pipes) as process:
        try:
            out, err = process.communicate(input, timeout)
        except subprocess.TimeoutExpired:
            raise MachineError(f"{command[0]} gave no answer in {timeout} seconds") from None
        finally:
            process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)
