"""What a pull request costs beside a full run of a repository's probes, as ratios in one run.

    python benchmarks/pull_requests.py REPOSITORY --python P [--commits 20] [options of verify]

The repository needs probes in its pinsync.toml, which is laid over each commit. It is cloned, and
not changed. Each change is judged as the generated workflow does it, with results from the cache.
"""

import argparse
import ast
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pinsync.cli import verify
from pinsync.cli.options import load_project
from pinsync.cli.proving import open_prover
from pinsync.model.pins import Pins
from pinsync.repository.settings.load import load_settings
from pinsync.system.cache import cache_root
from pinsync.verify.base import find_base
from pinsync.verify.environments import ensure_environment
from pinsync.verify.housekeeping import SECTIONS

SETTINGS = "pinsync.toml"
MODULES = {"nvidia-cutlass-dsl": "cutlass.cute", "triton": "triton", "tilelang": "tilelang"}
REPEATS = 5


class Run(NamedTuple):
    seconds: float
    results: list[dict[str, Any]]

    @property
    def rerun(self) -> list[dict[str, Any]]:
        return [result for result in self.results if result["seconds"] is not None]


class Clone:
    def __init__(self, repository: Path, folder: Path, words: Sequence[str]) -> None:
        self.root = folder / "clone"
        self.evidence = folder / "evidence.json"
        self._settings = repository / SETTINGS
        subprocess.run(["git", "clone", "--quiet", "--shared", repository, self.root], check=True)
        self._probes = [probe.name for probe in load_settings(repository).probes]
        self._options = list(words)
        self._words = [*words, *(f"--probe={name}" for name in self._probes)]

    def git(self, *words: str) -> str:
        return subprocess.check_output(["git", *words], cwd=self.root, text=True).strip()

    def move_to(self, commit: str) -> None:
        self.git("checkout", "--quiet", "--force", "--detach", commit)
        self.git("clean", "--quiet", "--force", "-d")
        lines = self._settings.read_text().splitlines(keepends=True)
        (self.root / SETTINGS).write_text("".join(filter(self._names_no_later_test, lines)))

    def _names_no_later_test(self, line: str) -> bool:
        """pytest would refuse the whole selection over one test that is not written yet."""
        if not (named := re.fullmatch(r'\s*"([^":]+\.py)(?:::\w+)*?(?:::(\w+))?",?\s*', line)):
            return True
        file = self.root / named[1]
        return file.exists() and (not named[2] or f" {named[2]}(" in file.read_text())

    def pinsync(self, *words: str | Path) -> Run:
        command = [sys.executable, "-m", "pinsync", *words, "--format", "json"]
        started = time.perf_counter()
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True)
        seconds = time.perf_counter() - started
        if not done.stdout:
            sys.exit(done.stderr[-2000:])
        return Run(seconds, json.loads(done.stdout).get("results", []))

    def warm_up(self) -> None:
        """Lists each probe's tests, and runs none."""
        self.pinsync("verify", *self._options, *(f"--probe={name}/-" for name in self._probes))

    def verify(self) -> Run:
        return self.pinsync("verify", "--evidence", self.evidence, *self._words)

    def gate(self, base: str) -> Run:
        return self.pinsync("check", "--base", base, "--only-new", "--verify", *self._words)

    def check_seconds(self, *words: str | Path) -> float:
        return min(self.pinsync("check", *words).seconds for _ in range(REPEATS))

    def import_seconds(self, result: dict[str, Any]) -> float:
        """A bare Python that imports torch, pytest and the compiler, as that result had them."""
        parser = argparse.ArgumentParser()
        verify.add_arguments(parser)
        arguments = parser.parse_args([str(self.root), *self._words])
        with open_prover(arguments, load_project(arguments, everything=True)) as prover:
            candidate = prover.resolver.candidate(Pins.core_of(result["packages"]))
            task = prover.tasks([candidate])[0]
        base, cache = find_base(arguments.python), cache_root(arguments.cache_dir)
        environment = ensure_environment(task.wheels, base.executable, cache)
        modules = [MODULES[name] for name in MODULES if name in result["packages"]]
        code = (
            f"import os, site, sys; site.addsitedir({str(environment)!r});"
            f"sys.path += {base.site_directories!r}; import torch, pytest, {', '.join(modules)};"
            "os._exit(0)"
        )
        variables = os.environ | {"PYTHONPYCACHEPREFIX": str(cache / "bytecode")}
        started = time.perf_counter()
        subprocess.run([base.executable, "-S", "-c", code], env=variables, check=True)
        return time.perf_counter() - started


