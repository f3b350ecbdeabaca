"""What `pinsync init --try-tests` tried, and how each test ended."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from pinsync.adopt.trials.model import Attempt, Ending, Trials
from pinsync.model.text import counted, masked, one_line
from pinsync.repository.code.compilers import COMPILERS
from pinsync.repository.code.model import Kernel

_WORDS: dict[Ending, str] = {
    "passed": "passed",
    "cut-short": "cut short",
    "no-kernel": "used no kernel",
    "skipped": "skipped",
    "undecided": "undecided",
    "failed": "failed",
}
# Worst first, with how many reasons of each are shown.
_EXPLAINED: dict[Ending, int] = {"failed": 10, "undecided": 5, "cut-short": 3, "skipped": 3}
_LONGEST_REASON = 160


def show_attempt(attempt: Attempt, trials: Trials, seconds: float) -> None:
    minutes, rest = divmod(round(seconds), 60)
    progress = f"[{minutes}:{rest:02}, {len(trials.reached)} of {len(trials.kernels)} kernels]"
    said = f"{attempt.target} {attempt.test}: {_WORDS[attempt.ending]} ({attempt.seconds:.1f} s)"
    print(one_line(f"{progress} {said}"), file=sys.stderr)


def trial_fields(trials: Trials) -> dict[str, Any]:
    kept = {(attempt.test, attempt.target) for attempt in trials.kept}
    reached = set(trials.reached)
    return {
        "tests": [
            {
                "test": attempt.test,
                "target": attempt.target,
                "ending": attempt.ending,
                "reason": attempt.reason and masked(attempt.reason),
                "definitions": sorted(attempt.built),
                "kept": (attempt.test, attempt.target) in kept,
                "seconds": round(attempt.seconds, 2),
                "log": attempt.log or None,
            }
            for attempt in trials.attempts
        ],
        "endings": _count_endings(trials.attempts),
        "kernels": [
            {
                "definition": kernel.definition,
                "compiler": kernel.compiler,
                "shipped": kernel.is_shipped,
                "reached": kernel in reached,
            }
            for kernel in trials.kernels
        ],
        "untried": trials.untried,
        "resumed": trials.resumed,
        "out_of_time": trials.is_out_of_time,
    }


def trial_notes(trials: Trials) -> Iterator[str]:
    if not trials.attempts:
        yield "Found no test that may reach a kernel. A probe can also be a function."
        return
    endings = _count_endings(trials.attempts)
    tally = ", ".join(f"{count} {_WORDS[ending]}" for ending, count in endings.items() if count)
    yield f"Tried {counted(sum(endings.values()), 'test')}: {tally}."
    for ending, most in _EXPLAINED.items():
        yield from _reasons([each for each in trials.attempts if each.ending == ending], most)
    yield f"Kept {counted(len({each.test for each in trials.kept}), 'test')}, which reach:"
    for name, compiler in COMPILERS.items():
        if kernels := [kernel for kernel in trials.kernels if kernel.compiler == name]:
            yield f"  {_coverage(kernels, set(trials.reached), f'{compiler.title} kernel')}"
    if short := sum(attempt.ending == "cut-short" for attempt in trials.kept):
        yield f"{short} of them stop early, which `verify` reports; no other reaches their kernels."
    if trials.is_out_of_time:
        yield "The budget is spent. Run this again to go on, with more tests and more targets."


def _count_endings(attempts: Sequence[Attempt]) -> dict[Ending, int]:
    """Each test counts once: as failed if it ever did, and else by its best ending."""
    order: list[Ending] = ["failed", "passed", "cut-short", "undecided", "no-kernel", "skipped"]
    by_test: dict[str, Ending] = {}
    for attempt in attempts:
        known = by_test.get(attempt.test, attempt.ending)
        by_test[attempt.test] = min(known, attempt.ending, key=order.index)
    counts = Counter(by_test.values())
    return {ending: counts[ending] for ending in get_args(Ending)}


def _reasons(attempts: Sequence[Attempt], most: int) -> Iterator[str]:
    groups: dict[str, list[Attempt]] = {}
    for attempt in attempts:
        reason = masked((attempt.reason or "").removeprefix("skipped: "))
        groups.setdefault(reason[:_LONGEST_REASON], []).append(attempt)
    commonest = sorted(groups.items(), key=lambda entry: -len(entry[1]))
    for reason, (first, *others) in commonest[:most]:
        more = f", and {len(others)} more" if others else ""
        yield f"  {_WORDS[first.ending]}: {first.test} on {first.target}{more}"
        yield f"    {reason}"
    if rest := len(commonest[most:]):
        yield f"  and for {counted(rest, 'more reason')}; --format json lists them all"


def _coverage(kernels: Sequence[Kernel], reached: set[Kernel], kind: str) -> str:
    shipped = [kernel for kernel in kernels if kernel.is_shipped]
    others = [kernel for kernel in kernels if not kernel.is_shipped]
    parts = [
        f"{len(reached.intersection(group))} of {counted(len(group), noun)}{where}"
        for group, noun, where in (
            (shipped, f"shipped {kind}", ""),
            (others, kind, " in tests, examples and scripts"),
        )
        if group
    ]
    return ", and ".join(parts)
