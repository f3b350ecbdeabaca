"""Finding out what the evidence says about a stack."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from pinsync.evidence.format import SIZE_LIMIT, load
from pinsync.evidence.model import BUILT_IN, Record
from pinsync.model.members import compilers
from pinsync.model.pair import ABSENT, DSL
from pinsync.model.pins import Pins
from pinsync.model.shipped import SHIPPED
from pinsync.model.stack import Stack
from pinsync.model.verdicts import PASSES

SHIPPED_EVIDENCE = SHIPPED / "matrix"


def read_records(path: Path, shown_as: str | None = None) -> list[Record]:
    """The records in an evidence file; none where there is no file yet."""
    try:
        with path.open("rb") as file:
            data = file.read(SIZE_LIMIT + 1)
    except FileNotFoundError:
        return []
    return load(data, shown_as or str(path))


@cache
def _shipped_records(file: Path) -> list[Record]:
    """Read once, since the gate and `--fix` judge a repository several times."""
    return load(file.read_bytes(), str(file), is_shipped=True) if file.exists() else []


def shipped_file(core: Pins, folder: Path = SHIPPED_EVIDENCE) -> Path:
    """Such as 4.8.0-0.6.5.json for a pair, and triton@3.6.0.json for another compiler."""
    if DSL in core.names:
        return folder / f"{core.dsl}-{core.quack}.json"
    return folder / f"{core.argument.replace('==', '@')}.json"


def _core_in(file: Path) -> Pins:
    is_pair = "@" not in file.stem
    return Pins.parse(file.stem.replace("-", ",") if is_pair else file.stem.replace("@", "=="))


class Evidence:
    """A repository's records, and the shipped ones. Those are filed by their stack's core."""

    def __init__(self, own: Sequence[Record], shipped: Path | None = SHIPPED_EVIDENCE) -> None:
        self._own: dict[Pins, list[Record]] = {}
        for record in own:
            self._own.setdefault(record.conditions.core, []).append(record)
        self._own_ids = set(map(id, own))
        self._shipped = shipped
        self._opened: dict[Pins, list[Record]] = {}

    def about(self, stack: Stack) -> list[Record]:
        """The records that may speak of a stack. The judge tells which of them do."""
        if stack.is_open:
            return []
        core = stack.core
        cores = [core]
        if DSL in core.names and core.quack == ABSENT:
            # What passed beside any QuACK passes without it too.
            cores = [each for each in self.cores() if each.dsl == core.dsl]
        elif DSL not in core.names:
            # As does what passed beside another compiler, unless that was the DSL.
            wider = (each for each in self._own if set(core.items) < set(each.items))
            cores += sorted(wider)
        found = [record for each in cores for record in self.records(each)]
        # What a compiler does alone with its built-in kernel, it does beside any other.
        for name in compilers():
            if name != DSL and name in stack.packages and core.names != [name]:
                alone = self.records(Pins.of({name: stack.packages[name]}))
                found += (record for record in alone if record.conditions.suite == BUILT_IN)
        return found

    def cores(self) -> list[Pins]:
        files = self._shipped.glob("*.json") if self._shipped else ()
        return sorted({*map(_core_in, files), *self._own})

    def is_own(self, record: Record) -> bool:
        return id(record) in self._own_ids

    def records(self, core: Pins) -> list[Record]:
        if core not in self._opened:
            file = self._shipped and shipped_file(core, self._shipped)
            shipped = _shipped_records(file) if file else []
            self._opened[core] = self._own.get(core, []) + shipped
        return self._opened[core]


def proof_level(record: Record) -> Literal["ran", "compiled", "unknown"]:
    """How far the passing cases of a record go, leaving its failures aside."""
    passes = {name: verdict for name, verdict in record.verdicts.items() if verdict in PASSES}
    # An import launches nothing, so it neither proves a kernel nor holds a record below `ran`.
    verdicts = {verdict for name, verdict in passes.items() if not name.startswith("import/")}
    if record.gaps or not verdicts:
        return "unknown"
    return "ran" if verdicts == {"ran"} else "compiled"
