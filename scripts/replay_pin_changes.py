"""Replays through the gate each commit of a repository that changes a pin.

    python scripts/replay_pin_changes.py PATH_OR_URL... [--online]

Each commit is judged against its first parent with --only-new, in a scratch clone. Every commit
that is blocked is listed with its reasons. The exit code is 1 if one is blocked by an error that a
plain `pinsync check` of its parent has too, or cannot be judged.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

PACKAGES = ["nvidia-cutlass-dsl", "quack-kernels", "flash-attn-4", "apache-tvm-ffi"]
MANIFESTS = ["*.toml", "*.txt", "*.in", "*.lock", "*.cfg", "*setup.py", "*Dockerfile*"]
SCRIPTS = ["*.sh", "*.yml", "*.yaml"]

Finding = dict[str, Any]


def git(folder: Path, *words: str) -> str:
    done = subprocess.run(["git", *words], cwd=folder, capture_output=True, text=True, check=True)
    return done.stdout.strip()


def pin_changes(clone: Path, packages: list[str]) -> list[str]:
    """Oldest first. A first commit has no parent to be judged against."""
    pattern = "|".join(name.replace("-", "[-_]") for name in packages)
    options = ["--first-parent", "--min-parents=1", "--reverse", "--no-patch", "--format=%h"]
    return git(clone, "log", *options, f"-G{pattern}", "--", *MANIFESTS, *SCRIPTS).split()


def errors_at(clone: Path, commit: str, *options: str) -> list[Finding] | str:
    """Text where pinsync could not do its job."""
    git(clone, "checkout", "--quiet", "--force", "--detach", commit)
    command = [sys.executable, "-P", "-m", "pinsync", "check", str(clone), "--format=json"]
    done = subprocess.run([*command, *options], capture_output=True, text=True)
    if done.returncode not in (0, 1):
        return done.stderr.strip()
    return [each for each in json.loads(done.stdout)["findings"] if each["severity"] == "error"]


def identity(finding: Finding) -> tuple[str, str, str]:
    return finding["rule"], finding["path"], finding["message"]


def replay(clone: Path, commit: str, is_online: bool) -> str:
    """Prints why a commit is blocked, and returns how it ended."""
    date, subject = git(clone, "log", "-1", "--format=%cI %s", commit).split(" ", 1)
    options = ["--online", f"--exclude-newer={date}"] if is_online else []
    heading = f"  {commit} {date[:10]} {subject[:70]}"
    errors = errors_at(clone, commit, "--base=HEAD^", "--only-new", *options)
    if isinstance(errors, str):
        print(f"{heading}\n    NOT JUDGED: {errors}")
        return "not judged"
    new = [each for each in errors if each["new"]]
    if not new:
        return "pass in spite of old errors" if errors else "pass"
    earlier = errors_at(clone, f"{commit}^", *options)
    of_parent = Counter(map(identity, [] if isinstance(earlier, str) else earlier))
    today = Counter(map(identity, errors))
    print(heading)
    ending = "blocked"
    for finding in new:
        if today[identity(finding)] <= of_parent[identity(finding)]:
            ending = "blocked by an error of the parent"
            print("    THE PARENT HAD THIS TOO:")
        print(f"    {finding['rule']} {finding['path']}:{finding['line']}: {finding['message']}")
    return ending


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("repositories", nargs="+", metavar="PATH_OR_URL")
    parser.add_argument("--package", action="append", help=f"default: {', '.join(PACKAGES)}")
    parser.add_argument("--online", action="store_true", help="resolve as of each commit's date")
    parser.add_argument(
        "--leave-out", action="append", default=[], metavar="GLOB", help="large files to go without"
    )
    arguments = parser.parse_args()
    endings: Counter[str] = Counter()
    for repository in arguments.repositories:
        with tempfile.TemporaryDirectory() as folder:
            clone = Path(folder, "clone")
            git(Path.cwd(), "clone", "--quiet", "--shared", "--no-checkout", repository, str(clone))
            unwanted = (f"!{glob}" for glob in arguments.leave_out)
            git(clone, "sparse-checkout", "set", "--no-cone", "/*", *unwanted)
            commits = pin_changes(clone, arguments.package or PACKAGES)
            print(f"{repository} at {git(clone, 'rev-parse', '--short', 'HEAD')}", flush=True)
            counts = Counter(replay(clone, commit, arguments.online) for commit in commits)
        said = ", ".join(f"{number} {ending}" for ending, number in counts.most_common())
        print(f"  Of {len(commits)} commits: {said}\n", flush=True)
        endings += counts
    return int(bool(endings["blocked by an error of the parent"] or endings["not judged"]))


if __name__ == "__main__":
    sys.exit(main())
