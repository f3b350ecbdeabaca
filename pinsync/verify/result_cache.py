"""Earlier results and logs in the cache, under the digest of all that could change them."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pinsync.evidence.case_json import case_fields, expect, load_case, texts_by_name
from pinsync.evidence.checkout import Checkout
from pinsync.evidence.model import CaseResult
from pinsync.system.files import write_atomically
from pinsync.verify.executor import Listing, Task

_LONGEST_NAME = 100
_LISTING = "listing"
# A base, a change to it and other branches each have their own result of a case.
_MOST_VERSIONS = 8


class ResultCache:
    """Of one task. Each result has files of its own, so runs need no lock to share it."""

    def __init__(self, cache: Path, task: Task) -> None:
        self._folder = cache / "results" / task.key
        self._task = task
        root = task.project_root
        self._checkout = Checkout(root, task.project_probe, cache) if root else None

    def listing(self) -> Listing | None:
        """The one that holds. Failing that, a stale one with every case that was ever listed."""
        listings = []
        for _, fields in self._versions(_LISTING):
            with suppress(TypeError):
                listings.append(Listing(**fields))
        if not listings:
            return None
        self._folder.touch()
        for listing in listings:
            if self.holds(listing.inputs):
                return listing
        cases = {name: family for each in listings for name, family in each.cases.items()}
        return dataclasses.replace(listings[0], cases=cases)

    def result(self, case: str) -> CaseResult | None:
        """None also where it is stale."""
        for file, fields in self._holding(_file_name(case)):
            with suppress(OSError, ValueError, KeyError, TypeError):
                result = load_case(fields)
                may_get_further = result.gap and fields.get("timeout", 0) < self._task.timeout
                if not may_get_further:
                    # The version that is in use is the last to be dropped.
                    file.touch()
                    return result
        return None

    def holds(self, inputs: Mapping[str, str]) -> bool:
        return self._checkout is None or self._checkout.holds(inputs)

    def log_path(self, case: str, result: CaseResult) -> Path:
        return self._path(_file_name(case), result.inputs, "log")

    def keep_listing(self, listing: Listing) -> None:
        self._make_room(_LISTING)
        content = json.dumps(dataclasses.asdict(listing)).encode()
        write_atomically(self._path(_LISTING, listing.inputs, "json"), content)

    def keep(self, case: str, result: CaseResult, log: str) -> None:
        name = _file_name(case)
        self._make_room(name)
        write_atomically(self.log_path(case, result), log.encode())
        # A hang or a crash may be chance, and a time limit may have changed: these run again.
        if result.verdict != "inconclusive" and result.stage not in ("timeout", "crash"):
            fields = case_fields(result) | {"timeout": self._task.timeout}
            write_atomically(self._path(name, result.inputs, "json"), json.dumps(fields).encode())

    def _make_room(self, name: str) -> None:
        """A new run replaces what was known of this checkout, however it ends."""
        for file, _ in list(self._holding(name)):
            file.unlink(missing_ok=True)
        for suffix in ("json", "log"):
            for file in self._newest_first(name, suffix)[_MOST_VERSIONS - 1 :]:
                if suffix == "json" or not file.with_suffix(".json").exists():
                    file.unlink(missing_ok=True)

    def _holding(self, name: str) -> Iterator[tuple[Path, dict[str, Any]]]:
        for file, fields in self._versions(name):
            if self.holds(fields["inputs"]):
                yield file, fields

    def _versions(self, name: str) -> Iterator[tuple[Path, dict[str, Any]]]:
        for file in self._newest_first(name, "json"):
            try:
                fields = expect(dict, json.loads(file.read_bytes()))
                fields["inputs"] = texts_by_name(fields.get("inputs", {}))
            except (OSError, ValueError):
                continue
            yield file, fields

    def _newest_first(self, name: str, suffix: str) -> list[Path]:
        if self._checkout is None:
            return [self._path(name, {}, suffix)]
        dated = []
        for file in self._folder.glob(f"{name}@*.{suffix}"):
            with suppress(OSError):
                dated.append((file.stat().st_mtime_ns, file))
        return [file for _, file in sorted(dated, reverse=True)]

    def _path(self, name: str, inputs: Mapping[str, str], suffix: str) -> Path:
        if self._checkout:
            version = hashlib.sha256(json.dumps(sorted(inputs.items())).encode()).hexdigest()[:10]
            name = f"{name}@{version}"
        return self._folder / f"{name}.{suffix}"


def _file_name(case: str) -> str:
    name = quote(case.replace("/", ".").replace("::", "."))
    if case.count("/") > 1 or len(name) > _LONGEST_NAME or "::" in case:
        return f"{hashlib.sha256(case.encode()).hexdigest()[:8]}-{name[-_LONGEST_NAME:]}"
    return name
