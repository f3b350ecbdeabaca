"""How long `pinsync check` takes, as a ratio to starting Python with the libraries it needs.

    python benchmarks/check.py [REPOSITORY ...]

Each REPOSITORY is held to 2x and 60 MB. A generated git repository of 50,000 files with 500
manifests is held to 10x, and to no more than four times the cost of a quarter of it.
Exits 1 if a target is missed.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

BASELINE = [sys.executable, "-c", "import argparse, tomllib, packaging.requirements"]
HEAVY = {"http", "pip_requirements_parser", "requests", "resolvelib", "rich", "ssl", "unearth"}
FILES, MANIFESTS = 50_000, 500
# Of every 100 files 15 are docs, YAML or scripts, which `check` has to open.
SUFFIXES = [".py"] * 60 + [".json"] * 15 + [".cu"] * 10 + [".md"] * 8 + [".yaml"] * 5 + [".sh"] * 2
FILLER = "an ordinary line of text, which names none of the packages\n" * 60


class Sample(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def check_command(root: Path) -> list[str]:
    return [sys.executable, "-m", "pinsync", "check", str(root)]


def run_once(command: list[str]) -> Sample:
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        raise SystemExit(f"{' '.join(command)} exited with {process.returncode}")
    elapsed = time.perf_counter() - started
    return Sample(elapsed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def measure(root: Path, rounds: int) -> Sample:
    """Median ratios of runs made in turn, so that a busy machine slows both alike."""
    run_once(check_command(root))
    turns = [(run_once(BASELINE), run_once(check_command(root))) for _ in range(rounds)]
    return Sample(
        statistics.median(ours.wall / base.wall for base, ours in turns),
        statistics.median(ours.cpu / base.cpu for base, ours in turns),
        max(ours.megabytes for _, ours in turns),
    )


def heavy_imports(root: Path) -> set[str]:
    python, *rest = check_command(root)
    trace = subprocess.run([python, "-X", "importtime", *rest], capture_output=True, text=True)
    modules = (line.rpartition("|")[2].strip() for line in trace.stderr.splitlines())
    return {module.partition(".")[0] for module in modules} & HEAVY


def generate(root: Path, files: int, manifests: int) -> Path:
    """Every manifest pins the pair, among twenty other packages."""
    others = [f"package-{number}>=1.{number}" for number in range(20)]
    requirements = [*others, "nvidia-cutlass-dsl[cu13]==4.6.2", "quack-kernels==0.6.4"]
    listed = "".join(f'  "{each}",\n' for each in requirements)
    for number in range(manifests):
        folder = root / f"area-{number % 20}" / f"part-{number}"
        (folder / "source").mkdir(parents=True)
        if number % 2:
            (folder / "requirements.txt").write_text("\n".join(requirements))
        else:
            project = f'[project]\nname = "part-{number}"\ndependencies = [\n{listed}]\n'
            (folder / "pyproject.toml").write_text(project)
        for index in range(files // manifests - 1):
            suffix = SUFFIXES[(number + index) % len(SUFFIXES)]
            (folder / "source" / f"file_{index}{suffix}").write_text(FILLER)
    for words in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *words], cwd=root, check=True)
    return root


def report(name: str, sample: Sample, met: bool, target: str) -> bool:
    figures = f"{sample.wall:5.2f}x wall {sample.cpu:5.2f}x CPU {sample.megabytes:4.0f} MB"
    print(f"{name:32} {figures}   {target}: {'met' if met else 'MISSED'}", flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("repositories", nargs="*", type=Path)
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # Both commands get compiled bytecode, as they have once installed.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = f"{scratch}/bytecode"
        results = measure_all(arguments.repositories, arguments.rounds, Path(scratch))
    return 0 if all(results) else 1


def measure_all(repositories: list[Path], rounds: int, scratch: Path) -> list[bool]:
    results = []
    for root in repositories:
        sample, heavy = measure(root, rounds), heavy_imports(root)
        met = sample.wall <= 2 and sample.megabytes < 60 and not heavy
        results.append(report(root.name, sample, met, f"2x, 60 MB, heavy imports {sorted(heavy)}"))
    quarter, whole = (
        measure(generate(scratch / str(count), count * FILES // MANIFESTS, count), rounds)
        for count in (MANIFESTS // 4, MANIFESTS)
    )
    results.append(report(f"{FILES} files, {MANIFESTS} manifests", whole, whole.wall <= 10, "10x"))
    growth = whole.cpu / quarter.cpu
    results.append(
        report("a quarter of that", quarter, growth <= 4, f"growth {growth:.2f}, at most 4")
    )
    return results


if __name__ == "__main__":
    raise SystemExit(main())
