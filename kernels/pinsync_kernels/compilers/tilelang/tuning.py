"""TileLang's autotuner. A kernel passes if one of its configurations does."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from pinsync_kernels.compilers.interface import Setup
from pinsync_kernels.compilers.tilelang import modules
from pinsync_kernels.harness import blame, ledger, patches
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

        modules.wrap_everywhere({"tilelang.profiler.bench:do_bench": watched_timing})


def watched_tuning(
    setup: Setup, step: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """The autotuner works in threads of its own, and keeps their errors to itself."""
    book = ledger.current()
    start = len(book.events())
    run = functools.partial(step, tuner, *args, **kwargs)
    if not setup.launches:
        # No kernel runs, so every configuration would differ from the reference.
        tuner.profile_args = dataclasses.replace(tuner.profile_args, ref_prog=None)
    try:
        result = run() if setup.launches or setup.all_configs else _until_one_fits(tuner, run)
    except RuntimeError as error:
        failures = [event for event in book.events()[start:] if isinstance(event, Failed)]
        if failures and _NONE_FITS in str(error):
            # One that could not be judged might have fitted.
            undecided = (each for each in failures if each.outcome.verdict != "failed")
            blame.attach(error, next(undecided, failures[0]))
        raise
    book.expected_to_fail(start)
    return result


def _until_one_fits(tuner: Any, run: Callable[[], Any]) -> Any:
    given = tuner.configs
    untried: list[Any] = []

    def first_configuration(*args: Any, **kwargs: Any) -> list[Any]:
        untried.extend(given(*args, **kwargs))
        return untried[:1]

    if callable(given):
        tuner.configs = first_configuration
    else:
        untried.extend(given)
        tuner.configs = untried[:1]
    try:
        while True:
            try:
                result = run()
                break
            except RuntimeError as error:
                if _NONE_FITS not in str(error) or len(untried) < 2:
                    raise
                del untried[0]
                tuner.configs = untried[:1]
    finally:
        tuner.configs = given
    # With no configuration, the caller has given every value and nothing was tuned.
    if result.config is not None and len(untried) > 1:
        ledger.current().left_out(
            f"{len(untried) - 1} more autotuning configurations of {tuner.fn.__name__}; "
            "--all-configs tries them"
        )
    return result
