"""What is left of a project probe's record, now that the repository may have changed."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from pinsync.evidence.model import Record
from pinsync.evidence.sources import digest_definition, digest_probe
from pinsync.model.probes import ProjectProbe

# The digest of a file that a case looked for, and did not find.
_ABSENT = "absent"


def current(record: Record, root: Path, probe: ProjectProbe) -> Record:
    """The record as it stands today: each stale case, passed or failed, has become a gap."""
    source, cases = record.conditions.source, record.cases
    if source == digest_definition(root, probe):
        stale = _stale_cases(record, root)
    else:
        # Format 1 knew no inputs, and digested the probe's files instead.
        stale = set() if source == digest_probe(root, probe) else set(cases)
    kept = {name: case for name, case in cases.items() if name not in stale}
    return Record(record.conditions, kept, record.gaps | stale)


def changed(inputs: Mapping[str, str], root: Path) -> list[str]:
    """The inputs that are no longer as they were."""
    return [path for path, digest in inputs.items() if _digest(root, path) != digest]


def without_outdated(records: Sequence[Record], root: Path) -> list[Record]:
    """A record with stale cases gives way to one of the same conditions that has none."""
    outdated = [bool(_stale_cases(record, root)) for record in records]
    renewed = {r.conditions for r, is_old in zip(records, outdated, strict=True) if not is_old}
    return [
        record
        for record, is_old in zip(records, outdated, strict=True)
        if not (is_old and record.conditions in renewed)
    ]


def _stale_cases(record: Record, root: Path) -> set[str]:
    read = {entry for case in record.cases.values() for entry in case.inputs.items()}
    moved = {(path, digest) for path, digest in read if _digest(root, path) != digest}
    return {name for name, case in record.cases.items() if case.inputs.items() & moved}


def _digest(root: Path, path: str) -> str:
    """As pinsync_kernels.inputs works it out."""
    file = root / path
    try:
        if path.startswith("/") or ".." in path.split("/") or not file.is_file():
            return _ABSENT
        status = file.stat()
        return _digest_content(file, status.st_size, status.st_ctime_ns)
    except OSError:
        return _ABSENT


@lru_cache(maxsize=1 << 14)
def _digest_content(file: Path, *_state: int) -> str:
    return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:12]
