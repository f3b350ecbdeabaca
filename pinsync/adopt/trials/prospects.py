"""How likely each test is to reach each kernel, by imports and by the likeness of names."""

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from pinsync.adopt.import_folders import import_folders, python_files
from pinsync.adopt.own_tests import NOT_A_USUAL_CALL
from pinsync.adopt.reach import Distances, Reach, is_test_file
from pinsync.adopt.trials.model import Prospect
from pinsync.repository.code.model import Kernel
from pinsync.repository.project import Project

# By the number of files between a test and a kernel. Far ways are often branches not taken.
_CHANCE_AT = (0.7, 0.7, 0.5, 0.35, 0.25, 0.15, 0.1)
# For a kernel with all its words in the test's name, and no way to it that can be read.
_CHANCE_BY_NAME = 0.4
_LEAST_CHANCE = 0.004

# Trying these would start servers, and what other processes launch is not seen.
_STARTS_SERVERS = re.compile(rb"mpi4py|torchrun|launch_server|import ray\b")
_STARTS_PROCESSES = {"init_process_group", "multiprocessing", "subprocess"}
_MAY_USE_A_GPU = re.compile(rb"(?i)torch|cuda|device|triton|tilelang|cutlass")
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Za-z][a-z]*\d*")
_SYNONYMS = {"forward": "fwd", "backward": "bwd", "attention": "attn"}
_EMPTY_WORDS = {"test", "tests", "kernel", "kernels", "py", "locals", "src", "python", "init"}


def find_prospects(project: Project, kernels: Sequence[Kernel]) -> list[Prospect]:
    """Also tests with no known chance, since a registry or `getattr` can hide the way."""
    paths = python_files(project)
    reach = Reach(project.root, paths, import_folders(project, paths), len(_CHANCE_AT) - 1)
    reach.follow(kernels)
    likeness = _Likeness(kernels)
    prospects: list[Prospect] = []
    for path in filter(is_test_file, paths):
        source = (project.root / path).read_bytes()
        is_hidden = any(part.startswith(".") for part in path.split("/"))
        may_reach = reach.of(path) or _MAY_USE_A_GPU.search(source)
        if may_reach and not is_hidden and not _STARTS_SERVERS.search(source):
            prospects += _prospects_in(path, reach, likeness)
    return prospects


def _prospects_in(path: str, reach: Reach, likeness: "_Likeness") -> Iterator[Prospect]:
    file = reach.definitions(path)
    for name, runs in file.tests.items():
        if not runs or _STARTS_PROCESSES & file.words_behind(name):
            continue
        chances = _chances(reach.of(path).get(name, {}), likeness.of(f"{path} {name}"))
        is_usual = not NOT_A_USUAL_CALL.search(f"{posixpath.basename(path)} {name}")
        factor = 1.0 if is_usual else 0.2
        kept = {k: factor * chance for k, chance in chances.items() if chance >= _LEAST_CHANCE}
        yield Prospect(f"{path}::{name}", kept)


def _chances(distances: Distances, likeness: dict[str, float]) -> dict[str, float]:
    chances = {definition: _CHANCE_BY_NAME * alike**3 for definition, alike in likeness.items()}
    # A test that leads to many kernels runs few of them, and most likely those of its name.
    share = min(1.0, 2 / math.sqrt(len(distances) or 1))
    for kernel, distance in distances.items():
        alike = likeness.get(kernel.definition, 0.0)
        by_imports = _CHANCE_AT[distance] * (share + alike) / 2
        chances[kernel.definition] = min(0.9, by_imports + chances.get(kernel.definition, 0.0))
    return chances


class _Likeness:
    """The share of a kernel's path and name that a text holds too. A rare word counts most."""

    def __init__(self, kernels: Sequence[Kernel]) -> None:
        words = {kernel.definition: _words(f"{kernel.path} {kernel.name}") for kernel in kernels}
        counts = Counter(word for each in words.values() for word in each)
        self._shares: dict[str, dict[str, float]] = defaultdict(dict)
        for definition, own in words.items():
            weights = {word: math.log((len(words) + 1) / counts[word]) for word in own}
            for word, weight in weights.items():
                self._shares[word][definition] = weight / sum(weights.values())

    def of(self, text: str) -> dict[str, float]:
        found: dict[str, float] = defaultdict(float)
        for word in _words(text):
            for definition, share in self._shares.get(word, {}).items():
                found[definition] += share
        return found


def _words(text: str) -> list[str]:
    words = {word.lower() for word in _WORD.findall(text)} - _EMPTY_WORDS
    return sorted({_SYNONYMS.get(word, word) for word in words})
