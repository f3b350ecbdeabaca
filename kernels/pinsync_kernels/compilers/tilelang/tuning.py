"""TileLang's autotuner. A kernel passes if one of its configurations does."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import torch

from pinsync_kernels.compilers.interface import Setup
from pinsync_kernels.compilers.tilelang import modules
from pinsync_kernels.harness import blame, ledger, patches
from pinsync_kernels.harness.blame import Inconclusive
from pinsync_kernels.harness.events import Failed

_TUNER = "tilelang.autotuner.tuner"
_NONE_FITS = "Auto-tuning failed"


def watch(setup: Setup) -> None:
    patches.wrap_all(
        {
            f"{_TUNER}:AutoTuner.run": functools.partial(watched_tuning, setup),
            # It would write autotuner.log into the repository.
            f"{_TUNER}:_init_logger_handlers": lambda _step: None,
        }
    )
    if not setup.launches:
        from pinsync_kernels.simulated_gpu.guesses import watched_timing

        modules.wrap_everywhere(
            {
                "tilelang.profiler.bench:do_bench": watched_timing,
                # It gives a bare number, which a torch without CUDA cannot take for a device.
                "tilelang.utils.device:get_current_device": lambda _step: torch.device("cuda:0"),
            }
        )


def watched_tuning(
    setup: Setup, step: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """The autotuner works in threads of its own, and keeps their errors to itself."""
    book = ledger.current()
    start = len(book.events())
    run = functools.partial(step, tuner, *args, **kwargs)
    try:
        result = run() if setup.launches else _rehearse(tuner, run, setup.all_configs)
    except Inconclusive:
        book.expected_to_fail(start)
        raise
    except RuntimeError as error:
        if _NONE_FITS in str(error) and (failures := _failures_since(start)):
            blame.attach(error, failures[0])
        raise
    book.expected_to_fail(start)
    return result


def _rehearse(tuner: Any, run: Callable[[], Any], all_configs: bool) -> Any:
    """Shows the autotuner one configuration at a time, and gives the first that fits."""
    # No kernel runs, so every configuration would differ from the reference.
    tuner.profile_args = dataclasses.replace(tuner.profile_args, ref_prog=None)
    given = tuner.configs
    untried = [] if callable(given) else list(given)

    def next_configuration(*args: Any, **kwargs: Any) -> list[Any]:
        if not untried and callable(given):
            untried.extend(given(*args, **kwargs))
        return [untried.pop(0)] if untried else []

    results: list[Any] = []
    refusals: list[Exception] = []
    tuner.configs = next_configuration if callable(given) else next_configuration()
    try:
        while True:
            outcome = _result_or_refusal(run)
            (refusals if isinstance(outcome, Exception) else results).append(outcome)
            if results and results[0].config is None:
                # The caller has given every value, so that there is nothing to tune.
                return results[0]
            if not untried or (results and not all_configs):
                break
            tuner.configs = next_configuration()
    finally:
        tuner.configs = given
    if not results:
        # One that could not be judged might have fitted.
        raise next((each for each in refusals if isinstance(each, Inconclusive)), refusals[0])
    if untried:
        ledger.current().left_out(
            f"{len(untried)} more autotuning configurations of {tuner.fn.__name__}; "
            "--all-configs tries them"
        )
    return results[0]


def _result_or_refusal(run: Callable[[], Any]) -> Any:
    start = len(ledger.current().events())
    try:
        return run()
    except RuntimeError as error:
        if _NONE_FITS not in str(error):
            raise
        failures = _failures_since(start)
        if not failures:
            return Inconclusive("TileLang's autotuner dropped a configuration; the log says why")
        if failures[0].outcome.verdict != "failed":
            return Inconclusive(failures[0].outcome.error)
        return error


def _failures_since(start: int) -> list[Failed]:
    return [event for event in ledger.current().events()[start:] if isinstance(event, Failed)]
