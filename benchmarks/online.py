"""How long `pinsync check --online` takes, as a ratio to `uv pip compile` of the same list.

    python benchmarks/online.py REPOSITORY [--index-url URL]

Both get the requirements of the repository's root, and one index. Held to 1.5x with both caches
warm. "edited" is a warm run after a change to the list, so that pinsync has to resolve it again.
"whole" checks every list of the repository instead. Exits 1 if the target is missed.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from resolve import Sample, list_for_uv, timed
from uv import find_uv_bin

TARGET = 1.5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("repository", type=Path)
    parser.add_argument("--index-url")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    index = ["--index-url", arguments.index_url] if arguments.index_url else []
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "repository")
        root.mkdir()
        listed = root / "requirements.txt"
        listed.write_text(list_for_uv(arguments.repository, set()) + "\n")
        ours = [sys.executable, "-m", "pinsync", "check", "--online", *index]
        ours += ["--cache-dir", f"{scratch}/pinsync"]
        uv = [find_uv_bin(), "pip", "compile", str(listed), "--python", sys.executable, *index]
        uv += ["--cache-dir", f"{scratch}/uv"]

        def turn(folder: Path) -> tuple[Sample, Sample]:
            return timed([*ours, str(folder)], codes=(0, 1)), timed(uv)

        report("cold", [turn(root)])
        warm = report("warm", [turn(root) for _ in range(arguments.rounds)])
        edited = []
        for number in range(arguments.rounds):
            listed.write_text(f"{listed.read_text()}packaging>={number + 1}\n")
            edited.append(turn(root))
        report("edited", edited)
        turn(arguments.repository)
        report("whole", [turn(arguments.repository) for _ in range(arguments.rounds)])
    print(f"warm, at most {TARGET}x: {'met' if warm <= TARGET else 'MISSED'}")
    return 0 if warm <= TARGET else 1


def report(state: str, turns: list[tuple[Sample, Sample]]) -> float:
    wall = statistics.median(ours.wall / uv.wall for ours, uv in turns)
    cpu = statistics.median(ours.cpu / uv.cpu for ours, uv in turns)
    seconds = statistics.median(ours.wall for ours, _ in turns)
    print(f"{state:8}{wall:5.2f}x wall {cpu:5.2f}x CPU  pinsync {seconds:5.2f} s", flush=True)
    return wall


if __name__ == "__main__":
    raise SystemExit(main())
