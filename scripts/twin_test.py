"""Run tests once on this machine's GPU and once rehearsed, and compare cubins and launches.

    python scripts/twin_test.py --checkout DIR [--folder tests] [--tests N] [--minutes M] [OPTIONS]
    python scripts/twin_test.py --limits --pair DSL,QUACK [OPTIONS]

The first draws test functions from a repository at random. The second launches kernels just inside
and just past each limit of an H100. Other options go to `pinsync verify`.

To rehearse on a machine with no GPU, run `--only gpu --keep FILE` beside the GPU, and then
`--only rehearsed --keep FILE` with the same draw.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

LIMITS = Path(__file__).with_name("launches_at_the_limits.py")
TEST_FUNCTION = re.compile(r"^def (test_\w+)", re.MULTILINE)
SIDES = ("gpu", "rehearsed")
# A test stops after this many parameter sets that build no new kernel.
REPEATS = 1

Results = dict[str, dict]


def drawn_tests(root: Path, folders: list[str], count: int, seed: int) -> list[str]:
    tests = []
    for folder in folders:
        for file in sorted(root.glob(f"{folder}/test_*.py")):
            names = TEST_FUNCTION.findall(file.read_text(encoding="utf-8"))
            tests += [f"{file.relative_to(root)}::{name}" for name in dict.fromkeys(names)]
    return random.Random(seed).sample(tests, min(count, len(tests)))


def verify(root: Path, tests: list[str], on_gpu: bool, options: list[str]) -> Results:
    sources = ["src"] if (root / "src").is_dir() else []
    (root / "pinsync.toml").write_text(
        f"[probes.twin]\npytest = {json.dumps(tests)}\npython-path = {json.dumps(sources)}\n"
        f"repeats = {REPEATS}\n"
    )
    command = [sys.executable, "-m", "pinsync", "verify", str(root), "--probe", "twin"]
    # On a GPU an autotuner builds every configuration.
    command += ["--format", "json", "--fresh", "--all-configs", *options]
    environment = os.environ if on_gpu else os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if not done.stdout:
        raise SystemExit(done.stderr)
    results = json.loads(done.stdout)["results"]
    if any(bool(result["gpu"]) != on_gpu for result in results):
        raise SystemExit("the target is not this machine's GPU")
    return {result["case"]: result for result in results}


class Trial:
    """Both sides' results. They are saved after each batch, so a run that is stopped keeps them."""

    def __init__(self, root: Path, arguments: argparse.Namespace, options: list[str]) -> None:
        self._root = root
        self._arguments = arguments
        self._options = options
        self._deadline = time.monotonic() + 60 * arguments.minutes
        self._saving = threading.Lock()
        self.results: dict[str, Results] = {side: {} for side in SIDES}
        if arguments.keep and arguments.keep.exists():
            self.results = json.loads(arguments.keep.read_text())

    def run(self, side: str, tests: list[str]) -> None:
        size = self._arguments.batch
        with tempfile.TemporaryDirectory() as folder:
            copy = shutil.copytree(self._root, Path(folder, self._root.name), symlinks=True)
            for start in range(0, len(tests), size):
                if time.monotonic() < self._deadline:
                    batch = tests[start : start + size]
                    self._add(side, verify(copy, batch, side == "gpu", self._options))

    def _add(self, side: str, results: Results) -> None:
        with self._saving:
            self.results[side] |= results
            if self._arguments.keep:
                self._arguments.keep.write_text(json.dumps(self.results))


def differences(real: dict, rehearsed: dict) -> list[str]:
    found = []
    endings = [
        (each["verdict"].replace("ran", "compiled"), each["stage"]) for each in (real, rehearsed)
    ]
    if endings[0] != endings[1]:
        found.append(f"on the GPU {real['verdict']}: {real['error']}")
        found.append(f"rehearsed {rehearsed['verdict']}: {rehearsed['error']}")
    for what, read in (("cubin", cubins), ("launch", launches)):
        sides = {
            "on the GPU": read(real) - read(rehearsed),
            "rehearsed": read(rehearsed) - read(real),
        }
        for side, only in sides.items():
            if only:
                found.append(f"{len(only)} {what} only {side}, such as {min(only)}")
    return found


def cubins(result: dict) -> set[str]:
    return {f"{build['definition']} {build['code']}" for build in result["builds"]}


def launches(result: dict) -> set[str]:
    return {" ".join(map(str, launch.values())) for launch in result["launches"]}


def report(real: Results, rehearsed: Results) -> bool:
    both = [test for test in real if test in rehearsed]
    compared = [test for test in both if real[test]["builds"] or rehearsed[test]["builds"]]
    same = 0
    for test in compared:
        found = differences(real[test], rehearsed[test])
        same += not found
        if found:
            print(test, *found, sep="\n    ")
    compilers = [{build["compiler"] for build in real[test]["builds"]} for test in compared]
    for compiler in sorted(set().union(*compilers)):
        print(f"{sum(compiler in each for each in compilers)} tests build kernels of {compiler}")
    print(f"{len(both) - len(compared)} more build no kernel either way")
    print(f"{same} of {len(compared)} tests have the same verdict, cubins and launches")
    return same == len(compared)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--checkout", type=Path)
    parser.add_argument("--limits", action="store_true")
    parser.add_argument("--folder", action="append", help="a glob of folders (default: tests)")
    parser.add_argument("--tests", type=int, default=120)
    parser.add_argument("--also", action="append", default=[], help="a test to run first")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=60, help="start no batch after this")
    parser.add_argument("--batch", type=int, default=20, help="tests for each `verify`")
    parser.add_argument("--only", choices=SIDES, help="take the other side from --keep's file")
    parser.add_argument("--keep", type=Path, help="add the results to this file")
    arguments, options = parser.parse_known_args()
    if "--target" not in options:
        options += ["--target", "H100"]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        if arguments.limits:
            root, tests = Path(folder), ["test_limits.py"]
            shutil.copy(LIMITS, root / tests[0])
        elif arguments.checkout:
            root, folders = arguments.checkout.resolve(), arguments.folder or ["tests"]
            drawn = drawn_tests(root, folders, arguments.tests, arguments.seed)
            tests = list(dict.fromkeys([*arguments.also, *drawn]))
        else:
            parser.error("give --checkout or --limits")
        trial = Trial(root, arguments, options)
        sides = [arguments.only] if arguments.only else SIDES
        list(pool.map(lambda side: trial.run(side, tests), sides))
    return 0 if report(trial.results["gpu"], trial.results["rehearsed"]) else 1


if __name__ == "__main__":
    sys.exit(main())
