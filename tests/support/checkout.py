"""Scratch git repositories, and what tests of edits and of the gate put in them."""

import os
import subprocess

from pinsync.evidence.format import dump
from pinsync.evidence.model import BUILT_IN, CaseResult, Conditions, Record
from pinsync.model.pins import Pins
from pinsync.model.targets import TARGETS


def git_environment():
    """Free of the user's configuration, and of a hook that may be running the tests."""
    return {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        **{f"GIT_{role}_NAME": "test" for role in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{role}_EMAIL": "test@example.com" for role in ("AUTHOR", "COMMITTER")},
    }


def git(root, *words):
    done = subprocess.run(
        ["git", *words], cwd=root, env=git_environment(), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def commit(root):
    """Commits everything, in a new repository if need be, and returns the commit."""
    git(root, "init", "--initial-branch=main")
    git(root, "add", "--all")
    git(root, "commit", "--allow-empty", "--message=change")
    return git(root, "rev-parse", "HEAD")


def contents(root):
    files = (file for file in root.rglob("*") if file.is_file() and ".git" not in file.parts)
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in files}


def pins(dsl, quack):
    return f"nvidia-cutlass-dsl[cu13]=={dsl}\nquack-kernels=={quack}\n"


def evidence(pair, verdict="compiled", targets=TARGETS):
    """An evidence file in which one case has this verdict on each target."""
    packages = tuple(sorted(Pins.parse(pair).packages.items()))
    result = CaseResult(verdict, "compile", "boom") if verdict == "failed" else CaseResult(verdict)
    return dump(
        Record(
            Conditions(packages, "cu13", BUILT_IN, target, "3.11", "2", "0"), {"canary/a": result}
        )
        for target in targets
    )


def places(run):
    """The rule, severity and place of each finding in a JSON run."""
    return [
        f"{finding['rule']} {finding['severity']} {place}"
        for finding in run.json["findings"]
        for place in places_at_fault(finding)
    ]


def places_at_fault(finding):
    """Its own place, and those of the findings that were joined to it."""
    joined = [other for other in finding["related"] if other["message"] == "and here"]
    return [f"{at['path']}:{at['line']}" for at in (finding, *joined)]
