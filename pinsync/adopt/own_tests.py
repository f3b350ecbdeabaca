"""Choosing a few of a repository's tests that between them lead to many of its kernels."""

import math
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from pinsync.adopt.architectures import suits
from pinsync.adopt.import_folders import import_folders, python_path_for
from pinsync.adopt.reach import FARTHEST, Distances, Reach, is_test_file
from pinsync.adopt.submodules import with_submodules
from pinsync.repository.code.model import Kernel
from pinsync.repository.project import Project

# Each takes from several seconds to minutes, for each target and each stack.
MOST_TESTS = 12
# Just under the gain from a test that compares the numbers of one kernel at the farthest.
_LEAST_GAIN = 0.9 * 4.0**-FARTHEST
# What is launched in other processes is not seen.
_STARTS_PROCESSES = re.compile(
    rb"init_process_group|multiprocessing|mpi4py|torchrun|launch_server|import ray\b"
)
NOT_A_USUAL_CALL = re.compile(
    r"(?i)invalid|reject|raise|error|unsupported|fall_?back|empty|graph|stream|cache_key|compile_cache"
    r"|perf|bench|fuzz|stress|large|tune|diagnostic"
)
_MAKES_TENSORS = re.compile(r"\b(?:rand(?:n|int)?|empty|zeros|ones|full|arange)(?:_like)?\b|inputs")
# Any launcher allocates its outputs, so `empty` and `zeros` tell nothing there.
_MAKES_INPUTS = re.compile(r"\b(?:rand(?:n|int)?|ones)\b")
_COMPARES = re.compile(r"(?i)close|cosine|[ _]ref(?:erence)?(?:\b|_)")
_BACKENDS = re.compile(r"(?i)trtllm|cutile|cudnn|cublas|triton|tilelang|deep_?gemm")
_ASKS_FOR_DSL = re.compile(r"(?i)(?<!exe)cute|dsl")


class Selection(NamedTuple):
    """The chosen tests, and how many kernels they lead to."""

    # pytest's arguments: files, or single tests of them.
    arguments: tuple[str, ...] = ()
    python_path: tuple[str, ...] = ()
    # Those that the chosen tests lead to, and those that any test does.
    kernels: frozenset[Kernel] = frozenset()
    within_reach: frozenset[Kernel] = frozenset()


class _Test(NamedTuple):
    path: str
    name: str
    distances: Distances
    # How likely it is to launch what it leads to.
    promise: float
    runs: int


def choose_tests(
    project: Project,
    paths: Sequence[str],
    kernels: Collection[Kernel],
    targets: Sequence[str],
    unimportable: Collection[str],
) -> Selection:
    """`paths` are the repository's Python files. A test that needs an `unimportable` one is out."""
    if not any(map(is_test_file, paths)):
        return Selection()
    folders = import_folders(project, paths)
    reach = Reach(project.root, paths, folders)
    reach.follow(kernels)
    tests = [
        test
        for path in filter(is_test_file, paths)
        if reach.of(path) and not _STARTS_PROCESSES.search((project.root / path).read_bytes())
        for test in _tests_in(path, reach)
        if any(suits(f"{path} {test.name}", target) for target in targets)
        and not any(each in unimportable for each in (path, *(k.path for k in test.distances)))
    ]
    chosen = _cover(tests)
    reached = frozenset(kernel for test in chosen for kernel in test.distances)
    python_path = python_path_for((kernel.path for kernel in reached), folders)
    return Selection(
        tuple(_arguments(chosen, reach)),
        with_submodules(project, python_path, (test.path for test in chosen)),
        reached,
        frozenset(kernel for test in tests for kernel in test.distances),
    )


def _tests_in(path: str, reach: Reach) -> Iterator[_Test]:
    """Without those that make no tensor, which look at a kernel's settings and launch nothing."""
    found, file = reach.of(path), reach.definitions(path)
    for name in filter(found.__contains__, file.tests):
        words = " ".join([path, name, *file.words_behind(name)])
        # From afar, only a test that asks for the DSL is likely to get it.
        farthest = FARTHEST if _ASKS_FOR_DSL.search(words) else FARTHEST - 1
        distances = {kernel: d for kernel, d in found[name].items() if d <= farthest}
        if distances and file.tests[name] and _makes_tensors(words, distances, reach):
            promise = _promise(f"{posixpath.basename(path)} {name}", words, distances)
            yield _Test(path, name, distances, promise, file.tests[name])


def _makes_tensors(words: str, kernels: Collection[Kernel], reach: Reach) -> bool:
    """The test does, or what it calls in a kernel's file makes them for it."""
    if _MAKES_TENSORS.search(words):
        return True
    for path in {kernel.path for kernel in kernels}:
        file = reach.definitions(path)
        launchers = reach.of(path).keys() & set(words.split())
        if any(_MAKES_INPUTS.search(" ".join(file.words_behind(each))) for each in launchers):
            return True
    return False


def _promise(title: str, words: str, kernels: Collection[Kernel]) -> float:
    backends = {name.lower() for name in _BACKENDS.findall(title)}
    is_named = any(kernel.compiler in backends for kernel in kernels)
    is_elsewhere = backends and not is_named and not _ASKS_FOR_DSL.search(title)
    if is_elsewhere or NOT_A_USUAL_CALL.search(title):
        return 0.01
    return 1.0 if _COMPARES.search(words) else 0.2


def _cover(tests: Sequence[_Test]) -> list[_Test]:
    """Each time, the test that adds most for its cost. Among equals the first is the plainest."""
    chosen: list[_Test] = []
    covered: set[Kernel] = set()

    def gain(test: _Test) -> float:
        # A test that leads to many kernels from afar runs few of them.
        near = sum(4.0 ** -max(d, 1) for k, d in test.distances.items() if k not in covered)
        return near * test.promise / math.sqrt(len(test.distances))

    while len(chosen) < MOST_TESTS and (tests := [t for t in tests if gain(t) > _LEAST_GAIN]):
        # Many parameter sets repeat a compile and are passed over, so the cost grows slowly.
        best = max(tests, key=lambda test: gain(test) / math.sqrt(test.runs))
        chosen.append(best)
        covered.update(best.distances)
    return chosen


def _arguments(chosen: Sequence[_Test], reach: Reach) -> Iterator[str]:
    for path in sorted({test.path for test in chosen}):
        names = [test.name for test in chosen if test.path == path]
        is_whole = len(names) == len(reach.definitions(path).tests)
        yield from [path] if is_whole else (f"{path}::{name}" for name in names)
