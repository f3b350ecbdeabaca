"""How the time of a command grows with its input.

    python benchmarks/scaling.py [--scale N] [NAME ...]

Each input is made at one size and at ten times that. The larger may cost at most 15 times the CPU
time of the smaller. Commands run in this process, so Python's start does not flatter the ratio.
Exits 1 if a target is missed.
"""

import argparse
import io
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

from pinsync.cli.main import main as pinsync
from pinsync.evidence.format import dump
from pinsync.evidence.model import BUILT_IN, CaseResult, Conditions, Record
from pinsync.model.pins import Pins

PINS = "nvidia-cutlass-dsl[cu13]==4.6.2\nquack-kernels==0.6.4\n"
LIMIT = 15

Files = dict[str, str]


def variables(count: int) -> Files:
    lines = (f"V{n}=0.6.4\npip install quack-kernels==$V{n}\n" for n in range(count))
    return {"requirements.txt": PINS, "install.sh": "".join(lines)}


def one_variable(count: int) -> Files:
    stage = "FROM a\nARG V={}\nRUN pip install {}==$V\n"
    stages = stage.format("0.6.4", "quack-kernels") + stage.format("3.28.1", "cmake")
    return {"requirements.txt": PINS, "Dockerfile": stages * (count // 2)}


def steps(count: int) -> Files:
    step = "- env:\n    V: 0.6.4\n  run: pip install quack-kernels==$V\n"
    return {"requirements.txt": PINS, ".github/workflows/a.yml": "steps:\n" + step * count}


def chain(count: int) -> Files:
    links = {f"{n}.list": f"-r {n + 1}.list\n" for n in range(count)}
    return {"requirements.txt": "-r 0.list\n", **links, f"{count}.list": PINS}


def pinned_chain(count: int) -> Files:
    return {path: PINS + text for path, text in chain(count).items()}


def images(count: int) -> Files:
    text = f"FROM a\nRUN pip install {' '.join(PINS.split())}\n"
    return {f"images/{n}/Dockerfile": text for n in range(count)}


def records(count: int) -> Files:
    def record(number: int) -> Record:
        pair = Pins.parse(f"5.{number // 40}.0,1.{number // 4 % 10}.0")
        target = ("sm_90", "sm_100", "sm_103", "sm_120")[number % 4]
        packages = tuple(sorted(pair.packages.items()))
        conditions = Conditions(packages, "cu13", BUILT_IN, target, "3.11", "2.11", "0")
        return Record(conditions, {"canary/guard": CaseResult("compiled")})

    text = dump(map(record, range(count)))
    return {"requirements.txt": PINS, "constraints/evidence.json": text.decode()}


# Each with its command and its smaller size.
INPUTS: dict[str, tuple[Callable[[int], Files], str, int]] = {
    "variables": (variables, "check", 500),
    "one-variable": (one_variable, "check", 500),
    "steps": (steps, "check", 500),
    "chain": (chain, "check", 2000),
    "pinned-chain": (pinned_chain, "check", 2000),
    "images": (images, "check", 50),
    "records": (records, "matrix", 2000),
}


def seconds(files: Files, command: str, rounds: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "repository")
        os.environ["PINSYNC_CACHE_DIR"] = str(Path(scratch, "cache"))
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
        times = []
        for _ in range(rounds):
            started = time.process_time()
            with redirect_stdout(io.TextIOWrapper(io.BytesIO())):
                code = pinsync([command, str(root)])
            times.append(time.process_time() - started)
            if code:
                raise SystemExit(f"pinsync {command} exited with {code}")
    return min(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(INPUTS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies both sizes")
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - INPUTS.keys():
        parser.error(f"there is no input {min(unknown)!r}")
    missed = False
    for name in arguments.names or INPUTS:
        make, command, size = INPUTS[name]
        sizes = [int(size * arguments.scale * times) for times in (1, 10)]
        small, large = (seconds(make(each), command, arguments.rounds) for each in sizes)
        missed |= large > LIMIT * small
        figures = (
            f"{sizes[0]:>6}: {small:6.2f} s {sizes[1]:>7}: {large:6.2f} s {large / small:5.1f}x"
        )
        print(f"{name:14}{figures}   {'MISSED' if large > LIMIT * small else 'met'}", flush=True)
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
