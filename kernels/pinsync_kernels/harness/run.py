"""Takes one case from its builder to an outcome."""

import threading
import traceback
from collections.abc import Callable
from pathlib import Path

import torch

from pinsync_kernels.api import Case, Comparison, Context, Trial
from pinsync_kernels.harness import numerics
from pinsync_kernels.harness.blame import Inconclusive, outcome_of, outside_trouble
from pinsync_kernels.harness.ledger import Ledger, open_ledger
from pinsync_kernels.harness.messages import describe
from pinsync_kernels.harness.timing import time_launch
from pinsync_kernels.harness.verdict import lack_of_code, verdict
from pinsync_kernels.outcome import Outcome, Stage

# How long a thread that a case has left running may still report to the ledger.
_SECONDS_FOR_A_THREAD = 30


def run_case(
    case: Case,
    context: Context,
    timing_lock: Path | None = None,
    root: Path | None = None,
    ledger: Ledger | None = None,
    start: Callable[[], None] = lambda: None,
) -> Outcome:
    """Call it once in a fresh process: libraries remember what they have compiled.

    `start` comes before the case's own code, and may raise as that does.
    """
    stage: Stage = "launch" if context.launches else "compile"
    if not case.has_kernels:
        stage = "import"
    ledger = ledger or open_ledger(context.target)
    threads_before = set(threading.enumerate())
    try:
        start()
        ending = _attempt(case, context, ledger, timing_lock)
    except BaseException as error:
        traceback.print_exception(error)
        ending = outcome_of(error, stage, context.target)
        if ending.verdict == "unsupported":
            ledger.expected(error)
        else:
            ledger.ended_with(error)
            ledger.end_part(has_raised=not outside_trouble(error))
    _wait_for(set(threading.enumerate()) - threads_before, ledger)
    if case.annotate:
        ending = case.annotate(ending)
    return verdict(
        ending, ledger.events(), context.target, needs_kernels=case.has_kernels, root=root
    )


def _wait_for(threads: set[threading.Thread], ledger: Ledger) -> None:
    for thread in threads:
        # The idle threads of a pool end only with the process.
        if not thread.daemon and not thread.name.startswith("ThreadPoolExecutor"):
            thread.join(_SECONDS_FOR_A_THREAD)
            if thread.is_alive():
                ledger.left_out("a thread that was still running at the end")


def _attempt(case: Case, context: Context, ledger: Ledger, timing_lock: Path | None) -> Outcome:
    if case.family and case.family not in context.target.families:
        return Outcome(
            "unsupported", error=f"{context.target.name} can have no {case.family} kernel"
        )
    if not case.has_kernels:
        case.build(context)
        return Outcome("compiled")
    if context.launches:
        return _run(case, context, ledger, timing_lock)
    torch.manual_seed(0)
    case.build(context).launch()
    return Outcome("compiled")


def _run(case: Case, context: Context, ledger: Ledger, timing_lock: Path | None) -> Outcome:
    _require_working_gpu()
    accuracies = []
    for seed in range(case.seeds):
        torch.manual_seed(seed)
        trial = case.build(context)
        torch.cuda.synchronize()
        if trial.compare:
            return _against_another_stack(trial.compare(), trial, ledger, timing_lock)
        # First, so that a kernel that overwrites its inputs cannot spoil it.
        expected = _reference(trial)
        launches = ledger.launch_count
        outputs = _launch(trial)
        _require_machine_code(ledger)
        if expected is None:
            was_checked = trial.checks_itself and ledger.launch_count > launches
            return Outcome("ran" if was_checked else "compiled")
        if ledger.launch_count == launches:
            raise Inconclusive("the outputs did not come from a compiled kernel")
        accuracies.append(numerics.compare(outputs, expected))
        if case.deterministic:
            numerics.require_same_bits(outputs, _launch(trial))

    accuracy = numerics.worst(accuracies)
    if error := accuracy.breach(trial.bounds or case.bounds):
        return Outcome("failed", "numerics", error, figures=accuracy.figures())
    return Outcome("ran", figures=accuracy.figures() | time_launch(trial.launch, timing_lock))


def _against_another_stack(
    found: Comparison, trial: Trial, ledger: Ledger, timing_lock: Path | None
) -> Outcome:
    _require_machine_code(ledger)
    if not ledger.launch_count:
        return Outcome("compiled", error="the call compiles a kernel, and launches none")
    if not found.reference:
        return Outcome("compiled", error=found.why_not)
    figures = found.figures | time_launch(trial.launch, timing_lock)
    return Outcome("ran", figures=figures, reference=found.reference)


def _require_working_gpu() -> None:
    try:
        torch.ones(1, device="cuda").item()
    except Exception as error:
        raise Inconclusive(f"torch cannot use the GPU: {describe(error)}") from error


def _reference(trial: Trial) -> list[torch.Tensor] | None:
    try:
        return numerics.copies(trial.reference()) if trial.reference else None
    except Exception as error:
        raise Inconclusive(f"the reference failed: {describe(error)}") from error


def _launch(trial: Trial) -> list[torch.Tensor]:
    with numerics.poisoned(trial.outputs):
        outputs = trial.launch()
    torch.cuda.synchronize()
    return numerics.copies(outputs) if trial.reference else []


def _require_machine_code(ledger: Ledger) -> None:
    """Before numbers are judged, which would otherwise not be a kernel's."""
    if lack := lack_of_code(ledger.events(), ledger.target):
        raise Inconclusive(lack)
