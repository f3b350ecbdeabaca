"""Attempts kept in the cache, so that a later run goes on where this one stopped."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pinsync.adopt.trials.model import Attempt, file_of
from pinsync.evidence.case_json import case_fields, load_case
from pinsync.evidence.model import CaseResult
from pinsync.evidence.staleness import changed
from pinsync.system.files import write_atomically

SECTION = "trials"


class Journal:
    """Unlike the results of `verify`, it also keeps those that could not decide."""

    def __init__(self, cache: Path, root: Path, conditions: str, timeout: float) -> None:
        """`conditions` spells out all that could change a result, beside the repository's files."""
        self._root = root
        self._timeout = timeout
        self._folder = cache / SECTION / _digest(repr((root, conditions)).encode())

    def recall(self) -> list[Attempt]:
        """Those that still hold, oldest first. A damaged one is only tried again."""
        attempts = []
        for file in sorted(self._folder.glob("*.json"), key=lambda each: each.stat().st_mtime_ns):
            with suppress(OSError, ValueError, KeyError, TypeError):
                fields = json.loads(file.read_bytes())
                test_file, timeout = fields.pop("test_file"), fields.pop("timeout")
                attempt = Attempt(**fields | {"result": _result(fields["result"])})
                is_same_test = test_file == self._test_file(attempt)
                may_get_further = timeout < self._timeout and attempt.seconds >= timeout
                if may_get_further or not is_same_test:
                    continue
                if not changed(attempt.result.inputs, self._root):
                    attempts.append(attempt)
        return attempts

    def keep(self, attempt: Attempt) -> None:
        name = _digest(repr((attempt.test, attempt.target)).encode())
        stored = {
            "result": case_fields(attempt.result),
            "test_file": self._test_file(attempt),
            "timeout": self._timeout,
        }
        text = json.dumps(attempt._asdict() | stored)
        write_atomically(self._folder / f"{name}.json", text.encode())

    def _test_file(self, attempt: Attempt) -> str:
        """A case that was stopped from outside has told none of its inputs."""
        return _digest((self._root / file_of(attempt.test)).read_bytes())


def _result(fields: dict[str, Any]) -> CaseResult:
    """Evidence holds no undecided result, so `load_case` reads none."""
    if fields["verdict"] == "inconclusive":
        return load_case(fields | {"verdict": "unsupported"})._replace(verdict="inconclusive")
    return load_case(fields)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]
