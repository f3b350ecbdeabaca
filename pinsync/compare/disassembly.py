"""How the instructions of a kernel differ between two builds."""

import difflib
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pinsync.compare.comparison import Entry
from pinsync.model.errors import MachineError
from pinsync.system import process

# Each program, with the option that prints a cubin's instructions.
_PROGRAMS = {"nvdisasm": "--print-code", "cuobjdump": "--dump-sass"}
# Where the DSL's dependencies and triton keep those programs.
_IN_WHEELS = ("nvidia/*/bin", "triton/backends/nvidia/bin")
_INSTRUCTION = re.compile(r"^\s*/\*[0-9a-f]{4,}\*/\s*(.*?)\s*;", re.MULTILINE)
# One added instruction would otherwise show as a change of every branch after it.
_LABEL = re.compile(r"`\([^)]*\)|(?:(?<=BRA )|(?<=BSSY B\d, ))0x[0-9a-f]+")
_REGISTER = re.compile(r"\b(U?[RP])\d+\b(?:\.reuse)?")
_TIME_LIMIT = 120
_NO_PROGRAM = (
    "neither nvdisasm nor cuobjdump is on the PATH or in $CUDA_HOME; "
    "the wheel nvidia-cuda-nvdisasm holds the first"
)


class Listing(NamedTuple):
    """The difference in one kernel, or why it cannot be shown."""

    kernel: str
    # The first case that builds it.
    entry: Entry
    problem: str | None = None
    instructions: tuple[int, int] = (0, 0)
    # Opcode -> how many more of it there are, the largest difference first.
    opcodes: Sequence[tuple[str, int]] = ()
    diff: Sequence[str] = ()


def cubin_path(cubins: Path, digest: str) -> Path | None:
    """None where it is not kept. A digest may come from anybody's evidence file."""
    path = cubins / f"{digest}.cubin"
    return path if re.fullmatch("[0-9a-f]{1,64}", digest) and path.is_file() else None


class Disassembler:
    """A program that turns cubins into instructions."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self.cubins = cache / "cubins"

    def listings(self, entries: Iterable[Entry]) -> list[Listing]:
        """One for each change of code, however many cases share it."""
        found: dict[tuple[str | None, str | None], Listing] = {}
        for entry in entries:
            for kernel, old, new in entry.changed_kernels:
                if (old, new) not in found:
                    found[old, new] = self._listing(Listing(kernel, entry), old, new)
        return list(found.values())

    def _listing(self, listing: Listing, *digests: str | None) -> Listing:
        try:
            old, new = self._instructions(digests)
        except MachineError as error:
            return listing._replace(problem=error.message)
        more = Counter(map(_opcode, new))
        more.subtract(map(_opcode, old))
        opcodes = sorted(filter(lambda each: each[1], more.items()), key=lambda e: (-abs(e[1]), e))
        diff = list(_diff(old, new))
        return listing._replace(instructions=(len(old), len(new)), opcodes=opcodes, diff=diff)

    def _instructions(self, digests: Sequence[str | None]) -> list[list[str]]:
        """One program reads both, as each has its own spelling. An old one may know neither."""
        paths = {each: cubin_path(self.cubins, each) for each in digests if each}
        if not all(paths.values()):
            raise MachineError("its machine code is not in the cache; run again with --fresh")
        problem = _NO_PROGRAM
        for program in self._programs:
            try:
                return [_read(program, paths.get(each or "")) for each in digests]
            except MachineError as error:
                problem = error.message
        raise MachineError(problem)

    @cached_property
    def _programs(self) -> list[Path]:
        folders = list(self._folders())
        found = (shutil.which(name, path=folder) for name in _PROGRAMS for folder in folders)
        # Environments share their files as hard links.
        return list({Path(p).stat().st_ino: Path(p) for p in found if p}.values())

    def _folders(self) -> Iterator[str | Path]:
        yield from os.get_exec_path()
        if home := os.environ.get("CUDA_HOME"):
            yield Path(home, "bin")
        for pattern in _IN_WHEELS:
            yield from sorted(self._cache.glob(f"environments/*/site-packages/{pattern}"))


def _read(program: Path, cubin: Path | None) -> list[str]:
    if cubin is None:
        return []
    done = process.run([program, _PROGRAMS[program.name], cubin], timeout=_TIME_LIMIT)
    lines = _INSTRUCTION.findall(done.stdout.decode(errors="replace"))
    if done.returncode or not lines:
        said = " ".join(done.stderr.decode(errors="replace").split())[:200]
        raise MachineError(f"{program.name} cannot read it: {said or 'it printed no instruction'}")
    return [_LABEL.sub("LABEL", line) for line in lines if line != "NOP"]


def _diff(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    """A unified diff that is blind to register numbers, which one change reshuffles throughout."""
    before, after = ([_REGISTER.sub(r"\1", line) for line in lines] for lines in (old, new))
    for hunk in difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(2):
        (_, a, _, b, _), (_, _, a_end, _, b_end) = hunk[0], hunk[-1]
        yield f"@@ -{a + 1},{a_end - a} +{b + 1},{b_end - b} @@"
        for kind, a, a_end, b, b_end in hunk:
            yield from (f"-{line}" for line in old[a:a_end] if kind != "equal")
            yield from (f"{' ' if kind == 'equal' else '+'}{line}" for line in new[b:b_end])


def _opcode(instruction: str) -> str:
    """Without its predicate and its modifiers."""
    return re.sub(r"^@\S+\s+", "", instruction).partition(" ")[0].partition(".")[0]
