"""How long `pinsync resolve` takes, as a ratio to `uv pip compile` of the same list.

    python benchmarks/resolve.py REPOSITORY [--index-url URL]

Held to 1.5x with both caches cold, 1x with both warm, and 100 MB downloaded. "expired" is a warm
run in which pinsync's index pages are too old to use. Exits 1 if a target is missed.
Both tools use one index, with no settings of pip or uv.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from uv import find_uv_bin

from pinsync.repository.discovery import root_install
from pinsync.repository.project import open_project

TARGETS = {"cold": 1.5, "warm": 1.0, "expired": None}
MOST_MEGABYTES = 100
# The command line, with the size of all response bodies as the last line of stderr.
COUNTING_PINSYNC = """
import sys
from pinsync.__main__ import run
from pinsync.index.catalog import Catalog
close = Catalog.close
Catalog.close = lambda self: (close(self), print(self.bytes_received, file=sys.stderr))
run()
"""
EVERY_IMPORT = (
    "import httpcore2, pinsync.cli.main, pinsync.cli.resolve, pinsync.index.remote_metadata"
)


class Sample(NamedTuple):
    wall: float
    cpu: float
    done: "subprocess.CompletedProcess[str]"


def timed(command: list[str], codes: tuple[int, ...] = (0,)) -> Sample:
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("PIP_", "UV_"))}
    variables |= {"PIP_CONFIG_FILE": os.devnull, "UV_NO_CONFIG": "1"}
    before, started = os.times(), time.perf_counter()
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    wall, after = time.perf_counter() - started, os.times()
    if done.returncode not in codes:
        raise SystemExit(f"{command[0]} exited with {done.returncode}: {done.stderr}{done.stdout}")
    return Sample(wall, sum(after[2:4]) - sum(before[2:4]), done)


def list_for_uv(repository: Path, unread: set[str]) -> str:
    """The root's requirements, less those that have no wheel, which would stop uv."""
    install = root_install(open_project(repository, everything=True))
    lines = []
    for each in install.declarations if install else ():
        if each.role == "requirement" and each.name not in unread:
            extras = f"[{','.join(each.extras)}]" if each.extras else ""
            marker = f"; {each.marker}" if each.marker else ""
            lines.append(f"{each.name}{extras}{each.specifier}{marker}")
    return "\n".join(lines)


def one_round(repository: Path, index: list[str]) -> dict[str, tuple[Sample, Sample]]:
    turns = {}
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs, listed = (Path(folder, name) for name in ("pinsync", "uv", "list.in"))
        pinsync = [sys.executable, "-c", COUNTING_PINSYNC, "resolve", str(repository), *index]
        uv = [find_uv_bin(), "pip", "compile", str(listed), "--python", sys.executable, *index]
        for state in TARGETS:
            if state == "expired":
                shutil.rmtree(ours / "pages")
            sample = timed([*pinsync, "--format", "json", "--cache-dir", str(ours)])
            unread = {each["name"] for each in json.loads(sample.done.stdout)["unread"]}
            listed.write_text(list_for_uv(repository, unread))
            turns[state] = sample, timed([*uv, "--no-annotate", "--cache-dir", str(theirs)])
    return turns


def report(state: str, turns: list[tuple[Sample, Sample]]) -> bool:
    ratio = statistics.median(ours.wall / uv.wall for ours, uv in turns)
    megabytes = max(int(ours.done.stderr.split()[-1]) for ours, _ in turns) / 1e6
    times = [
        f"{name} {statistics.median(s.wall for s in samples):5.2f} s"
        f" ({statistics.median(s.cpu for s in samples):.2f} s CPU)"
        for name, samples in zip(("pinsync", "uv"), zip(*turns, strict=True), strict=True)
    ]
    target = TARGETS[state]
    met = target is None or (ratio <= target and megabytes < MOST_MEGABYTES)
    verdict = f"{target:g}x: {'met' if met else 'MISSED'}" if target else "no target"
    print(f"{state:8}{ratio:5.2f}x  {'  '.join(times)}  {megabytes:5.1f} MB   {verdict}")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("repository", type=Path)
    parser.add_argument("--index-url")
    parser.add_argument("--rounds", type=int, default=3, help="each fetches 500 MB in all")
    arguments = parser.parse_args()
    index = ["--index-url", arguments.index_url] if arguments.index_url else []
    with tempfile.TemporaryDirectory() as bytecode:
        # pinsync gets compiled bytecode, as it has once installed.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = bytecode
        timed([sys.executable, "-c", EVERY_IMPORT])
        rounds = [one_round(arguments.repository, index) for _ in range(arguments.rounds)]
    locked = rounds[0]["cold"][1].done.stdout.splitlines()
    print(f"{sum(not line.startswith('#') for line in locked)} packages, {len(rounds)} rounds")
    results = [report(state, [turns[state] for turns in rounds]) for state in TARGETS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    raise SystemExit(main())
