"""Starts the recorder in each Python of the recorded program. Any Python 3 can import this file."""

import atexit
import json
import os
import sys

FOLDER = os.path.dirname(__file__)  # noqa: PTH120
OLDEST_PYTHON = (3, 11)
# A copy, since an old Python cannot import the package.
COMPILER_MODULES = ("cutlass", "triton", "tilelang")


def _note_old_python() -> None:
    if not set(COMPILER_MODULES).isdisjoint(sys.modules):
        reason = "a process imported a compiler, and recording needs Python 3.11 or later"
        with open(FOLDER + "/old-python.jsonl", "a") as file:  # noqa: PTH123
            print(json.dumps({"function": "", "reason": reason, "kernels": []}), file=file)


def _run_the_hidden_one() -> None:
    """The environment may have a sitecustomize of its own, further along the path."""
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


if __name__ == "sitecustomize":
    if sys.version_info >= OLDEST_PYTHON:
        __import__("pinsync_recorder.calls.recorder.hooks", fromlist=["install"]).install(FOLDER)
    else:
        atexit.register(_note_old_python)
    sys.path[:] = [folder for folder in sys.path if folder != FOLDER]
    _run_the_hidden_one()
