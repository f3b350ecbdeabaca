"""The interpreter that supplies torch to every candidate."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import distributions
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from pinsync.model.errors import InputError, PinsyncError
from pinsync.model.platform import Interpreter
from pinsync.system.interpreter import inspect_interpreter
from pinsync.verify.environments import SITE, ensure_installed, is_intact
from pinsync.verify.executor import WheelFile

# What a base supplies, for resolving before there is one.
ANY_BASE = {"torch": "", "triton": ""}

_OLDEST_PYTHON = Version("3.11")


def provided_by(base: Interpreter) -> dict[str, str]:
    """What no candidate downloads."""
    return {name: base.installed[name] for name in ANY_BASE if name in base.installed}


def unfitness(interpreter: Interpreter) -> str | None:
    if Version(interpreter.platform.python) < _OLDEST_PYTHON:
        return f"is Python {interpreter.platform.python}, and probes need {_OLDEST_PYTHON} or later"
    return None if "torch" in interpreter.installed else "has no torch"


def find_base(python: str | None) -> Interpreter | None:
    """The interpreter that was named, else the first at hand that has torch."""
    if python:
        named = inspect_interpreter(python)
        if reason := unfitness(named):
            raise InputError(f"{python} {reason}; leave out --python to have a base set up")
        return named
    return next((found for found in _interpreters_at_hand() if not unfitness(found)), None)


def _interpreters_at_hand() -> Iterator[Interpreter]:
    choices = (os.environ.get("VIRTUAL_ENV"), sys.executable, shutil.which("python3"))
    for python in dict.fromkeys(filter(None, choices)):
        try:
            yield inspect_interpreter(python)
        except PinsyncError:
            continue


def managed_base(
    cache: Path, gpu: bool, fetch: Callable[[Interpreter], Sequence[WheelFile]]
) -> Interpreter:
    """A base in the cache. It is set up once and kept, whatever torch releases later."""
    own = inspect_interpreter(sys.executable)
    folder = cache / "bases" / f"{own.platform.tags[0]}-{'gpu' if gpu else 'cpu'}"
    wheels: Sequence[WheelFile] = ()
    if not is_intact(folder):
        print(
            f"No interpreter with torch was found, so pinsync sets one up in {folder}. This "
            "happens once and can download several GB; --python PATH avoids it.",
            file=sys.stderr,
        )
        wheels = fetch(own)
    ensure_installed(folder, wheels, own.executable, cache)
    site = str(folder / SITE)
    installed = {canonicalize_name(d.name): d.version for d in distributions(path=[site])}
    return replace(own, installed=dict(installed.items()), site_directories=(site,))