def typical_kernel(root: Path, full: Run) -> str:
    """Of the repository's kernels that are built, the one with the median time to build it."""
    seconds: Counter[str] = Counter()
    for result in full.results:
        for definition in result["definitions"]:
            if (root / definition.rpartition(":")[0]).is_file():
                seconds[definition] += result["seconds"]
    if not seconds:
        sys.exit("no probe of this repository builds one of its kernels")
    return seconds.most_common()[len(seconds) // 2][0]


def append_to(root: Path, definition: str, line: str) -> None:
    path, _, qualname = definition.partition("#")[0].rpartition(":")
    lines = (root / path).read_text().split("\n")
    scopes: list[Any] = [ast.parse("\n".join(lines))]
    for name in qualname.replace(".<locals>", "").split("."):
        inside = (node for scope in scopes for node in ast.walk(scope) if node is not scope)
        scopes = [node for node in inside if getattr(node, "name", None) == name]
    for function in sorted(scopes, key=lambda node: -node.lineno):
        lines.insert(function.end_lineno, " " * function.body[-1].col_offset + line)
    (root / path).write_text("\n".join(lines))


def measure_edits(clone: Clone, head: str, full: Run, kernel: str) -> None:
    bare, with_evidence = clone.check_seconds(), clone.check_seconds("--evidence", clone.evidence)
    print(f"check with this evidence: {with_evidence / bare:.2f}x check with none ({bare:.2f} s)")

    append_to(clone.root, kernel, "# a comment")
    commented = clone.check_seconds("--evidence", clone.evidence)
    run = clone.gate(head)
    print(f"a comment in {kernel}: {len(run.rerun)} cases run again")
    print(f"  {run.seconds / full.seconds:.1%} of a full run; check takes {commented / bare:.2f}x")

    append_to(clone.root, kernel, "_edited = 1")
    run = clone.gate(head)
    builders = [result for result in run.results if kernel in result["definitions"]]
    cases = sum(result["seconds"] or 0 for result in builders)
    workers = len({(result["probe"], result["target"]) for result in builders})
    imports = workers * clone.import_seconds(builders[0])
    print(f"an edit to it: {len(run.rerun)} cases run again, and {len(builders)} build it")
    print(f"  {run.seconds / (imports + cases):.2f}x their imports and compiles", end=" ")
    print(f"({run.seconds:.1f} s, for {imports:.1f} s of imports and {cases:.1f} s of cases)")
    print(f"  {run.seconds / full.seconds:.1%} of a full run", flush=True)


def measure_history(clone: Clone, commits: Sequence[str], full: Run) -> None:
    clone.move_to(f"{commits[0]}~")
    clone.verify()
    shares = []
    for commit in commits:
        clone.move_to(commit)
        run = clone.gate(f"{commit}~")
        shares.append(run.seconds / full.seconds)
        print(f"  {commit[:8]}: {len(run.rerun)} cases, {shares[-1]:.1%}", end="")
        undecided = sum(r["verdict"] == "inconclusive" and not r["gap"] for r in run.rerun)
        print(f" ({undecided} could not decide)" if undecided else "", flush=True)
    median, mean = statistics.median(shares), statistics.mean(shares)
    print(f"over {len(commits)} commits: a median of {median:.1%} of a full run; mean {mean:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--python", required=True, help="an interpreter that has torch")
    parser.add_argument("--commits", type=int, default=20, help="of the history, to replay")
    parser.add_argument("--kernel", metavar="PATH:QUALNAME", help="to edit (default: the median)")
    options, words = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        # A cache of results of its own: another run's would make every commit free.
        shared = cache_root(None)
        cache = Path(folder, "cache")
        cache.mkdir()
        for section in SECTIONS.keys() - {"results", "checkouts", "scratch"}:
            (shared / section).mkdir(parents=True, exist_ok=True)
            (cache / section).symlink_to(shared / section)
        os.environ["PINSYNC_CACHE_DIR"] = str(cache)

        clone = Clone(
            options.repository.resolve(), Path(folder), ["--python", options.python, *words]
        )
        head = clone.git("rev-parse", "HEAD")
        clone.move_to(head)
        # Downloads, installs and writes bytecode, none of which is being measured.
        clone.warm_up()
        full = clone.verify()
        print(f"a full run of {len(full.rerun)} cases: {full.seconds:.0f} s", flush=True)
        measure_edits(clone, head, full, options.kernel or typical_kernel(clone.root, full))
        if options.commits:
            commits = clone.git("rev-list", "--first-parent", f"-{options.commits}", head).split()
            measure_history(clone, commits[::-1], full)


if __name__ == "__main__":
    main()
