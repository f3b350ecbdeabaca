"""The probe `calls`: a case for each call of a recording that pinsync has validated."""

import contextlib
import importlib.metadata
import json
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pinsync_kernels.api import Case, Context, Probe, Trial, Unsupported
from pinsync_kernels.calls.call import Call
from pinsync_kernels.calls.imports import Gone
from pinsync_kernels.calls.recorder.stack import LAUNCH
from pinsync_kernels.calls.two_stacks import TwoStacks
from pinsync_kernels.harness.blame import Inconclusive, failures_behind, outcome_of
from pinsync_kernels.harness.messages import describe
from pinsync_kernels.harness.refusal import outcome_of_refusal
from pinsync_kernels.probes.fa4 import REFUSALS
from pinsync_kernels.probes.refusals import unsupported_if_refused
from pinsync_kernels.targets import Target

Entry = Mapping[str, Any]

# Each candidate has its own release of these, so no one recording can suit them all.
_CHOSEN_BY_THE_CANDIDATE = ("quack-kernels", "flash-attn-4")


def load(name: str, file: Path, job: Mapping[str, Any]) -> Probe:
    """Runs none of the recorded code: that waits for a case's own process."""
    recording = json.loads(file.read_bytes())
    cases = [Case(entry["name"], partial(_replay, entry, job)) for entry in recording["calls"]]
    if undescribed := recording.get("undescribed"):
        cases.append(Case("undescribed", partial(_left_out, undescribed)))
    return Probe(name, cases)


def _left_out(entries: list[Entry], _context: Context) -> Trial:
    names = {name for entry in entries for name in entry["kernels"] or [entry["function"]]}
    listed = ", ".join(sorted(filter(None, names))) or "some kernels"
    raise Unsupported(f"the recording holds no call for {listed[:300]}, and says why")


def _replay(entry: Entry, job: Mapping[str, Any], context: Context) -> Trial:
    sys.dont_write_bytecode = True
    explained = partial(_explaining, entry, context.target)
    with explained():
        call = Call(entry, shrink=context.launches)
    if not context.launches:
        return Trial(explained()(call.__call__))
    return Trial(call, compare=explained()(TwoStacks(entry, job, call).compare))


@contextlib.contextmanager
def _explaining(entry: Entry, target: Target) -> Iterator[None]:
    """Tells a stale call, and one that suits only the recorded GPU, from a fault of the stack."""
    try:
        with _doubting_choices(entry, target), unsupported_if_refused(REFUSALS):
            yield
    except Gone as change:
        stale = f"stale: {change}; record again with `pinsync record --replace -- COMMAND`"
        raise (Unsupported if _is_of_another_release(entry) else Inconclusive)(stale) from None
    except (AssertionError, NotImplementedError, ValueError) as error:
        recorded, here = entry.get("target"), f"sm_{target.sm}"
        outcome = outcome_of_refusal(error, target) or outcome_of(error, "compile")
        if recorded in (None, here) or outcome.verdict != "inconclusive":
            raise
        raise Unsupported(f"recorded on {recorded}, and refused here: {describe(error)}") from None


@contextlib.contextmanager
def _doubting_choices(entry: Entry, target: Target) -> Iterator[None]:
    """A bare launch has the tile sizes and features that the server chose for the recorded GPU."""
    try:
        yield
    except Exception as error:
        recorded, failures = entry.get("target"), failures_behind(error)
        is_for_another_gpu = recorded not in (None, f"sm_{target.sm}")
        if not (LAUNCH in entry["arguments"] and is_for_another_gpu and failures):
            raise
        said = failures[0].outcome.error
        raise Inconclusive(f"with the server's choices for {recorded}: {said}") from error


def _is_of_another_release(entry: Entry) -> bool:
    name, _, version = entry.get("wheel", "").partition("==")
    if name not in _CHOSEN_BY_THE_CANDIDATE:
        return False
    installed = next(iter(importlib.metadata.distributions(name=name)), None)
    return installed is None or installed.version != version
